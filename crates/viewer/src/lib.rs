//! A small renderer that shows what the library has made resident, for the command and the browser demo.

#![forbid(unsafe_code)]

// It uses only what a user can.
extern crate resident_runtime as resident;

mod camera;
mod draws;
mod feedback;
pub mod flight_path;
pub mod map;
mod materials;
mod modes;
#[cfg(feature = "egui")]
mod pilot;
mod pipelines;
mod posing;
mod scene;

use std::collections::HashMap;

use resident::wgpu::util::DeviceExt as _;
use resident::{Frame, Handle, Model, Resources, wgpu};

pub use self::camera::{Camera, sphere};
use self::draws::Draw;
pub use self::draws::Placed;
pub use self::modes::Mode;
#[cfg(feature = "egui")]
pub use self::pilot::Pilot;
pub use self::pipelines::vertex_layout;
use self::pipelines::{DEPTH_FORMAT, Pass, Pipelines, Product, Variant};
use self::posing::Posed;
pub use self::posing::pose_at;
pub use self::scene::{Loading, Scene, model_settings};

/// Of the targets that are read back.
pub const SHOT_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;

/// lavapipe holds about 150 KB for each draw until its submission is done, so it gets no more than these at a time.
const SOFTWARE_DRAWS: usize = 64;

/// For each model that is posed: its version and pose, and its instances in that.
type Poses = HashMap<Handle<Model>, ((u64, resident::Pose), Vec<Option<Posed>>)>;

pub struct Renderer {
    pub mode: Mode,
    /// The time of the animations, from the next [`adopt`](Self::adopt) on.
    pub seconds: f64,
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipelines: Pipelines,
    camera: wgpu::Buffer,
    camera_group: wgpu::BindGroup,
    material_layout: wgpu::BindGroupLayout,
    /// For each model that has appeared, its version and its materials.
    materials: HashMap<Handle<Model>, (u64, Vec<materials::Bound>)>,
    poses: Poses,
    depth: Option<wgpu::TextureView>,
    counting: Option<feedback::Counting>,
}

/// A 2D texture to draw to, and then to read or copy from.
pub fn target(device: &wgpu::Device, format: wgpu::TextureFormat, [width, height]: [u32; 2]) -> wgpu::TextureView {
    let copied =
        if format.has_depth_aspect() { wgpu::TextureUsages::TEXTURE_BINDING } else { wgpu::TextureUsages::COPY_SRC };
    let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
    let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | copied;
    let texture = device.create_texture(&resident::internal::compat::texture(
        Some("target"),
        wgpu::TextureViewDimension::D2,
        (size, 1),
        format,
        usage,
    ));
    texture.create_view(&Default::default())
}

/// Clears `view` and keeps what is drawn.
pub fn attachment(view: &wgpu::TextureView) -> Option<wgpu::RenderPassColorAttachment<'_>> {
    Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() })
}

impl Renderer {
    /// `format` is that of the targets, and sRGB.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, format: wgpu::TextureFormat) -> Self {
        let entries = [materials::uniform_entry(0)];
        let camera_layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let camera = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("camera"),
            size: size_of::<[[f32; 4]; 17]>() as u64,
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
        let device = device.clone();
        let queue = queue.clone();
        Self {
            mode: Mode::Shaded,
            device,
            queue,
            pipelines,
            camera,
            camera_group,
            material_layout,
            materials: HashMap::new(),
            seconds: 0.0,
            poses: Poses::new(),
            depth: None,
            counting: None,
        }
    }

    /// Describes the materials of the models of which the frame has another version than the last, and forgets the others'.
    /// It poses those that are animated.
    pub fn adopt(&mut self, resources: &Resources, frame: &Frame, models: &[Placed]) {
        let mut known = std::mem::take(&mut self.materials);
        let mut known_poses = std::mem::take(&mut self.poses);
        let feedback = self.counting.as_ref().map(|counting| &counting.feedback);
        let bind = |material| {
            let feedback = feedback.map(|feedback| (feedback, frame));
            materials::bind(&self.device, resources, &self.material_layout, material, feedback)
        };
        for (handle, model, version) in
            models.iter().filter_map(|&(it, _)| Some((it, frame.get(it)?, frame.version(it)?)))
        {
            if !self.poses.contains_key(&handle)
                && let Some(pose) = pose_at(frame, model, self.seconds)
            {
                let state = (version, pose);
                let same = known_poses.remove(&handle).filter(|(known, _)| *known == state);
                let instances = same.map_or_else(|| posing::instances(&self.device, frame, model, &state.1), |it| it.1);
                self.poses.insert(handle, (state, instances));
            }
            self.materials.entry(handle).or_insert_with(|| {
                let counts_rightly = |all: &[materials::Bound]| {
                    feedback.is_none()
                        || all
                            .iter()
                            .zip(model.materials())
                            .all(|(it, material)| it.counts_tiles == materials::tiled(frame, material))
                };
                let same = known.remove(&handle).filter(|(known, all)| *known == version && counts_rightly(all));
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
        let near = if radius > 0.0 { (radius * 1e-3).min(0.01) } else { 0.01 };
        // A huge image is looked at from very close.
        let near = near.min(camera.eye.distance(camera.target) / 4.0).max(near * 1e-3);
        let clip_from_eye = camera.clip_from_eye(size, near as f32);
        let uniform =
            [&clip_from_eye.to_cols_array()[..], &clip_from_eye.inverse().to_cols_array(), &[across, down, 0.0, 0.0]];
        let uniform = [uniform.concat(), self.mode.palette().concat()].concat();
        self.queue.write_buffer(&self.camera, 0, bytemuck::cast_slice(&uniform));
        let draws = draws::visible(frame, models, &self.poses, camera, clip_from_eye);
        let rows: Vec<_> = draws.iter().map(|draw| draw.attributes).collect();
        let contents = bytemuck::cast_slice(&rows);
        let usage = wgpu::BufferUsages::VERTEX;
        (
            draws,
            self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: Some("instances"),
                contents,
                usage,
            }),
        )
    }

    /// `first` is the place of the first draw in `rows`.
    fn record(
        &mut self,
        pass: &mut wgpu::RenderPass,
        product: Product,
        frame: &Frame,
        (draws, mut first): (&[Draw], u32),
        rows: &wgpu::Buffer,
    ) {
        pass.set_bind_group(0, &self.camera_group, &[]);
        for batch in draws.chunk_by(|a, b| a.batch() == b.batch()) {
            let draw = &batch[0];
            let end = first + batch.len() as u32;
            pass.set_pipeline(self.pipelines.get(product, draw.variant));
            pass.set_bind_group(1, frame.bind_group(&self.materials[&draw.model].1[draw.instance.material].group), &[]);
            pass.set_vertex_buffer(1, rows.slice(..));
            let mesh = frame.mesh(draw.instance.mesh);
            pass.set_vertex_buffer(0, draw.vertices.as_ref().map_or_else(|| mesh.vertices(0), |posed| posed.slice(..)));
            pass.set_index_buffer(mesh.indices(), mesh.index_format());
            pass.draw_indexed(0..mesh.index_count(), 0, first..end);
            first = end;
        }
    }

    /// Draws adopted models, or just the sky, in the upper left `size` of the target, and submits.
    pub fn draw(
        &mut self,
        frame: &Frame,
        models: &[Placed],
        camera: &Camera,
        target: &wgpu::TextureView,
        size: [u32; 2],
    ) -> Option<wgpu::SubmissionIndex> {
        let whole = [target.texture().width(), target.texture().height()];
        let product = Product::Picture(self.mode);
        let (draws, rows) = self.prepare(frame, models, camera, size, [1.0; 2]);
        self.depth.take_if(|depth| depth.texture().size() != target.texture().size());
        let depth = self.depth.get_or_insert_with(|| self::target(&self.device, DEPTH_FORMAT, whole)).clone();

        let is_software =
            cfg!(not(target_family = "wasm")) && self.device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let solid = draws.partition_point(|draw| draw.variant.pass < Pass::Backdrop);
        let mut start = 0;
        loop {
            let end = if is_software { solid.min(start + SOFTWARE_DRAWS) } else { solid };
            let store = if end == solid { wgpu::StoreOp::Discard } else { wgpu::StoreOp::Store };
            let mut color = attachment(target);
            let mut load = wgpu::LoadOp::Clear(0.0);
            if let Some(color) = color.as_mut().filter(|_| start > 0) {
                color.ops.load = wgpu::LoadOp::Load;
                load = wgpu::LoadOp::Load;
            }
            let depth_ops = Some(wgpu::Operations { load, store });
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments: &[color],
                depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                    view: &depth,
                    depth_ops,
                    stencil_ops: None,
                }),
                ..Default::default()
            });
            pass.set_viewport(0.0, 0.0, size[0] as f32, size[1] as f32, 0.0, 1.0);
            self.record(&mut pass, product, frame, (&draws[start..end], start as u32), &rows);
            if end == solid {
                pass.set_pipeline(self.pipelines.get(product, Variant::backdrop()));
                pass.draw(0..3, 0..1);
                self.record(&mut pass, product, frame, (&draws[solid..], solid as u32), &rows);
            }
            drop(pass);
            let submission_index = resident::internal::compat::submit(&self.queue, [encoder.finish()]);
            if end == solid {
                return submission_index;
            }
            _ = self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
            start = end;
        }
    }
}
