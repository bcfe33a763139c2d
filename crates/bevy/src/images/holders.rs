//! Tells whether anything but known materials holds an image.
//!
//! Bevy cannot say who draws or reads an image. But whoever does holds a strong handle, and those can be counted.

use std::sync::{Arc, Weak};

use bevy::asset::{StrongHandle, UntypedAssetId};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;

use crate::slots::{Purpose, Slot};

pub(crate) fn watch_holders(handle: &Handle<Image>) -> Weak<StrongHandle> {
    match handle {
        Handle::Strong(handle) => Arc::downgrade(handle),
        Handle::Uuid(..) => Weak::new(),
    }
}

#[derive(Default)]
pub(super) struct Holders {
    pub handle: Weak<StrongHandle>,
    /// The materials that draw it, each with what for.
    materials: HashMap<UntypedAssetId, Purpose>,
    /// How many handles those have, and the `GltfMaterial`s that they were made from.
    slots: usize,
    /// How many of those `handle` counts.
    known: usize,
}

impl Holders {
    /// `material` is `None` for one that is never drawn.
    pub fn add(&mut self, material: Option<UntypedAssetId>, slot: &Slot) {
        self.slots += 1;
        if let Some(holders) = &slot.holders {
            self.handle = holders.clone();
            self.known += 1;
        }
        if let Some(material) = material {
            let purpose = self.materials.entry(material).or_insert(slot.purpose);
            *purpose = purpose.merge(slot.purpose);
        }
    }

    pub fn remove(&mut self, material: UntypedAssetId, slot: &Slot) {
        self.slots -= 1;
        self.known -= usize::from(slot.holders.is_some());
        self.materials.remove(&material);
    }

    pub fn has_others(&self) -> bool {
        self.handle.strong_count() > self.known
    }

    pub fn is_known(&self) -> bool {
        self.slots > 0
    }

    pub fn materials(&self) -> impl Iterator<Item = UntypedAssetId> {
        self.materials.keys().copied()
    }

    /// `None` if no material draws it.
    pub fn purpose(&self) -> Option<Purpose> {
        self.materials.values().copied().reduce(Purpose::merge)
    }
}
