//! What one frame sees.

mod lookup;
mod table;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub use lookup::{MeshRef, Presence, TextureRef};
pub(crate) use table::{Found, Late, Table};

use crate::assets::{Mesh, Texture};
use crate::gpu::{Fallback, Fallbacks, GpuMesh, GpuTexture};
use crate::identity::{EntryId, Handle, Owner};
use crate::residency::Coverage;
use crate::resources::{BindGroup, Receipt};

/// What frames see of an entry.
#[derive(Clone)]
pub(crate) enum Published {
    Loading,
    Failed,
    Texture(Arc<GpuTexture>),
    Mesh(Arc<GpuMesh>),
    Value(Arc<dyn Any + Send + Sync>),
}

/// The published entries, and the stand-ins for the rest.
#[derive(Clone)]
pub(crate) struct Contents {
    pub owner: Owner,
    pub entries: Table<Published>,
    pub fallbacks: Arc<Fallbacks>,
}

impl Contents {
    #[inline]
    fn find<T>(&self, handle: Handle<T>) -> Result<&Published, Fallback> {
        match handle.entry_of(self.owner).map(|id| self.entries.get(id)) {
            Some(Found::Value(Published::Loading) | Found::NotYet) => Err(Fallback::Loading),
            Some(Found::Value(published)) => Ok(published),
            None if handle.is_null() => Err(Fallback::Absent),
            Some(Found::Gone) | None => Err(Fallback::Failed),
        }
    }

    #[inline]
    pub fn texture(&self, handle: Handle<Texture>) -> TextureRef<'_> {
        match self.find(handle) {
            Ok(Published::Texture(gpu)) => TextureRef { gpu, fallback: None },
            other => {
                let reason = other.err().unwrap_or(Fallback::Failed);
                TextureRef { gpu: self.fallbacks.texture(handle.fallback, reason), fallback: Some(reason) }
            }
        }
    }

    #[inline]
    pub fn mesh(&self, handle: Handle<Mesh>) -> MeshRef<'_> {
        match self.find(handle) {
            Ok(Published::Mesh(gpu)) => MeshRef { gpu, fallback: None },
            other => {
                let reason = other.err().unwrap_or(Fallback::Failed);
                MeshRef { gpu: self.fallbacks.mesh(reason), fallback: Some(reason) }
            }
        }
    }
}

pub(crate) struct Snapshot {
    pub contents: Contents,
    pub groups: Table<wgpu::BindGroup>,
    pub late_groups: Late<wgpu::BindGroup>,
    pub replaced_textures: Vec<Handle<Texture>>,
    pub replaced_meshes: Vec<Handle<Mesh>>,
    pub coverage: Coverage,
    pub settled: bool,
    /// Last, so that the tables are no longer shared when the drop is heard of.
    pub _receipt: Receipt,
}

/// Everything that one frame may draw. It never changes, and a lookup never loads, blocks or allocates.
///
/// **Dropping the last clone says that all work which uses the frame has been submitted.** A renderer that submits
/// later, or on another thread, keeps it until then. While it lives, nothing that it can see is freed.
#[derive(Clone)]
#[must_use = "dropping a frame says that its work has been submitted"]
pub struct Frame(pub(crate) Arc<Snapshot>);

impl Frame {
    /// The texture, or as much of it as is resident, or a fallback of the right type.
    #[inline]
    pub fn texture(&self, texture: impl Into<Handle<Texture>>) -> TextureRef<'_> {
        self.0.contents.texture(texture.into())
    }

    /// The mesh, or a fallback.
    #[inline]
    pub fn mesh(&self, mesh: impl Into<Handle<Mesh>>) -> MeshRef<'_> {
        self.0.contents.mesh(mesh.into())
    }

    /// An asset that has no fallback, such as a [`Model`](crate::Model), if it is there.
    #[inline]
    pub fn get<T: 'static>(&self, asset: impl Into<Handle<T>>) -> Option<&T> {
        match self.0.contents.find(asset.into()) {
            Ok(Published::Value(value)) => value.downcast_ref(),
            _ => None,
        }
    }

    /// A described group, with this frame's textures in it.
    ///
    /// # Panics
    /// If the group belongs to another [`Resources`](crate::Resources).
    #[inline]
    pub fn bind_group(&self, group: &BindGroup) -> &wgpu::BindGroup {
        let find = |id: EntryId| match self.0.groups.get(id) {
            Found::Value(group) => Some(group),
            _ => self.0.late_groups.get(id),
        };
        group.id_in(self.0.contents.owner).and_then(find).expect("the bind group was described to another `Resources`")
    }

    /// The textures that look up differently than in the frame before. A host that caches bind groups must drop
    /// those that name one, since the old version will be destroyed.
    pub fn replaced_textures(&self) -> &[Handle<Texture>] {
        &self.0.replaced_textures
    }

    /// The meshes that look up differently than in the frame before.
    pub fn replaced_meshes(&self) -> &[Handle<Mesh>] {
        &self.0.replaced_meshes
    }

    /// How much of what the views demand is resident.
    pub fn coverage(&self) -> Coverage {
        self.0.coverage
    }

    /// Whether streaming has caught up: with the same views, requests and budget, later frames will be the same.
    pub fn is_settled(&self) -> bool {
        self.0.settled
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("coverage", &self.0.coverage)
            .field("settled", &self.0.settled)
            .finish_non_exhaustive()
    }
}
