//! Images and glTF files for the tests.

use std::io::Cursor;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bevy::gltf::gltf::binary::{Glb, Header};
use image::{ImageFormat, RgbImage, RgbaImage};
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

/// Waves that are smooth at 256 pixels, so that a picture is the same with mips and without, and blurry with fewer.
pub fn waves(side: u32, seed: u32) -> Vec<u8> {
    let image = RgbImage::from_fn(side, side, |x, y| {
        let [u, v] = [x, y].map(|at| (at as f32 + 0.5) / side as f32 * std::f32::consts::TAU);
        let wave = |phase: f32| (128.0 + 90.0 * (phase + 2.0 * seed as f32).sin()) as u8;
        [wave(9.0 * u + v), wave(8.0 * v + u), wave(u + 2.0 * v)].into()
    });
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, ImageFormat::Png).unwrap();
    file.into_inner()
}

/// The colour of each level of [`tinted`], from the finest on.
const TINTS: [[u8; 4]; 6] =
    [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [255, 255, 0, 255], [0, 255, 255, 255], [255, 0, 255, 255]];

/// A KTX2 file of 1024x1024 texels in which each level has a colour of its own. It takes 5.3 MiB.
pub fn tinted() -> Vec<u8> {
    const LEVELS: u32 = 11;
    const SRGB_RGBA8: u32 = 43;
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let samples = [0, 1, 2, 0x1f]
        .into_iter()
        .zip(0..)
        .flat_map(|(channel, at)| [(channel << 24) | (7 << 16) | (8 * at), 0, 0, 255]);
    let format = words(&[92, 0, 2 | (88 << 16), 0x0002_0101, 0, 4, 0].into_iter().chain(samples).collect::<Vec<_>>());
    let index_end = 80 + 24 * LEVELS;
    let mut file = b"\xabKTX 20\xbb\r\n\x1a\n".to_vec();
    file.extend(words(&[SRGB_RGBA8, 1, 1024, 1024, 0, 0, 1, LEVELS, 0, index_end, 92, 0, 0, 0, 0, 0, 0]));
    let len = |level: u32| 4 << (2 * (10 - level));
    for level in 0..LEVELS {
        let start = index_end + 92 + (level + 1..LEVELS).map(len).sum::<u32>();
        file.extend(words(&[start, 0, len(level), 0, len(level), 0]));
    }
    file.extend(format);
    for level in (0..LEVELS).rev() {
        file.extend(TINTS[(level as usize).min(5)].repeat(len(level) as usize / 4));
    }
    file
}

/// Which level of [`tinted`] a pixel shows, if it is nearly one alone.
pub fn level_at(picture: &RgbaImage, x: u32, y: u32) -> Option<usize> {
    TINTS.iter().position(|tint| tint.iter().zip(picture.get_pixel(x, y).0).all(|(a, b)| a.abs_diff(b) < 100))
}

fn data_uri(kind: &str, bytes: &[u8]) -> String {
    format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// A square of side 2 with an unlit material. Its second buffer view, if it needs one, is the caller's to add.
fn square(image: Value) -> Value {
    let corners = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, -1.0], [1.0, 1.0], [-1.0, 1.0f32]];
    let vertices = corners.map(|[x, y]| [x, y, 0.0, (x + 1.0) / 2.0, (1.0 - y) / 2.0]);
    let bytes: Vec<_> = vertices.as_flattened().iter().flat_map(|it| it.to_le_bytes()).collect();
    json!({
        "asset": {"version": "2.0"},
        "extensionsUsed": ["KHR_materials_unlit"],
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "extensions": {"KHR_materials_unlit": {}}}],
        "textures": [{"source": 0}],
        "images": [image],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3", "min": [-1, -1, 0], "max": [1, 1, 0]},
            {"bufferView": 0, "byteOffset": 12, "componentType": 5126, "count": 6, "type": "VEC2"},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": bytes.len(), "byteStride": 20}],
        "buffers": [{"byteLength": bytes.len(), "uri": data_uri("application/octet-stream", &bytes)}],
    })
}

pub fn gltf(image_uri: &str) -> Vec<u8> {
    square(json!({"uri": image_uri})).to_string().into()
}

pub fn gltf_with_data_uri(png: &[u8]) -> Vec<u8> {
    gltf(&data_uri("image/png", png))
}

/// The image is in a buffer, after 8 other bytes. Returns that too.
fn with_buffer(png: &[u8], uri: Option<&str>) -> (Vec<u8>, Vec<u8>) {
    let buffer = [&[0; 8], png].concat();
    let mut root = square(json!({"bufferView": 1, "mimeType": "image/png"}));
    let mut first = json!({"byteLength": buffer.len()});
    if let Some(uri) = uri {
        first["uri"] = uri.into();
    }
    root["buffers"].as_array_mut().unwrap().insert(0, first);
    root["bufferViews"][0]["buffer"] = 1.into();
    root["bufferViews"].as_array_mut().unwrap().push(json!({"buffer": 0, "byteOffset": 8, "byteLength": png.len()}));
    (root.to_string().into(), buffer)
}

pub fn gltf_with_bin(png: &[u8], bin: &str) -> (Vec<u8>, Vec<u8>) {
    with_buffer(png, Some(bin))
}

pub fn glb(png: &[u8]) -> Vec<u8> {
    let (text, buffer) = with_buffer(png, None);
    let header = Header { magic: *b"glTF", version: 2, length: 0 };
    Glb { header, json: text.into(), bin: Some(buffer.into()) }.to_vec().unwrap()
}
