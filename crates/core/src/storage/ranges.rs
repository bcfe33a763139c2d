//! Gives out exact ranges of a buffer, at a cost that does not grow with the number of holes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub struct Ranges {
    size: u64,
    /// The end of each, by its start.
    holes: BTreeMap<u64, u64>,
    /// The length and the start of each.
    by_length: BTreeSet<(u64, u64)>,
}

impl Ranges {
    pub fn new(size: u64) -> Self {
        let mut ranges = Self { size, holes: BTreeMap::new(), by_length: BTreeSet::new() };
        ranges.add_hole(0..size);
        ranges
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn largest_hole(&self) -> u64 {
        self.by_length.last().map_or(0, |&(length, _)| length)
    }

    /// Whether nothing is given out.
    pub fn is_unused(&self) -> bool {
        self.largest_hole() == self.size
    }

    /// From the smallest hole that has room.
    pub fn take(&mut self, length: u64) -> Option<Range<u64>> {
        let &(_, start) = self.by_length.range((length, 0)..).next()?;
        let end = self.remove_hole(start)?;
        self.add_hole(start + length..end);
        Some(start..start + length)
    }

    pub fn free(&mut self, mut range: Range<u64>) {
        if let Some((&start, _)) = self.holes.range(..range.start).next_back().filter(|&(_, &end)| end == range.start) {
            self.remove_hole(start);
            range.start = start;
        }
        range.end = self.remove_hole(range.end).unwrap_or(range.end);
        self.add_hole(range);
    }

    fn add_hole(&mut self, hole: Range<u64>) {
        if !hole.is_empty() {
            self.holes.insert(hole.start, hole.end);
            self.by_length.insert((hole.end - hole.start, hole.start));
        }
    }

    /// Returns its end.
    fn remove_hole(&mut self, start: u64) -> Option<u64> {
        let end = self.holes.remove(&start)?;
        self.by_length.remove(&(end - start, start));
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_byte_is_given_twice_and_a_range_is_refused_only_without_room() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut ranges = Ranges::new(200);
        let mut is_used = [false; 200];
        let mut taken = Vec::new();
        for _ in 0..5000 {
            let length = rng.usize(1..20);
            let has_room = is_used.windows(length).any(|bytes| !bytes.contains(&true));
            let range = ranges.take(length as u64);
            assert_eq!(range.is_some(), has_room);
            taken.extend(range.clone());
            for byte in range.into_iter().flatten() {
                assert!(!std::mem::replace(&mut is_used[byte as usize], true));
            }
            if rng.bool() {
                let range = taken.swap_remove(rng.usize(..taken.len()));
                is_used[range.start as usize..range.end as usize].fill(false);
                ranges.free(range);
            }
            assert_eq!(ranges.is_unused(), taken.is_empty());
        }
    }
}
