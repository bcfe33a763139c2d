//! Times two sides in turns.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use crate::output::percentile;

const ROUNDS: std::ops::RangeInclusive<usize> = 3..=7;
/// After this, a benchmark ends as soon as it has its least number of rounds.
const PATIENCE: Duration = Duration::from_secs(7);

/// The field names are the JSON keys.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Measurement {
    pub unit: &'static str,
    pub value: f64,
    pub baseline: &'static str,
    pub baseline_value: f64,
    /// Half the distance between the quartiles of the rounds.
    pub spread: f64,
    pub baseline_spread: f64,
    /// Where the values are a thread's or the GPU's own time, these also count the time that it waits, or is pushed aside.
    pub wall_value: f64,
    pub wall_baseline_value: f64,
}

impl Measurement {
    /// A figure that does not vary.
    pub fn exact(unit: &'static str, value: f64, baseline: &'static str, baseline_value: f64) -> Self {
        Self {
            unit,
            value,
            baseline,
            baseline_value,
            spread: 0.0,
            baseline_spread: 0.0,
            wall_value: value,
            wall_baseline_value: baseline_value,
        }
    }

    /// A size, beside its default.
    pub fn setting(value: f64, baseline_value: f64) -> Self {
        Self::exact("MiB", value, "default", baseline_value)
    }
}

/// Adds up the processor time and the wall time that the calling thread spends in some calls.
#[derive(Default)]
pub(super) struct Stopwatch {
    total: [Duration; 2],
    before_lap: [Duration; 2],
    worst_lap: [Duration; 2],
}

impl Stopwatch {
    pub fn time<R>(&mut self, call: impl FnOnce() -> R) -> R {
        let processor = cpu_time::ThreadTime::now();
        let wall = Instant::now();
        let result = call();
        self.total[1] += wall.elapsed();
        // Windows counts a thread's time in steps as long as a frame.
        self.total[0] += if cfg!(windows) { wall.elapsed() } else { processor.elapsed() };
        result
    }

    pub fn lap(&mut self) {
        self.worst_lap = [0, 1].map(|at| self.worst_lap[at].max(self.total[at] - self.before_lap[at]));
        self.before_lap = self.total;
    }

    /// In microseconds.
    pub fn worst_lap(&self) -> [f64; 2] {
        self.worst_lap.map(|time| time.as_secs_f64() * 1e6)
    }

    /// In microseconds for each of `units`.
    pub fn per(&self, units: f64) -> [f64; 2] {
        self.total.map(|time| time.as_secs_f64() * 1e6 / units)
    }
}

/// The medians of the two sides over several rounds in which they take turns, after one round to warm up.
pub(super) fn compare(
    unit: &'static str,
    mut own: impl FnMut() -> Result<[f64; 2]>,
    baseline: &'static str,
    mut other: impl FnMut() -> Result<[f64; 2]>,
) -> Result<Measurement> {
    let started = Instant::now();
    let mut rounds = Vec::new();
    while rounds.len() <= if started.elapsed() < PATIENCE { *ROUNDS.end() } else { *ROUNDS.start() } {
        rounds.push([own()?, other()?].concat());
    }
    let at = |column: usize, share| percentile(&rounds[1..].iter().map(|it| it[column]).collect::<Vec<_>>(), share);
    let [value, wall_value, baseline_value, wall_baseline_value] = [0, 1, 2, 3].map(|column| at(column, 0.5));
    let [spread, baseline_spread] = [0, 2].map(|column| (at(column, 0.75) - at(column, 0.25)) / 2.0);
    Ok(Measurement { unit, value, baseline, baseline_value, spread, baseline_spread, wall_value, wall_baseline_value })
}
