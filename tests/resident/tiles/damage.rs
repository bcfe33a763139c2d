//! Tiles that are missing or damaged, and images that are too large.

use resident::{Asset, Dir, Shortfall, Texture};

use super::sources::{IMAGE, SIZE, workshop};
use super::{Lens, Window, clamped, crop, produced, settings, vips};
use crate::support::{Gpu, Rig, config, psnr};

#[test]
fn a_missing_tile_shows_its_parent_and_a_damaged_one_is_named_while_the_others_go_on() {
    let workshop = workshop();
    vips(&workshop.path("assets"), "dzsave a.png a --suffix .png --overlap 0 --tile-size 256");
    std::fs::remove_file(workshop.path("assets/a_files/11/0_0.png")).unwrap();
    workshop.put("a_files/11/5_4.png", &workshop.bytes("assets/a_files/11/5_4.png")[..300]);
    let rig = Rig::over(&Gpu::new(), Dir::new(workshop.path("assets")), config(32));
    let texture: Asset<Texture> = rig.resources.stream_with("a.dzi", settings(clamped()));
    let look = |origin| {
        let window = Window { texture: &texture, size: SIZE, origin, step: 1.0 };
        let frame = window.settle(&rig);
        (
            psnr(&Lens::flat(&rig.gpu).look(&frame, window), &crop(&IMAGE, origin)),
            frame.coverage().share(Shortfall::Failed),
        )
    };
    let (decibels, failed) = look([0, 0]);
    assert!((35.0..60.0).contains(&decibels) && failed == 0.0 && rig.resources.failures().is_empty(), "{decibels}");
    let (decibels, failed) = look([1200, 900]);
    assert!((33.0..60.0).contains(&decibels) && failed > 0.2, "{decibels} {failed}");
    let told = format!("{:?} {:?}", rig.resources.failures(), rig.resources.warnings(&texture));
    assert!(told.contains("a_files/11/5_4.png"), "{told}");
    assert!(look([600, 300]).0 > 60.0);
}

#[test]
fn no_single_coarse_tile_takes_the_image_with_it() {
    let workshop = workshop();
    vips(&workshop.path("assets"), "dzsave a.png a --suffix .png --overlap 0 --tile-size 256");
    let gpu = Gpu::new();
    let lens = Lens::flat(&gpu);
    let look = || {
        let rig = Rig::over(&gpu, Dir::new(workshop.path("assets")), config(32));
        let texture: Asset<Texture> = rig.resources.stream_with("a.dzi", settings(clamped()));
        let window = Window { texture: &texture, size: SIZE, origin: [0, 0], step: 8.0 };
        lens.look(&window.settle(&rig), window)
    };
    let intact = look();
    for tile in ["a_files/0/0_0.png", "a_files/8/0_0.png", "a_files/9/0_0.png"] {
        let path = format!("assets/{tile}");
        let bytes = workshop.bytes(&path);
        workshop.put(tile, &bytes[..40]);
        assert!(psnr(&look(), &intact) > 45.0, "{tile} is damaged");
        std::fs::remove_file(workshop.path(&path)).unwrap();
        assert!(psnr(&look(), &intact) > 45.0, "{tile} is missing");
        workshop.put(tile, bytes);
    }
}

#[test]
fn a_tiff_file_that_is_cut_short_or_scrambled_fails_or_shows_and_never_hangs() {
    let workshop = workshop();
    vips(&workshop.path("assets"), "copy a.png a.tif[tile,pyramid,compression=jpeg,Q=30]");
    let whole = workshop.bytes("assets/a.tif");
    let rig = Rig::new(&Gpu::new(), config(32));
    let directory = u32::from_le_bytes(whole[4..8].try_into().unwrap()) as usize;
    let mut rng = fastrand::Rng::with_seed(5);
    let mut failures = 0;
    for round in 0..40 {
        let mut bytes = whole.clone();
        if round % 4 == 0 {
            bytes.truncate(rng.usize(..whole.len()));
        } else {
            bytes[directory + rng.usize(..200)] = rng.u8(..);
        }
        let key = format!("{round}.tif");
        rig.files.put(&key, bytes);
        let texture: Asset<Texture> = rig.resources.stream_with(key.as_str(), settings(clamped()));
        drop(Window { texture: &texture, size: SIZE, origin: [500, 500], step: 1.0 }.settle(&rig));
        for error in rig.resources.failures().iter().map(ToString::to_string).filter(|it| it.starts_with(&key)) {
            assert!(!error.contains("panic"), "{error}");
            failures += 1;
        }
    }
    assert!(failures >= 5);
    rig.finish();
}

#[test]
fn an_image_beyond_the_limit_is_refused_with_the_limit() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let produced = rig.resources.create("vast", produced([(1 << 30) + 1, 600], |_, _| [0; 3]));
    let text = r#"<Image TileSize="254" Overlap="1" Format="jpg"><Size Width="2000000000" Height="9"/></Image>"#;
    rig.files.put("vast.dzi", text);
    for texture in [produced, rig.resources.stream_with("vast.dzi", settings(clamped()))] {
        let error = rig.refusal(&texture);
        assert!(error.starts_with("vast") && error.contains("tiled_side"), "{error}");
    }
}

#[test]
fn a_set_of_tiles_that_is_not_there_says_what_was_looked_for() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let texture: Asset<Texture> = rig.resources.stream_with("map/{z}/{x}/{y}.png", settings(clamped()));
    assert!(rig.refusal(&texture).contains("there is no map/0/0/0.png"));
}
