//! Compares what wgpu's allocator holds from the driver with the budget, while levels of many sizes come and go.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use resident::{Budget, Bytes, Config, Demand, Domain, Memory, MipLevel, Resources, TextureData};

use super::measuring::Measurement;
use crate::adapter::Gpu;

const BUDGET: Bytes = Bytes::mib(64);
const SIDES: [[u32; 2]; 8] =
    [[1024, 1024], [1024, 1024], [512, 512], [512, 512], [1024, 512], [1200, 1200], [520, 520], [1920, 1080]];
const TEXTURES: usize = 96;
const ROUNDS: usize = 40;
const IN_VIEW: usize = 24;
/// Of the budget and the staging limit together. These sizes leave about a fifth of slack, and wgpu's default hints leave as much again
/// as is used.
const MOST_HELD: f64 = 1.4;

fn black(size: [u32; 2]) -> TextureData {
    TextureData::produced(wgpu::TextureFormat::Rgba8Unorm, size, move |level, _| {
        let [width, height] = size.map(|side| (side >> level.get()).max(1) as usize);
        Ok(vec![0; 4 * width * height])
    })
}

/// The most that the allocator held. Slack is a fault only with the `advised` memory hints.
pub(super) fn check(gpu: &Gpu, advised: bool, faults: &mut Vec<String>) -> Result<Measurement> {
    let budget = Budget::device(BUDGET);
    let gpu = gpu.with_hints(if advised { budget.memory_hints() } else { Default::default() })?;
    let resources = Resources::new(&gpu.device, &gpu.queue, Memory::new(), Config::new(budget))?;
    let create = |index: usize| resources.create(format!("black {index}").as_str(), black(SIDES[index % SIDES.len()]));
    let textures: Vec<_> = (0..TEXTURES).map(create).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut most_held = Bytes::ZERO;
    let mut most_allocated = 0;
    for _ in 0..ROUNDS {
        let demands: Vec<_> =
            (0..IN_VIEW).map(|_| (&textures[rng.usize(..TEXTURES)], MipLevel::new(rng.u32(..3)))).collect();
        let has_settled = resources.wait_until(Duration::from_secs(30), || {
            for &(texture, level) in &demands {
                resources.demand(texture, Demand::level(level));
            }
            let is_settled = resources.begin_frame(&[]).is_settled();
            most_held = most_held.max(resources.driver_memory().held.unwrap_or_default());
            let allocations = gpu.device.generate_allocator_report().into_iter().flat_map(|report| report.allocations);
            let own = allocations.filter(|it| it.name.starts_with("resident ") && it.name != "resident staging");
            most_allocated = most_allocated.max(own.map(|it| it.size).sum());
            is_settled
        });
        ensure!(has_settled, "streaming has not settled");
    }
    resources.driver_memory().held.context("the allocator's report has no labels")?;
    ensure!(most_allocated > BUDGET.get() / 4 * 3, "the budget was never filled");
    let allowed = BUDGET + budget.limit(Domain::Staging);
    if most_allocated > BUDGET.get() {
        faults.push(format!("textures took {} in a budget of {BUDGET}", Bytes::new(most_allocated)));
    }
    if advised && most_held.get() as f64 > MOST_HELD * allowed.get() as f64 {
        faults.push(format!("the allocator held {most_held}, for a budget and staging of {allowed}"));
    }
    let [held, allowed] = [most_held, allowed].map(|bytes| bytes.get() as f64 / f64::from(1 << 20));
    Ok(Measurement::exact("MiB", held, "budget_and_staging", allowed))
}
