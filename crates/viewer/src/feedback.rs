//! The passes that tell the library what is visible. They need no picture.

use anyhow::{Context as _, Result};
use resident::{Feedback, Frame, Resources, View, wgpu};

use super::pipelines::{DEPTH_FORMAT, Pass, Product};
use super::{Camera, Placed, Renderer};

/// Half of the usual readback limit.
const TEXTURES: u32 = 1 << 14;
/// The passes have about this many pixels or more, and at least a sixteenth of the picture's.
const PIXELS: u32 = 320 * 180;

pub(super) struct Counting {
    pub feedback: Feedback,
    layout: wgpu::BindGroupLayout,
    /// The prepass's, and the group that has it.
    depth: Option<(wgpu::TextureView, wgpu::BindGroup)>,
}

impl Renderer {
    /// Call before anything is adopted. It fails if the device cannot have feedback.
    pub fn add_feedback(&mut self, resources: &Resources) -> Result<(), resident::Error> {
        let feedback = resources.feedback(TEXTURES)?;
        let sample_type = wgpu::TextureSampleType::Float { filterable: false };
        let view_dimension = wgpu::TextureViewDimension::D2;
        let ty = wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false };
        let entries = [Feedback::layout_entry(0), wgpu::BindGroupLayoutEntry { ty, ..Feedback::layout_entry(1) }];
        let layout =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        self.pipelines.add_feedback(layout.clone());
        self.counting = Some(Counting { feedback, layout, depth: None });
        Ok(())
    }

    /// Gives the first view, which is the one that is drawn, the feedback.
    pub fn mark(&self, mut views: Vec<View>) -> Vec<View> {
        for (view, it) in views.first_mut().into_iter().zip(&self.counting) {
            *view = view.feedback(&it.feedback);
        }
        views
    }

    /// Records the passes for a picture of this size, if there is feedback. [`resolve`](Self::resolve) comes next.
    pub fn count(
        &mut self,
        frame: &Frame,
        models: &[Placed],
        camera: &Camera,
        size: [u32; 2],
    ) -> Result<Option<wgpu::CommandEncoder>> {
        let Some(Counting { feedback, layout, depth }) = &mut self.counting else { return Ok(None) };
        let step = (size[0] * size[1] / PIXELS).isqrt().clamp(1, 4);
        let own = size.map(|side| side.div_ceil(step));
        depth.take_if(|(depth, _)| [depth.texture().width(), depth.texture().height()] != own);
        let counts = feedback.buffer().context("the manager is gone")?;
        let (depth, group) = depth
            .get_or_insert_with(|| {
                let depth = super::target(&self.device, DEPTH_FORMAT, own);
                let resources = [counts.as_entire_binding(), wgpu::BindingResource::TextureView(&depth)];
                let entries: Vec<_> = (0..)
                    .zip(resources)
                    .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
                    .collect();
                let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout,
                    entries: &entries,
                });
                (depth, group)
            })
            .clone();

        let (draws, rows) =
            self.prepare(frame, models, camera, size, [0, 1].map(|at| size[at] as f32 / own[at] as f32));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let solid = draws.partition_point(|draw| draw.variant.pass < Pass::Backdrop);
        for (product, draws) in [(Product::Depth, &draws[..solid]), (Product::Counts, &draws[..])] {
            // GL has no depth attachment that is only read.
            let is_apart = product == Product::Counts && self.device.adapter_info().backend == wgpu::Backend::Gl;
            let depth = if is_apart { super::target(&self.device, DEPTH_FORMAT, own) } else { depth.clone() };
            let depth_ops = (product == Product::Depth || is_apart)
                .then_some(wgpu::Operations { load: wgpu::LoadOp::Clear(0.0), store: wgpu::StoreOp::Store });
            let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                    view: &depth,
                    depth_ops,
                    stencil_ops: None,
                }),
                ..Default::default()
            });
            if product == Product::Counts {
                pass.set_bind_group(2, &group, &[]);
            }
            self.record(&mut pass, product, frame, (draws, 0), &rows);
        }
        Ok(Some(encoder))
    }

    pub fn resolve(&self, frame: &Frame, encoder: &mut wgpu::CommandEncoder) {
        for counting in self.counting.iter() {
            counting.feedback.resolve(frame, encoder);
        }
    }

    /// Both, and submits.
    pub fn give_feedback(
        &mut self,
        frame: &Frame,
        models: &[Placed],
        camera: &Camera,
        size: [u32; 2],
    ) -> Result<Option<wgpu::SubmissionIndex>> {
        Ok(self.count(frame, models, camera, size)?.and_then(|mut encoder| {
            self.resolve(frame, &mut encoder);
            resident::internal::compat::submit(&self.queue, [encoder.finish()])
        }))
    }
}
