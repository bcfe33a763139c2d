//! Runs a loader without a manager or a device, so that the cooker decodes exactly as a game does.

use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use resident_core::Need;
use resident_core::budget::{Budget, Domain, Ledger};
use resident_core::error::{Error, Result};
use resident_core::identity::{EntryId, Key, Owner};
use resident_core::platform::BoxFuture;
use resident_core::priority::{Priority, Urgency};
use resident_core::units::Bytes;
use resident_formats::assets::{Texture, TextureSettings};
use resident_formats::pyramid::Raster;
use resident_io::source::{Provenance, Retry, Source};

use super::{
    AssetType, Capabilities, Environment, Fetch, File, Job, LevelData, LoadContext, LoadRequest, Loader as _, Parent,
    Reader, Rows, TextureSource, Timers,
};
use crate::gpu::Rules;
use crate::host_memory::HostMemory;

/// One load, with memory that only its caller limits.
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct Detached {
    pub context: LoadContext,
    warnings: Arc<Warnings>,
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Parent for Warnings {
    fn depend(&self, _: LoadRequest, _: Need) -> Result<(Owner, EntryId)> {
        Err(Error::unsupported("there is no manager"))
    }

    fn older_textures(&self) -> Vec<(EntryId, TextureSettings)> {
        Vec::new()
    }

    fn hold(&self, _: EntryId) -> bool {
        false
    }

    fn reading(&self, _: &Key) {}

    fn uses_device(&self) {}

    fn measured(&self, _: u64) {}

    fn has_read(&self, _: u64) {}

    fn decodes(&self) {}

    fn is_streamed(&self) -> bool {
        false
    }

    fn spawn_helpers(&self, _: &dyn Fn() -> BoxFuture<'static, ()>) -> Vec<super::Task> {
        Vec::new()
    }

    fn defer(&self, _: BoxFuture<'static, ()>) {}

    fn served(&self, _: &Arc<Provenance>) {}

    fn ask_for_room(&self, _: Domain, _: Bytes) -> Result<EntryId> {
        Err(Error::unsupported("there is no device"))
    }

    fn poll_room(&self, _: EntryId, _: &Waker) -> Poll<Result<()>> {
        Poll::Ready(Err(Error::unsupported("there is no device")))
    }

    fn warn(&self, message: String) {
        self.0.lock().push(message);
    }
}

#[doc(hidden)]
impl Detached {
    /// For a device with `features` and no limits.
    pub fn new(source: impl Source, key: &Key, file: Option<File>, features: wgpu::Features) -> Self {
        let budget = Domain::ALL.iter().fold(Budget::device(Bytes::MAX), |all, &it| all.with(it, Bytes::MAX));
        let limits = wgpu::Limits::unlimited();
        let rules = Rules::with_padding(resident_core::budget::Padding::Plain);
        let environment = Environment {
            reader: Reader::new(Box::new(source), Retry::default().times(0)),
            timers: Timers::new(None),
            memory: HostMemory::new(Ledger::new(budget), 1, Bytes::ZERO),
            capabilities: Arc::new(Capabilities { features, limits, rules, largest_arena: Bytes::MAX, gpu: None })
                .into(),
            layout: Default::default(),
            limits: Default::default(),
            loaders: Default::default(),
            derived: Default::default(),
            compresses: false,
        };
        let warnings = Arc::<Warnings>::default();
        let urgency = Urgency::new(Priority::Normal);
        let job = Job { environment: Arc::new(environment), parent: warnings.clone(), urgency };
        Self { context: LoadContext::new(key.clone(), file, job), warnings }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.0.lock().clone()
    }

    pub async fn load<A: AssetType>(&self, settings: &A::Settings) -> Result<A::Loaded> {
        A::loader().load(&self.context, settings).await
    }

    /// Reads only its header.
    pub async fn texture(&self, settings: &TextureSettings) -> Result<TextureSource> {
        let mut data = self.load::<Texture>(settings).await?;
        data.settings.get_or_insert_with(|| settings.clone());
        TextureSource::new(self.context.environment(), data, &mut drop)
    }

    /// `None` also if it cannot be opened.
    pub async fn size_if_tiled(&self, settings: &TextureSettings) -> Option<[u32; 2]> {
        let data = self.load::<Texture>(settings).await.ok()?.settings(settings.clone());
        data.is_to_be_tiled().then_some([data.info.size.width, data.info.size.height])
    }

    /// `None` if no tile file can hold it.
    pub async fn rows(&self, settings: &TextureSettings) -> Result<Option<Rows>> {
        let data = self.load::<Texture>(settings).await?.settings(settings.clone());
        Ok(Rows::new(data, &self.context.job())?.ok())
    }

    /// Gives `take` each chunk of each level.
    pub async fn cut(&self, rows: &Rows, take: impl FnMut(Vec<(u32, Raster)>) -> Result<()>) -> Result<()> {
        rows.cut(Fetch { at_once: true, ..self.context.job().fetch() }, take).await
    }

    pub async fn levels(&self, texture: &TextureSource) -> Result<LevelData> {
        texture.fetch(Fetch { at_once: true, ..self.context.job().fetch() }, 0..texture.info.mips).await
    }
}
