//! What the GPU has counted, and how far that still stands for the views.
//!
//! A feedback buffer has a row of counters for each texture of each *surface*. A row has a bin for each half of a level.

use std::collections::BTreeMap;

use glam::DVec2;
use slotmap::SecondaryMap;

use super::View;
use crate::identity::EntryId;
use crate::units::MipLevel;

/// As in `feedback.wgsl`.
pub const BINS: usize = 2 * MipLevel::COUNT;
/// So many rows count where one tiled texture is seen. They are a hash table, with a key and a count for each cell.
pub const TILE_ROWS: u32 = 128;

/// A reading stands for a camera that has moved on for this many frames, and is waited for as long.
const PATIENCE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FeedbackId(pub u64);

#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The number of the frame that was counted.
    pub frame: u64,
    /// The place and the value of each counter that is not zero, in order.
    pub counts: Vec<(u32, u32)>,
}

struct Surface {
    textures: Vec<EntryId>,
    /// Earlier frames may have counted another surface in its rows.
    first_frame: u64,
}

/// The counters of one surface that are not zero.
pub(super) struct Counted<'a> {
    pub textures: &'a [EntryId],
    pub first_row: u32,
    pub counts: &'a [(u32, u32)],
}

/// A square of a tiled texture, and the pixels that show it.
pub(super) struct Cell {
    pub texture: EntryId,
    pub corners: [DVec2; 2],
    /// The level that they need, less the whole octaves of the texture's longer side.
    pub octave: f32,
    pub pixels: f32,
}

impl Cell {
    /// As `resident_count_tiles_grad` packs it.
    fn of(texture: EntryId, key: u32, pixels: u32) -> Self {
        let octave = f64::from(key >> 26) - 21.0;
        let side = octave.exp2() * 128.0;
        let min = DVec2::new((key & 0x1FFF).into(), (key >> 13 & 0x1FFF).into()) * side;
        Self {
            texture,
            corners: [min, (min + side).min(DVec2::ONE)],
            octave: octave as f32 + 0.5,
            pixels: pixels as f32,
        }
    }
}

#[derive(Default)]
struct Buffer {
    /// By their first rows: each tiled texture, and the first frame that has counted it there.
    tiled: BTreeMap<u32, (EntryId, u64)>,
    /// By their first rows.
    surfaces: BTreeMap<u32, Surface>,
    /// For each texture, how many rows it has, and the first frame of the newest.
    watched: SecondaryMap<EntryId, (u32, u64)>,
    reading: Option<Reading>,
    /// The first frame that had its views since they last jumped.
    since: Option<u64>,
    /// The reading stands for this frame's views.
    holds: bool,
    /// The readings that the GPU is still to give.
    in_flight: usize,
}

impl Buffer {
    fn for_each_surface<'a>(&'a self, reading: &'a Reading, each: &mut impl FnMut(Counted<'a>)) {
        let mut rest = &reading.counts[..];
        while let Some(&(place, _)) = rest.first() {
            let row = place / BINS as u32;
            let surface = self.surfaces.range(..=row).next_back();
            let surface = surface.filter(|&(first, it)| ((row - first) as usize) < it.textures.len());
            let end = surface.map_or(row as usize + 1, |(&first, it)| first as usize + it.textures.len());
            let counts;
            (counts, rest) = rest.split_at(rest.partition_point(|&(place, _)| (place as usize) < end * BINS));
            if let Some((&first_row, surface)) = surface.filter(|(_, it)| it.first_frame <= reading.frame) {
                each(Counted { textures: &surface.textures, first_row, counts });
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Feedbacks {
    all: BTreeMap<FeedbackId, Buffer>,
    /// The number of the latest frame. The first has 1.
    frame: u64,
    /// The first frame with the views and the placements as they are now.
    still_since: u64,
    /// The first that has the versions as they are now, too.
    same_since: u64,
}

impl Feedbacks {
    pub fn frame(&self) -> u64 {
        self.frame
    }

    #[cfg(feature = "replay")]
    pub fn rows(&self, id: FeedbackId, row: u32) -> &[EntryId] {
        self.all.get(&id).and_then(|it| it.surfaces.get(&row)).map_or(&[], |it| &it.textures)
    }

    #[cfg(feature = "replay")]
    pub fn reading(&self, id: FeedbackId) -> Option<&Reading> {
        self.all.get(&id)?.reading.as_ref()
    }

    pub(super) fn note_move(&mut self) {
        self.still_since = self.frame + 1;
        self.note_new_picture();
    }

    pub fn note_new_picture(&mut self) {
        self.same_since = self.frame + 1;
    }

    /// Returns whether a reading has come to hold, or ceased to.
    pub(super) fn begin_frame(&mut self, views: &[View], has_moved: bool) -> bool {
        if has_moved {
            self.note_move();
        }
        self.frame += 1;
        let mut has_changed = false;
        for (&id, buffer) in &mut self.all {
            let own = || views.iter().filter(|view| view.feedback == Some(id) && !view.upcoming && view.makes_sense());
            buffer.since = own().next().map(|_| buffer.since.filter(|_| own().all(|it| !it.cut)).unwrap_or(self.frame));
            let is_fresh = |frame| frame >= self.still_since || frame + PATIENCE >= self.frame;
            let frame = buffer.reading.as_ref().map(|reading| reading.frame);
            let holds = frame.zip(buffer.since).is_some_and(|(frame, since)| frame >= since && is_fresh(frame));
            has_changed |= std::mem::replace(&mut buffer.holds, holds) != holds;
        }
        has_changed
    }

    pub(super) fn holds(&self, id: FeedbackId) -> bool {
        self.all.get(&id).is_some_and(|it| it.holds)
    }

    /// Whether a buffer's reading says all that its views show of a texture.
    pub(super) fn knows(&self, id: FeedbackId, texture: EntryId) -> bool {
        let Some(Buffer { holds: true, reading: Some(reading), watched, .. }) = self.all.get(&id) else { return false };
        watched.get(texture).is_some_and(|&(_, first_frame)| first_frame <= reading.frame)
    }

    /// Whether a buffer's reading says where its views show a tiled texture.
    pub(super) fn knows_tiles(&self, id: FeedbackId, texture: EntryId) -> bool {
        let Some(Buffer { holds: true, reading: Some(reading), tiled, .. }) = self.all.get(&id) else { return false };
        tiled.values().any(|&(other, first_frame)| other == texture && first_frame <= reading.frame)
    }

    /// Of the readings that hold.
    pub(super) fn for_each_cell(&self, mut each: impl FnMut(Cell)) {
        for (buffer, reading) in
            self.all.values().filter(|it| it.holds).filter_map(|it| Some((it, it.reading.as_ref()?)))
        {
            for (&row, &(texture, _)) in buffer.tiled.iter().filter(|(_, (_, first))| *first <= reading.frame) {
                let [start, end] = [row, row + TILE_ROWS]
                    .map(|row| reading.counts.partition_point(|&(place, _)| place < row * BINS as u32));
                for &[(place, key), (next, pixels)] in reading.counts[start..end].array_windows() {
                    if place % 2 == 0 && next == place + 1 {
                        each(Cell::of(texture, key, pixels));
                    }
                }
            }
        }
    }

    /// The rows from `row` on count where a tiled texture is seen, until they are set again.
    pub fn set_tile_rows(&mut self, id: FeedbackId, row: u32, texture: EntryId) {
        self.note_new_picture();
        self.all.entry(id).or_default().tiled.insert(row, (texture, self.frame + 1));
    }

    /// Of the readings that hold.
    pub(super) fn for_each_surface<'a>(&'a self, mut each: impl FnMut(Counted<'a>)) {
        for buffer in self.all.values().filter(|it| it.holds) {
            if let Some(reading) = &buffer.reading {
                buffer.for_each_surface(reading, &mut each);
            }
        }
    }

    /// The rows from `row` on count these textures, from the next frame on. `exists` says which of them are there.
    pub fn set_rows(&mut self, id: FeedbackId, row: u32, textures: Vec<EntryId>, exists: impl Fn(EntryId) -> bool) {
        self.note_new_picture();
        let first_frame = self.frame + 1;
        let buffer = self.all.entry(id).or_default();
        buffer.tiled.remove(&row);
        for texture in buffer.surfaces.remove(&row).into_iter().flat_map(|surface| surface.textures) {
            if let Some((rows, first_frame)) = buffer.watched.remove(texture).filter(|&(rows, _)| rows > 1) {
                buffer.watched.insert(texture, (rows - 1, first_frame));
            }
        }
        for &texture in textures.iter().filter(|&&it| exists(it)) {
            let rows = buffer.watched.get(texture).map_or(0, |&(rows, _)| rows);
            buffer.watched.insert(texture, (rows + 1, first_frame));
        }
        if !textures.is_empty() {
            buffer.surfaces.insert(row, Surface { textures, first_frame });
        }
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, id: FeedbackId) -> bool {
        self.all.remove(&id).is_some()
    }

    pub fn set_in_flight(&mut self, id: FeedbackId, count: usize) {
        self.all.entry(id).or_default().in_flight = count;
    }

    /// Returns whether it says something new. One that is older than the last is dropped.
    pub fn take_reading(&mut self, id: FeedbackId, reading: Reading) -> bool {
        let buffer = self.all.entry(id).or_default();
        let old = buffer.reading.as_ref();
        if old.is_some_and(|old| old.frame > reading.frame) {
            return false;
        }
        let is_news = old.is_none_or(|old| {
            old.counts != reading.counts
                || buffer.surfaces.values().any(|it| (old.frame + 1..=reading.frame).contains(&it.first_frame))
        });
        buffer.reading = Some(reading);
        is_news
    }

    /// Whether a reading of the picture as it is now can still be expected.
    pub fn awaits_reading(&self) -> bool {
        self.all.values().filter(|buffer| buffer.since.is_some()).any(|buffer| {
            let is_current = buffer.holds && buffer.reading.as_ref().is_some_and(|it| it.frame >= self.same_since);
            !is_current && (buffer.in_flight > 0 || self.same_since + PATIENCE > self.frame)
        })
    }
}
