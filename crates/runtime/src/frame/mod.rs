//! What one frame sees.

mod contents;
mod drawn;
mod lookup;
mod table;
mod tiles;

use std::fmt;
use std::sync::Arc;

pub(crate) use contents::{Contents, Published};
pub(crate) use drawn::DrawnFlag;
pub use lookup::{MeshRef, Presence, TextureRef};
use resident_core::identity::{EntryId, Handle};
use resident_core::{Coverage, Pool};
use resident_formats::assets::{Mesh, MeshData, Texels, Texture};
pub(crate) use table::{Found, Late, Table};
pub use tiles::Tiles;

use crate::jobs::AssetType;
use crate::resources::{BindGroup, FrameGuard};

#[derive(Clone)]
pub(crate) struct BuiltGroup {
    pub group: wgpu::BindGroup,
    /// Of those of its textures whose detail is left to lookups.
    pub flags: Arc<[Arc<DrawnFlag>]>,
}

pub(crate) struct Snapshot {
    pub contents: Contents,
    pub groups: Table<BuiltGroup>,
    pub late_groups: Late<BuiltGroup>,
    pub replaced_textures: Vec<Handle<Texture>>,
    pub replaced_meshes: Vec<Handle<Mesh>>,
}

/// Everything that one frame may draw. It never changes, and a lookup never loads, blocks or allocates.
///
/// **Dropping the last clone says that all work which uses the frame has been submitted.** A renderer that submits
/// later, or on another thread, keeps it until then. While it lives, nothing that it can see is freed.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, camera: View, rock: &Asset<Mesh>, material: &BindGroup, pass: &mut wgpu::RenderPass) {
/// let frame = resources.begin_frame(&[camera]);
/// pass.set_bind_group(0, frame.bind_group(material), &[]);
/// frame.mesh(rock).draw(pass, 0..1);
/// // End the pass and submit, and only then:
/// drop(frame);
/// # }
/// ```
#[derive(Clone)]
#[must_use = "dropping a frame says that its work has been submitted"]
pub struct Frame {
    pub(crate) snapshot: Arc<Snapshot>,
    /// Of textures, and of geometry.
    pub(crate) coverage: [Coverage; 2],
    pub(crate) number: u64,
    pub(crate) settled: bool,
    /// Last, so that the tables are no longer shared when the drop is heard of. Frames between two swaps share it.
    pub(crate) _frame_guard: FrameGuard,
}

impl Frame {
    /// The texture, or as much of it as is resident, or a fallback of the right type.
    #[inline]
    pub fn texture(&self, texture: impl Into<Handle<Texture>>) -> TextureRef<'_> {
        self.snapshot.contents.texture(texture.into())
    }

    /// The tiles that go with [`texture`](Self::texture). They are among what its [version](TextureRef::version) stands for.
    pub fn tiles(&self, texture: impl Into<Handle<Texture>>) -> Tiles<'_> {
        self.snapshot.contents.tiles(texture.into())
    }

    /// The mesh, or its finest level of detail that is resident, or a fallback.
    #[inline]
    pub fn mesh(&self, mesh: impl Into<Handle<Mesh>>) -> MeshRef<'_> {
        self.snapshot.contents.mesh(mesh.into())
    }

    /// An asset that has no fallback, such as a [`Model`](crate::Model), if it is there.
    #[inline]
    pub fn get<T: AssetType<Loaded = T>>(&self, asset: impl Into<Handle<T>>) -> Option<&T> {
        self.snapshot.contents.value(asset.into())
    }

    /// A number that changes whenever [`get`](Self::get) gives new content, as after a reload. Keep it beside what you
    /// have made from the asset.
    pub fn version<T: AssetType<Loaded = T>>(&self, asset: impl Into<Handle<T>>) -> Option<u64> {
        if let Ok(Published::Value(value)) = self.snapshot.contents.find(asset.into()) {
            Some(value.version)
        } else {
            None
        }
    }

    /// The host's copy of a texture, if its [`Residence`](crate::Residence) has one and it is there.
    pub fn texels(&self, texture: impl Into<Handle<Texture>>) -> Option<&Texels> {
        self.snapshot.contents.find(texture.into()).ok()?.texels()
    }

    /// The host's copy of a mesh, likewise. One from glTF has every attribute and morph target of the file, and of
    /// the custom ones those that the vertex layout names.
    pub fn mesh_data(&self, mesh: impl Into<Handle<Mesh>>) -> Option<&MeshData> {
        self.snapshot.contents.find(mesh.into()).ok()?.mesh_data()
    }

    /// The buffer with the vertices of every mesh, if the layout asks for a
    /// [single arena](crate::VertexLayout::single_arena).
    pub fn vertex_arena(&self) -> Option<&wgpu::Buffer> {
        self.snapshot.contents.arena(Pool::Vertices)
    }

    /// The buffer with the indices of every mesh, likewise.
    pub fn index_arena(&self) -> Option<&wgpu::Buffer> {
        self.snapshot.contents.arena(Pool::Indices)
    }

    /// A described group, with this frame's textures in it.
    ///
    /// # Panics
    /// If the group belongs to another [`Resources`](crate::Resources).
    #[inline]
    pub fn bind_group(&self, group: &BindGroup) -> &wgpu::BindGroup {
        let find = |id: EntryId| match self.snapshot.groups.get(id) {
            Found::Value(group) => Some(group),
            _ => self.snapshot.late_groups.get(id),
        };
        let built = group
            .id_in(self.snapshot.contents.owner)
            .and_then(find)
            .expect("the bind group was described to another `Resources`");
        for flag in built.flags.iter() {
            flag.raise();
        }
        &built.group
    }

    /// The textures that look up differently than in the frame before. A host that caches bind groups must drop
    /// those that name one, since the old version will be destroyed.
    pub fn replaced_textures(&self) -> &[Handle<Texture>] {
        &self.snapshot.replaced_textures
    }

    /// The meshes that look up differently than in the frame before: loaded, updated, moved or gone.
    pub fn replaced_meshes(&self) -> &[Handle<Mesh>] {
        &self.snapshot.replaced_meshes
    }

    /// How much of what the views demand of textures is resident.
    pub fn coverage(&self) -> Coverage {
        self.coverage[0]
    }

    /// The [coverage](Self::coverage) of the meshes that have levels of detail.
    pub fn geometry_coverage(&self) -> Coverage {
        self.coverage[1]
    }

    /// Whether streaming has caught up: with the same views, requests and budget, later frames will be the same.
    ///
    /// An outage of the source is waited for only in its first 15 s. After that, frames are settled with what they have, and
    /// the host is [woken](crate::Config::wake) when the source is back.
    pub fn is_settled(&self) -> bool {
        self.settled
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("coverage", &self.coverage())
            .field("settled", &self.settled)
            .finish_non_exhaustive()
    }
}
