//! How often an image is read and decoded, with the derived cache and without.

use std::slice::from_ref;
use std::time::{Duration, SystemTime};

use resident::{Bytes, Config, DerivedCache, Dir, Event, Model, Role, Texture};

use super::with_level;
use crate::packs::photo;
use crate::support::encode::encode;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, facing};

/// The most times that one of forty images is decoded while demand rises to level 0. Each decode reads the whole file.
pub fn most_decodes(config: Config, file: &[u8], steps: u32) -> usize {
    let rig = Rig::new(&Gpu::new(), config);
    let names: Vec<_> = (0..40).map(|number| format!("{number}.image")).collect();
    let stream = |name: &String| {
        rig.files.put(name, [file, name.as_bytes()].concat());
        rig.resources.stream_with::<Texture>(name, Role::BaseColor)
    };
    let textures: Vec<_> = names.iter().map(stream).collect();
    for level in (0..steps).rev() {
        assert!(with_level(&rig, &textures, level).texture(&textures[0]).texture().format().is_compressed());
    }
    let decodes = |name: &String| rig.files.reads_of(name).iter().filter(|read| read.end > 32 << 10).count();
    names.iter().map(decodes).max().unwrap()
}

/// It has a sixteenth of the texels of forty 2K images, and so a sixteenth of the default cache.
#[test]
fn rising_demand_decodes_an_image_twice_at_most_and_once_with_a_derived_cache() {
    let workshop = Workshop::new();
    let config = config(64).decoded_cache(Bytes::mib(16));
    assert_eq!(most_decodes(config.clone(), &photo(512, 1), 4), 2);
    let cache = DerivedCache::new(workshop.path("cache"), Bytes::mib(256));
    assert_eq!(most_decodes(config.derived_cache(cache), &photo(512, 1), 4), 1);
}

#[test]
fn a_second_run_reads_only_the_start_of_a_file_and_notices_any_change_to_it() {
    let workshop = Workshop::new();
    let gpu = Gpu::new();
    let save = |seed| {
        let mut bytes = photo(512, seed);
        bytes.resize(1 << 20, 0);
        let file = std::fs::File::options().write(true).open(workshop.file("a.png", bytes)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
    };
    let open = || {
        let config = config(64).derived_cache(DerivedCache::new(workshop.path("cache"), Bytes::mib(64)));
        let rig = Rig::over(&gpu, Dir::new(workshop.path("assets")), config);
        let texture = rig.resources.stream_with::<Texture>("a.png", Role::BaseColor);
        (rig, texture)
    };
    let blocks =
        |(rig, texture): &(Rig, _)| gpu.level(with_level(rig, from_ref(texture), 0).texture(texture).texture(), 0);
    let run = || {
        let opened = open();
        (blocks(&opened), opened.0.resources.counters().read_bytes)
    };
    save(1);
    let [first, second] = [run(), run()];
    assert!(first.0 == second.0 && first.1 > Bytes::mib(1));
    assert_eq!(second.1, Bytes::kib(32));

    let running = open();
    assert!(blocks(&running) == first.0);
    save(2);
    let changed = run();
    assert!(changed.0 != first.0);
    running.0.resources.reload("a.png");
    drop(running.0.ready(&running.1));
    assert!(blocks(&running) == changed.0);

    // The cache goes while it runs, and the file is another by then.
    let running = open();
    drop(running.0.ready(&running.1));
    std::fs::remove_dir_all(workshop.path("cache")).unwrap();
    save(1);
    assert!(blocks(&running) == first.0);
    assert!(running.0.resources.take_events().contains(&Event::Reloaded("a.png".into())));
}

#[test]
fn the_images_that_fill_most_of_the_screen_are_decoded_first() {
    let rig = Rig::new(&Gpu::new(), config(64).workers(0));
    // The first few have their turns before any view is known, and are held there. The others queue behind them.
    let behind = (0..12).map(|number| (format!("behind {number}"), [0.0, 0.0, 50.0]));
    let in_view = [("far", [9.0, 0.0, -20.0]), ("near", [0.0, 0.0, 1.0]), ("middle", [-4.0, 0.0, -4.0])];
    let squares: Vec<_> = behind.chain(in_view.map(|(name, place)| (name.into(), place))).collect();
    let mut file = encode(image::RgbImage::new(2048, 2048), image::ImageFormat::Png);
    file.resize(file.len().max(64 << 10), 0);
    rig.files.hold_past(32 << 10);
    for (name, _) in &squares {
        rig.files.put(name, file.clone());
    }
    let model = rig.stream::<Model>("a.glb", Gltf::squares(squares));
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    let views = [facing(400.0)];
    drop(rig.until(&views, |frame| rig.resources.counters().rays > 0 && !frame.coverage().is_provisional()));
    rig.files.release();
    drop(rig.settle(&views));
    let decoded = rig.files.read_past(32 << 10);
    let turns = ["near", "middle", "far", "behind 11"].map(|name| decoded.iter().position(|it| it == name).unwrap());
    assert!(turns.is_sorted(), "{decoded:?}");
}

#[test]
fn a_large_image_in_view_is_shown_before_its_finest_level_is_on_the_disk() {
    let workshop = Workshop::new();
    let cache = DerivedCache::new(workshop.path("cache"), Bytes::mib(256));
    let rig = Rig::new(&Gpu::new(), config(64).workers(0).derived_cache(cache));
    let image = image::RgbImage::from_fn(4096, 1536, |x, y| [(x / 16) as u8, (y / 6) as u8, 0].into());
    let mut file = encode(image, image::ImageFormat::Png);
    file.resize(file.len().max(64 << 10), 0);
    rig.files.put("image", file);
    rig.files.hold_past(32 << 10);
    let model = rig.stream::<Model>("a.glb", Gltf::squares([("image", [0.0; 3])]));
    let _placed = rig.resources.place(&model, resident::IDENTITY);
    let far = [facing(100.0)];
    let texture = rig.until(&far, |it| it.get(&model).is_some()).get(&model).unwrap().materials()[0].base_color.texture;
    for _ in 0..10 {
        drop(rig.resources.begin_frame(&far));
    }
    rig.files.release();
    drop(rig.settle(&far));
    let files = std::fs::read_dir(workshop.path("cache")).unwrap();
    let written: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!((6 << 20..9 << 20).contains(&written), "{written}");
    assert_eq!(rig.settle(&[facing(4096.0)]).texture(texture).texture().width(), 4096);
}

#[test]
fn meshes_do_not_wait_for_images_to_be_decoded() {
    let rig = Rig::new(&Gpu::new(), config(64).workers(1).concurrent_loads(2));
    let names: Vec<_> = (0..12).map(|number| format!("image {number}")).collect();
    for name in &names {
        rig.files.put(name, photo(512, 1));
    }
    rig.files.hold_past(32 << 10);
    let model = rig.stream::<Model>("a.glb", Gltf::squares(names.iter().map(|name| (name, [0.0; 3]))));
    let is_there = |frame: &resident::Frame, model: &Model| {
        model.instances().iter().all(|it| !frame.mesh(it.mesh).presence().is_fallback())
    };
    drop(rig.until(&[], |frame| frame.get(&model).is_some_and(|model| is_there(frame, model))));
    assert_eq!(rig.resources.state(&model), resident::State::Loading);
    rig.files.release();
    drop(rig.ready(&model));
}
