//! Small pictures of textures. They are drawn on the GPU and read back, so that any painter of egui can show them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use egui::{ColorImage, Rect, TextureHandle, TextureOptions};
use resident::{Resources, TextureRef};
use wgpu::util::DeviceExt as _;
use wgpu::{TextureFormat, TextureSampleType, TextureViewDimension};

const FORMAT: TextureFormat = TextureFormat::Rgba8Unorm;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Channels {
    #[default]
    Rgba,
    Rgb,
    One(usize),
}

/// What a picture shows of a texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Look {
    /// Counted from the finest that is resident.
    pub level: u32,
    /// The layer, face or slice.
    pub layer: u32,
    pub channels: Channels,
    /// In stops.
    pub exposure: f32,
    /// In texture coordinates.
    pub window: Rect,
    pub size: [u32; 2],
}

impl Look {
    pub const WHOLE: Rect = Rect::from_min_max(egui::Pos2::ZERO, egui::pos2(1.0, 1.0));

    /// `Look` in the shader.
    fn uniform(&self, format: TextureFormat, scale: f32) -> Vec<u32> {
        let is_light = format.is_srgb() || is_hdr(format);
        let (picks, is_light) = match self.channels {
            Channels::One(channel) => ([channel; 4], is_light && channel < 3),
            _ => ([0, 1, 2, 3], is_light),
        };
        let Rect { min, max } = self.window;
        let channels = picks.map(|pick| [0, 1, 2, 3].map(|at| f32::from(at == pick))).concat();
        let rest = [self.exposure.exp2() * scale, is_light.into(), (self.channels == Channels::Rgba).into()];
        let floats = [&[min.x, min.y, max.x, max.y][..], &channels, &rest].concat();
        floats.into_iter().map(f32::to_bits).chain([self.level, self.layer, 0, 0, 0]).collect()
    }
}

fn is_hdr(format: TextureFormat) -> bool {
    use TextureFormat::*;
    matches!(format, Rgba16Float | Rgba32Float | Rgb9e5Ufloat | Rg11b10Ufloat | Bc6hRgbUfloat | Bc6hRgbFloat)
        || matches!(format, Astc { channel: wgpu::AstcChannel::Hdr, .. })
}

/// The declarations that the shader lacks. `None` for what WGSL cannot read texel by texel.
fn preamble(dimension: TextureViewDimension, sample_type: TextureSampleType) -> Option<String> {
    let scalar = match sample_type {
        TextureSampleType::Uint => "u32",
        TextureSampleType::Sint => "i32",
        _ => "f32",
    };
    let (name, fetch) = match dimension {
        TextureViewDimension::D2 => ("2d", "textureLoad(picture, texel(uv), look.level)"),
        TextureViewDimension::D2Array => ("2d_array", "textureLoad(picture, texel(uv), look.layer, look.level)"),
        TextureViewDimension::D3 => ("3d", "textureLoad(picture, vec3u(texel(uv), look.layer), look.level)"),
        _ if scalar != "f32" => return None,
        TextureViewDimension::Cube => ("cube", "textureSampleLevel(picture, nearest, ray(uv), f32(look.level))"),
        TextureViewDimension::CubeArray => {
            ("cube_array", "textureSampleLevel(picture, nearest, ray(uv), look.layer / 6, f32(look.level))")
        }
        TextureViewDimension::D1 => return None,
    };
    Some(format!(
        "alias Picture = texture_{name}<{scalar}>; fn fetch(uv: vec2f) -> vec4f {{ return vec4f({fetch}); }}\n"
    ))
}

/// The version of a texture, and what is shown of it.
type Subject = (u64, Look);

/// One picture, and the next while that is on its way.
#[derive(Default)]
pub(super) struct Picture {
    shown: Option<(Subject, TextureHandle)>,
    coming: Option<(Subject, wgpu::Buffer, Arc<OnceLock<bool>>)>,
}

impl Picture {
    /// With the part of the texture that it has.
    pub fn get(&self) -> Option<(egui::TextureId, Rect)> {
        self.shown.as_ref().map(|((_, look), texture)| (texture.id(), look.window))
    }

    fn receive(&mut self, context: &egui::Context) {
        let Some((subject, buffer, outcome)) = self.coming.take_if(|(.., outcome)| outcome.get().is_some()) else {
            return;
        };
        let Some(Ok(padded)) = (outcome.get() == Some(&true)).then(|| buffer.get_mapped_range(..)) else { return };
        let [width, height] = subject.1.size.map(|side| side as usize);
        let pixels = padded.chunks(padded.len() / height).map(|row| &row[..4 * width]).collect::<Vec<_>>().concat();
        let image = ColorImage::from_rgba_premultiplied([width, height], &pixels);
        self.shown = Some((subject, context.load_texture("resident", image, TextureOptions::NEAREST)));
    }
}

#[derive(Default)]
pub(super) struct Painter {
    gpu: Option<(wgpu::Device, wgpu::Queue)>,
    pipelines: HashMap<(TextureViewDimension, TextureSampleType), Option<wgpu::RenderPipeline>>,
}

impl Painter {
    /// Returns whether the manager has another device than before, so that pictures on their way will not come.
    pub fn follow(&mut self, resources: &Resources) -> bool {
        let gpu = resources.device();
        let is_new = gpu != self.gpu;
        if is_new {
            *self = Self { gpu, ..Self::default() };
        }
        is_new
    }

    /// Brings `picture` nearer to showing this. The frame of `texture` is alive, so what is submitted here is safe.
    pub fn update(&mut self, context: &egui::Context, picture: &mut Picture, texture: TextureRef, look: Look) {
        picture.receive(context);
        let subject = (texture.version(), look);
        if picture.coming.is_none() && picture.shown.as_ref().is_none_or(|(shown, _)| *shown != subject) {
            picture.coming = self.draw(texture, look).map(|buffer| {
                let outcome = Arc::new(OnceLock::new());
                let told = outcome.clone();
                buffer.map_async(wgpu::MapMode::Read, .., move |result| _ = told.set(result.is_ok()));
                (subject, buffer, outcome)
            });
        }
        if let Some((device, _)) = self.gpu.as_ref().filter(|_| picture.coming.is_some()) {
            // The host may paint on another device, and then submits nothing that would bring the picture back.
            _ = device.poll(wgpu::PollType::Poll);
            context.request_repaint();
        }
    }

    fn draw(&mut self, texture: TextureRef, look: Look) -> Option<wgpu::Buffer> {
        let (device, queue) = self.gpu.as_ref()?;
        let info = texture.info();
        let (sample_type, scale) = match info.format.sample_type(None, None)? {
            TextureSampleType::Float { .. } => (TextureSampleType::Float { filterable: false }, 1.0),
            TextureSampleType::Depth => return None,
            integers => (integers, 1.0 / 255.0),
        };
        let make = || pipeline(device, info.dimension, sample_type);
        let pipeline = self.pipelines.entry((info.dimension, sample_type)).or_insert_with(make).as_ref()?;

        let label = Some("inspector");
        let [width, height] = look.size;
        let uniform = look.uniform(info.format, scale);
        let usage = wgpu::BufferUsages::UNIFORM;
        let contents = bytemuck::cast_slice(&uniform);
        let uniform = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label, contents, usage });
        let sampler = device.create_sampler(&Default::default());
        let view = wgpu::BindingResource::TextureView(texture.peek());
        let sampler = wgpu::BindingResource::Sampler(&sampler);
        let entries: Vec<_> = (0..)
            .zip([uniform.as_entire_binding(), view, sampler])
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label, layout, entries: &entries });
        let target = device.create_texture(&wgpu::TextureDescriptor {
            label,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
        });
        let pitch = (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: u64::from(pitch) * u64::from(height),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });

        let mut encoder = device.create_command_encoder(&Default::default());
        let view = &target.create_view(&Default::default());
        let attachment =
            wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            target.size(),
        );
        queue.submit([encoder.finish()]);
        Some(buffer)
    }
}

fn pipeline(
    device: &wgpu::Device,
    view_dimension: TextureViewDimension,
    sample_type: TextureSampleType,
) -> Option<wgpu::RenderPipeline> {
    let label = Some("inspector");
    let source = preamble(view_dimension, sample_type)? + include_str!("../../shaders/look.wgsl");
    let module = &device
        .create_shader_module(wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) });
    let types = [
        wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false },
        wgpu::BindingType::Sampler(wgpu::SamplerBindingType::NonFiltering),
    ];
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
        ty,
        count: None,
    };
    let entries: Vec<_> = (0..).zip(types).map(entry).collect();
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
    let entry_point = None;
    let targets = &[Some(FORMAT.into())];
    Some(device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layout)),
        vertex: wgpu::VertexState { module, entry_point, compilation_options: Default::default(), buffers: &[] },
        fragment: Some(wgpu::FragmentState { module, entry_point, compilation_options: Default::default(), targets }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    }))
}
