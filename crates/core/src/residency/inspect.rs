//! The questions that take several parts to answer.

use std::sync::Arc;
use std::time::Duration;

use super::Residency;
use crate::budget::{Budget, Domain};
use crate::coverage::{Comparer, Coverage, Shortfall};
use crate::demand::{Audience, Cameras, MeshFacts, PrefetchId, View, Wanted};
use crate::identity::{EntryId, Handle};
use crate::lifetime::VersionId;
use crate::priority::Priority;
use crate::registry::Phase;
use crate::storage::{ChargeStorage, Pool};
use crate::summary::AssetSummary;
use crate::tiling::Tile;
use crate::units::{Bytes, FrameId, MipLevel};

/// What there is to say of an entry, besides what the registry has.
pub struct Facts {
    pub finest_level: Option<MipLevel>,
    pub demanded_level: Option<MipLevel>,
    pub shortfall: Option<Shortfall>,
    pub times: Vec<(Phase, Duration)>,
    /// Its holds that are not of a dependant, a lease, a pin or the cache.
    pub callers: u32,
}

/// How much waits for GPU memory, and how that is used.
pub struct Depths {
    pub waiting_for_room: usize,
    pub uploading: usize,
    pub arenas: Bytes,
    pub arena_slack: Bytes,
    /// How often a level was fetched that had been resident before.
    pub refetches: u64,
    pub rays: u64,
}

#[derive(Clone, Copy)]
pub struct Inspect<'a>(pub(super) &'a Residency);

impl<'a> Inspect<'a> {
    pub fn has_device(self) -> bool {
        self.0.has_device
    }

    /// As the host has set it.
    pub fn budget(self) -> Budget {
        self.0.driver_limit.budget()
    }

    /// The GPU memory that is neither detail nor kept only by the cache.
    pub fn bytes_in_use(self) -> Bytes {
        self.0.storages.required_bytes().total() - self.0.registry.idle_memory().device
    }

    /// Whether something has happened since the last plan.
    pub fn has_news(self) -> bool {
        self.0.registry.has_news() || self.0.scene.is_stale() || self.0.registry.has_commands()
    }

    fn has_jobs(self) -> bool {
        self.0.registry.opening() > 0
            || self.0.storages.memory.lifetimes.running_uploads() > 0
            || self.0.storages.memory.arenas.is_ordering()
            || self.0.scene.surveys().is_running()
    }

    /// Whether only a new request, view or budget can change what frames see.
    pub fn is_settled(self) -> bool {
        !self.can_improve() && !self.waits_for_a_frame() && !self.has_jobs()
    }

    /// Whether a step would bring the picture on, without hearing from a worker.
    pub fn can_improve(self) -> bool {
        self.has_news()
            || self.0.expects_releases
            || (self.0.is_held_up && self.0.storages.memory.lifetimes.waits_for_gpu())
            || self.0.scene.feedbacks().awaits_reading()
            || self.0.scene.surveys().is_due()
    }

    /// Whether the end of a live frame would bring the picture on.
    pub fn waits_for_a_frame(self) -> bool {
        self.0.is_held_up && self.0.storages.memory.lifetimes.waits_for_frames()
    }

    /// Whether more room would bring the picture on.
    pub fn is_short_of_room(self) -> bool {
        self.0.is_held_up || self.0.streaming.left_out() > Bytes::ZERO || self.0.admission.has_refused()
    }

    /// Whether another step would do anything, if only free memory, without hearing from a worker.
    pub fn needs_step(self) -> bool {
        self.has_news()
            || self.0.expects_releases
            || self.0.scene.surveys().is_due()
            || self.0.storages.memory.lifetimes.waits_for_gpu()
    }

    /// Whether nothing is being done, and nothing but the end of a frame is waited for.
    pub fn is_idle(self) -> bool {
        !self.needs_step() && !self.has_jobs()
    }

    /// Whether some loader is at work, or will be.
    pub fn is_opening(self) -> bool {
        self.0.registry.opening() > 0 || self.0.registry.queued() > 0 || !self.0.parking.is_empty()
    }

    /// How much the next step may do of the work that can be spread over several.
    pub fn work_per_step(self) -> usize {
        self.0.work_per_step()
    }

    /// The frame that will begin next, and the oldest that has not been dropped.
    pub fn frames(self) -> (FrameId, Option<FrameId>) {
        let lifetimes = &self.0.storages.memory.lifetimes;
        (lifetimes.next_frame(), lifetimes.oldest_live_frame())
    }

    /// Of the latest frame, whether or not that saw new versions. The first has 1.
    pub fn frame_number(self) -> u64 {
        self.0.scene.feedbacks().frame()
    }

    pub fn depths(self) -> Depths {
        let memory = &self.0.storages.memory;
        let arenas = Pool::BOTH.into_iter().map(|pool| memory.arenas.size(pool)).sum();
        Depths {
            waiting_for_room: self.0.storages.queue.len(),
            uploading: memory.lifetimes.running_uploads(),
            arenas,
            arena_slack: arenas - memory.arenas.staying().into_iter().sum(),
            refetches: memory.refetches,
            rays: self.0.scene.surveys().rays(),
        }
    }

    /// The entry that a pending revision is a reload of.
    pub fn reloaded_entry(self, revision: EntryId) -> Option<EntryId> {
        self.0.revisions.reloaded_entry(&self.0.registry, revision)
    }

    /// Whether an entry's pending revision is one that the host has made.
    pub fn is_being_updated(self, id: EntryId) -> bool {
        self.0
            .registry
            .get(id)
            .and_then(|entry| entry.next_revision)
            .is_some_and(|it| self.reloaded_entry(it).is_none())
    }

    /// The entries that are being reloaded, without their parts.
    pub fn reloading(self) -> impl Iterator<Item = EntryId> + 'a {
        self.0.revisions.reloading(&self.0.registry)
    }

    /// How many updates and reloads are under way.
    pub fn transactions(self) -> usize {
        self.0.revisions.transactions()
    }

    pub fn some_are_reloading(self) -> bool {
        self.0.revisions.some_are_reloading()
    }

    /// Whether it is being reloaded, and not as a part of another.
    pub fn is_reloading(self, id: EntryId) -> bool {
        self.0.revisions.is_reloading(&self.0.registry, id)
    }

    /// The entries that are in one reload with `id`, without their parts.
    pub fn reloading_with(self, id: EntryId) -> Vec<EntryId> {
        self.0.revisions.reloading_with(&self.0.registry, id)
    }

    pub fn has_levels(self, id: EntryId) -> bool {
        self.0.storages.streamed(id).is_some()
    }

    pub fn mesh_facts(self, id: EntryId) -> Option<&'a Arc<MeshFacts>> {
        self.0.scene.assets().mesh_facts(id)
    }

    /// Whether its detail is left to lookups: it is streamed, and has never been placed or demanded.
    pub fn follows_lookups(self, id: EntryId) -> bool {
        let has_detail = self.0.storages.streamed(id).is_some_and(|it| it.scale().tail != MipLevel::FINEST);
        has_detail && !self.0.registry[id].is_whole() && !self.0.scene.assets().is_claimed(id)
    }

    /// Whether it has detail that could be evicted.
    pub fn has_detail(self, id: EntryId) -> bool {
        let is_finer =
            |level: MipLevel| self.0.storages.streamed(id).is_some_and(|it| level.finer_than(it.scale().tail));
        self.0.storages.optional_bytes(id) > Bytes::ZERO && self.finest_level(id).is_some_and(is_finer)
    }

    /// The level that an entry is on its way to: the finest that its holders require, or that the budget has allowed.
    pub fn planned_level(self, id: EntryId) -> Option<MipLevel> {
        let storage = self.0.storages.streamed(id)?;
        let scale = storage.scale();
        Some(match storage.detail().resident {
            _ if self.0.registry[id].is_whole() => scale.finest,
            Some(_) => scale.clamp(storage.detail().allowed),
            None => scale.tail,
        })
    }

    /// The pixels of each surface that shows an entry which has not been opened yet.
    pub fn awaited_pixels(self) -> impl Iterator<Item = (EntryId, f32)> + 'a {
        let wanted = &self.0.wanted;
        let all = wanted.surfaces.iter().flat_map(|it| wanted.needs_of(it).iter().map(|need| (need.entry, it.area)));
        all.filter(move |&(id, _)| self.0.registry.get(id).is_some_and(|entry| !entry.has_been_opened()))
    }

    /// That is resident.
    pub fn finest_level(self, id: EntryId) -> Option<MipLevel> {
        self.0.storages.streamed(id)?.detail().resident
    }

    /// The entry that has the levels which `id` shows: itself, unless it is an alias.
    pub fn shown_by(self, id: EntryId) -> EntryId {
        self.0.scene.assets().shown_by(id)
    }

    /// What an entry that is open takes on the GPU while it is held, and what it would with every level.
    pub fn sizes(self, id: EntryId) -> [Bytes; 2] {
        let storage = self.0.storages.get(id).filter(|storage| storage.domain().on_device());
        storage.map(|storage| storage.sizes(self.0.registry[id].is_whole())).unwrap_or_default()
    }

    /// That of the entry, lowered while all that the upload brings is detail which no view needs yet.
    pub fn upload_priority(self, version: VersionId) -> Option<Priority> {
        let upload = self.0.storages.memory.lifetimes.upload(version)?;
        let visible = self.0.wanted.get(upload.entry).finest_visible();
        let is_lead = upload.needed_since.is_some()
            && self.0.storages.optional_bytes(upload.entry) > Bytes::ZERO
            && !self.0.streaming.lacks(&self.0.storages, upload.entry, visible);
        Some(self.0.registry[upload.entry].priority.min(if is_lead { Priority::Low } else { Priority::Urgent }))
    }

    /// That of the entry, lowered while no view needs the tile yet.
    pub fn tile_priority(self, id: EntryId, tile: Tile) -> Option<Priority> {
        let claim = self.0.wanted.tiles.get(id).and_then(|claims| claims.get(&tile));
        let is_visible = claim.is_some_and(|claim| claim.visible > 0.0);
        Some(self.0.registry.get(id)?.priority.min(if is_visible { Priority::Urgent } else { Priority::Low }))
    }

    /// The table of tiles that new frames see of an entry.
    pub fn tile_table(self, id: EntryId) -> Option<VersionId> {
        self.0.storages.tiles(id)?.table()
    }

    /// Levels that are in demand: those that the budget allows, the worthiest first, and then the finest of each entry.
    pub fn wanted_levels(self) -> impl Iterator<Item = (EntryId, MipLevel)> + 'a {
        let finest = move |id| self.0.wanted.get(id).finest().filter(|_| self.has_levels(id));
        let chosen = self.0.streaming.planner.chosen().filter_map(move |(id, unit)| {
            let level = self.0.storages.streamed(id)?.level_of(unit.name);
            (!level.finer_than(finest(id)?)).then_some((id, level))
        });
        chosen.chain(self.0.wanted.entries().filter_map(move |id| Some((id, finest(id)?))))
    }

    pub(crate) fn cameras(self) -> &'a Cameras {
        self.0.scene.cameras()
    }

    pub fn lead_views(self) -> Vec<View> {
        self.cameras().lead_views()
    }

    /// Of a view that is fetched ahead, if that makes sense.
    pub fn prefetch_eye(self, id: PrefetchId) -> Option<[f64; 3]> {
        self.cameras().prefetches().find(|&(other, _)| other == id).map(|(_, view)| view.eye())
    }

    fn comparer(self, wanted: &'a Wanted) -> Comparer<'a> {
        Comparer {
            registry: &self.0.registry,
            storages: &self.0.storages,
            scene: &self.0.scene,
            wanted,
            spare_room: self.0.streaming.spare_room(),
        }
    }

    /// For a question about one entry, which may be far.
    pub(crate) fn wanted_closely(self) -> &'a Wanted {
        if self.0.wanted.is_rough {
            self.0.wanted_closely.get_or_init(|| self.0.scene.look_closely())
        } else {
            &self.0.wanted
        }
    }

    pub(crate) fn measure(self, wanted: &'a Wanted, audience: Audience, only: Option<EntryId>) -> [Coverage; 2] {
        let comparer = self.comparer(wanted);
        comparer.measure(audience, only, |id| comparer.finest_published(id))
    }

    /// The coverage of all that is in view: of textures, and of geometry.
    pub fn coverage(self) -> [Coverage; 2] {
        *self.0.coverage.get_or_init(|| self.measure(&self.0.wanted, Audience::Frame, None))
    }

    /// The coverage of a placed model or mesh, or of the surfaces that show a texture.
    pub fn coverage_of(self, id: EntryId) -> [Coverage; 2] {
        self.measure(self.wanted_closely(), Audience::Frame, Some(self.shown_by(id)))
    }

    /// The coverage of a frame that sees less than has been published. `shown` gives its finest level of an entry.
    pub fn coverage_as_shown(self, shown: impl Fn(EntryId) -> Option<MipLevel>) -> [Coverage; 2] {
        self.comparer(&self.0.wanted).measure(Audience::Frame, None, shown)
    }

    /// What a view that is fetched ahead would have, and whether that is all that it will get.
    pub fn coverage_ahead(self, id: PrefetchId) -> (Coverage, bool) {
        let audience = Audience::Prefetch(id);
        let [coverage, _] = self.measure(&self.0.wanted, audience, None);
        let is_final = self.comparer(&self.0.wanted).is_final(audience) && !self.0.scene.is_stale();
        (coverage, is_final && !coverage.is_loading() && self.cameras().has_seen_through(id))
    }

    /// The finest level that some view needs now.
    pub fn demanded_level(self, id: EntryId) -> Option<MipLevel> {
        self.wanted_closely().get(id).finest_visible().filter(|_| self.has_levels(id))
    }

    pub fn facts(self, id: EntryId) -> Option<Facts> {
        let registry = &self.0.registry;
        let entry = registry.get(id)?;
        let finest_level = self.finest_level(id);
        let demanded_level = self.demanded_level(id);
        let lacking = demanded_level.filter(|level| finest_level.is_none_or(|top| level.finer_than(top)));
        let of_base = lacking.map(|level| self.comparer(&self.0.wanted).shortfall(id, level));
        let of_tiles = || self.0.storages.tiles(id).and_then(|_| self.coverage_of(id)[0].shortfall());
        let own = u32::from(registry.is_pinned(id)) + u32::from(registry.idle_after_use(id).is_some());
        Some(Facts {
            finest_level,
            demanded_level,
            shortfall: of_base.or_else(of_tiles),
            times: entry.times(registry.now()),
            callers: entry.holds - entry.leases - registry.dependants(id).count() as u32 - own,
        })
    }

    /// Its handles are null, and its type is known only if it is on the GPU.
    pub fn summary(self, id: EntryId) -> Option<AssetSummary> {
        let entry = self.0.registry.get(id)?;
        let finest_level = self.finest_level(id);
        let demanded_level = self.demanded_level(id);
        let spare_bytes =
            self.0.storages.streamed(id).zip(finest_level).map(|(storage, top)| {
                storage.fit(top).1 - storage.fit(demanded_level.unwrap_or(storage.scale().tail)).1
            });
        let asset_type = match self.0.storages.get(id) {
            None => "",
            Some(_) if self.0.storages.get_as::<ChargeStorage>(id).is_some() => "",
            Some(storage) if storage.domain() == Domain::Textures => "Texture",
            Some(_) => "Mesh",
        };
        Some(AssetSummary {
            handle: Handle::null(),
            texture: None,
            key: entry.key.clone(),
            asset_type: asset_type.into(),
            state: self.0.registry.state(id)?,
            device_bytes: entry.memory().device,
            host_bytes: entry.memory().host,
            finest_level,
            demanded_level,
            pixels: self.wanted_closely().get(id).visible.area.min(if self.0.wanted.pixels > 0.0 {
                self.0.wanted.pixels as f32
            } else {
                f32::MAX
            }),
            spare_bytes: spare_bytes.unwrap_or_default(),
        })
    }
}
