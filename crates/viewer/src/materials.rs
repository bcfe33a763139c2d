//! Gives each material of a model its bind group.

use resident::wgpu::util::DeviceExt as _;
use resident::{AlphaMode, BindGroup, Binding, Feedback, FeedbackSlot, Handle, Material, Resources, Texture, wgpu};

const UNIFORM_BINDING: u32 = 10;

/// `Material` in the shader.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Uniform {
    base_color: [f32; 4],
    emissive: [f32; 3],
    alpha_cutoff: f32,
    metallic: f32,
    roughness: f32,
    normal_scale: f32,
    occlusion_strength: f32,
    transmission: f32,
    unlit: f32,
    blended: f32,
    padding: f32,
    uv_rows: [[[f32; 4]; 2]; 5],
    feedback: [u32; 8],
}

pub struct Bound {
    pub group: BindGroup,
    _slot: Option<FeedbackSlot>,
}

pub fn uniform_entry(binding: u32) -> wgpu::BindGroupLayoutEntry {
    let ty = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Uniform,
        has_dynamic_offset: false,
        min_binding_size: None,
    };
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::VERTEX_FRAGMENT, ty, count: None }
}

pub fn layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let texture = wgpu::BindingType::Texture {
        sample_type: wgpu::TextureSampleType::Float { filterable: true },
        view_dimension: wgpu::TextureViewDimension::D2,
        multisampled: false,
    };
    let types = [texture, wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering)].into_iter().cycle();
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::FRAGMENT,
        ty,
        count: None,
    };
    let entries: Vec<_> = (0..UNIFORM_BINDING).zip(types).map(entry).chain([uniform_entry(UNIFORM_BINDING)]).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: Some("material"), entries: &entries })
}

/// The textures that it is shaded with, each with its place in the shader.
pub fn shown(material: &Material) -> impl Iterator<Item = (usize, Handle<Texture>)> {
    let all = material.textures().into_iter().map(|used| used.texture).enumerate();
    all.take(if material.unlit { 1 } else { 5 }).filter(|(_, texture)| !texture.is_null())
}

pub fn bind(
    device: &wgpu::Device,
    resources: &Resources,
    layout: &wgpu::BindGroupLayout,
    material: &Material,
    feedback: Option<&Feedback>,
) -> Bound {
    let shown: Vec<_> = shown(material).collect();
    // Where the feedback is full, the estimate stands.
    let slot = feedback.and_then(|feedback| feedback.insert(shown.iter().map(|&(_, texture)| texture)).ok());
    let mut indices = [u32::MAX; 8];
    for (slot, (place, &(at, _))) in slot.iter().flat_map(|slot| std::iter::repeat(slot).zip((0..).zip(&shown))) {
        indices[at] = slot.index() + place;
    }
    let uniform = Uniform {
        base_color: material.base_color_factor,
        emissive: material.emissive_factor,
        alpha_cutoff: if let AlphaMode::Mask(cutoff) = material.alpha_mode { cutoff } else { 0.0 },
        metallic: material.metallic_factor,
        roughness: material.roughness_factor,
        normal_scale: if material.normal.texture.is_null() { 0.0 } else { material.normal_scale },
        occlusion_strength: material.occlusion_strength,
        transmission: material.transmission_factor,
        unlit: material.unlit.into(),
        blended: (material.alpha_mode == AlphaMode::Blend).into(),
        padding: 0.0,
        feedback: indices,
        uv_rows: material.textures().map(|used| {
            let [u, v, offset] = used.uv_transform;
            [0, 1].map(|row| [u[row], v[row], offset[row], used.uv_set.into()])
        }),
    };
    let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: Some("material"),
        contents: bytemuck::bytes_of(&uniform),
        usage: wgpu::BufferUsages::UNIFORM,
    });
    let textures = material
        .textures()
        .into_iter()
        .flat_map(|used| [Binding::texture(used.texture), Binding::sampler(used.sampler)]);
    let group = resources.bind(layout, (0..).zip(textures.chain([Binding::buffer(buffer.as_entire_buffer_binding())])));
    Bound { group, _slot: slot }
}
