//! Prepares the materials of a registered type in Bevy's stead.
//!
//! Each sees its streamed textures in `RenderAssets` only while it is prepared. So nothing else can bind one, and it is known who does.

use std::any::TypeId;
use std::hash::Hash;

use bevy::ecs::system::StaticSystemParam;
use bevy::pbr::PreparedMaterial;
use bevy::platform::collections::HashSet;
use bevy::prelude::*;
use bevy::render::erased_render_asset::{
    AssetExtractionSystems, ErasedRenderAsset, ErasedRenderAssets, ExtractedAssets, PrepareAssetError,
    prepare_erased_assets,
};
use bevy::render::material_bind_groups::{MaterialBindGroupAllocator, MaterialBindGroupAllocators};
use bevy::render::render_asset::{RenderAssets, prepare_assets};
use bevy::render::texture::GpuImage;
use bevy::render::{Extract, MainWorld, Render, RenderApp, RenderSystems};

use super::{BeginFrame, Textures};
use crate::materials::Materials;
use crate::slots::Description;

#[derive(Resource)]
struct Queue<M: Material> {
    extracted: Vec<(AssetId<M>, M)>,
    /// So many of those, from the first on, have not changed as far as Bevy knows.
    unannounced: usize,
    /// To be tried again. Copies of them would hold their images.
    waiting: HashSet<AssetId<M>>,
    /// Taken out of `Assets`, so that they cannot be prepared again.
    removed: Vec<AssetId<M>>,
    /// Those that bind a streamed texture.
    streamed: HashSet<AssetId<M>>,
    /// To be prepared from the next frame, without Bevy's knowledge.
    due: Vec<AssetId<M>>,
    /// Those that this has moved to another binding after all, so that their meshes must be extracted again.
    moved: Vec<AssetId<M>>,
    has_any_moved: bool,
}

impl<M: Material> Default for Queue<M> {
    fn default() -> Self {
        Self {
            extracted: default(),
            unannounced: 0,
            waiting: default(),
            removed: default(),
            streamed: default(),
            due: default(),
            moved: default(),
            has_any_moved: false,
        }
    }
}

pub(crate) fn add_material<M>(app: &mut App)
where
    M: Material + Reflect,
    M::Data: Eq + Hash + Clone,
{
    let has_copies = |queue: Res<Queue<M>>| !queue.extracted.is_empty() || !queue.due.is_empty();
    let has_work = |queue: Res<Queue<M>>| !queue.extracted.is_empty() || !queue.removed.is_empty();
    let prepare = prepare::<M>.after(prepare_assets::<GpuImage>).after(prepare_erased_assets::<MeshMaterial3d<M>>);
    app.sub_app_mut(RenderApp)
        .init_resource::<Queue<M>>()
        .add_systems(ExtractSchedule, put_off::<M>.run_if(has_copies).before(BeginFrame))
        .add_systems(ExtractSchedule, take::<M>.pipe(schedule::<M>).after(AssetExtractionSystems))
        .add_systems(Render, prepare.run_if(has_work).in_set(RenderSystems::PrepareAssets));
}

/// Something is still extracted if Bevy has left out a frame after an error.
fn put_off<M: Material>(queue: ResMut<Queue<M>>) {
    let queue = queue.into_inner();
    queue.waiting.extend(queue.extracted.drain(..).map(|(id, _)| id).chain(queue.due.drain(..)));
}

fn take<M>(
    queue: ResMut<Queue<M>>,
    mut extracted: ResMut<ExtractedAssets<MeshMaterial3d<M>>>,
    assets: Extract<Res<Assets<M>>>,
    mut events: Extract<MessageReader<AssetEvent<M>>>,
) where
    M: Material,
    M::Data: Eq + Hash + Clone,
{
    let queue = queue.into_inner();
    let waiting = queue.waiting.drain().filter(|id| !extracted.added.contains(id));
    queue.extracted.extend(waiting.filter_map(|id| Some((id, assets.get(id)?.clone()))));
    queue.unannounced = queue.extracted.len();
    queue.extracted.append(&mut extracted.extracted);
    queue.removed.extend(events.read().filter_map(|event| match *event {
        AssetEvent::Removed { id } => Some(id),
        _ => None,
    }));
}

/// Marking a material as changed costs Bevy time for each of its meshes. That is spared where it will keep its binding, as it does
/// unless there is a choice of bindless slabs.
fn schedule<M: Material>(
    queue: ResMut<Queue<M>>,
    allocators: Res<MaterialBindGroupAllocators>,
    mut main: ResMut<MainWorld>,
) {
    let queue = queue.into_inner();
    let may_move = allocators.get(&TypeId::of::<M>()).is_none_or(|allocator| match allocator {
        MaterialBindGroupAllocator::Bindless(_) => allocator.slab_count() > 1,
        MaterialBindGroupAllocator::NonBindless(_) => false,
    });
    let mut materials = main.resource_mut::<Materials>();
    let swapped = materials.take_swapped::<M>();
    if may_move || queue.has_any_moved {
        materials.mark_stale(swapped.map(AssetId::untyped));
    } else {
        queue.due.extend(swapped);
    }
    materials.mark_stale(queue.moved.drain(..).map(AssetId::untyped));
}

type Preparation<'w, 's, M> =
    (ResMut<'w, RenderAssets<GpuImage>>, StaticSystemParam<'w, 's, <MeshMaterial3d<M> as ErasedRenderAsset>::Param>);

fn prepare<M>(
    queue: ResMut<Queue<M>>,
    textures: Res<Textures>,
    mut prepared: ResMut<ErasedRenderAssets<PreparedMaterial>>,
    mut params: ParamSet<Preparation<M>>,
) where
    M: Material + Reflect,
    M::Data: Eq + Hash + Clone,
{
    let queue = queue.into_inner();
    // One stale texture in a bindless slab would spoil every material in it.
    for id in queue.removed.drain(..).filter(|id| queue.streamed.remove(id)) {
        prepared.remove(id);
        MeshMaterial3d::<M>::unload_asset(id, &mut params.p1());
    }
    for (at, (id, material)) in queue.extracted.drain(..).enumerate() {
        let mut lent = Vec::new();
        for slot in Description::of(&material).slots {
            if let Some(streamed) = textures.shown.get(&slot.image) {
                lent.push((slot.image, params.p0().insert(slot.image, streamed.clone())));
            }
        }
        let was_streamed = queue.streamed.remove(&id);
        let result = MeshMaterial3d::<M>::prepare_asset(material, id, &mut params.p1());
        match result {
            Ok(material) => {
                let place = |it: &PreparedMaterial| (it.binding.group, it.binding.slot);
                let new = place(&material);
                if prepared.insert(id, material).is_some_and(|old| place(&old) != new) && at < queue.unannounced {
                    queue.moved.push(id);
                    queue.has_any_moved = true;
                }
                queue.streamed.extend((!lent.is_empty()).then_some(id));
            }
            Err(error) => {
                prepared.remove(id);
                if was_streamed {
                    queue.moved.extend((at < queue.unannounced).then_some(id));
                    MeshMaterial3d::<M>::unload_asset(id, &mut params.p1());
                }
                match error {
                    PrepareAssetError::RetryNextUpdate(_) => drop(queue.waiting.insert(id)),
                    PrepareAssetError::AsBindGroupError(error) => error!("{}: {error}", M::short_type_path()),
                }
            }
        }
        for (image, before) in lent.into_iter().rev() {
            match before {
                Some(before) => params.p0().insert(image, before),
                None => params.p0().remove(image),
            };
        }
    }
}
