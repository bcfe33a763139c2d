//! A produced map of a million texels a side in a budget of 32 MiB, drawn by a shader of your own. It draws only on input or when it
//! is woken, and saves its last frame as `tiles.png`.
//!
//! `cargo run --release --example tiles`

mod offscreen;

use std::sync::mpsc;

use glam::{DVec2, dvec2};
use offscreen::{Result, SIZE, Screen};
use resident::{
    Binding, Budget, Bytes, Config, Dir, ImageWindow, Resources, Role, Sampler, TextureData, TextureSettings, Tiles,
};
use wgpu::AddressMode::ClampToEdge;

/// Of the map, in texels.
const SIDE: u32 = 1 << 20;
/// A street is one texel wide, and there is one after this many.
const BLOCK: u32 = 32;

const SHADER: &str = "
struct Camera { size: vec2u, corner: vec2i, fraction: vec2f, texels_per_pixel: vec2f }
@group(0) @binding(0) var base: texture_2d<f32>;
@group(0) @binding(1) var filtering: sampler;
@group(0) @binding(2) var pool: texture_2d_array<f32>;
@group(0) @binding(3) var table: texture_2d<u32>;
@group(0) @binding(4) var<uniform> camera: Camera;

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(f32(index & 1), f32(index >> 1)) * 4.0 - 1.0, 0.5, 1.0);
}

@fragment
fn fragment(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let offset = camera.fraction + pixel.xy * camera.texels_per_pixel;
    return resident_sample_texel(base, pool, table, filtering, camera.size, camera.corner, offset);
}";

/// Land, lakes and a grid of streets, which fade where a texel is wider than they are.
fn paint(level: u32, [left, top]: [u32; 2], [width, height]: [u32; 2]) -> Vec<u8> {
    let texel = |x: u32, y: u32| {
        let at = (dvec2(x.into(), y.into()) + 0.5) * f64::from(1 << level) * 16.0 / f64::from(SIDE);
        let height = (at.x * 0.9 + (at.y * 2.3).sin()).sin() + (at.y * 0.7).cos();
        let on_street = [x, y].iter().any(|along| (along << level).is_multiple_of(BLOCK));
        let street = if on_street && height > -0.4 { 0.5f64.powi(level as i32) } else { 0.0 };
        let ground = if height > -0.4 { [110.0 + 30.0 * height, 160.0, 90.0] } else { [60.0, 110.0, 190.0] };
        let [red, green, blue] = ground.map(|value| (value + (255.0 - value) * street) as u8);
        [red, green, blue, 255]
    };
    (0..width * height).flat_map(|index| texel(left + index % width, top + index / width)).collect()
}

fn main() -> Result<()> {
    // A window's event loop would be asked for a redraw here.
    let (wake, woken) = mpsc::channel();
    let config = Config::new(Budget::device(Bytes::mib(32))).wake(move || wake.send(()).unwrap_or_default());
    let screen = Screen::open(&config)?;
    let Screen { device, queue, .. } = &screen;
    let resources = Resources::new(device, queue, Dir::new("."), config)?;

    // With these settings, `stream_with` would open a file or a set of tiles instead.
    let settings =
        TextureSettings::new(Role::BaseColor).tiled().sampler(Sampler::default().wrap(ClampToEdge, ClampToEdge));
    let produce = |level, origin, size| Ok(Some(paint(level, origin, size)));
    let map = TextureData::produced_in_tiles(wgpu::TextureFormat::Rgba8UnormSrgb, [SIDE; 2], produce);
    let map = resources.create("map", map.settings(settings));

    let pipeline = screen.pipeline(&[Tiles::WGSL, SHADER].concat(), None, &[], wgpu::CompareFunction::Always);
    let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
    let camera =
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 32, usage, mapped_at_creation: false });
    let bindings = Binding::tiled(&map).into_iter().chain([Binding::buffer(camera.as_entire_buffer_binding())]);
    let group = resources.bind(&pipeline.get_bind_group_layout(0), (0..).zip(bindings));

    let redraw = |corner: DVec2, texels_per_pixel: f64| -> Result<_> {
        let end = corner + DVec2::from(SIZE.map(f64::from)) * texels_per_pixel;
        let [min, max] = [corner, end].map(|texel| (texel / f64::from(SIDE)).into());
        resources.demand_window(&map, ImageWindow::new(min, max, SIZE.map(|side| side as f32)));
        let frame = resources.begin_frame(&[]);

        let whole = corner.floor();
        let [fraction, step] = [corner - whole, DVec2::splat(texels_per_pixel)].map(|it| it.as_vec2().to_array());
        queue.write_buffer(&camera, 0, bytemuck::cast_slice(&[[SIDE as i32; 2], whole.as_ivec2().into()]));
        queue.write_buffer(&camera, 16, bytemuck::cast_slice(&[fraction, step]));
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = screen.pass(&mut encoder, 1.0);
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, frame.bind_group(&group), &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        queue.submit([encoder.finish()]);
        // A window would wait for its swap chain here.
        device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok((frame.is_settled(), frame.coverage()))
    };

    // The user zooms in until a texel is a pixel, and pans, each time after the picture has come to rest.
    for (x, y, texels_per_pixel) in
        [(0, 0, 1600), (400_000, 500_000, 40), (410_000, 505_000, 1), (850_000, 300_000, 1), (131_072, 65_536, 1)]
    {
        let corner = dvec2(x.into(), y.into());
        let mut frames = 1;
        let (mut settled, mut coverage) = redraw(corner, texels_per_pixel.into())?;
        while !settled {
            woken.recv()?;
            woken.try_iter().count();
            (settled, coverage) = redraw(corner, texels_per_pixel.into())?;
            frames += 1;
        }
        println!("{coverage} in {} after {frames} frames", resources.usage());
    }
    Ok(screen.screenshot()?.save("tiles.png")?)
}
