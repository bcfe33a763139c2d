//! Each limit on a file, just below and just above.

use resident::{AssetType, Atlas, Bytes, ErrorKind, Json, Limits, Model, Texture};
use serde_json::{Value, json};

use crate::support::encode::{BC1, Ktx2, encode, png};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, resident_within};

/// `file` makes one of a size. That of `most` loads, and the next is refused in the name of the limit.
#[track_caller]
fn at_most<T: AssetType>(limits: Limits, name: &str, most: usize, file: impl Fn(usize) -> Vec<u8>) {
    let rig = Rig::new(&Gpu::noop(), config(64).limits(limits));
    drop(rig.load::<T>("below", file(most)));
    let error = rig.try_load::<T>("above", file(most + 1)).map(drop).unwrap_err();
    assert!(error.kind() == ErrorKind::OverLimit && error.reason().contains(&format!("Limits::{name}")), "{error}");
    rig.finish();
}

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

fn model_with(list: &str, count: usize) -> Vec<u8> {
    format!(r#"{{"asset": {{"version": "2.0"}}, "{list}": [{}{{}}]}}"#, "{},".repeat(count - 1)).into()
}

#[test]
fn the_side_of_a_texture() {
    let image = |width: usize| encode(image::GrayImage::new(width as u32, 1), image::ImageFormat::Png);
    for (set, most) in [(Limits::default().texture_side, 32_768), (u32::MAX, 32_768), (100, 100)] {
        let limits = limits(|it| it.texture_side = set);
        at_most::<Texture>(limits, "texture_side", most, image);
        at_most::<Texture>(limits, "texture_side", most, |height| Ktx2::noise(BC1, 4, height as u32).bytes());
    }
    let layers = |count| Ktx2 { layers: count as u32, levels: vec![vec![0; 4 * count]], ..Ktx2::numbered(1, 0) };
    at_most::<Texture>(limits(|it| it.texture_side = 100), "texture_side", 100, |count| layers(count).bytes());
}

#[test]
fn what_an_asset_decodes_to() {
    let chain = (0..=9).map(|level| 4 * (512 >> level) * (512 >> level)).sum();
    let limits = limits(|it| it.decoded_bytes = Bytes::new(chain));
    at_most::<Texture>(limits, "decoded_bytes", 512, |side| png(side as u32, [0; 4]));
}

#[test]
fn counts() {
    let limits = limits(|it| it.count = 50);
    at_most::<Model>(limits, "count", 50, |count| model_with("nodes", count));
    at_most::<Model>(limits, "count", 50, |count| {
        let mut gltf = Gltf::new();
        let square = gltf.square();
        gltf.show(square.clone(), [0.0; 3]);
        gltf.json["meshes"][0]["primitives"] = json!(vec![square; count]);
        gltf.glb()
    });
    at_most::<Atlas>(limits, "count", 50, |count| {
        let sprite = |at| json!({"filename": format!("{at}"), "frame": {"x": 0, "y": 0, "w": 1, "h": 1}});
        let frames: Vec<_> = (0..count).map(sprite).collect();
        json!({"frames": frames, "meta": {"image": "a.png"}}).to_string().into()
    });
}

#[test]
fn nesting() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    for (set, most) in [(Limits::default().nesting, 100), (usize::MAX, 127)] {
        let limits = limits(|it| it.nesting = set);
        at_most::<Json<Value>>(limits, "nesting", most, |depth| nested(depth).into());
        at_most::<Model>(limits, "nesting", most, |depth| {
            format!(r#"{{"asset": {{"version": "2.0"}}, "extras": {}}}"#, nested(depth - 1)).into()
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_default_limits_refuse_before_the_memory_is_taken() {
    let workshop = Workshop::new();
    let vast = Ktx2 { size: [32_768, 32_768, 0], zstd: true, ..Ktx2::numbered(1, 0) };
    for (name, file, complaint) in [
        ("nodes.gltf", model_with("nodes", (1 << 22) + 1), "it has 4194305 nodes"),
        ("materials.gltf", model_with("materials", 7_000_000), "Limits::decoded_bytes"),
        ("deep.gltf", "{\"a\":".repeat(5_000_000).into(), "Limits::nesting"),
        ("wide.ktx2", Ktx2 { size: [32_769, 1, 0], ..vast.clone() }.bytes(), "Limits::texture_side"),
        ("vast.ktx2", vast.bytes(), "vast.ktx2"),
    ] {
        workshop.put(name, file);
        resident_within(&workshop.path("assets"), 512, &format!("inspect {name}")).exits(1).says(complaint);
    }
}

#[test]
fn a_basis_stream_cannot_claim_more_than_its_header() {
    let words = |words: &[u32]| bytemuck::cast_slice::<_, u8>(words).to_vec();
    let workshop = Workshop::new();
    for (side, status) in [(12u16, 0), (32_768, 1)] {
        // UASTC HDR 6x6: its mark, its size, and four blocks of one colour.
        let stream =
            [&[205, 171][..], &side.to_le_bytes(), &side.to_le_bytes(), &[4, 224, 1, 240, 0, 120, 16, 132, 78, 1]]
                .concat();
        let len = stream.len() as u32;
        let header = words(&[0, 1, 12, 12, 0, 0, 1, 1, 4, 104, 44, 0, 0, 152, 0, 12, 0, 164, 0, len, 0, 0, 0]);
        let descriptor = words(&[44, 0, 0x28_0002, 0x1_01A8, 0x505, 16, 0, 0x807F_0000, 0, 0, 0x3F80_0000, 0]);
        workshop.put(
            "a.ktx2",
            [b"\xABKTX 20\xBB\r\n\x1A\n", &header[..], &descriptor, &words(&[0, len, 0xABCD]), &stream].concat(),
        );
        let run = workshop.run("check assets/a.ktx2").exits(status);
        assert_eq!(run.stdout.contains("another size than the header"), status == 1, "{}", run.stdout);
    }
}
