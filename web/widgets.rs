//! egui on the canvas.

use crate::adapter::Gpu;
use crate::page;

pub struct Widgets {
    context: egui::Context,
    painter: egui_wgpu::Renderer,
    shapes: Vec<egui::ClippedPrimitive>,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Widgets {
    pub fn new(gpu: &Gpu) -> Self {
        let context = egui::Context::default();
        context.set_theme(egui::Theme::Dark);
        let painter = egui_wgpu::Renderer::new(&gpu.device, gpu.format, Default::default());
        Self { context, painter, shapes: Vec::new(), device: gpu.device.clone(), queue: gpu.queue.clone() }
    }

    /// `size` is in pixels.
    pub fn run(&mut self, events: Vec<egui::Event>, [width, height]: [u32; 2], show: impl FnMut(&mut egui::Ui)) {
        let scale = page::pixels_per_point() as f32;
        let mut input = egui::RawInput {
            events,
            screen_rect: Some(egui::Rect::from_min_size(
                egui::Pos2::ZERO,
                egui::vec2(width as f32, height as f32) / scale,
            )),
            time: Some(page::milliseconds() / 1e3),
            ..Default::default()
        };
        input.viewports.entry(egui::ViewportId::ROOT).or_default().native_pixels_per_point = Some(scale);
        let mut output = self.context.run_ui(input, show);
        for (id, deltas) in output.textures_delta.set.drain() {
            for delta in deltas.iter() {
                self.painter.update_texture(&self.device, &self.queue, id, delta);
            }
        }
        for id in output.textures_delta.free.drain() {
            self.painter.free_texture(&id);
        }
        self.shapes = self.context.tessellate(output.shapes, output.pixels_per_point);
    }

    /// Over what the target has.
    pub fn paint(&mut self, view: &wgpu::TextureView) {
        if self.shapes.is_empty() {
            return;
        }
        let size_in_pixels = [view.texture().width(), view.texture().height()];
        let screen = egui_wgpu::ScreenDescriptor { size_in_pixels, pixels_per_point: self.context.pixels_per_point() };
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let copies = self.painter.update_buffers(&self.device, &self.queue, &mut encoder, &self.shapes, &screen);
        let ops = wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store };
        let color_attachments =
            &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
        let pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        self.painter.render(&mut pass.forget_lifetime(), &self.shapes, &screen);
        self.queue.submit(copies.into_iter().chain([encoder.finish()]));
    }
}
