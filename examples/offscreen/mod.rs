//! What the examples have in place of a window: plain wgpu, on the device that the library asks for.

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const SIZE: [u32; 2] = [640, 360];
pub const COLOR: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
pub const DEPTH: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;

#[derive(Clone)]
pub struct Screen {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub color: wgpu::TextureView,
    pub depth: wgpu::TextureView,
}

pub fn target(device: &wgpu::Device, format: wgpu::TextureFormat, [width, height]: [u32; 2]) -> wgpu::TextureView {
    use wgpu::TextureUsages as Usages;
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: Usages::RENDER_ATTACHMENT | if format == DEPTH { Usages::TEXTURE_BINDING } else { Usages::COPY_SRC },
        view_formats: &[],
    });
    texture.create_view(&Default::default())
}

impl Screen {
    #[allow(dead_code, reason = "an example that needs features does not call it")]
    pub fn open(config: &resident::Config) -> Result<Self> {
        Self::open_with(config, wgpu::Features::default())
    }

    /// With the features that the renderer's own shaders need.
    pub fn open_with(config: &resident::Config, required_features: wgpu::Features) -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let usual = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let mut adapters =
            [usual].into_iter().chain(pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all())));
        let adapter = adapters.find(|adapter| adapter.features().contains(required_features));
        let adapter = adapter.ok_or_else(|| format!("no adapter has {}", required_features))?;
        let mut descriptor = config.device_descriptor(&adapter);
        descriptor.required_features |= required_features;
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        let [color, depth] = [COLOR, DEPTH].map(|format| target(&device, format, SIZE));
        Ok(Self { device, queue, color, depth })
    }

    /// A pipeline from a shader's only vertex and fragment functions.
    pub fn pipeline(
        &self,
        shader: &str,
        layout: Option<&wgpu::PipelineLayout>,
        buffers: &[Option<wgpu::VertexBufferLayout>],
        depth_compare: wgpu::CompareFunction,
    ) -> wgpu::RenderPipeline {
        let source = wgpu::ShaderSource::Wgsl(shader.into());
        let module = &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let options = wgpu::PipelineCompilationOptions::default;
        let targets = &[Some(COLOR.into())];
        let fragment = wgpu::FragmentState { module, entry_point: None, compilation_options: options(), targets };
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout,
            vertex: wgpu::VertexState { module, entry_point: None, compilation_options: options(), buffers },
            fragment: shader.contains("@fragment").then_some(fragment),
            primitive: Default::default(),
            depth_stencil: Some(wgpu::DepthStencilState {
                format: DEPTH,
                depth_write_enabled: Some(true),
                depth_compare: Some(depth_compare),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        })
    }

    /// A pass that clears the screen, with `far` as the depth.
    pub fn pass<'a>(&self, encoder: &'a mut wgpu::CommandEncoder, far: f32) -> wgpu::RenderPass<'a> {
        let sky = wgpu::LoadOp::Clear(wgpu::Color { r: 0.3, g: 0.5, b: 0.8, a: 1.0 });
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &self.color,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations { load: sky, store: wgpu::StoreOp::Store },
            })],
            depth_stencil_attachment: cleared(&self.depth, far),
            ..Default::default()
        })
    }

    pub fn screenshot(&self) -> Result<image::RgbaImage> {
        let [width, height] = SIZE;
        let buffer = &self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: (width * height * 4).into(),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(width * 4), ..Default::default() };
        let texture = self.color.texture();
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let into = wgpu::TexelCopyBufferInfo { buffer, layout };
        encoder.copy_texture_to_buffer(texture.as_image_copy(), into, texture.size());
        self.queue.submit([encoder.finish()]);
        buffer.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(image::RgbaImage::from_raw(width, height, buffer.get_mapped_range(..)?.to_vec()).ok_or("too few pixels")?)
    }
}

pub fn cleared(view: &wgpu::TextureView, far: f32) -> Option<wgpu::RenderPassDepthStencilAttachment<'_>> {
    let depth_ops = Some(wgpu::Operations { load: wgpu::LoadOp::Clear(far), store: wgpu::StoreOp::Store });
    Some(wgpu::RenderPassDepthStencilAttachment { view, depth_ops, stencil_ops: None })
}
