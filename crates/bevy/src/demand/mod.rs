//! Tells the library what the cameras see.

mod cameras;
mod changes;
mod importance;
mod placements;
mod proxies;
mod queue;
mod skins;

use bevy::camera::visibility::RenderLayers;
use bevy::pbr::EntitiesNeedingSpecialization;
use bevy::prelude::*;

pub(crate) use self::cameras::Views;
pub use self::importance::TextureImportance;
pub(crate) use self::placements::{Placements, place};
use self::proxies::Proxies;
use crate::plugin::Stage;

pub(crate) fn plugin(app: &mut App) {
    app.init_resource::<Views>().init_resource::<Proxies>().init_resource::<Placements>();
    app.add_systems(
        Last,
        (proxies::listen.run_if(on_message::<AssetEvent<Mesh>>), placements::listen).in_set(Stage::Listen),
    );
    let is_ranked = any_with_component::<TextureImportance>.or_eager(any_component_removed::<TextureImportance>);
    let entities = (
        place.run_if(|placements: Res<Placements>| placements.has_work()),
        cameras::collect.pipe(placements::follow),
        importance::apply.run_if(is_ranked),
    );
    app.add_systems(Last, entities.chain().in_set(Stage::Demand));
}

pub(crate) fn add_material<M: Material>(app: &mut App) {
    let has_changes = |it: Res<EntitiesNeedingSpecialization<M>>| !it.changed.is_empty() || !it.removed.is_empty();
    app.add_systems(Last, listen::<M>.run_if(has_changes).in_set(Stage::Listen));
}

/// Bevy has already found the entities whose meshes or materials have changed.
fn listen<M: Material>(
    changes: Res<EntitiesNeedingSpecialization<M>>,
    entities: Query<&MeshMaterial3d<M>>,
    mut placements: ResMut<Placements>,
) {
    for &entity in changes.removed.iter().chain(&changes.changed) {
        placements.set_material::<M>(entity, entities.get(entity).ok().map(|material| material.id()));
    }
}

/// Layers that are 64 apart count as one.
fn mask(layers: Option<&RenderLayers>) -> u64 {
    layers.unwrap_or_default().bits().iter().fold(0, |mask, bits| mask | bits)
}
