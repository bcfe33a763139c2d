//! Which images are streamed, and where they come from.

use bevy::asset::{LoadState, RenderAssetUsages};
use bevy::gltf::GltfLoaderSettings;
use bevy::image::ImageLoaderSettings;
use bevy::prelude::*;
use bevy::render::error_handler::{ErrorType, RenderErrorHandler, RenderErrorPolicy};
use bevy::render::render_resource::PollType;
use bevy::render::renderer::RenderDevice;
use bevy::render::{Render, RenderApp, RenderSystems};
use bevy_resident::Streaming;
use bevy_resident::resident::Memory;
use image::imageops::FilterType;

use crate::content::{folder, glb, gltf, gltf_with_bin, gltf_with_data_uri, level_at, tinted, waves};
use crate::game::{Game, SIDE, plugin, psnr, wgpu_settings};

fn shrunk(png: &[u8]) -> image::RgbaImage {
    image::load_from_memory(png).unwrap().resize(SIDE, SIDE, FilterType::Triangle).into_rgba8()
}

#[test]
fn the_images_of_a_gltf_stream_wherever_they_are() {
    let png = waves(2048, 0);
    let (beside, bin) = gltf_with_bin(&png, "the%20buffer.bin");
    let assets = folder(&[
        ("the image.png", &png),
        ("file.gltf", &gltf("the%20image.png")),
        ("uri.gltf", &gltf_with_data_uri(&png)),
        ("bin.gltf", &beside),
        ("the buffer.bin", &bin),
        ("a.glb", &glb(&png)),
    ]);
    let mut game = Game::new(assets.path());
    game.camera(1.0);
    game.settle();
    let [_, of_bevy] = game.allocated();
    for file in ["file.gltf", "uri.gltf", "bin.gltf", "a.glb"] {
        let scene = game.scene(file);
        game.update();
        game.until(Game::is_ready);
        let psnr = psnr(&game.snapshot(), &shrunk(&png));
        assert!(psnr > 34.0, "{file}: {psnr}");
        let image = game.base_color();
        assert_eq!((game.image(image).size(), &game.image(image).data), (UVec2::splat(2048), &None));
        // Whole, it takes 16 MiB.
        assert!(
            (1..1 << 20).contains(&game.allocated()[0]) && game.allocated()[1] == of_bevy,
            "{:?}",
            game.allocated()
        );
        game.world().despawn(scene);
        game.until(|game| game.allocated()[0] == 0);
    }
}

#[test]
fn a_gltf_streams_if_its_load_begins_early_or_its_meta_file_names_bevys_loader() {
    let meta = br#"(meta_format_version: "1.0", asset: Load(loader: "bevy_gltf::loader::GltfLoader", settings: ()))"#;
    let model = glb(&waves(256, 0));
    let assets = folder(&[("early.glb", &model), ("named.glb", &model), ("named.glb.meta", meta)]);
    let mut early = None;
    let mut game = Game::with(assets.path(), Some(plugin()), |app| {
        let scene = WorldAssetRoot(app.world().load_asset("early.glb#Scene0"));
        early = Some(app.world_mut().spawn(scene).id());
        // Until the load has chosen its loader.
        std::thread::sleep(std::time::Duration::from_millis(200));
    });
    let is_streamed = |game: &mut Game| {
        game.settle();
        let image = game.base_color();
        game.streaming().texture(image).is_some()
    };
    assert!(is_streamed(&mut game));
    game.world().despawn(early.unwrap());
    game.scene("named.glb");
    assert!(is_streamed(&mut game));
}

#[test]
fn an_image_is_whole_while_the_game_holds_it_unless_that_is_allowed() {
    let assets = folder(&[("a.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (_, id) = game.square("a.ktx2", Vec3::ZERO);
    let held = game.load::<Image>("a.ktx2");
    game.camera(1.0);
    let is_streamed = |game: &mut Game| {
        assert_eq!(level_at(&game.picture(), 128, 128), Some(2));
        assert!(game.image(id).data.is_some());
        let [of_library, of_bevy] = game.allocated();
        assert_eq!(of_library > 0, of_bevy < 5 << 20);
        assert_eq!(of_library > 0, game.streaming().texture(id).is_some());
        of_library > 0
    };
    assert!(!is_streamed(&mut game));
    drop(held);
    assert!(is_streamed(&mut game));
    let held = game.load::<Image>("a.ktx2");
    assert!(!is_streamed(&mut game));
    game.world().resource_mut::<Streaming>().allow(&held);
    assert!(is_streamed(&mut game));
}

#[test]
fn what_the_game_asks_for_or_holds_has_its_data() {
    let png = waves(256, 0);
    let texels = Some(image::load_from_memory(&png).unwrap().into_rgba8().into_raw());
    let assets = folder(&[("a.png", &png), ("a.gltf", &gltf("a.png")), ("a.glb", &glb(&png)), ("b.glb", &glb(&png))]);
    let mut game = Game::new(assets.path());
    let scene = game.scene("a.gltf");
    game.settle();
    for path in ["a.png", "a.glb#Texture0"] {
        let image = game.load::<Image>(path);
        game.until(|game| game.server().is_loaded(&image));
        assert!(game.image(&image).data == texels, "{path}");
    }
    game.world().despawn(scene);
    game.scene("b.glb");
    game.settle();
    let held = game.material().base_color_texture.clone().unwrap();
    game.settle();
    assert!(game.image(&held).data == texels);
}

#[test]
fn a_missing_or_damaged_image_fails_as_it_does_in_bevy() {
    let assets = folder(&[("missing.gltf", &gltf("none.png")), ("damaged.glb", &glb(b"no image")), ("cut.gltf", b"{")]);
    let [plain, streamed] = [None, Some(plugin())].map(|plugin| {
        let mut game = Game::with(assets.path(), plugin, |_| {});
        ["missing.gltf", "damaged.glb", "cut.gltf"].map(|file| {
            let model = game.load::<Gltf>(file);
            game.until(|game| game.server().recursive_dependency_load_state(&model).is_failed());
            match game.server().load_state(&model) {
                LoadState::Failed(error) => Some(error.to_string()),
                _ => None,
            }
        })
    });
    assert_eq!(plain, streamed);
    assert_eq!(plain.map(|error| error.is_some()), [false, true, true]);
}

#[test]
fn assets_that_are_only_in_the_render_world_stream_too() {
    let assets = folder(&[("a.ktx2", &tinted()), ("b.ktx2", &tinted()), ("a.gltf", &gltf("a.ktx2"))]);
    let mut game = Game::new(assets.path());
    const USAGE: RenderAssetUsages = RenderAssetUsages::RENDER_WORLD;
    let settings = |it: &mut GltfLoaderSettings| (it.load_meshes, it.load_materials) = (USAGE, USAGE);
    let scene = WorldAssetRoot(game.server().load_builder().with_settings(settings).load("a.gltf#Scene0"));
    game.spawn((scene, Transform::from_translation(Vec3::NEG_X)));
    let image = game
        .server()
        .load_builder()
        .with_settings(|it: &mut ImageLoaderSettings| it.asset_usage = USAGE)
        .load("b.ktx2");
    let id = image.id();
    game.square_of(StandardMaterial { base_color_texture: Some(image), unlit: true, ..default() }, Vec3::X);
    game.camera(1.0);
    game.until(|game| game.streaming().texture(id).is_some());
    let picture = game.picture();
    assert_eq!([100, 156].map(|x| level_at(&picture, x, 128)), [Some(2); 2]);
    assert!(game.allocated().iter().all(|&bytes| bytes < 5 << 20), "{:?}", game.allocated());

    // Its data is gone, so it is read again.
    let _held = game.load::<Image>("b.ktx2");
    assert_eq!(level_at(&game.picture(), 156, 128), Some(2));
    assert!(game.streaming().texture(id).is_none());
}

#[test]
fn textures_come_from_another_source() {
    let assets = folder(&[("a.gltf", &gltf("a.png"))]);
    let source = Memory::new();
    source.insert("a.png", tinted());
    let mut game = Game::with(assets.path(), Some(plugin().source(source)), |_| {});
    game.scene("a.gltf");
    game.camera(1.0);
    assert_eq!(level_at(&game.picture(), 128, 128), Some(2));
}

#[derive(Resource)]
struct Lost;

#[test]
fn textures_come_back_after_the_device_is_lost() {
    let assets = folder(&[("a.ktx2", &tinted()), ("a.gltf", &gltf("a.ktx2"))]);
    let (lose, losses) = std::sync::mpsc::channel();
    let losses = parking_lot::Mutex::new(losses);
    let mut game = Game::with(assets.path(), Some(plugin()), |app| {
        // Bevy itself panics if that happens in the middle of a frame.
        let destroy = move |device: Res<RenderDevice>| {
            if losses.lock().try_recv().is_ok() {
                _ = device.poll(PollType::wait_indefinitely());
                device.wgpu_device().destroy();
                _ = device.poll(PollType::wait_indefinitely());
            }
        };
        app.sub_app_mut(RenderApp).add_systems(Render, destroy.in_set(RenderSystems::PostCleanup));
        app.insert_resource(RenderErrorHandler(|error, world, _| {
            assert_eq!(error.ty, ErrorType::DeviceLost, "{error:?}");
            world.insert_resource(Lost);
            RenderErrorPolicy::Recover(wgpu_settings().into())
        }));
    });
    game.scene("a.gltf");
    let camera = game.camera(1.0);
    game.settle();
    lose.send(()).unwrap();
    game.until(|game| game.app.world().contains_resource::<Lost>());
    game.insert(camera, Transform::from_xyz(0.0, 0.0, 0.5));
    assert_eq!(level_at(&game.picture(), 128, 128), Some(1));
    assert!(game.allocated()[0] > 1 << 20);
}

#[test]
fn an_image_is_drawn_whatever_becomes_of_its_handles() {
    let assets = folder(&[("a.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (first, id) = game.square("a.ktx2", Vec3::NEG_X);
    game.camera(1.0);
    game.settle();
    let levels = |game: &mut Game| {
        let picture = game.picture();
        [100, 156].map(|x| level_at(&picture, x, 128))
    };

    // The last handle goes, and the image is asked for again before Bevy has noticed.
    let material = game.world().get::<MeshMaterial3d<StandardMaterial>>(first).unwrap().id();
    game.world().resource_mut::<Assets<StandardMaterial>>().get_mut(material).unwrap().base_color_texture = None;
    let held = game.load::<Image>("a.ktx2");
    game.until(|game| game.allocated()[1] > 5 << 20);

    let uncounted = game.world().resource_mut::<Assets<Image>>().get_strong_handle(id);
    game.square("a.ktx2", Vec3::NEG_X + Vec3::Z * 0.01);
    game.square_of(StandardMaterial { base_color_texture: uncounted, unlit: true, ..default() }, Vec3::X);
    drop(held);
    assert_eq!(levels(&mut game), [Some(2); 2]);
    assert!(game.streaming().texture(id).is_some());

    game.world().resource_mut::<Assets<Image>>().remove(id);
    assert_eq!(levels(&mut game), [Some(2); 2]);
}
