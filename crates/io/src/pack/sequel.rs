//! Follows a pack that is cooked again while it is in use. Files that are the same in the new one keep their revisions.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use resident_core::identity::Key;

use super::Pack;
use super::file::PackFile;
use super::root::{HEADER_BYTES, Header};
use crate::source::Chunk;
use crate::watch::{Changes, Notice};

type Listeners = Arc<Mutex<HashMap<Key, Vec<Changes>>>>;

#[derive(Default)]
pub(super) struct Sequel {
    newest: Mutex<Option<Arc<Pack>>>,
    listeners: OnceLock<Listeners>,
}

impl Sequel {
    pub fn watch(&self, file: &PackFile, key: &Key, changes: &Changes) {
        let mut is_first = false;
        let listeners = self.listeners.get_or_init(|| (is_first = true, Listeners::default()).1);
        changes.join(listeners.lock().entry(key.clone()).or_default());
        let listeners = Arc::downgrade(listeners);
        let pass_on = move |notice| {
            let all = listeners.upgrade().map(|all| all.lock().clone()).unwrap_or_default();
            for (key, listener) in all.iter().flat_map(|(key, own)| own.iter().map(move |it| (key, it))) {
                match &notice {
                    Notice::Warning(message) => listener.warn(message),
                    _ => listener.may_have_changed(key),
                }
            }
        };
        if is_first {
            file.source.watch_file(&file.key, &Changes::new(pass_on));
        }
    }
}

impl Pack {
    /// A read of no bytes asks for the revision, so it looks at the file first.
    pub(super) async fn read_newest(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let newest = self.sequel.newest.lock().clone();
        let known = newest.as_deref().unwrap_or(self);
        if range != (0..0) {
            match known.read_own(key, range.clone()).await {
                Err(error) if error.kind() == io::ErrorKind::InvalidData && known.file.has_changed() => {}
                result => return result,
            }
        }
        let failed = |error| self.file.failed(error);
        let source = self.file.source.clone();
        let name = self.file.key.clone();
        // A source that keeps what it has read then looks again.
        self.file.read_some(0..0).await?;
        let head = self.file.read_some(0..HEADER_BYTES).await?;
        if Header::parse(&head.bytes, head.file_len).map_err(failed)?.root_hash == known.info().identity {
            return known.read_own(key, range).await;
        }
        let mut pack = Self::open_file(source, name).await.map_err(failed)?;
        pack.is_coarse_only |= self.is_coarse_only && !self.info().is_coarse_only;
        pack.payload.plan.get_mut().window = self.payload.plan.lock().window;
        let pack = self.sequel.newest.lock().insert(Arc::new(pack)).clone();
        pack.read_own(key, range).await
    }
}
