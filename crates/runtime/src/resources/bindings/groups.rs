//! Keeps described bind groups up to date.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::FutureExt as _;
use resident_core::error::Result;
use resident_core::identity::{EntryId, Handle};
use resident_core::units::FrameId;
use resident_core::{FeedbackId, Pool, Slots};
use resident_formats::assets::{Expectation, Sampler, Scalar, Texture};
use wgpu::{BindingResource, TextureSampleType};

use super::TextureTable;
use super::table::TableState;
use crate::frame::{BuiltGroup, Contents, Table};
use crate::gpu::{Fallback, FeedbackCounters, Gpu};
use crate::jobs::Capabilities;
use crate::resources::{Feedback, Handover};

#[derive(Clone, Debug)]
pub(super) enum Resource {
    Texture(Handle<Texture>),
    TilePool(Handle<Texture>),
    TileTable(Handle<Texture>),
    Table(TextureTable),
    Arena(Pool),
    Feedback(Feedback),
    View(wgpu::TextureView),
    Sampler(wgpu::Sampler),
    SharedSampler(Sampler, wgpu::Sampler),
    Buffer { buffer: wgpu::Buffer, offset: u64, size: Option<wgpu::BufferSize> },
}

/// What can change under a group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Texture(Handle<Texture>),
    Table(EntryId),
    Arenas,
}

pub(super) struct Description {
    pub layout: wgpu::BindGroupLayout,
    pub entries: Vec<(u32, Resource)>,
}

impl Description {
    fn inputs(&self) -> impl Iterator<Item = Input> + '_ {
        self.entries.iter().filter_map(|(_, resource)| match resource {
            Resource::Texture(handle) | Resource::TilePool(handle) | Resource::TileTable(handle) => {
                Some(Input::Texture(*handle)).filter(|_| !handle.is_null())
            }
            Resource::Table(table) => Some(Input::Table(table.id)),
            Resource::Arena(_) => Some(Input::Arenas),
            _ => None,
        })
    }
}

pub(in crate::resources) struct Translation(Vec<(EntryId, Description)>);

pub(in crate::resources) struct Groups {
    device: wgpu::Device,
    /// It may have been destroyed, and what wgpu then says is of no use to the host.
    pub device_is_released: bool,
    descriptions: Slots<Description>,
    pub(super) tables: Slots<TableState>,
    pub feedback_counters: BTreeMap<FeedbackId, FeedbackCounters>,
    users: HashMap<Input, HashSet<EntryId>>,
    outdated: Vec<EntryId>,
    pub built: Table<BuiltGroup>,
}

impl Groups {
    pub fn new(device: wgpu::Device) -> Self {
        Self {
            device,
            device_is_released: false,
            descriptions: Slots::new(u32::MAX),
            tables: Slots::new(u32::MAX),
            feedback_counters: Default::default(),
            users: Default::default(),
            outdated: Default::default(),
            built: Default::default(),
        }
    }

    pub(super) fn add(&mut self, description: Description) -> EntryId {
        let id = self.descriptions.insert(description);
        for input in self.descriptions[id].inputs() {
            self.users.entry(input).or_default().insert(id);
        }
        self.outdated.push(id);
        id
    }

    pub fn remove(&mut self, id: EntryId) {
        for input in self.descriptions.remove(id).iter().flat_map(Description::inputs) {
            if self.users.get_mut(&input).is_some_and(|users| users.remove(&id) && users.is_empty()) {
                self.users.remove(&input);
            }
        }
        self.built.set(id, None);
    }

    pub fn remove_table(&mut self, id: EntryId) {
        self.tables.remove(id);
    }

    /// `next_frame` is the first that will not have the slot.
    pub fn vacate(&mut self, table: EntryId, index: u32, next_frame: FrameId) {
        if let Some(table) = self.tables.get_mut(table) {
            table.vacate(index, next_frame);
        }
    }

    /// Whether a texture has entered or left a table since the last swap.
    pub fn some_table_has_changed(&self) -> bool {
        self.tables.iter().any(|(_, table)| table.changed)
    }

    /// Marks the groups that name something which a swap has changed.
    pub fn invalidate(&mut self, replaced: &[Handle<Texture>], arenas_moved: bool) {
        let mut inputs: Vec<_> = arenas_moved.then_some(Input::Arenas).into_iter().collect();
        inputs
            .extend(self.tables.iter_mut().filter_map(|(id, it)| it.take_change(replaced).then_some(Input::Table(id))));
        let inputs = inputs.into_iter().chain(replaced.iter().copied().map(Input::Texture));
        self.outdated.extend(inputs.filter_map(|input| self.users.get(&input)).flatten());
    }

    /// The descriptions for a new device, which [`move_to`](Self::move_to) takes.
    pub fn translate(&self, handover: &Handover, capabilities: &Capabilities) -> Result<Translation> {
        self.tables.iter().try_for_each(|(_, table)| table.check(capabilities))?;
        let translate = |(id, description): (EntryId, &Description)| {
            let entry = |(binding, resource): &(u32, Resource)| {
                let resource = match *resource {
                    Resource::View(ref view) => Resource::View(handover.new_view(view)?),
                    Resource::Sampler(ref sampler) => Resource::Sampler(handover.new_sampler(sampler)?),
                    Resource::Buffer { ref buffer, offset, size } => {
                        Resource::Buffer { buffer: handover.new_buffer(buffer)?, offset, size }
                    }
                    _ => resource.clone(),
                };
                Ok((*binding, resource))
            };
            let layout = handover.new_layout(&description.layout)?;
            Ok((id, Description { layout, entries: description.entries.iter().map(entry).collect::<Result<_>>()? }))
        };
        self.descriptions.iter().map(translate).collect::<Result<_>>().map(Translation)
    }

    pub fn move_to(&mut self, gpu: &mut Gpu, translation: Translation) {
        self.device = gpu.device.clone();
        self.device_is_released = false;
        for (_, table) in self.tables.iter_mut() {
            table.features = gpu.device.features();
        }
        for (id, mut description) in translation.0 {
            for (_, resource) in &mut description.entries {
                if let Resource::SharedSampler(settings, sampler) = resource {
                    *sampler = gpu.sampler(*settings);
                }
            }
            if let Some(old) = self.descriptions.get_mut(id) {
                *old = description;
                self.outdated.push(id);
            }
        }
    }

    /// Builds each group that is new or marked, once.
    pub fn update(&mut self, contents: &Contents) {
        self.outdated.sort_unstable();
        self.outdated.dedup();
        while let Some(id) = self.outdated.pop() {
            if self.descriptions.get(id).is_some() {
                let group = self.build(id, contents);
                self.built.set(id, Some(group));
            }
        }
    }

    pub fn build(&self, id: EntryId, contents: &Contents) -> BuiltGroup {
        let mut textures = Vec::new();
        for input in self.descriptions[id].inputs() {
            match input {
                Input::Texture(handle) => textures.push(handle),
                Input::Table(table) => textures.extend(self.tables[table].textures()),
                Input::Arenas => {}
            }
        }
        let flags = textures.into_iter().filter_map(|handle| contents.texture(handle).drawn_flag());
        BuiltGroup { group: self.create_or_fall_back(id, contents), flags: flags.collect() }
    }

    fn create_or_fall_back(&self, id: EntryId, contents: &Contents) -> wgpu::BindGroup {
        let _silence = self.device_is_released.then(|| self.device.push_error_scope(wgpu::ErrorFilter::Validation));
        let description = &self.descriptions[id];
        let view = |handle| contents.texture(handle).peek();
        let surprising = |handle: Handle<Texture>| {
            let info = contents.texture(handle).info();
            let expected = Expectation::of(handle);
            let sample_type = info.format.sample_type(None, None);
            (info.dimension, Scalar::of(sample_type)) != (expected.role.dimension(), expected.scalar)
                || sample_type == Some(TextureSampleType::Float { filterable: false })
        };
        if !description.entries.iter().any(|(_, it)| matches!(it, Resource::Texture(handle) if surprising(*handle))) {
            return self.create(description, contents, view);
        }
        // A file that was loaded without a role has turned out to be a cube, say. Only wgpu knows whether the layout
        // expects that, and a wrong file must not reach the host's error handler.
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let group = self.create(description, contents, view);
        let Some(error) = scope.pop().now_or_never().flatten() else { return group };
        tracing::warn!("a texture does not fit its bind group, and is drawn as a fallback: {error}");
        let failed = |handle: Handle<Texture>| &contents.fallbacks.texture(handle.fallback, Fallback::Failed).view;
        self.create(description, contents, |handle| if surprising(handle) { failed(handle) } else { view(handle) })
    }

    fn create<'a>(
        &'a self,
        description: &'a Description,
        contents: &'a Contents,
        view_of: impl Fn(Handle<Texture>) -> &'a wgpu::TextureView,
    ) -> wgpu::BindGroup {
        let tables = description.inputs().filter_map(|it| if let Input::Table(id) = it { Some(id) } else { None });
        let arrays: Vec<_> = tables.map(|id| self.tables[id].views(contents)).collect();
        let mut arrays = arrays.iter();
        let entry = |(binding, resource): &'a (u32, Resource)| wgpu::BindGroupEntry {
            binding: *binding,
            resource: match *resource {
                Resource::Texture(handle) => BindingResource::TextureView(view_of(handle)),
                Resource::TilePool(handle) => BindingResource::TextureView(contents.tiles(handle).pool()),
                Resource::TileTable(handle) => BindingResource::TextureView(contents.tiles(handle).table()),
                Resource::Table(_) => BindingResource::TextureViewArray(arrays.next().expect("each table has one")),
                Resource::Arena(pool) => contents.arena(pool).expect("`bind` has checked").as_entire_binding(),
                Resource::Feedback(ref feedback) => self.feedback_counters[&feedback.id].counts.as_entire_binding(),
                Resource::View(ref view) => BindingResource::TextureView(view),
                Resource::Sampler(ref sampler) | Resource::SharedSampler(_, ref sampler) => {
                    BindingResource::Sampler(sampler)
                }
                Resource::Buffer { ref buffer, offset, size } => {
                    BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size })
                }
            },
        };
        let entries: Vec<_> = description.entries.iter().map(entry).collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("resident group"),
            layout: &description.layout,
            entries: &entries,
        })
    }
}
