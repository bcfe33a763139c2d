//! Worlds of so many objects that the far ones are seen by the cluster.

use glam::{Mat4, Vec3};
use resident::{
    Asset, Budget, Bytes, Demand, Domain, MeshData, MipLevel, Model, Placement, Presence, Shortfall, Texture, View,
};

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
    let views = [facing(512.0)];
    let (model, placed) = wall(&rig, "far.ktx2", 136.0);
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
    let views = [facing(512.0)];
    let (model, _placed) = wall(&rig, "slow.ktx2", 500.0);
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
    for _ in 0..4 {
        frame = rig.resources.begin_frame(&views);
    }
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

#[test]
fn objects_that_sway_keep_their_levels_and_explaining_them_disturbs_nothing() {
    let rig = Rig::new(&Gpu::noop(), config(256).workers(0));
    // Rays would meet only the first few of so many in one place.
    rig.resources.set_budget(Budget::device(Bytes::mib(256)).with(Domain::Proxies, Bytes::ZERO)).unwrap();
    let views = [facing(512.0)];
    let square = MeshData::new([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], [0, 1, 2])
        .with(resident::Attribute::TexCoord(0), [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    let mesh = rig.resources.create_now("leaf", square);
    let textures: Vec<Asset<Texture>> =
        (0..200).map(|index| rig.stream(&format!("{index}.ktx2"), Ktx2::numbered(256, 1).bytes())).collect();
    let at = |index: usize, offset: f32| {
        let place = Vec3::new((index % 100) as f32 / 50.0 - 1.0 + offset, (index / 100) as f32 / 30.0 - 1.0, -1.0);
        Mat4::from_translation(place).to_cols_array_2d()
    };
    let placed: Vec<_> =
        (0..6000).map(|it| rig.resources.place_mesh(&mesh, [&textures[it / 30]], at(it, 0.0))).collect();
    drop(rig.settle(&views));
    let before = rig.resources.counters().uploaded_bytes;
    let demand = || textures.iter().map(|it| rig.resources.demanded_level(it)).collect::<Vec<_>>();
    let demanded = demand();
    assert!(demanded.iter().all(|level| level.is_some_and(|level| level.get() < 2)));
    for (step, texture) in textures.iter().take(100).enumerate() {
        let offset = 0.01 * (step % 2) as f32;
        rig.resources.set_transforms((0..6000).step_by(50).map(|index| (&placed[index], at(index, offset))));
        assert!(!rig.resources.explain(texture).to_string().is_empty());
        drop(rig.resources.begin_frame(&views));
        assert!(demand().iter().all(|level| level.is_some_and(|level| level.get() < 2)), "frame {step}");
    }
    assert_eq!(rig.resources.counters().uploaded_bytes, before);
}

#[test]
fn transforms_and_demand_are_set_in_batches() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0));
    rig.files.put("far.ktx2", Ktx2::numbered(512, 1).bytes());
    let views = [facing(512.0)];
    let (model, placed) = wall(&rig, "far.ktx2", 136.0);
    let texture = texture_of(&rig, &model);
    assert_eq!(rig.settle(&views).texture(texture).finest_level(), MipLevel::new(3));
    rig.resources.set_transforms([(&placed[7], Mat4::from_translation(Vec3::Z).to_cols_array_2d())]);
    assert_eq!(rig.settle(&views).texture(texture).presence(), Presence::Whole);

    let others: [Asset<Texture>; 2] = ["a", "b"].map(|name| rig.stream(name, Ktx2::numbered(512, 1).bytes()));
    let levels = [1, 2].map(MipLevel::new);
    for other in &others {
        drop(rig.ready(other));
    }
    rig.resources.demand_all(others.iter().zip(levels.map(Demand::level)));
    drop(rig.resources.begin_frame(&views));
    assert_eq!(others.each_ref().map(|it| rig.resources.demanded_level(it)), levels.map(Some));
}

#[test]
fn a_level_that_is_dropped_goes_over_several_frames_and_leaves_nothing() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0));
    let triangle = || MeshData::new([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], [0, 1, 2]);
    let empty = rig.resources.counters().assets;
    let meshes: Vec<_> = (0..5000).map(|index| rig.resources.create_now(format!("{index}"), triangle())).collect();
    drop(rig.settle(&[]));
    drop(meshes);
    let frame = rig.resources.begin_frame(&[]);
    assert!(!frame.is_settled() && (1..1000).contains(&frame.replaced_meshes().len()));
    drop(frame);
    drop(rig.settle(&[]));
    assert_eq!(rig.resources.counters().assets, empty);
}
