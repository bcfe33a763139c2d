//! A small renderer that shows what the library has made resident.

mod camera;
mod draws;
mod feedback;
mod materials;
mod pipelines;
pub mod readback;

use std::collections::HashMap;

use resident::{Frame, Handle, Model, Resources};
use wgpu::util::DeviceExt as _;

pub use self::camera::{Camera, sphere};
use self::draws::Draw;
pub use self::draws::Placed;
pub use self::pipelines::vertex_layout;
use self::pipelines::{DEPTH_FORMAT, Pass, Pipelines, Product, Variant};
use crate::adapter::Gpu;

/// The renderer shades with no texture of a material extension.
pub fn model_settings() -> resident::ModelSettings {
    resident::ModelSettings::default().without_extension_textures()
}

pub struct Renderer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipelines: Pipelines,
    camera: wgpu::Buffer,
    camera_group: wgpu::BindGroup,
    material_layout: wgpu::BindGroupLayout,
    /// For each model that has appeared, its version and its materials.
    materials: HashMap<Handle<Model>, (u64, Vec<materials::Bound>)>,
    depth: Option<wgpu::TextureView>,
    counting: Option<feedback::Counting>,
}

/// A 2D texture to draw to, and then to read or copy from.
pub fn target(device: &wgpu::Device, format: wgpu::TextureFormat, [width, height]: [u32; 2]) -> wgpu::TextureView {
    let copied =
        if format.has_depth_aspect() { wgpu::TextureUsages::TEXTURE_BINDING } else { wgpu::TextureUsages::COPY_SRC };
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: Some("target"),
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | copied,
        view_formats: &[],
    });
    texture.create_view(&Default::default())
}

fn attachment(view: &wgpu::TextureView) -> Option<wgpu::RenderPassColorAttachment<'_>> {
    Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() })
}

impl Renderer {
    /// `format` is that of the targets, and sRGB.
    pub fn new(Gpu { device, queue, .. }: &Gpu, format: wgpu::TextureFormat) -> Self {
        let entries = [materials::uniform_entry(0)];
        let camera_layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let camera = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("camera"),
            size: size_of::<[[f32; 4]; 9]>() as u64,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let entries = [wgpu::BindGroupEntry { binding: 0, resource: camera.as_entire_binding() }];
        let camera_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &camera_layout,
            entries: &entries,
        });
        let material_layout = materials::layout(device);
        let pipelines = Pipelines::new(device, [camera_layout, material_layout.clone()], format);
        let (device, queue) = (device.clone(), queue.clone());
        Self {
            device,
            queue,
            pipelines,
            camera,
            camera_group,
            material_layout,
            materials: HashMap::new(),
            depth: None,
            counting: None,
        }
    }

    /// Describes the materials of the models of which the frame has another version than the last, and forgets the others'.
    pub fn adopt(&mut self, resources: &Resources, frame: &Frame, models: &[Placed]) {
        let mut known = std::mem::take(&mut self.materials);
        let feedback = self.counting.as_ref().map(|counting| &counting.feedback);
        let bind = |material| materials::bind(&self.device, resources, &self.material_layout, material, feedback);
        for (handle, model, version) in
            models.iter().filter_map(|&(it, _)| Some((it, frame.get(it)?, frame.version(it)?)))
        {
            self.materials.entry(handle).or_insert_with(|| {
                let same = known.remove(&handle).filter(|&(known, _)| known == version);
                same.unwrap_or_else(|| (version, model.materials().iter().map(bind).collect()))
            });
        }
    }

    /// Sets the camera for the next submission. Returns the draws, and a buffer with their transforms.
    fn prepare<'a>(
        &self,
        frame: &'a Frame,
        models: &[Placed],
        camera: &Camera,
        size: [u32; 2],
        [across, down]: [f32; 2],
    ) -> (Vec<Draw<'a>>, wgpu::Buffer) {
        let radius =
            models.iter().map(|&(model, _)| sphere(frame.get(model).and_then(Model::bounds)).1).fold(0.0, f64::max);
        let clip_from_eye =
            camera.clip_from_eye(size, if radius > 0.0 { (radius * 1e-3).min(0.01) as f32 } else { 0.01 });
        let uniform =
            [&clip_from_eye.to_cols_array()[..], &clip_from_eye.inverse().to_cols_array(), &[across, down, 0.0, 0.0]];
        self.queue.write_buffer(&self.camera, 0, bytemuck::cast_slice(&uniform.concat()));
        let draws = draws::visible(frame, models, camera, clip_from_eye);
        let rows: Vec<_> = draws.iter().map(|draw| draw.rows).collect();
        let (contents, usage) = (bytemuck::cast_slice(&rows), wgpu::BufferUsages::VERTEX);
        (
            draws,
            self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: Some("instances"),
                contents,
                usage,
            }),
        )
    }

    /// Each draw comes with its place in `rows`.
    fn record<'a>(
        &mut self,
        pass: &mut wgpu::RenderPass,
        product: Product,
        frame: &Frame,
        draws: impl Iterator<Item = (u32, &'a Draw<'a>)>,
        rows: &wgpu::Buffer,
    ) {
        pass.set_bind_group(0, &self.camera_group, &[]);
        for (index, draw) in draws {
            pass.set_pipeline(self.pipelines.get(product, draw.variant));
            pass.set_bind_group(1, frame.bind_group(&self.materials[&draw.model].1[draw.instance.material].group), &[]);
            pass.set_vertex_buffer(1, rows.slice(..));
            frame.mesh(draw.instance.mesh).draw(pass, index..index + 1);
        }
    }

    /// Draws adopted models, or just the sky, and submits.
    pub fn draw(
        &mut self,
        frame: &Frame,
        models: &[Placed],
        camera: &Camera,
        target: &wgpu::TextureView,
    ) -> wgpu::SubmissionIndex {
        let size = [target.texture().width(), target.texture().height()];
        let (draws, rows) = self.prepare(frame, models, camera, size, [1.0; 2]);
        self.depth.take_if(|depth| depth.texture().size() != target.texture().size());
        let depth = self.depth.get_or_insert_with(|| self::target(&self.device, DEPTH_FORMAT, size));

        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[attachment(target)],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: depth,
                depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(0.0), store: wgpu::StoreOp::Discard }),
                stencil_ops: None,
            }),
            ..Default::default()
        });
        let solid = draws.partition_point(|draw| draw.variant.pass < Pass::Backdrop);
        self.record(&mut pass, Product::Picture, frame, (0..).zip(&draws).take(solid), &rows);
        pass.set_pipeline(self.pipelines.get(Product::Picture, Variant::backdrop()));
        pass.draw(0..3, 0..1);
        self.record(&mut pass, Product::Picture, frame, (0..).zip(&draws).skip(solid), &rows);
        drop(pass);
        self.queue.submit([encoder.finish()])
    }
}
