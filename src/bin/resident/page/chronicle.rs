//! What is kept of a flight, real or replayed, for its page.

use std::collections::HashMap;

use resident::{AssetSummary, Bytes, Coverage, Key, View};

/// So many dips of coverage are shown, each at least this many seconds from the others.
const DIPS: usize = 4;
const APART: f64 = 2.0;
/// A frame takes the place of another only if it is this much worse, since each costs screenshots.
const MARGIN: f32 = 0.02;

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    /// Of textures, and of geometry.
    pub coverage: [Coverage; 2],
    pub charged: Bytes,
    /// The part of that which is not textures.
    pub geometry: Bytes,
    /// So far.
    pub read: Bytes,
    pub update_ms: Option<f64>,
}

impl Sample {
    pub fn worse(&self) -> Coverage {
        self.coverage[usize::from(self.coverage[1].ratio() < self.coverage[0].ratio())]
    }
}

/// The worst frame of a dip.
pub struct Dip {
    pub frame: usize,
    pub sample: Sample,
    pub view: Option<View>,
    /// Those that lack most come first.
    pub assets: Vec<AssetSummary>,
    /// The picture, and its shortfall.
    pub shots: Vec<image::RgbaImage>,
}

#[derive(Default)]
pub struct Totals {
    pub asset_type: String,
    pub peak: Bytes,
    /// Summed over the censuses.
    pub spare: u64,
}

#[derive(Default)]
pub struct Chronicle {
    pub samples: Vec<Sample>,
    pub dips: Vec<Dip>,
    pub totals_by_key: HashMap<Key, Totals>,
    pub censuses: u64,
    next_census: f64,
}

impl Chronicle {
    /// Returns the dip if this frame is now the worst of one, so that it can be given its shots.
    pub fn frame(
        &mut self,
        sample: Sample,
        view: Option<View>,
        mut assets: impl FnMut() -> Vec<AssetSummary>,
    ) -> Option<&mut Dip> {
        self.samples.push(sample);
        if sample.seconds >= self.next_census {
            let all = assets();
            self.next_census = sample.seconds + (all.len() as f64 / 5000.0).max(0.25);
            self.take_census(all);
        }

        let ratio = |at: usize| self.dips[at].sample.worse().ratio();
        let same = self.dips.iter().position(|dip| sample.seconds - dip.sample.seconds < APART);
        let mildest = (0..self.dips.len()).max_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));
        let rival = same.or(mildest.filter(|_| self.dips.len() == DIPS));
        if sample.worse().ratio() >= rival.map_or(0.999, |at| ratio(at) - MARGIN) {
            return None;
        }
        if let Some(at) = rival {
            drop(self.dips.remove(at));
        }
        let mut assets = assets();
        let blame = |it: &AssetSummary| it.pixels * it.missing_levels().min(4) as f32;
        assets.sort_by(|a, b| blame(b).total_cmp(&blame(a)).then_with(|| a.key.cmp(&b.key)));
        self.dips.push(Dip { frame: self.samples.len() - 1, sample, view, assets, shots: Vec::new() });
        self.dips.last_mut()
    }

    pub fn take_census(&mut self, assets: Vec<AssetSummary>) {
        self.censuses += 1;
        for asset in assets.into_iter().filter(|asset| asset.device_bytes > Bytes::ZERO) {
            let totals = self.totals_by_key.entry(asset.key).or_default();
            totals.asset_type = asset.asset_type;
            totals.peak = totals.peak.max(asset.device_bytes);
            totals.spare += asset.spare_bytes.get();
        }
    }
}
