//! What the shader shows.

use resident::{Asset, Attribute, MeshData, Role, Sampler, Texture, TextureSettings, View};
use wgpu::AddressMode::{ClampToEdge, MirrorRepeat, Repeat};

use super::{Lens, SIDE, Window, clamped, life, produced, settings, waves};
use crate::support::encode::encode;
use crate::support::{Gpu, Rig, config, psnr};

/// The camera is one unit above a floor and looks 45 degrees down. Two edges of the image run close by.
const ON_THE_FLOOR: &str = "vec2f((pixel.x / 192.0 - 1.0) * real.x * sqrt(2.0), (pixel.y / 192.0 - 1.0) * real.x - 1.0)
    / (1.0 + (pixel.y / 192.0 - 1.0) * real.x) * 0.08 + vec2f(0.02, 1.05)";
const HALF_HEIGHT: f32 = 0.85;

fn floor() -> MeshData {
    let corners = [[-40.0, 1.0], [40.0, 1.0], [40.0, -40.0], [-40.0, -40.0]];
    let uvs = corners.map(|[x, z]| [x * 0.08 + 0.02, z * 0.08 + 1.05]);
    MeshData::new(corners.map(|[x, z]| [x, 0.0, z]), [0, 1, 2, 0, 2, 3]).with(Attribute::TexCoord(0), uvs)
}

fn compare_floors(gpu: &Gpu) {
    // llvmpipe's anisotropic filter takes one level and blends none, so it is no witness for a trilinear one.
    let most = if gpu.device.adapter_info().name.contains("llvmpipe") { 1 } else { 8 };
    let tiled = Lens::new(gpu, &format!("resident_sample(base, pool, table, filtering, {ON_THE_FLOOR})"));
    let plain = Lens::new(gpu, &format!("textureSample(base, filtering, {ON_THE_FLOOR})"));
    let rig = Rig::new(gpu, config(128));
    let floor = rig.resources.create("floor", floor());
    for size in [[2048, 1024], [1531, 1177]] {
        rig.files.put("a.png", encode(waves(size), image::ImageFormat::Png));
        for (wrap, anisotropy) in [
            ([Repeat; 2], 1),
            ([Repeat; 2], most),
            ([MirrorRepeat; 2], most),
            ([ClampToEdge, MirrorRepeat], most),
            ([MirrorRepeat, ClampToEdge], 1),
        ] {
            let sampler = Sampler::default().wrap(wrap[0], wrap[1]).anisotropy(anisotropy);
            let in_tiles: Asset<Texture> = rig.resources.stream_with("a.png", settings(sampler));
            let whole: Asset<Texture> =
                rig.resources.load_with("a.png", TextureSettings::new(Role::BaseColor).sampler(sampler));
            let _placed = rig.resources.place_mesh(&floor, [&in_tiles], resident::IDENTITY);
            let view = View::perspective(
                [0.0, 1.0, 0.0],
                [0.0, 0.0, -1.0],
                [0.0, 1.0, 0.0],
                2.0 * HALF_HEIGHT.atan(),
                [SIDE; 2],
            );
            let frame = rig.settle(&[view.anisotropy(anisotropy)]);
            assert!(frame.texture(&in_tiles).info().is_tiled() && !frame.texture(&whole).info().is_tiled());
            let [found, expected] = [(&tiled, &in_tiles), (&plain, &whole)]
                .map(|(lens, texture)| lens.draw(&frame, (texture, sampler), [0; 4], [HALF_HEIGHT; 4]));
            let decibels = psnr(&found, &expected);
            println!("{size:?} {wrap:?} at {anisotropy}x: {decibels:.1} dB");
            assert!(decibels >= 50.0 && frame.coverage().ratio() > 0.999, "{}", frame.coverage());
            let base_alone = plain.draw(&frame, (&in_tiles, sampler), [0; 4], [HALF_HEIGHT; 4]);
            assert!(psnr(&base_alone, &expected) < 45.0);
        }
        rig.steps(4);
    }
}

#[test]
fn a_slanted_floor_is_as_plain_sampling_has_it() {
    compare_floors(&Gpu::new());
}

#[test]
fn so_it_is_on_swiftshader() {
    compare_floors(&Gpu::swiftshader());
}

#[test]
#[cfg(target_os = "linux")]
fn so_it_is_on_gl_with_the_limits_of_webgl2() {
    compare_floors(&Gpu::open(wgpu::Backends::GL, wgpu::Features::empty(), |_| {
        wgpu::Limits::downlevel_webgl2_defaults()
    }));
}

#[test]
fn anisotropic_filtering_leaves_no_seam_between_tiles() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let sampler = clamped().anisotropy(8);
    let texture = rig.resources.create("ramp", produced(life::SIZE, life::ramp_texel).settings(settings(sampler)));
    let window = Window { texture: &texture, size: life::SIZE, origin: [1001, 2001], step: 1.0 };
    let found =
        Lens::flat(&rig.gpu).draw(&window.settle(&rig), (&texture, sampler), [6000, 5000, 1001, 2001], [1.0; 4]);
    for (x, y, pixel) in found.enumerate_pixels() {
        let expected = life::ramp_texel(0, [1001 + x, 2001 + y]);
        assert!(pixel.0.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 2), "{x}, {y}: {pixel:?} for {expected:?}");
    }
}

#[test]
fn single_texels_are_exact_in_the_far_corner_of_the_largest_image() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let size = [1 << 30; 2];
    let color = |[x, y]: [u32; 2]| [(x % 251) as u8, (y % 241) as u8, ((x ^ y) % 2 * 255) as u8];
    let texture = rig.resources.create("huge", produced(size, move |_, at| color(at)));
    let origin = size.map(|side| side - SIDE);
    let window = Window { texture: &texture, size, origin, step: 1.0 };
    let found = Lens::flat(&rig.gpu).look(&window.settle(&rig), window);
    for (x, y, pixel) in found.enumerate_pixels() {
        let expected = color([origin[0] + x, origin[1] + y]);
        assert!(pixel.0.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 1), "{x}, {y}: {pixel:?} for {expected:?}");
    }
}
