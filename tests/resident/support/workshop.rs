//! A source folder, a cache and packs, in a temporary folder.

use std::path::PathBuf;

use resident::{Bytes, CookReport, Cooker, DerivedCache, Pack, Resources, Source};

use super::{Gpu, Rig, Run, config, resident};

pub struct Workshop(tempfile::TempDir);

impl Workshop {
    pub fn new() -> Self {
        let workshop = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(workshop.path("assets")).unwrap();
        workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Into the source folder.
    pub fn put(&self, key: &str, bytes: impl Into<Vec<u8>>) -> &Self {
        let path = self.path("assets").join(key);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes.into()).unwrap();
        self
    }

    /// Writes a file, and returns where it is.
    pub fn file(&self, key: &str, bytes: impl Into<Vec<u8>>) -> PathBuf {
        self.put(key, bytes).path("assets").join(key)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn cooker(&self) -> Cooker {
        Cooker::new(self.path("assets"), DerivedCache::new(self.path("cache"), Bytes::gib(1)))
    }

    /// Without a failure, into a pack that is sound.
    #[track_caller]
    pub fn cook(&self, name: &str, options: impl FnOnce(Cooker) -> Cooker) -> CookReport {
        let report = options(self.cooker()).cook(self.path(name)).unwrap();
        assert_eq!(report.failures, []);
        assert_eq!(pollster::block_on(self.open(name).verify()), []);
        report
    }

    pub fn open(&self, name: &str) -> Pack {
        Pack::open(self.path(name)).unwrap()
    }

    pub fn keys(&self, name: &str) -> Vec<String> {
        pollster::block_on(self.open(name).entries()).unwrap().iter().map(|entry| entry.key.to_string()).collect()
    }

    pub fn loose(&self, gpu: &Gpu) -> Rig {
        Rig::over(gpu, resident::Dir::new(self.path("assets")), config(256))
    }

    pub fn cooked(&self, gpu: &Gpu, name: &str) -> Rig {
        Rig::over(gpu, self.open(name), config(256))
    }

    pub fn run(&self, arguments: &str) -> Run {
        resident(self.0.path(), arguments)
    }
}

impl Rig {
    /// Its `files` are not read.
    pub fn over(gpu: &Gpu, source: impl Source, config: resident::Config) -> Self {
        let resources = Resources::new(&gpu.device, &gpu.queue, source, config).unwrap();
        Self { gpu: gpu.clone(), files: Default::default(), resources }
    }

    /// What is said of a texture, and the bytes of its levels on the GPU.
    #[track_caller]
    pub fn levels(
        &self,
        key: &str,
        settings: impl Into<resident::TextureSettings>,
    ) -> (resident::TextureInfo, Vec<Vec<u8>>) {
        let asset = self.resources.load_with::<resident::Texture>(key, settings);
        let frame = self.ready(&asset);
        let texture = frame.texture(&asset);
        (*texture.info(), (0..texture.info().mips).map(|level| self.gpu.level(texture.texture(), level)).collect())
    }
}
