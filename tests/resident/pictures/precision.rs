//! Files with 16 bits a channel.

use image::{ImageBuffer, ImageFormat, Luma};
use resident::{Role, TextureSettings};
use wgpu::Features;

use super::{each_way, plain_gpu};
use crate::support::encode::{Ktx2, convert, dds, encode};
use crate::support::{Gpu, Workshop};

#[test]
fn a_height_map_keeps_every_value_in_all_three_channels() {
    let height = |x: u32| 30_000 + x as u16;
    let png = encode(ImageBuffer::from_fn(256, 32, |x, _| Luma([height(x)])), ImageFormat::Png);
    let workshop = Workshop::new();
    workshop.put("a.tif", convert(&png, "tiff:-")).put("a.png", png.clone());
    workshop.put("ruled.png", png).put("resident.toml", "rule = [{match = 'ruled.png', role = 'data'}]");
    for features in [Features::TEXTURE_FORMAT_16BIT_NORM, Features::FLOAT32_FILTERABLE] {
        each_way(&workshop, &Gpu::with(features), |rig| {
            for name in ["a.png", "a.tif", "ruled.png"] {
                let found: Vec<_> =
                    rig.sampled(name, Role::Any).iter().map(|it| (it * 65535.0).round() as u16).collect();
                let expected: Vec<_> = (0..256).flat_map(|x| [height(x), height(x), height(x), u16::MAX]).collect();
                assert_eq!(found[..1024], expected, "{name}");
            }
        });
    }
}

#[test]
fn a_container_follows_its_transfer_mark() {
    const RGBA16: u32 = 91;
    const DXGI_RGBA16: u32 = 11;
    let grey = [0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 255, 255].repeat(32 * 32);
    let ktx2 = |srgb| Ktx2 { format: RGBA16, size: [32, 32, 0], srgb, levels: vec![grey.clone()], ..Ktx2::default() };
    let workshop = Workshop::new();
    for folder in ["alone", "used"] {
        workshop.put(&format!("{folder}/srgb.ktx2"), ktx2(true)).put(&format!("{folder}/linear.ktx2"), ktx2(false));
        workshop.put(&format!("{folder}/linear.dds"), dds(DXGI_RGBA16, 32, 0, &grey));
    }
    workshop.put("resident.toml", "rule = [{match = 'used', role = 'color'}]");
    for gpu in [plain_gpu(), Gpu::with(Features::TEXTURE_FORMAT_16BIT_NORM)] {
        each_way(&workshop, &gpu, |rig| {
            for (folder, role) in [("alone", Role::Any), ("alone", Role::BaseColor), ("used", Role::BaseColor)] {
                for (name, light) in [("srgb.ktx2", 0.216), ("linear.ktx2", 0.502), ("linear.dds", 0.502)] {
                    let found = rig.sampled(&format!("{folder}/{name}"), TextureSettings::new(role))[0];
                    assert!((found - light).abs() < 0.008, "{folder}/{name} as {role:?} is {found}");
                }
            }
        });
    }
}
