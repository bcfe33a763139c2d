//! Long sounds, which are decoded as they play.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use resident_core::budget::Domain;
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::priority::{Priority, Urgency};
use resident_core::units::Bytes;
use resident_formats::assets::AudioFormat;
use tracing::Instrument as _;

use super::Resources;
use crate::jobs::audio_feed::{Control, feed};
use crate::jobs::{Executor, Task, Threading, Timers};
use crate::signals::Seeks;

const SMALLEST_RING: Bytes = Bytes::kib(16);

/// Where the streams are fed.
#[derive(Default)]
pub(super) struct AudioLane {
    /// A thread that does nothing else, and whose clock does not pause with the game's. Without workers there is none.
    thread: Option<(Executor, Arc<Timers>)>,
    feeds: Vec<Task>,
}

impl AudioLane {
    pub fn stop(self, patience: Duration) {
        drop(self.feeds);
        if let Some((executor, _)) = self.thread {
            executor.stop(patience);
        }
    }
}

/// The reading end of a streamed sound, for an audio thread. Nothing here locks, allocates or frees, and while the
/// manager lives, neither does dropping it.
pub struct AudioStream {
    /// Before the ring, whose end tells the feed that it holds the last of both.
    control: Arc<Control>,
    ring: rtrb::Consumer<f32>,
    consumed: u64,
    /// The latest seek, until what was written before it has been dropped.
    is_seeking: bool,
    is_playing: bool,
    is_looping: bool,
    position: u64,
    underruns: u64,
}

impl Resources {
    /// Starts to stream a sound through a ring of 1 MiB: 2.7 s of stereo at 48 kHz. It returns at once.
    ///
    /// # Errors
    /// If the ring does not fit in [`Domain::Decoded`]. What goes wrong later is in [`AudioStream::error`].
    pub fn stream_audio(&self, key: impl Into<Key>) -> Result<AudioStream> {
        self.stream_audio_with(key, Bytes::mib(1))
    }

    /// As [`stream_audio`](Self::stream_audio), with a ring of any size from 16 KiB. A sample takes four bytes.
    ///
    /// # Errors
    /// If the ring does not fit in [`Domain::Decoded`].
    pub fn stream_audio_with(&self, key: impl Into<Key>, ring: Bytes) -> Result<AudioStream> {
        let key = key.into();
        let ring = ring.max(SMALLEST_RING);
        let environment = &self.shared.environment;
        let control =
            Arc::new(Control::new(environment.memory.charge(Domain::Decoded, ring).map_err(|error| error.of(&key))?));
        let (producer, ring) = rtrb::RingBuffer::new(ring.get() as usize / size_of::<f32>());
        #[cfg(feature = "pack")]
        for it in self.shared.engine.lock().recorder.iter_mut() {
            it.note(environment.timers.now(), &key, None);
        }
        let lane = &mut *self.shared.audio.lock();
        if lane.thread.is_none() && self.shared.executor.has_workers() {
            let timers = Timers::new(None);
            lane.thread = Some((Executor::new(Threading::of(1), timers.clone(), || {})?, timers));
        }
        let own = lane.thread.as_ref().map(|(executor, timers)| (executor, timers));
        let (executor, timers) = own.unwrap_or((&self.shared.executor, &environment.timers));
        let span = tracing::debug_span!("audio", %key);
        let job = feed(key, environment.clone(), timers.clone(), control.clone(), producer).instrument(span);
        lane.feeds.retain(|feed| !feed.is_finished());
        lane.feeds.push(executor.spawn(Urgency::new(Priority::Urgent), job));
        Ok(AudioStream {
            control,
            ring,
            consumed: Default::default(),
            is_seeking: Default::default(),
            is_playing: Default::default(),
            is_looping: Default::default(),
            position: Default::default(),
            underruns: Default::default(),
        })
    }
}

impl AudioStream {
    /// `None` until its header has been read.
    pub fn format(&self) -> Option<AudioFormat> {
        self.control.format.get().copied()
    }

    /// Why it has stopped, if it has. What was decoded before can still be read. After an outage of the source it goes on by
    /// itself, and has no error again. Otherwise it [is finished](Self::is_finished).
    pub fn error(&self) -> Option<&Error> {
        self.control.error.get().or_else(|| self.control.outage())
    }

    /// Fills `samples` with the channels of each frame in turn, and the rest with silence. Returns the number of frames.
    ///
    /// At the start and after a seek there are none until a quarter of the ring is full. That is no underrun.
    pub fn read(&mut self, samples: &mut [f32]) -> usize {
        let channels = self.format().map_or(1, |format| format.channels);
        let frames = if self.format().is_some() && self.has_landed() { self.take(samples, channels) } else { 0 };
        samples[frames * channels..].fill(0.0);
        frames
    }

    fn consume(&mut self, count: usize, into: &mut [f32]) {
        let Ok(chunk) = self.ring.read_chunk(count) else { return };
        let (first, second) = chunk.as_slices();
        for (slot, &sample) in into.iter_mut().zip(first.iter().chain(second)) {
            *slot = sample;
        }
        chunk.commit_all();
        self.consumed += count as u64;
    }

    /// Drops what is from before the latest seek. Returns whether that is done.
    fn has_landed(&mut self) -> bool {
        if !self.is_seeking {
            return true;
        }
        // Counted first: whatever is in the ring before the answer is from before it.
        let mut stale = self.ring.slots();
        if let Some(before) = self.control.seeks.stale_samples() {
            stale = (before - self.consumed) as usize;
            self.is_seeking = false;
        }
        self.consume(stale, &mut []);
        !self.is_seeking
    }

    fn take(&mut self, samples: &mut [f32], channels: usize) -> usize {
        // Counted first: the length is known before anything from beyond the end is in the ring.
        let available = (self.ring.slots() / channels) as u64;
        let is_fed = self.error().is_none() && !self.ring.is_abandoned();
        let length = self.control.length.load(Ordering::Acquire);
        self.position = self.position.min(length);
        let left = if self.is_looping && length > 0 { u64::MAX } else { length - self.position };
        self.is_playing |= !is_fed || available >= left.min((self.ring.buffer().capacity() / 4 / channels) as u64);
        if !self.is_playing {
            return 0;
        }
        let wanted = left.min((samples.len() / channels) as u64);
        let frames = wanted.min(available);
        self.underruns += u64::from(frames < wanted && is_fed);
        self.consume(frames as usize * channels, samples);
        self.position += frames;
        if self.position > length {
            self.position = (self.position - 1) % length + 1;
        }
        frames as usize
    }

    /// Makes reading go on from this frame.
    pub fn seek(&mut self, frame: u64) {
        self.position = frame.min(Seeks::LAST_FRAME);
        self.control.seeks.ask(self.position);
        self.is_seeking = true;
        self.is_playing = false;
    }

    /// Whether the start follows the end, without a gap. At first it does not.
    pub fn set_looping(&mut self, looping: bool) {
        self.is_looping = looping;
    }

    /// The frame that is read next, or at the end the length.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Whether no more will come: it is at its end and does not loop, or it has failed for good, or the manager is gone.
    pub fn is_finished(&self) -> bool {
        let length = self.control.length.load(Ordering::Acquire);
        let channels = self.format().map_or(1, |it| it.channels);
        let has_stopped = self.control.error.get().is_some() || self.ring.is_abandoned();
        (self.position >= length && (!self.is_looping || length == 0)) || (has_stopped && self.ring.slots() < channels)
    }

    /// How many reads got fewer frames than they asked for, because the ring had run dry.
    pub fn underruns(&self) -> u64 {
        self.underruns
    }
}

impl fmt::Debug for AudioStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioStream")
            .field("format", &self.format())
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
