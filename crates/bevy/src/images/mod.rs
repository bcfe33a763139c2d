//! The images that are streamed or might be, and what has happened to them in the main world.

mod holders;
mod review;
mod stubs;
mod tracked;

use std::sync::Arc;

use bevy::asset::{AssetPath, UntypedAssetId};
use bevy::image::{CompressedImageFormatSupport, CompressedImageFormats, ImageSamplerDescriptor};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use resident::{Resources, Texture};

pub(crate) use self::holders::watch_holders;
pub(crate) use self::review::{Swap, Swaps};
pub(crate) use self::stubs::{Stub, Stubs, Watch};
pub(crate) use self::tracked::is_worth_streaming;
use self::tracked::{Tracked, Whole};
use crate::Streaming;
use crate::files::Files;
use crate::plugin::Stage;
use crate::slots::Slot;

pub(crate) struct Images {
    resources: Arc<Resources>,
    files: Files,
    stubs: Arc<Stubs>,
    formats: CompressedImageFormats,
    default_sampler: ImageSamplerDescriptor,
    /// Stubs, and the images that materials have.
    tracked: HashMap<AssetId<Image>, Tracked>,
    /// Those whose texels may differ from their files'.
    edited: HashSet<AssetId<Image>>,
    allowed: HashSet<AssetId<Image>>,
    /// The plugin's own changes, of which Bevy will tell as of any other.
    own_writes: Vec<AssetId<Image>>,
    swaps: Swaps,
    is_steady: bool,
    /// Some material has a fallback, in view or not.
    has_fallbacks: bool,
    /// The most that a sampler of a streamed image has had.
    anisotropy: u16,
}

pub(crate) fn plugin(app: &mut App) {
    app.init_asset::<Watch>().init_asset_loader::<stubs::WatchLoader>();
    let has_news = on_message::<AssetEvent<Image>>.or_eager(on_message::<AssetEvent<Watch>>);
    app.add_systems(Last, listen.run_if(has_news).in_set(Stage::Listen));
}

/// What Bevy has said of one image in one update.
#[derive(Default)]
struct News {
    writes: i32,
    is_loaded: bool,
    is_unused: bool,
}

pub(crate) fn listen(
    mut events: MessageReader<AssetEvent<Image>>,
    mut watches: MessageReader<AssetEvent<Watch>>,
    mut assets: ResMut<Assets<Image>>,
    mut streaming: ResMut<Streaming>,
) {
    let images = &mut streaming.images;
    let mut news = HashMap::<_, News>::new();
    for event in events.read() {
        match *event {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => news.entry(id).or_default().writes += 1,
            AssetEvent::LoadedWithDependencies { id } => {
                let news = news.entry(id).or_default();
                news.is_loaded = true;
                news.writes -= 1;
            }
            AssetEvent::Removed { id } => drop(news.entry(id).or_default()),
            AssetEvent::Unused { id } => news.entry(id).or_default().is_unused = true,
        }
    }
    for id in images.own_writes.drain(..) {
        news.entry(id).or_default().writes -= 1;
    }
    for (id, news) in news {
        images.hear(id, &news, assets.get(id));
    }
    let reloaded: HashSet<_> = watches
        .read()
        .filter_map(|event| if let AssetEvent::Modified { id } = event { Some(*id) } else { None })
        .collect();
    if !reloaded.is_empty() {
        images.reload_watched(&reloaded, &mut assets);
    }
    images.stubs.sweep();
}

impl Images {
    pub fn new(resources: Arc<Resources>, files: Files, app: &App) -> Self {
        Self {
            resources,
            files,
            stubs: default(),
            formats: app.world().resource::<CompressedImageFormatSupport>().0,
            default_sampler: app.get_added_plugins::<ImagePlugin>()[0].default_sampler.clone(),
            tracked: default(),
            edited: default(),
            allowed: default(),
            own_writes: default(),
            swaps: default(),
            is_steady: true,
            has_fallbacks: false,
            anisotropy: 1,
        }
    }

    pub fn server(&self) -> &AssetServer {
        self.files.server()
    }

    pub fn stubs(&self) -> Arc<Stubs> {
        self.stubs.clone()
    }

    pub fn texture(&self, id: AssetId<Image>) -> Option<resident::Handle<Texture>> {
        Some(self.tracked.get(&id)?.stream.as_ref()?.asset.handle())
    }

    pub fn materials_of(&self, id: AssetId<Image>) -> impl Iterator<Item = UntypedAssetId> {
        self.tracked.get(&id).into_iter().flat_map(|tracked| tracked.holders.materials())
    }

    /// Whether Bevy must not upload it.
    pub fn is_withheld(&self, id: AssetId<Image>) -> bool {
        self.tracked.get(&id).is_some_and(|tracked| !matches!(tracked.whole, Whole::Uploaded))
    }

    pub fn is_steady(&self) -> bool {
        self.is_steady
    }

    pub fn has_fallbacks(&self) -> bool {
        self.has_fallbacks
    }

    pub fn anisotropy(&self) -> u16 {
        self.anisotropy
    }

    pub fn open_tiled(&mut self, path: &AssetPath<'static>, anisotropy: u16) -> resident::Key {
        self.anisotropy = self.anisotropy.max(anisotropy);
        self.files.open_folder_of(path)
    }

    pub fn allow(&mut self, id: AssetId<Image>) {
        self.allowed.insert(id);
    }

    pub fn add_holder(&mut self, material: Option<UntypedAssetId>, slot: &Slot) {
        self.is_steady &= self.tracked.contains_key(&slot.image);
        let tracked = self.tracked.entry(slot.image).or_default();
        tracked.holders.add(material, slot);
        tracked.is_steady = false;
    }

    pub fn remove_holder(&mut self, material: UntypedAssetId, slot: &Slot) {
        if let Some(tracked) = self.tracked.get_mut(&slot.image) {
            tracked.holders.remove(material, slot);
            tracked.is_steady = false;
        }
    }

    fn hear(&mut self, id: AssetId<Image>, news: &News, image: Option<&Image>) {
        if news.is_unused {
            self.edited.remove(&id);
            self.allowed.remove(&id);
            self.stubs.forget(id);
        }
        if news.is_loaded {
            self.edited.remove(&id);
            self.note_load(id, image.is_some_and(|image| image.data.is_none()));
        }
        // Without data, only its sampler or its descriptor can have been changed.
        if news.writes > 0 && image.is_some_and(|image| image.data.is_some()) && self.files.server().is_managed(id) {
            self.edited.insert(id);
        }
        if let Some(tracked) = self.tracked.get_mut(&id) {
            tracked.is_steady = false;
        }
    }

    fn note_load(&mut self, id: AssetId<Image>, is_stub: bool) {
        if let Some((holders, stub)) = self.stubs.take(id) {
            let tracked = self.tracked.entry(id).or_default();
            tracked.holders.handle = holders;
            tracked.file = Some(stub.file.clone());
            tracked.stub = Some(stub);
        }
        let Some(tracked) = self.tracked.get_mut(&id) else { return };
        tracked.has_failed = false;
        if is_stub {
            tracked.whole = Whole::Withheld;
        } else if tracked.stub.take().is_some() {
            tracked.file = None;
            tracked.whole = Whole::Uploaded;
            self.stubs.forget(id);
        } else if !matches!(tracked.whole, Whole::Withheld) {
            tracked.whole = Whole::Uploaded;
        }
        // A glTF's image in a file of its own has not changed with the glTF.
        let is_watched = tracked.stub.as_ref().is_some_and(|stub| stub.watch.is_some());
        if let Some(file) = tracked.file.as_ref().filter(|_| tracked.stream.is_some() && !is_watched) {
            file.note_change();
            self.resources.reload(&file.key);
        }
    }

    fn reload_watched(&mut self, watches: &HashSet<AssetId<Watch>>, assets: &mut Assets<Image>) {
        for (&id, tracked) in &mut self.tracked {
            let Some(stub) = &tracked.stub else { continue };
            if !stub.watch.as_ref().is_some_and(|watch| watches.contains(&watch.id())) {
                continue;
            }
            stub.file.note_change();
            self.resources.reload(&stub.file.key);
            self.edited.remove(&id);
            tracked.is_steady = false;
            let Some(image) = assets.get_mut(id) else { continue };
            match tracked.whole {
                // The game hears that the image has changed, as it would without the plugin.
                Whole::Withheld if image.data.is_none() => {
                    image.into_inner();
                    self.own_writes.push(id);
                }
                _ => tracked.whole = review::read_whole(&self.files, self.formats, stub.file.clone(), &image),
            }
        }
    }
}
