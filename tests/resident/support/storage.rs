//! Files in memory, behind storage that has outages and mirrors.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use resident::{Changes, Chunk, Key, Memory, Source};

pub const PORTAL: &str = "<!DOCTYPE html><html><body>Sign in to use this network</body></html>";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    Error(io::ErrorKind),
    /// No read is answered.
    Silence,
    /// Every file is the page of a captive portal.
    Portal,
}

#[derive(Default)]
pub struct Conditions {
    pub outage: Option<Outage>,
    /// The outage is only of the files whose names end so.
    pub suffix: &'static str,
    /// Reads go to so many more servers in turn, each of which numbers revisions in its own way.
    pub mirrors: u64,
    pub reads: u64,
}

/// Putting a file again gives it a new revision, as a deploy does.
#[derive(Clone, Default)]
pub struct Storage {
    pub files: Memory,
    conditions: Arc<Mutex<Conditions>>,
}

impl Storage {
    pub fn conditions(&self) -> MutexGuard<'_, Conditions> {
        self.conditions.lock()
    }
}

impl Source for Storage {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let (outage, mirror) = {
            let mut it = self.conditions();
            it.reads += 1;
            (it.outage.filter(|_| key.path().ends_with(it.suffix)), it.reads % (it.mirrors + 1))
        };
        match outage {
            Some(Outage::Error(kind)) => Err(kind.into()),
            Some(Outage::Silence) => std::future::pending().await,
            Some(Outage::Portal) => {
                let [start, end] = [range.start, range.end].map(|at| at.min(PORTAL.len() as u64) as usize);
                Ok(Chunk::new(PORTAL[start..end].into(), PORTAL.len() as u64, u64::MAX))
            }
            None => {
                let chunk = self.files.read(key, range).await?;
                Ok(Chunk::new(chunk.bytes().into(), chunk.file_len(), chunk.revision() + (mirror << 32)))
            }
        }
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        self.files.watch(key, changes);
    }
}
