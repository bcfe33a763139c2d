//! Stands each entity that has a streamed texture in the library's world, and keeps up with it.

use std::any::TypeId;
use std::time::{Duration, Instant};

use bevy::asset::UntypedAssetId;
use bevy::camera::visibility::{RenderLayers, VisibilityRange};
use bevy::ecs::entity::{EntityHashMap, EntityHashSet};
use bevy::ecs::query::QueryData;
use bevy::mesh::skinning::SkinnedMesh;
use bevy::platform::collections::HashSet;
use bevy::prelude::*;
use resident::{Demand, MaterialExtension, MaterialTexture, Placement, Role, Texture};

use super::changes::for_each_changed;
use super::proxies::Proxies;
use super::queue::Queue;
use super::skins::Skins;
use crate::Streaming;
use crate::materials::Materials;
use crate::slots::{Description, Purpose};

/// A large scene is placed over several updates, each of which gives that this long, or this share of the last one's time.
const LEAST_TIME: Duration = Duration::from_millis(1);
const SHARE_OF_UPDATE: f32 = 0.1;

/// What a placement is made from. It is made anew when any of this changes.
#[derive(PartialEq)]
struct Look {
    proxy: Option<resident::Handle<resident::Mesh>>,
    material: Description,
    /// For each of the material's slots.
    textures: Vec<Option<resident::Handle<Texture>>>,
    layers: u64,
    is_always_drawn: bool,
}

struct Placed {
    look: Look,
    /// `None` without a proxy. Its textures are then demanded whole.
    placement: Option<Placement>,
}

#[derive(Resource, Default)]
pub(crate) struct Placements {
    /// Of every entity that has one of a registered type.
    materials: EntityHashMap<UntypedAssetId>,
    placed: EntityHashMap<Placed>,
    without_proxies: EntityHashSet,
    /// The entities to look at, of which those that are not placed go first.
    unplaced: Queue,
    changed: Queue,
    /// The meshes and materials of entities that may still be loading.
    awaited: HashSet<UntypedAssetId>,
    /// Those that this update has placed or taken away.
    recent: Vec<Entity>,
    awaits_proxies: bool,
    update_time: Duration,
}

impl Placements {
    /// Whether there may be entities that make no demand yet.
    pub fn is_behind(&self) -> bool {
        !self.unplaced.is_empty() || self.awaits_proxies
    }

    pub fn awaits_assets(&self) -> bool {
        !self.awaited.is_empty()
    }

    pub(super) fn has_work(&self) -> bool {
        self.is_behind() || !self.changed.is_empty() || self.awaits_assets()
    }

    pub(super) fn recent(&self) -> &[Entity] {
        &self.recent
    }

    pub(super) fn textures(&self, entity: Entity) -> impl Iterator<Item = resident::Handle<Texture>> {
        self.placed.get(&entity).into_iter().flat_map(|placed| placed.look.textures.iter().flatten().copied())
    }

    pub(super) fn set_material<M: Material>(&mut self, entity: Entity, material: Option<AssetId<M>>) {
        match material {
            Some(material) => drop(self.materials.insert(entity, material.untyped())),
            // It may have got one of another type in the same update.
            None if self.materials.get(&entity).is_some_and(|old| old.type_id() == TypeId::of::<M>()) => {
                self.materials.remove(&entity);
            }
            None => return,
        }
        self.enqueue(entity);
    }

    fn enqueue(&mut self, entity: Entity) {
        if self.placed.contains_key(&entity) { self.changed.push(entity) } else { self.unplaced.push(entity) }
    }

    fn remove(&mut self, entity: Entity) {
        if self.placed.remove(&entity).is_some() {
            self.without_proxies.remove(&entity);
            self.recent.push(entity);
        }
    }
}

type Restricted = Or<(Changed<RenderLayers>, Added<VisibilityRange>)>;

pub(super) fn listen(
    mut placements: ResMut<Placements>,
    visibilities: Query<(Entity, Ref<InheritedVisibility>)>,
    restricted: Query<Entity, Restricted>,
    mut unlayered: RemovedComponents<RenderLayers>,
    time: Res<Time<Real>>,
) {
    placements.recent.clear();
    placements.update_time = time.delta();
    let mut note = |entity| {
        if placements.materials.contains_key(&entity) {
            placements.enqueue(entity);
        }
    };
    for_each_changed(&visibilities, |entity, _| note(entity));
    for entity in restricted.iter().chain(unlayered.read()) {
        note(entity);
    }
}

#[derive(QueryData)]
pub(crate) struct Drawn {
    mesh: Option<&'static Mesh3d>,
    transform: &'static GlobalTransform,
    visibility: &'static InheritedVisibility,
    layers: Option<&'static RenderLayers>,
    has_range: Has<VisibilityRange>,
}

pub(crate) fn place(
    mut placements: ResMut<Placements>,
    mut proxies: ResMut<Proxies>,
    streaming: Res<Streaming>,
    materials: Res<Materials>,
    meshes: Res<Assets<Mesh>>,
    entities: Query<Drawn>,
    skins: Skins,
) {
    let resources = streaming.resources();
    let started = Instant::now();
    let allowance = placements.update_time.mul_f32(SHARE_OF_UPDATE).max(LEAST_TIME);
    while started.elapsed() < allowance
        && let Some(entity) = placements.unplaced.pop().or_else(|| placements.changed.pop())
    {
        let material_id = placements.materials.get(&entity).copied();
        let material = material_id.and_then(|id| materials.get(id));
        let slots = material.iter().flat_map(|material| &material.slots);
        let textures: Vec<_> = slots.map(|slot| streaming.texture(slot.image)).collect();
        let drawn = entities.get(entity).ok().filter(|it| it.visibility.get() && textures.iter().any(Option::is_some));
        let mesh = drawn.as_ref().and_then(|drawn| drawn.mesh).map(|mesh| (mesh.id(), meshes.get(mesh)));
        // One whose mesh is still loading comes back when that has arrived.
        let (Some(drawn), Some(material), None | Some((_, Some(_)))) = (drawn, material, mesh) else {
            placements.remove(entity);
            placements.awaited.extend(material_id.into_iter().chain(mesh.map(|(id, _)| id.untyped())));
            continue;
        };
        if let Some((id, Some(mesh))) = mesh {
            let has_tiles = material.slots.iter().any(|slot| streaming.tiled.texture(slot.image).is_some());
            proxies.prepare(id, mesh, has_tiles, resources);
        }
        let is_morphed = mesh.and_then(|(_, mesh)| mesh?.try_has_morph_targets().ok()) == Some(true);
        let look = Look {
            proxy: mesh.and_then(|(id, _)| proxies.get(id)).map(|proxy| proxy.asset.handle()),
            material: material.clone(),
            textures,
            layers: super::mask(drawn.layers),
            is_always_drawn: !drawn.has_range && !is_morphed && !skins.contains(entity),
        };
        if placements.placed.get(&entity).is_some_and(|old| old.look == look) {
            continue;
        }
        placements.remove(entity);
        let placement = look.proxy.map(|proxy| {
            let placement =
                resources.place_with_material(proxy, &look.to_material(), columns(drawn.transform.to_matrix()));
            if look.layers != 1 {
                placement.set_layers(look.layers);
            }
            if !look.is_always_drawn {
                placement.set_opaque(false);
            }
            skins.pose(entity, &placement, &proxies);
            placement
        });
        if placement.is_none() {
            placements.without_proxies.insert(entity);
        }
        placements.placed.insert(entity, Placed { look, placement });
        placements.recent.push(entity);
    }
    placements.awaits_proxies = proxies.are_building(resources);
    placements.awaited.retain(|&id| streaming.images.server().load_state(id).is_loading());
}

fn columns(matrix: Mat4) -> [[f32; 4]; 4] {
    matrix.to_cols_array_2d()
}

impl Look {
    fn to_material(&self) -> resident::Material {
        let mut material = resident::Material::default();
        let mut others = MaterialExtension::default();
        for (slot, texture) in self.material.slots.iter().zip(&self.textures) {
            let Some(texture) = *texture else { continue };
            let mut used = MaterialTexture::absent(Role::Any);
            used.texture = texture;
            used.uv_set = slot.uv_set;
            used.uv_transform = [slot.uv_matrix.x_axis.into(), slot.uv_matrix.y_axis.into(), [0.0; 2]];
            match slot.purpose {
                Purpose::BaseColor(_) => material.base_color = used,
                _ => others.textures.push((String::new(), used)),
            }
        }
        material.extensions.push(others);
        material.alpha_mode = match self.material.alpha_mode {
            AlphaMode::Opaque => resident::AlphaMode::Opaque,
            AlphaMode::Mask(cutoff) => resident::AlphaMode::Mask(cutoff),
            _ => resident::AlphaMode::Blend,
        };
        material.transmission_factor = self.material.is_transmissive.into();
        material.double_sided = self.material.shows_back;
        material
    }
}

type Rigid = (With<Mesh3d>, Without<SkinnedMesh>);

pub(super) fn follow(
    placements: Res<Placements>,
    proxies: Res<Proxies>,
    streaming: Res<Streaming>,
    transforms: Query<(Entity, Ref<GlobalTransform>), Rigid>,
    skins: Skins,
) {
    if placements.placed.is_empty() {
        return;
    }
    let resources = streaming.resources();
    let placement = |entity| placements.placed.get(&entity)?.placement.as_ref();
    let mut moves = Vec::new();
    for_each_changed(&transforms, |entity, transform| {
        moves.extend(placement(entity).map(|placement| (placement, columns(transform.to_matrix()))));
    });
    resources.set_transforms(moves);
    for entity in skins.entities() {
        if let Some(placement) = placement(entity).filter(|_| skins.has_moved(entity)) {
            skins.pose(entity, placement, &proxies);
        }
    }
    let unplaced = placements.without_proxies.iter().flat_map(|&entity| placements.textures(entity));
    resources.demand_all(unplaced.map(|texture| (texture, Demand::level(resident::MipLevel::FINEST))));
}
