//! Reads from the source, and tries again after a failure that may pass.

use std::io;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::{Either, select};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use resident_core::error::{Error, ErrorKind, Fault, Result, Transient};
use resident_core::identity::{Key, is_url};
use resident_core::priority::{Priority, Urgency};
use resident_io::source::{AnySource, Chunk, ReadContext, Retry, may_pass, origin_of};
use tracing::Instrument as _;

use super::revisions::Revisions;
use super::seen::SeenFiles;
use super::throttle::Throttle;
use super::{Parent, Timers};

/// A try gets the timeout once more for each time that this much is being read.
const BYTES_PER_TIMEOUT: u64 = 8 << 20;
const PIECES_AT_ONCE: usize = 16;
/// The most that a probe reads, outside the budget.
const PROBE_BYTES: u64 = 256 << 10;

pub(crate) struct Reader {
    source: Box<dyn AnySource>,
    retry: Retry,
    pub throttle: Throttle,
    pub seen: SeenFiles,
    /// What all reads have given, and what that takes in storage.
    pub given_bytes: AtomicU64,
    pub read_bytes: AtomicU64,
    pub retries: AtomicU64,
    /// What the source has said of itself. Only the first asset to hear each gets it as a warning.
    pub notices: parking_lot::Mutex<std::collections::HashSet<String>>,
}

impl Reader {
    pub fn new(source: Box<dyn AnySource>, retry: Retry) -> Self {
        Self {
            source,
            retry,
            throttle: Throttle::default(),
            seen: SeenFiles::default(),
            given_bytes: 0.into(),
            read_bytes: 0.into(),
            retries: 0.into(),
            notices: Default::default(),
        }
    }
}

/// One job's way to the source.
#[derive(Clone, Copy)]
pub(crate) struct Reads<'a> {
    pub reader: &'a Reader,
    pub timers: &'a Timers,
    /// `None` on the audio lane.
    pub urgency: Option<&'a Urgency>,
    pub parent: Option<&'a dyn Parent>,
}

impl Reads<'_> {
    /// As much of `range` as the file has, with the content that earlier reads have found.
    pub(super) async fn read(self, key: &Key, range: Range<u64>, revisions: &Revisions) -> Result<Chunk> {
        let piece = self.urgency.and_then(|_| self.reader.throttle.piece_len()).unwrap_or(u64::MAX);
        let piece_at = move |start: u64| start..range.end.min(start.saturating_add(piece));
        let mut whole = revisions.read(self, key, piece_at(range.start)).await?;
        let rest = piece_at(range.start).end..range.end.min(whole.file_len);
        let starts = rest.step_by(usize::try_from(piece).unwrap_or(usize::MAX));
        let read = |start| revisions.read(self, key, piece_at(start));
        let mut pieces = stream::iter(starts).map(read).buffered(PIECES_AT_ONCE);
        while let Some(chunk) = pieces.try_next().await? {
            whole.bytes.reserve_exact((range.end.min(whole.file_len) - range.start) as usize - whole.bytes.len());
            whole.bytes.extend(chunk.bytes);
        }
        Ok(whole)
    }

    /// Asks for a file's revision, so that a source which keeps what it has read looks again. It fails only if the source
    /// cannot be reached: not every key names a file.
    pub async fn refresh(self, file: &Key) -> Result<()> {
        match self.insist(file, 0..0).await {
            Err(error) if error.transient().is_some_and(|it| it.fault == Fault::Unreachable) => Err(error.of(file)),
            _ => Ok(()),
        }
    }

    /// Whether a fault of this file is over. While it is not, that mostly takes one small request.
    pub async fn probe(self, file: &Key, transient: &Transient) -> bool {
        let read_context = ReadContext::probe();
        let range = transient.range.start..transient.range.end.min(transient.range.start.saturating_add(PROBE_BYTES));
        let result = match self.try_once(file, 0..0, &read_context).await {
            Ok(chunk) if transient.revision == Some(chunk.revision) => return false,
            Ok(_) if !range.is_empty() => self.try_once(file, range, &read_context).await,
            result => result,
        };
        // A refusal shows that the source can be reached.
        result.err().is_none_or(|error| transient.fault == Fault::Unreachable && !may_pass(&error))
    }

    /// As much of `range` as the file has, in whatever revision.
    pub(super) async fn insist(self, key: &Key, range: Range<u64>) -> Result<Chunk> {
        let read_context = ReadContext::new(self.urgency.cloned().unwrap_or_else(|| Urgency::new(Priority::Urgent)));
        let mut failures = 0;
        let chunk = loop {
            let span = tracing::debug_span!("read", %key, start = range.start, end = range.end);
            let error = match self.try_once(key, range.clone(), &read_context).instrument(span).await {
                Ok(chunk) => break chunk,
                Err(error) => error,
            };
            // A pack's reads are shared, and only one of those who wait for each has had its context taken.
            let has_had_tries = read_context.is_taken() || origin_of(&error).is_some_and(|origin| is_url(&origin));
            if failures == self.reader.retry.times || !may_pass(&error) || has_had_tries {
                let failure = match error.kind() {
                    io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, error.to_string()),
                    io::ErrorKind::InvalidData => Error::invalid(error.to_string()),
                    io::ErrorKind::Unsupported => Error::unsupported(error.to_string()),
                    _ if failures == 0 => Error::new(ErrorKind::Read, format!("cannot be read: {error}")),
                    _ => Error::new(ErrorKind::Read, format!("cannot be read in {} tries: {error}", failures + 1)),
                };
                return Err(match self.reader.seen.judge_read(key, range, &error) {
                    Some(transient) => failure.with_transient(transient),
                    None => failure,
                });
            }
            tracing::info!(%key, %error, "a read is tried again");
            self.timers.sleep(self.reader.retry.back_off(failures, key, self.timers.now())).await;
            self.reader.retries.fetch_add(1, Ordering::Relaxed);
            failures += 1;
        };
        self.reader.seen.note(key, &chunk);
        self.reader.given_bytes.fetch_add(chunk.bytes.len() as u64, Ordering::Relaxed);
        self.reader.read_bytes.fetch_add(chunk.stored_len, Ordering::Relaxed);
        if let Some(parent) = self.parent {
            parent.has_read(chunk.stored_len);
        }
        let found = chunk.bytes.len() as u64;
        let expected = range.end.min(chunk.file_len).saturating_sub(range.start);
        if found != expected {
            return Err(Error::new(
                ErrorKind::Read,
                format!("the source gave {found} bytes where {expected} were asked for"),
            ));
        }
        Ok(chunk)
    }

    async fn try_once(self, key: &Key, range: Range<u64>, read_context: &Arc<ReadContext>) -> io::Result<Chunk> {
        let pass = self.reader.throttle.admit(range.end.saturating_sub(range.start), self.urgency).await;
        let times = pass.in_flight.div_ceil(BYTES_PER_TIMEOUT).clamp(1, u32::MAX.into()) as u32;
        let timeout = self.reader.retry.timeout.saturating_mul(times);
        let started = self.timers.now();
        let result = match select(
            read_context.scope(self.reader.source.read_boxed(key, range)),
            pin!(self.timers.sleep(timeout)),
        )
        .await
        {
            Either::Left((result, _)) => result,
            Either::Right(((), read)) if read_context.is_taken() => read.await,
            Either::Right(_) => Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {timeout:?}"))),
        };
        result.inspect(|_| pass.took(self.timers.now().saturating_sub(started)))
    }
}
