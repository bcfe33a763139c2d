//! What hides what.

use resident::{Asset, Budget, Bytes, Domain, Mesh, MeshSettings, Model, Placement, Texture, View};
use serde_json::{Value, json};

use super::{TAIL, at, level, rig, square};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config, facing};

const NO_TEXTURES: [&Asset<Texture>; 0] = [];
const IN_FRONT: [f32; 3] = [0.0, 0.0, 0.5];

/// A square at the origin, which needs level 0 from `facing(1200.0)`.
struct Poster {
    texture: Asset<Texture>,
    mesh: Asset<Mesh>,
    _placed: Placement,
}

impl Poster {
    fn new(rig: &Rig) -> Self {
        let texture = rig.resources.stream("a.ktx2");
        let mesh = rig.resources.create("square", square());
        Self { _placed: rig.resources.place_mesh(&mesh, [&texture], resident::IDENTITY), texture, mesh }
    }

    fn is_seen(&self, rig: &Rig, view: View) -> bool {
        let frame = rig.settle(&[view]);
        assert_eq!(frame.coverage().ratio(), 1.0);
        rig.resources.demanded_level(&self.texture).is_some_and(|level| level.get() == 0)
    }
}

fn wall(rig: &Rig, material: Value) -> (Asset<Model>, Placement) {
    let mut gltf = Gltf::new();
    gltf.show_square(material, IN_FRONT);
    let model = rig.stream("wall.glb", gltf);
    let placed = rig.resources.place(&model, resident::IDENTITY);
    (model, placed)
}

#[test]
fn only_an_opaque_material_hides_what_is_behind_it() {
    let glass = json!({"extensions": {"KHR_materials_transmission": {"transmissionFactor": 1}}});
    let materials = [json!({}), json!({"alphaMode": "MASK"}), json!({"alphaMode": "BLEND"}), glass];
    let is_seen = materials.map(|material| {
        let rig = rig();
        let _wall = wall(&rig, material);
        Poster::new(&rig).is_seen(&rig, facing(1200.0))
    });
    assert_eq!(is_seen, [false, true, true, true]);
}

#[test]
fn a_parallel_projection_sees_what_is_in_front_of_its_camera_whichever_way_its_depth_runs() {
    let rig = rig();
    let poster = Poster::new(&rig);
    let _wall = wall(&rig, json!({}));
    let is_seen = |[near, far]: [f32; 2]| {
        let projection = glam::camera::rh::proj::directx::orthographic(-1.0, 1.0, -1.0, 1.0, near, far);
        poster.is_seen(&rig, View::from_matrices(at([0.0, 0.0, -5.0]), projection.to_cols_array_2d(), [1200; 2]))
    };
    assert_eq!([[0.0, 99.0], [99.0, 0.0], [-99.0, 99.0], [99.0, -99.0]].map(is_seen), [false, false, true, true]);
}

#[test]
fn what_is_in_another_layer_is_not_seen_and_hides_nothing() {
    let rig = rig();
    let poster = Poster::new(&rig);
    let (_model, placed) = wall(&rig, json!({}));
    placed.set_layers(0b110);
    let is_seen = [0b001, 0b011, 0b1000, u64::MAX].map(|mask| poster.is_seen(&rig, facing(1200.0).layers(mask)));
    assert_eq!(is_seen, [true, false, false, false]);
}

#[test]
fn a_placement_and_a_view_can_opt_out() {
    let rig = rig();
    let poster = Poster::new(&rig);
    let (_model, placed) = wall(&rig, json!({}));
    assert!(poster.is_seen(&rig, facing(1200.0).without_occlusion()));
    assert!(!poster.is_seen(&rig, facing(1200.0)));
    placed.set_opaque(false);
    assert!(poster.is_seen(&rig, facing(1200.0)));
}

#[test]
fn a_mesh_without_a_material_hides_nothing_until_it_is_marked_and_only_with_its_front() {
    let rig = rig();
    let poster = Poster::new(&rig);
    let placed = rig.resources.place_mesh(&poster.mesh, NO_TEXTURES, at(IN_FRONT));
    assert!(poster.is_seen(&rig, facing(1200.0)));
    placed.set_opaque(true);
    assert!(!poster.is_seen(&rig, facing(1200.0)));
    let turned = glam::Mat4::from_translation(IN_FRONT.into()) * glam::Mat4::from_rotation_y(std::f32::consts::PI);
    placed.set_transform(turned.to_cols_array_2d());
    assert!(poster.is_seen(&rig, facing(1200.0)));
}

#[test]
fn what_is_hidden_keeps_a_safe_level_for_when_the_wall_goes() {
    let rig = Rig::new(&Gpu::noop(), config(64));
    rig.files.put("a.ktx2", crate::support::encode::Ktx2::numbered(1024, 0));
    let (model, _placed) = wall(&rig, json!({}));
    drop(rig.ready(&model));
    let poster = Poster::new(&rig);
    assert!(!poster.is_seen(&rig, facing(1200.0)));
    drop(rig.until(&[facing(1200.0)], |frame| level(frame, &poster.texture) == 2));
}

#[test]
fn geometry_that_the_host_keeps_makes_demand_and_takes_nothing_on_the_gpu() {
    let rig = rig();
    drop(rig.settle(&[]));
    let before = rig.resources.usage().domain(Domain::Geometry).total();
    let texture: Asset<Texture> = rig.resources.stream("a.ktx2");
    let mesh = rig.resources.create("square", square().settings(MeshSettings::only_proxy()));
    let placed = rig.resources.place_mesh(&mesh, [&texture], resident::IDENTITY);
    assert_eq!([40.0, 400.0].map(|pixels| level(&rig.settle(&[facing(pixels)]), &texture)), [TAIL, 1]);
    let usage = rig.resources.usage();
    assert!(usage.domain(Domain::Geometry).total() == before && usage.domain(Domain::Proxies).total() > Bytes::ZERO);
    drop((placed, mesh, texture));
    rig.finish();
}

#[test]
fn without_room_for_proxies_bounds_do() {
    let rig = rig();
    rig.resources.set_budget(Budget::device(Bytes::mib(64)).with(Domain::Proxies, Bytes::ZERO)).unwrap();
    let poster = Poster::new(&rig);
    let _wall = wall(&rig, json!({}));
    assert!(poster.is_seen(&rig, facing(1200.0)) && rig.resources.counters().rays == 0);
}

#[test]
fn a_still_camera_comes_to_rest_and_then_moves_no_byte_and_casts_no_ray() {
    let rig = rig();
    let _poster = Poster::new(&rig);
    let work = || {
        let counters = rig.resources.counters();
        (counters.rays, counters.read_bytes, counters.uploaded_bytes)
    };
    drop(rig.settle(&[facing(1200.0)]));
    let at_rest = work();
    for _ in 0..100 {
        assert!(rig.resources.begin_frame(&[facing(1200.0)]).is_settled());
    }
    assert_eq!(work(), at_rest);
    drop(rig.settle(&[facing(900.0)]));
    assert!(work().0 > at_rest.0);
}
