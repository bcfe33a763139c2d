use bevy::ecs::entity::EntityHashSet;
use bevy::ecs::system::SystemParam;
use bevy::platform::collections::HashMap;
use bevy::prelude::*;
use resident::{Importance, Texture};

use super::Placements;
use crate::Streaming;

/// Ranks the textures of an entity and of its descendants against the others, when the budget cannot hold them all.
///
/// A texture that several such entities show has the highest of their values.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default)]
pub struct TextureImportance {
    /// Each step up makes a mip worth four times as much. It may be negative.
    pub bias: f32,
    /// The textures keep at least this size, in texels, even while they are far away or out of view, unless their entity is hidden.
    pub floor: f32,
}

#[derive(Default)]
pub(super) struct Applied {
    /// The ranked entities and their descendants.
    members: EntityHashSet,
    textures: HashMap<resident::Handle<Texture>, TextureImportance>,
}

#[derive(SystemParam)]
pub(super) struct Hierarchy<'w, 's> {
    children: Query<'w, 's, &'static Children>,
    parents: Query<'w, 's, &'static ChildOf>,
    adopted: Query<'w, 's, Entity, Changed<ChildOf>>,
    orphaned: RemovedComponents<'w, 's, ChildOf>,
}

pub(super) fn apply(
    mut applied: Local<Applied>,
    placements: Res<Placements>,
    streaming: Res<Streaming>,
    ranked: Query<(Entity, Ref<TextureImportance>)>,
    mut removed: RemovedComponents<TextureImportance>,
    mut hierarchy: Hierarchy,
) {
    let mut moved = placements.recent().iter().copied().chain(&hierarchy.adopted).chain(hierarchy.orphaned.read());
    let is_concerned = |entity| {
        applied.members.contains(&entity) || hierarchy.parents.iter_ancestors(entity).any(|it| ranked.contains(it))
    };
    if removed.read().count() == 0 && !ranked.iter().any(|(_, it)| it.is_changed()) && !moved.any(is_concerned) {
        return;
    }
    let mut members = EntityHashSet::new();
    let mut textures = HashMap::new();
    for (root, importance) in &ranked {
        let family = hierarchy.children.iter_descendants(root).chain([root]).inspect(|&it| _ = members.insert(it));
        for texture in family.flat_map(|entity| placements.textures(entity)) {
            let highest = textures.entry(texture).or_insert(*importance);
            highest.bias = highest.bias.max(importance.bias);
            highest.floor = highest.floor.max(importance.floor);
        }
    }
    let resources = streaming.resources();
    for &texture in applied.textures.keys().filter(|&texture| !textures.contains_key(texture)) {
        resources.set_importance(texture, None);
    }
    for (&texture, new) in textures.iter().filter(|&(texture, new)| applied.textures.get(texture) != Some(new)) {
        resources.set_importance(texture, Importance::default().bias(new.bias).floor(new.floor));
    }
    *applied = Applied { members, textures };
}
