//! A slot map whose keys never come round again.

use std::ops::{Index, IndexMut};

use slotmap::SlotMap;

use crate::identity::EntryId;

pub struct Slots<T> {
    /// `None` is a slot that is not yet freed, or is worn out and stays occupied for good.
    slots: SlotMap<EntryId, Option<T>>,
    last_generation: u32,
    retired: u64,
}

impl<T> Slots<T> {
    pub fn new(last_generation: u32) -> Self {
        Self { slots: SlotMap::default(), last_generation, retired: 0 }
    }

    pub fn insert(&mut self, value: T) -> EntryId {
        self.slots.insert(Some(value))
    }

    pub fn remove(&mut self, id: EntryId) -> Option<T> {
        self.take(id).inspect(|_| self.free(id))
    }

    /// Removes the value, but lets no other have its slot until that is [freed](Self::free).
    pub fn take(&mut self, id: EntryId) -> Option<T> {
        self.slots.get_mut(id)?.take()
    }

    pub fn free(&mut self, id: EntryId) {
        if id.generation() < self.last_generation {
            self.slots.remove(id);
        } else {
            self.retired += 1;
        }
    }

    /// How many slots are worn out.
    pub fn retired(&self) -> u64 {
        self.retired
    }

    pub fn get(&self, id: EntryId) -> Option<&T> {
        self.slots.get(id)?.as_ref()
    }

    pub fn get_mut(&mut self, id: EntryId) -> Option<&mut T> {
        self.slots.get_mut(id)?.as_mut()
    }

    pub fn pair_mut(&mut self, ids: [EntryId; 2]) -> [&mut T; 2] {
        self.slots.get_disjoint_mut(ids).expect("they are two entries").map(|it| it.as_mut().expect("the entry exists"))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (EntryId, &mut T)> {
        self.slots.iter_mut().filter_map(|(id, value)| Some((id, value.as_mut()?)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (EntryId, &T)> {
        self.slots.iter().filter_map(|(id, value)| Some((id, value.as_ref()?)))
    }
}

impl<T> Index<EntryId> for Slots<T> {
    type Output = T;
    fn index(&self, id: EntryId) -> &T {
        self.get(id).expect("the entry exists")
    }
}

impl<T> IndexMut<EntryId> for Slots<T> {
    fn index_mut(&mut self, id: EntryId) -> &mut T {
        self.get_mut(id).expect("the entry exists")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worn_out_slot_is_never_used_again() {
        let mut slots = Slots::new(5);
        let ids: Vec<_> = (0..4)
            .map(|value| {
                let id = slots.insert(value);
                assert_eq!(slots.remove(id), Some(value));
                id
            })
            .collect();
        let names: Vec<_> = ids.iter().map(|id| (id.slot(), id.generation())).collect();
        assert_eq!(names, [(1, 1), (1, 3), (1, 5), (2, 1)]);
        assert!(ids.iter().all(|&id| slots.get(id).is_none()));
        assert_eq!(slots.retired(), 1);
    }
}
