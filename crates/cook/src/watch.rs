//! Cooks again after each save.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use resident_core::error::Result;

use super::inventory::Inventory;
use super::{CookReport, Cooker};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Cooker {
    /// Cooks now, and again whenever the source folder has changed and come to rest, until `each` breaks. A game that
    /// [watches](struct.Config.html#method.watch) the pack follows.
    ///
    /// It lists the folder every 50 ms, or as often as takes a fifth of one core, so it works on every kind of drive.
    pub fn watch<R>(&self, out: impl AsRef<Path>, mut each: impl FnMut(Result<CookReport>) -> ControlFlow<R>) -> R {
        let out = out.as_ref();
        let list = || {
            let inventory = Inventory::take(&self.source, [out, self.cache.folder()]).ok()?;
            Some((inventory.files.into_iter().map(|file| (file.key, file.stamp)).collect::<Vec<_>>(), inventory.links))
        };
        let mut cooked = None;
        let mut last = list();
        loop {
            let started = Instant::now();
            let present = list();
            let took = started.elapsed();
            if present == last && cooked.as_ref() != Some(&present) {
                cooked = Some(present.clone());
                if let ControlFlow::Break(result) = each(self.cook(out)) {
                    return result;
                }
            }
            last = present;
            std::thread::sleep(POLL_INTERVAL.max(4 * took));
        }
    }
}
