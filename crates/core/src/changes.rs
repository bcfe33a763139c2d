//! What a recording has to know of, besides the frames.

use crate::demand::{FeedbackId, PlacementId};
use crate::identity::EntryId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    Entry(EntryId),
    Placement(PlacementId),
    /// By its first row.
    FeedbackRows(FeedbackId, u32),
    Reading(FeedbackId),
    /// In the order in which they happen within a step.
    SurveyEnd,
    SurveyStart,
}

/// Since they were last taken. `None` while nothing records.
#[derive(Default)]
pub(crate) struct Changes(pub Option<Vec<Change>>);

impl Changes {
    pub fn note(&mut self, change: Change) {
        if let Some(changes) = &mut self.0 {
            changes.push(change);
        }
    }
}
