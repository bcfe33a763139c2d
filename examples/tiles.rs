//! A map of 256 produced tiles, 1.3 GiB in all, in a budget of 32 MiB. It draws only on input or when it is woken, and
//! saves its last frame as `tiles.png`.
//!
//! `cargo run --release --example tiles`

mod offscreen;

use std::sync::mpsc;

use glam::{Mat4, Vec2, vec2};
use offscreen::{Result, SIZE, Screen};
use resident::{
    Attribute, Binding, Budget, Bytes, Config, Dir, MeshData, MipLevel, Resources, Sampler, TextureData, VertexLayout,
    View,
};
use wgpu::util::{BufferInitDescriptor, DeviceExt as _};
use wgpu::{AddressMode, TextureFormat, VertexFormat};

/// On each side of the map. A tile is one unit wide.
const TILES: u32 = 16;
/// On each side of a tile.
const TEXELS: u32 = 1024;
/// A street is one texel wide, and there is one after this many.
const BLOCK: u32 = 32;

const SHADER: &str = "
    @group(0) @binding(0) var tile: texture_2d<f32>;
    @group(0) @binding(1) var tile_sampler: sampler;

    struct Fragment { @builtin(position) clip: vec4f, @location(0) uv: vec2f }

    @vertex fn vertex(@location(0) corner: vec2f, @location(1) place: vec4f) -> Fragment {
        return Fragment(vec4f(place.xy + corner * place.zw, 0.5, 1.0), corner);
    }

    @fragment fn fragment(in: Fragment) -> @location(0) vec4f {
        return textureSample(tile, tile_sampler, in.uv);
    }";

#[derive(Clone, Copy)]
struct Camera {
    center: Vec2,
    /// How many tiles fit from the bottom of the screen to its top.
    height: f32,
}

/// Land, lakes and a grid of streets, which fade where a texel is wider than they are.
fn paint(tile: Vec2, level: MipLevel, side: u32) -> Vec<u8> {
    let texel = |x: u32, y: u32| {
        let at = tile + (vec2(x as f32, y as f32) + 0.5) / side as f32;
        let height = (at.x * 0.9 + (at.y * 2.3).sin()).sin()
            + (at.y * 0.7).cos()
            + 0.2 * (at.x * 11.0).sin() * (at.y * 9.0).sin();
        let on_street = [x, y].iter().any(|along| (along << level.get()).is_multiple_of(BLOCK));
        let street = if on_street && height > -0.4 { 0.5f32.powi(level.get() as i32) } else { 0.0 };
        let ground = if height > -0.4 { [110.0 + 30.0 * height, 160.0, 90.0] } else { [60.0, 110.0, 190.0] };
        let [red, green, blue] = ground.map(|value| (value + (255.0 - value) * street) as u8);
        [red, green, blue, 255]
    };
    (0..side * side).flat_map(|index| texel(index % side, index / side)).collect()
}

fn main() -> Result<()> {
    // A window's event loop would be asked for a redraw here.
    let (wake, woken) = mpsc::channel();
    let config = Config::new(Budget::device(Bytes::mib(32)))
        .vertex_layout(VertexLayout::new([(Attribute::Position, VertexFormat::Float32x2)]))
        .wake(move || wake.send(()).unwrap_or_default());
    let screen = Screen::open(&config)?;
    let Screen { device, queue, .. } = &screen;
    let resources = Resources::new(device, queue, Dir::new("."), config)?;

    let mut buffers = resources.vertex_layout().buffers();
    let step_mode = wgpu::VertexStepMode::Instance;
    let attributes = &wgpu::vertex_attr_array![1 => Float32x4];
    buffers.push(Some(wgpu::VertexBufferLayout { array_stride: 16, step_mode, attributes }));
    let pipeline = screen.pipeline(SHADER, None, &buffers, wgpu::CompareFunction::Always);

    let corners = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
    let square =
        MeshData::new(corners.map(|[x, y]| [x, y, 0.0]), [0, 1, 2, 0, 2, 3]).with(Attribute::TexCoord(0), corners);
    let square = resources.create_now("square", square);
    let sampler = Sampler::default().wrap(AddressMode::ClampToEdge, AddressMode::ClampToEdge);
    let tile = |index: u32| {
        let at = vec2((index % TILES) as f32, (index / TILES) as f32);
        let data = TextureData::produced(TextureFormat::Rgba8UnormSrgb, [TEXELS; 2], move |level, size| {
            Ok(paint(at, level, size.width))
        });
        let texture = resources.create(format!("tiles/{index}"), data);
        let placed =
            resources.place_mesh(&square, [&texture], Mat4::from_translation(at.extend(0.0)).to_cols_array_2d());
        let entries = [(0, Binding::texture(&texture)), (1, Binding::sampler(sampler))];
        (at, resources.bind(&pipeline.get_bind_group_layout(0), entries), texture, placed)
    };
    let tiles: Vec<_> = (0..TILES * TILES).map(tile).collect();

    let redraw = |Camera { center, height }| -> Result<_> {
        let [eye, target] = [1.0, 0.0].map(|z| center.extend(z).to_array());
        let frame = resources.begin_frame(&[View::orthographic(eye, target, [0.0, 1.0, 0.0], height, SIZE)]);
        let scale = vec2(SIZE[1] as f32 / SIZE[0] as f32, 1.0) * 2.0 / height;
        let places: Vec<_> =
            tiles.iter().map(|(at, ..)| [((at - center) * scale).to_array(), scale.to_array()]).collect();
        let contents = bytemuck::cast_slice(&places);
        let usage = wgpu::BufferUsages::VERTEX;
        let places = device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage });

        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = screen.pass(&mut encoder, 1.0);
        pass.set_pipeline(&pipeline);
        pass.set_vertex_buffer(1, places.slice(..));
        for (index, (_, group, ..)) in (0..).zip(&tiles) {
            pass.set_bind_group(0, frame.bind_group(group), &[]);
            frame.mesh(&square).draw(&mut pass, index..index + 1);
        }
        drop(pass);
        queue.submit([encoder.finish()]);
        // A window would wait for its swap chain here.
        device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok((frame.is_settled(), frame.coverage()))
    };

    // The user zooms in until a texel is a pixel, and pans, each time after the picture has come to rest.
    let closest = SIZE[1] as f32 / TEXELS as f32;
    for (x, y, height) in
        [(8.0, 8.0, 16.0), (7.0, 8.0, 2.0), (7.0, 8.0, closest), (13.0, 4.5, closest), (2.0, 1.0, closest)]
    {
        let camera = Camera { center: vec2(x, y), height };
        let mut frames = 1;
        let (mut settled, mut coverage) = redraw(camera)?;
        while !settled {
            woken.recv()?;
            woken.try_iter().count();
            (settled, coverage) = redraw(camera)?;
            frames += 1;
        }
        println!("{coverage} in {} after {frames} frames", resources.usage());
    }
    Ok(screen.screenshot()?.save("tiles.png")?)
}
