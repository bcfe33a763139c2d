//! Opens the device for a canvas: WebGPU, or else WebGL2.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use resident::{Budget, Config};
use wasm_bindgen::JsCast as _;
use wgpu::Backends;

const NO_ADAPTER: &str =
    "This browser gives neither WebGPU nor WebGL2. Turn its hardware acceleration on, or try another browser.";

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub backend: wgpu::Backend,
    /// Of what is drawn to.
    pub format: wgpu::TextureFormat,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    is_lost: Arc<AtomicBool>,
    /// wgpu does not tell when this is lost.
    webgl: Option<web_sys::WebGl2RenderingContext>,
}

impl Gpu {
    pub async fn open() -> Result<Self> {
        let canvas = crate::page::new_canvas();
        let backends =
            if crate::page::option("backend").as_deref() == Some("webgl") { Backends::GL } else { Backends::all() };
        let descriptor =
            wgpu::InstanceDescriptor { backends, ..wgpu::InstanceDescriptor::new_without_display_handle() };
        let instance = wgpu::util::new_instance_with_webgpu_detection(descriptor).await;
        let surface = instance.create_surface(wgpu::SurfaceTarget::Canvas(canvas.clone())).ok().context(NO_ADAPTER)?;
        let options = wgpu::RequestAdapterOptions { compatible_surface: Some(&surface), ..Default::default() };
        let adapter = instance.request_adapter(&options).await.ok().context(NO_ADAPTER)?;
        let descriptor = Config::new(Budget::auto()).device_descriptor(&adapter);
        let (device, queue) = adapter
            .request_device(&descriptor)
            .await
            .map_err(|error| anyhow::anyhow!("The GPU could not be opened: {error}"))?;
        device.on_uncaptured_error(Arc::new(|error| crate::page::note(format_args!("wgpu error: {error}"))));

        let mut config = surface.get_default_config(&adapter, 0, 0).context("the adapter cannot draw to the canvas")?;
        let srgb = surface.get_capabilities(&adapter).formats.into_iter().find(wgpu::TextureFormat::is_srgb);
        // WebGPU has sRGB only as a view of the canvas, and WebGL2 has no such views.
        let format = srgb.unwrap_or(config.format.add_srgb_suffix());
        (config.format, config.view_formats) =
            srgb.map_or((config.format, vec![format]), |format| (format, Vec::new()));
        let is_lost = Arc::new(AtomicBool::new(false));
        let told = is_lost.clone();
        device.set_device_lost_callback(move |_, _| told.store(true, Ordering::Relaxed));
        let backend = adapter.get_info().backend;
        let webgl = (backend == wgpu::Backend::Gl).then(|| Some(canvas.get_context("webgl2").ok()??.unchecked_into()));
        Ok(Self { device, queue, backend, format, surface, config, is_lost, webgl: webgl.flatten() })
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed) || self.webgl.as_ref().is_some_and(|context| context.is_context_lost())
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
