//! Opens entries: runs their loaders, answers what those ask for, and tells the decisions the result.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use resident_core::budget::Domain;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{EntryId, Key, Owner};
#[cfg(feature = "cache")]
use resident_core::platform::BoxFuture;
use resident_core::units::Bytes;
use resident_core::{Action, Comparison, Event, Need, Origin, Reason, Shape};
use resident_formats::assets::TextureSettings;
use resident_io::source::Provenance;
use tracing::Instrument as _;

use super::aliases;
use super::entries::Entries;
use super::mailbox::Message;
use super::making::Made;
use super::notifier::News;
use super::quality;
use super::recovery::Recovery;
use super::shared::Shared;
use crate::frame::Contents;
use crate::jobs::{Executor, Fetch, Job, LoadRequest, Opened, Parent};

/// One try at opening an entry, and what that finds out.
pub(super) struct OpenAttempt {
    shared: Weak<Shared>,
    entry: EntryId,
    pub file_len: AtomicU64,
    /// From the source, for the entry and its uploads.
    pub read_bytes: AtomicU64,
    is_streamed: bool,
    pub other_files: Mutex<Vec<Key>>,
    pub uses_device: AtomicBool,
    /// It is a pending revision, with the content that its entry has.
    is_same: AtomicBool,
    pub provenance: OnceLock<Arc<Provenance>>,
    key: Key,
}

fn unwanted() -> Error {
    Error::new(ErrorKind::Cancelled, "it is no longer wanted")
}

/// Fails if the two would hold each other.
fn depend(entries: &mut Entries, parent: EntryId, child: EntryId, need: Need) -> Result<()> {
    if let Some(path) = entries.registry().cycle(parent, child) {
        let keys: Vec<_> = [parent].into_iter().chain(path).map(|id| entries.registry()[id].key.as_str()).collect();
        return Err(Error::new(ErrorKind::Cycle, format!("its dependencies form a cycle: {}", keys.join(" -> "))));
    }
    entries.apply(Action::Depend { parent, child, need });
    Ok(())
}

/// A loader has asked for a part. If that exists, it may be from an older revision, or have been lost with the device.
fn renew_part(entries: &mut Entries, recovery: &mut Recovery, request: &LoadRequest, asker: EntryId) {
    let is_renewal = entries.inspect().reloaded_entry(asker).is_some() || recovery.has_orphans();
    let Some(opener) = request.opener.as_ref().filter(|opener| is_renewal && !opener.stands_alone()) else { return };
    let Some(part) = entries.find(request).filter(|&part| !entries.catalog[part].is_made()) else { return };
    if recovery.adopt(part) {
        entries.catalog[part].request.opener = Some(opener.again());
        entries.apply(Action::Reopen(part));
    } else if entries.registry().need(asker, part).is_none() {
        entries.revise(part, Reason::PartOf(asker), Some(opener.again()));
    }
}

impl Parent for OpenAttempt {
    fn depend(&self, request: LoadRequest, need: Need) -> Result<(Owner, EntryId)> {
        let added = Shared::reach(&self.shared, |engine, shared| {
            engine.entries.registry().get(self.entry)?;
            renew_part(&mut engine.entries, &mut engine.recovery, &request, self.entry);
            let child = engine.entries.request(request, Origin::Dependency(self.entry));
            Some(depend(&mut engine.entries, self.entry, child, need).map(|()| (shared.owner, child)))
        });
        added.flatten().unwrap_or_else(|| Err(unwanted()))
    }

    fn older_textures(&self) -> Vec<(EntryId, TextureSettings)> {
        Shared::reach(&self.shared, |engine, _| aliases::older_textures(&engine.entries, &engine.updates, self.entry))
            .unwrap_or_default()
    }

    fn hold(&self, texture: EntryId) -> bool {
        let is_held = Shared::reach(&self.shared, |engine, _| {
            [self.entry, texture].iter().all(|&id| engine.entries.registry().contains(id))
                && depend(&mut engine.entries, self.entry, texture, Need::Required).is_ok()
        });
        is_held.unwrap_or(false)
    }

    fn reading(&self, file: &Key) {
        let mut files = self.other_files.lock();
        if file.path() == self.key.path() || files.contains(file) {
            return;
        }
        files.push(file.clone());
        drop(files);
        // A mesh reads its buffers only when it is uploaded, long after it was opened.
        Shared::reach(&self.shared, |engine, _| {
            if engine.entries.registry().contains(self.entry) {
                engine.entries.catalog.index_file(self.entry, file);
            }
        });
    }

    fn uses_device(&self) {
        self.uses_device.store(true, Ordering::Relaxed);
    }

    fn measured(&self, file_len: u64) {
        self.file_len.store(file_len, Ordering::Relaxed);
    }

    fn has_read(&self, bytes: u64) {
        self.read_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    fn decodes(&self) {
        Shared::reach(&self.shared, |engine, shared| {
            engine.entries.handle(Event::Decoding(self.entry));
            shared.mailbox.notifier.notify(News::Work);
        });
    }

    fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    #[cfg(feature = "cache")]
    fn spawn_helpers(&self, job: &dyn Fn() -> BoxFuture<'static, ()>) -> Vec<crate::jobs::Task> {
        let spawn = |engine: &mut super::engine::Engine, shared: &Arc<Shared>| {
            let urgency = &engine.entries.catalog.get(self.entry)?.urgency;
            Some((1..shared.executor.workers()).map(|_| shared.executor.spawn(urgency.clone(), job())).collect())
        };
        Shared::reach(&self.shared, spawn).flatten().unwrap_or_default()
    }

    #[cfg(feature = "cache")]
    fn defer(&self, job: BoxFuture<'static, ()>) {
        Shared::reach(&self.shared, |engine, shared| engine.chores.add(shared, job));
    }

    fn served(&self, provenance: &Arc<Provenance>) {
        self.provenance.get_or_init(|| provenance.clone());
    }

    fn ask_for_room(&self, domain: Domain, bytes: Bytes) -> Result<EntryId> {
        let charge = Shared::reach(&self.shared, |engine, shared| {
            engine
                .entries
                .catalog
                .get(self.entry)?
                .opening
                .as_deref()
                .filter(|&present| std::ptr::eq(present, self))?;
            self.uses_device();
            let charge = engine.entries.open_charge(self.key.clone(), domain, bytes, Ok(None));
            engine.entries.apply(Action::Depend { parent: self.entry, child: charge, need: Need::Awaited });
            shared.mailbox.notifier.notify(News::Work);
            Some(charge)
        });
        charge.flatten().ok_or_else(unwanted)
    }

    fn poll_room(&self, charge: EntryId, waker: &Waker) -> Poll<Result<()>> {
        let poll = Shared::reach(&self.shared, |engine, _| engine.waiters.poll_entry(&engine.entries, charge, waker));
        poll.unwrap_or(Poll::Ready(Err(unwanted())))
    }

    fn warn(&self, message: String) {
        Shared::reach(&self.shared, |engine, _| {
            engine.entries.catalog.get_mut(self.entry).map(|record| record.warn(&message))
        });
    }
}

/// Starts the job that runs an entry's loader.
pub(super) fn start(shared: &Arc<Shared>, entries: &mut Entries, contents: &Contents, entry: EntryId) {
    let old = entries.inspect().reloaded_entry(entry);
    let shown = old.filter(|&old| contents.entry(old).is_ok());
    let print = shown.and_then(|old| entries.catalog[old].opened.as_ref()?.print());
    let is_streamed = entries.registry().get(entry).is_some_and(|it| !it.is_whole());
    let record = &mut entries.catalog[entry];
    let file_to_refresh = (old.is_some() && record.request.stands_alone()).then(|| record.request.key.whole());
    let opener = record.request.opener.take().expect("what the host makes is opened at once");
    record.request.opener = Some(opener.again());
    record.opened = None;
    let key = record.request.key.clone();
    let span = tracing::debug_span!("open", %key);
    let opening = Arc::new(OpenAttempt {
        shared: Arc::downgrade(shared),
        entry,
        key,
        file_len: AtomicU64::new(0),
        read_bytes: AtomicU64::new(0),
        is_streamed,
        other_files: Mutex::default(),
        uses_device: AtomicBool::new(false),
        is_same: AtomicBool::new(false),
        provenance: OnceLock::new(),
    });
    record.opening = Some(opening.clone());
    let urgency = record.urgency.clone();
    let context = Job { environment: shared.environment.clone(), parent: opening.clone(), urgency: urgency.clone() };
    let mailbox = shared.mailbox.clone();
    let job = async move {
        let open = async {
            // A pack looks whether it has been cooked again when it is asked for a revision.
            if let Some(file) = &file_to_refresh {
                context.fetch().reads().refresh(file).await?;
            }
            let mut opened = opener.open(context.clone()).await?;
            if let Some(print) = &print {
                opening.is_same.store(opened.is_same_as(print, context.fetch()).await, Ordering::Relaxed);
            }
            Ok(opened)
        };
        let result = Executor::guard(open).await;
        let result = result.map_err(|error| context.environment.reader.seen.judge_content(&opening.key, error));
        mailbox.stamp(&context.environment.timers);
        mailbox.post(Message::Opened(entry, result, Some(opening)));
    };
    entries.catalog.start_job(entry, shared.executor.spawn(urgency, job.instrument(span)));
}

/// Tells the jobs that are opening textures how much of the picture waits for each. Call it after a plan.
pub(super) fn update_pixels(entries: &Entries) {
    if !entries.inspect().is_opening() {
        return;
    }
    let mut sums = BTreeMap::<_, f32>::new();
    for (id, pixels) in entries.inspect().awaited_pixels() {
        *sums.entry(id).or_insert(1.0) += pixels;
    }
    for (id, pixels) in sums {
        entries.catalog[id].urgency.set_pixels(pixels as u32);
    }
}

/// Opens an entry with content that the host has made.
pub(super) fn open_made(shared: &Shared, entries: &mut Entries, id: EntryId, made: Made) {
    for message in made.warnings {
        entries.catalog[id].warn(&message);
    }
    entries.apply(Action::OpenNow(id));
    finish(shared, entries, id, made.opened);
}

/// Takes the result of a job, unless that is from a try for a device that is gone.
pub(super) fn hear_result(
    shared: &Shared,
    entries: &mut Entries,
    id: EntryId,
    result: Result<Opened>,
    attempt: Option<Arc<OpenAttempt>>,
) {
    let address = |opening: &Option<_>| opening.as_ref().map(Arc::as_ptr);
    if entries.registry().contains(id) && address(&entries.catalog[id].opening) == address(&attempt) {
        finish(shared, entries, id, result);
    }
}

fn finish(shared: &Shared, entries: &mut Entries, id: EntryId, result: Result<Opened>) {
    entries.catalog.end_job(id);
    entries.catalog.index_files(id);
    if quality::is_wrongly_lossy(entries, id, result.as_ref().ok()) {
        return entries.apply(Action::Reopen(id));
    }
    let record = &mut entries.catalog[id];
    let is_same = record.opening.as_ref().is_some_and(|it| it.is_same.load(Ordering::Relaxed));
    let opened = match result {
        Ok(opened) if opened.lacks_host_copy() && !is_same => return start_host_copy(shared, entries, id, opened),
        Ok(opened) => opened,
        Err(error) => {
            entries.note_host_bytes(id);
            return entries.handle(Event::Opened(id, Err(error)));
        }
    };
    let is_told = matches!(opened, Opened::Value(_)) && !record.request.stands_alone();
    record.request.opener.take_if(|opener| !opener.stands_alone());
    let shape = record.opened.insert(opened).shape(&shared.environment).filter(|_| !is_same);
    entries.note_host_bytes(id);
    if is_same {
        entries.handle(Event::Compared(id, if is_told { Comparison::SameIfParentIs } else { Comparison::Same }));
    } else {
        entries.note_sampling(id);
    }
    entries.handle(Event::Opened(id, Ok(shape.map(Shape::storage))));
}

/// Makes the copy of something that stays on the host, and then finishes again.
fn start_host_copy(shared: &Shared, entries: &mut Entries, entry: EntryId, opened: Opened) {
    let record = &entries.catalog[entry];
    let environment = shared.environment.clone();
    let mailbox = shared.mailbox.clone();
    let urgency = record.urgency.clone();
    let opening = record.opening.clone();
    let key = record.request.key.clone();
    let job = async move {
        let result = Executor::guard(opened.fetch_required(Fetch::new(&environment, &urgency))).await.map(drop);
        let result = result.map_err(|error| environment.reader.seen.judge_content(&key, error));
        mailbox.post(Message::Opened(entry, result.map(|()| opened), opening));
    };
    let job = shared.executor.spawn(record.urgency.clone(), job);
    entries.catalog.start_job(entry, job);
}
