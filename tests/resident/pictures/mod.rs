//! Files look as their authors saw them, loose and cooked.

mod alpha;
mod containers;
mod cooker;
mod damaged;
mod exporters;
mod flights;
mod orientation;
mod precision;
mod samplers;
mod sharing;
mod sizes;

use image::{ImageFormat, RgbaImage};
use resident::{Frame, Handle, Material, Model, Target, Texture, TextureSettings};
use serde_json::{Value, json};

use crate::support::encode::encode;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop};

/// Without compressed formats, so that blocks are decoded and can be read back.
fn plain_gpu() -> Gpu {
    Gpu::with(wgpu::Features::empty())
}

/// Runs `test` on the loose files, on a lossless pack and on a usual one.
fn each_way(workshop: &Workshop, gpu: &Gpu, test: impl Fn(&Rig)) {
    workshop.cook("lossless.pack", |cooker| cooker.target(Target::Lossless));
    workshop.cook("usual.pack", |cooker| cooker);
    for pack in [None, Some("lossless.pack"), Some("usual.pack")] {
        println!("from {}", pack.unwrap_or("loose files"));
        let rig = pack.map_or_else(|| workshop.loose(gpu), |pack| workshop.cooked(gpu, pack));
        test(&rig);
        rig.finish();
    }
}

fn drawn(side: u32, texel: impl Fn(u32, u32) -> [u8; 4]) -> Vec<u8> {
    encode(RgbaImage::from_fn(side, side, |x, y| texel(x, y).into()), ImageFormat::Png)
}

/// Columns that are red with full alpha, and green with none. As light they average to (188, 188, 0).
fn stripes() -> Vec<u8> {
    drawn(256, |x, _| if x % 2 == 0 { [255, 0, 0, 255] } else { [0, 255, 0, 0] })
}

/// Blades of grass: a sixth of it is opaque, in lines of two texels.
fn grass() -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let blades: Vec<_> = (0..256 * 16).map(|_| rng.u8(..6) == 0).collect();
    drawn(512, |x, y| [255, 255, 255, 255 * u8::from(blades[(y / 32 * 256 + x / 2) as usize])])
}

/// A square whose `material` gets the reference to a texture of the image at `uri`.
fn card(uri: &str, material: impl Fn(Value) -> Value) -> Gltf {
    let mut gltf = Gltf::new();
    let texture = gltf.texture(json!({"uri": uri}));
    gltf.show_square(material(texture), [0.0; 3]);
    gltf
}

fn unlit(texture: Value, alpha_mode: &str) -> Value {
    json!({"pbrMetallicRoughness": {"baseColorTexture": texture}, "alphaMode": alpha_mode, "extensions": {"KHR_materials_unlit": {}}})
}

/// Of a texture with 8-bit RGBA.
fn image_of(rig: &Rig, frame: &Frame, texture: Handle<Texture>, level: u32) -> RgbaImage {
    let texture = frame.texture(texture).texture();
    let size = texture.size().mip_level_size(level, texture.dimension());
    let texels = rig.gpu.level(texture, level);
    RgbaImage::from_vec(size.width, size.height * size.depth_or_array_layers, texels).unwrap()
}

impl Rig {
    #[track_caller]
    fn image(&self, key: &str, settings: impl Into<TextureSettings>, level: u32) -> RgbaImage {
        let asset = self.resources.load_with::<Texture>(key, settings);
        image_of(self, &self.ready(&asset), asset.handle(), level)
    }

    /// A level of the texture that `slot` takes from a model's first material.
    #[track_caller]
    fn image_in(&self, model: &str, slot: impl Fn(&Material) -> Handle<Texture>, level: u32) -> RgbaImage {
        let asset = self.resources.load::<Model>(model);
        let frame = self.ready(&asset);
        image_of(self, &frame, slot(&frame.get(&asset).unwrap().materials()[0]), level)
    }

    /// What a shader reads from level 0.
    #[track_caller]
    fn sampled(&self, key: &str, settings: impl Into<TextureSettings>) -> Vec<f32> {
        let asset = self.resources.load_with::<Texture>(key, settings);
        let frame = self.ready(&asset);
        let texture = frame.texture(&asset);
        self.gpu.texels(texture.view(), [texture.texture().width(), texture.texture().height()])
    }
}

#[track_caller]
fn assert_near(found: &image::Rgba<u8>, expected: &[u8], tolerance: u8) {
    assert!(found.0.iter().zip(expected).all(|(a, &b)| a.abs_diff(b) <= tolerance), "{found:?} is not {expected:?}");
}
