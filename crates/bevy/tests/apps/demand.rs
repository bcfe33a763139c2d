//! The mips follow what the cameras see.

use bevy::camera::visibility::RenderLayers;
use bevy::prelude::*;
use bevy::render::camera::MipBias;

use crate::content::{folder, level_at, tinted};
use crate::game::Game;

/// Of a texture of 1024x1024, whose levels from 4 on are always there.
fn demanded(game: &mut Game, image: AssetId<Image>) -> u32 {
    game.settle();
    let texture = game.streaming().texture(image).expect("it is streamed");
    game.streaming().resources().demanded_level(texture).map_or(4, |level| level.get().min(4))
}

#[test]
fn they_follow_cameras_and_entities() {
    let assets = folder(&[("a.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (square, image) = game.square("a.ktx2", Vec3::ZERO);
    // Each distance is a quarter of a level beyond that at which a texel is a pixel.
    let camera = game.camera(1.2);
    assert_eq!(demanded(&mut game, image), 2);
    game.insert(camera, MipBias(-1.0));
    assert_eq!(demanded(&mut game, image), 1);
    game.insert(camera, MipBias(0.0));
    game.insert(square, Transform::from_xyz(0.0, 0.0, 0.94));
    assert_eq!(demanded(&mut game, image), 0);
    assert_eq!(level_at(&game.picture(), 128, 128), Some(0));

    game.insert(square, Visibility::Hidden);
    assert_eq!(demanded(&mut game, image), 4);
    let components = game.world().entity(square).components::<(&Mesh3d, &MeshMaterial3d<StandardMaterial>)>();
    let instance = (components.0.clone(), components.1.clone(), Transform::from_xyz(0.0, 0.0, 0.6));
    let instance = game.spawn(instance);
    assert_eq!(demanded(&mut game, image), 1);
    game.world().despawn(instance);
    assert_eq!(demanded(&mut game, image), 4);
    game.insert(square, Visibility::Visible);
    assert_eq!(demanded(&mut game, image), 0);
    game.insert(camera, Camera { is_active: false, ..default() });
    assert_eq!(demanded(&mut game, image), 4);
}

#[test]
fn what_is_in_another_layer_is_not_seen_and_hides_nothing() {
    let assets = folder(&[("a.ktx2", &tinted()), ("b.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (front, near) = game.square("a.ktx2", Vec3::Z * 0.3);
    let (_, far) = game.square("b.ktx2", Vec3::ZERO);
    game.camera(0.6);
    assert_eq!(demanded(&mut game, near), 0);
    assert!(demanded(&mut game, far) > 1);
    game.insert(front, RenderLayers::layer(3));
    assert_eq!([near, far].map(|image| demanded(&mut game, image)), [4, 1]);
    game.world().entity_mut(front).remove::<RenderLayers>();
    assert_eq!(demanded(&mut game, near), 0);
}

#[test]
fn a_compressed_mesh_and_a_changed_one_demand_what_their_uvs_need() {
    let assets = folder(&[("a.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (square, image) = game.square("a.ktx2", Vec3::ZERO);
    game.camera(1.2);
    assert_eq!(demanded(&mut game, image), 2);
    let mut larger = Mesh::from(Rectangle::new(4.0, 4.0));
    larger.compress_positions().unwrap().compress_uv0().unwrap();
    let mesh = game.world().get::<Mesh3d>(square).unwrap().id();
    game.world().resource_mut::<Assets<Mesh>>().insert(mesh, larger).unwrap();
    assert_eq!(demanded(&mut game, image), 1);
}

#[test]
fn a_large_mesh_that_changes_in_every_frame_keeps_no_other_waiting() {
    let assets = folder(&[("a.ktx2", &tinted()), ("b.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (water, _) = game.square("b.ktx2", Vec3::Z * 50.0);
    let mesh = game.world().add_asset::<Mesh>(Plane3d::default().mesh().subdivisions(320));
    game.insert(water, Mesh3d(mesh.clone()));
    game.camera(1.0);
    game.settle();
    game.square("a.ktx2", Vec3::ZERO);
    let mut updates = 0;
    game.until(|game| {
        game.world().resource_mut::<Assets<Mesh>>().get_mut(&mesh).unwrap().into_inner();
        updates += 1;
        updates > 1 && game.is_ready()
    });
    assert_eq!(level_at(&game.snapshot(), 128, 128), Some(2));
}
