//! Takes the library's frames into the render world.
//!
//! A frame is begun at the end of one update, and materials are prepared from it after the next. That leaves an update in which
//! those that need it can be marked as changed. The frame before is dropped when their rendering has been submitted.

mod prepare;

use bevy::image::ImageSamplerDescriptor;
use bevy::platform::collections::HashMap;
use bevy::prelude::*;
use bevy::render::render_asset::{self, ExtractedAssets, RenderAssets};
use bevy::render::render_resource::{PipelineCache, Sampler, TextureDescriptor};
use bevy::render::renderer::{RenderDevice, RenderQueue};
use bevy::render::texture::GpuImage;
use bevy::render::{Extract, MainWorld, Render, RenderApp, RenderStartup, RenderSystems, erased_render_asset};
use resident::{Frame, Handover};

pub(crate) use self::prepare::add_material;
use crate::Streaming;
use crate::demand::{Placements, Views};
use crate::images::{Swap, Swaps};
use crate::materials::Materials;
use crate::readiness::Readiness;
use crate::tiled::Part;

/// Begins the library's frame. It submits, so it cannot run in the update, while the render thread may be configuring a surface.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct BeginFrame;

#[derive(Resource, Default)]
struct Textures {
    /// These are not in `RenderAssets`, where anything could keep one until after it is destroyed.
    shown: HashMap<AssetId<Image>, GpuImage>,
    /// Shared, since a bindless slab has room for few.
    samplers: Vec<(ImageSamplerDescriptor, Sampler)>,
    next: Option<(Frame, Swaps)>,
    current: Option<Frame>,
    /// Materials bind their textures until they have been prepared again.
    outgoing: Vec<Frame>,
    starts: u32,
    has_new_device: bool,
}

pub(crate) fn plugin(app: &mut App) {
    let begin =
        BeginFrame.before(render_asset::AssetExtractionSystems).before(erased_render_asset::AssetExtractionSystems);
    let has_uploads = |images: Res<ExtractedAssets<GpuImage>>| !images.extracted.is_empty();
    app.sub_app_mut(RenderApp)
        .init_resource::<Textures>()
        .configure_sets(ExtractSchedule, begin)
        .add_systems(RenderStartup, start)
        .add_systems(ExtractSchedule, begin_frame.in_set(BeginFrame))
        .add_systems(ExtractSchedule, withhold.run_if(has_uploads).after(render_asset::AssetExtractionSystems))
        .add_systems(
            Render,
            drop_frames.run_if(|it: Res<Textures>| !it.outgoing.is_empty()).in_set(RenderSystems::Cleanup),
        );
}

/// This runs again when Bevy has recovered from a lost device.
fn start(mut textures: ResMut<Textures>) {
    let starts = textures.starts + 1;
    *textures = Textures { starts, has_new_device: starts > 1, ..default() };
}

impl Textures {
    fn advance(&mut self, device: &RenderDevice) {
        let Some((frame, swaps)) = self.next.take() else { return };
        let has_swaps = !swaps.is_empty();
        for (id, swap) in swaps {
            match swap {
                Swap::Show(handle, part, sampler) => {
                    let image = gpu_image(&frame, handle, part, self.sampler(device, sampler));
                    self.shown.insert(id, image);
                }
                Swap::Renew(handle, part) => {
                    self.shown.entry(id).and_modify(|old| *old = gpu_image(&frame, handle, part, old.sampler.clone()));
                }
                Swap::Hide => drop(self.shown.remove(&id)),
            }
        }
        self.outgoing.extend(self.current.replace(frame).filter(|_| has_swaps));
    }

    fn sampler(&mut self, device: &RenderDevice, descriptor: ImageSamplerDescriptor) -> Sampler {
        if let Some((_, sampler)) = self.samplers.iter().find(|(known, _)| *known == descriptor) {
            return sampler.clone();
        }
        let sampler = device.create_sampler(&descriptor.as_wgpu());
        self.samplers.push((descriptor, sampler.clone()));
        sampler
    }
}

/// It has the true format, by which Bevy knows a normal map of two channels.
fn gpu_image(frame: &Frame, handle: resident::Handle<resident::Texture>, part: Part, sampler: Sampler) -> GpuImage {
    let view = match part {
        Part::Base => frame.texture(handle).peek(),
        Part::Pool => frame.tiles(handle).pool(),
        Part::Table => frame.tiles(handle).table(),
    };
    let texture = view.texture();
    GpuImage {
        texture: texture.clone().into(),
        texture_view: view.clone().into(),
        sampler,
        texture_descriptor: TextureDescriptor {
            label: None,
            size: texture.size(),
            mip_level_count: texture.mip_level_count(),
            sample_count: 1,
            dimension: texture.dimension(),
            format: texture.format(),
            usage: texture.usage(),
            view_formats: &[],
        },
        texture_view_descriptor: None,
        had_data: true,
    }
}

fn begin_frame(
    mut main: ResMut<MainWorld>,
    mut textures: ResMut<Textures>,
    mut uploaded: ResMut<RenderAssets<GpuImage>>,
    pipelines: Res<PipelineCache>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
) {
    textures.advance(&device);
    let has_new_device = std::mem::take(&mut textures.has_new_device);
    main.try_resource_scope(|main, mut streaming: Mut<Streaming>| {
        if has_new_device {
            if let Err(error) = streaming.resources().set_device(Handover::new(device.wgpu_device(), &queue)) {
                error!("textures cannot move to the new device: {error}");
            }
            streaming.images.show_all_again();
            streaming.tiled.show_all_again();
        }
        streaming.images.review(&mut main.resource_mut(), &mut uploaded);
        let frame = streaming.resources().begin_frame(&main.resource::<Views>().0);
        let is_placing = main.resource::<Placements>().is_behind();
        let mut swaps = streaming.images.take_swaps(&frame, is_placing, &mut main.resource_mut());
        streaming.tiled.add_swaps(&frame, &mut swaps);
        let mut materials = main.resource_mut::<Materials>();
        for (&id, swap) in &swaps {
            match swap {
                Swap::Renew(..) => materials.mark_swapped(streaming.images.materials_of(id)),
                _ => materials.mark_stale(streaming.images.materials_of(id)),
            }
        }
        streaming.note_frame(&frame, !swaps.is_empty(), is_placing);
        main.resource_mut::<Readiness>().is_compiling = pipelines.waiting_pipelines().next().is_some();
        textures.next = Some((frame, swaps));
    });
    // Bevy prepares every material again now, and would bind groups of the old device in a frame that has none.
    if has_new_device {
        textures.advance(&device);
    }
}

fn withhold(streaming: Extract<Option<Res<Streaming>>>, mut extracted: ResMut<ExtractedAssets<GpuImage>>) {
    if let Some(streaming) = &*streaming {
        extracted.extracted.retain(|&(id, _)| !streaming.images.is_withheld(id));
    }
}

fn drop_frames(mut textures: ResMut<Textures>) {
    textures.outgoing.clear();
}
