//! The viewer's feedback on a walk through the rooms of a small demo world, at 1280x720.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use resident::{Budget, Bytes, Config, Dir, Resources};
use resident_viewer::{self, Renderer};

use super::measuring::{Measurement, Stopwatch, compare};
use crate::adapter::Gpu;
use crate::flight::FlightPath;
use crate::stage::{Script, Stage};
use crate::world;

const SIZE: [u32; 2] = [1280, 720];
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
const FRAMES: u32 = 8;

/// What is timed of a frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// From submitting the passes until they are done.
    Gpu,
    /// The library's calls.
    Thread,
}

struct Walk<'a> {
    gpu: &'a Gpu,
    resources: Resources,
    stage: Stage,
    renderer: Renderer,
    path: FlightPath,
    target: wgpu::TextureView,
    frames: u32,
}

impl<'a> Walk<'a> {
    fn new(gpu: &'a Gpu, folder: &Path, has_feedback: bool) -> Result<Self> {
        let config = Config::new(Budget::device(Bytes::mib(512))).vertex_layout(resident_viewer::vertex_layout());
        let resources = Resources::new(&gpu.device, &gpu.queue, Dir::new(folder), config)?;
        let stage =
            Stage::new(&resources, Script::Model(world::SCENE.into()), resident_viewer::Loading::Whole(u32::MAX))?;
        let mut renderer = Renderer::new(&gpu.device, &gpu.queue, FORMAT);
        ensure!(!has_feedback || renderer.add_feedback(&resources).is_ok(), "this adapter cannot give feedback");
        resources.wait(stage.models()[0].0, Duration::MAX)?;
        let path = FlightPath::read(&folder.join(world::INDOORS), crate::output::warning)?;
        let target = resident_viewer::target(&gpu.device, FORMAT, SIZE);
        Ok(Self { gpu, resources, stage, renderer, path, target, frames: 0 })
    }

    /// With feedback it draws no picture.
    fn round(&mut self, part: Part) -> Result<[f64; 2]> {
        let [mut passes, mut library] = <[Stopwatch; 2]>::default();
        let models = self.stage.models();
        for _ in 0..FRAMES {
            self.frames += 1;
            let camera = self.path.camera(f64::from(self.frames) / 30.0);
            let views = self.renderer.mark(vec![camera.view(SIZE)]);
            let frame = library.time(|| self.resources.begin_frame(&views));
            self.renderer.adopt(&self.resources, &frame, &models);
            let mut counted = self.renderer.count(&frame, &models, &camera, SIZE)?;
            for encoder in counted.iter_mut() {
                library.time(|| self.renderer.resolve(&frame, encoder));
            }
            passes.time(|| {
                match counted {
                    Some(encoder) => drop(self.gpu.queue.submit([encoder.finish()])),
                    None if part == Part::Gpu => drop(self.renderer.draw(&frame, &models, &camera, &self.target, SIZE)),
                    None => {}
                }
                self.gpu.wait()
            })?;
        }
        Ok(if part == Part::Gpu { [passes.per(FRAMES.into())[1]; 2] } else { library.per(FRAMES.into()) })
    }
}

pub(super) fn measure(gpu: &Gpu, part: Part) -> Result<Measurement> {
    let folder = std::env::temp_dir().join(format!("resident-bench-{}", std::process::id()));
    let walks = world::write(&folder, Bytes::mib(9))
        .and_then(|()| Ok((Walk::new(gpu, &folder, true)?, Walk::new(gpu, &folder, false)?)));
    let _ = std::fs::remove_dir_all(&folder);
    let (mut with, mut without) = walks?;
    let baseline = if part == Part::Gpu { "drawing_the_picture" } else { "estimate_alone" };
    compare("us/frame", || with.round(part), baseline, || without.round(part))
}
