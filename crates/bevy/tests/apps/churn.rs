//! Random changes of everything, for `RESIDENT_CHURN_SECONDS`.

use std::time::{Duration, Instant};

use bevy::prelude::*;
use bevy::render::material_bind_groups::material_uses_bindless_resources;
use bevy::render::renderer::RenderDevice;
use bevy_resident::{StreamMaterials as _, TextureBudget, TextureQuality};

use crate::content::{folder, glb, gltf, tinted, waves};
use crate::game::{Game, plugin};
use crate::materials::{Extended, FLAT_SHADER, Flat};

const IMAGES: [&str; 4] = ["a.png", "b.png", "a.ktx2", "b.ktx2"];
const MODELS: [&str; 3] = ["a.gltf", "b.gltf", "a.glb"];

fn act(game: &mut Game, rng: &mut fastrand::Rng, entities: &mut Vec<Entity>, camera: Entity) {
    let place = Vec3::new(rng.f32() * 2.0 - 1.0, rng.f32() * 2.0 - 1.0, rng.f32() * -0.2);
    let materials: Vec<_> = game.world().resource::<Assets<StandardMaterial>>().ids().collect();
    let material = rng.choice(materials).filter(|id| matches!(id, AssetId::Index { .. }));
    let copy = material.and_then(|id| game.world().resource::<Assets<StandardMaterial>>().get(id).cloned());
    match rng.u8(..17) {
        0 => entities.push(game.square(rng.choice(IMAGES).unwrap(), place).0),
        1 | 2 => {
            entities.push(game.scene(rng.choice(MODELS).unwrap()));
            game.insert(entities[entities.len() - 1], Transform::from_translation(place));
        }
        3 => entities.extend(copy.map(|base| game.square_of(Extended { base, extension: default() }, place))),
        4 => entities
            .extend(copy.and_then(|it| it.base_color_texture).map(|color| game.square_of(Flat { color }, place))),
        5 => game.server().reload(rng.choice([&IMAGES[..], &MODELS].concat()).unwrap()),
        6 => game.world().insert_resource(TextureBudget::mib(rng.u64(2..20))),
        7 => game
            .world()
            .insert_resource(TextureQuality { max_size: rng.choice([None, None, Some(128), Some(512)]).unwrap() }),
        8 => game.insert(camera, Transform::from_xyz(0.0, 0.0, 0.12 + rng.f32().powi(3) * 2.0)),
        9 => {
            let image = game.server().load(rng.choice(IMAGES).unwrap());
            if let Some(id) = material {
                game.world().resource_mut::<Assets<StandardMaterial>>().get_mut(id).unwrap().base_color_texture =
                    Some(image);
            }
        }
        _ if !entities.is_empty() => _ = game.world().despawn(entities.swap_remove(rng.usize(..entities.len()))),
        _ => {}
    }
}

#[test]
fn it_gives_no_error_and_leaves_nothing() {
    let seconds = std::env::var("RESIDENT_CHURN_SECONDS").map_or(20, |text| text.parse().unwrap());
    let assets = folder(&[
        ("a.png", &waves(512, 0)),
        ("b.png", &waves(256, 1)),
        ("a.ktx2", &tinted()),
        ("b.ktx2", &tinted()),
        ("a.gltf", &gltf("a.png")),
        ("b.gltf", &gltf("b.ktx2")),
        ("a.glb", &glb(&waves(512, 2))),
        ("flat.wesl", FLAT_SHADER),
    ]);
    let mut game = Game::with(assets.path(), Some(plugin()), |app| {
        app.add_plugins((MaterialPlugin::<Flat>::default(), MaterialPlugin::<Extended>::default()));
        app.stream_material::<Extended>();
    });
    let camera = game.camera(0.2);
    game.settle();
    let before = (game.allocated(), game.streaming().memory());
    let materials = game.world().resource::<Assets<StandardMaterial>>().len();

    let mut rng = fastrand::Rng::with_seed(1);
    let mut entities = Vec::new();
    let mut frames = 0;
    let mut most = 0;
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(seconds) || frames < 300 {
        if rng.u8(..3) == 0 {
            act(&mut game, &mut rng, &mut entities, camera);
        }
        game.update();
        most = most.max(game.allocated()[0]);
        frames += 1;
    }
    assert!((1 << 20..20 << 20).contains(&most), "{most}");
    for entity in entities {
        game.world().despawn(entity);
    }
    game.until(|game| game.world().resource::<Assets<StandardMaterial>>().len() == materials);
    game.settle();
    let left: Vec<_> = game.streaming().resources().explain_all().iter().map(ToString::to_string).collect();
    assert_eq!(left, [""; 0]);
    assert_eq!((game.allocated(), game.streaming().memory()), before);
    assert_eq!(game.streaming().resources().failures().len(), 0);
    let is_bindless = material_uses_bindless_resources::<StandardMaterial>(game.world().resource::<RenderDevice>());
    println!("{frames} frames, bindless: {is_bindless}, {} left for the fallbacks", before.1);
}
