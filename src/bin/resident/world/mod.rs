//! The demo world: a sculpture court with arcades, and a gallery of rooms, in which no two textures are alike. The same size always gives the same bytes.

mod arcades;
mod gltf;
mod noise;
mod patterns;
mod plan;
mod shadows;
mod shapes;
mod textures;
mod tour;
mod walls;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, bail};
use resident::Bytes;

use self::noise::Noise;
use self::plan::Plan;

pub const SCENE: &str = "world.gltf";
pub const TOUR: &str = "tour.json";
pub const INDOORS: &str = "indoors.json";
/// Raised when the world changes, so that one which was kept is not taken for it.
pub const VERSION: u32 = 3;

const GEOMETRY: &str = "world.bin";
const GENERATOR: &str = "resident demo";
/// It is there while a world is being written, and so after one was cut short.
const UNFINISHED: &str = ".unfinished-demo";

fn texture_names(material: usize) -> [String; 2] {
    ["color", "normal"].map(|kind| format!("textures/{material:04}-{kind}.ktx2"))
}

fn file_names(size: Bytes) -> impl Iterator<Item = String> {
    let textures = (0..Plan::new(size).materials.len()).flat_map(texture_names);
    [SCENE, TOUR, INDOORS, GEOMETRY].map(String::from).into_iter().chain(textures)
}

pub fn is_complete(folder: &Path, size: Bytes) -> bool {
    file_names(size).all(|name| folder.join(name).is_file())
}

/// Fails if writing a world would replace a file that is not of an earlier one.
pub fn check_folder(folder: &Path, size: Bytes) -> Result<()> {
    let is_ours = match std::fs::read(folder.join(SCENE)) {
        Ok(bytes) => {
            serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|it| it["asset"]["generator"] == GENERATOR)
        }
        Err(_) => folder.join(UNFINISHED).exists(),
    };
    match file_names(size).map(|name| folder.join(name)).find(|file| !is_ours && file.symlink_metadata().is_ok()) {
        Some(file) => {
            bail!("{}: it is not of a demo world, so it is not replaced. Name another folder", file.display())
        }
        None => Ok(()),
    }
}

/// The scene file goes first and comes last, so that a world which was cut short does not open.
pub fn write(folder: &Path, size: Bytes) -> Result<()> {
    let save = |name: &str, bytes: &[u8]| {
        let file = folder.join(name);
        std::fs::write(&file, bytes).with_context(|| format!("{} could not be written", file.display()))
    };
    std::fs::create_dir_all(folder.join("textures"))
        .with_context(|| format!("{} could not be made", folder.display()))?;
    save(UNFINISHED, &[])?;
    let _ = std::fs::remove_file(folder.join(SCENE));

    let plan = Plan::new(size);
    let noise = Noise::new();
    let next = AtomicUsize::new(0);
    let style = indicatif::ProgressStyle::with_template("materials {wide_bar} {pos}/{len}, {eta} left")?;
    let progress = indicatif::ProgressBar::new(plan.materials.len() as u64).with_style(style);
    let work = || -> Result<()> {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(material) = plan.materials.get(index) else { return Ok(()) };
            let object = &plan.objects[index];
            let shadows = (object.shape == shapes::Shape::Floor).then(|| shadows::Shadows::on(object, &plan));
            texture_names(index)
                .iter()
                .zip(textures::paint(material, &noise, shadows.as_ref()))
                .try_for_each(|(name, file)| save(name, &file))?;
            progress.inc(1);
        }
    };
    std::thread::scope(|scope| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(16);
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    progress.finish_and_clear();

    let (scene, geometry) = gltf::describe(&plan);
    save(GEOMETRY, &geometry)?;
    save(TOUR, &serde_json::to_vec(&tour::through(&plan))?)?;
    save(INDOORS, &serde_json::to_vec(&tour::indoors(&plan))?)?;
    save(UNFINISHED, &serde_json::to_vec(&scene)?)?;
    Ok(std::fs::rename(folder.join(UNFINISHED), folder.join(SCENE))?)
}
