//! A brick wall with a normal map, bushes that are cut out, and a scarecrow with a skin and an animation.

use std::path::Path;

use glam::{Mat4, Quat, Vec2, Vec3};
use image::{Rgb, RgbImage, Rgba, RgbaImage};
use serde_json::{Value, json};

use super::{Result, cube, save};

const SIDE: u32 = 512;

/// From 0 in the mortar to 1 on the face of a brick.
fn brick_height(x: i32, y: i32) -> f32 {
    let along = (x + y.div_euclid(32) % 2 * 32).rem_euclid(64);
    let up = y.rem_euclid(32);
    (along.min(63 - along).min(up).min(31 - up) as f32 / 5.0).min(1.0)
}

fn bricks() -> RgbImage {
    RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let shade = ((x + y / 32 % 2 * 32) / 64 % 8 * 7 + y / 32 * 13) as u8 % 5 * 9;
        Rgb(if brick_height(x as i32, y as i32) > 0.3 { [150 + shade, 75 + shade, 55] } else { [170; 3] })
    })
}

fn brick_normals() -> RgbImage {
    RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let height = |right: i32, down: i32| brick_height(x as i32 + right, y as i32 + down);
        let normal = Vec3::new(height(-1, 0) - height(1, 0), height(0, 1) - height(0, -1), 0.5).normalize();
        Rgb((normal * 127.5 + 128.0).to_array().map(|value| value as u8))
    })
}

fn leaves() -> RgbaImage {
    let leaf = |number: u16| Vec2::from_angle(f32::from(number) * 2.4) * f32::from(number).sqrt() * 21.0 + 256.0;
    RgbaImage::from_fn(SIDE, SIDE, |x, y| {
        let nearest = (0..120).find(|&number| leaf(number).distance(Vec2::new(x as f32, y as f32)) < 15.0);
        nearest.map_or(Rgba([50, 140, 40, 0]), |number| Rgba([50, 120 + number as u8 % 5 * 12, 40, 255]))
    })
}

/// A model whose one buffer has only floats, but for joints.
struct Model {
    json: Value,
    buffer: Vec<u8>,
}

impl Model {
    fn new(json: Value) -> Self {
        let mut model = Self { json, buffer: Vec::new() };
        model.json["asset"] = json!({"version": "2.0"});
        model.json["accessors"] = json!([]);
        model.json["bufferViews"] = json!([]);
        model
    }

    fn accessor<T: bytemuck::Pod>(&mut self, items: &[T], component: u32, kind: &str) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": size_of_val(items)});
        self.buffer.extend(bytemuck::cast_slice(items));
        let number = self.json["accessors"].as_array().map_or(0, Vec::len);
        let accessor = json!({"bufferView": number, "componentType": component, "count": items.len(), "type": kind});
        for (list, item) in [("bufferViews", view), ("accessors", accessor)] {
            self.json[list].as_array_mut().expect("it is a list").push(item);
        }
        number
    }

    fn attributes(&mut self, vertices: &[[f32; 8]]) -> Value {
        let vectors = |first: usize| Vec::from_iter(vertices.iter().map(|it| [0, 1, 2].map(|at| it[first + at])));
        let positions = self.accessor(&vectors(0), 5126, "VEC3");
        let corners = || vectors(0).into_iter().map(Vec3::from);
        self.json["accessors"][positions]["min"] = json!(corners().fold(Vec3::MAX, Vec3::min).to_array());
        self.json["accessors"][positions]["max"] = json!(corners().fold(Vec3::MIN, Vec3::max).to_array());
        let normals = self.accessor(&vectors(3), 5126, "VEC3");
        let uvs = self.accessor(&Vec::from_iter(vertices.iter().map(|it| [it[6], it[7]])), 5126, "VEC2");
        json!({"POSITION": positions, "NORMAL": normals, "TEXCOORD_0": uvs})
    }

    fn write(mut self, folder: &Path, name: &str) -> Result<()> {
        self.json["buffers"] = json!([{"uri": format!("{name}.bin"), "byteLength": self.buffer.len()}]);
        std::fs::write(folder.join(format!("{name}.bin")), self.buffer)?;
        Ok(std::fs::write(folder.join(format!("{name}.gltf")), format!("{}\n", self.json))?)
    }
}

fn garden() -> Model {
    let flat = Quat::from_rotation_x(-std::f32::consts::FRAC_PI_2).to_array();
    let mut model = Model::new(json!({
        "scenes": [{"nodes": [0, 1, 2, 3]}],
        "nodes": [
            {"mesh": 0, "translation": [0, 0, -1.5], "scale": [6, 6, 6]},
            {"mesh": 0, "translation": [0, 0, 1.5], "scale": [6, 6, 6], "rotation": flat},
            {"mesh": 1, "translation": [-1.7, 0.7, -0.4], "scale": [1.5, 1.5, 1.5]},
            {"mesh": 1, "translation": [1.7, 0.6, 0.3], "scale": [1.3, 1.3, 1.3]},
        ],
        "materials": [
            {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}, "metallicFactor": 0}, "normalTexture": {"index": 1}},
            {"pbrMetallicRoughness": {"baseColorTexture": {"index": 2}, "metallicFactor": 0}, "alphaMode": "MASK", "doubleSided": true},
        ],
        "textures": [{"source": 0}, {"source": 1}, {"source": 2}],
        "images": [{"uri": "bricks.png"}, {"uri": "bricks-normal.png"}, {"uri": "leaves.png"}],
    }));
    let corners = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 1.0], [1.0, 0.0], [0.0, 0.0]];
    let square = model.attributes(&corners.map(|[u, v]| [u - 0.5, 0.5 - v, 0.0, 0.0, 0.0, 1.0, u, v]));
    model.json["meshes"] =
        (0..2).map(|material| json!({"primitives": [{"attributes": square, "material": material}]})).collect();
    model
}

fn scarecrow() -> Model {
    let mut model = Model::new(json!({
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [{"mesh": 0, "skin": 0}, {"children": [2]}, {"translation": [0, 0.8, 0]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}, "metallicFactor": 0}}],
        "textures": [{"source": 0}],
        "images": [{"uri": "crate-4.png"}],
    }));
    // The height and the size of its post, its hips, its chest, its arms and its head.
    let boxes = [
        (0.3, [0.1, 0.6, 0.1]),
        (0.8, [0.4, 0.4, 0.25]),
        (1.2, [0.45, 0.4, 0.3]),
        (1.3, [1.4, 0.12, 0.12]),
        (1.6, [0.3; 3]),
    ];
    let mut vertices = Vec::new();
    for (height, size) in boxes {
        for mut vertex in cube() {
            (Vec3::from_slice(&vertex) * Vec3::from(size) + Vec3::Y * height).write_to_slice(&mut vertex);
            vertices.push(vertex);
        }
    }
    let mut attributes = model.attributes(&vertices);
    let upper = vertices.iter().map(|vertex| ((vertex[1] - 0.6) / 0.4).clamp(0.0, 1.0));
    attributes["WEIGHTS_0"] =
        model.accessor(&Vec::from_iter(upper.map(|it| [1.0 - it, it, 0.0, 0.0])), 5126, "VEC4").into();
    attributes["JOINTS_0"] = model.accessor(&vec![[0u8, 1, 0, 0]; vertices.len()], 5121, "VEC4").into();
    model.json["meshes"] = json!([{"primitives": [{"attributes": attributes, "material": 0}]}]);
    let binds = model.accessor(&[0.0, -0.8].map(|y| Mat4::from_translation(Vec3::Y * y).to_cols_array()), 5126, "MAT4");
    model.json["skins"] = json!([{"joints": [1, 2], "inverseBindMatrices": binds}]);
    let times = model.accessor(&[0f32, 1.0, 2.0], 5126, "SCALAR");
    model.json["accessors"][times]["min"] = json!([0]);
    model.json["accessors"][times]["max"] = json!([2]);
    let turns = model.accessor(&[0.0, 0.5, 0.0].map(|angle| Quat::from_rotation_z(angle).to_array()), 5126, "VEC4");
    let channel = json!({"sampler": 0, "target": {"node": 2, "path": "rotation"}});
    model.json["animations"] = json!([{"samplers": [{"input": times, "output": turns}], "channels": [channel]}]);
    model
}

pub fn write(folder: &Path) -> Result<()> {
    save(bricks(), &folder.join("bricks.png"))?;
    save(brick_normals(), &folder.join("bricks-normal.png"))?;
    save(leaves(), &folder.join("leaves.png"))?;
    garden().write(folder, "garden")?;
    scarecrow().write(folder, "scarecrow")
}
