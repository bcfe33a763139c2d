//! A device, and ways to see what is on it. A wgpu error panics, as it does by default.

use wgpu::{Backends, Features};

#[derive(Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl Gpu {
    /// The usual adapter, or the one that `WGPU_BACKEND` and `WGPU_ADAPTER_NAME` choose, with BC.
    pub fn new() -> Self {
        Self::with(Features::TEXTURE_COMPRESSION_BC)
    }

    /// Validates, and does nothing. For tests of many assets, or of many managers.
    pub fn noop() -> Self {
        let (device, queue) = wgpu::Device::noop(&Default::default());
        Self { device, queue }
    }

    pub fn swiftshader() -> Self {
        Self::swiftshader_with(Features::empty())
    }

    pub fn swiftshader_with(features: Features) -> Self {
        Self::open_where(Backends::VULKAN, features, |limits| limits, |name| name.contains("SwiftShader"))
    }

    /// A device of the first Vulkan adapter, with BC and such an allocator.
    pub fn with_hints(memory_hints: wgpu::MemoryHints) -> Self {
        let descriptor = wgpu::InstanceDescriptor {
            backends: Backends::VULKAN,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        let adapter = pollster::block_on(wgpu::Instance::new(descriptor).request_adapter(&Default::default())).unwrap();
        let required_features = Features::TEXTURE_COMPRESSION_BC;
        let descriptor = wgpu::DeviceDescriptor { required_features, memory_hints, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        Self { device, queue }
    }

    pub fn with(features: Features) -> Self {
        let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
        Self::open_where(
            Backends::from_env().unwrap_or_default(),
            features,
            |it| it,
            |name| name.to_lowercase().contains(&wanted),
        )
    }

    pub fn open(backends: Backends, features: Features, limits: impl FnOnce(wgpu::Limits) -> wgpu::Limits) -> Self {
        Self::open_where(backends, features, limits, |_| true)
    }

    fn open_where(
        backends: Backends,
        features: Features,
        limits: impl FnOnce(wgpu::Limits) -> wgpu::Limits,
        is_named: impl Fn(&str) -> bool,
    ) -> Self {
        // Two threads that initialise Mesa at once can crash it.
        static OPENING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _alone = OPENING.lock();
        let descriptor =
            wgpu::InstanceDescriptor { backends, ..wgpu::InstanceDescriptor::new_without_display_handle() };
        let instance = wgpu::Instance::new(descriptor);
        let mut adapters = pollster::block_on(instance.enumerate_adapters(backends));
        // SwiftShader is there for the features that the others lack.
        adapters
            .sort_by_key(|it| (it.get_info().backend == wgpu::Backend::Gl, it.get_info().name.contains("SwiftShader")));
        let adapter = adapters
            .into_iter()
            .find(|adapter| adapter.features().contains(features) && is_named(&adapter.get_info().name));
        let adapter =
            adapter.unwrap_or_else(|| panic!("this test needs an adapter with {features}; scripts/test installs one"));
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: features,
            required_limits: limits(adapter.limits()),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }))
        .unwrap();
        Self { device, queue }
    }

    pub fn wait(&self) {
        // GL ends a wait after two seconds.
        assert!((0..60).any(|_| self.device.poll(wgpu::PollType::wait_indefinitely()).is_ok()));
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub fn texture(&self, side: u32, usage: wgpu::TextureUsages) -> wgpu::Texture {
        self.device.create_texture(&Self::descriptor(side, usage))
    }

    pub fn descriptor(side: u32, usage: wgpu::TextureUsages) -> wgpu::TextureDescriptor<'static> {
        let size = wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 };
        let format = wgpu::TextureFormat::Rgba8Unorm;
        resident::internal::compat::texture(
            Some("host texture"),
            wgpu::TextureViewDimension::D2,
            (size, 1),
            format,
            usage,
        )
    }

    /// Submits what `record` copies into a buffer, and returns what waits for the bytes.
    pub fn start_read(
        &self,
        size: u64,
        record: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Box<dyn FnOnce() -> Vec<u8>> {
        let buffer = self.buffer(size, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder, &buffer);
        resident::internal::compat::submit(&self.queue, [encoder.finish()]);
        let gpu = self.clone();
        Box::new(move || {
            let (sender, mapped) = std::sync::mpsc::channel();
            buffer.map_async(wgpu::MapMode::Read, .., move |result| sender.send(result).unwrap());
            gpu.wait();
            mapped.recv().unwrap().unwrap();
            buffer.get_mapped_range(..).unwrap().to_vec()
        })
    }

    pub fn read<T: bytemuck::Pod>(&self, slice: wgpu::BufferSlice) -> Vec<T> {
        let bytes = self.start_read(slice.size(), |encoder, into| {
            encoder.copy_buffer_to_buffer(slice.buffer(), slice.offset(), into, 0, slice.size());
        });
        bytes().chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    /// The bytes of every layer of a level, without padding.
    pub fn level(&self, texture: &wgpu::Texture, mip_level: u32) -> Vec<u8> {
        let format = texture.format();
        let size = texture.size().mip_level_size(mip_level, texture.dimension()).physical_size(format);
        let row = size.width / format.block_dimensions().0 * format.block_copy_size(None).unwrap();
        let pitch = row.next_multiple_of(256);
        let rows = size.height / format.block_dimensions().1;
        let padded = self.start_read((pitch * rows * size.depth_or_array_layers).into(), |encoder, buffer| {
            let layout =
                wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(pitch), rows_per_image: Some(rows) };
            let from = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
            encoder.copy_texture_to_buffer(from, wgpu::TexelCopyBufferInfo { buffer, layout }, size);
        });
        padded().chunks(pitch as usize).flat_map(|line| &line[..row as usize]).copied().collect()
    }

    /// A pipeline that evaluates a WGSL expression of `i` for each of many `i`. The declarations are in group 0.
    pub fn probe(&self, declarations: &str, expression: &str) -> wgpu::ComputePipeline {
        self.probe_with(None, declarations, expression)
    }

    /// A probe with a layout for group 0. wgpu cannot derive one for an array.
    pub fn probe_with(
        &self,
        layout: Option<&wgpu::BindGroupLayout>,
        declarations: &str,
        expression: &str,
    ) -> wgpu::ComputePipeline {
        let layout = layout.map(|layout| {
            let ty = wgpu::BufferBindingType::Storage { read_only: false };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            let results = self.layout(wgpu::BindGroupLayoutEntry {
                binding: 0,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            });
            let bind_group_layouts = &[Some(layout), Some(&results)];
            self.device
                .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor { bind_group_layouts, ..Default::default() })
        });
        let source = format!(
            "{declarations}
            @group(1) @binding(0) var<storage, read_write> results: array<vec4f>;
            @compute @workgroup_size(128) fn main(@builtin(global_invocation_id) id: vec3u) {{
                let i = id.x;
                if i < arrayLength(&results) {{ results[i] = vec4f({expression}); }}
            }}"
        );
        let source = wgpu::ShaderSource::Wgsl(source.into());
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: layout.as_ref(),
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        })
    }

    pub fn evaluate(&self, probe: &wgpu::ComputePipeline, group: &wgpu::BindGroup, count: u32) -> Vec<[f32; 4]> {
        let results = self.buffer(16 * u64::from(count), wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(probe);
        pass.set_bind_group(0, group, &[]);
        pass.set_bind_group(1, &self.group(&probe.get_bind_group_layout(1), &[results.as_entire_binding()]), &[]);
        pass.dispatch_workgroups(count.div_ceil(128), 1, 1);
        drop(pass);
        resident::internal::compat::submit(&self.queue, [encoder.finish()]);
        self.read(results.slice(..))
    }

    pub fn layout(&self, entry: wgpu::BindGroupLayoutEntry) -> wgpu::BindGroupLayout {
        self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &[entry] })
    }

    pub fn group(&self, layout: &wgpu::BindGroupLayout, resources: &[wgpu::BindingResource]) -> wgpu::BindGroup {
        let entries = (0..).zip(resources).map(|(binding, it)| wgpu::BindGroupEntry { binding, resource: it.clone() });
        let entries = &entries.collect::<Vec<_>>();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }

    /// What a shader reads from the first texel of each level of a 2D view, as bytes.
    pub fn first_texels(&self, view: &wgpu::TextureView) -> Vec<[u8; 4]> {
        let values =
            self.draw(view, [view.texture().mip_level_count(), 1], "2d", "textureLoad(t, vec2u(0), i32(at.x))");
        values.as_chunks().0.iter().map(|texel: &[f32; 4]| texel.map(|value| (value * 255.0).round() as u8)).collect()
    }

    /// What a shader reads from the first level of a 2D view.
    pub fn texels(&self, view: &wgpu::TextureView, size: [u32; 2]) -> Vec<f32> {
        self.draw(view, size, "2d", "textureLoad(t, vec2u(at.xy), 0)")
    }

    /// `read` is an expression of the pixel `at`, the texture `t` and the sampler `nearest`.
    ///
    /// By a fragment shader: WebGL2 has no other, and in SwiftShader's compute shaders compressed textures are black.
    pub fn draw(&self, view: &wgpu::TextureView, [width, height]: [u32; 2], shape: &str, read: &str) -> Vec<f32> {
        let source = "@group(0) @binding(0) var t: texture_SHAPE<f32>;
            @group(0) @binding(1) var nearest: sampler;
            @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
                return vec4f(f32(i / 2) * 4 - 1, f32(i % 2) * 4 - 1, 0, 1);
            }
            @fragment fn texel(@builtin(position) at: vec4f) -> @location(0) vec4u {
                _ = nearest;
                return bitcast<vec4u>(READ);
            }"
        .replace("SHAPE", shape)
        .replace("READ", read);
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let format = wgpu::TextureFormat::Rgba32Uint;
        let module = &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let entry_point = None;
        let targets = &[Some(format.into())];
        let pipeline = self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState { module, entry_point, compilation_options: Default::default(), buffers: &[] },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point,
                compilation_options: Default::default(),
                targets,
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let target = self.device.create_texture(&wgpu::TextureDescriptor {
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            format,
            ..Self::descriptor(1, wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC)
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let color_attachments = &[Some(wgpu::RenderPassColorAttachment {
            view: &target.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        })];
        let mut pass =
            encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        pass.set_pipeline(&pipeline);
        let sampler = self.device.create_sampler(&Default::default());
        let group = self.group(
            &pipeline.get_bind_group_layout(0),
            &[wgpu::BindingResource::TextureView(view), wgpu::BindingResource::Sampler(&sampler)],
        );
        pass.set_bind_group(0, &group, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        resident::internal::compat::submit(&self.queue, [encoder.finish()]);
        self.level(&target, 0).as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }

    pub fn is_destroyed(&self, texture: &wgpu::Texture) -> bool {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let _view = texture.create_view(&Default::default());
        pollster::block_on(scope.pop()).is_some()
    }

    /// What wgpu's allocator holds under the names that `counts` accepts.
    pub fn allocated(&self, counts: impl Fn(&str) -> bool) -> u64 {
        let report = self.device.generate_allocator_report().expect("this back end has an allocator report");
        report.allocations.iter().filter(|it| counts(&it.name)).map(|it| it.size).sum()
    }

    /// The allocator's figure for the library's textures and geometry.
    pub fn allocated_on_device(&self) -> u64 {
        self.allocated(|name| name.starts_with("resident ") && name != "resident staging")
    }
}
