//! Loads bytes as a program would, on a device that only validates. Any panic ends the run, even one that is caught.

use std::sync::LazyLock;
use std::time::Duration;

use resident::{
    AssetType, Budget, Bytes, Config, Demand, Domain, ErrorKind, Key, Limits, Memory, MipLevel, Resources, Retry,
    Source,
};

static DEVICE: LazyLock<(wgpu::Device, wgpu::Queue)> = LazyLock::new(|| wgpu::Device::noop(&Default::default()));
const PATIENCE: Duration = Duration::from_secs(20);

/// A source with one file, whose key is `file`.
pub fn file(bytes: &[u8]) -> Memory {
    let memory = Memory::new();
    memory.insert("file", bytes);
    memory
}

pub fn load<T: AssetType>(source: impl Source, key: impl Into<Key>) {
    load_with::<T>(source, key, Default::default());
}

/// Streams it, demands all of it, and checks that the work ends and the ledger returns to zero.
pub fn load_with<T: AssetType>(source: impl Source, key: impl Into<Key>, settings: T::Settings) {
    let mut limits = Limits::default();
    limits.texture_side = 1024;
    limits.tiled_side = 2048;
    limits.decoded_bytes = Bytes::mib(8);
    limits.count = 10_000;
    let host = [Domain::Encoded, Domain::Decoded, Domain::Scratch].into_iter();
    let budget = host.fold(Budget::device(Bytes::mib(16)), |all, domain| all.with(domain, Bytes::mib(64)));
    let config = Config::new(budget).limits(limits).workers(0).retry(Retry::default().times(0));
    let resources = Resources::new(&DEVICE.0, &DEVICE.1, source, config).unwrap();
    let asset = resources.stream_with::<T>(key, settings);
    assert_ne!(resources.wait(&asset, PATIENCE).map_err(|error| error.kind()), Err(ErrorKind::TimedOut));
    let is_settled = |_| {
        resources.demand(&asset, Demand::level(MipLevel::FINEST));
        resources.begin_frame(&[]).is_settled()
    };
    assert!((0..10_000).any(is_settled), "the work does not end");
    drop(asset);
    assert_eq!(resources.shutdown(PATIENCE).usage.total(), Bytes::ZERO);
}
