//! A cooked model is the loose one, with its vertices in another order.

use resident::{Attribute, Frame, MeshData, Model, ModelSettings, Residence, Role, Target, VertexLayout};
use serde_json::json;
use wgpu::VertexFormat::*;

use super::photo;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, facing};

const ATTRIBUTES: [Attribute; 8] = {
    use Attribute::*;
    [Position, Normal, Tangent, TexCoord(0), Color(0), Joints(0), MorphPosition(1), Custom("_WIND")]
};

/// Each corner of each triangle, with all its values.
fn triangles(mesh: &MeshData) -> Vec<Vec<[u32; 4]>> {
    let corner = |&index: &u32| {
        ATTRIBUTES.iter().filter_map(move |&it| Some(mesh.attribute(it)?[index as usize].map(f32::to_bits)))
    };
    mesh.indices().chunks(3).map(|triangle| triangle.iter().flat_map(corner).collect()).collect()
}

/// How many vertices a cache of the last 16 would shade.
fn misses(mesh: &MeshData) -> usize {
    let mut shaded = Vec::new();
    for it in mesh.indices().iter() {
        shaded.extend((!shaded.iter().rev().take(16).any(|old| old == it)).then_some(*it));
    }
    shaded.len()
}

/// A shuffled grid, opaque, blended, and blended in a variant, with an embedded normal map and an animation.
fn grids() -> Gltf {
    let mut gltf = Gltf::new();
    let points = || (0..900u16).map(|at| [at % 30, at / 30]);
    let mut corners: Vec<_> =
        (0..870u16).filter(|at| at % 30 < 29).flat_map(|a| [[a, a + 1, a + 31], [a, a + 31, a + 30]]).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut corners);
    let positions: Vec<_> =
        points().map(|[x, y]| [x as f32 / 15.0 - 1.0, y as f32 / 15.0 - 1.0, (x as f32).sin() / 9.0]).collect();
    let position = gltf.floats(&positions);
    let view = gltf.view(&photo(512, 1));
    let colours = gltf.accessor(&points().map(|[x, y]| [x as u8, y as u8, 77, 255]).collect::<Vec<_>>(), 5121, "VEC4");
    gltf.json["accessors"][colours]["normalized"] = json!(true);
    let attributes = json!({
        "POSITION": position, "NORMAL": gltf.floats(&[[0.0, 0.0, 1.0]; 900]), "COLOR_0": colours,
        "TEXCOORD_0": gltf.floats(&points().map(|it| it.map(|it| it as f32 / 29.0)).collect::<Vec<_>>()),
        "JOINTS_0": gltf.accessor(&points().map(|[x, y]| [x * 300, y, 0, 0]).collect::<Vec<_>>(), 5123, "VEC4"),
        "_WIND": gltf.floats(&points().map(|[x, _]| [x as f32 * -0.37]).collect::<Vec<_>>()),
    });
    let texture = gltf.texture(json!({"bufferView": view, "name": "bumps"}));
    for mode in ["OPAQUE", "BLEND", "MASK"] {
        let material = gltf.add("materials", json!({"alphaMode": mode, "normalTexture": texture}));
        let indices = gltf.accessor(corners.as_flattened(), 5123, "SCALAR");
        let targets = json!([{}, {"POSITION": position}]);
        gltf.show(json!({"attributes": attributes, "indices": indices, "material": material, "targets": targets, "extras": [1.5]}), [0.0; 3]);
    }
    gltf.json["meshes"][2]["primitives"][0]["extensions"] =
        json!({"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [0]}]}});
    gltf.json["extensions"] = json!({"KHR_materials_variants": {"variants": [{"name": "glass"}]}});
    let sampler = json!({"input": gltf.floats(&[[0.0], [0.7]]), "output": gltf.floats(&[[0.0; 3], [1.0, -2.0, 0.3]])});
    gltf.add(
        "animations",
        json!({"samplers": [sampler], "channels": [{"sampler": 0, "target": {"node": 0, "path": "translation"}}]}),
    );
    gltf
}

fn meshes(frame: &Frame, model: &Model) -> [MeshData; 3] {
    [0, 1, 2].map(|at| frame.mesh_data(model.meshes()[at].primitives[0].mesh).unwrap().clone())
}

#[test]
fn it_has_the_same_triangles_values_and_demand_in_a_better_order() {
    let workshop = Workshop::new();
    let gpu = Gpu::noop();
    let gltf = grids();
    workshop.put("m/a.gltf", gltf.text("../A%20b.BIN")).put("a b.bin", gltf.buffer);
    workshop.cook("a.pack", |it| it.target(Target::Lossless));
    assert_eq!(workshop.keys("a.pack"), ["m/a.gltf"]);
    let config = config(64).vertex_layout(VertexLayout::new(ATTRIBUTES.map(|it| (it, Float32x4))));
    let loose = Rig::over(&gpu, resident::Dir::new(workshop.path("assets")), config.clone());
    let [loose, cooked] = [loose, Rig::over(&gpu, workshop.open("a.pack"), config)].map(|rig| {
        let asset = rig.resources.stream_with::<Model>("m/a.gltf", ModelSettings::default().meshes(Residence::Both));
        let _placed = rig.resources.place(&asset, resident::IDENTITY);
        drop(rig.ready(&asset));
        let frame = rig.settle(&[facing(150.0)]);
        let model = frame.get(&asset).unwrap();
        let level = rig.resources.demanded_level(model.materials()[0].normal.texture);
        let animation = frame.get(model.animations()[0]);
        let rest = format!(
            "{:?}",
            (model.bounds(), level.unwrap(), animation.unwrap(), &model.meshes()[0].primitives[0].extras)
        );
        assert_eq!(rig.resources.failures(), []);
        (meshes(&frame, model), rest)
    });
    assert_eq!(cooked.1, loose.1);
    assert!((1..3).all(|at| triangles(&cooked.0[at]) == triangles(&loose.0[at])), "a blended mesh keeps its order");
    let [mut before, mut after] = [&loose, &cooked].map(|(meshes, _)| triangles(&meshes[0]));
    [&mut before, &mut after].into_iter().for_each(|all| all.sort());
    assert!(before == after && before.len() == 1682 && before[0].len() == 24);
    assert!(3 * misses(&cooked.0[0]) < misses(&loose.0[0]));

    let real = Gpu::new();
    let formats = [Float32x3, Snorm16x4, Float16x4, Float32x2, Unorm8x4, Uint16x4, Float32x4, Float32];
    let layout = VertexLayout::new(ATTRIBUTES.into_iter().zip(formats).take(3))
        .stream(ATTRIBUTES.into_iter().zip(formats).skip(3));
    let rig = Rig::over(&real, workshop.open("a.pack"), crate::support::config(64).vertex_layout(layout));
    let [direct, by_way_of_the_host] = [Residence::Device, Residence::Both].map(|residence| {
        let asset = rig.resources.load_with::<resident::Mesh>("m/a.gltf#mesh/0", residence);
        let frame = rig.ready(&asset);
        let mesh = frame.mesh(&asset);
        [mesh.vertices(0), mesh.vertices(1), mesh.indices()].map(|slice| real.read::<u8>(slice))
    });
    assert!(direct == by_way_of_the_host && direct[0].len() == 900 * 28);

    workshop.put("resident.toml", "[[rule]]\nmatch = '*.gltf'\noptimize = false").cook("a.pack", |it| it);
    let rig = workshop.cooked(&gpu, "a.pack");
    let mesh = rig.resources.load_with::<resident::Mesh>("m/a.gltf#mesh/0", Residence::Host);
    assert_eq!(rig.ready(&mesh).mesh_data(&mesh).unwrap().indices(), loose.0[0].indices());
    assert!(rig.levels("m/a.gltf#image/bumps", Role::Normal).0.mips == 10);
}

#[test]
fn the_first_frame_of_a_scene_takes_one_read_and_none_of_another_scene() {
    let workshop = Workshop::new();
    let files = crate::support::Files::default();
    for scene in 0..2 {
        let names: Vec<_> = (0..12).map(|at| format!("{at}-{scene}.png")).collect();
        for (name, seed) in names.iter().zip(12 * scene..) {
            _ = workshop.put(name, photo(128, seed));
        }
        workshop.put(&format!("{scene}.glb"), Gltf::squares(names.iter().map(|name| (name, [scene as f32; 3]))));
    }
    workshop.cook("a.pack", |it| it);
    files.put("a.pack", workshop.bytes("a.pack"));
    let pack = pollster::block_on(resident::Pack::open_from(files.clone(), "a.pack")).unwrap();
    let payload = pack.info().streams[0].start;
    let entries = pollster::block_on(pack.entries()).unwrap();
    let own = entries.iter().filter(|it| it.key.path() == "1.glb" || it.key.path().ends_with("-1.png"));
    let tails: u32 = own.flat_map(|it| &it.chunks).filter(|it| it.level.is_none()).map(|it| it.stored_len).sum();
    assert!(files.reads_of("a.pack").iter().all(|read| read.end <= payload));
    let rig = Rig::over(&Gpu::noop(), pack, config(64));
    drop(rig.ready(&rig.resources.stream::<Model>("1.glb")));
    let reads: Vec<_> = files.reads_of("a.pack").into_iter().filter(|read| read.start >= payload).collect();
    assert!(reads.len() == 1 && reads[0].end - reads[0].start <= tails.into(), "{reads:?}");
}
