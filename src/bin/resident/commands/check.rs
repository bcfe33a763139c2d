use std::collections::HashMap;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use clap::CommandFactory as _;
use glam::{Mat4, Vec3};
use resident::{Asset, AssetType, Bounds, Budget, Bytes, Config, Frame, Key, Model, Resources, Texture};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::adapter::Gpu;
use crate::render::{self, readback};
use crate::{Global, Verdict, output};

/// Load files whole, through to the GPU, and say what they hold
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  resident check assets/\n  resident check rock.ktx2 --png level2.png --level 2")]
pub struct Args {
    /// Files, or folders to check every asset under
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read one texture back from the GPU, and write it as a PNG
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// The level to read back [default: 0]
    #[arg(long, value_name = "N", requires = "png")]
    level: Option<u32>,
    /// GPU memory for one file
    #[arg(long, default_value = "8GiB", value_name = "SIZE")]
    budget: Bytes,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Texture,
    Model,
}

impl Kind {
    fn by_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gltf" | "glb" => Some(Self::Model),
            "ktx2" | "png" | "jpg" | "jpeg" => Some(Self::Texture),
            _ => None,
        }
    }

    fn of(path: &Path) -> Self {
        let mut head = Vec::new();
        if path.is_file() {
            // A file that cannot be read gets its error from the load.
            let _ = std::fs::File::open(path).and_then(|file| file.take(4).read_to_end(&mut head));
        }
        match &head[..] {
            b"glTF" => Self::Model,
            b"\x89PNG" | b"\xABKTX" | [0xFF, 0xD8, ..] => Self::Texture,
            text => Self::by_name(path).unwrap_or(if text.starts_with(b"{") { Self::Model } else { Self::Texture }),
        }
    }
}

#[derive(Serialize)]
struct Finding {
    path: String,
    ok: bool,
    kind: Kind,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    facts: Map<String, Value>,
    #[serde(skip)]
    summary: String,
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    if args.png.is_some()
        && (args.paths.len() > 1 || args.paths[0].is_dir() || Kind::of(&args.paths[0]) != Kind::Texture)
    {
        crate::Cli::command().error(clap::error::ErrorKind::ArgumentConflict, "--png takes exactly one texture").exit();
    }
    let gpu = Gpu::headless(&global.without)?;
    let mut all_ok = true;
    for (path, listed) in args.paths.iter().flat_map(|path| files_of(path)) {
        let (facts, summary, warnings) = Default::default();
        let mut finding = Finding {
            path: path.display().to_string(),
            ok: true,
            kind: Kind::of(&path),
            warnings,
            error: None,
            facts,
            summary,
        };
        if let Err(error) = listed.and_then(|()| examine(&path, args, global, &gpu, &mut finding)) {
            (finding.ok, finding.error, all_ok) = (false, Some(format!("{error:#}")), false);
        }
        if global.json {
            output::json(&finding)?;
        } else {
            let (verdict, text) = finding.error.as_ref().map_or(("ok", &finding.summary), |error| ("FAILED", error));
            output::result(format_args!("{verdict:<7}{}  {text}", finding.path));
            finding.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        }
    }
    Ok(all_ok)
}

/// The file itself, or the assets under a folder, each with any error in finding it.
fn files_of(path: &Path) -> Vec<(PathBuf, Result<()>)> {
    if !path.is_dir() {
        return vec![(path.to_owned(), Ok(()))];
    }
    let listed =
        walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_map(
            |entry| match entry {
                Ok(entry) => (!entry.file_type().is_dir() && Kind::by_name(entry.path()).is_some())
                    .then(|| (entry.into_path(), Ok(()))),
                Err(error) if error.loop_ancestor().is_some() => None,
                Err(error) => Some((error.path().unwrap_or(path).to_owned(), Err(error.into()))),
            },
        );
    let listed: Vec<_> = listed.collect();
    if listed.is_empty() {
        output::note(format_args!("warning: {} holds no assets", path.display()));
    }
    listed
}

fn examine(path: &Path, args: &Args, global: &Global, gpu: &Gpu, finding: &mut Finding) -> Result<()> {
    let (dir, key) = crate::scene::locate(path, global.root.as_deref())?;
    let config = Config::new(Budget::device(args.budget)).vertex_layout(render::vertex_layout());
    let resources = Resources::new(&gpu.device, &gpu.queue, dir, config)?;
    let errors_before = gpu.validation_errors();
    match finding.kind {
        Kind::Texture => {
            let (asset, frame) = load::<Texture>(&resources, key, finding)?;
            texture_facts(&frame.texture(&asset), args, gpu, finding)?;
        }
        Kind::Model => {
            let (asset, frame) = load::<Model>(&resources, key, finding)?;
            model_facts(frame.get(&asset).context("the model did not appear")?, &frame, gpu, finding)?;
        }
    }
    gpu.wait()?;
    let failures = output::summarise(&resources.failures());
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    ensure!(gpu.validation_errors() == errors_before, "wgpu reported an error while it was loaded");
    Ok(())
}

fn load<T: AssetType>(resources: &Resources, key: Key, finding: &mut Finding) -> Result<(Asset<T>, Frame)> {
    let asset = resources.load::<T>(key);
    let loaded = resources.wait(&asset, super::FOREVER);
    finding.warnings = resources.warnings(&asset);
    loaded?;
    Ok((asset, resources.begin_frame(&[])))
}

fn object(value: Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

fn texture_facts(texture: &resident::TextureRef, args: &Args, gpu: &Gpu, finding: &mut Finding) -> Result<()> {
    use wgpu::TextureViewDimension::{Cube, CubeArray, D3};
    let info = texture.info();
    let wgpu::Extent3d { width, height, depth_or_array_layers: third } = info.stored_size;
    let faces = if matches!(info.dimension, Cube | CubeArray) { 6 } else { 1 };
    let (layers, depth) = if info.dimension == D3 { (1, third) } else { (third / faces, 1) };
    let format = format!("{:?}", info.format);
    finding.summary =
        format!("{width}x{height} {:?} {format}, {} levels, {}", info.dimension, info.mips, info.device_bytes);
    finding.facts = object(json!({
        "width": width, "height": height, "layers": layers, "faces": faces, "depth": depth,
        "stored_mips": info.stored_mips, "mips": info.mips, "format": format, "device_bytes": info.device_bytes.get(),
    }));
    if let Some(file) = &args.png {
        let level = args.level.unwrap_or(0);
        if level >= info.mips {
            bail!("there is no level {level}: it has levels 0 to {}", info.mips - 1);
        }
        readback::save_png(gpu, &readback::copy_level(gpu, texture.texture(), level), file)?;
    }
    Ok(())
}

fn model_facts(model: &Model, frame: &Frame, gpu: &Gpu, finding: &mut Finding) -> Result<()> {
    let primitives = || model.meshes().iter().flat_map(|mesh| &mesh.primitives);
    let loaded = primitives().map(|primitive| frame.mesh(primitive.mesh)).filter(|mesh| !mesh.presence().is_fallback());
    let triangles: u64 = loaded
        .filter(|mesh| mesh.topology() == wgpu::PrimitiveTopology::TriangleList)
        .map(|mesh| u64::from(mesh.index_count() / 3))
        .sum();
    let (meshes, primitives, images) = (model.meshes().len(), primitives().count(), model.image_count());
    finding.summary = format!("{meshes} meshes, {primitives} primitives, {triangles} triangles, {images} images");
    finding.facts = object(json!({
        "meshes": meshes, "primitives": primitives, "triangles": triangles, "images": images,
        "bounds": exact_bounds(model, frame, gpu)?.map(|bounds| [bounds.min(), bounds.max()]),
    }));
    Ok(())
}

/// The box around every vertex where it stands, from what is on the GPU. The model's own is around boxes, and looser.
fn exact_bounds(model: &Model, frame: &Frame, gpu: &Gpu) -> Result<Option<Bounds>> {
    let mut transforms = HashMap::<_, Vec<_>>::new();
    for instance in model.instances().iter().filter(|instance| !frame.mesh(instance.mesh).presence().is_fallback()) {
        transforms.entry(instance.mesh).or_default().push(Mat4::from_cols_array_2d(&instance.transform));
    }
    let mut bounds = None;
    for (mesh, transforms) in transforms {
        let mesh = frame.mesh(mesh);
        let vertices = readback::slice(gpu, mesh.vertices(0))?;
        let position = |vertex: &[u8]| Vec3::from_array(bytemuck::pod_read_unaligned(&vertex[..12]));
        let positions = || vertices.chunks(vertices.len() / mesh.vertex_count() as usize).map(position);
        let placed =
            transforms.iter().flat_map(|transform| positions().map(|at| transform.transform_point3(at).into()));
        bounds = bounds.into_iter().chain(Bounds::around(placed)).reduce(Bounds::union);
    }
    Ok(bounds)
}
