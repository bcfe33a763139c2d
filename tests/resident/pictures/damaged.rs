//! Files with a flaw, and what is said of it.

use resident::{Role, Texture};

use super::{card, plain_gpu, unlit};
use crate::packs::photo;
use crate::support::encode::{Ktx2, RGBA8, convert, dds};
use crate::support::{Rig, Workshop, config};

/// Baseline, progressive, and with tables of its own.
fn jpegs() -> [Vec<u8>; 3] {
    ["-quality 70", "-interlace JPEG -quality 70", "-sampling-factor 1x1 -quality 30"]
        .map(|options| convert(&photo(24, 1), &format!("{options} jpeg:-")))
}

#[test]
fn whole_pixels_load_with_a_warning() {
    let mut cases = Vec::new();
    for jpeg in jpegs() {
        let data = &jpeg[..jpeg.len() - 2];
        cases.extend(
            [&[][..], &[0xFF], &[0xFF; 9], &[0; 99]]
                .map(|end| (jpeg.clone(), [data, end].concat(), "lacks its end marker")),
        );
    }
    // The checksums of the header and of the last pixels.
    for at in [30, photo(24, 1).len() - 14] {
        let mut flawed = photo(24, 1);
        flawed[at] ^= 1;
        cases.push((photo(24, 1), flawed, "has a wrong checksum"));
    }
    cases.push((photo(24, 1), photo(24, 1)[..photo(24, 1).len() - 12].to_vec(), "lacks its end chunk"));
    let gpu = plain_gpu();
    for (sound, flawed, warning) in cases {
        let workshop = Workshop::new();
        let report = workshop.put("sound.png", sound).put("flawed.png", flawed).cook("a.pack", |cooker| cooker);
        assert_eq!(report.warnings.iter().filter(|it| it.to_string().contains(warning)).count(), 1);
        let loose = workshop.loose(&gpu);
        let flawed = loose.resources.load::<Texture>("flawed.png");
        for rig in [&loose, &workshop.cooked(&gpu, "a.pack")] {
            assert!(rig.image("flawed.png", Role::Any, 0) == rig.image("sound.png", Role::Any, 0));
        }
        let warnings = loose.resources.warnings(&flawed);
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{warnings:?}");
    }
}

#[test]
fn an_image_that_lacks_pixels_is_refused_wherever_it_ends() {
    let rig = Rig::new(&plain_gpu(), config(8).workers(0));
    for (index, file) in jpegs().into_iter().chain([photo(24, 1)]).enumerate() {
        let name = index.to_string();
        rig.files.put(&name, file.clone());
        let whole = rig.image(&name, Role::Any, 0);
        for len in 0..file.len() {
            let name = format!("{index} to {len}");
            if let Ok(_asset) = rig.try_load::<Texture>(&name, &file[..len]) {
                assert!(rig.image(&name, Role::Any, 0) == whole, "{name} of {}", file.len());
            }
        }
    }
    let mut damaged = photo(24, 1);
    damaged[300] ^= 1;
    assert!(rig.try_load::<Texture>("damaged", damaged).is_err());
}

#[test]
fn an_end_marker_does_not_hide_that_a_jpeg_is_cut_short() {
    let rig = Rig::new(&plain_gpu(), config(8).workers(0));
    let halved = |options: &str| {
        let file = convert(&photo(128, 1), &format!("{options} jpeg:-"));
        [&file[..file.len() / 2], &[0xFF, 0xD9]].concat()
    };
    for options in ["-quality 90", "-colorspace gray"] {
        let error = rig.try_load::<Texture>(options, halved(options)).unwrap_err();
        assert!(error.to_string().contains("cut short"), "{error}");
    }
    let progressive = rig.try_load::<Texture>("progressive", halved("-interlace JPEG")).unwrap();
    assert!(rig.resources.warnings(&progressive).concat().contains("lacks its last scans"));
    let grey =
        rig.try_load::<Texture>("grey", convert(&super::drawn(64, |_, _| [128, 128, 128, 255]), "jpeg:-")).unwrap();
    assert_eq!(rig.resources.warnings(&grey), [""; 0]);
}

#[test]
fn no_message_is_in_the_syntax_of_rust() {
    let rig = Rig::new(&crate::support::Gpu::noop(), config(64).workers(0));
    let zstd = Ktx2 { zstd: true, ..Ktx2::numbered(32, 1) }.bytes();
    let astc = Ktx2 { format: 157, ..Ktx2::noise(crate::support::encode::BC7, 8, 8) }.bytes();
    let zlib = Ktx2 { zlib: true, ..Ktx2::noise(RGBA8, 4, 4) }.bytes();
    let [jpeg, ..] = jpegs();
    for file in [photo(4, 1), jpeg, zstd, zlib, astc, dds(28, 2, 0, &[0; 16]), convert(&photo(2, 1), "tiff:-")] {
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 0x55;
            let said = match rig.try_load::<Texture>("a", changed) {
                Ok(texture) => rig.resources.warnings(&texture).concat(),
                Err(error) => error.to_string(),
            };
            let is_a_tuple = |pair: &[u8]| pair[0].is_ascii_alphabetic() && pair[1] == b'(';
            assert!(!said.contains(" { ") && !said.as_bytes().windows(2).any(is_a_tuple), "{said}");
            rig.steps(1);
        }
    }
}

#[test]
fn a_missing_buffer_is_reported_once() {
    let workshop = Workshop::new();
    let mut model = card("a.png", |texture| unlit(texture, "OPAQUE"));
    model.show_square(serde_json::json!({}), [1.0; 3]);
    workshop.put("a.gltf", model.text("lost.bin")).put("a.png", photo(4, 1));
    for command in ["check assets/a.gltf", "cook assets --out a.pack"] {
        let run = workshop.run(command).exits(1);
        assert_eq!(
            [run.stdout.as_str(), &run.stderr].concat().matches("lost.bin").count(),
            1,
            "{}{}",
            run.stdout,
            run.stderr
        );
    }
}
