//! Which reads go into the next request.

use std::io;
use std::ops::Range;

use futures_channel::oneshot;
use resident_core::priority::Queue;
use web_time::Instant;

use super::health::Health;
use super::url::Url;
use crate::source::{Chunk, ReadOptions};

/// Reads of a file that are closer than this are one request, as long as that is no longer than the second.
/// A fast line carries the first in less than a round trip, and only reads that wait for a connection are merged.
const GAP: u64 = 48 << 10;
const LONGEST_MERGE: u64 = 2 << 20;

/// A read that waits for a request.
pub(super) struct QueuedRead {
    pub number: u64,
    pub url: Url,
    pub range: Range<u64>,
    pub options: ReadOptions,
    pub failures: u32,
    pub due: Instant,
    pub reply: oneshot::Sender<io::Result<Chunk>>,
}

#[derive(Default)]
pub(super) struct ReadQueue {
    pub waiting: Queue<QueuedRead>,
    pub health: Health,
}

impl ReadQueue {
    /// The most urgent that is due and whose file `is_free`, with its neighbours, and the range that covers them.
    pub fn take(&mut self, is_free: impl Fn(&Url) -> bool) -> Option<(Vec<QueuedRead>, Range<u64>)> {
        let now = Instant::now();
        let is_admitted = |queued: &QueuedRead| self.health.admits(&queued.url, queued.options.is_probe, now);
        let first =
            self.waiting.pop_where(|queued| queued.due <= now && is_admitted(queued) && is_free(&queued.url))?;
        let url = first.url.clone();
        let mut range = first.range.clone();
        let mut reads = vec![first];
        loop {
            let near = self.waiting.extract(|queued| {
                let joined = range.start.min(queued.range.start)..range.end.max(queued.range.end);
                let is_near = queued.range.start <= range.end.saturating_add(GAP)
                    && range.start <= queued.range.end.saturating_add(GAP);
                let joins = queued.due <= now
                    && queued.url == url
                    && is_near
                    && (joined == range || joined.end - joined.start <= LONGEST_MERGE);
                range = if joins { joined } else { range.clone() };
                joins
            });
            if near.is_empty() {
                return Some((reads, range));
            }
            reads.extend(near);
        }
    }
}
