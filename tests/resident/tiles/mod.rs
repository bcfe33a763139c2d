//! Images in tiles, against plain sampling and against their sources.

mod cache;
mod command;
mod damage;
mod life;
mod sampling;
mod sources;
#[cfg(feature = "cli")]
mod widget;

use std::path::Path;

use image::{Rgba, RgbaImage};
use resident::{Asset, Frame, ImageWindow, Resources, Role, Sampler, Texture, TextureData, TextureSettings, Tiles};
use wgpu::AddressMode::ClampToEdge;

use crate::support::{Gpu, Rig};

/// Of the pictures that are drawn.
const SIDE: u32 = 384;

fn clamped() -> Sampler {
    Sampler::default().wrap(ClampToEdge, ClampToEdge)
}

/// Exact tiles for all that is over 512 a side.
fn settings(sampler: Sampler) -> TextureSettings {
    TextureSettings::new(Role::BaseColor).sampler(sampler).tiled_above(0).compress(false)
}

/// Waves of several lengths, so that any shift or blur shows.
pub fn waves([width, height]: [u32; 2]) -> RgbaImage {
    let wave = |x: u32, y: u32, [across, down]: [f32; 2]| (x as f32 * across).sin() * (y as f32 * down).cos();
    let value =
        |x, y, k: f32| (128.0 + 70.0 * wave(x, y, [0.011 * k, 0.017]) + 40.0 * wave(x, y, [0.23, 0.19 * k])) as u8;
    RgbaImage::from_fn(width, height, |x, y| Rgba([value(x, y, 1.0), value(x, y, 1.3), value(x, y, 0.7), 255]))
}

/// An opaque image whose texels are a function of their level and place.
fn produced(size: [u32; 2], texel: impl Fn(u32, [u32; 2]) -> [u8; 3] + Send + Sync + 'static) -> TextureData {
    let data = TextureData::produced_in_tiles(
        wgpu::TextureFormat::Rgba8UnormSrgb,
        size,
        move |level, [left, top], [width, height]| {
            let places = (top..top + height).flat_map(|y| (left..left + width).map(move |x| [x, y]));
            Ok(Some(places.map(|at| texel(level, at)).flat_map(|[red, green, blue]| [red, green, blue, 255]).collect()))
        },
    );
    data.settings(settings(clamped()))
}

pub fn vips(folder: &Path, arguments: &str) {
    let mut command = std::process::Command::new("vips");
    let output = command.args(arguments.split(' ')).current_dir(folder).output().expect("scripts/test installs vips");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Draws a texture over a whole picture.
struct Lens {
    gpu: Gpu,
    pipeline: wgpu::RenderPipeline,
    layout: wgpu::BindGroupLayout,
}

impl Lens {
    /// `color` is an expression of `pixel`, of the four bindings, and of eight numbers in `whole` and `real`.
    fn new(gpu: &Gpu, color: &str) -> Self {
        let source = format!(
            "{}
            struct Numbers {{ whole: vec4u, real: vec4f }}
            @group(0) @binding(0) var base: texture_2d<f32>;
            @group(0) @binding(1) var filtering: sampler;
            @group(0) @binding(2) var pool: texture_2d_array<f32>;
            @group(0) @binding(3) var table: texture_2d<u32>;
            @group(0) @binding(4) var<uniform> numbers: Numbers;
            @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
                return vec4f(f32(i / 2) * 4 - 1, f32(i % 2) * 4 - 1, 0, 1);
            }}
            @fragment fn paint(@builtin(position) position: vec4f) -> @location(0) vec4f {{
                let pixel = position.xy;
                let whole = numbers.whole;
                let real = numbers.real;
                return {color};
            }}",
            Tiles::WGSL
        );
        let device = &gpu.device;
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
        let ty = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let numbers = wgpu::BindGroupLayoutEntry { ty, ..Tiles::layout_entries(4)[0] };
        let entries = &[&Tiles::layout_entries(0)[..], &[numbers]].concat();
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let groups = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&layout)], ..Default::default() };
        let targets = &[Some(resident_viewer::SHOT_FORMAT.into())];
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&groups)),
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets,
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        Self { gpu: gpu.clone(), pipeline, layout }
    }

    /// For [`Self::look`].
    fn flat(gpu: &Gpu) -> Self {
        Self::new(gpu, "resident_sample_texel(base, pool, table, filtering, whole.xy, vec2i(whole.zw), pixel * real.x)")
    }

    fn draw(
        &self,
        frame: &Frame,
        (texture, sampler): (&Asset<Texture>, Sampler),
        whole: [u32; 4],
        real: [f32; 4],
    ) -> RgbaImage {
        let Gpu { device, queue, .. } = &self.gpu;
        let numbers = self.gpu.buffer(32, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST);
        queue.write_buffer(&numbers, 0, bytemuck::cast_slice(&[whole, real.map(f32::to_bits)]));
        let sampler = device.create_sampler(&sampler.descriptor());
        let tiles = frame.tiles(texture);
        let [base, pool, table] =
            [frame.texture(texture).view(), tiles.pool(), tiles.table()].map(wgpu::BindingResource::TextureView);
        let bound = [base, wgpu::BindingResource::Sampler(&sampler), pool, table, numbers.as_entire_binding()];
        let target = resident_viewer::target(device, resident_viewer::SHOT_FORMAT, [SIDE; 2]);
        let mut encoder = device.create_command_encoder(&Default::default());
        let color_attachments = &[resident_viewer::attachment(&target)];
        let mut pass =
            encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.gpu.group(&self.layout, &bound), &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        resident::internal::compat::submit(queue, [encoder.finish()]);
        RgbaImage::from_raw(SIDE, SIDE, self.gpu.level(target.texture(), 0)).unwrap()
    }

    fn look(&self, frame: &Frame, window: Window) -> RgbaImage {
        let Window { texture, size: [width, height], origin: [left, top], step } = window;
        self.draw(frame, (texture, clamped()), [width, height, left, top], [step; 4])
    }
}

/// A square of an image, with `step` texels in each pixel.
#[derive(Clone, Copy)]
struct Window<'a> {
    texture: &'a Asset<Texture>,
    size: [u32; 2],
    origin: [u32; 2],
    step: f32,
}

impl Window<'_> {
    fn begin_frame(&self, resources: &Resources) -> Frame {
        let corner = |pixels: f64| {
            [0, 1]
                .map(|axis| (f64::from(self.origin[axis]) + pixels * f64::from(self.step)) / f64::from(self.size[axis]))
        };
        resources.demand_window(self.texture, ImageWindow::new(corner(0.0), corner(SIDE.into()), [SIDE as f32; 2]));
        resources.begin_frame(&[])
    }

    #[track_caller]
    fn settle(&self, rig: &Rig) -> Frame {
        let started = std::time::Instant::now();
        loop {
            let frame = self.begin_frame(&rig.resources);
            if frame.is_settled() {
                return frame;
            }
            assert!(
                started.elapsed() < crate::support::PATIENCE,
                "it never settled: {:?}",
                rig.resources.explain(self.texture)
            );
            std::thread::yield_now();
        }
    }
}

fn crop(image: &RgbaImage, [left, top]: [u32; 2]) -> RgbaImage {
    image::imageops::crop_imm(image, left, top, SIDE, SIDE).to_image()
}
