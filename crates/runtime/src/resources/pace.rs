//! Adapts the upload allowance to the time between frames.

use std::time::Duration;

use resident_core::units::Bytes;

/// Loading goes on at this rate however slow frames are.
const LEAST: u64 = 256 << 10;
/// A frame may take this much longer before it is late, since a display's frames jitter.
const TOLERANCE: f64 = 1.1;

/// The allowance halves after a late frame that has uploaded, and grows by a quarter after one in time.
pub(super) struct Pace {
    target: Duration,
    most: u64,
    allowance: u64,
    /// What frames take without uploads, in seconds. Uploading less would not make them quicker than that.
    quiet: Option<f64>,
    /// The time of the last frame, and all that had been uploaded before it.
    last: Option<(Duration, Bytes)>,
}

impl Pace {
    pub fn new(target: Duration, most: Bytes) -> Self {
        Self { target, most: most.get(), allowance: most.get(), quiet: None, last: None }
    }

    /// Returns the allowance for the frame that begins.
    pub fn begin_frame(&mut self, now: Duration, uploaded: Bytes) -> Bytes {
        if let Some((then, before)) = self.last.replace((now, uploaded)) {
            let time = now.saturating_sub(then).as_secs_f64();
            let bytes = (uploaded - before).get();
            let limit = self.target.as_secs_f64().max(self.quiet.unwrap_or_default());
            if bytes == 0 {
                // A pause is no measure of frames.
                let time = time.min(2.0 * limit);
                self.quiet = Some(self.quiet.map_or(time, |quiet| quiet + (time - quiet) / 4.0));
            } else if time > limit * TOLERANCE {
                self.allowance = (self.allowance.min(bytes) / 2).max(LEAST).min(self.most);
            } else {
                self.allowance = self.allowance.saturating_add(self.allowance / 4).min(self.most);
            }
        }
        Bytes::new(self.allowance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of a frame in milliseconds, and its mean upload in MiB.
    fn run(quiet: f64, for_each_mib: f64) -> [f64; 2] {
        let mut pace = Pace::new(Duration::from_millis(16), Bytes::mib(16));
        let mut now = 0.0;
        let mut uploaded = 0;
        for frame in 0..1030 {
            let allowance = pace.begin_frame(Duration::from_secs_f64(now / 1e3), Bytes::new(uploaded));
            let bytes = if frame < 30 { 0 } else { allowance.get() };
            now = now + quiet + for_each_mib * bytes as f64 / f64::from(1 << 20);
            uploaded += bytes;
        }
        [now / 1030.0, uploaded as f64 / f64::from(1 << 20) / 1000.0]
    }

    #[test]
    fn it_finds_what_fits_in_the_time_and_is_not_starved_by_slow_frames() {
        assert_eq!(run(10.0, 0.1)[1], 16.0);
        let [time, upload] = run(10.0, 2.0);
        assert!(time < 17.0 && upload > 2.5, "{time} ms, {upload} MiB");
        assert_eq!(run(50.0, 0.1)[1], 16.0);
    }
}
