//! Reads the stored bytes of chunks, as the plan says.

use std::borrow::Cow;
use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt as _;
use futures_util::future::{Shared, join_all};
use parking_lot::Mutex;
use resident_core::platform::BoxFuture;

use super::entry::STREAMS;
use super::file::PackFile;
use super::plan::Plan;
use super::{PackChunk, PackInfo};
use crate::source::{error_from, origin_of};

/// A read may be given up because its load was cancelled. When that happens again, the read probably hangs.
const GIVE_UPS: u32 = 2;

/// A kept read belongs to no load, so that it goes on for the others when one is cancelled.
type Arrival = Shared<BoxFuture<'static, Result<Arc<Vec<u8>>, Arc<io::Error>>>>;

pub(super) struct Payload {
    file: Arc<PackFile>,
    pub plan: Mutex<Plan<Arrival>>,
    /// For each stream, held while reads are begun, so that the source gets them in order.
    turns: [async_lock::Mutex<()>; STREAMS],
    is_ordered: bool,
}

/// What was read for some chunks, in order.
pub(super) struct Stored(Vec<(Range<u64>, Arc<Vec<u8>>)>);

impl Stored {
    pub fn get(&self, range: Range<u64>) -> Cow<'_, [u8]> {
        let mut bytes = Cow::Borrowed(&[][..]);
        let mut next = range.start;
        while let Some((own, block)) = self.0.iter().find(|(own, _)| next < range.end && own.contains(&next)) {
            let piece = &block[(next - own.start) as usize..(own.end.min(range.end) - own.start) as usize];
            bytes = if bytes.is_empty() { piece.into() } else { [&bytes[..], piece].concat().into() };
            next = own.end;
        }
        bytes
    }

    /// The bytes without a copy, if they are one read of exactly `range`, and nobody else has them.
    pub fn take(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        let [(own, block)] = &mut self.0[..] else { return None };
        Arc::get_mut(block).filter(|_| *own == range).map(std::mem::take)
    }
}

/// Tells the plan if its chunks are given up.
struct Waiting<'a>(&'a Payload, &'a [&'a PackChunk]);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut plan = self.0.plan.lock();
        for chunk in self.1 {
            for (_, block) in plan.blocks(chunk.stored()) {
                *block.asked.entry(chunk.offset).or_default() += 1;
            }
            plan.forget(chunk.stored(), |block| block.bytes.peek().is_none() && block.asked[&chunk.offset] >= GIVE_UPS);
        }
    }
}

impl Payload {
    pub fn new(file: Arc<PackFile>, info: &PackInfo, window: u64) -> Self {
        let plan = Mutex::new(Plan::new(info, window));
        Self { file, plan, turns: Default::default(), is_ordered: info.is_ordered() }
    }

    pub async fn read(&self, chunks: &[&PackChunk]) -> io::Result<Stored> {
        let mut chunks = chunks.to_vec();
        let mut arrivals = Vec::new();
        chunks.sort_by_key(|chunk| (chunk.stream, chunk.offset));
        for chunks in chunks.chunk_by(|a, b| a.stream == b.stream) {
            self.begin(chunks, &mut arrivals).await;
        }
        arrivals.sort_by_key(|(range, _)| (range.start, range.end));
        arrivals.dedup_by_key(|(range, _)| range.clone());
        let (ranges, arrivals): (Vec<_>, Vec<_>) = arrivals.into_iter().unzip();
        let mut waiting = Waiting(self, &chunks);
        let results = join_all(arrivals).await;
        waiting.1 = &[];
        self.plan.lock().served.extend(chunks.iter().map(|chunk| chunk.offset));
        let checked = |(range, result): (Range<u64>, Result<_, Arc<io::Error>>)| match result {
            Ok(bytes) => Ok((range, bytes)),
            Err(error) => Err(error_from(origin_of(&error), error.kind(), error.to_string())),
        };
        ranges.into_iter().zip(results).map(checked).collect::<io::Result<_>>().map(Stored)
    }

    /// Adds the reads that cover `chunks`, which are of one stream, and begins those that are new.
    async fn begin(&self, chunks: &[&PackChunk], arrivals: &mut Vec<(Range<u64>, Arrival)>) {
        let stream = usize::from(chunks[0].stream);
        let mut turn = None;
        let reads = loop {
            let reads = {
                let mut plan = self.plan.lock();
                for chunk in chunks {
                    plan.forget(chunk.stored(), |block| matches!(block.bytes.peek(), Some(Err(_))));
                    plan.ask(chunk);
                    arrivals.extend(plan.blocks(chunk.stored()).map(|(range, block)| (range, block.bytes.clone())));
                }
                plan.reads(chunks)
            };
            if turn.is_some() || !reads.iter().any(|read| read.is_kept || self.is_ordered) {
                break reads;
            }
            turn = Some(self.turns[stream].lock().await);
        };
        for read in &reads {
            let file = self.file.clone();
            let range = read.range.clone();
            let future: BoxFuture<_> = Box::pin(async move { file.read(range).await.map(Arc::new).map_err(Arc::new) });
            let arrival = future.shared();
            let range = read.range.clone();
            self.plan.lock().begin(stream, &range);
            _ = poll_fn(|context| Poll::Ready(arrival.clone().poll_unpin(context))).await;
            if read.is_kept {
                self.plan.lock().keep(range.clone(), arrival.clone());
            }
            if chunks.iter().any(|chunk| chunk.offset < range.end && range.start < chunk.stored().end) {
                arrivals.push((range, arrival));
            }
        }
        if reads.iter().any(|read| read.is_kept) {
            let mut plan = self.plan.lock();
            for chunk in chunks.iter() {
                plan.ask(chunk);
            }
            plan.trim();
        }
    }
}
