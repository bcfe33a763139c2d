//! Bindless tables: an array of textures, in which each has an index for as long as the host likes.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Arc, Weak};

use resident_core::error::{Error, Result};
use resident_core::identity::{EntryId, Handle, Owner};
use resident_core::units::FrameId;
use resident_formats::assets::{Expectation, Scalar, Texture, TextureSettings};
use wgpu::{TextureSampleType, TextureViewDimension};

use crate::frame::{Contents, Presence};
use crate::gpu::Fallback;
use crate::jobs::Capabilities;
use crate::resources::mailbox::Message;
use crate::resources::notifier::News;
use crate::resources::shared::Shared;
use crate::resources::waiters::manager_is_gone;
use crate::resources::{DropGuard, Resources};

/// An array of textures for a bindless renderer. [`Binding::table`](crate::Binding::table) puts it in a group, which
/// is rebuilt at most once a frame. Clones are the same table.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, layout: &wgpu::BindGroupLayout, color: &Asset<Texture>) {
/// let table = resources.table(4096, Role::BaseColor).expect("the device has texture arrays");
/// let group = resources.bind(layout, [(0, Binding::table(&table))]);
/// let slot = table.insert(color).expect("the table has room");
/// let index_for_shaders = slot.index();
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct TextureTable {
    pub(super) owner: Owner,
    pub(super) id: EntryId,
    element: Element,
    capacity: NonZeroU32,
    shared: Weak<Shared>,
    _guard: Arc<DropGuard>,
}

/// A texture's place in a [`TextureTable`], which it has until this is dropped. It does not keep the texture loaded.
#[derive(Clone)]
#[must_use = "dropping a slot gives its index up"]
pub struct TableSlot {
    index: u32,
    _guard: Arc<DropGuard>,
}

/// What the shader expects of every texture in a table.
#[derive(Clone, Copy)]
struct Element {
    expectation: Expectation,
    sample_type: TextureSampleType,
}

impl Element {
    fn dimension(self) -> TextureViewDimension {
        self.expectation.role.dimension()
    }
}

fn check_capacity(capacity: u32, capabilities: &Capabilities) -> Result<NonZeroU32> {
    if !capabilities.features.contains(wgpu::Features::TEXTURE_BINDING_ARRAY) {
        return Err(Error::unsupported("a table needs a device that was opened with TEXTURE_BINDING_ARRAY"));
    }
    let limit = capabilities.limits.max_binding_array_elements_per_shader_stage;
    NonZeroU32::new(capacity).filter(|capacity| capacity.get() <= limit).ok_or_else(|| {
        Error::unsupported(format!(
            "a table of {capacity} is not within 1 to {limit}, the device's max_binding_array_elements_per_shader_stage"
        ))
    })
}

impl Resources {
    /// A table with room for `capacity` textures. Of the settings, only the role's dimension and the sample type count:
    /// a texture that does not have those is shown as a failed one.
    ///
    /// # Errors
    /// If the device has no texture arrays, or none so large.
    pub fn table(&self, capacity: u32, settings: impl Into<TextureSettings>) -> Result<TextureTable> {
        let capabilities = self.shared.environment.capabilities();
        let settings = settings.into();
        let capacity = check_capacity(capacity, &capabilities)?;
        let expectation = settings.expectation();
        let sample_type = match (settings.sample_type, expectation.scalar) {
            (Some(TextureSampleType::Depth), _) => {
                return Err(Error::unsupported("a table cannot hold depth textures"));
            }
            (Some(sample_type), _) => sample_type,
            (None, Scalar::Float) => TextureSampleType::Float { filterable: true },
            (None, Scalar::Uint) => TextureSampleType::Uint,
            (None, Scalar::Sint) => TextureSampleType::Sint,
        };
        let element = Element { expectation, sample_type };
        let features = capabilities.features;
        let state = TableState {
            element,
            features,
            capacity,
            slots: Default::default(),
            indices: Default::default(),
            vacated: Default::default(),
            changed: false,
        };
        let id = self.shared.engine.lock().publisher.groups.tables.insert(state);
        let _guard = Arc::new(self.shared.mailbox.post_on_drop(Message::TableDropped(id)));
        Ok(TextureTable {
            owner: self.shared.owner,
            id,
            element,
            capacity,
            shared: Arc::downgrade(&self.shared),
            _guard,
        })
    }
}

impl TextureTable {
    /// Gives a texture an index, or shares the one that it has. A null handle gets one too, for its fallback.
    ///
    /// Frames that have begun already show no asset at a new index.
    ///
    /// # Errors
    /// If the table is full. An index that was given up is free from the first frame that begins after those
    /// which had it are dropped.
    pub fn insert(&self, texture: impl Into<Handle<Texture>>) -> Result<TableSlot> {
        let texture = texture.into();
        let shared = self.shared.upgrade().ok_or_else(manager_is_gone)?;
        let mut engine = shared.engine.lock();
        let (_, oldest_frame) = engine.entries.inspect().frames();
        let index = engine.publisher.groups.tables[self.id].insert(texture, oldest_frame);
        let index =
            index.ok_or_else(|| Error::invalid(format!("the table is full: it has {} slots", self.capacity)))?;
        if engine.publisher.has_changes() {
            shared.mailbox.notifier.notify(News::Work);
        }
        Ok(TableSlot { index, _guard: Arc::new(shared.mailbox.post_on_drop(Message::Vacated(self.id, index))) })
    }

    /// The table's entry in a bind group layout.
    pub fn layout_entry(&self, binding: u32, visibility: wgpu::ShaderStages) -> wgpu::BindGroupLayoutEntry {
        let sample_type = self.element.sample_type;
        let view_dimension = self.element.dimension();
        let ty = wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false };
        wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: Some(self.capacity) }
    }
}

impl TableSlot {
    /// Where shaders find the texture.
    pub fn index(&self) -> u32 {
        self.index
    }
}

impl fmt::Debug for TextureTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextureTable").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

impl fmt::Debug for TableSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TableSlot").field(&self.index).finish()
    }
}

pub(super) struct TableState {
    element: Element,
    pub features: wgpu::Features,
    capacity: NonZeroU32,
    /// Each with the number of its holders. Those that have never been used are not here.
    slots: Vec<(Handle<Texture>, usize)>,
    /// The fallback is part of the key, since null handles differ in nothing else.
    indices: BTreeMap<(Handle<Texture>, u8), u32>,
    /// Oldest first, each with the first frame that does not have its last texture.
    vacated: VecDeque<(u32, FrameId)>,
    /// A texture has come or gone since the last swap.
    pub changed: bool,
}

impl TableState {
    pub fn check(&self, capabilities: &Capabilities) -> Result<()> {
        check_capacity(self.capacity.get(), capabilities).map(drop)
    }

    fn insert(&mut self, texture: Handle<Texture>, oldest_frame: Option<FrameId>) -> Option<u32> {
        if let Some(&index) = self.indices.get(&(texture, texture.fallback)) {
            self.slots[index as usize].1 += 1;
            return Some(index);
        }
        // An older frame would show the index's last texture to a draw that asks for this one.
        let index = match self.vacated.front() {
            Some(&(_, since)) if oldest_frame.is_none_or(|oldest| oldest >= since) => self.vacated.pop_front()?.0,
            _ => Some(self.slots.len() as u32).filter(|&index| index < self.capacity.get())?,
        };
        self.slots.resize(self.slots.len().max(index as usize + 1), Default::default());
        self.slots[index as usize] = (texture, 1);
        self.indices.insert((texture, texture.fallback), index);
        self.changed = true;
        Some(index)
    }

    pub fn vacate(&mut self, index: u32, next_frame: FrameId) {
        let (texture, holders) = &mut self.slots[index as usize];
        *holders -= 1;
        if *holders == 0 {
            self.indices.remove(&(*texture, texture.fallback));
            self.vacated.push_back((index, next_frame));
            // The array must let go of the texture, whose replacement would no longer be heard of.
            self.changed = true;
        }
    }

    /// Whether the array must be built again.
    pub fn take_change(&mut self, replaced: &[Handle<Texture>]) -> bool {
        let holds = |&texture| self.indices.range((texture, 0)..=(texture, u8::MAX)).next().is_some();
        std::mem::take(&mut self.changed) || replaced.iter().any(holds)
    }

    pub fn textures(&self) -> impl Iterator<Item = Handle<Texture>> {
        self.slots.iter().filter(|(_, holders)| *holders > 0).map(|&(handle, _)| handle)
    }

    pub fn views<'a>(&self, contents: &'a Contents) -> Vec<&'a wgpu::TextureView> {
        let fallback = |reason| &contents.fallbacks.texture(self.element.expectation.code(), reason).view;
        let view = |&(handle, holders): &(Handle<Texture>, usize)| {
            let texture = contents.texture(handle);
            let type_suits =
                match (self.element.sample_type, texture.info().format.sample_type(None, Some(self.features))) {
                    (TextureSampleType::Float { filterable: false }, Some(TextureSampleType::Float { .. })) => true,
                    (wanted, found) => found == Some(wanted),
                };
            match texture.presence() {
                _ if holders == 0 => fallback(Fallback::Loading),
                _ if type_suits && texture.info().dimension == self.element.dimension() => texture.peek(),
                Presence::Fallback(reason) => fallback(reason),
                _ => fallback(Fallback::Failed),
            }
        };
        let unused = std::iter::repeat(fallback(Fallback::Loading));
        self.slots.iter().map(view).chain(unused).take(self.capacity.get() as usize).collect()
    }
}
