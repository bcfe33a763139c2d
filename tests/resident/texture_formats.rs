//! Containers' layouts, awkward sizes, and built chains.

use resident::{
    Asset, Binding, Bytes, Demand, ErrorKind, Limits, MipLevel, Role, Sampler, Texture, TextureData, TextureSettings,
};
use wgpu::TextureFormat::*;

use crate::support::encode::{BC1, BC7, Ktx2, RGBA8, encode, noise, png};
use crate::support::{Gpu, PATIENCE, Rig, config, each_rig, each_rig_on};

fn level(rig: &Rig, texture: &Asset<Texture>, level: u32) -> Vec<u8> {
    rig.gpu.level(rig.ready(texture).texture(texture).texture(), level)
}

#[test]
fn ktx2_texels_are_widened_swizzled_and_turned_upright() {
    each_rig(config(8), |rig| {
        let stored = |format, metadata: &[_], bytes: &[u8]| {
            let file = Ktx2 {
                format,
                size: [1, 2, 0],
                levels: vec![bytes.into()],
                metadata: metadata.into(),
                zlib: true,
                ..Ktx2::default()
            };
            level(rig, &rig.load(&format!("{}.ktx2", fastrand::u64(..)), file), 0)
        };
        assert_eq!(stored(9, &[("KTXswizzle", "rrr1")], &[7, 8]), [7, 7, 7, 255, 8, 8, 8, 255]);
        assert_eq!(stored(9, &[("KTXswizzle", "r001")], &[7, 8]), [7, 8]);
        assert_eq!(stored(30, &[], &[1, 2, 3, 4, 5, 6]), [3, 2, 1, 255, 6, 5, 4, 255]);
        assert_eq!(stored(44, &[("KTXswizzle", "a0gr")], &[1, 2, 3, 4, 5, 6, 7, 8]), [4, 0, 2, 3, 8, 0, 6, 7]);
        assert_eq!(stored(RGBA8, &[("KTXorientation", "ru")], &[1, 2, 3, 4, 5, 6, 7, 8]), [5, 6, 7, 8, 1, 2, 3, 4]);
        assert_eq!(stored(4, &[], &[0x00, 0xF8, 0x10, 0x04]), [255, 0, 0, 255, 0, 130, 132, 255]);
    });
}

#[test]
fn every_block_format_is_decoded_as_an_adapter_does() {
    let all = wgpu::Features::TEXTURE_COMPRESSION_BC | wgpu::Features::TEXTURE_COMPRESSION_ETC2;
    let rigs = [all, wgpu::Features::empty()].map(|features| Rig::new(&Gpu::with(features), config(8)));
    // ETC2 with and without alpha, and EAC with one and two channels, unsigned and signed.
    for (format, block_bytes) in [(147, 8), (149, 8), (151, 16), (153, 8), (154, 8), (155, 16), (156, 16), (BC7, 16)] {
        let file = Ktx2 { format, size: [64, 64, 0], levels: vec![noise(256 * block_bytes, 5)], ..Ktx2::default() };
        let [native, decoded] = rigs.each_ref().map(|rig| {
            let texture = rig.load::<Texture>(&format!("{format}.ktx2"), file.clone());
            rig.gpu.texels(rig.ready(&texture).texture(&texture).view(), [64, 64])
        });
        let largest = native.iter().zip(&decoded).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        // SwiftShader adds 4 of 1023 to signed EAC, which the specification does only to unsigned.
        assert!(
            largest < if matches!(format, 154 | 156) { 0.005 } else { 0.002 },
            "format {format} differs by {largest}"
        );
    }
}

#[test]
fn the_same_coordinates_give_the_same_texel_however_awkward_the_size() {
    let compressed = Rig::new(&Gpu::new(), config(32));
    let plain = Rig::new(&Gpu::with(wgpu::Features::empty()), config(32));
    for (format, width, height, levels) in
        [(BC1, 1, 1, 1), (BC1, 250, 250, 8), (BC7, 1000, 1000, 10), (BC7, 1000, 1000, 3), (BC7, 1, 4096, 13)]
    {
        let mut file = Ktx2::noise(format, width, height);
        file.levels.truncate(levels);
        let sample = |rig: &Rig, demanded: u32| {
            let texture = rig.stream::<Texture>(&format!("{}.ktx2", fastrand::u64(..)), file.clone());
            let frame = rig.until(&[], |frame| {
                rig.resources.demand(&texture, Demand::level(MipLevel::new(demanded)));
                !frame.texture(&texture).presence().is_fallback()
                    && frame.texture(&texture).finest_level().get() <= demanded
            });
            let lod = demanded - frame.texture(&texture).finest_level().get();
            let declarations = "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;";
            let probe = rig.gpu.probe(
                declarations,
                &format!("textureSampleLevel(t, s, fract(vec2f(0.37, 0.71) * f32(i) * 0.913 + 0.0003), {lod})"),
            );
            let nearest = Binding::own_sampler(&rig.gpu.device.create_sampler(&Default::default()));
            let group =
                rig.resources.bind(&probe.get_bind_group_layout(0), [(0, Binding::texture(&texture)), (1, nearest)]);
            rig.gpu.evaluate(&probe, frame.bind_group(&group), 200).concat()
        };
        for demanded in 0..levels.min(4) as u32 {
            let largest = sample(&compressed, demanded)
                .iter()
                .zip(sample(&plain, demanded))
                .map(|(a, b)| (a - b).abs())
                .fold(0.0, f32::max);
            assert!(largest < 0.01, "{width}x{height} differs by {largest} at level {demanded}");
        }
    }
}

#[test]
fn the_faces_of_a_dds_cube_stream_by_level() {
    let header = dds::header::Header::new_cube_map(256, 256, dds::Format::R8G8B8A8_UNORM).with_mipmaps();
    let mut file = Vec::new();
    header.write(&mut file).unwrap();
    for face in 0..6u8 {
        for level in 0..9u8 {
            file.extend([level, face, 0, 255].repeat((256usize >> level).pow(2)));
        }
    }
    each_rig(config(8), |rig| {
        let cube = rig.stream::<Texture>("sky.dds", file.clone());
        let faces = |bytes: Vec<u8>| {
            bytes.chunks(bytes.len() / 6).map(|face| [face[0], face[face.len() - 3]]).collect::<Vec<_>>()
        };
        assert_eq!(faces(level(rig, &cube, 0)), [0, 1, 2, 3, 4, 5].map(|face| [2, face]));
        assert!(rig.resources.counters().read_bytes < Bytes::new(file.len() as u64 / 10));
        assert_eq!(faces(level(rig, &rig.load("sky.dds", file.clone()), 0)), [0, 1, 2, 3, 4, 5].map(|face| [0, face]));
    });
}

#[test]
fn floats_packed_floats_and_volumes_get_their_mips() {
    each_rig(config(8), |rig| {
        let second = |data: TextureData| level(rig, &rig.resources.create_now("made", data), 1);
        let floats = second(TextureData::new(R32Float, [2, 1], bytemuck::bytes_of(&[1000f32, 3000.0])));
        assert_eq!(floats, 2000f32.to_le_bytes());
        // (256, 128, 0) and (0, 128, 256), at an exponent of 24, which is a scale of 1.
        let shared = second(TextureData::new(
            Rgb9e5Ufloat,
            [2, 1],
            bytemuck::bytes_of(&[24u32 << 27 | 128 << 9 | 256, 24 << 27 | 256 << 18 | 128 << 9]),
        ));
        assert_eq!(shared, (23u32 << 27 | 256 << 18 | 256 << 9 | 256).to_le_bytes());
        // Red is 1 and 3, green is 0, and blue is 0.5 in both.
        let small = second(TextureData::new(
            Rg11b10Ufloat,
            [2, 1],
            bytemuck::bytes_of(&[14u32 << 27 | 15 << 6, 14 << 27 | 16 << 6 | 32]),
        ));
        assert_eq!(small, (14u32 << 27 | 16 << 6).to_le_bytes());
        let volume = TextureData::new(R8Unorm, [2, 2], [0, 0, 0, 0, 100, 100, 200, 200])
            .layers(wgpu::TextureViewDimension::D3, 2);
        assert_eq!(second(volume), [75]);
    });
}

#[test]
fn sixteen_bits_are_kept_for_data() {
    let height = image::ImageBuffer::<image::Luma<u16>, _>::from_pixel(1, 1, [0x1234].into());
    each_rig_on(&Gpu::with(wgpu::Features::TEXTURE_FORMAT_16BIT_NORM), config(8), |rig| {
        rig.files.put("height.png", encode(height.clone(), image::ImageFormat::Png));
        let stored = |settings: TextureSettings| level(rig, &rig.resources.load_with("height.png", settings), 0);
        assert_eq!(stored(Role::Occlusion.into()), [0x34, 0x12, 0x34, 0x12, 0x34, 0x12, 255, 255]);
        assert_eq!(stored(TextureSettings::default().accept([R16Uint])), [0x34, 0x12]);
        assert_eq!(stored(Role::BaseColor.into()), [0x12, 0x12, 0x12, 255]);
    });
}

#[test]
fn a_texture_has_the_sampler_of_its_settings() {
    each_rig(config(8), |rig| {
        rig.files.put(
            "a.png",
            encode(
                image::RgbaImage::from_raw(2, 1, vec![0, 0, 0, 255, 255, 255, 255, 255]).unwrap(),
                image::ImageFormat::Png,
            ),
        );
        let probe = rig.gpu.probe(
            "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;",
            "textureSampleLevel(t, s, vec2f(1.25), 0)",
        );
        let beyond_the_edge = [wgpu::AddressMode::Repeat, wgpu::AddressMode::ClampToEdge].map(|mode| {
            let texture: Asset<Texture> = rig
                .resources
                .load_with("a.png", TextureSettings::default().sampler(Sampler::default().wrap(mode, mode)));
            let group = rig.resources.bind(
                &probe.get_bind_group_layout(0),
                [(0, Binding::texture(&texture)), (1, Binding::sampler_of(&texture))],
            );
            (rig.gpu.evaluate(&probe, rig.ready(&texture).bind_group(&group), 1)[0][0], texture)
        });
        assert_eq!(beyond_the_edge.map(|(red, _)| red), [0.0, 1.0]);
    });
}

#[test]
fn limits_are_checked_before_memory_is_taken() {
    let mut limits = Limits::default();
    limits.texture_side = 1024;
    limits.decoded_bytes = Bytes::mib(4);
    limits.count = 2;
    limits.nesting = 8;
    each_rig(config(64).limits(limits), |rig| {
        let squares = crate::support::gltf::Gltf::squares([("a.png", [0.0; 3]); 3]);
        for (error, complaint) in [
            (
                rig.try_load::<Texture>("wide.png", png(1025, [0; 4])).unwrap_err(),
                "it is 1025x1025x1, and `Limits::texture_side` is 1024",
            ),
            (
                rig.try_load::<Texture>("large.png", png(1024, [0; 4])).unwrap_err(),
                "takes 5.3 MiB, and `Limits::decoded_bytes` is 4.0 MiB",
            ),
            (
                rig.try_load::<resident::Model>("many.glb", squares).unwrap_err(),
                "it has 3 nodes, and `Limits::count` is 2",
            ),
            (
                rig.try_load::<resident::Model>("deep.gltf", "{\"a\":".repeat(9)).unwrap_err(),
                "nests 9 deep, and `Limits::nesting` is 8",
            ),
        ] {
            assert!(error.kind() == ErrorKind::OverLimit && error.reason().contains(complaint), "{error}");
        }
        assert!(rig.resources.usage().domain(resident::Domain::Decoded).peak < Bytes::kib(64));
    });
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_a_png_of_16384_squared_loads_with_the_default_limits() {
    let rig = Rig::new(&Gpu::new(), config(8));
    let texture = rig.stream::<Texture>(
        "huge.png",
        encode(image::GrayImage::from_pixel(16384, 16384, [77].into()), image::ImageFormat::Png),
    );
    rig.resources.wait(&texture, 4 * PATIENCE).unwrap();
    assert_eq!(level(&rig, &texture, 0)[..4], [77, 77, 77, 255]);
}
