//! Coverage against budget, from replays.

use resident::{Bytes, EvictionPolicy, Replay, ReplayReport};

/// For each policy, budgets from a quarter to four times `around`, and those in `also`, the smallest first.
pub fn curves(replay: &Replay, policies: &[EvictionPolicy], around: Bytes, also: &[Bytes]) -> Vec<Vec<ReplayReport>> {
    let unit = if around >= Bytes::mib(16) { Bytes::mib(1) } else { Bytes::kib(16) }.get();
    let scaled =
        [1, 2, 3, 4, 6, 8, 16].map(|quarters| Bytes::new((around.get() / 4 * quarters).next_multiple_of(unit)));
    let mut budgets: Vec<_> = scaled.into_iter().chain(also.iter().copied().filter(|&it| it != Bytes::MAX)).collect();
    budgets.sort();
    budgets.dedup();
    let curve = |&policy: &EvictionPolicy| {
        // Once every level stays, more room changes nothing.
        let mut is_ample = false;
        let reports = budgets.iter().map_while(|&budget| {
            let report = (!is_ample || also.last() >= Some(&budget)).then(|| replay.run(budget, policy))?;
            is_ample = report.fits && report.peak_bytes.get() < budget.get() / 4 * 3;
            Some(report)
        });
        reports.collect()
    };
    policies.iter().map(curve).collect()
}
