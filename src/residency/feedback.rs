//! What the GPU has counted, and how far that still stands for the views.
//!
//! A *meter* has a row of counters for each texture of each *surface*. A row has a bin for each half of a level.

use std::collections::BTreeMap;

use slotmap::SecondaryMap;

use super::demand::{Detail, Patch};
use super::survey::{Audience, Purpose, Sighting};
use super::{Change, Residency, Scale, View};
use crate::budget::Domain;
use crate::identity::EntryId;
use crate::units::MipLevel;

/// As in `shaders/feedback.wgsl`.
pub(crate) const BINS: usize = 2 * MipLevel::COUNT;
/// A reading stands for a camera that has moved on for this many frames, and is waited for as long.
const PATIENCE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MeterId(pub u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// The number of the frame that was counted.
    pub frame: u64,
    /// The place and the value of each counter that is not zero, in order.
    pub counts: Vec<(u32, u32)>,
}

pub(super) struct Surface {
    pub textures: Vec<EntryId>,
    /// Earlier frames may have counted another surface in its rows.
    first_frame: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    /// By their first rows.
    pub surfaces: BTreeMap<u32, Surface>,
    /// For each texture, how many rows it has, and the first frame of the newest.
    watched: SecondaryMap<EntryId, (u32, u64)>,
    pub reading: Option<Reading>,
    /// The first frame that had its views since they last jumped.
    since: Option<u64>,
    /// The reading stands for this frame's views.
    holds: bool,
    /// The readings that the GPU is still to give.
    pub in_flight: usize,
}

#[derive(Default)]
pub(super) struct Meters {
    pub all: BTreeMap<MeterId, Meter>,
    /// The number of the latest frame.
    pub frame: u64,
    /// The first frame with the views and the placements as they are now.
    still_since: u64,
    /// The same with the versions too.
    same_since: u64,
}

impl Meters {
    pub fn note_move(&mut self) {
        (self.still_since, self.same_since) = (self.frame + 1, self.frame + 1);
    }

    pub fn note_new_picture(&mut self) {
        self.same_since = self.frame + 1;
    }

    /// Returns whether a reading has come to hold, or ceased to.
    pub fn begin_frame(&mut self, views: &[View], moved: bool) -> bool {
        if moved {
            self.note_move();
        }
        self.frame += 1;
        let mut changed = false;
        for (&id, meter) in &mut self.all {
            let own = || views.iter().filter(|view| view.meter == Some(id) && !view.upcoming && view.makes_sense());
            meter.since = own().next().map(|_| meter.since.filter(|_| own().all(|it| !it.cut)).unwrap_or(self.frame));
            let is_fresh = |frame| frame >= self.still_since || frame + PATIENCE >= self.frame;
            let frame = meter.reading.as_ref().map(|reading| reading.frame);
            let holds = frame.zip(meter.since).is_some_and(|(frame, since)| frame >= since && is_fresh(frame));
            changed |= std::mem::replace(&mut meter.holds, holds) != holds;
        }
        changed
    }

    pub fn holds(&self, meter: MeterId) -> bool {
        self.all.get(&meter).is_some_and(|it| it.holds)
    }

    /// Whether the meter's reading says all that its views show of a texture.
    pub fn knows(&self, meter: MeterId, texture: EntryId) -> bool {
        let Some(Meter { holds: true, reading: Some(reading), watched, .. }) = self.all.get(&meter) else {
            return false;
        };
        watched.get(texture).is_some_and(|&(_, first_frame)| first_frame <= reading.frame)
    }
}

impl Residency {
    /// Of the latest frame. The first has 1.
    pub fn frame_number(&self) -> u64 {
        self.meters.frame
    }

    /// The rows from `row` on count these textures, from the next frame on.
    pub fn watch_surface(&mut self, id: MeterId, row: u32, textures: Vec<EntryId>) {
        self.unwatch_surface(id, row);
        let (first_frame, meter) = (self.meters.frame + 1, self.meters.all.entry(id).or_default());
        for &texture in textures.iter().filter(|&&it| self.entries.get(it).is_some()) {
            let rows = meter.watched.get(texture).map_or(0, |&(rows, _)| rows);
            meter.watched.insert(texture, (rows + 1, first_frame));
        }
        meter.surfaces.insert(row, Surface { textures, first_frame });
    }

    pub fn unwatch_surface(&mut self, id: MeterId, row: u32) {
        let meter = self.meters.all.entry(id).or_default();
        for texture in meter.surfaces.remove(&row).into_iter().flat_map(|surface| surface.textures) {
            if let Some((rows, first_frame)) = meter.watched.remove(texture).filter(|&(rows, _)| rows > 1) {
                meter.watched.insert(texture, (rows - 1, first_frame));
            }
        }
        self.note(Change::Surface(id, row));
        self.meters.note_new_picture();
        (self.survey.stale, self.changed) = (true, true);
    }

    pub fn remove_meter(&mut self, id: MeterId) {
        self.meters.all.remove(&id);
        (self.survey.stale, self.changed) = (true, true);
    }

    pub fn set_readings_in_flight(&mut self, id: MeterId, count: usize) {
        self.meters.all.entry(id).or_default().in_flight = count;
    }

    /// One that is older than the last is dropped.
    pub fn take_reading(&mut self, id: MeterId, reading: Reading) {
        let meter = self.meters.all.entry(id).or_default();
        let old = meter.reading.as_ref();
        if old.is_some_and(|old| old.frame > reading.frame) {
            return;
        }
        let is_news = old.is_none_or(|old| {
            old.counts != reading.counts
                || meter.surfaces.values().any(|it| (old.frame + 1..=reading.frame).contains(&it.first_frame))
        });
        meter.reading = Some(reading);
        self.survey.stale |= is_news;
        self.changed |= is_news;
        self.note(Change::Reading(id));
    }

    /// Whether a reading of the picture as it is now can still be expected.
    pub(super) fn awaits_feedback(&self) -> bool {
        let Meters { all, frame, same_since, .. } = &self.meters;
        all.values().filter(|meter| meter.since.is_some()).any(|meter| {
            let is_current = meter.holds && meter.reading.as_ref().is_some_and(|it| it.frame >= *same_since);
            !is_current && (meter.in_flight > 0 || same_since + PATIENCE > *frame)
        })
    }

    pub(super) fn add_readings(&mut self) {
        let meters = std::mem::take(&mut self.meters.all);
        for (meter, reading) in meters.values().filter(|it| it.holds).filter_map(|it| Some((it, it.reading.as_ref()?)))
        {
            let mut counts = &reading.counts[..];
            while let Some(&(place, _)) = counts.first() {
                let row = place / BINS as u32;
                let surface = meter.surfaces.range(..=row).next_back();
                let surface = surface.filter(|&(first, it)| ((row - first) as usize) < it.textures.len());
                let end = surface.map_or(row as usize + 1, |(&first, it)| first as usize + it.textures.len());
                let own;
                (own, counts) = counts.split_at(counts.partition_point(|&(place, _)| (place as usize) < end * BINS));
                if let Some((&first, surface)) = surface.filter(|(_, it)| it.first_frame <= reading.frame) {
                    self.add_surface(surface, first, own);
                }
            }
        }
        self.meters.all = meters;
    }

    /// The counters do not say which pixels of one texture are which of another. Those that need most of one are taken to
    /// need most of the others, which is so where they share their coordinates.
    fn add_surface(&mut self, surface: &Surface, first_row: u32, counts: &[(u32, u32)]) {
        let rows = counts.chunk_by(|a, b| a.0 / BINS as u32 == b.0 / BINS as u32);
        let texture = |row: &[(u32, u32)]| surface.textures[(row[0].0 / BINS as u32 - first_row) as usize];
        // With the pixels of the first bin that have been given out.
        let mut rows: Vec<_> = rows.map(|row| (texture(row), row, 0)).collect();
        while let Some(pixels) = rows.iter().map(|(_, bins, taken)| bins[0].1 - taken).min() {
            let (first, area) = (self.survey.needs.len(), pixels as f32);
            rows.retain_mut(|(id, bins, taken)| {
                let bin = bins[0].0 % BINS as u32;
                for (purpose, bin) in [(Purpose::Visible, bin), (Purpose::Near, bin.saturating_sub(1))] {
                    let patch = Patch { detail: self.detail_of(*id, bin), area, is_estimate: false };
                    self.need(*id, purpose, patch, purpose == Purpose::Visible);
                }
                *taken += pixels;
                if *taken == bins[0].1 {
                    (*bins, *taken) = (&bins[1..], 0);
                }
                !bins.is_empty()
            });
            let (audience, domain) = (Audience::Frame, Domain::Textures);
            self.add_sighting(
                first,
                Sighting { subject: None, audience, domain, area, is_estimate: false, needs: 0..0 },
            );
        }
    }

    /// The bins count in octaves of the texture's size, so that the levels which are resident make no difference.
    fn detail_of(&self, id: EntryId, bin: u32) -> Detail {
        match self.entries.get(self.shown_by(id)).and_then(|entry| Some(&entry.ladder()?.shape.scale)) {
            Some(&Scale::Texels { side_log2, octave }) => Detail::Footprint(
                (bin as f32 + 0.5) / 2.0 + octave as f32 - MipLevel::COARSEST.get() as f32 - side_log2,
            ),
            _ => Detail::Level(MipLevel::COARSEST),
        }
    }
}
