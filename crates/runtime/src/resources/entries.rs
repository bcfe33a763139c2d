//! The assets that there are: each is an entry of the decisions, and a record of what its jobs need.
//!
//! Both have one id. A record outlives its entry until the command that removes it is carried out, and the id is not given out
//! again before that.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use resident_core::budget::{Charge, Domain};
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{EntryId, Key};
use resident_core::priority::Priority;
use resident_core::units::Bytes;
use resident_core::{
    Action, Event, Fact, Inspect, Interest, Origin, Reason, Registry, Residency, Sampling, Shape, State,
};

use super::DropGuard;
use super::catalog::Catalog;
use super::mailbox::Release;
use super::notifier::News;
use super::requests::Terms;
use super::shared::Shared;
use crate::jobs::{LoadRequest, Open, Opened};

pub(super) struct Entries {
    pub residency: Residency,
    pub catalog: Catalog,
    /// The requests that have found their asset, and those that have started a load.
    hits: u64,
    misses: u64,
}

impl Entries {
    pub fn new(residency: Residency) -> Self {
        Self { residency, catalog: Catalog::default(), hits: 0, misses: 0 }
    }

    pub fn apply(&mut self, action: Action) {
        self.residency.apply(action);
    }

    pub fn handle(&mut self, event: Event) {
        self.residency.handle(event);
    }

    pub fn registry(&self) -> &Registry {
        self.residency.registry()
    }

    pub fn inspect(&self) -> Inspect<'_> {
        self.residency.inspect()
    }

    pub fn hits_and_misses(&self) -> [u64; 2] {
        [self.hits, self.misses]
    }

    /// The entry of an earlier request for the same asset, or one that was made under its key.
    pub fn find(&self, request: &LoadRequest) -> Option<EntryId> {
        self.catalog.find(request, |id| self.registry().contains(id))
    }

    /// A new entry that no request finds. The caller must hold it at once.
    pub fn create_unlisted(&mut self, request: LoadRequest, origin: Origin) -> EntryId {
        let id = self.residency.create(request.key.clone(), self.catalog.kind_of(&request), origin);
        self.catalog.insert(id, request);
        self.catalog[id].urgency.set(self.registry()[id].priority);
        id
    }

    /// The entry for a request, which the caller must hold at once.
    pub fn request(&mut self, request: LoadRequest, origin: Origin) -> EntryId {
        let Some(id) = self.find(&request) else {
            self.misses += 1;
            let id = self.create_unlisted(request, origin);
            self.catalog.list(id);
            return id;
        };
        self.hits += 1;
        // A part that is asked for by its own key may outlive its file's other assets.
        let record = &mut self.catalog[id];
        if request.stands_alone() && !record.request.stands_alone() && !record.is_made() {
            record.request.opener = request.opener;
            self.catalog.index_files(id);
        }
        id
    }

    /// Finds or adds the entry, holds it, and starts it if its turn has come. The caller ends the hold.
    pub fn hold(&mut self, shared: &Shared, request: LoadRequest, terms: Terms) -> EntryId {
        #[cfg(feature = "manifest")]
        let terms = Terms { priority: terms.priority.or_else(|| shared.listing.priority(&request.key)), ..terms };
        let priority = terms.priority.unwrap_or_default();
        self.start(shared, request, priority, |this, id| {
            this.apply(Action::Hold(id, terms.interest));
            this.apply(Action::Raise(id, priority));
            if let Some(time) = terms.deadline {
                this.apply(Action::SetDeadline(id, time));
            }
        })
    }

    pub fn prefetch(&mut self, shared: &Shared, request: LoadRequest, interest: Interest) -> EntryId {
        self.start(shared, request, Priority::Prefetch, |this, id| this.apply(Action::Prefetch(id, interest)))
    }

    fn start(
        &mut self,
        shared: &Shared,
        request: LoadRequest,
        priority: Priority,
        hold: impl FnOnce(&mut Self, EntryId),
    ) -> EntryId {
        self.handle(Event::Time(shared.environment.timers.now()));
        let id = self.request(request, Origin::Request(priority));
        let had_news = self.inspect().has_news();
        hold(self, id);
        // A new entry is news as soon as it is requested, and wakes the host when it has been opened.
        let is_refused = self.registry().error(id).is_some_and(|it| it.kind() == ErrorKind::QueueFull);
        if (!had_news && self.inspect().has_news()) || is_refused {
            shared.mailbox.notifier.notify(News::Work);
        }
        self.apply(Action::StartOpens);
        id
    }

    /// A new entry that is held, and that requests for its key find, for as long as the guard lives.
    pub fn take_key(&mut self, shared: &Shared, request: LoadRequest) -> (EntryId, Arc<DropGuard>) {
        if let Some(old) = self.catalog.find_made(&request) {
            self.catalog[old].maker = Weak::new();
        }
        let id = self.create_unlisted(request, Origin::Made);
        self.catalog.list(id);
        self.apply(Action::Hold(id, Interest::Streamed));
        let guard = Arc::new(shared.mailbox.release_on_drop(Release::Asset(id, Interest::Streamed)));
        self.catalog[id].maker = Arc::downgrade(&guard);
        (id, guard)
    }

    /// Fails a reservation that has not been published.
    pub fn roll_back(&mut self, id: EntryId) {
        if self.registry().is_reserved(id) && self.catalog[id].opened.is_none() {
            self.catalog[id].maker = Weak::new();
            self.apply(Action::GiveUp(id, Error::new(ErrorKind::Cancelled, "it was reserved, and never published")));
        }
    }

    /// An entry for some memory of the host's, which the caller must hold at once. `at_once` is the answer in a host domain.
    pub fn open_charge(&mut self, key: Key, domain: Domain, bytes: Bytes, at_once: Result<Option<Charge>>) -> EntryId {
        let id = self.create_unlisted(LoadRequest::made::<super::Charge>(key, 0), Origin::Made);
        self.apply(Action::OpenNow(id));
        let storage = at_once.as_ref().map(|_| Some(Shape::Charge(domain, bytes).storage()));
        self.handle(Event::Opened(id, storage.map_err(Clone::clone)));
        if let Ok(charge) = at_once {
            self.apply(charge.map_or(Action::UploadNow(id), |charge| Action::Grant(id, charge)));
        }
        id
    }

    /// Gives an entry a pending revision, unless `reason` lets it keep the one that it has.
    pub fn revise(&mut self, id: EntryId, reason: Reason, opener: Option<Box<dyn Open>>) -> Option<EntryId> {
        let before = self.registry().get(id)?.next_revision;
        self.apply(Action::Revise(id, reason));
        let revision = self.registry()[id].next_revision.filter(|&revision| Some(revision) != before)?;
        self.catalog.insert_revision(revision, id, opener);
        self.catalog[revision].urgency.set(self.registry()[revision].priority);
        Some(revision)
    }

    pub fn reload_together(&mut self, roots: impl IntoIterator<Item = EntryId>) {
        let mut with = None;
        for root in roots {
            let opener = self.catalog[root].request.opener.as_ref().map(|opener| opener.again());
            with = self.revise(root, Reason::Reload { with }, opener).or(with);
        }
    }

    /// The nearest entries that can be loaded again by themselves, and would then ask for this one.
    pub fn roots_of(&self, id: EntryId) -> Vec<EntryId> {
        let mut roots = Vec::new();
        self.climb(id, |id| {
            let is_root = self.catalog[id].is_root();
            if is_root {
                roots.push(id);
            }
            !is_root
        });
        roots
    }

    /// Visits an entry and, as far as `goes_on` says, those that hold it.
    pub fn climb(&self, id: EntryId, mut goes_on: impl FnMut(EntryId) -> bool) {
        let mut reached = vec![id];
        let mut seen = HashSet::new();
        while let Some(id) = reached.pop() {
            if goes_on(id) {
                reached.extend(self.registry().dependants(id).filter(|&parent| seen.insert(parent)));
            }
        }
    }

    /// Tries again what has failed of this one entry.
    pub fn retry(&mut self, entry: EntryId) {
        self.apply(Action::Retry { entry, reopen: self.catalog[entry].request.opener.is_some() });
    }

    /// `None` while it is loading.
    pub fn outcome(&self, id: EntryId) -> Option<Result<()>> {
        match self.registry().state(id) {
            Some(State::Ready) => Some(Ok(())),
            Some(State::Failed(error)) => Some(Err(error)),
            Some(_) => None,
            None => Some(Err(super::waiters::no_such_handle())),
        }
    }

    pub fn note_host_bytes(&mut self, id: EntryId) {
        let bytes = self.catalog[id].opened.as_ref().map(Opened::host_bytes).unwrap_or_default();
        self.handle(Event::Learned(id, Fact::HostBytes(bytes)));
    }

    /// Tells the decisions how an entry is sampled, as it has been opened.
    pub fn note_sampling(&mut self, id: EntryId) {
        let sampling = match &self.catalog[id].opened {
            Some(Opened::Alias { of, sampler }) => {
                Sampling { alias_of: Some(*of), only_level_0: !sampler.uses_mips(), ..Sampling::default() }
            }
            Some(Opened::Texture(source)) => Sampling {
                alias_of: None,
                only_level_0: !source.info.sampler.uses_mips(),
                aspect: match &source.tiles {
                    Some(tiles) => tiles.tiling.size[0] as f32 / tiles.tiling.size[1] as f32,
                    None => source.info.size.width as f32 / source.info.size.height as f32,
                },
                opacity: source.opacity.get().copied().flatten().unwrap_or(1.0),
            },
            _ => return,
        };
        self.handle(Event::Learned(id, Fact::Sampling(sampling)));
    }
}
