//! A model of the source and the workers: a delay, and then one line of limited throughput.

/// Times are in microseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Speed {
    pub latency: f64,
    pub time_per_byte: f64,
}

/// A recorded upload: its start, its bytes, and the times between which it ended.
pub(super) type Sample = (u64, u64, Option<[u64; 2]>);

impl Speed {
    /// When an upload is done. `line` is when the last one was.
    pub fn arrival(self, line: &mut f64, start: u64, bytes: u64) -> f64 {
        *line = line.max(start as f64 + self.latency) + bytes as f64 * self.time_per_byte;
        *line
    }

    /// The one that explains the samples best. Latency moves every arrival alike, so only the throughput is searched.
    pub fn fit(mut samples: Vec<Sample>) -> Self {
        samples.sort_by_key(|&(start, ..)| start);
        let candidate = |step: u32| {
            // From 64 GiB to 16 KiB a second.
            let speed = Self { latency: 0.0, time_per_byte: 1e6 / (36.0 - f64::from(step) / 16.0).exp2() };
            let mut line = 0.0;
            let late = |&(start, bytes, end): &Sample| {
                let arrival = speed.arrival(&mut line, start, bytes);
                end.map(|[after, by]| (after as f64 + by as f64) / 2.0 - arrival)
            };
            let mut late: Vec<_> = samples.iter().filter_map(late).collect();
            let middle = late.len() / 2;
            let latency =
                if late.is_empty() { 0.0 } else { late.select_nth_unstable_by(middle, f64::total_cmp).1.max(0.0) };
            (late.iter().map(|late| (late - latency).abs()).sum::<f64>(), Self { latency, ..speed })
        };
        (0..=22 * 16).map(candidate).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are some").1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_speed_of_a_source_is_found_from_the_frames_in_which_its_reads_ended() {
        const FRAME: u64 = 16_667;
        let mut rng = fastrand::Rng::with_seed(3);
        let mut line = 0.0;
        let real = Speed { latency: 45e3, time_per_byte: 1e6 / 80e6 };
        let sample = |index: u64| {
            let start = index / 4 * 9 * FRAME;
            let bytes = 1 << rng.u32(12..23);
            let frame = real.arrival(&mut line, start, bytes) as u64 / FRAME;
            (start, bytes, Some([frame * FRAME, (frame + 1) * FRAME]))
        };
        let found = Speed::fit((0..2000).map(sample).collect());
        assert!(
            (found.latency - 45e3).abs() < 4e3 && (found.time_per_byte / real.time_per_byte - 1.0).abs() < 0.06,
            "{found:?}"
        );
    }
}
