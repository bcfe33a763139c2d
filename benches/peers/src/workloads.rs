//! Makes the files, once. A workload at ten times the size has ten hard links to each.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};

use crate::trial::Contender;

/// Of the corpus. Its fourth scene has Basis textures, which no peer here reads.
const SCENES: [&str; 3] = [
    "DutchShip/dutch_ship_medium_1k.gltf",
    "FlightHelmet/FlightHelmet.gltf",
    "IridescentDishWithOlives/IridescentDishWithOlives.gltf",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Workload {
    /// 64 textures of 2048x2048 BC7 in KTX2
    A,
    /// 16 PNGs of 2048x2048
    B,
    /// 10,000 textures of 16x16 BC7 in KTX2
    C,
    /// Three real scenes from the folder that RESIDENT_CORPUS names
    D,
}

impl Workload {
    pub fn suits(self, contender: Contender) -> bool {
        match contender {
            Contender::Streamed => self == Self::A,
            Contender::Cooked => self == Self::D,
            Contender::Floor => matches!(self, Self::A | Self::C),
            _ => true,
        }
    }

    /// Returns its folder and its list.
    pub fn make(self, home: &Path, times: usize) -> Result<(PathBuf, PathBuf)> {
        let folder = home.join(format!("{self:?}{times}"));
        let list = folder.with_extension("txt");
        if list.exists() {
            return Ok((folder, list));
        }
        let _ = fs::remove_dir_all(&folder);
        let first = folder.join("0");
        fs::create_dir_all(&first)?;
        let files = self.write(&first)?;
        (1..times).try_for_each(|copy| {
            copy_folder(&first, &folder.join(copy.to_string()), |from, to| fs::hard_link(from, to))
        })?;
        let lines = (0..times).flat_map(|copy| files.iter().map(move |file| format!("{copy}/{file}\n")));
        fs::write(&list, lines.collect::<String>())?;
        Ok((folder, list))
    }

    fn write(self, folder: &Path) -> Result<Vec<String>> {
        type Make = fn(u64) -> Result<Vec<u8>>;
        let (count, extension, make): (u64, _, Make) = match self {
            Self::A => (64, "ktx2", |seed| Ok(bc7(2048, seed))),
            Self::B => (16, "png", png),
            Self::C => (10_000, "ktx2", |seed| Ok(bc7(16, seed))),
            Self::D => {
                let corpus = std::env::var_os("RESIDENT_CORPUS").context("D needs RESIDENT_CORPUS")?;
                for scene in SCENES.iter().filter_map(|scene| Path::new(scene).parent()) {
                    let from = Path::new(&corpus).join("scenes").join(scene);
                    copy_folder(&from, &folder.join(scene), |from, to| fs::write(to, fs::read(from)?))?;
                }
                return Ok(SCENES.map(String::from).into());
            }
        };
        let write = |seed| {
            let name = format!("{seed}.{extension}");
            fs::write(folder.join(&name), make(seed)?)?;
            Ok(name)
        };
        (0..count).map(write).collect()
    }
}

/// Makes the pack beside a workload's folder, unless it is up to date.
pub fn cook(command: &Path, folder: &Path) -> Result<()> {
    let mut cook = Command::new(command);
    cook.arg("cook").arg(folder).arg("--out").arg(folder.with_extension("pack")).args(["--target", "bc"]);
    let output = cook.output().with_context(|| format!("{} cannot be run", command.display()))?;
    ensure!(output.status.success(), "cooking has failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn copy_folder(from: &Path, to: &Path, copy: fn(&Path, &Path) -> std::io::Result<()>) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("{} cannot be listed", from.display()))? {
        let (from, to) = entry.map(|entry| (entry.path(), to.join(entry.file_name())))?;
        if from.is_dir() { copy_folder(&from, &to, copy)? } else { copy(&from, &to)? }
    }
    Ok(())
}

/// With all its mips. Any 16 bytes are a block.
fn bc7(side: u32, seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let level = |level: u32| {
        let mut blocks = vec![0; 16 * (side >> level).div_ceil(4).pow(2) as usize];
        rng.fill(&mut blocks);
        blocks
    };
    resident::internal::formats::ktx2_writer::write(
        ktx2::Format::BC7_UNORM_BLOCK,
        side,
        &(0..=side.ilog2()).map(level).collect::<Vec<_>>(),
    )
}

/// Waves with some grain, which pack about as well as a photograph does. Every second one has alpha.
fn png(seed: u64) -> Result<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let image = image::DynamicImage::from(image::RgbaImage::from_fn(2048, 2048, |x, y| {
        let wave =
            |channel: usize| (x as f32 / (31 + 17 * channel) as f32 + seed as f32).sin() * (y as f32 / 57.0).cos();
        image::Rgba(std::array::from_fn(|at| (120.0 + 110.0 * wave(at)) as u8 + if at < 3 { rng.u8(..6) } else { 25 }))
    }));
    let image = if seed.is_multiple_of(2) { image.into_rgb8().into() } else { image };
    let mut file = Vec::new();
    image.write_with_encoder(PngEncoder::new_with_quality(
        &mut file,
        CompressionType::Default,
        FilterType::Adaptive,
    ))?;
    Ok(file)
}
