//! The orientation tag of TIFF and EXIF.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageEncoder, ImageFormat, RgbaImage};
use resident::{Role, TextureSettings};
use serde_json::json;

use super::{card, each_way, plain_gpu, unlit};
use crate::packs::picture;
use crate::support::encode::{convert, encode};
use crate::support::gltf::Gltf;
use crate::support::{Workshop, psnr};

/// Its WebP file is longer than a loader's first read, and has EXIF at its end.
fn stored() -> RgbaImage {
    picture(256, 160, 1, |_| 255)
}

fn upright(tag: u8) -> RgbaImage {
    let mut image = DynamicImage::from(stored());
    image.apply_orientation(Orientation::from_exif(tag).unwrap());
    image.into_rgba8()
}

fn with_exif(extension: &str, tag: u8) -> Vec<u8> {
    fn write(mut encoder: impl ImageEncoder, tag: u8) {
        let exif = [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[tag][..], &[0; 6]].concat();
        encoder.set_exif_metadata(exif).unwrap();
        DynamicImage::from(DynamicImage::from(stored()).into_rgb8()).write_with_encoder(encoder).unwrap();
    }
    let mut file = Vec::new();
    match extension {
        "jpg" => write(JpegEncoder::new_with_quality(&mut file, 97), tag),
        "png" => write(PngEncoder::new(&mut file), tag),
        _ => write(WebPEncoder::new_lossless(&mut file), tag),
    }
    file
}

#[test]
fn an_image_that_is_loaded_by_itself_is_upright() {
    const NAMES: [&str; 8] = [
        "top-left",
        "top-right",
        "bottom-right",
        "bottom-left",
        "left-top",
        "right-top",
        "right-bottom",
        "left-bottom",
    ];
    let workshop = Workshop::new();
    let mut files = Vec::new();
    for (tag, name) in (1..).zip(NAMES) {
        let tiff = convert(&encode(stored(), ImageFormat::Png), &format!("-orient {name} tiff:-"));
        files.extend([("tif", tag, tiff), ("jpg", tag, with_exif("jpg", tag))]);
    }
    files.extend(["png", "webp"].map(|extension| (extension, 6, with_exif(extension, 6))));
    for (extension, tag, file) in &files {
        workshop.put(&format!("{tag}.{extension}"), file.clone());
    }
    each_way(&workshop, &plain_gpu(), |rig| {
        for (extension, tag, _) in &files {
            let name = format!("{tag}.{extension}");
            assert!(psnr(&rig.image(&name, Role::Any, 0), &upright(*tag)) > 30.0, "{name}");
        }
    });
}

#[test]
fn a_model_ignores_exif() {
    let workshop = Workshop::new();
    let mut embedded = Gltf::new();
    let view = embedded.view(&with_exif("jpg", 6));
    let texture = embedded.texture(json!({"bufferView": view}));
    embedded.show_square(unlit(texture, "OPAQUE"), [0.0; 3]);
    workshop.put("a.jpg", with_exif("jpg", 6)).put("embedded.glb", embedded);
    workshop.put("a.glb", card("a.jpg", |texture| unlit(texture, "OPAQUE")));
    each_way(&workshop, &plain_gpu(), |rig| {
        let _in_use = rig.resources.load::<resident::Texture>("a.jpg");
        for image in [
            rig.image_in("a.glb", |it| it.base_color.texture, 0),
            rig.image_in("embedded.glb", |it| it.base_color.texture, 0),
            rig.image("embedded.glb#image/0", Role::Any, 0),
            rig.image("a.jpg", TextureSettings::default().ignore_exif(), 0),
        ] {
            assert!(psnr(&image, &stored()) > 30.0);
        }
        assert!(psnr(&rig.image("a.jpg", Role::Any, 0), &upright(6)) > 30.0);
    });
}
