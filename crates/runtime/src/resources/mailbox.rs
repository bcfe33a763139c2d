//! How workers, and the things that users drop, reach the next step without taking its lock.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use resident_core::error::Result;
use resident_core::identity::{EntryId, Key};
use resident_core::{Interest, Outcome, PlacementId, PrefetchId, Progress, VersionId};
use resident_io::watch::Notice;

use super::notifier::{News, Notifier};
use super::opening::OpenAttempt;
use super::scopes::ScopeId;
use crate::gpu::ChunkId;
use crate::jobs::{Opened, Timers};

pub(super) enum Message {
    /// The time of a worker's next message.
    Time(Duration),
    /// With the try that it ends, unless the host has made it.
    Opened(EntryId, Result<Opened>, Option<Arc<OpenAttempt>>),
    /// With its time.
    Notice(Notice, Duration),
    /// A file is to be read again at once.
    Reload(Key),
    /// A probe has succeeded.
    OutageOver(super::outages::Cause),
    /// An upload's job is over, and all its bytes are in the belt, up to this chunk.
    Staged(VersionId, ChunkId),
    /// An upload's job has failed or was cancelled. Some of its bytes may be in the belt.
    Stopped(VersionId, Outcome),
    Progressed(VersionId, Progress),
    Surveyed(Box<resident_core::Survey>),
    /// What an automatic budget may be now.
    Available(resident_core::units::Bytes),
    Release(Release),
    /// A reservation has ended, published or not.
    Unreserved(EntryId),
    Unbound(EntryId),
    /// A slot of a table has one holder fewer.
    Vacated(EntryId, u32),
    TableDropped(EntryId),
    Feedback(super::feedback::FeedbackNews),
}

/// Something that the host has dropped, and that may free memory. Many of these are spread over several frames.
pub(super) enum Release {
    Asset(EntryId, Interest),
    Scope(ScopeId),
    Placement(PlacementId),
    World(super::regions::WorldId),
    View(PrefetchId),
}

impl Message {
    fn news(&self) -> News {
        match self {
            Self::Opened(..) | Self::Staged(..) | Self::Stopped(..) | Self::Unreserved(_) => News::Work,
            Self::Notice(..) | Self::Reload(_) | Self::OutageOver(_) | Self::Surveyed(_) => News::Work,
            Self::Release(_) => News::Release,
            // Frames go on by themselves while a reading is awaited.
            Self::Feedback(_) => News::Trivial,
            // A host that does not draw has no use for another budget.
            Self::Available(_) => News::Trivial,
            Self::Time(_) | Self::Progressed(..) | Self::Unbound(_) | Self::Vacated(..) | Self::TableDropped(_) => {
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
    releases: Sender<Release>,
    pub notifier: Notifier,
}

pub(super) struct Inbox {
    pub messages: Receiver<Message>,
    pub releases: Receiver<Release>,
}

impl Mailbox {
    pub fn new(notifier: Notifier) -> (Self, Inbox) {
        let messages = crossbeam_channel::unbounded();
        let releases = crossbeam_channel::unbounded();
        (
            Self { messages: messages.0, releases: releases.0, notifier },
            Inbox { messages: messages.1, releases: releases.1 },
        )
    }

    /// Does nothing once the manager is gone.
    pub fn post(&self, message: Message) {
        let news = message.news();
        match message {
            Message::Release(release) => drop(self.releases.send(release)),
            message => drop(self.messages.send(message)),
        }
        self.notifier.notify(news);
    }

    /// Says when the next message is from. It wakes nobody.
    pub fn stamp(&self, timers: &Timers) {
        drop(self.messages.send(Message::Time(timers.now())));
    }

    /// Posts `message` when the guard is dropped.
    pub fn post_on_drop(&self, message: Message) -> DropGuard {
        DropGuard { mailbox: self.clone(), message: Some(message) }
    }

    pub fn release_on_drop(&self, release: Release) -> DropGuard {
        self.post_on_drop(Message::Release(release))
    }
}

pub(crate) struct DropGuard {
    mailbox: Mailbox,
    message: Option<Message>,
}

impl DropGuard {
    /// Posts `message` in place of the one that it was made with.
    pub(super) fn redeem(mut self, message: Message) {
        self.message = Some(message);
    }

    pub(super) fn mailbox(&self) -> &Mailbox {
        &self.mailbox
    }
}

impl Drop for DropGuard {
    fn drop(&mut self) {
        if let Some(message) = self.message.take() {
            self.mailbox.post(message);
        }
    }
}
