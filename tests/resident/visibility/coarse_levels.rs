//! A level of detail's error has all that would show.

use glam::Vec2;
use resident::{Asset, Model};
use serde_json::{Value, json};

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, facing};

const SIDE: u32 = 41;
const TRIANGLES: u32 = 2 * (SIDE - 1) * (SIDE - 1);

fn each<T>(value: impl Fn(Vec2) -> T) -> Vec<T> {
    (0..SIDE * SIDE).map(|at| value(Vec2::new((at % SIDE) as f32, (at / SIDE) as f32) / (SIDE - 1) as f32)).collect()
}

fn warped(uv: Vec2) -> [f32; 2] {
    (uv + 0.03 * (30.0 * Vec2::new(uv.y, uv.x)).map(f32::sin)).into()
}

/// The rig of a pack with `a.glb`, that model, and its mesh.
fn cooked(gltf: Gltf) -> (Workshop, Rig, Asset<Model>, resident::Handle<resident::Mesh>) {
    let workshop = Workshop::new();
    workshop.put("a.glb", gltf).put("a.png", png(4, [255; 4])).cook("a.pack", |cooker| cooker);
    let rig = workshop.cooked(&Gpu::new(), "a.pack");
    let model: Asset<Model> = rig.resources.stream("a.glb");
    let mesh = rig.ready(&model).get(&model).unwrap().instances()[0].mesh;
    (workshop, rig, model, mesh)
}

/// The triangles that a flat grid settles on when it is 800 pixels wide, after `change` has had its file and its primitive.
fn triangles(change: impl FnOnce(&mut Gltf, &mut Value)) -> u32 {
    let mut gltf = Gltf::new();
    let quad = |at: u32| [0, SIDE, 1, 1, SIDE, SIDE + 1].map(|step| at / (SIDE - 1) * SIDE + at % (SIDE - 1) + step);
    let texture = gltf.texture(json!({"uri": "a.png"}));
    let mut primitive = json!({
        "attributes": {
            "POSITION": gltf.floats(&each(|uv| [2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0])),
            "NORMAL": gltf.floats(&each(|_| [0.0, 0.0, 1.0])),
            "TEXCOORD_0": gltf.floats(&each(<[f32; 2]>::from)),
        },
        "indices": gltf.accessor(&(0..TRIANGLES / 2).flat_map(quad).collect::<Vec<_>>(), 5125, "SCALAR"),
        "material": gltf.add("materials", json!({"pbrMetallicRoughness": {"baseColorTexture": texture}})),
    });
    change(&mut gltf, &mut primitive);
    let node = gltf.show(primitive, [0.0; 3]);
    if !gltf.json["skins"].is_null() {
        gltf.json["nodes"][node]["skin"] = json!(0);
    }
    gltf.json.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let (_workshop, rig, model, mesh) = cooked(gltf);
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    rig.settle(&[facing(800.0)]).mesh(mesh).index_count() / 3
}

#[test]
fn a_flat_grid_needs_few_triangles() {
    assert!(triangles(|_, _| {}) < TRIANGLES / 8);
}

#[test]
fn it_needs_them_all_if_it_is_morphed() {
    let found = triangles(|gltf, primitive| {
        let ripples = each(|uv| [0.0, 0.0, 0.3 * (40.0 * uv).map(f32::sin).element_product()]);
        primitive["targets"] = json!([{"POSITION": gltf.floats(&ripples)}]);
    });
    assert_eq!(found, TRIANGLES);
}

#[test]
fn it_keeps_a_row_for_each_joint() {
    let found = triangles(|gltf, primitive| {
        let joints = each(|uv| [(uv.y * (SIDE - 1) as f32).round() as u16, 0, 0, 0]);
        primitive["attributes"]["JOINTS_0"] = gltf.accessor(&joints, 5123, "VEC4").into();
        primitive["attributes"]["WEIGHTS_0"] = gltf.floats(&each(|_| [1.0, 0.0, 0.0, 0.0])).into();
        let nodes: Vec<_> = (0..SIDE).map(|_| gltf.add("nodes", json!({}))).collect();
        gltf.json["scenes"][0]["nodes"] = json!(nodes);
        gltf.add("skins", json!({"joints": nodes}));
    });
    assert_eq!(found, TRIANGLES);
}

#[test]
fn it_needs_them_all_if_the_coordinates_that_its_texture_uses_are_warped() {
    for set in [0, 1] {
        let found = triangles(|gltf, primitive| {
            primitive["attributes"][format!("TEXCOORD_{set}")] = gltf.floats(&each(warped)).into();
            gltf.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["texCoord"] = json!(set);
        });
        assert_eq!(found, TRIANGLES, "set {set}");
    }
}

#[test]
fn it_needs_them_all_if_its_vertex_alpha_cuts_it_out() {
    let found = triangles(|gltf, primitive| {
        let colors = each(|uv| [1.0, 1.0, 1.0, 0.5 + 0.5 * (30.0 * uv + 0.4).map(f32::sin).element_product()]);
        primitive["attributes"]["COLOR_0"] = gltf.floats(&colors).into();
        gltf.json["materials"][0]["alphaMode"] = json!("MASK");
    });
    assert_eq!(found, TRIANGLES);
}

#[test]
fn each_thin_post_of_a_long_merged_mesh_stands_in_its_coarsest_level() {
    const POSTS: u32 = 12;
    const RINGS: u32 = 12;
    const AROUND: u32 = 16;
    let vertex = |at: u32| {
        let (sin, cos) = ((at % AROUND) as f32 / AROUND as f32 * std::f32::consts::TAU).sin_cos();
        [
            (at / AROUND / RINGS) as f32 * 8.0 + 0.05 * sin,
            (at / AROUND % RINGS) as f32 * 4.0 / (RINGS - 1) as f32,
            0.05 * cos,
        ]
    };
    let quad = |at: u32| {
        let next = at - at % AROUND + (at + 1) % AROUND;
        [at, next, at + AROUND, next, next + AROUND, at + AROUND]
    };
    let vertices = 0..POSTS * RINGS * AROUND;
    let indices: Vec<_> = vertices.clone().filter(|at| at / AROUND % RINGS < RINGS - 1).flat_map(quad).collect();
    let mut gltf = Gltf::new();
    let positions = gltf.floats(&vertices.map(vertex).collect::<Vec<_>>());
    let all = gltf.accessor(&indices, 5125, "SCALAR");
    gltf.show(json!({"attributes": {"POSITION": positions}, "indices": all}), [0.0; 3]);

    let (_workshop, rig, _model, mesh) = cooked(gltf);
    let frame = rig.settle(&[]);
    let tail = frame.mesh(mesh);
    assert!((tail.index_count() as usize) < indices.len() / 4);
    let vertices: Vec<[f32; 8]> = rig.gpu.read(tail.vertices(0));
    let mut areas = [0.0; POSTS as usize];
    for corners in rig.gpu.read::<u32>(tail.indices()).chunks(3) {
        let [a, b, c] = [0, 1, 2].map(|at| glam::Vec3::from_slice(&vertices[corners[at] as usize]));
        areas[(a.x / 8.0).round() as usize] += (b - a).cross(c - a).length() / 2.0;
    }
    let whole = 4.0 * 0.05 * std::f32::consts::TAU;
    assert!(areas.iter().all(|&area| area > whole / 2.0), "{areas:?}");
}
