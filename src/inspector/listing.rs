//! Which assets the table has, and in which order. A long list is gathered and sorted over several frames.

use std::cmp::Ordering;

use resident::{AssetSummary, Handle, Resources, State};

/// The most rows that one frame gathers, or merges.
const GATHERED: usize = 2048;
const MERGED: usize = 16_384;
/// How long an order stands, in seconds, so that a row can be hit before it moves.
const REST: f64 = 1.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Column {
    Key,
    State,
    #[default]
    Device,
    Host,
    Spare,
    Level,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Query {
    /// Words that the key, the type or the state must have.
    pub filter: String,
    pub column: Column,
    /// Without it, names go up, and the rest down from the largest or the worst.
    pub is_reversed: bool,
}

pub(super) fn state_name(asset: &AssetSummary) -> &'static str {
    match asset.state {
        State::Failed(_) => "failed",
        State::Ready if asset.missing_levels() > 0 => "coarse",
        State::Ready => "ready",
        _ => "loading",
    }
}

struct Row {
    rank: u64,
    key: resident::Key,
    handle: Handle<()>,
}

impl Query {
    fn row(&self, asset: AssetSummary) -> Row {
        let rank = match self.column {
            Column::Key => 0,
            Column::State => {
                ["ready", "coarse", "loading"].iter().take_while(|&&it| it != state_name(&asset)).count() as u64
            }
            Column::Device => asset.device_bytes.get(),
            Column::Host => asset.host_bytes.get(),
            Column::Spare => asset.spare_bytes.get(),
            Column::Level => u64::from(asset.missing_levels()) << 32 | u64::from(asset.pixels as u32),
        };
        Row { rank, key: asset.key, handle: asset.handle }
    }

    fn order(&self, a: &Row, b: &Row) -> Ordering {
        let order = b.rank.cmp(&a.rank).then_with(|| a.key.cmp(&b.key));
        if self.is_reversed { order.reverse() } else { order }
    }
}

/// One pass over all assets.
struct Sweep {
    query: Query,
    waiting: Vec<Handle<()>>,
    /// Each is sorted, with its first row last.
    runs: Vec<Vec<Row>>,
    merged: Vec<Handle<()>>,
}

impl Sweep {
    /// Returns whether it is done.
    fn advance(&mut self, resources: &Resources) -> bool {
        let Self { query, waiting, runs, merged } = self;
        if !waiting.is_empty() {
            let words: Vec<_> = query.filter.split_whitespace().map(str::to_lowercase).collect();
            let matches = |it: &AssetSummary| {
                let text = || format!("{} {} {}", it.key.as_str(), it.asset_type, state_name(it)).to_lowercase();
                words.is_empty() || Some(text()).is_some_and(|text| words.iter().all(|word| text.contains(word)))
            };
            let part = resources.summaries(&waiting.split_off(waiting.len().saturating_sub(GATHERED)));
            let mut run: Vec<_> = part.into_iter().filter(matches).map(|asset| query.row(asset)).collect();
            run.sort_unstable_by(|a, b| query.order(b, a));
            runs.extend((!run.is_empty()).then_some(run));
            if !waiting.is_empty() {
                return false;
            }
            runs.sort_unstable_by(|a, b| query.order(&b[b.len() - 1], &a[a.len() - 1]));
        }
        // The runs stay in the order of their first rows, with the very first last.
        for _ in 0..MERGED {
            let Some(mut run) = runs.pop() else { break };
            merged.extend(run.pop().map(|row| row.handle));
            if let Some(first) = run.last() {
                runs.insert(runs.partition_point(|other| query.order(&other[other.len() - 1], first).is_gt()), run);
            }
        }
        runs.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub rows: Vec<Handle<()>>,
    /// What they are the answer to, and since when.
    answered: Option<(Query, f64)>,
    sweep: Option<Sweep>,
}

impl Listing {
    /// Does one frame's share of the work. Returns whether there is more.
    pub fn update(&mut self, resources: &Resources, query: &Query, time: f64) -> bool {
        self.sweep.take_if(|sweep| sweep.query != *query);
        if self.sweep.is_none()
            && self.answered.as_ref().is_none_or(|(old, since)| old != query || time - since >= REST)
        {
            self.sweep =
                Some(Sweep { query: query.clone(), waiting: resources.assets(), runs: Vec::new(), merged: Vec::new() });
        }
        if let Some(sweep) = self.sweep.take_if(|sweep| sweep.advance(resources)) {
            self.rows = sweep.merged;
            self.answered = Some((sweep.query, time));
        }
        self.sweep.is_some()
    }
}
