//! Bind groups that are described once, and built again whenever something that they name is replaced.

mod groups;
mod table;

use std::fmt;
use std::sync::Arc;

pub(super) use groups::Groups;
use resident_core::Pool;
use resident_core::identity::{EntryId, Handle, Owner};
use resident_formats::assets::{Sampler, Texture};
pub use table::{TableSlot, TextureTable};

use self::groups::{Description, Resource};
use super::mailbox::Message;
use super::{DropGuard, Feedback, Resources};

/// One entry of a described bind group. See [`Resources::bind`].
#[derive(Clone, Debug)]
pub struct Binding(Wish);

#[derive(Clone, Debug)]
enum Wish {
    Sampler(Sampler),
    SamplerOf(Handle<Texture>),
    Ready(Resource),
}

impl Binding {
    /// Whatever each frame has for this texture. The group does not keep the texture loaded.
    pub fn texture(texture: impl Into<Handle<Texture>>) -> Self {
        Self(Wish::Ready(Resource::Texture(texture.into())))
    }

    /// Whatever each frame has as the [pool](crate::Tiles::pool) of a texture's tiles.
    pub fn tile_pool(texture: impl Into<Handle<Texture>>) -> Self {
        Self(Wish::Ready(Resource::TilePool(texture.into())))
    }

    /// Whatever each frame has as the [table](crate::Tiles::table) of a texture's tiles.
    pub fn tile_table(texture: impl Into<Handle<Texture>>) -> Self {
        Self(Wish::Ready(Resource::TileTable(texture.into())))
    }

    /// All that `resident_sample` takes: the texture, the sampler in its settings, its pool and its table.
    /// [`Tiles::layout_entries`](crate::Tiles::layout_entries) has their layout.
    pub fn tiled(texture: impl Into<Handle<Texture>>) -> [Self; 4] {
        let texture = texture.into();
        [Self::texture(texture), Self::sampler_of(texture), Self::tile_pool(texture), Self::tile_table(texture)]
    }

    /// An array of whatever each frame has for the textures of a table.
    pub fn table(table: &TextureTable) -> Self {
        Self(Wish::Ready(Resource::Table(table.clone())))
    }

    /// Each frame's [`vertex_arena`](crate::Frame::vertex_arena), as a storage buffer.
    pub fn vertex_arena() -> Self {
        Self(Wish::Ready(Resource::Arena(Pool::Vertices)))
    }

    /// Each frame's [`index_arena`](crate::Frame::index_arena), as a storage buffer.
    pub fn index_arena() -> Self {
        Self(Wish::Ready(Resource::Arena(Pool::Indices)))
    }

    /// The counters of a feedback, as a storage buffer.
    pub fn feedback(feedback: &Feedback) -> Self {
        Self(Wish::Ready(Resource::Feedback(feedback.clone())))
    }

    /// A sampler, shared with all groups that describe the same one.
    pub fn sampler(sampler: Sampler) -> Self {
        Self(Wish::Sampler(sampler))
    }

    /// The sampler in a texture's [settings](crate::TextureSettings::sampler).
    pub fn sampler_of(texture: impl Into<Handle<Texture>>) -> Self {
        Self(Wish::SamplerOf(texture.into()))
    }

    /// A sampler of the host's.
    pub fn own_sampler(sampler: &wgpu::Sampler) -> Self {
        Self(Wish::Ready(Resource::Sampler(sampler.clone())))
    }

    /// A texture view of the host's.
    pub fn view(view: &wgpu::TextureView) -> Self {
        Self(Wish::Ready(Resource::View(view.clone())))
    }

    /// A buffer of the host's, or a part of one.
    pub fn buffer(binding: wgpu::BufferBinding<'_>) -> Self {
        let wgpu::BufferBinding { buffer, offset, size } = binding;
        Self(Wish::Ready(Resource::Buffer { buffer: buffer.clone(), offset, size }))
    }
}

/// A bind group that stays valid while its textures are replaced. [`Frame::bind_group`](crate::Frame::bind_group)
/// gives wgpu's.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, layout: &wgpu::BindGroupLayout, color: &Asset<Texture>, pass: &mut wgpu::RenderPass, frame: &Frame) {
/// // Once:
/// let material = resources.bind(layout, [(0, Binding::texture(color)), (1, Binding::sampler_of(color))]);
/// // In each frame:
/// pass.set_bind_group(0, frame.bind_group(&material), &[]);
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct BindGroup {
    owner: Owner,
    id: EntryId,
    _guard: Arc<DropGuard>,
}

impl BindGroup {
    #[inline]
    pub(crate) fn id_in(&self, owner: Owner) -> Option<EntryId> {
        (self.owner == owner).then_some(self.id)
    }
}

impl fmt::Debug for BindGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BindGroup").field(&self.id).finish()
    }
}

impl Resources {
    /// Describes a bind group by binding number. Every frame has it with that frame's textures, also those frames
    /// that have begun already.
    ///
    /// # Panics
    /// If it names a table or a feedback of another `Resources`, or an arena where the layout asks for no single one.
    pub fn bind(&self, layout: &wgpu::BindGroupLayout, entries: impl IntoIterator<Item = (u32, Binding)>) -> BindGroup {
        let owner = self.shared.owner;
        let entries = entries.into_iter().collect::<Vec<_>>();
        let mut engine = self.shared.engine.lock();
        let resolve = |(binding, Binding(wish))| match wish {
            Wish::Sampler(sampler) => (binding, Resource::SharedSampler(sampler, engine.gpu.sampler(sampler))),
            Wish::SamplerOf(texture) => {
                let record = texture.entry_of(owner).and_then(|id| engine.entries.catalog.get_mut(id));
                let sampler = record.and_then(|record| record.sampler()).unwrap_or_default();
                (binding, Resource::SharedSampler(sampler, engine.gpu.sampler(sampler)))
            }
            Wish::Ready(Resource::Table(table)) if table.owner != owner => panic!("the table is another `Resources`'s"),
            Wish::Ready(Resource::Feedback(it)) if it.owner != owner => panic!("the feedback is another `Resources`'s"),
            Wish::Ready(Resource::Arena(_)) if self.vertex_layout().single_arena.is_none() => {
                panic!("binding an arena needs `VertexLayout::single_arena`")
            }
            Wish::Ready(resource) => (binding, resource),
        };
        let description = Description { layout: layout.clone(), entries: entries.into_iter().map(resolve).collect() };
        let id = engine.publisher.groups.add(description);
        engine.publisher.build_for_live_frames(id);
        BindGroup { owner, id, _guard: Arc::new(self.shared.mailbox.post_on_drop(Message::Unbound(id))) }
    }
}
