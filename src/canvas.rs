//! A picture that is drawn on the GPU and read back, so that any painter of egui can show it.

use std::sync::{Arc, OnceLock};

use egui::{ColorImage, TextureHandle, TextureOptions};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

struct Coming<S> {
    subject: S,
    size: [u32; 2],
    buffer: wgpu::Buffer,
    is_mapped: Arc<OnceLock<bool>>,
}

/// One picture, and the next while that is on its way. `S` is all that decides what one shows.
pub(crate) struct Canvas<S> {
    shown: Option<(S, TextureHandle)>,
    coming: Option<Coming<S>>,
}

impl<S> Default for Canvas<S> {
    fn default() -> Self {
        Self { shown: None, coming: None }
    }
}

impl<S: PartialEq> Canvas<S> {
    pub fn shown(&self) -> Option<(&S, egui::TextureId)> {
        self.shown.as_ref().map(|(subject, texture)| (subject, texture.id()))
    }

    /// Brings it nearer to showing this. `prepare` gives what draws that in one triangle.
    pub fn update(
        &mut self,
        context: &egui::Context,
        gpu: &(wgpu::Device, wgpu::Queue),
        (subject, size): (S, [u32; 2]),
        prepare: impl FnOnce() -> Option<(wgpu::RenderPipeline, wgpu::BindGroup)>,
    ) {
        self.receive(context);
        if self.coming.is_none() && self.shown.as_ref().is_none_or(|(shown, _)| *shown != subject) {
            self.coming = prepare().map(|(pipeline, group)| {
                let buffer = draw(gpu, &pipeline, &group, size);
                let is_mapped = Arc::new(OnceLock::new());
                let told = is_mapped.clone();
                buffer.map_async(wgpu::MapMode::Read, .., move |result| _ = told.set(result.is_ok()));
                Coming { subject, size, buffer, is_mapped }
            });
        }
        if self.coming.is_some() {
            // The host may paint on another device, and then submits nothing that would bring the picture back.
            _ = gpu.0.poll(wgpu::PollType::Poll);
            context.request_repaint();
        }
    }

    fn receive(&mut self, context: &egui::Context) {
        let Some(Coming { subject, size, buffer, is_mapped }) = self.coming.take_if(|it| it.is_mapped.get().is_some())
        else {
            return;
        };
        let Some(Ok(padded)) = (is_mapped.get() == Some(&true)).then(|| buffer.get_mapped_range(..)) else { return };
        let [width, height] = size.map(|side| side as usize);
        let pixels = padded.chunks(padded.len() / height).map(|row| &row[..4 * width]).collect::<Vec<_>>().concat();
        let image = ColorImage::from_rgba_premultiplied([width, height], &pixels);
        self.shown = Some((subject, context.load_texture("resident", image, TextureOptions::NEAREST)));
    }
}

fn draw(
    (device, queue): &(wgpu::Device, wgpu::Queue),
    pipeline: &wgpu::RenderPipeline,
    group: &wgpu::BindGroup,
    [width, height]: [u32; 2],
) -> wgpu::Buffer {
    let label = Some("canvas");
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
    pass.set_bind_group(0, group, &[]);
    pass.draw(0..3, 0..1);
    drop(pass);
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
    encoder.copy_texture_to_buffer(
        target.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
        target.size(),
    );
    queue.submit([encoder.finish()]);
    buffer
}

/// From a shader's only vertex and fragment functions, which give colours in sRGB.
pub(crate) fn pipeline(
    device: &wgpu::Device,
    source: String,
    entries: &[wgpu::BindGroupLayoutEntry],
) -> wgpu::RenderPipeline {
    let label = Some("canvas");
    let module = &device
        .create_shader_module(wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) });
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
    let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
    let entry_point = None;
    let targets = &[Some(FORMAT.into())];
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layout)),
        vertex: wgpu::VertexState { module, entry_point, compilation_options: Default::default(), buffers: &[] },
        fragment: Some(wgpu::FragmentState { module, entry_point, compilation_options: Default::default(), targets }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
