//! The source as the manager reads it: watched, and with previews on top.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::{fmt, io};

use parking_lot::{Mutex, RwLock};
use resident_core::identity::Key;
use resident_io::source::{AnySource, Chunk, Provenance, Source};
use resident_io::watch::{Changes, Notice};

use super::Resources;
use super::mailbox::{Mailbox, Message};
use super::shared::Shared;
use crate::jobs::Timers;

/// What the reads of a watched file have found since its last change.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Nothing,
    Failure,
    /// With its length.
    Revision(u64, u64),
}

struct Watched {
    seen: Seen,
    /// What reads have lately found. Mirrors take turns with their revisions, which is no change.
    recent: Vec<Seen>,
}

impl Watched {
    const REMEMBERED: usize = 4;

    /// Returns whether the file has changed.
    fn note(&mut self, found: Seen) -> bool {
        let before = std::mem::replace(&mut self.seen, found);
        let is_recent = self.recent.contains(&found);
        if !is_recent {
            self.recent.truncate(Self::REMEMBERED - 1);
            self.recent.insert(0, found);
        }
        match (before, found) {
            (Seen::Nothing, _) => false,
            (Seen::Revision(..), Seen::Revision(..)) => !is_recent,
            _ => before != found,
        }
    }
}

type Files = Arc<Mutex<HashMap<Key, Watched>>>;

pub(super) struct Tracker {
    source: Box<dyn AnySource>,
    watch: Option<(Changes, Files)>,
    /// The newest last, each with its number.
    previews: RwLock<Vec<(Key, u64, Vec<u8>)>>,
}

impl Tracker {
    pub fn new(source: Box<dyn AnySource>, watches: bool, mailbox: &Mailbox, timers: &Arc<Timers>) -> Self {
        let files = Files::default();
        let mailbox = mailbox.clone();
        let timers = timers.clone();
        let seen = files.clone();
        let changes = Changes::new(move |mut notice| {
            if let Notice::Changed(key) | Notice::MayHaveChanged(key) = &notice
                && let Some(file) = seen.lock().get_mut(key)
            {
                if file.seen == Seen::Nothing || matches!(notice, Notice::Changed(_)) {
                    file.seen = Seen::Nothing;
                    notice = Notice::Changed(key.clone());
                } else {
                    file.recent = vec![file.seen];
                }
            }
            mailbox.post(Message::Notice(notice, timers.now()));
        });
        Self { source, watch: watches.then_some((changes, files)), previews: RwLock::default() }
    }

    pub fn watches(&self) -> bool {
        self.watch.is_some()
    }

    fn preview(&self, key: &Key, range: Range<u64>) -> Option<Chunk> {
        let previews = self.previews.read();
        let (_, number, bytes) = previews.iter().rfind(|(file, ..)| file.path() == key.path())?;
        let [start, end] = [range.start.min(range.end), range.end].map(|at| at.min(bytes.len() as u64) as usize);
        let mut chunk = Chunk::new(bytes[start..end].to_vec(), bytes.len() as u64, !number);
        chunk.provenance = Some(Provenance::of("a preview"));
        Some(chunk)
    }
}

impl Source for Tracker {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        if let Some(chunk) = self.preview(key, range.clone()) {
            return Ok(chunk);
        }
        let Some((changes, files)) = &self.watch else { return self.source.read_boxed(key, range).await };
        if !files.lock().contains_key(key) {
            self.source.watch_file(key, changes);
            files.lock().entry(key.clone()).or_insert(Watched { seen: Seen::Nothing, recent: Vec::new() });
        }
        let result = self.source.read_boxed(key, range).await;
        let found = match &result {
            Ok(chunk) => Seen::Revision(chunk.revision, chunk.file_len),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Seen::Failure,
            // That says nothing about the file, unless it is all that is known.
            Err(_) if files.lock().get(key).is_some_and(|it| it.seen == Seen::Nothing) => Seen::Failure,
            Err(_) => return result,
        };
        let has_changed = files.lock().get_mut(key).is_some_and(|file| file.note(found));
        if has_changed {
            changes.changed(key);
        }
        result
    }
}

/// Other content for a file, which only one manager sees. Dropping it brings the file's own back.
#[must_use = "dropping a preview discards it"]
pub struct Preview {
    file: Key,
    number: u64,
    shared: Weak<Shared>,
}

impl Resources {
    /// Shows `bytes` in place of the key's file, as an editor would before it saves. All that is made from that file is
    /// [reloaded](Self::reload), now and when the preview is dropped. Of several for one file, the newest counts.
    ///
    /// The bytes are not charged to the budget.
    pub fn preview(&self, key: impl Into<Key>, bytes: impl Into<Vec<u8>>) -> Preview {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let file = key.into().whole();
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let bytes = bytes.into();
        self.shared.tracker.previews.write().push((file.clone(), number, bytes));
        self.reload(file.clone());
        Preview { file, number, shared: Arc::downgrade(&self.shared) }
    }
}

impl Drop for Preview {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.tracker.previews.write().retain(|&(_, number, _)| number != self.number);
            shared.mailbox.post(Message::Reload(self.file.clone()));
        }
    }
}

impl fmt::Debug for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Preview").field(&self.file).finish()
    }
}
