//! Writes the plan as glTF.

use glam::Quat;
use resident::Bounds;
use serde_json::{Value, json};

use super::plan::Plan;

const FLOAT: u32 = 5126;
const UNSIGNED_INT: u32 = 5125;

/// The JSON, and the buffer that it names.
pub fn describe(plan: &Plan) -> (Value, Vec<u8>) {
    let mut buffer = Vec::new();
    let mut views = Vec::new();
    let mut accessors = Vec::<Value>::new();
    let mut shapes = Vec::new();
    for object in &plan.objects {
        if !shapes.contains(&object.shape) {
            shapes.push(object.shape);
        }
    }
    for geometry in shapes.iter().map(|shape| shape.geometry()) {
        let first = accessors.len();
        let vertices = geometry.positions.len();
        for (bytes, component, kind, count) in [
            (bytemuck::cast_slice::<_, u8>(&geometry.positions), FLOAT, "VEC3", vertices),
            (bytemuck::cast_slice(&geometry.normals), FLOAT, "VEC3", vertices),
            (bytemuck::cast_slice(&geometry.uvs), FLOAT, "VEC2", vertices),
            (bytemuck::cast_slice(&geometry.indices), UNSIGNED_INT, "SCALAR", geometry.indices.len()),
        ] {
            accessors
                .push(json!({"bufferView": views.len(), "componentType": component, "type": kind, "count": count}));
            views.push(json!({"buffer": 0, "byteOffset": buffer.len(), "byteLength": bytes.len()}));
            buffer.extend(bytes);
        }
        let bounds = Bounds::around(geometry.positions).unwrap_or_default();
        accessors[first]["min"] = json!(bounds.min());
        accessors[first]["max"] = json!(bounds.max());
    }

    let objects = || plan.objects.iter().enumerate();
    let meshes = objects().map(|(index, object)| {
        let first = 4 * shapes.iter().take_while(|&&shape| shape != object.shape).count();
        let attributes = json!({"POSITION": first, "NORMAL": first + 1, "TEXCOORD_0": first + 2});
        json!({"name": format!("{:?}", object.shape).split(' ').next(), "primitives": [{"attributes": attributes, "indices": first + 3, "material": index}]})
    });
    let nodes = objects().map(|(index, object)| {
        let translation = object.position.to_array();
        let rotation = Quat::from_rotation_y(object.turn).to_array();
        json!({"mesh": index, "translation": translation, "rotation": rotation, "scale": ([object.scale; 3])})
    });
    let materials = plan.materials.iter().enumerate().map(|(index, material)| {
        let (metallic, roughness) = material.pattern.finish();
        json!({
            "name": format!("{:?}", material.pattern),
            "pbrMetallicRoughness": {"baseColorTexture": {"index": 2 * index}, "metallicFactor": metallic, "roughnessFactor": roughness},
            "normalTexture": {"index": 2 * index + 1},
        })
    });
    let images = (0..plan.materials.len()).flat_map(super::texture_names).map(|uri| json!({"uri": uri}));
    let scene = json!({
        "asset": {"version": "2.0", "generator": super::GENERATOR},
        "scene": 0,
        "scenes": [{"nodes": Value::from_iter(0..plan.objects.len())}],
        "nodes": Value::from_iter(nodes),
        "meshes": Value::from_iter(meshes),
        "materials": Value::from_iter(materials),
        "textures": Value::from_iter((0..2 * plan.materials.len()).map(|source| json!({"source": source}))),
        "images": Value::from_iter(images),
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"uri": super::GEOMETRY, "byteLength": buffer.len()}],
    });
    (scene, buffer)
}
