//! Keeps the levels of a chain that was built from an image, so that it need not be decoded again.
//!
//! Each large level is a *piece*, and the small ones together are the last. A piece is kept as texels until it has been compressed. It
//! goes to the derived cache if there is one, and otherwise to the host's, which gives up the finest first.

use std::sync::{Arc, OnceLock};

use resident_core::budget::Blob;
use resident_core::units::Levels;
use resident_formats::recipe::Recipe;

use crate::gpu::TAIL_SIDE;
use crate::host_memory::{Cached, Grant, HostMemory};
use crate::jobs::derived::{Derived, Name};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Texels,
    Blocks,
}

/// How the derived cache knows a chain.
pub(super) struct Provenance {
    /// All that the chain depends on, but its file.
    pub recipe: String,
    pub name: Name,
}

pub(super) struct KeptLevels {
    /// For each piece, and each form.
    host: Vec<[Cached; 2]>,
    levels: u32,
    pub on_disk: OnceLock<Provenance>,
}

impl KeptLevels {
    pub fn new(recipe: &Recipe, memory: &HostMemory) -> Self {
        let info = &recipe.info;
        let is_large = |&level: &u32| info.level_size(level).width.max(info.level_size(level).height) > TAIL_SIDE;
        let pieces = (0..info.mips).take_while(is_large).count() + 1;
        let host = (0..pieces).map(|_| [memory.cached(), memory.cached()]).collect();
        Self { host, levels: info.mips, on_disk: OnceLock::new() }
    }

    pub fn has_large_levels(&self) -> bool {
        self.host.len() > 1
    }

    /// The levels of each piece that has some of `levels`, finest first. A piece's number is its first level.
    pub fn pieces(&self, levels: Levels) -> impl DoubleEndedIterator<Item = Levels> + use<> {
        let last = self.host.len() as u32 - 1;
        let end = self.levels;
        (levels.start.min(last)..levels.end.min(last + 1))
            .map(move |first| first..if first == last { end } else { first + 1 })
    }

    fn name(&self, derived: &Derived, piece: u32, form: Form) -> Option<Name> {
        derived.name(&[&self.on_disk.get()?.name, &[piece as u8, form as u8]])
    }

    /// Whether it is worth looking for a piece in this form, or as texels.
    pub fn may_have(&self, piece: u32, form: Form) -> bool {
        let host = &self.host[piece as usize];
        self.on_disk.get().is_some() || host[form as usize].is_filled() || host[Form::Texels as usize].is_filled()
    }

    /// What comes from the disk is charged to `grant`.
    pub fn get(&self, derived: &Derived, piece: u32, form: Form, grant: &mut Grant) -> Option<Arc<Blob>> {
        match self.host[piece as usize][form as usize].get() {
            Some(held) => Some(held.blob),
            None => Some(grant.blob(derived.load(&self.name(derived, piece, form)?)?)),
        }
    }

    pub fn put(&self, derived: &Derived, piece: u32, form: Form, blob: &Arc<Blob>) {
        if !self.name(derived, piece, form).is_some_and(|name| derived.store(&name, &blob.bytes)) {
            self.host[piece as usize][form as usize].put(blob);
        }
    }

    pub fn remove(&self, derived: &Derived, piece: u32, form: Form) {
        self.host[piece as usize][form as usize].clear();
        if let Some(name) = self.name(derived, piece, form) {
            derived.remove(&name);
        }
    }
}
