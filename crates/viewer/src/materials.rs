//! Gives each material of a model its bind group.

use resident::wgpu::util::DeviceExt as _;
use resident::{
    AlphaMode, BindGroup, Binding, Feedback, FeedbackSlot, Frame, Handle, Material, Resources, Texture, Tiles, wgpu,
};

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
    /// A bit for each texture that has tiles in the feedback.
    pub counts_tiles: u32,
    _slots: Vec<FeedbackSlot>,
}

pub fn uniform_entry(binding: u32) -> wgpu::BindGroupLayoutEntry {
    let ty = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Uniform,
        has_dynamic_offset: false,
        min_binding_size: None,
    };
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::VERTEX_FRAGMENT, ty, count: None }
}

/// Five textures with their samplers, the uniform, and then the pool and the table of each texture's tiles.
pub fn layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let [texture, sampler, pool, table] = Tiles::layout_entries(0);
    let entries = [&[texture, sampler].repeat(5)[..], &[uniform_entry(0)], &[pool, table].repeat(5)].concat();
    let entries: Vec<_> =
        (0..).zip(entries).map(|(binding, it)| wgpu::BindGroupLayoutEntry { binding, ..it }).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: Some("material"), entries: &entries })
}

/// A bit for each place in the shader whose texture is tiled.
pub fn tiled(frame: &Frame, material: &Material) -> u32 {
    shown(material).map(|(at, texture)| u32::from(frame.texture(texture).info().is_tiled()) << at).sum()
}

/// As `wrapped` in the shader has them.
fn wrap_modes(sampler: resident::Sampler) -> f32 {
    let number = |mode| match mode {
        wgpu::AddressMode::Repeat => 1.0,
        wgpu::AddressMode::MirrorRepeat => 2.0,
        _ => 0.0,
    };
    number(sampler.descriptor().address_mode_u) + 4.0 * number(sampler.descriptor().address_mode_v)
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
    feedback: Option<(&Feedback, &Frame)>,
) -> Bound {
    let counts_tiles = feedback.map_or(0, |(_, frame)| tiled(frame, material));
    let mut indices = [u32::MAX; 8];
    let mut slots = Vec::new();
    for ((at, texture), (feedback, _)) in shown(material).filter_map(|it| Some((it, feedback?))) {
        let slot =
            if counts_tiles >> at & 1 == 1 { feedback.insert_tiled(texture) } else { feedback.insert([texture]) };
        // Where the feedback is full, the estimate stands.
        if let Ok(slot) = slot {
            indices[at] = slot.index();
            slots.push(slot);
        }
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
            [[u[0], v[0], offset[0], used.uv_set.into()], [u[1], v[1], offset[1], wrap_modes(used.sampler)]]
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
    let tiles = material.textures().map(|used| [Binding::tile_pool(used.texture), Binding::tile_table(used.texture)]);
    let bindings =
        textures.chain([Binding::buffer(buffer.as_entire_buffer_binding())]).chain(tiles.into_iter().flatten());
    Bound { group: resources.bind(layout, (0..).zip(bindings)), counts_tiles, _slots: slots }
}
