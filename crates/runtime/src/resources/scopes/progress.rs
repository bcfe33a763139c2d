//! Measures how far a scope has come, for a bar that rises steadily although its end is found only on the way.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::atomic::Ordering;

use resident_core::PrefetchId;
use resident_core::identity::EntryId;
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{Model, Texture};

use crate::jobs::HEAD_BYTES;
use crate::resources::entries::Entries;

/// Shares are whole numbers of these parts.
const WHOLE: u32 = 1 << 31;
/// What a texture and a model are taken to need, until one of their kind has been opened.
const USUAL_TEXTURE_BYTES: u64 = 1 << 20;
const USUAL_MODEL_BYTES: u64 = 16 << 20;
/// The part of the bar that is for the first view.
const VIEW_SHARE: f64 = 0.4;

/// How far a [`Scope`](super::Scope) has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The assets that were added.
    pub total: usize,
    /// Those that are ready, with all that they depend on.
    pub loaded: usize,
    /// Those that have failed.
    pub failed: usize,
    /// Those assets and all that they are known to depend on, each once.
    pub parts: usize,
    /// The parts that are ready, or have failed.
    pub done_parts: usize,
    /// What has been read for them, and what is known to be still to read. For assets that are loaded whole, a manifest gives it
    /// from the start.
    pub total_bytes: Bytes,
    /// What has been read for them.
    pub done_bytes: Bytes,
    awaits_view: bool,
    /// By count, and by bytes.
    shares: [u32; 2],
}

impl Progress {
    /// Whether each asset is ready or has failed, and the [first view](super::Scope::include_view) can be shown. That is also so of
    /// a scope that [does not fit](crate::Event::DoesNotFit), so end a loading screen on [`Event::Finished`](crate::Event::Finished).
    pub fn is_finished(&self) -> bool {
        self.loaded + self.failed == self.total && !self.awaits_view
    }

    /// From 0 to 1, by the parts that are done, and the first view's coverage. It falls only when an asset is added.
    pub fn by_count(&self) -> f32 {
        self.share(0)
    }

    /// From 0 to 1, by the bytes that are read. It falls only when an asset is added.
    pub fn by_bytes(&self) -> f32 {
        self.share(1)
    }

    fn share(&self, which: usize) -> f32 {
        if self.is_finished() { 1.0 } else { (self.shares[which] as f32 / WHOLE as f32).min(1f32.next_down()) }
    }

    /// Of two scopes together. Each counts by its assets.
    pub(in crate::resources) fn and(self, other: Self) -> Self {
        let total = self.total + other.total;
        let weighted = |it: &Self, which| f64::from(it.share(which)) * it.total as f64 / total.max(1) as f64;
        Self {
            total,
            loaded: self.loaded + other.loaded,
            failed: self.failed + other.failed,
            parts: self.parts + other.parts,
            done_parts: self.done_parts + other.done_parts,
            total_bytes: self.total_bytes + other.total_bytes,
            done_bytes: self.done_bytes + other.done_bytes,
            awaits_view: self.awaits_view || other.awaits_view,
            shares: [0, 1].map(|which| ((weighted(&self, which) + weighted(&other, which)) * f64::from(WHOLE)) as u32),
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} assets, {} of {}", self.loaded, self.total, self.done_bytes, self.total_bytes)?;
        if self.failed > 0 { write!(f, ", {} failed", self.failed) } else { Ok(()) }
    }
}

/// Of some entries.
#[derive(Clone, Copy, Default)]
struct Tally {
    parts: usize,
    done_parts: usize,
    read: u64,
    /// What is known to be still to read.
    unread: u64,
    /// Of textures and of models: those of which nothing is known yet.
    unknown: [u64; 2],
    /// The textures that are known, and their bytes.
    textures: [u64; 2],
}

impl Tally {
    /// `has_view` says that streamed detail counts.
    fn count(&mut self, entries: &Entries, id: EntryId, has_view: bool) {
        let entry = &entries.registry()[id];
        let record = &entries.catalog[id];
        let file_len = record.file_len().get();
        let mut read = record.opening.as_ref().map_or(0, |it| it.read_bytes.load(Ordering::Relaxed));
        // The start of a file may be read by itself, and then again with the rest.
        if record.request.key.label().is_none() {
            read -= read.saturating_sub(file_len).min(HEAD_BYTES).min(file_len);
        }
        let is_texture = entries.catalog.is_kind::<Texture>(entry.kind);
        let is_model = entries.catalog.is_kind::<Model>(entry.kind);
        let inspect = entries.inspect();
        let unread = match (&record.opened, inspect.planned_level(id)) {
            (Some(opened), Some(level)) if entry.error.is_none() && (entry.is_pending() || has_view) => {
                opened.bytes_to_read(level, inspect.finest_level(id))
            }
            _ if !entry.is_pending() => 0,
            (Some(opened), _) => opened.bytes_to_read(MipLevel::FINEST, None),
            (None, _) => {
                self.unknown[0] += u64::from(is_texture && file_len == 0);
                self.unknown[1] += u64::from(is_model);
                if is_model { 0 } else { file_len.saturating_sub(read) }
            }
        };
        if is_texture && file_len > 0 {
            self.textures = [self.textures[0] + 1, self.textures[1] + read + unread];
        }
        self.parts += 1;
        self.done_parts += usize::from(!entry.is_pending());
        self.read += read;
        self.unread += unread;
    }
}

#[derive(Default)]
pub(super) struct Meter {
    /// The files whose sizes have been taken from the manifest.
    #[cfg(feature = "manifest")]
    pub listed_files: HashSet<resident_core::identity::Key>,
    /// The members that were still on their way at the last reading, each with the bytes that the manifest gives it.
    open: HashMap<EntryId, Option<Bytes>>,
    /// The others, with all their parts, and what those came to.
    closed_members: usize,
    closed: HashSet<EntryId>,
    closed_tally: Tally,
    /// By count, and by bytes.
    shares: [f64; 2],
    /// The bytes that were read at the last reading. `None` once an asset has been added.
    last: Option<u64>,
}

impl Meter {
    pub fn add(&mut self, id: EntryId, listed: Option<Bytes>) {
        self.open.insert(id, listed);
        self.last = None;
    }

    /// It leaves the counts of the members themselves to the caller.
    pub fn read(&mut self, entries: &Entries, views: &[PrefetchId], is_loading: impl Fn(EntryId) -> bool) -> Progress {
        let has_view = !views.is_empty();
        for (id, _) in self.open.extract_if(|&id, _| !has_view && !is_loading(id)) {
            self.closed_members += 1;
            for part in entries.registry().family(id).into_iter().filter(|&part| self.closed.insert(part)) {
                self.closed_tally.count(entries, part, false);
            }
        }
        let mut tally = self.closed_tally;
        let mut seen = HashSet::new();
        let mut members_done = self.closed_members as f64;
        for (&id, listed) in &self.open {
            let family = entries.registry().family(id);
            let done = family.iter().filter(|&&part| !entries.registry()[part].is_pending()).count();
            // While its loader runs, it has not named all its parts.
            let is_known = entries.catalog[id].opened.is_some() || !is_loading(id);
            members_done += if is_known { done as f64 / family.len() as f64 } else { 0.0 };
            let before = tally;
            for part in family.into_iter().filter(|part| !self.closed.contains(part) && seen.insert(*part)) {
                tally.count(entries, part, has_view);
            }
            if let Some(listed) = listed.filter(|_| is_loading(id)) {
                tally.unread = before.unread + listed.get().saturating_sub(tally.read - before.read);
                tally.unknown = before.unknown;
            }
        }

        let members = self.closed_members + self.open.len();
        let assets_are_loading = self.open.keys().any(|&id| is_loading(id));
        let mut by_count = members_done / members.max(1) as f64;
        let mut expected = tally.unread + self.guess(&tally);
        if has_view {
            let coverages = views.iter().map(|&view| f64::from(entries.inspect().coverage_ahead(view).0.ratio()));
            let covered = if assets_are_loading { 0.0 } else { coverages.sum::<f64>() / views.len() as f64 };
            by_count = by_count * (1.0 - VIEW_SHARE) + covered * VIEW_SHARE;
            // Its detail is not known until the assets are there.
            expected += ((tally.read + expected) as f64 * VIEW_SHARE * (1.0 - covered).powi(2)) as u64;
        }
        self.advance(by_count, tally.read, expected);
        Progress {
            parts: tally.parts,
            done_parts: tally.done_parts,
            total_bytes: Bytes::new(tally.read + tally.unread),
            done_bytes: Bytes::new(tally.read),
            awaits_view: has_view,
            shares: self.shares.map(|share| (share * f64::from(WHOLE)) as u32),
            ..Progress::default()
        }
    }

    /// What the parts need of which nothing is known.
    fn guess(&self, tally: &Tally) -> u64 {
        let texture = tally.textures[1].checked_div(tally.textures[0]).unwrap_or(USUAL_TEXTURE_BYTES);
        let model = self.closed_tally.read.checked_div(self.closed_members as u64).unwrap_or(0).max(USUAL_MODEL_BYTES);
        tally.unknown[0] * texture + tally.unknown[1] * model
    }

    /// What has been read since the last time takes its share of the rest of the bar, so a longer job slows the bar and never sets it back.
    fn advance(&mut self, by_count: f64, read: u64, expected: u64) {
        let share = |done: u64| done as f64 / (done + expected).max(1) as f64;
        self.shares = match self.last.replace(read) {
            None => [by_count, share(read)],
            Some(read_before) => {
                let [old_count, old_bytes] = self.shares;
                [old_count.max(by_count), old_bytes + (1.0 - old_bytes) * share(read.saturating_sub(read_before))]
            }
        };
        // What comes from the derived cache is not read from the source.
        self.shares[1] = self.shares[1].max(self.shares[0] * self.shares[0]);
    }
}
