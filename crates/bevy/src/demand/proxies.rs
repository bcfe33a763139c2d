//! Gives the library the triangles of Bevy's meshes, to cast rays at.

use std::collections::VecDeque;

use bevy::asset::RenderAssetUsages;
use bevy::mesh::{PrimitiveTopology, VertexAttributeValues};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;
use resident::{Attribute, MeshData, MeshSettings, Resources, State};

use crate::Streaming;

pub(super) struct Proxy {
    pub asset: resident::Asset<resident::Mesh>,
    /// The joint with the most weight, if it has a skin.
    pub main_joint: usize,
    is_outdated: bool,
    /// It keeps its UVs, as the demand for tiles needs.
    has_tiles: bool,
}

#[derive(Resource, Default)]
pub(crate) struct Proxies {
    /// `None` for a mesh that has no triangles with UVs.
    all: HashMap<AssetId<Mesh>, Option<Proxy>>,
    /// The new ones that a worker may still be building.
    building: VecDeque<resident::Handle<resident::Mesh>>,
}

impl Proxies {
    pub(super) fn get(&self, id: AssetId<Mesh>) -> Option<&Proxy> {
        self.all.get(&id)?.as_ref()
    }

    pub(super) fn are_building(&mut self, resources: &Resources) -> bool {
        while self.building.pop_front_if(|&mut proxy| resources.state(proxy) != State::Loading).is_some() {}
        !self.building.is_empty()
    }

    /// Makes or renews a proxy if it has to.
    pub(super) fn prepare(&mut self, id: AssetId<Mesh>, mesh: &Mesh, has_tiles: bool, resources: &Resources) {
        let has_tiles = has_tiles || self.get(id).is_some_and(|proxy| proxy.has_tiles);
        let has_vertices = mesh.try_attribute(Mesh::ATTRIBUTE_POSITION).is_ok();
        let will_do = |proxy: &Proxy| !proxy.is_outdated && (proxy.has_tiles == has_tiles || !has_vertices);
        if self.all.get(&id).is_some_and(|known| known.as_ref().is_none_or(will_do)) {
            return;
        }
        let old = self.all.remove(&id).flatten();
        let settings = if has_tiles { MeshSettings::only_proxy().with_tiles(true) } else { MeshSettings::only_proxy() };
        let Some(data) = triangles(mesh).map(|data| data.settings(settings)) else {
            self.all.insert(id, None);
            return;
        };
        let asset = match old {
            Some(Proxy { asset, .. }) => {
                resources.update(&asset, data);
                asset
            }
            None => {
                let asset = resources.create(id.to_string(), data);
                self.building.push_back(asset.handle());
                asset
            }
        };
        self.all.insert(
            id,
            Some(Proxy { asset, main_joint: main_joint(mesh).unwrap_or(0), is_outdated: false, has_tiles }),
        );
    }
}

pub(super) fn listen(
    mut events: MessageReader<AssetEvent<Mesh>>,
    mut proxies: ResMut<Proxies>,
    meshes: Res<Assets<Mesh>>,
    streaming: Res<Streaming>,
) {
    for event in events.read() {
        match *event {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                match proxies.all.get_mut(&id) {
                    Some(Some(proxy)) => proxy.is_outdated = true,
                    _ => drop(proxies.all.remove(&id)),
                }
                // The renderer is about to take its vertices away.
                if let Some(mesh) = meshes.get(id).filter(|mesh| mesh.asset_usage == RenderAssetUsages::RENDER_WORLD) {
                    proxies.prepare(id, mesh, !streaming.tiled.is_empty(), streaming.resources());
                }
            }
            AssetEvent::Unused { id } => drop(proxies.all.remove(&id)),
            _ => {}
        }
    }
}

fn triangles(mesh: &Mesh) -> Option<MeshData> {
    let positions = positions(mesh)?;
    let indices: Vec<u32> = match mesh.try_indices_option().ok()? {
        Some(indices) => indices.iter().map(|index| index as u32).collect(),
        None => (0..positions.len() as u32).collect(),
    };
    let topology = mesh.primitive_topology();
    if !matches!(topology, PrimitiveTopology::TriangleList | PrimitiveTopology::TriangleStrip) || indices.len() < 3 {
        return None;
    }
    let mut data =
        MeshData::new(positions, indices).with_topology(topology).with(Attribute::TexCoord(0), uvs(mesh, 0)?);
    if let Some(second) = uvs(mesh, 1) {
        data = data.with(Attribute::TexCoord(1), second);
    }
    Some(data)
}

fn positions(mesh: &Mesh) -> Option<Vec<[f32; 3]>> {
    match mesh.try_attribute(Mesh::ATTRIBUTE_POSITION).ok()? {
        VertexAttributeValues::Float32x3(positions) => Some(positions.clone()),
        VertexAttributeValues::Snorm16x4(compressed) => {
            let bounds = mesh.final_aabb?;
            let position = |&[x, y, z, _]: &[i16; 4]| {
                let share = (Vec3A::new(x.into(), y.into(), z.into()) / f32::from(i16::MAX) + 1.0) / 2.0;
                (bounds.min + share * (bounds.max - bounds.min)).into()
            };
            Some(compressed.iter().map(position).collect())
        }
        _ => None,
    }
}

fn uvs(mesh: &Mesh, set: usize) -> Option<Vec<[f32; 2]>> {
    match mesh.try_attribute([Mesh::ATTRIBUTE_UV_0, Mesh::ATTRIBUTE_UV_1][set]).ok()? {
        VertexAttributeValues::Float32x2(uvs) => Some(uvs.clone()),
        VertexAttributeValues::Unorm16x2(compressed) => {
            let range = mesh.final_uv_ranges[set]?;
            let uv = |&[u, v]: &[u16; 2]| {
                (range.min + Vec2::new(u.into(), v.into()) / f32::from(u16::MAX) * (range.max - range.min)).into()
            };
            Some(compressed.iter().map(uv).collect())
        }
        _ => None,
    }
}

/// A vertex counts for the joint that it names first, which exporters make its strongest.
fn main_joint(mesh: &Mesh) -> Option<usize> {
    let VertexAttributeValues::Uint16x4(joints) = mesh.try_attribute(Mesh::ATTRIBUTE_JOINT_INDEX).ok()? else {
        return None;
    };
    let mut counts = HashMap::<u16, usize>::new();
    for &[first, ..] in joints {
        *counts.entry(first).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(joint, count)| (count, joint)).map(|(joint, _)| joint.into())
}
