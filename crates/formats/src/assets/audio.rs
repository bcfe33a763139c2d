use std::fmt;
use std::time::Duration;

/// What the samples of a streamed sound are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AudioFormat {
    /// Frames in a second.
    pub sample_rate: u32,
    /// Samples in a frame.
    pub channels: usize,
    /// How many frames it has, if its header says.
    pub frames: Option<u64>,
}

impl AudioFormat {
    #[doc(hidden)]
    pub fn new(sample_rate: u32, channels: usize, frames: Option<u64>) -> Self {
        Self { sample_rate, channels, frames }
    }
}

/// A sound, decoded whole.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct AudioClip {
    /// Frames in a second.
    pub sample_rate: u32,
    /// Samples in a frame.
    pub channels: usize,
    /// The channels of each frame in turn, from -1 to 1.
    pub samples: Vec<f32>,
}

impl AudioClip {
    #[doc(hidden)]
    pub fn new(sample_rate: u32, channels: usize, samples: Vec<f32>) -> Self {
        Self { sample_rate, channels, samples }
    }
}

impl AudioClip {
    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.samples.len().checked_div(self.channels).unwrap_or(0)
    }

    /// How long it plays.
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.frames() as u64).checked_div(self.sample_rate).unwrap_or_default()
    }
}

impl fmt::Debug for AudioClip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AudioClip({} frames of {} channels at {} Hz)", self.frames(), self.channels, self.sample_rate)
    }
}
