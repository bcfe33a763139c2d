//! Whether a loading screen can go.

use bevy::ecs::entity::EntityHashSet;
use bevy::ecs::system::SystemParam;
use bevy::prelude::*;
use bevy::window::RequestRedraw;
use bevy::world_serialization::{WorldAssetRoot, WorldInstance, WorldInstanceSpawner};

use crate::Streaming;
use crate::demand::{self, Placements};
use crate::plugin::Stage;

/// A change in one update is in the library's frame at its end, in the materials in the next, and on the screen in the one after.
const QUIET_UPDATES: u8 = 3;

#[derive(Resource, Default)]
pub struct Readiness {
    /// For how many updates on end nothing has been under way.
    quiet_updates: u8,
    /// The scenes that have yet to spawn.
    coming: EntityHashSet,
    pub(crate) is_compiling: bool,
}

type New = Or<(Changed<WorldAssetRoot>, (With<WorldAssetRoot>, Without<WorldInstance>))>;

#[derive(SystemParam)]
pub struct Scenes<'w, 's> {
    server: Res<'w, AssetServer>,
    spawner: Option<Res<'w, WorldInstanceSpawner>>,
    roots: Query<'w, 's, (&'static WorldAssetRoot, Option<&'static WorldInstance>)>,
    new: Query<'w, 's, Entity, New>,
}

impl Scenes<'_, '_> {
    fn is_coming(&self, scene: Entity) -> bool {
        self.roots.get(scene).is_ok_and(|(root, instance)| {
            let has_spawned =
                self.spawner.as_ref().zip(instance).is_some_and(|(spawner, it)| spawner.instance_is_ready(**it));
            !has_spawned && self.server.get_load_state(&root.0).is_some_and(|state| !state.is_failed())
        })
    }
}

/// A run condition for taking a loading screen away. It is true when every `WorldAssetRoot` has spawned or failed, the pipelines are
/// compiled, and the textures are as sharp for the cameras as the budget allows.
///
/// It turns false again whenever streaming falls behind the camera, so use it once, to leave your loading state. A mesh that you spawn
/// yourself counts from the next update on.
pub fn ready_to_show(scenes: Scenes, streaming: Option<Res<Streaming>>, readiness: Option<Res<Readiness>>) -> bool {
    streaming.and(readiness).is_none_or(|readiness| readiness.quiet_updates >= QUIET_UPDATES)
        && !scenes.new.iter().any(|it| scenes.is_coming(it))
}

pub(crate) fn plugin(app: &mut App) {
    app.init_resource::<Readiness>().add_systems(Last, judge.in_set(Stage::Demand).after(demand::place));
}

fn judge(
    mut readiness: ResMut<Readiness>,
    streaming: Res<Streaming>,
    placements: Res<Placements>,
    scenes: Scenes,
    redraws: Option<ResMut<Messages<RequestRedraw>>>,
) {
    readiness.coming.extend(&scenes.new);
    // The update in which a scene spawns counts too: its meshes may be placed only in the next.
    let is_loading = !readiness.coming.is_empty() || placements.awaits_assets();
    readiness.coming.retain(|&scene| scenes.is_coming(scene));
    let is_busy = is_loading || !streaming.is_sharp() || placements.is_behind() || readiness.is_compiling;
    readiness.quiet_updates = if is_busy { 0 } else { readiness.quiet_updates.saturating_add(1) };
    // An app that redraws only on input would otherwise stay blurry.
    if let Some(mut redraws) = redraws.filter(|_| !streaming.is_settled() || placements.is_behind()) {
        redraws.write(RequestRedraw);
    }
}
