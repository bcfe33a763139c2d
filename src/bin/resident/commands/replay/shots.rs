//! Draws a replayed frame again, from the scene's files at the levels that the replay had.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use glam::DMat4;
use resident::{Asset, Budget, Bytes, Config, Demand, Model, Resources};
use resident_viewer::{self, Camera, Renderer};

use crate::Global;
use crate::adapter::Gpu;
use crate::page::Dip;
use crate::scene::{Disk, Options};
use crate::stage::Script;

pub fn shoot(dips: &mut [Dip], path: &Path, options: &Options, global: &Global) -> Result<()> {
    let scene = options.open(path, global.root.as_deref(), &Disk)?;
    let Script::Model(key) = Script::read(&scene, &Disk)? else {
        bail!(
            "{}: a replay draws one model, and this is an image or a list of regions. `fly --report` draws those",
            crate::address::shown(path)
        );
    };
    let gpu = Gpu::headless(&global.without, resident::Budget::auto())?;
    for (view, dip) in dips.iter_mut().filter_map(|dip| Some((dip.view?, dip))) {
        // A manager keeps the levels that it has, so each frame has its own.
        let config =
            options.configure(Config::new(Budget::device(Bytes::MAX)).vertex_layout(resident_viewer::vertex_layout()));
        let resources = Resources::new(&gpu.device, &gpu.queue, scene.source.clone(), config)?;
        let model: Asset<Model> = resources.stream_with(key.clone(), resident_viewer::model_settings());
        resources.wait(&model, Duration::from_secs(3600))?;
        let levels: HashMap<_, _> = dip.assets.iter().filter_map(|it| Some((&it.key, it.finest_level?))).collect();
        let assets = resources.summaries(&resources.assets());
        if !levels.is_empty() && !assets.iter().any(|asset| levels.contains_key(&asset.key)) {
            bail!("{}: it has none of the trace's textures and meshes", crate::address::shown(path));
        }
        let frame = loop {
            for (asset, &level) in assets.iter().filter_map(|asset| Some((asset, levels.get(&asset.key)?))) {
                resources.demand(asset.handle, Demand::level(level));
            }
            match resources.begin_frame(&[]) {
                frame if frame.is_settled() => break frame,
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        };
        let models = [(model.handle(), DMat4::IDENTITY)];
        let mut renderer = Renderer::new(&gpu.device, &gpu.queue, resident_viewer::SHOT_FORMAT);
        let size = view.viewport().map(|side| side.clamp(1, gpu.device.limits().max_texture_dimension_2d));
        renderer.adopt(&resources, &frame, &models);
        dip.shots = crate::readback::shoot(
            &gpu,
            &mut renderer,
            &frame,
            &models,
            &Camera::of(&view),
            &resident_viewer::target(&gpu.device, resident_viewer::SHOT_FORMAT, size),
        )?;
    }
    Ok(())
}
