//! Tells the next step of the frames that have been dropped. Tickets are used again, so that a frame allocates nothing.

use std::sync::Arc;

use resident_core::units::FrameId;

use super::bell::{Bell, News};
use crate::signals::Holders;

/// What the clones of a frame share. `Arc`'s own count would fall only after the bell has rung.
struct Stub {
    holders: Holders,
    bell: Bell,
}

pub(crate) struct Ticket(Arc<Stub>);

impl Clone for Ticket {
    fn clone(&self) -> Self {
        self.0.holders.join();
        Self(self.0.clone())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.0.holders.leave() {
            self.0.bell.ring(News::FrameEnd);
        }
    }
}

/// Each with its frame, until the end of that has been told.
#[derive(Default)]
pub(super) struct Tickets(Vec<(Arc<Stub>, Option<FrameId>)>);

impl Tickets {
    pub fn issue(&mut self, frame: FrameId, bell: &Bell) -> Ticket {
        let at = self.0.iter().position(|(_, frame)| frame.is_none()).unwrap_or_else(|| {
            self.0.push((Arc::new(Stub { holders: Holders::default(), bell: bell.clone() }), None));
            self.0.len() - 1
        });
        self.0[at].0.holders.join();
        self.0[at].1 = Some(frame);
        Ticket(self.0[at].0.clone())
    }

    /// Each is given once.
    pub fn dropped(&mut self) -> impl Iterator<Item = FrameId> {
        self.0.iter_mut().filter_map(|(stub, frame)| frame.take_if(|_| stub.holders.are_gone()))
    }
}
