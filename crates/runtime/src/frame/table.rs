//! The tables that frames look things up in.

use std::sync::{Arc, OnceLock};

use resident_core::identity::EntryId;

const PAGE: usize = 64;

type Page<T> = [Slot<T>; PAGE];

#[derive(Clone)]
struct Slot<T> {
    generation: u32,
    value: Option<T>,
}

/// Values by slot and generation. A clone is a snapshot: it shares every page, and a later write copies only the page
/// that it touches, and only while the snapshot lives.
#[derive(Clone)]
pub(crate) struct Table<T> {
    pages: Arc<[Arc<Page<T>>]>,
}

pub(crate) enum Found<'a, T> {
    Value(&'a T),
    /// Nothing has been set for this generation yet.
    NotYet,
    Gone,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { pages: Arc::default() }
    }
}

impl<T: Clone> Table<T> {
    /// `None` says that the entry is gone.
    pub fn set(&mut self, id: EntryId, value: Option<T>) {
        if self.pages.len() <= id.slot() / PAGE {
            let empty = std::iter::repeat(Arc::new(std::array::from_fn(|_| Slot { generation: 0, value: None })));
            self.pages =
                self.pages.iter().cloned().chain(empty).take((id.slot() / PAGE + 1).next_power_of_two()).collect();
        }
        let page = Arc::make_mut(&mut Arc::make_mut(&mut self.pages)[id.slot() / PAGE]);
        page[id.slot() % PAGE] = Slot { generation: id.generation(), value };
    }

    /// Whether one is a snapshot of the other, and nothing has been set since.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pages, &other.pages)
    }

    /// The usual case of [`get`](Self::get).
    #[inline]
    pub fn present(&self, id: EntryId) -> Option<&T> {
        let slot = &self.pages.get(id.slot() / PAGE)?[id.slot() % PAGE];
        if slot.generation == id.generation() { slot.value.as_ref() } else { None }
    }

    #[inline]
    pub fn get(&self, id: EntryId) -> Found<'_, T> {
        match self.pages.get(id.slot() / PAGE).map(|page| &page[id.slot() % PAGE]) {
            Some(Slot { generation, value: Some(value) }) if *generation == id.generation() => Found::Value(value),
            Some(slot) if slot.generation >= id.generation() => Found::Gone,
            _ => Found::NotYet,
        }
    }
}

/// Values that were added to a frame after it began. Each is set once, and reading takes no lock.
///
/// It is a tree in which each digit of the slot picks a branch.
pub(crate) struct Late<T> {
    item: OnceLock<(EntryId, T)>,
    branches: OnceLock<Box<[Late<T>; 16]>>,
}

impl<T> Default for Late<T> {
    fn default() -> Self {
        Self { item: OnceLock::new(), branches: OnceLock::new() }
    }
}

impl<T> Late<T> {
    pub fn insert(&self, id: EntryId, value: T) {
        let mut node = self;
        let mut digits = id.slot();
        let mut item = (id, value);
        while let Err(refused) = node.item.set(item) {
            node = &node.branches.get_or_init(Box::default)[digits % 16];
            digits /= 16;
            item = refused;
        }
    }

    pub fn get(&self, id: EntryId) -> Option<&T> {
        let mut node = self;
        let mut digits = id.slot();
        loop {
            let (found, value) = node.item.get()?;
            if *found == id {
                return Some(value);
            }
            node = &node.branches.get()?[digits % 16];
            digits /= 16;
        }
    }
}
