//! Tells the next step of the frames that have been dropped. Guards are used again, so that a frame allocates nothing.

use std::sync::Arc;

use crossbeam_channel::Sender;
use resident_core::identity::EntryId;
use resident_core::units::FrameId;

use super::notifier::{News, Notifier};
use crate::signals::Holders;

/// What the clones of a frame share. `Arc`'s own count would fall only after the notification.
struct Stub {
    holders: Holders,
    notifier: Notifier,
    drawn: Sender<EntryId>,
}

pub(crate) struct FrameGuard(Arc<Stub>);

impl Clone for FrameGuard {
    fn clone(&self) -> Self {
        self.0.holders.join();
        Self(self.0.clone())
    }
}

impl Drop for FrameGuard {
    fn drop(&mut self) {
        if self.0.holders.leave() {
            self.0.notifier.notify(if self.0.drawn.is_empty() { News::FrameEnd } else { News::Work });
        }
    }
}

/// Each with its frame, until the end of that has been told.
#[derive(Default)]
pub(super) struct FrameGuards(Vec<(Arc<Stub>, Option<FrameId>)>);

impl FrameGuards {
    pub fn issue(&mut self, frame: FrameId, notifier: &Notifier, drawn: &Sender<EntryId>) -> FrameGuard {
        let at = self.0.iter().position(|(_, frame)| frame.is_none()).unwrap_or_else(|| {
            self.0.push((
                Arc::new(Stub { holders: Holders::default(), notifier: notifier.clone(), drawn: drawn.clone() }),
                None,
            ));
            self.0.len() - 1
        });
        self.0[at].0.holders.join();
        self.0[at].1 = Some(frame);
        FrameGuard(self.0[at].0.clone())
    }

    /// Each is given once.
    pub fn dropped(&mut self) -> impl Iterator<Item = FrameId> {
        self.0.iter_mut().filter_map(|(stub, frame)| frame.take_if(|_| stub.holders.are_gone()))
    }
}
