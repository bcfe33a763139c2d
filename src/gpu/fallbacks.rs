//! The shared stand-ins that lookups give where there is no asset to give.

use std::sync::Arc;

use wgpu::{TextureFormat, TextureViewDimension};

use super::meshes::create_buffer;
use super::{GpuMesh, GpuTexture, Rules};
use crate::assets::{Attribute, MeshData, Role, TextureInfo, VertexLayout};
use crate::budget::{Charge, Domain, Ledger, Stage};
use crate::error::{Error, Result};
use crate::formats::vertices::{self, Counts};
use crate::residency::Pool;
use crate::units::{Bytes, MipLevel};

/// Why a lookup gave a stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fallback {
    /// The handle is null. A texture leaves its material's factor as it is; a mesh has no area.
    Absent,
    /// The asset is on its way. A texture is plain; a mesh is a small octahedron.
    Loading,
    /// The asset failed, or the handle is stale or foreign. A texture is a checker, magenta if it is a colour; a mesh
    /// is a unit cube.
    Failed,
}

impl Fallback {
    const ALL: [Self; 3] = [Self::Absent, Self::Loading, Self::Failed];
}

/// The host's own fallbacks. A later one wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct FallbackOverrides {
    pub textures: Vec<(Role, Fallback, wgpu::TextureView)>,
    pub meshes: Vec<(Fallback, MeshData)>,
}

pub(crate) struct Fallbacks {
    /// By role, then by reason.
    textures: Vec<[Arc<GpuTexture>; 3]>,
    meshes: Vec<GpuMesh>,
    _charges: [Charge; 2],
}

/// A checker of two colours.
#[derive(Clone, Copy, PartialEq)]
struct Pattern {
    colours: [[u8; 4]; 2],
    format: TextureFormat,
    dimension: TextureViewDimension,
}

impl Pattern {
    fn new(role: Role, reason: Fallback) -> Self {
        const WHITE: [u8; 4] = [255; 4];
        const BLACK: [u8; 4] = [0, 0, 0, 255];
        let colours = match (role, reason) {
            (Role::Normal, Fallback::Failed) => [[64, 128, 238, 255], [191, 128, 238, 255]],
            (Role::Normal, _) => [[128, 128, 255, 255]; 2],
            (Role::MetallicRoughness | Role::Occlusion, Fallback::Failed) => [[255, 255, 0, 255], [64, 64, 0, 255]],
            (Role::MetallicRoughness, Fallback::Loading) => [[255, 255, 0, 255]; 2],
            (Role::Emissive, Fallback::Loading) => [BLACK; 2],
            (Role::Occlusion, _) | (_, Fallback::Absent) => [WHITE; 2],
            (_, Fallback::Loading) => [[160, 160, 160, 255]; 2],
            (_, Fallback::Failed) => [[255, 0, 255, 255], BLACK],
        };
        let is_data = matches!(role, Role::Normal | Role::MetallicRoughness | Role::Occlusion);
        let format = if is_data { TextureFormat::Rgba8Unorm } else { TextureFormat::Rgba8UnormSrgb };
        Self { colours, format, dimension: role.dimension() }
    }

    fn info(&self) -> TextureInfo {
        let depth_or_array_layers = match self.dimension {
            TextureViewDimension::Cube => 6,
            // GL takes a texture of one layer for a plain 2D one.
            TextureViewDimension::D2Array => 2,
            _ => 1,
        };
        TextureInfo::new(self.format, self.dimension, wgpu::Extent3d { width: 4, height: 4, depth_or_array_layers }, 1)
    }

    fn create(&self, device: &wgpu::Device, queue: &wgpu::Queue) -> Arc<GpuTexture> {
        let texture = GpuTexture::new(device, "fallback", self.info(), MipLevel::FINEST);
        let texels = 0..16 * texture.info.size.depth_or_array_layers as usize;
        texture.write(queue, 0, &texels.flat_map(|at| self.colours[(at + at / 4) % 2]).collect::<Vec<_>>());
        Arc::new(texture)
    }
}

impl Fallbacks {
    pub fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        ledger: &Ledger,
        layout: &VertexLayout,
        overrides: &FallbackOverrides,
    ) -> Result<Self> {
        let rules = Rules::of(device);
        let mut patterns = Vec::new();
        for pattern in Role::ALL.into_iter().flat_map(|role| Fallback::ALL.map(|reason| Pattern::new(role, reason))) {
            patterns.extend((!patterns.contains(&pattern)).then_some(pattern));
        }
        let meshes =
            Fallback::ALL.iter().map(|&reason| mesh_for(reason, overrides, layout)).collect::<Result<Vec<_>>>()?;
        let sizes =
            Pool::BOTH.map(|pool| meshes.iter().map(|mesh| Counts::of(mesh).bytes(layout)[pool as usize]).sum::<u64>());

        let texture_bytes = patterns.iter().map(|pattern| rules.charge(&pattern.info(), MipLevel::FINEST)).sum();
        let geometry_bytes = sizes.iter().map(|&size| Bytes::new(size.next_multiple_of(rules.granule(size)))).sum();
        let needed = [(Domain::Textures, texture_bytes), (Domain::Geometry, geometry_bytes)];
        let mut charges = ledger.reserve_all(needed).ok_or_else(|| {
            let sufficient = (texture_bytes + geometry_bytes).printable_ceiling();
            Error::over_budget(
                format!("the budget is too small even for the fallbacks, which take {sufficient}"),
                sufficient,
            )
        })?;
        charges.iter_mut().for_each(|charge| charge.advance(Stage::Resident));

        let created: Vec<_> = patterns.iter().map(|pattern| (pattern, pattern.create(device, queue))).collect();
        let texture = |role, reason| {
            let own = overrides
                .textures
                .iter()
                .rfind(|own| (own.0, own.1) == (role, reason))
                .map(|(.., view)| adopt(view, role));
            let built_in = || created.iter().find(|(pattern, _)| **pattern == Pattern::new(role, reason));
            own.or_else(|| Some(built_in()?.1.clone())).expect("every pattern was created")
        };
        let textures = Role::ALL.iter().map(|&role| Fallback::ALL.map(|reason| texture(role, reason))).collect();

        let mut places = Pool::BOTH.map(|pool| (create_buffer(device, pool, Bytes::new(sizes[pool as usize])), 0));
        let mut upload = |mesh: &MeshData| {
            let gpu = GpuMesh::new(places.clone(), layout, Counts::of(mesh), mesh.topology, mesh.surface());
            let packed = vertices::pack(mesh, layout)?;
            let parts: [&[u8]; 2] = packed.split_at(gpu.counts.bytes(layout)[0] as usize).into();
            for ((buffer, offset), bytes) in places.iter_mut().zip(parts) {
                queue.write_buffer(buffer, *offset, bytes);
                *offset += bytes.len() as u64;
            }
            Ok(gpu)
        };
        Ok(Self { textures, meshes: meshes.iter().map(&mut upload).collect::<Result<_>>()?, _charges: charges })
    }

    /// `role` is as a handle carries it.
    #[inline]
    pub fn texture(&self, role: u8, reason: Fallback) -> &GpuTexture {
        &self.textures[usize::from(role)][reason as usize]
    }

    #[inline]
    pub fn mesh(&self, reason: Fallback) -> &GpuMesh {
        &self.meshes[reason as usize]
    }
}

fn adopt(view: &wgpu::TextureView, role: Role) -> Arc<GpuTexture> {
    let texture = view.texture();
    let info = TextureInfo::new(texture.format(), role.dimension(), texture.size(), texture.mip_level_count());
    Arc::new(GpuTexture { view: view.clone(), info, top: MipLevel::FINEST })
}

fn mesh_for(reason: Fallback, overrides: &FallbackOverrides, layout: &VertexLayout) -> Result<MeshData> {
    let own = overrides.meshes.iter().rfind(|(overridden, _)| *overridden == reason).map(|(_, mesh)| mesh.clone());
    let mut mesh = own.unwrap_or_else(|| match reason {
        Fallback::Absent => MeshData::new([[0.0; 3]], [0; 3]),
        Fallback::Loading => octahedron(),
        Fallback::Failed => cube(),
    });
    let checked = if mesh.triangles().is_empty() { Err(Error::invalid("it has no triangle")) } else { mesh.validate() };
    checked.map_err(|error| Error::invalid(format!("the {reason:?} fallback mesh is invalid: {error}")))?;
    vertices::complete_normals(&mut mesh, layout);
    Ok(mesh)
}

fn octahedron() -> MeshData {
    let tips =
        [[0.1, 0.0, 0.0], [0.0, 0.1, 0.0], [0.0, 0.0, 0.1], [-0.1, 0.0, 0.0], [0.0, -0.1, 0.0], [0.0, 0.0, -0.1]];
    let face = |octant: u32| {
        let [x, y, z] = [0, 1, 2].map(|axis| axis + 3 * (octant >> axis & 1));
        if octant.count_ones().is_multiple_of(2) { [x, y, z] } else { [x, z, y] }
    };
    MeshData::new(tips, (0..8).flat_map(face).collect::<Vec<_>>())
}

fn cube() -> MeshData {
    const UVS: [[f32; 2]; 4] = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
    let face = |face: usize| {
        let side = if face < 3 { 1.0 } else { -1.0 };
        UVS.map(|[u, v]| {
            let mut corner = [side * 0.5, side * (u - 0.5), v - 0.5];
            corner.rotate_right(face % 3);
            corner
        })
    };
    let indices: Vec<u32> = (0..6).flat_map(|face| [0, 1, 2, 0, 2, 3].map(|corner| face * 4 + corner)).collect();
    MeshData::new((0..6).flat_map(face), indices).with(Attribute::TexCoord(0), [UVS; 6].concat())
}
