//! The published entries, and the stand-ins for the rest.

use std::sync::Arc;

use resident_core::Pool;
use resident_core::identity::{EntryId, Handle, Owner};
use resident_core::units::MipLevel;
use resident_formats::assets::{Expectation, HostMesh, Mesh, MeshData, Role, Scalar, Surface, Texels, Texture};

use super::{Found, Late, MeshRef, Table, TextureRef, Tiles};
use crate::gpu::{Fallback, Fallbacks, GpuMesh, GpuTexture};
use crate::jobs::Value;

/// What frames see of an entry.
#[derive(Clone)]
pub(crate) enum Published {
    Loading,
    Failed,
    Texture(Arc<GpuTexture>),
    Mesh(Arc<GpuMesh>),
    HostTexture(Arc<Texels>),
    HostMesh(Arc<(Arc<HostMesh>, Surface)>),
    Value(Arc<Value>),
}

impl Published {
    #[inline]
    pub fn value<T: 'static>(&self) -> Option<&T> {
        let Self::Value(held) = self else { return None };
        (&*held.value as &dyn std::any::Any).downcast_ref()
    }

    pub fn texels(&self) -> Option<&Texels> {
        match self {
            Self::Texture(gpu) => gpu.host.as_deref(),
            Self::HostTexture(texels) => Some(texels),
            _ => None,
        }
    }

    pub fn mesh_data(&self) -> Option<&MeshData> {
        match self {
            Self::Mesh(gpu) => gpu.host.as_ref().map(|host| &host.data),
            Self::HostMesh(host) => Some(&host.0.data),
            _ => None,
        }
    }

    /// What it has on the host.
    pub fn on_host(&self) -> Option<Self> {
        match self {
            Self::Texture(gpu) => gpu.host.clone().map(Self::HostTexture),
            Self::Mesh(gpu) => gpu.host.clone().map(|host| Self::HostMesh(Arc::new((host, gpu.surface)))),
            other => Some(other.clone()),
        }
    }
}

pub(crate) struct Contents {
    pub owner: Owner,
    pub entries: Table<Published>,
    /// What was made while a frame lived.
    pub late: Late<Published>,
    pub fallbacks: Arc<Fallbacks>,
    /// By reason.
    pub fallback_meshes: [EntryId; 3],
    pub single_arena: bool,
}

impl Contents {
    /// The entries as they are now.
    pub fn snapshot(&self) -> Self {
        Self { entries: self.entries.clone(), late: Late::default(), fallbacks: self.fallbacks.clone(), ..*self }
    }

    #[inline]
    pub fn entry(&self, id: EntryId) -> Result<&Published, Fallback> {
        match self.entries.get(id) {
            Found::Value(Published::Loading) => Err(Fallback::Loading),
            Found::Value(Published::Failed) | Found::Gone => Err(Fallback::Failed),
            Found::Value(published) => Ok(published),
            Found::NotYet => self.late.get(id).ok_or(Fallback::Loading),
        }
    }

    #[inline]
    pub fn find<T>(&self, handle: Handle<T>) -> Result<&Published, Fallback> {
        match handle.entry_of(self.owner) {
            Some(id) => self.entry(id),
            None => Err(if handle.is_null() { Fallback::Absent } else { Fallback::Failed }),
        }
    }

    #[inline]
    pub fn value<T: 'static>(&self, handle: Handle<T>) -> Option<&T> {
        self.find(handle).ok()?.value()
    }

    #[inline]
    fn present<T>(&self, handle: Handle<T>) -> Option<&Published> {
        self.entries.present(handle.entry_of(self.owner)?)
    }

    #[inline]
    pub fn texture(&self, handle: Handle<Texture>) -> TextureRef<'_> {
        match self.present(handle) {
            Some(Published::Texture(gpu)) => TextureRef { gpu, fallback: None },
            _ => self.late_texture_or_fallback(handle),
        }
    }

    #[cold]
    fn late_texture_or_fallback(&self, handle: Handle<Texture>) -> TextureRef<'_> {
        match self.find(handle) {
            Ok(Published::Texture(gpu)) => TextureRef { gpu, fallback: None },
            other => {
                let reason = other.err().unwrap_or(Fallback::Absent);
                TextureRef { gpu: self.fallbacks.texture(handle.fallback, reason), fallback: Some(reason) }
            }
        }
    }

    pub fn tiles(&self, handle: Handle<Texture>) -> Tiles<'_> {
        let absent = |role, scalar| &self.fallbacks.texture(Expectation { role, scalar }.code(), Fallback::Absent).view;
        match self.texture(handle).gpu.tiles.as_deref() {
            Some([pool, table]) => Tiles { pool, table },
            // That fallback is all zero.
            None => Tiles { pool: absent(Role::Array, Scalar::Float), table: absent(Role::Normal, Scalar::Uint) },
        }
    }

    #[inline]
    pub fn mesh(&self, handle: Handle<Mesh>) -> MeshRef<'_> {
        match self.present(handle) {
            Some(Published::Mesh(gpu)) => MeshRef { gpu, fallback: None },
            _ => self.late_mesh_or_fallback(handle),
        }
    }

    #[cold]
    fn late_mesh_or_fallback(&self, handle: Handle<Mesh>) -> MeshRef<'_> {
        match self.find(handle) {
            Ok(Published::Mesh(gpu)) => MeshRef { gpu, fallback: None },
            other => {
                let reason = other.err().unwrap_or(Fallback::Absent);
                MeshRef { gpu: self.fallback_mesh(reason), fallback: Some(reason) }
            }
        }
    }

    fn fallback_mesh(&self, reason: Fallback) -> &GpuMesh {
        match self.entry(self.fallback_meshes[reason as usize]) {
            Ok(Published::Mesh(gpu)) => gpu,
            _ => unreachable!("the manager holds the fallback meshes"),
        }
    }

    /// Of the mesh or else of its fallback, and whether it is the mesh's own.
    pub fn surface(&self, handle: Handle<Mesh>) -> (&Surface, bool) {
        match self.find(handle) {
            Ok(Published::HostMesh(host)) => (&host.1, true),
            _ => {
                let mesh = self.mesh(handle);
                (&mesh.gpu.surface, mesh.fallback.is_none())
            }
        }
    }

    pub fn arena(&self, pool: Pool) -> Option<&wgpu::Buffer> {
        self.single_arena.then(|| &self.fallback_mesh(Fallback::Absent).places[pool as usize].0)
    }

    /// The finest level of an entry that is there. What has no levels has all its detail.
    pub fn finest_level(&self, id: EntryId) -> Option<MipLevel> {
        Some(match self.entry(id).ok()? {
            Published::Texture(gpu) => gpu.top,
            Published::Mesh(gpu) => gpu.level,
            _ => MipLevel::FINEST,
        })
    }
}
