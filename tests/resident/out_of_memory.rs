//! A driver that refuses memory which the budget allows. SwiftShader gives no allocation over 1 GiB.

use resident::{Bytes, Event, State, TextureData};

use crate::support::{Clock, Gpu, Rig, config};

#[test]
fn the_old_version_stays_and_the_limit_is_lowered_and_later_raised() {
    let gpu = Gpu::swiftshader();
    let clock = Clock::default();
    let rig = Rig::new(&gpu, clock.drive(config(4096)));
    let small = TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [9; 4]);
    let texture = rig.resources.create("a", small);
    drop(rig.ready(&texture));
    // Its zeros are never touched, so they take no memory.
    let settings = resident::TextureSettings::default().mips(resident::Mips::Stored);
    let large = TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [8192, 8192], vec![0; 5 << 28])
        .layers(wgpu::TextureViewDimension::D2Array, 5);
    rig.resources.update(&texture, large.settings(settings));

    let error = rig.refusal(&texture);
    assert!(error.contains("The driver has run out of memory"), "{error}");
    assert_eq!(gpu.level(rig.resources.begin_frame(&[]).texture(&texture).texture(), 0), [9; 4]);
    let limit = || rig.resources.usage().device().limit;
    assert!(limit() < Bytes::gib(1) && rig.resources.take_events().contains(&Event::DeviceLimit(limit())));
    assert_eq!(rig.resources.budget().device_limit(), Bytes::gib(4));

    rig.resources.update(&texture, TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [8; 4]));
    drop(rig.ready(&texture));
    let mut limits = vec![limit()];
    for _ in 0..100 {
        clock.advance(1000);
        rig.steps(1);
        limits.push(limit());
    }
    assert!(
        limits.is_sorted() && limits[3] == limits[0] && limits[9] < Bytes::gib(1) && limits[100] == Bytes::gib(4),
        "{limits:?}"
    );
    assert_eq!(rig.resources.state(&texture), State::Ready);
    drop(texture);
    rig.finish();
}
