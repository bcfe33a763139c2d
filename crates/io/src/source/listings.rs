//! The names in folders, kept so that a search for a look-alike does not list its folder each time.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{fmt, fs, io};

use parking_lot::Mutex;
use resident_core::identity::folded;

#[derive(Default)]
pub(super) struct Listings(Mutex<HashMap<PathBuf, Listing>>);

struct Listing {
    modified: SystemTime,
    /// Until then, the folder may change again and keep its time.
    settles: Instant,
    taken: Instant,
    by_folded_name: HashMap<String, Vec<OsString>>,
}

/// How coarse the clock of a file system may be, to judge by one of its times. FAT's counts in steps of two seconds.
fn tick(time: SystemTime) -> Duration {
    let is_whole = time.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos() == 0;
    Duration::from_millis(if is_whole { 2000 } else { 20 })
}

impl Listings {
    /// The names in `folder` that are spelled nearly like `name`. `modified` is the folder's present time.
    pub fn alike(&self, folder: &Path, modified: SystemTime, name: &std::ffi::OsStr) -> io::Result<Vec<OsString>> {
        let mut listings = self.0.lock();
        let known = listings.get(folder).filter(|listing| listing.modified == modified);
        if known.is_none_or(|listing| listing.taken < listing.settles) {
            let taken = Instant::now();
            let settles = known.map_or(taken + tick(modified), |listing| listing.settles);
            let mut by_folded_name = HashMap::<_, Vec<_>>::new();
            for entry in fs::read_dir(folder)?.flatten() {
                by_folded_name.entry(folded(&entry.file_name())).or_default().push(entry.file_name());
            }
            listings.insert(folder.into(), Listing { modified, settles, taken, by_folded_name });
        }
        Ok(listings[folder].by_folded_name.get(&folded(name)).cloned().unwrap_or_default())
    }
}

impl fmt::Debug for Listings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listings").finish_non_exhaustive()
    }
}
