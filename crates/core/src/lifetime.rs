//! The life of a version: reserved, uploaded, published, retired, destroyed.
//!
//! Every frame that saw a version is taken to have used it. Once those frames are dropped, all their work has been
//! submitted; a fence set after that, once complete, proves that the GPU is done.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use slotmap::{Key as _, SlotMap};

use crate::budget::{Charge, Stage};
use crate::identity::EntryId;
use crate::units::{Bytes, FrameId, Submission};

slotmap::new_key_type! {
    /// One piece of an entry in GPU memory, from its reservation until it is destroyed.
    pub struct VersionId;
}

impl VersionId {
    /// No other version has it, and it is at least 2^32.
    pub fn number(self) -> u64 {
        self.data().as_ffi()
    }
}

struct Version {
    /// The first frame that could see it.
    first_frame: Option<FrameId>,
    /// A mesh in an arena has none, and something of the host's need not.
    charge: Option<Charge>,
}

/// An upload that is still wanted.
#[derive(Clone, Copy)]
pub(crate) struct Upload {
    pub entry: EntryId,
    /// For one that brings more detail: when that was first needed.
    pub needed_since: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct Lifetimes {
    versions: SlotMap<VersionId, Version>,
    uploads: BTreeMap<VersionId, Upload>,
    /// The uploads whose end has not been heard of, the cancelled ones included.
    running: usize,
    /// Those of them that write into another version, with that.
    writers: BTreeMap<VersionId, VersionId>,
    /// Given up under such a writer. The end of the last one retires it.
    being_written: Vec<VersionId>,
    next_frame: FrameId,
    live_frames: Vec<FrameId>,
    /// Retired, with the frames that saw them. Dropping the last of those moves one on.
    watched: Vec<(VersionId, Range<FrameId>)>,
    /// The end of the step moves these on.
    unfenced: Vec<VersionId>,
    /// Oldest first. The completion of its fence moves one on.
    fenced: VecDeque<(Submission, VersionId)>,
    last_fence: Submission,
    completed: Submission,
    /// Some that have been given up to be destroyed still have their charges.
    is_destroying: bool,
}

impl Lifetimes {
    pub fn add(&mut self, charge: Option<Charge>) -> VersionId {
        self.versions.insert(Version { first_frame: None, charge })
    }

    pub fn begin_upload(&mut self, version: VersionId, upload: Upload) {
        self.uploads.insert(version, upload);
        self.running += 1;
    }

    /// The version is retired when its job has ended.
    pub fn cancel_upload(&mut self, version: VersionId) {
        self.uploads.remove(&version);
        self.advance(version, Stage::Retiring);
    }

    /// `None` if it was cancelled.
    pub fn end_upload(&mut self, version: VersionId) -> Option<Upload> {
        self.running -= 1;
        let whole = self.writers.remove(&version);
        if let Some(at) = self.being_written.iter().position(|&it| Some(it) == whole) {
            let whole = self.being_written.swap_remove(at);
            self.retire(whole);
        }
        self.uploads.remove(&version)
    }

    pub fn note_writer(&mut self, upload: VersionId, whole: VersionId) {
        self.writers.insert(upload, whole);
    }

    pub fn contains(&self, version: VersionId) -> bool {
        self.versions.contains_key(version)
    }

    pub fn upload(&self, version: VersionId) -> Option<Upload> {
        self.uploads.get(&version).copied()
    }

    pub fn running_uploads(&self) -> usize {
        self.running
    }

    /// The bytes of the uploads that bring more detail.
    pub fn detail_in_flight(&self) -> Bytes {
        let detail = self.uploads.iter().filter(|(_, upload)| upload.needed_since.is_some());
        detail.map(|(&version, _)| self.bytes(version)).sum()
    }

    pub fn bytes(&self, version: VersionId) -> Bytes {
        self.versions[version].charge.as_ref().map_or(Bytes::ZERO, Charge::bytes)
    }

    pub fn advance(&mut self, version: VersionId, stage: Stage) {
        if let Some(charge) = &mut self.versions[version].charge {
            charge.advance(stage);
        }
    }

    /// Says that new frames see a version.
    pub fn show(&mut self, version: VersionId) {
        self.versions[version].first_frame.get_or_insert(self.next_frame);
    }

    /// Says that the frames which have begun already see it too.
    pub fn show_to_live_frames(&mut self, version: VersionId) {
        self.versions[version].first_frame = Some(FrameId::default());
    }

    /// Says that the frames which saw `old` use memory that `new` has taken over.
    pub fn inherit_frames(&mut self, new: VersionId, old: VersionId) {
        self.versions[new].first_frame = self.versions[old].first_frame;
    }

    #[cfg(feature = "replay")]
    pub fn was_shown(&self, version: VersionId) -> bool {
        self.versions.get(version).is_some_and(|version| version.first_frame.is_some())
    }

    /// Gives up a version that new frames no longer see. Even one that no frame saw needs a fence, for the copies into it.
    pub fn retire(&mut self, version: VersionId) {
        self.advance(version, Stage::Retiring);
        if self.writers.values().any(|&whole| whole == version) {
            return self.being_written.push(version);
        }
        let seen = self.versions[version].first_frame.unwrap_or(self.next_frame)..self.next_frame;
        if self.live_frames.iter().any(|live| seen.contains(live)) {
            self.watched.push((version, seen));
        } else {
            self.unfenced.push(version);
        }
    }

    /// A version that is destroyed once the live frames, and all that has been submitted, are done.
    pub fn retire_foreign(&mut self, charge: Option<Charge>) -> VersionId {
        let version = self.add(charge);
        self.show_to_live_frames(version);
        self.retire(version);
        version
    }

    pub fn next_frame(&self) -> FrameId {
        self.next_frame
    }

    pub fn oldest_live_frame(&self) -> Option<FrameId> {
        self.live_frames.first().copied()
    }

    pub fn begin_frame(&mut self) -> FrameId {
        let frame = self.next_frame;
        self.next_frame.0 += 1;
        self.live_frames.push(frame);
        frame
    }

    pub fn frame_dropped(&mut self, frame: FrameId) {
        self.live_frames.retain(|&live| live != frame);
        let unwatched =
            self.watched.extract_if(.., |(_, seen)| !self.live_frames.iter().any(|live| seen.contains(live)));
        self.unfenced.extend(unwatched.map(|(version, _)| version));
    }

    /// The fence to set behind all that has been submitted, if one is needed.
    pub fn take_fence(&mut self) -> Option<Submission> {
        if self.unfenced.is_empty() {
            return None;
        }
        self.last_fence.0 += 1;
        self.fenced.extend(self.unfenced.drain(..).map(|version| (self.last_fence, version)));
        Some(self.last_fence)
    }

    pub fn complete(&mut self, fence: Submission) {
        self.completed = self.completed.max(fence);
    }

    /// Takes all that is retired to be unused, whatever the frames have seen.
    pub fn complete_everything(&mut self) {
        self.unfenced.extend(self.watched.drain(..).map(|(version, _)| version));
        self.take_fence();
        self.completed = self.last_fence;
    }

    /// The next version that may be destroyed, with its charge.
    pub fn pop_unused(&mut self) -> Option<(VersionId, Option<Charge>)> {
        let (_, id) = self.fenced.pop_front_if(|(fence, _)| *fence <= self.completed)?;
        Some((id, self.versions.remove(id).expect("a version is retired once").charge))
    }

    pub fn waits_for_frames(&self) -> bool {
        !self.watched.is_empty()
    }

    /// Returns what it was before.
    pub fn set_destroying(&mut self, is_destroying: bool) -> bool {
        std::mem::replace(&mut self.is_destroying, is_destroying)
    }

    /// Whether memory will come free once the GPU and the driver have got on.
    pub fn waits_for_gpu(&self) -> bool {
        !self.unfenced.is_empty() || !self.fenced.is_empty() || self.is_destroying
    }
}
