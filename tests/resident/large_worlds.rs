//! Worlds of so many objects that the far ones are seen by the cluster.

use glam::{Mat4, Vec3};
use resident::{Asset, MipLevel, Model, Placement, Presence, Shortfall, Texture, View};

use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config, facing};

/// A wall of 70 by 70 squares that face +z, at `depth`.
fn wall(rig: &Rig, image: &str, depth: f32) -> (Asset<Model>, Vec<Placement>) {
    let model = rig.stream(&format!("{image}.glb"), Gltf::squares([(image, [0.0; 3])]).glb());
    let at = |index: u32| Vec3::new((index % 70) as f32 * 2.0 - 69.0, (index / 70) as f32 * 2.0 - 69.0, -depth);
    let placed = (0..4900).map(|it| rig.resources.place(&model, Mat4::from_translation(at(it)).to_cols_array_2d()));
    let placed = placed.collect();
    (model, placed)
}

fn texture_of(rig: &Rig, model: &Asset<Model>) -> resident::Handle<Texture> {
    rig.ready(model).get(model).unwrap().materials()[0].base_color.texture
}

#[test]
fn far_objects_count_in_coverage_and_one_that_comes_near_gets_its_levels() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0));
    rig.files.put("far.ktx2", Ktx2::numbered(512, 1).bytes());
    let (views, (model, placed)) = ([facing(512.0)], wall(&rig, "far.ktx2", 136.0));
    let texture = texture_of(&rig, &model);
    let frame = rig.settle(&views);
    assert_eq!((frame.coverage().ratio(), frame.texture(texture).finest_level()), (1.0, MipLevel::new(3)));
    // Each square is 14.6 pixels wide.
    assert_eq!(rig.resources.demanded_level(texture), Some(MipLevel::new(5)));

    // The wall covers 1024x1024 pixels, and a square without its file 512x512 of them. A far cluster counts
    // for less than it shows, so that coverage errs low.
    let broken: Asset<Model> = rig.stream("broken.glb", Gltf::squares([("missing.ktx2", [0.0; 3])]).glb());
    let _in_front = rig.resources.place(&broken, resident::IDENTITY);
    let coverage = rig.settle(&views).coverage();
    assert!((0.24..0.4).contains(&coverage.share(Shortfall::Failed)) && coverage.has_fallbacks(), "{coverage}");

    placed[1234].set_transform(Mat4::from_translation(Vec3::Z).to_cols_array_2d());
    assert_eq!(rig.settle(&views).texture(texture).presence(), Presence::Whole);
}

#[test]
fn a_far_fallback_is_reported_until_it_has_loaded() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0));
    rig.files.put("slow.ktx2", Ktx2::numbered(512, 1).bytes());
    rig.files.hold_only("slow.ktx2");
    let (views, (model, _placed)) = ([facing(512.0)], wall(&rig, "slow.ktx2", 500.0));
    assert!((0..50).all(|_| rig.resources.begin_frame(&views).coverage().is_loading()));
    rig.files.release();
    let frame = rig.until(&views, |frame| !frame.coverage().is_loading());
    assert!(!frame.texture(texture_of(&rig, &model)).presence().is_fallback());
}

#[test]
fn a_still_frame_allocates_nothing() {
    let rig = Rig::new(&Gpu::noop(), config(64));
    rig.files.put("a.ktx2", Ktx2::numbered(512, 1).bytes());
    let (views, _wall): ([View; 1], _) = ([facing(512.0)], wall(&rig, "a.ktx2", 4.0));
    let mut frame = rig.settle(&views);
    (0..4).for_each(|_| frame = rig.resources.begin_frame(&views));
    let count = allocation_counter::measure(|| (0..1000).for_each(|_| frame = rig.resources.begin_frame(&views)));
    assert_eq!(count.count_total, 0);
}

#[test]
fn an_object_that_is_scaled_to_nothing_leaves_the_demand_of_the_others() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0).lead(false));
    let texture = rig.stream::<Texture>("a.ktx2", Ktx2::numbered(512, 1));
    let mesh =
        rig.resources.create("flat", resident::MeshData::new([[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], [0, 1, 2]));
    let _placed = [1.0, 0.0].map(|scale| {
        rig.resources.place_mesh(&mesh, [&texture], Mat4::from_scale(Vec3::splat(scale)).to_cols_array_2d())
    });
    assert_eq!(rig.settle(&[facing(512.0)]).texture(&texture).presence(), Presence::Whole);
}
