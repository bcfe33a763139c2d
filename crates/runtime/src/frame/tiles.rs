//! What a frame has of a tiled texture besides its coarse levels.

/// The tiles of a [tiled](crate::TextureSettings::tiled) texture as one frame has them. What it gives may be used only while that
/// frame lives. Any other texture has an empty table, so one shader serves both.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::{Asset, Binding, Resources, Texture, Tiles, wgpu};
/// # fn run(resources: &Resources, layout: &wgpu::BindGroupLayout, earth: &Asset<Texture>) {
/// let shader = format!("{}{}", Tiles::WGSL, "
///     @group(0) @binding(0) var base: texture_2d<f32>;
///     @group(0) @binding(1) var filtering: sampler;
///     @group(0) @binding(2) var pool: texture_2d_array<f32>;
///     @group(0) @binding(3) var table: texture_2d<u32>;
///     @fragment fn paint(@location(0) uv: vec2f) -> @location(0) vec4f {
///         return resident_sample(base, pool, table, filtering, uv);
///     }");
/// let group = resources.bind(layout, (0..).zip(Binding::tiled(earth)));
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tiles<'a> {
    pub(super) pool: &'a wgpu::TextureView,
    pub(super) table: &'a wgpu::TextureView,
}

impl<'a> Tiles<'a> {
    /// `resident_sample` and its relatives. Put this before a shader's source.
    pub const WGSL: &'static str = include_str!("../tiles.wgsl");

    /// The entries of a bind group layout for [`Binding::tiled`](crate::Binding::tiled), from this binding on.
    pub fn layout_entries(first: u32) -> [wgpu::BindGroupLayoutEntry; 4] {
        use wgpu::{TextureSampleType as Type, TextureViewDimension as Dimension};
        let texture = |sample_type, view_dimension| wgpu::BindingType::Texture {
            sample_type,
            view_dimension,
            multisampled: false,
        };
        let types = [
            texture(Type::Float { filterable: true }, Dimension::D2),
            wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering),
            texture(Type::Float { filterable: true }, Dimension::D2Array),
            texture(Type::Uint, Dimension::D2),
        ];
        std::array::from_fn(|at| wgpu::BindGroupLayoutEntry {
            binding: first + at as u32,
            visibility: wgpu::ShaderStages::FRAGMENT,
            ty: types[at],
            count: None,
        })
    }

    /// The array of layers that the tiles are in.
    pub fn pool(&self) -> &'a wgpu::TextureView {
        self.pool
    }

    /// Says which tile is where.
    pub fn table(&self) -> &'a wgpu::TextureView {
        self.table
    }
}
