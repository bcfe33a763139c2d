//! Apps in the manner of Bevy's examples, which must draw the same with the plugin as without.
//!
//! Where it can, each shows an image that a streamed material has too, since that is where the plugin could do harm.

use bevy::animation::{AnimatedBy, AnimationTargetId, animated_field};
use bevy::camera::visibility::RenderLayers;
use bevy::camera::{RenderTarget, Viewport};
use bevy::curve::UnevenSampleAutoCurve;
use bevy::light::Skybox;
use bevy::mesh::VertexAttributeValues;
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::prelude::*;
use bevy::render::render_resource::{TextureFormat, TextureViewDescriptor, TextureViewDimension};
use image::RgbaImage;

use crate::content::{folder, glb, gltf, waves};
use crate::game::{Game, SIDE, plugin, psnr};
use crate::materials::{FLAT_SHADER, Flat};

fn assert_same(play: impl Fn(&mut Game, &std::path::Path) -> Vec<RgbaImage>) {
    let [plain, streamed] = [None, Some(plugin())].map(|plugin| {
        let png = waves(256, 0);
        let assets = folder(&[
            ("a.png", &png),
            ("b.png", &waves(256, 1)),
            ("a.gltf", &gltf("a.png")),
            ("a.glb", &glb(&png)),
            ("flat.wesl", FLAT_SHADER),
        ]);
        let mut game = Game::with(assets.path(), plugin, |app| _ = app.add_plugins(MaterialPlugin::<Flat>::default()));
        play(&mut game, assets.path())
    });
    for (number, (plain, streamed)) in plain.iter().zip(&streamed).enumerate() {
        let colors: std::collections::HashSet<_> = plain.pixels().collect();
        let psnr = psnr(plain, streamed);
        if colors.len() < 100 || psnr < 38.0 {
            let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
            let name = std::thread::current().name().unwrap().replace(':', "_");
            plain.save(folder.join(format!("{name}-plain.png"))).unwrap();
            streamed.save(folder.join(format!("{name}-streamed.png"))).unwrap();
            panic!("picture {number} has {} colours, and is at {psnr:.1} dB: see {}", colors.len(), folder.display());
        }
    }
    assert!(plain.windows(2).all(|pair| psnr(&pair[0], &pair[1]) < 30.0), "a step has changed nothing");
}

/// Streams the image of a glTF for a distant camera first, so that only its coarse mips are there when it is handed on.
fn image_of_a_distant_scene(game: &mut Game) -> Handle<Image> {
    game.scene("a.glb");
    let camera = game.camera(30.0);
    game.settle();
    game.world().despawn(camera);
    game.material().base_color_texture.clone().unwrap()
}

fn camera_2d(game: &mut Game) {
    game.spawn((Camera2d, IsDefaultUiCamera, game.output()));
}

#[test]
fn sprites() {
    assert_same(|game, _| {
        let image = image_of_a_distant_scene(game);
        camera_2d(game);
        game.spawn(Sprite::from_image(image));
        let first = game.picture();
        let image = game.load("b.png");
        game.spawn((Sprite::from_image(image), Transform::from_xyz(100.0, 0.0, 1.0)));
        vec![first, game.picture()]
    });
}

#[test]
fn ui() {
    assert_same(|game, _| {
        game.square("b.png", Vec3::ZERO);
        let camera = game.camera(30.0);
        game.settle();
        game.insert(camera, IsDefaultUiCamera);
        let image = game.load("b.png");
        game.spawn(ImageNode::new(image));
        vec![game.picture()]
    });
}

#[test]
fn text() {
    assert_same(|game, _| {
        game.scene("a.gltf");
        let camera = game.camera(1.0);
        game.insert(camera, IsDefaultUiCamera);
        let text = game.spawn(Text::new("first"));
        let first = game.picture();
        game.insert(text, Text::new("Glyphs that the atlas does not have yet: 0123456789 QWERTY"));
        vec![first, game.picture()]
    });
}

#[test]
fn skybox() {
    assert_same(|game, folder| {
        let face = image::load_from_memory(&waves(128, 2)).unwrap().into_rgb8();
        image::RgbImage::from_raw(128, 6 * 128, face.repeat(6)).unwrap().save(folder.join("sky.png")).unwrap();
        let sky = game.load::<Image>("sky.png");
        game.scene("a.glb");
        let camera = game.camera(1.0);
        game.insert(camera, Transform::from_xyz(1.0, 0.0, 1.0));
        game.settle();
        let mut images = game.world().resource_mut::<Assets<Image>>();
        let image = images.get_mut(&sky).unwrap().into_inner();
        image.reinterpret_stacked_2d_as_array(6).unwrap();
        image.texture_view_descriptor =
            Some(TextureViewDescriptor { dimension: Some(TextureViewDimension::Cube), ..default() });
        game.insert(camera, Skybox { image: Some(sky), brightness: 1000.0, ..default() });
        vec![game.picture()]
    });
}

/// The square's entity stays far behind the camera, and its joint carries it into view.
#[test]
fn animation() {
    assert_same(|game, _| {
        let (square, _) = game.square("a.png", Vec3::Z * 500.0);
        let mesh = Mesh::from(Rectangle::new(2.0, 2.0))
            .with_inserted_attribute(
                Mesh::ATTRIBUTE_JOINT_INDEX,
                VertexAttributeValues::Uint16x4(vec![[1, 0, 0, 0]; 4]),
            )
            .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![[1.0, 0.0, 0.0, 0.0]; 4])
            .with_generated_skinned_mesh_bounds()
            .unwrap();
        let mesh = Mesh3d(game.world().add_asset(mesh));
        let joints = vec![game.spawn(Transform::default()), game.spawn(Transform::default())];
        let joint = joints[1];
        let inverse_bindposes = game.world().add_asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY; 2]));
        game.insert(
            square,
            (mesh, SkinnedMesh { inverse_bindposes, joints }, bevy::camera::visibility::DynamicSkinnedMeshBounds),
        );

        let target = AnimationTargetId::from_name(&Name::new("joint"));
        let way = UnevenSampleAutoCurve::new([(0.0, Vec3::NEG_Z * 200.0), (0.5, Vec3::ZERO)]).unwrap();
        let mut clip = AnimationClip::default();
        clip.add_curve_to_target(target, AnimatableCurve::new(animated_field!(Transform::translation), way));
        let (graph, node) = AnimationGraph::from_clip(game.world().add_asset(clip));
        let graph = AnimationGraphHandle(game.world().add_asset(graph));
        let mut player = AnimationPlayer::default();
        player.play(node);
        game.insert(joint, (player, graph, target, AnimatedBy(joint)));
        game.camera(1.0);
        game.until(|game| game.world().get::<AnimationPlayer>(joint).unwrap().all_finished());
        vec![game.picture()]
    });
}

#[test]
fn a_custom_material() {
    assert_same(|game, _| {
        let color = image_of_a_distant_scene(game);
        game.square_of(Flat { color }, Vec3::Z * 5.0);
        game.camera(6.0);
        vec![game.picture()]
    });
}

#[test]
fn render_to_texture() {
    assert_same(|game, _| {
        let screen = game.world().add_asset(Image::new_target_texture(SIDE, SIDE, TextureFormat::Rgba8UnormSrgb, None));
        let (square, _) = game.square("a.png", Vec3::Z * 20.0);
        game.insert(square, RenderLayers::layer(1));
        let camera = game.camera(21.0);
        game.insert(
            camera,
            (RenderTarget::from(screen.clone()), RenderLayers::layer(1), Camera { order: -1, ..default() }),
        );
        game.square_of(StandardMaterial { base_color_texture: Some(screen), unlit: true, ..default() }, Vec3::ZERO);
        game.camera(1.0);
        vec![game.picture()]
    });
}

#[test]
fn split_screen() {
    assert_same(|game, _| {
        for (file, order) in [("a.png", 0), ("b.png", 1)] {
            let place = Vec3::X * 100.0 * order as f32;
            game.square(file, place);
            let physical_position = UVec2::new(order * SIDE / 2, 0);
            let viewport = Some(Viewport { physical_position, physical_size: UVec2::new(SIDE / 2, SIDE), ..default() });
            let camera = game.camera(1.0);
            game.insert(
                camera,
                (Camera { order: order as isize, viewport, ..default() }, Transform::from_translation(place + Vec3::Z)),
            );
        }
        vec![game.picture()]
    });
}

#[test]
fn editing_an_image() {
    assert_same(|game, _| {
        let (_, id) = game.square("a.png", Vec3::ZERO);
        game.camera(1.0);
        let first = game.picture();
        let mut images = game.world().resource_mut::<Assets<Image>>();
        images.get_mut(id).unwrap().data.as_mut().unwrap()[..256 * 100 * 4].fill(255);
        vec![first, game.picture()]
    });
}

#[test]
fn hot_reload() {
    assert_same(|game, folder| {
        game.square("b.png", Vec3::new(0.0, 1.5, 0.0));
        for (file, x) in [("a.gltf", -1.0), ("a.glb", 1.0)] {
            let scene = game.scene(file);
            game.insert(scene, Transform::from_xyz(x, -0.5, 0.0));
        }
        game.camera(1.0);
        let mut pictures = vec![game.picture()];
        for (file, content) in [("a.png", waves(256, 2)), ("b.png", waves(256, 3)), ("a.glb", glb(&waves(256, 4)))] {
            std::fs::write(folder.join(file), content).unwrap();
            game.until(|game| psnr(&game.snapshot(), pictures.last().unwrap()) < 30.0);
            pictures.push(game.picture());
        }
        pictures
    });
}
