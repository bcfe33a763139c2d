//! Follows skinned meshes. Their vertices are where their joints put them, wherever their entities stand.

use bevy::camera::primitives::Aabb;
use bevy::ecs::query::QueryData;
use bevy::ecs::system::SystemParam;
use bevy::mesh::skinning::{SkinnedMesh, SkinnedMeshInverseBindposes};
use bevy::prelude::*;
use resident::{Bounds, Placement};

use super::proxies::Proxies;

#[derive(QueryData)]
pub(crate) struct Skinned {
    entity: Entity,
    skin: &'static SkinnedMesh,
    mesh: &'static Mesh3d,
    transform: &'static GlobalTransform,
    bounds: Option<&'static Aabb>,
}

#[derive(SystemParam)]
pub(crate) struct Skins<'w, 's> {
    skins: Query<'w, 's, Skinned>,
    joints: Query<'w, 's, Ref<'static, GlobalTransform>>,
    bindposes: Res<'w, Assets<SkinnedMeshInverseBindposes>>,
}

impl Skins<'_, '_> {
    pub(super) fn contains(&self, entity: Entity) -> bool {
        self.skins.contains(entity)
    }

    pub(super) fn entities(&self) -> impl Iterator<Item = Entity> {
        self.skins.iter().map(|it| it.entity)
    }

    pub(super) fn has_moved(&self, entity: Entity) -> bool {
        let has_moved = |joint: &Entity| self.joints.get(*joint).is_ok_and(|it| it.is_changed());
        self.skins.get(entity).is_ok_and(|it| it.skin.joints.iter().any(has_moved))
    }

    /// The main joint gives the scale, and the box by which Bevy culls the mesh gives the extent. Does nothing for a mesh without a skin.
    pub(super) fn pose(&self, entity: Entity, placement: &Placement, proxies: &Proxies) -> Option<()> {
        let skinned = self.skins.get(entity).ok()?;
        let joint = proxies.get(skinned.mesh.id())?.main_joint;
        let bindpose = self.bindposes.get(&skinned.skin.inverse_bindposes)?.get(joint)?;
        let world_from_mesh = self.joints.get(*skinned.skin.joints.get(joint)?).ok()?.to_matrix() * *bindpose;
        placement.set_transform(world_from_mesh.to_cols_array_2d());

        let Aabb { center, half_extents } = *skinned.bounds?;
        let mesh_from_entity = world_from_mesh.inverse() * skinned.transform.to_matrix();
        let center = mesh_from_entity.transform_point3a(center);
        let half = Mat3A::from_mat4(mesh_from_entity).abs() * half_extents;
        placement.set_bounds(half.is_finite().then(|| Bounds::new((center - half).into(), (center + half).into())));
        Some(())
    }
}
