//! The window: its surface, and egui on it.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use wgpu::CurrentSurfaceTexture;
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use crate::Global;
use crate::adapter::Gpu;

pub struct Screen {
    pub input: egui_winit::State,
    painter: egui_wgpu::Renderer,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    instance: wgpu::Instance,
    pub gpu: Gpu,
    pub window: Arc<Window>,
}

impl Screen {
    pub fn open(event_loop: &ActiveEventLoop, global: &Global, budget: resident::Budget) -> Result<Self> {
        let attributes = Window::default_attributes().with_title("resident");
        let window =
            Arc::new(event_loop.create_window(attributes.with_inner_size(winit::dpi::LogicalSize::new(1280, 720)))?);
        let display = Box::new(event_loop.owned_display_handle());
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_with_display_handle_from_env(display));
        let surface = instance.create_surface(window.clone())?;
        let gpu = Gpu::new(&instance, Some(&surface), &global.without, budget)?;
        let mut config =
            surface.get_default_config(&gpu.adapter, 0, 0).context("the adapter cannot draw to this window")?;
        let srgb = surface.get_capabilities(&gpu.adapter).formats.into_iter().find(wgpu::TextureFormat::is_srgb);
        config.format = srgb.context("the window has no sRGB format")?;
        config.present_mode = wgpu::PresentMode::AutoVsync;

        let context = egui::Context::default();
        let longest = gpu.device.limits().max_texture_dimension_2d as usize;
        context.set_theme(egui::Theme::Dark);
        context.global_style_mut(|style| {
            style.visuals.widgets.noninteractive.fg_stroke.color = egui::Color32::from_gray(200)
        });
        let scale = Some(window.scale_factor() as f32);
        let input = egui_winit::State::new(context, egui::ViewportId::ROOT, &window, scale, None, Some(longest));
        let options = egui_wgpu::RendererOptions { dithering: false, ..Default::default() };
        let painter = egui_wgpu::Renderer::new(&gpu.device, config.format, options);
        window.request_redraw();
        Ok(Self { input, painter, surface, config, instance, gpu, window })
    }

    /// What to draw to. There is nothing while the window is minimised or hidden, or its surface is being made again.
    pub fn acquire(&mut self) -> Result<Option<wgpu::SurfaceTexture>> {
        let longest = self.gpu.device.limits().max_texture_dimension_2d;
        let size = <[u32; 2]>::from(self.window.inner_size()).map(|side| side.min(longest));
        if size.contains(&0) || self.window.is_minimized() == Some(true) {
            return Ok(None);
        }
        if size != [self.config.width, self.config.height] {
            [self.config.width, self.config.height] = size;
            self.surface.configure(&self.gpu.device, &self.config);
        }
        match self.surface.get_current_texture() {
            CurrentSurfaceTexture::Success(texture) | CurrentSurfaceTexture::Suboptimal(texture) => {
                return Ok(Some(texture));
            }
            CurrentSurfaceTexture::Timeout | CurrentSurfaceTexture::Occluded => return Ok(None),
            CurrentSurfaceTexture::Lost => self.surface = self.instance.create_surface(self.window.clone())?,
            _ => {}
        }
        self.config.width = 0;
        Ok(None)
    }

    /// Calls `draw` for what lies under the widgets, which returns whether it drew anything, and then presents.
    pub fn show(
        &mut self,
        texture: wgpu::SurfaceTexture,
        mut draw: impl FnMut(&mut egui::Ui, &wgpu::TextureView) -> bool,
    ) {
        let context = self.input.egui_ctx().clone();
        let Gpu { device, queue, .. } = &self.gpu;
        let view = &texture.texture.create_view(&Default::default());
        let mut is_drawn = false;
        let mut output = context.run_ui(self.input.take_egui_input(&self.window), |ui| is_drawn |= draw(ui, view));
        self.input.handle_platform_output(&self.window, output.platform_output);
        for (id, deltas) in output.textures_delta.set.drain() {
            for delta in deltas.iter() {
                self.painter.update_texture(device, queue, id, delta);
            }
        }
        let shapes = context.tessellate(output.shapes, output.pixels_per_point);
        let pixels_per_point = output.pixels_per_point;
        let screen =
            egui_wgpu::ScreenDescriptor { size_in_pixels: [self.config.width, self.config.height], pixels_per_point };
        let mut encoder = device.create_command_encoder(&Default::default());
        let copies = self.painter.update_buffers(device, queue, &mut encoder, &shapes, &screen);
        let load = if is_drawn { wgpu::LoadOp::Load } else { wgpu::LoadOp::Clear(wgpu::Color::BLACK) };
        let ops = wgpu::Operations { load, store: wgpu::StoreOp::Store };
        let color_attachments =
            &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
        let pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        self.painter.render(&mut pass.forget_lifetime(), &shapes, &screen);
        let submission_index = Some(queue.submit(copies.into_iter().chain([encoder.finish()])));
        for id in output.textures_delta.free.drain() {
            self.painter.free_texture(&id);
        }
        self.window.pre_present_notify();
        queue.present(texture);
        // lavapipe would make the next submission, which is the library's, wait for the drawing.
        if self.gpu.is_software() {
            let _ = device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        }
    }
}
