//! When a version that was given up may be destroyed.
//!
//! Every frame that saw a version is taken to have used it. Once those frames are dropped, all their work has been
//! submitted; a fence set after that, once complete, proves that the GPU is done.

use std::collections::VecDeque;
use std::ops::Range;

use super::VersionId;
use crate::units::{FrameId, Submission};

#[derive(Default)]
pub(super) struct Retirement {
    next_frame: FrameId,
    live_frames: Vec<FrameId>,
    /// With the frames that saw them. Dropping the last of those moves one on.
    watched: Vec<(VersionId, Range<FrameId>)>,
    /// The end of the step moves these on.
    unfenced: Vec<VersionId>,
    /// Oldest first. The completion of its fence moves one on.
    fenced: VecDeque<(Submission, VersionId)>,
    last_fence: Submission,
}

impl Retirement {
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

    /// Even a version that no frame saw needs a fence, for the copies into it.
    pub fn retire(&mut self, version: VersionId, first_frame: Option<FrameId>) {
        let seen = first_frame.unwrap_or(self.next_frame)..self.next_frame;
        if self.live_frames.iter().any(|live| seen.contains(live)) {
            self.watched.push((version, seen));
        } else {
            self.unfenced.push(version);
        }
    }

    pub fn fence(&mut self) -> Option<Submission> {
        if self.unfenced.is_empty() {
            return None;
        }
        self.last_fence.0 += 1;
        self.fenced.extend(self.unfenced.drain(..).map(|version| (self.last_fence, version)));
        Some(self.last_fence)
    }

    /// A fence that is behind all that is retired, whatever the frames have seen.
    pub fn fence_everything(&mut self) -> Submission {
        self.unfenced.extend(self.watched.drain(..).map(|(version, _)| version));
        self.fence().unwrap_or(self.last_fence)
    }

    pub fn pop_unused(&mut self, completed: Submission) -> Option<VersionId> {
        self.fenced.front().filter(|(fence, _)| *fence <= completed)?;
        self.fenced.pop_front().map(|(_, version)| version)
    }

    pub fn waits_for_frames(&self) -> bool {
        !self.watched.is_empty()
    }

    pub fn waits_for_gpu(&self) -> bool {
        !self.unfenced.is_empty() || !self.fenced.is_empty()
    }
}
