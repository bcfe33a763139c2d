//! Keeps the ring of an audio stream full.
//!
//! The decoder reads synchronously and the source does not. So the decoder reads from blocks that were fetched ahead,
//! and if it ever wants another, that is fetched, and a new decoder starts where the old one was.
//!
//! The feed always goes on from the end of the sound to its start. A reader that does not loop stops there by itself.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use resident_core::budget::{Blob, Charge, Domain};
use resident_core::error::{Error, Fault, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_formats::assets::AudioFormat;
use resident_formats::audio::{self, Decoder};
use resident_io::source::outage_back_off;
use symphonia::core::io::MediaSource;

use super::{Environment, Executor, File, Reads, Timers};
use crate::signals::Seeks;

const BLOCK: u64 = 64 << 10;
/// The blocks of one read.
const RUN: u64 = 4;
/// The reader wakes nobody, since that would take a lock. The feed looks for room and for a seek this often.
const POLL: Duration = Duration::from_millis(5);
/// A stream waits this long for a file that a server has never given.
const PATIENCE: Duration = Duration::from_secs(15);

/// What the two ends of a ring tell each other.
pub(crate) struct Control {
    pub format: OnceLock<AudioFormat>,
    /// It has ended the stream.
    pub error: OnceLock<Error>,
    /// The first error of each [`Fault`]. They stay, since the reader can neither lock nor free.
    outages: [OnceLock<Error>; Fault::COUNT],
    /// The one that the feed is waiting out, or else beyond them.
    outage: AtomicUsize,
    pub seeks: Seeks,
    /// In frames, once the feed has been to the end.
    pub length: AtomicU64,
    _ring: Charge,
}

impl Control {
    pub fn new(ring: Charge) -> Self {
        Self {
            format: OnceLock::new(),
            error: OnceLock::new(),
            outages: Default::default(),
            outage: Fault::COUNT.into(),
            seeks: Seeks::default(),
            length: u64::MAX.into(),
            _ring: ring,
        }
    }

    /// Why nothing comes for now.
    pub fn outage(&self) -> Option<&Error> {
        self.outages.get(self.outage.load(Ordering::Acquire))?.get()
    }
}

#[derive(Default)]
struct Blocks {
    fetched: BTreeMap<u64, Arc<Blob>>,
    len: u64,
    /// Where the decoder reads next.
    at: u64,
    /// The first block that it wanted in vain. It may not pass that failure on.
    missed: Option<u64>,
}

#[derive(Clone, Default)]
struct Window(Arc<Mutex<Blocks>>);

impl Read for Window {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let blocks = &mut *self.0.lock();
        if blocks.at >= blocks.len {
            return Ok(0);
        }
        let Some(block) = blocks.fetched.get(&(blocks.at / BLOCK)) else {
            blocks.missed.get_or_insert(blocks.at / BLOCK);
            return Err(io::ErrorKind::WouldBlock.into());
        };
        let len = block.bytes[(blocks.at % BLOCK) as usize..].take(blocks.len - blocks.at).read(into)?;
        blocks.at += len as u64;
        Ok(len)
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let blocks = &mut *self.0.lock();
        blocks.at = match to {
            SeekFrom::Start(at) => at,
            SeekFrom::End(by) => blocks.len.saturating_add_signed(by),
            SeekFrom::Current(by) => blocks.at.saturating_add_signed(by),
        };
        Ok(blocks.at)
    }
}

impl MediaSource for Window {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.0.lock().len)
    }
}

struct Sound<'a> {
    key: &'a Key,
    /// When the present outage began.
    failing_since: Option<Duration>,
    is_open: bool,
    file: File,
    environment: &'a Environment,
    reads: Reads<'a>,
    window: Window,
    signature: Vec<u8>,
    decoder: Option<Decoder>,
    /// The first that has not been decoded for the ring.
    frame: u64,
}

impl Sound<'_> {
    async fn open(&mut self) -> Result<()> {
        self.file = File::new(self.key);
        let mut head = self.file.first(self.reads, BLOCK).await?;
        for warning in head.warning.iter() {
            tracing::warn!("{warning}");
        }
        let tail = self.file.read(self.reads, head.file_len.saturating_sub(128)..head.file_len).await?;
        let len = head.file_len - audio::trailer_len(&head.bytes, &tail.bytes) as u64;
        audio::check_head(&mut head.bytes, len)?;
        self.signature = head.bytes.iter().copied().take(4).collect();
        let charge = self.environment.memory.charge(Domain::Encoded, Bytes::of(&head.bytes))?;
        let fetched = [(0, Blob::new(head.bytes, charge))].into();
        *self.window.0.lock() = Blocks { fetched, len, ..Blocks::default() };
        self.is_open = true;
        Ok(())
    }

    /// Fails with `error`, unless that may pass. Then it tells the reader, and returns when to try again.
    fn next_try(&mut self, error: Error, control: &Control) -> Result<Duration> {
        let error = self.reads.reader.seen.judge_content(self.key, error).of(self.key);
        let now = self.reads.timers.now();
        let since = *self.failing_since.get_or_insert(now);
        let is_awaited =
            |fault: &Fault| fault.is_likely_to_pass() || (*fault == Fault::Refused && now < since + PATIENCE);
        let Some(fault) = error.transient().map(|it| it.fault).filter(is_awaited) else { return Err(error) };
        control.outages[fault as usize].get_or_init(|| error);
        control.outage.store(fault as usize, Ordering::Release);
        // Another revision is played from the same frame on.
        self.is_open &= fault != Fault::Changed;
        Ok(now + outage_back_off(fault, since, now))
    }

    /// Block 0 is never fetched again: its header may have been mended.
    async fn fetch(&self, first: u64, count: u64) -> Result<()> {
        let range = first * BLOCK..self.window.0.lock().len.min((first + count) * BLOCK);
        let len = range.end - range.start;
        let mut charge = self.environment.memory.charge(Domain::Encoded, Bytes::new(2 * len))?;
        let chunk = self.file.read(self.reads, range).await?;
        let blobs =
            chunk.bytes.chunks(BLOCK as usize).map(|bytes| Blob::new(bytes.to_vec(), charge.split(Bytes::of(bytes))));
        self.window.0.lock().fetched.extend((first..).zip(blobs));
        Ok(())
    }

    fn take_miss(&self) -> Option<u64> {
        self.window.0.lock().missed.take()
    }

    /// All that this reads stays until a packet has been decoded, so it gets further each time.
    async fn new_decoder(&self) -> Result<Decoder> {
        let mut run = 0;
        let mut end_of_run = 0;
        loop {
            self.window.0.lock().at = 0;
            let opened = Decoder::open(self.window.clone(), &self.signature);
            let started = opened.and_then(|mut decoder| decoder.start_at(self.frame).map(|()| decoder));
            let Some(missed) = self.take_miss() else { return started };
            // Tags may hold a picture of several megabytes.
            run = if missed == end_of_run { 2 * run } else { 1 };
            end_of_run = missed + run;
            self.fetch(missed, run).await?;
        }
    }

    /// As [`Decoder::next`]. At the end, `frame` is the length.
    async fn next(&mut self, samples: &mut Vec<f32>, control: &Control) -> Result<bool> {
        if !self.is_open {
            self.open().await?;
        }
        let mut decoder = match self.decoder.take() {
            Some(decoder) => decoder,
            None => self.new_decoder().await?,
        };
        let lacking = {
            let blocks = self.window.0.lock();
            (blocks.at / BLOCK..blocks.len.div_ceil(BLOCK)).take(2).find(|it| !blocks.fetched.contains_key(it))
        };
        if let Some(lacking) = lacking {
            self.fetch(lacking, RUN).await?;
        }
        let more = tracing::trace_span!("decode").in_scope(|| decoder.next(samples));
        if let Some(missed) = self.take_miss() {
            samples.clear();
            return self.fetch(missed, RUN).await.map(|()| true);
        }
        let Decoder { sample_rate, channels, stated: frames, .. } = decoder;
        let more = more?;
        let first = control.format.get_or_init(|| AudioFormat::new(sample_rate, channels, frames));
        if first.sample_rate != sample_rate || first.channels != channels {
            return Err(Error::unsupported("its sample rate or its channels change on the way"));
        }
        self.frame = if more { self.frame.max(decoder.position()) } else { decoder.position() };
        self.decoder = Some(decoder).filter(|_| more);
        let blocks = &mut *self.window.0.lock();
        let here = blocks.at / BLOCK;
        let last = blocks.len / BLOCK;
        // The start and the end are read again for every new decoder.
        blocks.fetched.retain(|&it, _| it < 2 || it + 2 > last || (it + 2 > here && it <= here + 2 * RUN));
        Ok(more)
    }
}

/// Ends when the reader is gone, so that it is this side which frees the ring.
pub(crate) async fn feed(
    key: Key,
    environment: Arc<Environment>,
    timers: Arc<Timers>,
    control: Arc<Control>,
    mut ring: rtrb::Producer<f32>,
) {
    let reads = Reads { reader: &environment.reader, timers: &timers, urgency: None, parent: None };
    let sound = Sound {
        key: &key,
        failing_since: None,
        is_open: false,
        file: File::new(&key),
        environment: &environment,
        reads,
        window: Window::default(),
        signature: Vec::new(),
        decoder: None,
        frame: 0,
    };
    if let Err(error) = Executor::guard(fill(sound, &control, &mut ring)).await {
        let error = control.error.get_or_init(|| error.of(&key));
        tracing::warn!("{error}");
    }
    while !ring.is_abandoned() {
        timers.sleep(20 * POLL).await;
    }
}

async fn fill(mut sound: Sound<'_>, control: &Control, ring: &mut rtrb::Producer<f32>) -> Result<()> {
    let _lane = sound.reads.reader.throttle.open_lane();
    let _scratch = sound.environment.memory.charge(Domain::Scratch, audio::DECODER_BYTES)?;
    let mut samples = Vec::new();
    let mut taken = 0;
    let mut written = 0;
    while !ring.is_abandoned() {
        if let Some(frame) = control.seeks.follow(written) {
            sound.decoder = None;
            sound.frame = frame;
            taken = samples.len();
        }
        if taken == samples.len() {
            taken = 0;
            let more = match sound.next(&mut samples, control).await {
                Ok(more) => more,
                Err(error) => {
                    samples.clear();
                    let due = sound.next_try(error, control)?;
                    while sound.reads.timers.now() < due && !ring.is_abandoned() {
                        sound.reads.timers.sleep(20 * POLL).await;
                    }
                    continue;
                }
            };
            if sound.failing_since.take().is_some() {
                control.outage.store(Fault::COUNT, Ordering::Release);
            }
            if !more {
                let length = std::mem::take(&mut sound.frame);
                control.length.store(length, Ordering::Release);
                if length == 0 {
                    return Ok(());
                }
            }
            continue;
        }
        let mut chunk = ring.write_chunk(ring.slots().min(samples.len() - taken)).expect("there is that much room");
        let len = chunk.len();
        let (first, second) = chunk.as_mut_slices();
        for (slot, &sample) in first.iter_mut().chain(second).zip(&samples[taken..]) {
            *slot = sample;
        }
        chunk.commit_all();
        taken += len;
        written += len as u64;
        if taken < samples.len() {
            sound.reads.timers.sleep(POLL).await;
        }
    }
    Ok(())
}
