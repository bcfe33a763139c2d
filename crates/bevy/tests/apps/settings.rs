//! The budget, the quality setting, importance and the diagnostics.

use bevy::diagnostic::DiagnosticsStore;
use bevy::prelude::*;
use bevy_resident::{Streaming, TextureBudget, TextureImportance, TextureQuality};

use crate::content::{folder, gltf, level_at, tinted};
use crate::game::Game;

#[test]
fn each_setting_shows_in_the_picture_and_in_the_diagnostics() {
    let assets = folder(&[("a.ktx2", &tinted()), ("b.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let squares = [game.square("a.ktx2", Vec3::NEG_X).0, game.square("b.ktx2", Vec3::X).0];
    game.camera(0.25);
    let levels = |game: &mut Game| {
        let picture = game.picture();
        [64, 192].map(|x| level_at(&picture, x, 128).unwrap())
    };
    let diagnostic =
        |game: &Game, path| game.app.world().resource::<DiagnosticsStore>().get(&path).unwrap().value().unwrap();
    assert_eq!(levels(&mut game), [0, 0]);
    assert!(diagnostic(&game, Streaming::COVERAGE) > 99.0);

    game.world().insert_resource(TextureQuality { max_size: Some(256) });
    assert_eq!(levels(&mut game), [2, 2]);
    assert!(game.allocated()[0] < 1 << 20);
    game.world().insert_resource(TextureQuality::default());

    // That holds one of them whole.
    game.world().insert_resource(TextureBudget::mib(10));
    for (favourite, expected) in [(0, [0, 1]), (1, [1, 0])] {
        let parent =
            game.spawn((Transform::default(), Visibility::default(), TextureImportance { bias: 1.0, ..default() }));
        game.insert(squares[favourite], ChildOf(parent));
        assert_eq!(levels(&mut game), expected);
        let allocated = game.allocated()[0] as f64 / f64::from(1 << 20);
        assert!((allocated..=10.0).contains(&diagnostic(&game, Streaming::MEMORY)));
        assert!((diagnostic(&game, Streaming::COVERAGE) - 50.0).abs() < 3.0);
        assert_eq!(diagnostic(&game, Streaming::BUDGET), 10.0);
        game.world().entity_mut(parent).remove::<TextureImportance>();
    }
}

#[test]
fn a_scene_is_ready_to_show_when_it_is_sharp_although_it_never_rests() {
    let assets = folder(&[("a.ktx2", &tinted()), ("a.gltf", &gltf("a.ktx2"))]);
    let mut game = Game::new(assets.path());
    game.camera(0.25);
    game.settle();
    let scene = game.scene("a.gltf");
    assert!(!game.is_ready());
    game.until(|game| {
        game.world().get_mut::<Transform>(scene).unwrap().rotate_z(0.1);
        game.is_ready()
    });
    assert_eq!(level_at(&game.snapshot(), 128, 128), Some(0));

    game.scene("missing.gltf");
    assert!(!game.is_ready());
    game.until(Game::is_ready);
}

#[test]
fn a_scene_that_spawns_at_once_is_not_ready_before_its_textures_are() {
    let assets = folder(&[("a.ktx2", &tinted()), ("a.gltf", &gltf("a.ktx2"))]);
    let mut game = Game::new(assets.path());
    game.camera(0.25);
    game.settle();
    game.scene("a.gltf");
    // The file is then loaded and spawned in one update.
    std::thread::sleep(std::time::Duration::from_secs(1));
    game.update();
    assert!(!game.is_ready());
    game.until(Game::is_ready);
    assert_eq!(level_at(&game.snapshot(), 128, 128), Some(0));
}
