//! A sample of each format, cut short and with bytes changed.

use resident::{
    Asset, AssetType, Atlas, AudioClip, Budget, Bytes, Config, Domain, ErrorKind, Font, Limits, Model, Texture,
};

use super::corpus;
use crate::support::{Gpu, PATIENCE, Rig};

const CHANGES: usize = 300;

/// Every length, or 1,000 of them, and then seeded changes. Half of those are in the first bytes, where headers are.
fn damaged(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let lengths = (0..file.len().min(1000))
        .map(|step| if file.len() > 1000 && step >= 200 { step * file.len() / 1000 } else { step });
    let mut rng = fastrand::Rng::with_seed(file.len() as u64);
    let changed = (0..CHANGES).map(move |round| {
        let mut file = file.to_vec();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..if round % 2 == 0 { file.len().min(200) } else { file.len() });
            file[at] = match rng.u8(..4) {
                _ if file[at].is_ascii_digit() => b'0' + rng.u8(..10),
                0 => 0,
                1 => 255,
                _ => rng.u8(..),
            };
        }
        file
    });
    lengths.map(|len| file[..len].to_vec()).chain(changed)
}

/// `path` is loaded. `victim` is the file beside it that is damaged, or else it is itself.
fn survives<T: AssetType>(samples: &[(&str, Option<&str>)]) {
    let corpus = corpus();
    let mut limits = Limits::default();
    limits.texture_side = 2048;
    limits.decoded_bytes = Bytes::mib(32);
    let budget = [Domain::Encoded, Domain::Decoded, Domain::Scratch]
        .into_iter()
        .fold(Budget::device(Bytes::mib(64)), |all, it| all.with(it, Bytes::mib(64)));
    let config = Config::new(budget).limits(limits).workers(0).cache(resident::Cache::Off);
    let rig = Rig::new(&Gpu::with(wgpu::Features::empty()), config);
    let mut panics = Vec::new();
    for &(path, victim) in samples {
        let path = corpus.join(path);
        for file in
            std::fs::read_dir(path.parent().unwrap()).unwrap().map(Result::unwrap).filter(|it| it.path().is_file())
        {
            rig.files.put(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        let victim = victim.unwrap_or(name);
        let mut failures = 0;
        let file = std::fs::read(path.with_file_name(victim)).unwrap();
        for (case, bytes) in std::iter::once(file.clone()).chain(damaged(&file)).enumerate() {
            rig.files.put(victim, bytes);
            let asset: Asset<T> = rig.resources.load(name);
            let errors: Vec<_> =
                rig.resources.wait(&asset, PATIENCE).err().into_iter().chain(rig.resources.failures()).collect();
            assert!(
                errors.iter().all(|error| error.kind() != ErrorKind::TimedOut && case > 0),
                "{victim}, case {case}: {errors:?}"
            );
            panics.extend(
                errors
                    .iter()
                    .find(|it| it.reason().contains("panicked"))
                    .map(|error| format!("{victim}, case {case}: {error}")),
            );
            failures += usize::from(!errors.is_empty());
            drop(asset);
            drop(rig.resources.begin_frame(&[]));
        }
        assert!(failures > 10, "{victim} was hardly ever refused");
    }
    assert!(panics.is_empty(), "{}", panics.join("\n"));
    rig.finish();
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn images_give_an_error_or_an_asset() {
    let samples = [
        "images/png/basi6a16.png",
        "images/png/tbgn3p08.png",
        "images/jpeg/non-interleaved-mcu.jpg",
        "images/pillow/pil_sample_cmyk.jpg",
        "images/webp/lossy_alpha.webp",
        "images/webp/2-color.webp",
        "images/bmp/pal8rle.bmp",
        "images/tga/200x32_p_bl_rle.tga",
        "images/gif/interlaced.gif",
        "images/tiff/l1.tiff",
        "images/pillow/16bit.cropped.tif",
        "images/hdr/CircuitBoardLightmap.hdr",
        "images/exr/GrayRampsHorizontal.exr",
    ];
    survives::<Texture>(&samples.map(|path| (path, None)));
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn texture_containers_give_an_error_or_an_asset() {
    let samples = [
        "ktx2/cts/valid_R8G8B8A8_UNORM_CUBE_ARRAY_MIP.ktx2",
        "ktx2/cts/valid_R8G8B8A8_UNORM_2D_ZSTD_9.ktx2",
        "ktx2/cts/valid_ASTC_4x4_UNORM_BLOCK_2D_ZLIB_9.ktx2",
        "ktx2/cts/valid_ASTC_6x6_SRGB_BLOCK_2D_MIP.ktx2",
        "ktx2/cts/valid_R8G8B8A8_SRGB_2D_UASTC.ktx2",
        "ktx2/magnum/rgba-array-mips.ktx2",
        "ktx2/magnum/eac-rg.ktx2",
        "ktx2/magnum/2d-compressed-mipmaps.ktx2",
        "dds/magnum/dxt10-bc7-cube-mips.dds",
        "dds/magnum/bgr8unorm-mips.dds",
        "dds/magnum/dxt1-3d.dds",
    ];
    survives::<Texture>(&samples.map(|path| (path, None)));
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn models_give_an_error_or_an_asset() {
    survives::<Model>(&[
        ("gltf/BoxSparse/box_sparse.glb", None),
        ("gltf/BoxMeshopt/BoxMeshopt.glb", None),
        ("gltf/SimpleInstancing-Binary/SimpleInstancing.glb", None),
        ("gltf/SimpleSkin/SimpleSkin.gltf", None),
        ("gltf/AnimatedMorphCube-Quantized/AnimatedMorphCube.gltf", None),
        ("gltf/Box-Draco/Box.gltf", None),
        ("gltf/RiggedSimple-Draco/RiggedSimple.gltf", Some("RiggedSimple0.bin")),
    ]);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn takes_long_audio_fonts_and_atlases_give_an_error_or_an_asset() {
    let sounds =
        ["audio/magnum/mono8.wav", "audio/magnum/mono8.flac", "audio/magnum/stereo16.mp3", "audio/rodio/RL.ogg"];
    survives::<AudioClip>(&sounds.map(|path| (path, None)));
    survives::<Font>(&[("fonts/NotoSansThaiUI_Regular.ttf", None), ("fonts/inter_black.otf", None)]);
    survives::<Atlas>(&[("atlas/kayahr/kayahr.aseprite.json", None), ("atlas/pixijs/0123456789.json", None)]);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn basis_loads_with_any_transfer_function() {
    let corpus = corpus();
    let mut file = std::fs::read(corpus.join("ktx2/cts/valid_R8G8B8A8_SRGB_2D_UASTC.ktx2")).unwrap();
    let rig = Rig::new(&Gpu::noop(), crate::support::config(8));
    let descriptor = usize::from(file[48]);
    for transfer in 0..4 {
        file[descriptor + 14] = transfer;
        let texture = rig.load::<Texture>(&format!("{transfer}"), file.clone());
        let format = rig.ready(&texture).texture(&texture).info().format;
        assert_eq!(format != format.remove_srgb_suffix(), transfer == 2);
    }
}
