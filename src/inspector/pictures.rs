//! Small pictures of textures.

use std::collections::HashMap;

use egui::Rect;
use resident::{Resources, TextureRef};
use wgpu::util::DeviceExt as _;
use wgpu::{TextureFormat, TextureSampleType, TextureViewDimension};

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

/// With the version of a texture, and what is shown of it.
pub(super) type Picture = crate::canvas::Canvas<(u64, Look)>;

impl Picture {
    /// With the part of the texture that it has.
    pub(super) fn get(&self) -> Option<(egui::TextureId, Rect)> {
        self.shown().map(|((_, look), texture)| (texture, look.window))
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
        let Some(gpu) = self.gpu.clone() else { return };
        picture.update(context, &gpu, ((texture.version(), look), look.size), || self.prepare(texture, look));
    }

    fn prepare(&mut self, texture: TextureRef, look: Look) -> Option<(wgpu::RenderPipeline, wgpu::BindGroup)> {
        let (device, _) = self.gpu.as_ref()?;
        let info = texture.info();
        let (sample_type, scale) = match info.format.sample_type(None, None)? {
            TextureSampleType::Float { .. } => (TextureSampleType::Float { filterable: false }, 1.0),
            TextureSampleType::Depth => return None,
            integers => (integers, 1.0 / 255.0),
        };
        let make = || pipeline(device, info.dimension, sample_type);
        let pipeline = self.pipelines.entry((info.dimension, sample_type)).or_insert_with(make).as_ref()?;

        let label = Some("inspector");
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
        Some((pipeline.clone(), group))
    }
}

fn pipeline(
    device: &wgpu::Device,
    view_dimension: TextureViewDimension,
    sample_type: TextureSampleType,
) -> Option<wgpu::RenderPipeline> {
    let source = preamble(view_dimension, sample_type)? + include_str!("../../shaders/look.wgsl");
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
    Some(crate::canvas::pipeline(device, source, &entries))
}
