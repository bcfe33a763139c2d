//! A small renderer that shows what the library has made resident.

mod camera;
mod materials;
mod pipelines;
pub mod readback;

use glam::{Mat4, Vec3, Vec4};
use resident::{Asset, BindGroup, Frame, Instance, Model, Resources};
use wgpu::util::DeviceExt as _;

pub use self::camera::{Camera, sphere};
pub use self::pipelines::vertex_layout;
use self::pipelines::{DEPTH_FORMAT, Pass, Pipelines, Variant};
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
    /// One for each material of the model, once that has appeared.
    materials: Vec<BindGroup>,
    version: Option<u64>,
    depth: Option<wgpu::TextureView>,
}

struct Draw<'a> {
    instance: &'a Instance,
    variant: Variant,
    distance: f32,
    /// Of its transform, about the eye.
    rows: [[f32; 4]; 3],
}

/// A 2D texture to draw to, and to copy from.
pub fn target(device: &wgpu::Device, format: wgpu::TextureFormat, [width, height]: [u32; 2]) -> wgpu::TextureView {
    let copied = if format.has_depth_aspect() { wgpu::TextureUsages::empty() } else { wgpu::TextureUsages::COPY_SRC };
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
            size: 2 * size_of::<Mat4>() as u64,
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
            materials: Vec::new(),
            version: None,
            depth: None,
        }
    }

    /// Describes the model's materials, if the frame has another version of it than the last.
    pub fn adopt(&mut self, resources: &Resources, frame: &Frame, model: &Asset<Model>) {
        if std::mem::replace(&mut self.version, frame.version(model)) != self.version {
            let bind = |material| materials::bind(&self.device, resources, &self.material_layout, material);
            self.materials = frame.get(model).into_iter().flat_map(Model::materials).map(bind).collect();
        }
    }

    /// Draws an adopted model, or just the sky, and submits.
    pub fn draw(
        &mut self,
        frame: &Frame,
        model: Option<&Model>,
        camera: &Camera,
        target: &wgpu::TextureView,
    ) -> wgpu::SubmissionIndex {
        let size = [target.texture().width(), target.texture().height()];
        let clip_from_eye =
            camera.clip_from_eye(size, (sphere(model.and_then(Model::bounds)).1 * 1e-3).min(0.01) as f32);
        let matrices = [clip_from_eye, clip_from_eye.inverse()].map(|matrix| matrix.to_cols_array());
        self.queue.write_buffer(&self.camera, 0, bytemuck::bytes_of(&matrices));
        let draws = model.map_or(Vec::new(), |model| visible(frame, model, camera, clip_from_eye));
        let rows: Vec<_> = draws.iter().map(|draw| draw.rows).collect();
        let (contents, usage) = (bytemuck::cast_slice(&rows), wgpu::BufferUsages::VERTEX);
        let rows = self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some("instances"),
            contents,
            usage,
        });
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
        pass.set_bind_group(0, &self.camera_group, &[]);
        let backdrop_at = draws.partition_point(|draw| draw.variant.pass < Pass::Backdrop);
        for index in 0..=draws.len() {
            if index == backdrop_at {
                pass.set_pipeline(self.pipelines.get(Variant::backdrop()));
                pass.draw(0..3, 0..1);
            }
            let Some(draw) = draws.get(index) else { break };
            pass.set_pipeline(self.pipelines.get(draw.variant));
            pass.set_bind_group(1, frame.bind_group(&self.materials[draw.instance.material]), &[]);
            pass.set_vertex_buffer(1, rows.slice(..));
            frame.mesh(draw.instance.mesh).draw(&mut pass, index as u32..index as u32 + 1);
        }
        drop(pass);
        self.queue.submit([encoder.finish()])
    }
}

/// The instances in the frustum: solid ones from front to back, then blended ones from back to front.
fn visible<'a>(frame: &Frame, model: &'a Model, camera: &Camera, clip_from_eye: Mat4) -> Vec<Draw<'a>> {
    let [x, y, _, w] = [0, 1, 2, 3].map(|row| clip_from_eye.row(row));
    let from_eye = |point: Vec3| (point.as_dvec3() - camera.eye).as_vec3();
    let draw = |instance: &'a Instance| {
        let (min, max) = (from_eye(instance.bounds.min().into()), from_eye(instance.bounds.max().into()));
        let outside =
            |plane: Vec4| plane.dot(Vec3::select(plane.truncate().cmpge(Vec3::ZERO), max, min).extend(1.0)) < 0.0;
        if [w + x, w - x, w + y, w - y].into_iter().any(outside) {
            return None;
        }
        let mut transform = Mat4::from_cols_array_2d(&instance.transform);
        transform.w_axis = from_eye(transform.w_axis.truncate()).extend(1.0);
        let material = &model.materials()[instance.material];
        let variant = Variant::new(material, frame.mesh(instance.mesh).topology(), transform.determinant() < 0.0);
        let distance = (min + max).length() * if variant.pass == Pass::Blended { -1.0 } else { 1.0 };
        Some(Draw { instance, variant, distance, rows: [0, 1, 2].map(|row| transform.row(row).into()) })
    };
    let mut draws: Vec<_> = model.instances().iter().filter_map(draw).collect();
    draws.sort_by(|a, b| a.variant.pass.cmp(&b.variant.pass).then(a.distance.total_cmp(&b.distance)));
    draws
}
