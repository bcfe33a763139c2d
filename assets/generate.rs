//! Writes the other files in this folder: `cargo run --example generate_assets`.
//!
//! They are a row of crates on a floor. Each has a 1024x1024 texture of its own: 37 MiB as texels, and little on disk. There is
//! also a garden with a scarecrow.

mod garden;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, Rgb, RgbImage};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const COLOURS: [[u8; 3]; 7] =
    [[200, 60, 50], [230, 150, 40], [90, 170, 70], [40, 160, 170], [60, 90, 200], [160, 70, 180], [150, 150, 150]];
const FLOOR: usize = COLOURS.len() - 1;

/// A checker under a grid that only the finest levels can show.
fn texture(colour: [u8; 3]) -> RgbImage {
    RgbImage::from_fn(1024, 1024, |x, y| match () {
        () if x % 16 < 2 || y % 16 < 2 => Rgb([240; 3]),
        () if (x / 256 + y / 256) % 2 == 0 => Rgb(colour),
        () => Rgb(colour.map(|value| value / 2)),
    })
}

/// A unit cube as triangles of position, normal and texture coordinates.
fn cube() -> Vec<[f32; 8]> {
    let face = |face: usize| {
        let side = if face < 3 { 1.0 } else { -1.0 };
        [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 0.0], [1.0, 1.0], [0.0, 1.0]].map(|[u, v]| {
            let mut vertex = [side * 0.5, side * (u - 0.5), v - 0.5, side, 0.0, 0.0, u, v];
            vertex[..3].rotate_right(face % 3);
            vertex[3..6].rotate_right(face % 3);
            vertex
        })
    };
    (0..6).flat_map(face).collect()
}

fn save(image: impl Into<DynamicImage>, file: &std::path::Path) -> Result<()> {
    let encoder = PngEncoder::new_with_quality(std::fs::File::create(file)?, CompressionType::Best, FilterType::Up);
    Ok(image.into().write_with_encoder(encoder)?)
}

fn main() -> Result<()> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("assets");
    let name = |index: usize| if index == FLOOR { "floor.png".to_owned() } else { format!("crate-{index}.png") };
    for (index, colour) in COLOURS.into_iter().enumerate() {
        save(texture(colour), &folder.join(name(index)))?;
    }
    garden::write(&folder)?;
    let vertices = cube();
    let bytes: &[u8] = bytemuck::cast_slice(&vertices);
    std::fs::write(folder.join("crates.bin"), bytes)?;

    let each = |item: &dyn Fn(usize) -> Value| Value::from_iter((0..COLOURS.len()).map(item));
    let accessor = |offset: usize, kind: &str| json!({"bufferView": 0, "byteOffset": offset, "componentType": 5126, "count": vertices.len(), "type": kind});
    let mut positions = accessor(0, "VEC3");
    positions["min"] = json!([-0.5, -0.5, -0.5]);
    positions["max"] = json!([0.5, 0.5, 0.5]);
    let attributes = json!({"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2});
    let scene = json!({
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": each(&|index| json!(index))}],
        "nodes": each(&|index| match index {
            FLOOR => json!({"mesh": index, "translation": [0, -0.55, -7], "scale": [24, 0.1, 24]}),
            _ => json!({"mesh": index, "translation": [index as f64 * 0.9, 0, index as f64 * -2.5]}),
        }),
        "meshes": each(&|index| json!({"primitives": [{"attributes": attributes, "material": index}]})),
        "materials": each(&|index| {
            json!({"pbrMetallicRoughness": {"baseColorTexture": {"index": index}, "metallicFactor": 0}})
        }),
        "textures": each(&|index| json!({"source": index})),
        "images": each(&|index| json!({"uri": name(index)})),
        "accessors": [positions, accessor(12, "VEC3"), accessor(24, "VEC2")],
        "bufferViews": [{"buffer": 0, "byteLength": bytes.len(), "byteStride": 32, "target": 34962}],
        "buffers": [{"uri": "crates.bin", "byteLength": bytes.len()}],
    });
    Ok(std::fs::write(folder.join("crates.gltf"), format!("{scene}\n"))?)
}
