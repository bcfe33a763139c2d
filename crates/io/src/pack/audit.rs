//! Checks a whole pack: its bytes, and its order.

use std::collections::{BTreeSet, HashSet};

use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;

use super::entry::{LONGEST_SPAN, STREAMS};
use super::fields::has_digest;
use super::plan::Plan;
use super::sequence::Sequence;
use super::{Pack, PackChunk, Trace};

/// How a pack would be read for a trace.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rehearsal {
    /// How many reads its payload takes.
    pub reads: u64,
    /// Their bytes.
    pub read_bytes: Bytes,
    /// What they bring along that the trace does not need.
    pub unused_bytes: Bytes,
    /// For each asset that lies before what was needed earlier in its stream, an error that says where.
    pub backward: Vec<Error>,
    /// The trace's files that the pack lacks.
    pub unknown: Vec<Key>,
    /// The pack's files that the trace does not use.
    pub missed: Vec<Key>,
}

impl Pack {
    /// Reads every byte, and returns an error for each page of the index and each asset that is damaged.
    pub async fn verify(&self) -> Vec<Error> {
        let pages = self.index.pages(&self.file).await.unwrap_or_else(|error| vec![Err(error)]);
        let mut errors: Vec<_> = pages.iter().filter_map(|page| page.as_ref().err().map(Error::of_read)).collect();
        let entries: Vec<_> = pages.into_iter().flatten().flatten().collect();
        let all = entries.iter().flat_map(|entry| entry.chunks.iter().map(|chunk| (chunk, &entry.key)));
        let (mut chunks, absent): (Vec<_>, Vec<_>) = all.partition(|(chunk, _)| chunk.stored_len > 0);
        chunks.sort_by_key(|(chunk, _)| (chunk.offset, chunk.stored_len));

        let payload = self.info().payload();
        let covered =
            chunks.iter().try_fold(payload.start, |end, (it, _)| (it.offset <= end).then(|| end.max(it.stored().end)));
        let leaves_out_only_its_tier = absent.iter().all(|(chunk, _)| match chunk.is_borrowed() {
            true => self.info().patches.is_some(),
            false => self.info().is_coarse_only && !chunk.is_coarse(),
        });
        let agrees = covered == Some(payload.end) && entries.len() as u64 == self.info().assets;
        if errors.is_empty() && !(agrees && leaves_out_only_its_tier) {
            errors.push(Error::invalid("its index does not account for its assets and their bytes").of(&self.file.key));
        }

        let mut failed = HashSet::new();
        let mut expanded = Vec::new();
        for run in chunks.chunk_by(|(a, _), (b, _)| a.offset / LONGEST_SPAN == b.offset / LONGEST_SPAN) {
            let start = run[0].0.offset;
            let end = run.iter().map(|(chunk, _)| chunk.stored().end).max();
            let bytes = self.file.read(start..end.unwrap_or(start)).await;
            for &(chunk, key) in run {
                let fault = bytes.as_ref().map_err(Error::of_read).and_then(|bytes| {
                    let stored = &bytes[(chunk.offset - start) as usize..][..chunk.stored_len as usize];
                    expanded.clear();
                    let is_sound = has_digest(stored, chunk.hash)
                        && chunk.compression.expand(stored, chunk.len as usize, &mut expanded);
                    is_sound.then_some(()).ok_or_else(|| Error::of_read(&self.file.damage("chunk", chunk.offset)))
                });
                errors.extend(fault.err().filter(|_| failed.insert(key)).map(|error| error.of(key)));
            }
        }
        errors
    }

    /// Works out how the pack would be read if each use came strictly after the one before. It reads only the index.
    ///
    /// # Errors
    /// If that cannot be read or is damaged, or if the trace's keys fit several of its folders.
    pub async fn rehearse(&self, trace: &Trace) -> Result<Rehearsal> {
        let entries = self.entries().await?;
        let sequence = Sequence::of(trace, &entries)?;
        let mut plan = Plan::new(self.info(), self.payload.plan.lock().window);
        let mut rehearsal = Rehearsal::default();
        let mut used = BTreeSet::new();
        let mut late = HashSet::new();
        let mut last: [Option<(u64, &Key)>; STREAMS] = [None; STREAMS];
        let chunk = |&(entry, chunk): &(usize, usize)| -> &PackChunk { &entries[entry].chunks[chunk] };
        for places in sequence.places.chunk_by(|a, b| a.0 == b.0 && chunk(a).stream == chunk(b).stream) {
            let key = &entries[places[0].0].key;
            let mut chunks = places.iter().map(chunk).collect::<Vec<_>>();
            let stream = usize::from(chunks[0].stream);
            for chunk in &chunks {
                let before = last[stream].replace((chunk.stored().end, key));
                if let Some((end, other)) = before.filter(|&(end, _)| chunk.offset < end && late.insert(key)) {
                    let cause = format!("it is read backward: at byte {}, after {other} up to {end}", chunk.offset);
                    rehearsal.backward.push(Error::invalid(cause).of(key));
                }
                used.insert((chunk.offset, u64::from(chunk.stored_len)));
            }
            chunks.sort_by_key(|chunk| chunk.offset);
            for read in plan.reads(&chunks) {
                plan.begin(stream, &read.range);
                rehearsal.reads += 1;
                rehearsal.read_bytes += Bytes::new(read.range.end - read.range.start);
                read.is_kept.then(|| plan.keep(read.range, ()));
            }
            for chunk in chunks.iter() {
                plan.ask(chunk);
            }
            plan.trim();
        }
        let missed = sequence.missed(&entries);
        let used = Bytes::new(used.iter().map(|&(_, len)| len).sum());
        Ok(Rehearsal { unused_bytes: rehearsal.read_bytes - used, unknown: sequence.unknown, missed, ..rehearsal })
    }
}
