//! Knows the images of each material, and has Bevy prepare a material again when one of them is swapped.

use std::any::TypeId;
use std::hash::Hash;
use std::marker::PhantomData;

use bevy::asset::{AssetEventSystems, UntypedAssetId};
use bevy::gltf::GltfMaterial;
use bevy::pbr::gltf::standard_material_from_gltf_material;
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use bevy::render::RenderApp;

use crate::plugin::Stage;
use crate::slots::Description;
use crate::{Streaming, demand, images, render};

/// Adds [`stream_material`](Self::stream_material) to [`App`].
pub trait StreamMaterials {
    /// Streams the images of one more type of material. `StandardMaterial` is registered from the start.
    ///
    /// The images are found by reflection. Their mips are chosen as for a shader that samples them with the mesh's first UVs, or as a
    /// `StandardMaterial` inside says. So leave out a material that makes up its own coordinates.
    fn stream_material<M>(&mut self) -> &mut Self
    where
        M: Material + Reflect,
        M::Data: Eq + Hash + Clone;
}

impl StreamMaterials for App {
    fn stream_material<M>(&mut self) -> &mut Self
    where
        M: Material + Reflect,
        M::Data: Eq + Hash + Clone,
    {
        if self.get_sub_app(RenderApp).is_none() || self.is_plugin_added::<StreamedMaterial<M>>() {
            return self;
        }
        self.add_plugins(StreamedMaterial::<M>(PhantomData))
    }
}

struct StreamedMaterial<M>(PhantomData<M>);

impl<M> Plugin for StreamedMaterial<M>
where
    M: Material + Reflect,
    M::Data: Eq + Hash + Clone,
{
    fn build(&self, app: &mut App) {
        let has_stale = |materials: Res<Materials>| materials.stale.contains_key(&TypeId::of::<M>());
        app.add_systems(PostUpdate, touch::<M>.before(AssetEventSystems).run_if(has_stale));
        app.add_systems(
            Last,
            listen::<M>.run_if(on_message::<AssetEvent<M>>).in_set(Stage::Listen).after(images::listen),
        );
        demand::add_material::<M>(app);
        render::add_material::<M>(app);
    }
}

#[derive(Resource, Default)]
pub(crate) struct Materials {
    /// Of those that have images from files.
    descriptions: HashMap<UntypedAssetId, Description>,
    /// To be marked as changed in the next update.
    stale: ByType,
    /// Those of which only the mips of a texture differ in the frame that has just begun.
    swapped: ByType,
}

type ByType = HashMap<TypeId, HashSet<UntypedAssetId>>;

fn file(by_type: &mut ByType, materials: impl IntoIterator<Item = UntypedAssetId>) {
    for material in materials {
        by_type.entry(material.type_id()).or_default().insert(material);
    }
}

impl Materials {
    pub fn get(&self, material: UntypedAssetId) -> Option<&Description> {
        self.descriptions.get(&material)
    }

    pub fn mark_stale(&mut self, materials: impl IntoIterator<Item = UntypedAssetId>) {
        file(&mut self.stale, materials);
    }

    pub fn mark_swapped(&mut self, materials: impl IntoIterator<Item = UntypedAssetId>) {
        file(&mut self.swapped, materials);
    }

    pub fn take_swapped<M: Material>(&mut self) -> impl Iterator<Item = AssetId<M>> + use<M> {
        self.swapped.remove(&TypeId::of::<M>()).into_iter().flatten().map(UntypedAssetId::typed)
    }

    fn describe(&mut self, id: UntypedAssetId, new: Option<Description>, is_drawn: bool, streaming: &mut Streaming) {
        let new = new.filter(|new| !new.slots.is_empty());
        if self.descriptions.get(&id) == new.as_ref() {
            return;
        }
        for slot in self.descriptions.remove(&id).iter().flat_map(|old| &old.slots) {
            streaming.images.remove_holder(id, slot);
        }
        if let Some(new) = new {
            for slot in &new.slots {
                streaming.images.add_holder(is_drawn.then_some(id), slot);
            }
            self.descriptions.insert(id, new);
        }
    }
}

pub(crate) fn plugin(app: &mut App) {
    let listen =
        listen_to_gltf.run_if(resource_exists::<Assets<GltfMaterial>>.and_then(on_message::<AssetEvent<GltfMaterial>>));
    app.init_resource::<Materials>().add_systems(Last, listen.in_set(Stage::Listen).after(images::listen));
}

fn changed<A: Asset>(events: &mut MessageReader<AssetEvent<A>>) -> impl Iterator<Item = AssetId<A>> {
    events.read().filter_map(|event| match *event {
        AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Removed { id } => Some(id),
        _ => None,
    })
}

fn listen<M: Material + Reflect>(
    mut events: MessageReader<AssetEvent<M>>,
    assets: Res<Assets<M>>,
    mut materials: ResMut<Materials>,
    mut streaming: ResMut<Streaming>,
) {
    for id in changed(&mut events) {
        materials.describe(id.untyped(), assets.get(id).map(Description::of), true, &mut streaming);
    }
}

fn listen_to_gltf(
    mut events: MessageReader<AssetEvent<GltfMaterial>>,
    assets: Res<Assets<GltfMaterial>>,
    mut materials: ResMut<Materials>,
    mut streaming: ResMut<Streaming>,
) {
    for id in changed(&mut events) {
        let description = assets.get(id).map(|it| Description::of(&standard_material_from_gltf_material(it)));
        materials.describe(id.untyped(), description, false, &mut streaming);
    }
}

/// Bevy then prepares those again, and extracts their meshes again.
fn touch<M: Material>(mut materials: ResMut<Materials>, mut assets: ResMut<Assets<M>>) {
    for id in materials.stale.remove(&TypeId::of::<M>()).into_iter().flatten() {
        if let Some(material) = assets.get_mut(id.typed::<M>()) {
            material.into_inner();
        }
    }
}
