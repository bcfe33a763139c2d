//! How workers, and the things that users drop, reach the next step without taking its lock.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::bell::{Bell, News};
use super::jobs::Opening;
use super::scopes::ScopeId;
use crate::error::Result;
use crate::gpu::ChunkId;
use crate::identity::{EntryId, Key};
use crate::loader::{Opened, Timers};
use crate::residency::{Event, Interest, Outcome, PlacementId, VersionId, WarmingId};
use crate::watch::Notice;

pub(super) enum Message {
    /// The time of a worker's next message.
    Time(Duration),
    /// With the try that it ends, unless the host has made it.
    Opened(EntryId, Result<Opened>, Option<Arc<Opening>>),
    /// With its time.
    Notice(Notice, Duration),
    /// A file is to be read again at once.
    Reload(Key),
    /// A probe has succeeded.
    OutageOver(super::outages::Cause),
    /// A fill's job is over, and all its bytes are in the belt, up to this chunk.
    Staged(VersionId, ChunkId),
    /// A fill's job has failed or was cancelled. Some of its bytes may be in the belt.
    Stopped(VersionId, Outcome),
    Event(Event),
    Released(EntryId, Interest),
    /// A reservation has ended, published or not.
    Unreserved(EntryId),
    ScopeDropped(ScopeId),
    Unplaced(PlacementId),
    Unbound(EntryId),
    /// A slot of a table has one holder fewer.
    Vacated(EntryId, u32),
    TableDropped(EntryId),
    Feedback(super::feedback::MeterNews),
    WorldDropped(super::regions::WorldId),
    ViewDropped(WarmingId),
}

impl Message {
    fn news(&self) -> News {
        match self {
            Self::Opened(..) | Self::Staged(..) | Self::Stopped(..) | Self::Unreserved(_) => News::Work,
            Self::Notice(..) | Self::Reload(_) | Self::OutageOver(_) => News::Work,
            Self::Released(..) | Self::ScopeDropped(_) | Self::Unplaced(_) => News::Release,
            Self::WorldDropped(_) | Self::ViewDropped(_) => News::Release,
            // Frames go on by themselves while a reading is awaited.
            Self::Feedback(_) => News::Trivial,
            Self::Time(_) | Self::Event(_) | Self::Unbound(_) | Self::Vacated(..) | Self::TableDropped(_) => {
                News::Trivial
            }
        }
    }
}

/// The queue needs no cap, and so cancelling and releasing always work: each message stands for a job, which are
/// capped, or for something that the user made and has now dropped.
#[derive(Clone)]
pub(super) struct Mailbox {
    messages: Sender<Message>,
    pub bell: Bell,
}

impl Mailbox {
    pub fn new(bell: Bell) -> (Self, Receiver<Message>) {
        let (messages, inbox) = crossbeam_channel::unbounded();
        (Self { messages, bell }, inbox)
    }

    /// Does nothing once the manager is gone.
    pub fn post(&self, message: Message) {
        let news = message.news();
        drop(self.messages.send(message));
        self.bell.ring(news);
    }

    /// Says when the next message is from. It wakes nobody.
    pub fn stamp(&self, timers: &Timers) {
        drop(self.messages.send(Message::Time(timers.now())));
    }

    /// Posts `message` when the receipt is dropped.
    pub fn receipt(&self, message: Message) -> Receipt {
        Receipt { mailbox: self.clone(), message: Some(message) }
    }
}

pub(crate) struct Receipt {
    mailbox: Mailbox,
    message: Option<Message>,
}

impl Receipt {
    /// Posts `message` in place of the one that it was made with.
    pub(super) fn redeem(mut self, message: Message) {
        self.message = Some(message);
    }

    pub(super) fn mailbox(&self) -> &Mailbox {
        &self.mailbox
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let Some(message) = self.message.take() {
            self.mailbox.post(message);
        }
    }
}
