//! What each kind of asset holds.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use glam::{Mat4, Vec3};
use resident::{Atlas, AudioClip, Bounds, Font, Frame, Model, Shader};
use serde_json::{Map, Value, json};

use super::Args;
use crate::adapter::Gpu;
use crate::readback;

/// For people, and as JSON.
pub type Facts = (String, Map<String, Value>);

fn object(value: Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

pub fn texture(texture: &resident::TextureRef, args: &Args, gpu: &Gpu) -> Result<Facts> {
    use wgpu::TextureViewDimension::{Cube, CubeArray, D3};
    let info = texture.info();
    let wgpu::Extent3d { width, height, depth_or_array_layers: third } = info.stored_size;
    let faces = if matches!(info.dimension, Cube | CubeArray) { 6 } else { 1 };
    let (layers, depth) = if info.dimension == D3 { (1, third) } else { (third / faces, 1) };
    let format = format!("{:?}", info.format);
    let name = info.format_name();
    let summary = format!("{width}x{height} {:?} {name}, {} levels, {}", info.dimension, info.mips, info.device_bytes);
    let facts = object(json!({
        "width": width, "height": height, "layers": layers, "faces": faces, "depth": depth,
        "stored_mips": info.stored_mips, "mips": info.mips, "format": format, "device_bytes": info.device_bytes.get(),
    }));
    if let Some(file) = &args.png {
        let level = args.level.unwrap_or(0);
        if level >= info.mips {
            bail!("there is no level {level}: it has levels 0 to {}", info.mips - 1);
        }
        let is_float = matches!(info.format.sample_type(None, None), Some(wgpu::TextureSampleType::Float { .. }));
        ensure!(is_float, "it holds integers ({format}), which a PNG cannot show");
        readback::save_png(gpu, &readback::copy_level(gpu, texture.texture(), level), file)?;
    }
    Ok((summary, facts))
}

pub fn model(model: &Model, frame: &Frame, gpu: &Gpu) -> Result<Facts> {
    let primitives = || model.meshes().iter().flat_map(|mesh| &mesh.primitives);
    let loaded = primitives().map(|primitive| frame.mesh(primitive.mesh)).filter(|mesh| !mesh.presence().is_fallback());
    let triangles: u64 = loaded
        .filter(|mesh| mesh.topology() == wgpu::PrimitiveTopology::TriangleList)
        .map(|mesh| u64::from(mesh.index_count() / 3))
        .sum();
    let meshes = model.meshes().len();
    let primitives = primitives().count();
    let images = model.image_count();
    let summary = format!("{meshes} meshes, {primitives} primitives, {triangles} triangles, {images} images");
    let facts = object(json!({
        "meshes": meshes, "primitives": primitives, "triangles": triangles, "images": images,
        "bounds": exact_bounds(model, frame, gpu)?.map(|bounds| [bounds.min(), bounds.max()]),
    }));
    Ok((summary, facts))
}

/// The box around every vertex where it stands, from what is on the GPU. The model's own is around boxes, and looser.
fn exact_bounds(model: &Model, frame: &Frame, gpu: &Gpu) -> Result<Option<Bounds>> {
    if gpu.is_none() {
        return Ok(model.bounds());
    }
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

pub fn audio(clip: &AudioClip) -> Facts {
    let sample_rate = clip.sample_rate;
    let channels = clip.channels;
    let frames = clip.frames();
    let summary = format!("{:.2} s, {channels} channels at {sample_rate} Hz", clip.duration().as_secs_f64());
    (summary, object(json!({"sample_rate": sample_rate, "channels": channels, "frames": frames})))
}

/// A collection has the glyphs of its first face.
pub fn font(font: &Font) -> Facts {
    let face = &font.faces[0];
    let summary = format!("{} {}, {} glyphs", face.family, face.style, face.glyphs);
    (summary, object(json!({"glyphs": face.glyphs, "family": face.family, "font_faces": font.faces.len()})))
}

pub fn atlas(atlas: &Atlas) -> Facts {
    let sprites = atlas.sprites.len();
    let animations = atlas.animations.len();
    (
        format!("{sprites} sprites, {animations} animations"),
        object(json!({"sprites": sprites, "animations": animations})),
    )
}

pub fn shader(shader: &Shader) -> Facts {
    let lines = shader.source.lines().count();
    (format!("{lines} lines of WGSL"), object(json!({"lines": lines})))
}
