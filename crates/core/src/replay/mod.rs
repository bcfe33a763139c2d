//! Runs the decisions again on a recording, without a GPU, under another budget or policy.

mod moment;
mod play;
mod record;
mod script;
mod sighting;
mod source;
mod tiles;

use std::fmt;
use std::time::Duration;

pub use self::moment::ReplayFrame;
use self::play::{Futures, Player};
pub use self::record::Recorder;
pub use self::script::LevelFacts;
use self::script::{Line, Setup};
use self::source::Speed;
use crate::budget::Padding;
use crate::error::{Error, Result};
use crate::planner::EvictionPolicy;
use crate::units::Bytes;

/// A recorded run that can be played under any budget and policy. [`Trace::replay`](struct.Trace.html#method.replay) makes one.
///
/// The decisions are the manager's own. The source is a latency and a throughput, fitted to the recording.
pub struct Replay {
    setup: Setup,
    lines: Vec<Line>,
    speed: Speed,
}

/// What a [`Replay`] predicts.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ReplayReport {
    /// That it was played with.
    #[serde(serialize_with = "by_name")]
    pub policy: EvictionPolicy,
    /// That it was played under.
    #[serde(rename = "budget_bytes")]
    pub budget: Bytes,
    /// Whether no asset was refused.
    pub fits: bool,
    /// Those that are not part of a [loading screen](struct.Resources.html#method.mark_loading).
    pub frames: u64,
    /// The mean of their coverage.
    pub coverage_mean: f64,
    /// The mean of their [missing levels](crate::Coverage::missing_levels).
    pub missing_levels_mean: f64,
    /// The mean of their coverage of levels of detail.
    pub geometry_coverage_mean: f64,
    /// The most that was charged on the GPU.
    pub peak_bytes: Bytes,
    /// From the source.
    pub read_bytes: Bytes,
    /// Levels that were fetched again.
    pub reloads: u64,
    /// How often an asset came to be visible without the level that it needed.
    pub missed_deadlines: u64,
    /// What was read ahead for levels that were never visible.
    pub unused_bytes: Bytes,
}

fn by_name<S: serde::Serializer>(policy: &EvictionPolicy, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(policy)
}

impl Replay {
    /// From the lines of a trace that have no key.
    #[doc(hidden)]
    pub fn parse(text: &[String]) -> Result<Self> {
        let damaged = |at: usize, cause: &dyn fmt::Display| {
            Error::invalid(format!("record {} of its replay is damaged: {cause}", at + 1))
        };
        let first = text.first().and_then(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        match first.and_then(|line| line["setup"]["version"].as_u64()) {
            None => {
                return Err(Error::invalid(
                    "it has only the order of first use. Record one with `resident fly --trace`",
                ));
            }
            Some(version) if version > Setup::VERSION.into() => {
                let cause =
                    format!("its replay is of version {version}, and this program reads up to {}", Setup::VERSION);
                return Err(Error::unsupported(cause));
            }
            Some(_) => {}
        }
        let lines =
            text.iter().enumerate().map(|(at, line)| serde_json::from_str(line).map_err(|error| damaged(at, &error)));
        let lines = lines.collect::<Result<Vec<Line>>>()?;
        let Line::Setup(setup) = &lines[0] else { unreachable!("it has a version") };
        let is_sound = |line: &Line| match line {
            Line::Setup(setup) => setup.is_sound(),
            Line::Asset { form, .. } => form.is_sound(setup),
            Line::Reading { counts, .. } => counts.is_sorted_by(|a, b| a.0 < b.0) && counts.iter().all(|it| it.1 > 0),
            _ => true,
        };
        if let Some(at) = lines.iter().position(|line| !is_sound(line)) {
            return Err(damaged(at, &"its numbers are impossible"));
        }
        if !matches!(lines.last(), Some(Line::Read { .. })) {
            return Err(Error::invalid("it is cut short"));
        }
        let sample =
            |line: &Line| if let Line::Fill { start, bytes, end } = *line { Some((start, bytes, end)) } else { None };
        Ok(Self { speed: Speed::fit(lines.iter().filter_map(sample).collect()), setup: setup.clone(), lines })
    }

    /// The device budget that the recording began with.
    pub fn budget(&self) -> Bytes {
        Bytes::new(self.setup.budget)
    }

    /// Its policy.
    pub fn policy(&self) -> EvictionPolicy {
        self.setup.policy.parse().unwrap_or_default()
    }

    /// The time from asking for a level to having it, apart from its bytes.
    pub fn latency(&self) -> Duration {
        Duration::from_micros(self.speed.latency as u64)
    }

    /// The bytes that arrive in a second.
    pub fn throughput(&self) -> Bytes {
        Bytes::new((1e6 / self.speed.time_per_byte) as u64)
    }

    /// Replaces the latency, to see what another source would do.
    pub fn set_latency(&mut self, latency: Duration) {
        self.speed.latency = latency.as_micros() as f64;
    }

    /// Replaces the throughput, to see what another source would do.
    pub fn set_throughput(&mut self, bytes_per_second: Bytes) {
        self.speed.time_per_byte = 1e6 / bytes_per_second.get().max(1) as f64;
    }

    /// Charges as another kind of driver would, to see what budget that needs. The host's own charges stay as they were.
    ///
    /// # Errors
    /// If the trace is too old to say. The replay is then as it was.
    pub fn set_padding(&mut self, padding: Padding) -> Result<()> {
        let lacking = || Error::unsupported(format!("it does not say what {padding} would charge. Record it again"));
        let [fixed, granule, extra] = *self.setup.paddings.get(&padding.to_string()).ok_or_else(lacking)?;
        let setup = Setup { fixed, granule, extra, ..self.setup.clone() };
        let forms = self
            .lines
            .iter_mut()
            .filter_map(|line| if let Line::Asset { form, .. } = line { Some(form) } else { None });
        let forms: Vec<_> = forms.collect();
        let padded = forms.iter().map(|form| form.padded(padding).filter(|it| it.is_sound(&setup)));
        let padded: Vec<_> = padded.collect::<Option<_>>().filter(|_| setup.is_sound()).ok_or_else(lacking)?;
        for (form, padded) in forms.into_iter().zip(padded) {
            *form = padded;
        }
        self.setup = setup;
        Ok(())
    }

    /// Plays it. The same arguments give the same report.
    pub fn run(&self, budget: Bytes, policy: EvictionPolicy) -> ReplayReport {
        self.watch(budget, policy, |_| {})
    }

    /// Plays it, with a call for each frame that counts.
    pub fn watch(&self, budget: Bytes, policy: EvictionPolicy, mut each: impl FnMut(ReplayFrame<'_>)) -> ReplayReport {
        let mut futures = Futures::new();
        if policy == EvictionPolicy::Offline {
            futures = Player::new(self, budget, policy, &Futures::new()).play(&self.lines, &mut |_| {}).1;
        }
        Player::new(self, budget, policy, &futures).play(&self.lines, &mut each).0
    }

    /// The smallest budget, to within a fiftieth, under which all assets fit and both mean coverages are at least
    /// `coverage`. `None` if the source is too slow for that under any.
    pub fn smallest_budget(&self, policy: EvictionPolicy, coverage: f64) -> Option<ReplayReport> {
        let suffices = |it: &ReplayReport| it.fits && it.coverage_mean.min(it.geometry_coverage_mean) >= coverage;
        let ample = Some(self.run(Bytes::MAX, policy)).filter(suffices)?;
        let mut low = 0;
        let mut best = Some(self.run(ample.peak_bytes + ample.peak_bytes, policy)).filter(suffices)?;
        while best.budget.get() - low > (best.budget.get() / 50).max(1 << 10) {
            let middle = Bytes::new((low + best.budget.get()) / 2).printable_ceiling();
            match self.run(middle, policy) {
                _ if middle >= best.budget => break,
                report if suffices(&report) => best = report,
                _ => low = middle.get(),
            }
        }
        Some(best)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("budget", &self.budget())
            .field("records", &self.lines.len())
            .finish_non_exhaustive()
    }
}
