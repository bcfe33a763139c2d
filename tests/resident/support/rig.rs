//! A manager on a device of its own.

use std::time::{Duration, Instant};

use resident::{Asset, AssetType, Budget, Bytes, Config, Error, Frame, Resources, View};

use super::{Files, Gpu};

/// Only a test that is going to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Rig {
    pub gpu: Gpu,
    pub files: Files,
    pub resources: Resources,
}

/// Without a cache, so that what is dropped goes.
pub fn config(mib: u64) -> Config {
    Config::new(Budget::device(Bytes::mib(mib))).cache(resident::Cache::Off)
}

/// Runs `test` with workers and without, and each time ends with nothing charged.
pub fn each_rig(config: Config, test: impl Fn(&Rig)) {
    each_rig_on(&Gpu::new(), config, test);
}

pub fn each_rig_on(gpu: &Gpu, config: Config, test: impl Fn(&Rig)) {
    for workers in [0, 2] {
        println!("with {workers} workers");
        let rig = Rig::new(gpu, config.clone().workers(workers));
        test(&rig);
        rig.finish();
    }
}

/// A camera on the z axis, on which a square of side 2 at the origin is `pixels` wide.
pub fn facing(pixels: f32) -> View {
    View::perspective([0.0, 0.0, 2048.0 / pixels], [0.0; 3], [0.0, 1.0, 0.0], 90f32.to_radians(), [2048; 2])
}

impl Rig {
    pub fn new(gpu: &Gpu, config: Config) -> Self {
        let files = Files::default();
        let resources = Resources::new(&gpu.device, &gpu.queue, files.clone(), config).unwrap();
        Self { gpu: gpu.clone(), files, resources }
    }

    pub fn finish(self) {
        let leftovers = self.resources.shutdown(PATIENCE);
        assert!(leftovers.usage.total() == Bytes::ZERO && leftovers.held.is_empty(), "{leftovers}");
    }

    pub fn steps(&self, count: usize) {
        for _ in 0..count {
            drop(self.resources.begin_frame(&[]));
        }
    }

    /// Runs frames until one is `done`.
    #[track_caller]
    pub fn until(&self, views: &[View], mut done: impl FnMut(&Frame) -> bool) -> Frame {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            let frame = self.resources.begin_frame(views);
            if done(&frame) {
                return frame;
            }
            std::thread::yield_now();
        }
        panic!("it never happened: {:?}", self.resources);
    }

    /// Runs frames until the picture is final, and all that was given up and can be destroyed has been.
    #[track_caller]
    pub fn settle(&self, views: &[View]) -> Frame {
        drop(self.until(views, Frame::is_settled));
        drop(self.resources.begin_frame(views));
        self.gpu.wait();
        let frame = self.until(views, Frame::is_settled);
        let started = Instant::now();
        while self.resources.counters().being_destroyed > 0 && started.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        frame
    }

    /// The message with which an asset fails.
    #[track_caller]
    pub fn refusal<T>(&self, asset: &Asset<T>) -> String {
        self.resources.wait(asset, PATIENCE).unwrap_err().to_string()
    }

    /// A frame that has the asset.
    #[track_caller]
    pub fn ready<T>(&self, asset: &Asset<T>) -> Frame {
        self.resources.wait(asset, PATIENCE).unwrap();
        self.resources.begin_frame(&[])
    }

    /// Adds a file, and loads it whole.
    #[track_caller]
    pub fn load<T: AssetType>(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Asset<T> {
        self.try_load(name, bytes).unwrap()
    }

    pub fn try_load<T: AssetType>(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Result<Asset<T>, Error> {
        self.files.put(name, bytes);
        let asset = self.resources.load(name);
        self.resources.wait(&asset, PATIENCE).map(|()| asset)
    }

    /// Adds a file, and streams it.
    pub fn stream<T: AssetType>(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Asset<T> {
        self.files.put(name, bytes);
        self.resources.stream(name)
    }
}
