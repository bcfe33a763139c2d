use std::collections::HashMap;

use resident::wgpu::VertexFormat::{Float32x2, Float32x3, Snorm8x4, Unorm8x4};
use resident::{AlphaMode, Attribute, Material, VertexLayout, wgpu};

use super::Mode;

pub const DEPTH_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;

const VIEWER: &str = concat!(include_str!("../shaders/viewer.wgsl"), include_str!("../shaders/viewer_modes.wgsl"));

fn module(device: &wgpu::Device, source: &str) -> wgpu::ShaderModule {
    device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: Some("viewer"),
        source: wgpu::ShaderSource::Wgsl([resident::Tiles::WGSL, source].concat().into()),
    })
}

/// `Vertex` in the shader, up to the instance's rows. Positions come first.
pub fn vertex_layout() -> VertexLayout {
    VertexLayout::new([
        (Attribute::Position, Float32x3),
        (Attribute::Normal, Snorm8x4),
        (Attribute::Tangent, Snorm8x4),
        (Attribute::TexCoord(0), Float32x2),
        (Attribute::TexCoord(1), Float32x2),
        (Attribute::Color(0), Unorm8x4),
    ])
}

/// In the order in which they are drawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pass {
    Opaque,
    Masked,
    Backdrop,
    Blended,
}

/// What a pass makes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Product {
    Picture(Mode),
    Depth,
    Counts,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variant {
    pub pass: Pass,
    primitive: wgpu::PrimitiveState,
    /// `TILED` in the shader.
    tiled: u32,
}

impl Variant {
    pub fn backdrop() -> Self {
        Self { pass: Pass::Backdrop, primitive: Default::default(), tiled: 0 }
    }

    pub fn new(material: &Material, topology: wgpu::PrimitiveTopology, mirrored: bool, tiled: u32) -> Self {
        let pass = match material.alpha_mode {
            _ if material.transmission_factor > 0.0 => Pass::Blended,
            AlphaMode::Blend => Pass::Blended,
            AlphaMode::Mask(_) => Pass::Masked,
            _ => Pass::Opaque,
        };
        let primitive = wgpu::PrimitiveState {
            topology,
            front_face: if mirrored { wgpu::FrontFace::Cw } else { wgpu::FrontFace::Ccw },
            cull_mode: (!material.double_sided).then_some(wgpu::Face::Back),
            ..Default::default()
        };
        Self { pass, primitive, tiled }
    }
}

pub struct Pipelines {
    device: wgpu::Device,
    shader: wgpu::ShaderModule,
    /// The camera's, the material's, and the feedback's if there is one.
    groups: Vec<wgpu::BindGroupLayout>,
    format: wgpu::TextureFormat,
    made: HashMap<(Product, Variant), wgpu::RenderPipeline>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device, groups: [wgpu::BindGroupLayout; 2], format: wgpu::TextureFormat) -> Self {
        Self {
            device: device.clone(),
            shader: module(device, VIEWER),
            groups: groups.into(),
            format,
            made: HashMap::new(),
        }
    }

    pub fn add_feedback(&mut self, layout: wgpu::BindGroupLayout) {
        let own = include_str!("../shaders/viewer_feedback.wgsl");
        self.shader = module(&self.device, &[resident::Feedback::WGSL, VIEWER, own].concat());
        self.groups.push(layout);
    }

    pub fn get(&mut self, product: Product, variant: Variant) -> &wgpu::RenderPipeline {
        if !self.made.contains_key(&(product, variant)) {
            self.made.insert((product, variant), self.make(product, variant));
        }
        &self.made[&(product, variant)]
    }

    fn make(&self, product: Product, Variant { pass, primitive, tiled }: Variant) -> wgpu::RenderPipeline {
        let vertices = vertex_layout();
        let rows = wgpu::vertex_attr_array![6 => Float32x4, 7 => Float32x4, 8 => Float32x4, 9 => Uint32x4];
        let mut buffers = vertices.buffers();
        buffers.push(Some(wgpu::VertexBufferLayout {
            array_stride: size_of::<super::draws::Attributes>() as u64,
            step_mode: wgpu::VertexStepMode::Instance,
            attributes: &rows,
        }));
        let groups: Vec<_> = self.groups.iter().map(Some).collect();
        let (vertex, fragment, buffers, groups) = match (product, pass) {
            (Product::Picture(Mode::Shaded), Pass::Backdrop) => ("cover_screen", "backdrop", &[][..], &groups[..1]),
            (_, Pass::Backdrop) => ("cover_screen", "black", &[][..], &groups[..1]),
            (Product::Picture(Mode::Level), _) => ("place", "show_level", &buffers[..], &groups[..2]),
            (Product::Picture(Mode::Shortfall), _) => ("place", "show_shortfall", &buffers[..], &groups[..2]),
            (Product::Picture(Mode::Waste), _) => ("place", "show_waste", &buffers[..], &groups[..2]),
            (Product::Picture(Mode::Fallbacks), _) => ("place", "show_fallbacks", &buffers[..], &groups[..2]),
            (Product::Picture(Mode::Tiles), _) => ("place", "show_tiles", &buffers[..], &groups[..2]),
            (Product::Picture(_), Pass::Opaque) => ("place", "opaque", &buffers[..], &groups[..2]),
            (Product::Picture(_), Pass::Masked) => ("place", "masked", &buffers[..], &groups[..2]),
            (Product::Picture(_), Pass::Blended) => ("place", "blended", &buffers[..], &groups[..2]),
            (Product::Depth, Pass::Masked) => ("place", "depth_masked", &buffers[..], &groups[..2]),
            (Product::Depth, _) => ("place", "depth_opaque", &buffers[..], &groups[..2]),
            (Product::Counts, Pass::Masked) => ("place", "count_masked", &buffers[..], &groups[..]),
            (Product::Counts, _) => ("place", "count_all", &buffers[..], &groups[..]),
        };
        let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: groups, ..Default::default() };
        let blend = (pass == Pass::Blended).then_some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some(fragment),
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module: &self.shader,
                entry_point: Some(vertex),
                compilation_options: Default::default(),
                buffers,
            },
            primitive,
            depth_stencil: Some(wgpu::DepthStencilState {
                format: DEPTH_FORMAT,
                depth_write_enabled: Some(pass < Pass::Backdrop && product != Product::Counts),
                depth_compare: Some(wgpu::CompareFunction::GreaterEqual),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            multisample: Default::default(),
            fragment: Some(wgpu::FragmentState {
                module: &self.shader,
                entry_point: Some(fragment),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[("TILED", tiled.into())],
                    ..Default::default()
                },
                targets: &[Some(wgpu::ColorTargetState { blend, ..self.format.into() })]
                    [..usize::from(matches!(product, Product::Picture(_)))],
            }),
            multiview_mask: None,
            cache: None,
        })
    }
}
