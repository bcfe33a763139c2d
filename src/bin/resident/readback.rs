//! Brings pixels and vertices back from the GPU.

use std::path::Path;

use anyhow::{Context as _, Result};
use resident::Frame;
use resident::internal::compat::Format as _;
use resident_viewer::{Camera, Mode, Placed, Renderer};
use wgpu::TextureFormat;

use crate::adapter::Gpu;

fn read(gpu: &Gpu, size: u64, record: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer)) -> Result<Vec<u8>> {
    let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
    let buffer = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("readback"),
        size,
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    record(&mut encoder, &buffer);
    gpu.queue.submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    gpu.wait()?;
    Ok(buffer.get_mapped_range(..).context("the GPU's result could not be read")?.to_vec())
}

pub fn slice(gpu: &Gpu, slice: wgpu::BufferSlice) -> Result<Vec<u8>> {
    read(gpu, slice.size(), |encoder, into| {
        encoder.copy_buffer_to_buffer(slice.buffer(), slice.offset(), into, 0, slice.size())
    })
}

/// Of an 8-bit RGBA target.
pub fn pixels(gpu: &Gpu, target: &wgpu::TextureView) -> Result<image::RgbaImage> {
    let texture = target.texture();
    let row_bytes = target.texture().width() * 4;
    let pitch = row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let padded = read(gpu, u64::from(pitch) * u64::from(texture.height()), |encoder, buffer| {
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer, layout },
            texture.size(),
        );
    })?;
    let pixels = padded.chunks(pitch as usize).map(|row| &row[..row_bytes as usize]).collect::<Vec<_>>().concat();
    image::RgbaImage::from_raw(texture.width(), texture.height(), pixels).context("the GPU gave too few pixels")
}

pub fn save_png(gpu: &Gpu, target: &wgpu::TextureView, file: &Path) -> Result<()> {
    pixels(gpu, target)?
        .save_with_format(file, image::ImageFormat::Png)
        .with_context(|| format!("{} could not be written", file.display()))
}

/// Draws what a shader reads from the first layer of a level to an 8-bit target, encoded again if it is sRGB.
pub fn copy_level(Gpu { device, queue, .. }: &Gpu, texture: &wgpu::Texture, level: u32) -> wgpu::TextureView {
    let (binding, entry_point, dimension, array_layer_count) = match texture.dimension() {
        wgpu::TextureDimension::D3 => (1, "from_volume", wgpu::TextureViewDimension::D3, None),
        _ => (0, "from_flat", wgpu::TextureViewDimension::D2, Some(1)),
    };
    let source = texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(dimension),
        base_mip_level: level,
        mip_level_count: Some(1),
        array_layer_count,
        ..Default::default()
    });
    let format = if texture.format().in_srgb() { TextureFormat::Rgba8UnormSrgb } else { TextureFormat::Rgba8Unorm };
    let size = texture.size().mip_level_size(level, texture.dimension());
    let target = resident_viewer::target(device, format, [size.width, size.height]);

    let module = &device.create_shader_module(wgpu::include_wgsl!("copy_level.wgsl"));
    let entry_point = Some(entry_point);
    let targets = &[Some(format.into())];
    let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: entry_point,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, compilation_options: Default::default(), buffers: &[] },
        fragment: Some(wgpu::FragmentState { module, entry_point, compilation_options: Default::default(), targets }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let layout = &pipeline.get_bind_group_layout(0);
    let entries = &[wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::TextureView(&source) }];
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[resident_viewer::attachment(&target)],
        ..Default::default()
    });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }), &[]);
    pass.draw(0..3, 0..1);
    drop(pass);
    queue.submit([encoder.finish()]);
    target
}

/// Draws the shaded picture and that of its shortfall.
pub fn shoot(
    gpu: &Gpu,
    renderer: &mut Renderer,
    frame: &Frame,
    models: &[Placed],
    camera: &Camera,
    target: &wgpu::TextureView,
) -> Result<Vec<image::RgbaImage>> {
    let own_mode = renderer.mode;
    let size = [target.texture().width(), target.texture().height()];
    let shots = [Mode::Shaded, Mode::Shortfall].map(|mode| {
        renderer.mode = mode;
        renderer.draw(frame, models, camera, target, size);
        pixels(gpu, target)
    });
    renderer.mode = own_mode;
    shots.into_iter().collect()
}
