//! Keeps described bind groups up to date.

use std::collections::{HashMap, HashSet};

use futures_util::FutureExt as _;

use crate::assets::{Role, Texture};
use crate::frame::{Contents, Table};
use crate::gpu::{Fallback, GroupDescription};
use crate::identity::{EntryId, Handle};
use crate::residency::Slots;

pub(super) struct Groups {
    descriptions: Slots<GroupDescription>,
    /// The groups that name each texture.
    users: HashMap<Handle<Texture>, HashSet<EntryId>>,
    outdated: Vec<EntryId>,
    pub built: Table<wgpu::BindGroup>,
}

impl Groups {
    pub fn new() -> Self {
        Self {
            descriptions: Slots::new(u32::MAX),
            users: HashMap::new(),
            outdated: Vec::new(),
            built: Table::default(),
        }
    }

    pub fn add(&mut self, description: GroupDescription) -> EntryId {
        let id = self.descriptions.insert(description);
        for texture in self.descriptions[id].textures().filter(|texture| !texture.is_null()) {
            self.users.entry(texture).or_default().insert(id);
        }
        self.outdated.push(id);
        id
    }

    pub fn remove(&mut self, id: EntryId) {
        for texture in self.descriptions.remove(id).iter().flat_map(GroupDescription::textures) {
            if self.users.get_mut(&texture).is_some_and(|users| users.remove(&id) && users.is_empty()) {
                self.users.remove(&texture);
            }
        }
        self.built.set(id, None);
    }

    /// Builds each group that is new or names one of `replaced`, once.
    pub fn update(&mut self, device: &wgpu::Device, contents: &Contents, replaced: &[Handle<Texture>]) {
        self.outdated.extend(replaced.iter().filter_map(|texture| self.users.get(texture)).flatten());
        self.outdated.sort_unstable();
        self.outdated.dedup();
        for id in self.outdated.drain(..) {
            if let Some(description) = self.descriptions.get(id) {
                self.built.set(id, Some(build(description, device, contents)));
            }
        }
    }

    pub fn build(&self, id: EntryId, device: &wgpu::Device, contents: &Contents) -> wgpu::BindGroup {
        build(&self.descriptions[id], device, contents)
    }
}

fn build(description: &GroupDescription, device: &wgpu::Device, contents: &Contents) -> wgpu::BindGroup {
    let view = |handle| contents.texture(handle).view();
    let surprising = |handle: Handle<Texture>| {
        contents.texture(handle).info().dimension != Role::ALL[usize::from(handle.fallback)].dimension()
    };
    if !description.textures().any(surprising) {
        return description.build(device, view);
    }
    // A file that was loaded without a role has turned out to be a cube, say. Only wgpu knows whether the layout
    // expects that, and a wrong file must not reach the host's error handler.
    let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
    let group = description.build(device, view);
    let Some(error) = scope.pop().now_or_never().flatten() else { return group };
    tracing::warn!("a texture does not fit its bind group, and is drawn as a fallback: {error}");
    let failed = |handle: Handle<Texture>| &contents.fallbacks.texture(handle.fallback, Fallback::Failed).view;
    description.build(device, |handle| if surprising(handle) { failed(handle) } else { view(handle) })
}
