//! Decides which bytes of a pack are read for some chunks, and which are kept for later ones.
//!
//! Loads never ask in quite the order of a recording. So a read that is a little ahead also reads all that lies before
//! it, and those who come later find their chunks here.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::entry::{LONGEST_SPAN, STREAMS};
use super::{PackChunk, PackInfo};

/// Two ranges that are closer than this are read as one.
const READ_GAP: u64 = 4 << 10;
/// Blocks of which every byte has been asked for are kept up to this much: a loader may read its start twice.
const SPENT_BYTES: u64 = 2 * LONGEST_SPAN;
const MOST_BLOCKS: usize = 512;

/// Bytes that are kept, or on their way.
pub(super) struct Block<B> {
    end: u64,
    pub bytes: B,
    /// By their offsets, the chunks in it that were asked for, and how often one who asked has given up.
    pub asked: HashMap<u64, u32>,
    unasked_bytes: u64,
    number: u64,
}

pub(super) struct Read {
    pub range: Range<u64>,
    /// It holds more than was asked for, or is part of a recording.
    pub is_kept: bool,
}

pub(super) struct Plan<B> {
    pub window: u64,
    /// For each stream, the part that is in the order of a recording, and has not been read or passed.
    ahead: [Range<u64>; STREAMS],
    recorded: [Range<u64>; STREAMS],
    last_ends: [u64; STREAMS],
    blocks: BTreeMap<u64, Block<B>>,
    blocks_made: u64,
    pub backward_reads: u64,
    pub repeated_reads: u64,
    /// The offsets of the chunks that have been given out.
    pub served: HashSet<u64>,
}

impl<B> Plan<B> {
    pub fn new(info: &PackInfo, window: u64) -> Self {
        let recorded =
            std::array::from_fn(|at| info.streams[at].start..info.streams[at].start + info.ordered[at].get());
        Self {
            window,
            ahead: recorded.clone(),
            recorded,
            last_ends: Default::default(),
            blocks: Default::default(),
            blocks_made: Default::default(),
            backward_reads: Default::default(),
            repeated_reads: Default::default(),
            served: Default::default(),
        }
    }

    /// Those that have a part of `range`, with all of their own.
    pub fn blocks(&mut self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, &mut Block<B>)> {
        let first = self.blocks.range(..=range.start).next_back().map_or(range.start, |(&start, _)| start);
        let blocks = self.blocks.range_mut(first..range.end).map(|(&start, block)| (start..block.end, block));
        blocks.filter(move |(own, _)| own.end > range.start)
    }

    fn holes(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut holes = Vec::new();
        let mut next = range.start;
        for (own, _) in self.blocks(range.clone()) {
            holes.push(std::mem::replace(&mut next, own.end)..own.start);
        }
        holes.push(next..range.end);
        holes.retain(|hole| !hole.is_empty());
        holes
    }

    /// What is still to be read for chunks of one stream, in the order of their offsets.
    pub fn reads(&mut self, chunks: &[&PackChunk]) -> Vec<Read> {
        let mut wanted: Vec<Read> = Vec::new();
        for chunk in chunks {
            let stream = usize::from(chunk.stream);
            let own = chunk.stored();
            let Some(first) = self.holes(own.clone()).first().map(|hole| hole.start) else { continue };
            let from = wanted.last().map_or(0, |read| read.range.end).max(self.ahead[stream].start);
            let (range, is_kept) = match () {
                () if !self.recorded[stream].contains(&first) => (chunk.span(), chunk.span() != own),
                () if !self.ahead[stream].contains(&first) => (own, false),
                () if first.saturating_sub(from) <= self.window => (from.min(first)..chunk.span().end, true),
                () => (chunk.span().start.max(from)..chunk.span().end, true),
            };
            match wanted.last_mut().filter(|last| range.start <= last.range.end + READ_GAP && last.is_kept == is_kept) {
                Some(last) => last.range = last.range.start.min(range.start)..last.range.end.max(range.end),
                None => wanted.push(Read { range, is_kept }),
            }
        }
        wanted.sort_by_key(|read| read.range.start);
        let mut reads = Vec::new();
        let mut reached = 0;
        for Read { range, is_kept } in wanted.into_iter() {
            let step = if is_kept { LONGEST_SPAN } else { u64::MAX };
            for hole in self.holes(range.start.max(reached).min(range.end)..range.end) {
                let starts = hole.clone().step_by(usize::try_from(step).unwrap_or(usize::MAX));
                reads.extend(starts.map(|at| Read { range: at..hole.end.min(at.saturating_add(step)), is_kept }));
            }
            reached = reached.max(range.end);
        }
        reads
    }

    /// Notes that a read begins.
    pub fn begin(&mut self, stream: usize, range: &Range<u64>) {
        let is_backward = range.start < std::mem::replace(&mut self.last_ends[stream], range.end);
        self.backward_reads += u64::from(is_backward);
        self.repeated_reads += u64::from(is_backward && self.served.contains(&range.start));
        if self.ahead[stream].contains(&range.start) {
            self.ahead[stream].start = range.end;
        }
    }

    pub fn keep(&mut self, range: Range<u64>, bytes: B) {
        self.forget(range.clone(), |_| true);
        self.blocks_made += 1;
        let unasked_bytes = range.end - range.start;
        let number = self.blocks_made;
        self.blocks.insert(range.start, Block { end: range.end, bytes, asked: HashMap::new(), unasked_bytes, number });
    }

    pub fn forget(&mut self, range: Range<u64>, which: impl Fn(&Block<B>) -> bool) {
        let starts: Vec<_> = self.blocks(range).filter(|(_, block)| which(block)).map(|(own, _)| own.start).collect();
        for start in starts.iter() {
            drop(self.blocks.remove(start));
        }
    }

    /// Notes that a chunk is asked for.
    pub fn ask(&mut self, chunk: &PackChunk) {
        let range = chunk.stored();
        for (own, block) in self.blocks(range.clone()).filter(|(_, block)| !block.asked.contains_key(&range.start)) {
            block.asked.insert(range.start, 0);
            block.unasked_bytes =
                block.unasked_bytes.saturating_sub(own.end.min(range.end) - own.start.max(range.start));
        }
    }

    /// Gives up the oldest blocks that are over the limits.
    pub fn trim(&mut self) {
        let mut newest_first: Vec<_> = self.blocks.iter().map(|(&start, block)| (block.number, start)).collect();
        newest_first.sort_unstable_by(|a, b| b.cmp(a));
        let mut room = [SPENT_BYTES, self.window.saturating_add(LONGEST_SPAN)];
        for (place, (_, start)) in newest_first.into_iter().enumerate() {
            let block = &self.blocks[&start];
            let room = &mut room[usize::from(block.unasked_bytes > 0)];
            match room.checked_sub(block.end - start).filter(|_| place < MOST_BLOCKS) {
                Some(left) => *room = left,
                None => drop(self.blocks.remove(&start)),
            }
        }
    }
}
