//! What a flight's coverage is due to, and what would raise it.

use resident::{Bytes, EvictionPolicy, Replay, ReplayReport, Shortfall};

use super::Sample;

/// What counts as a good picture, unless `--min-coverage` says.
const GOOD: f64 = 0.99;

/// What other budgets would do, by replays.
pub struct Forecast {
    pub aim: f64,
    /// For each policy, the smallest budget first.
    pub curves: Vec<Vec<ReplayReport>>,
    /// The mean coverage without a budget.
    best: f64,
    /// The smallest budget that reaches the aim.
    enough: Option<Bytes>,
}

fn mean(samples: &[Sample], of: impl Fn(&Sample) -> f32) -> f64 {
    samples.iter().map(|it| f64::from(of(it))).sum::<f64>() / samples.len() as f64
}

pub fn mean_coverage(samples: &[Sample]) -> f64 {
    mean(samples, |it| it.coverage[0].ratio())
}

fn rounded_up(bytes: u64) -> Bytes {
    Bytes::new(bytes.next_multiple_of(if bytes >= Bytes::mib(8).get() { Bytes::mib(1) } else { Bytes::kib(16) }.get()))
}

/// The largest reason for a shortfall that is not the budget, and its remedy.
fn other_cause(samples: &[Sample]) -> (&'static str, &'static str) {
    let share = |&reason: &Shortfall| mean(samples, |it| it.coverage[0].share(reason));
    let others = Shortfall::ALL.iter().filter(|&&it| it != Shortfall::Budget && share(&it) > 0.0);
    match others.max_by(|a, b| share(a).total_cmp(&share(b))) {
        Some(Shortfall::Failed) => ("assets have failed", "Mend the files that are listed below"),
        Some(Shortfall::Decoding) => {
            ("levels are decoded too late", "Cook a pack, or fly again now that the cache has the levels")
        }
        Some(Shortfall::Upload) => ("levels are uploaded too late", "Raise the upload allowance"),
        _ => (
            "levels are read too late",
            "Use faster storage, cook loose files into a pack, or let the first view load before it is shown (--warm)",
        ),
    }
}

impl Forecast {
    /// The curves have budgets from a quarter to four times `around`, those in `also`, and the one that would do.
    pub fn new(replay: &Replay, policies: &[EvictionPolicy], around: Bytes, also: &[Bytes], aim: Option<f64>) -> Self {
        let aim = aim.unwrap_or(GOOD);
        let enough = replay.smallest_budget(policies[0], aim).map(|it| rounded_up(it.budget.get()));
        let also: Vec<_> = also.iter().copied().chain(enough).filter(|&it| it != Bytes::MAX).collect();
        let scaled = [1, 2, 3, 4, 6, 8, 16].map(|quarters| rounded_up(around.get() / 4 * quarters));
        let mut budgets: Vec<_> = scaled.into_iter().chain(also.iter().copied()).collect();
        budgets.sort();
        budgets.dedup();
        let curve = |&policy: &EvictionPolicy| {
            // Once every level stays, more room changes nothing.
            let mut is_ample = false;
            let reports = budgets.iter().filter_map(|&budget| {
                let report = (!is_ample || also.contains(&budget)).then(|| replay.run(budget, policy))?;
                is_ample = report.fits && report.peak_bytes.get() < budget.get() / 4 * 3;
                Some(report)
            });
            reports.collect()
        };
        Self {
            aim,
            curves: policies.iter().map(curve).collect(),
            best: replay.run(Bytes::MAX, policies[0]).coverage_mean,
            enough,
        }
    }

    /// Puts what was measured in the place of what a replay says of the same budget. For smaller budgets, the covered share is scaled
    /// by as much as the replay was off, and for larger ones the share that is not. Returns what the replay had said.
    pub fn anchor(&mut self, budget: Bytes, samples: &[Sample]) -> Option<f64> {
        let measured = mean_coverage(samples);
        let predicted = self.curves[0].iter().find(|it| it.budget == budget)?.coverage_mean;
        let scaled = |share: f64, replayed: f64, own: f64| if replayed < own { share * replayed / own } else { share };
        let with_more_room = |replayed: f64| 1.0 - scaled(1.0 - measured, 1.0 - replayed, 1.0 - predicted);
        self.best = with_more_room(self.best);
        for ReplayReport { budget: other, coverage_mean: mean, .. } in &mut self.curves[0] {
            *mean = if *other < budget { scaled(measured, *mean, predicted) } else { with_more_room(*mean) };
        }
        let will_do =
            |it: &&ReplayReport| it.fits && it.coverage_mean >= self.aim && it.geometry_coverage_mean >= self.aim;
        self.enough = self.curves[0].iter().find(will_do).map(|it| it.budget);
        Some(predicted)
    }

    /// Whether all is well, and some sentences on that.
    pub fn verdict(&self, budget: Bytes, samples: &[Sample], has_failures: bool) -> (bool, String) {
        let Self { aim, best, .. } = *self;
        let coverage = mean_coverage(samples);
        let room = if budget == Bytes::MAX { "without a budget".into() } else { format!("in {budget}") };
        let start = format!("Mean coverage is {coverage:.4} {room}");
        if coverage >= aim {
            let next = match self.enough.filter(|&enough| enough < budget) {
                _ if has_failures => " But some assets have failed: mend the files that are listed below.".into(),
                Some(enough) => format!(" A budget of {enough} would do as well."),
                None => String::new(),
            };
            return (!has_failures, format!("{start}, which meets {aim}.{next}"));
        }
        let (other, remedy) = other_cause(samples);
        let is_budget = best - coverage > 1.0 - best;
        let enough = self.enough.filter(|&enough| enough > budget);
        let cause = if is_budget || enough.is_some() { "the budget is too small" } else { other };
        let nearly_best =
            self.curves[0].iter().find(|it| it.budget > budget && it.fits && it.coverage_mean >= best - 0.01);
        let next = match (enough, nearly_best.filter(|it| it.coverage_mean > coverage + 0.01)) {
            (Some(enough), _) => format!("Raise it to {enough}, which would reach {aim}."),
            (None, Some(ReplayReport { budget, coverage_mean, .. })) => {
                format!("{budget} would give {coverage_mean:.4}. No budget reaches {aim}, since {other}. {remedy}.")
            }
            (None, None) => format!("No budget reaches {aim}: the best is {best:.4}. {remedy}."),
        };
        (false, format!("{start}, below {aim}, mostly because {cause}. {next}"))
    }
}
