//! Opens the device for a canvas: WebGPU, or else WebGL2.

use anyhow::{Context as _, Result};
use resident::{Budget, Config};
use wgpu::Backends;

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub backend: wgpu::Backend,
    /// Of what is drawn to.
    pub format: wgpu::TextureFormat,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
}

impl Gpu {
    pub async fn open(canvas: web_sys::HtmlCanvasElement, backends: Backends) -> Result<Self> {
        let descriptor =
            wgpu::InstanceDescriptor { backends, ..wgpu::InstanceDescriptor::new_without_display_handle() };
        let instance = wgpu::util::new_instance_with_webgpu_detection(descriptor).await;
        let surface =
            instance.create_surface(wgpu::SurfaceTarget::Canvas(canvas)).map_err(|error| anyhow::anyhow!("{error}"))?;
        let options = wgpu::RequestAdapterOptions { compatible_surface: Some(&surface), ..Default::default() };
        let adapter =
            instance.request_adapter(&options).await.ok().context("this browser has neither WebGPU nor WebGL2")?;
        let descriptor = Config::new(Budget::auto()).device_descriptor(&adapter);
        let (device, queue) = adapter.request_device(&descriptor).await.map_err(|error| anyhow::anyhow!("{error}"))?;
        device.on_uncaptured_error(std::sync::Arc::new(|error| crate::page::note(format_args!("wgpu error: {error}"))));

        let mut config = surface.get_default_config(&adapter, 0, 0).context("the adapter cannot draw to the canvas")?;
        let srgb = surface.get_capabilities(&adapter).formats.into_iter().find(wgpu::TextureFormat::is_srgb);
        // WebGPU has sRGB only as a view of the canvas, and WebGL2 has no such views.
        let format = srgb.unwrap_or(config.format.add_srgb_suffix());
        (config.format, config.view_formats) =
            srgb.map_or((config.format, vec![format]), |format| (format, Vec::new()));
        Ok(Self { device, queue, backend: adapter.get_info().backend, format, surface, config })
    }

    pub fn present(&mut self, size: [u32; 2], draw: impl FnOnce(&wgpu::TextureView)) {
        if size != [self.config.width, self.config.height] {
            [self.config.width, self.config.height] = size;
            self.surface.configure(&self.device, &self.config);
        }
        if let wgpu::CurrentSurfaceTexture::Success(texture) = self.surface.get_current_texture() {
            draw(
                &texture
                    .texture
                    .create_view(&wgpu::TextureViewDescriptor { format: Some(self.format), ..Default::default() }),
            );
            self.queue.present(texture);
        }
    }
}
