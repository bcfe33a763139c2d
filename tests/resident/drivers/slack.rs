//! What wgpu's allocator holds beyond the budget.

use resident::{Budget, Bytes, Config, Demand, Domain, MipLevel, Texture};

use super::Layer;
use crate::support::encode::{BC1, BC7, Ktx2};
use crate::support::{Clock, Gpu, Rig};

/// A view sees 30 textures, of which one changes each second.
fn churn(minutes: u64, budget: Bytes) {
    let budget = Budget::device(budget);
    let gpu = Gpu::with_hints(budget.memory_hints());
    let clock = Clock::default();
    let rig = Rig::new(&gpu, clock.drive(Config::new(budget)));
    let files = [(BC7, 2048), (BC1, 2048), (BC7, 1024), (BC7, 1024), (BC1, 1024), (BC1, 1024), (BC7, 512), (BC7, 1200)];
    let files = files.map(|(format, side)| Ktx2::noise(format, side, side).bytes());
    let textures: Vec<_> =
        (0..200).map(|index| rig.stream::<Texture>(&format!("{index}.ktx2"), files[index % 8].clone())).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut in_view = std::collections::VecDeque::new();
    let mut most = [0; 2];
    for _ in 0..minutes * 60 {
        in_view.truncate(29);
        in_view.push_front((&textures[rng.usize(..textures.len())], MipLevel::new(rng.u32(..3))));
        for _ in 0..5 {
            for &(texture, level) in &in_view {
                rig.resources.demand(texture, Demand::level(level));
            }
            clock.advance(200);
            drop(rig.resources.begin_frame(&[]));
            gpu.wait();
            let report = gpu.device.generate_allocator_report().unwrap();
            let has = |block: &&wgpu::wgt::MemoryBlockReport, name: &str| {
                report.allocations[block.allocations.clone()].iter().any(|it| it.name.ends_with(name))
            };
            let of_textures = report.blocks.iter().filter(|block| has(block, ".ktx2")).map(|block| block.size).sum();
            most = [most[0].max(report.total_reserved_bytes), most[1].max(of_textures)];
        }
    }
    let memory = rig.resources.driver_memory();
    let used = gpu.allocated(|name| name.starts_with("resident "));
    assert_eq!((memory.held.unwrap() - memory.slack.unwrap()).get(), used);
    assert_eq!(memory.staging_on_device, Bytes::ZERO);
    let allowed = budget.device_limit() + budget.limit(Domain::Staging);
    let [all, textures] =
        [(most[0], allowed), (most[1], budget.device_limit())].map(|(held, of)| held as f64 / of.get() as f64);
    println!("{all:.3} of the budget and staging; the textures' blocks are {textures:.3} of the budget");
    assert!(all <= 1.15 && textures > 0.95);
}

#[test]
fn with_the_advised_hints_the_allocator_holds_little_more_than_the_budget() {
    if let Some(_layer) = Layer::for_this_test(&[("padding", "nvidia")]) {
        churn(5, Bytes::mib(64));
    }
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_so_it_does_after_an_hour() {
    if let Some(_layer) = Layer::for_this_test(&[("padding", "nvidia")]) {
        for mib in [64, 160] {
            churn(60, Bytes::mib(mib));
        }
    }
}
