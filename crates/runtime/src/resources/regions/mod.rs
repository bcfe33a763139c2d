//! A world that is held region by region, and views that are fetched ahead.

#[cfg(feature = "manifest")]
mod file;
#[cfg(not(target_family = "wasm"))]
mod occupancy;
mod region;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use glam::{DMat4, DVec3};
use resident_core::error::Result;
use resident_core::identity::{EntryId, Handle};
use resident_core::priority::Priority;
use resident_core::{Action, Coverage, Nearness, Place, PlacementId, PrefetchId, View, Zones};
use resident_formats::assets::Model;
use slotmap::SlotMap;

#[cfg(not(target_family = "wasm"))]
pub use self::occupancy::{Occupancy, Occupant};
pub use self::region::Region;
use super::engine::Engine;
use super::entries::Entries;
use super::scopes::{ScopeId, Scopes};
use super::shared::Shared;
use super::{DropGuard, Progress, Resources};
use crate::resources::mailbox::Release;

slotmap::new_key_type! {
    pub(super) struct WorldId;
}

/// A zone that is held.
struct Held {
    scope: ScopeId,
    nearness: Nearness,
    /// When it was asked for, until it has loaded.
    since: Option<Duration>,
    /// They are placed once it has loaded, or is needed.
    models: Vec<(EntryId, DMat4, Option<PlacementId>)>,
}

struct World {
    regions: Vec<Region>,
    zones: Zones,
    held: BTreeMap<usize, Held>,
    /// How far the origin's moves have taken it.
    offset: DVec3,
}

#[derive(Default)]
pub(super) struct Worlds(SlotMap<WorldId, World>);

/// Regions that are loaded ahead of the views and the listener, and released behind them. Dropping this releases all.
#[must_use = "dropping the regions releases them"]
pub struct Regions {
    id: WorldId,
    shared: Weak<Shared>,
    _guard: DropGuard,
}

/// A view whose regions and levels are fetched for as long as this lives.
#[must_use = "dropping it ends the prefetch"]
pub struct ViewPrefetch {
    id: PrefetchId,
    shared: Weak<Shared>,
    _guard: DropGuard,
}

impl Resources {
    /// Where the latest views are expected to be, for which levels are fetched ahead. A still camera has none.
    pub fn lead_views(&self) -> Vec<View> {
        self.shared.engine.lock().entries.inspect().lead_views()
    }

    /// Turns [lead](super::Config::lead) on or off.
    pub fn set_lead(&self, lead: bool) {
        self.change(|engine| engine.entries.apply(Action::SetLead(lead)));
    }

    /// Starts following the views with these regions. Each that is held is a [scope](crate::Scope) of its name.
    ///
    /// # Errors
    /// If two have one name, one needs a region that is not among them, one can never load, or a distance or a type makes no sense.
    pub fn regions(&self, regions: impl IntoIterator<Item = Region>) -> Result<Regions> {
        let shared = &self.shared;
        let regions = regions.into_iter().collect::<Vec<_>>();
        let world =
            World { zones: region::zones(shared, &regions)?, regions, held: BTreeMap::new(), offset: DVec3::ZERO };
        let id = shared.engine.lock().worlds.0.insert(world);
        shared.mailbox.notifier.notify(super::notifier::News::Work);
        Ok(Regions { id, shared: Arc::downgrade(shared), _guard: shared.mailbox.release_on_drop(Release::World(id)) })
    }

    /// Says where sounds are heard from, from the next frame on. With `None`, as at first, that is the first view's eye.
    pub fn set_listener(&self, position: Option<[f64; 3]>) {
        self.shared.engine.lock().entries.apply(Action::SetListener(position.map(DVec3::from)));
    }

    /// Fetches what a view will need, such as that at a teleport's target. It gets the room that the frame's views leave.
    pub fn prefetch_view(&self, view: View) -> ViewPrefetch {
        let shared = &self.shared;
        let id = self.change(|engine| engine.entries.residency.prefetch_view(view));
        ViewPrefetch { id, shared: Arc::downgrade(shared), _guard: shared.mailbox.release_on_drop(Release::View(id)) }
    }
}

impl Regions {
    /// What to draw, as of the last frame: the models of the regions that have loaded or are needed, each with its place.
    pub fn models(&self) -> Vec<(Handle<Model>, [[f64; 4]; 4])> {
        let list = |engine: &mut Engine, shared: &Arc<Shared>| {
            let world = &engine.worlds.0[self.id];
            let placed =
                world.held.values().flat_map(|held| &held.models).filter(|(.., placement)| placement.is_some());
            let offset = DMat4::from_translation(world.offset);
            placed.map(|&(id, at, _)| (Handle::new(shared.owner, id, 0), (offset * at).to_cols_array_2d())).collect()
        };
        Shared::reach(&self.shared, list).unwrap_or_default()
    }

    /// The names of those of which something is held, in the order of the list.
    pub fn held(&self) -> Vec<String> {
        let list = |engine: &mut Engine, _: &_| {
            let world = &engine.worlds.0[self.id];
            let mut names: Vec<_> = world.held.keys().map(|zone| world.regions[zone / 2].name.clone()).collect();
            names.dedup();
            names
        };
        Shared::reach(&self.shared, list).unwrap_or_default()
    }

    /// How far all that is held has come.
    pub fn progress(&self) -> Progress {
        let sum = |engine: &mut Engine, _: &_| {
            let scopes: Vec<_> = engine.worlds.0[self.id].held.values().map(|held| held.scope).collect();
            scopes
                .into_iter()
                .map(|scope| engine.scopes.progress(&engine.entries, scope))
                .fold(Progress::default(), Progress::and)
        };
        Shared::reach(&self.shared, sum).unwrap_or_default()
    }
}

impl ViewPrefetch {
    /// Whether, as of the last frame, the view has all that it will get: its regions have loaded or failed, and it has its levels
    /// as far as the budget allows.
    pub fn is_ready(&self) -> bool {
        let is_ready = |engine: &mut Engine, _: &_| {
            let eye = engine.entries.inspect().prefetch_eye(self.id).map(DVec3::from);
            let has_loaded = |world: &World| {
                let mut zones = eye.into_iter().flat_map(|eye| world.zones.around(eye));
                zones.all(|zone| world.held.get(&zone).is_some_and(|held| held.since.is_none()))
            };
            engine.worlds.0.values().all(has_loaded) && engine.entries.inspect().coverage_ahead(self.id).1
        };
        Shared::reach(&self.shared, is_ready).unwrap_or(true)
    }

    /// The coverage that the view would have now, of the regions that have loaded.
    pub fn coverage(&self) -> Coverage {
        Shared::reach(&self.shared, |engine, _| engine.entries.inspect().coverage_ahead(self.id).0).unwrap_or_default()
    }
}

impl Worlds {
    pub fn shift(&mut self, by: DVec3) {
        for world in self.0.values_mut() {
            world.zones.shift(by);
            world.offset += by;
        }
    }

    /// Takes and releases regions for the latest views.
    pub fn follow_views(&mut self, shared: &Shared, entries: &mut Entries, scopes: &mut Scopes, now: Duration) {
        for world in self.0.values_mut() {
            let Some(nearness) = world.zones.decide(&entries.residency) else { continue };
            // What a new region shares with one that goes is taken before it is released.
            for level in [Nearness::Within, Nearness::Near] {
                for zone in (0..nearness.len()).filter(|&zone| nearness[zone] == level) {
                    let take = || Held::new(shared, entries, scopes, &world.regions[zone / 2], zone, now);
                    world.held.entry(zone).or_insert_with(take).set_nearness(entries, scopes, level);
                }
            }
            for (_, held) in world.held.extract_if(.., |&zone, _| nearness[zone] == Nearness::Far) {
                held.release(entries, scopes);
            }
        }
    }

    /// Places the models of the regions that have loaded, or are needed.
    pub fn place_models(&mut self, entries: &mut Entries, scopes: &mut Scopes, now: Duration) {
        for world in self.0.values_mut() {
            for (&zone, held) in &mut world.held {
                if let Some(since) = held.since.take_if(|_| scopes.is_done(entries, held.scope))
                    && !scopes.members(held.scope).is_empty()
                {
                    world.zones.record(now - since);
                }
                let is_due = held.since.is_none() || held.nearness == Nearness::Within;
                for (model, transform, placement) in held.models.iter_mut().filter(|it| is_due && it.2.is_none()) {
                    let id = entries.residency.place(*model, None, DMat4::from_translation(world.offset) * *transform);
                    if let Place::Seen(space, _) = world.zones.all[zone].place {
                        entries.apply(Action::ExpectAt(id, [space.min, space.max]));
                    }
                    *placement = Some(id);
                }
            }
        }
    }

    pub fn end(&mut self, entries: &mut Entries, scopes: &mut Scopes, id: WorldId) {
        for held in self.0.remove(id).into_iter().flat_map(|world| world.held.into_values()) {
            held.release(entries, scopes);
        }
    }
}

impl Held {
    fn new(
        shared: &Shared,
        entries: &mut Entries,
        scopes: &mut Scopes,
        region: &Region,
        zone: usize,
        now: Duration,
    ) -> Self {
        let scope = scopes.open(region.name.clone());
        let mut models = Vec::new();
        for member in &region.members[zone % 2] {
            let (request, terms) = (member.ask)(shared).expect("that has been tried");
            let id = scopes.add(shared, entries, scope, request, terms);
            models.extend(member.transform.map(|transform| (id, transform, None)));
        }
        Self { scope, nearness: Nearness::Near, since: Some(now), models }
    }

    fn set_nearness(&mut self, entries: &mut Entries, scopes: &Scopes, nearness: Nearness) {
        if std::mem::replace(&mut self.nearness, nearness) < nearness {
            for id in scopes.members(self.scope) {
                entries.apply(Action::Raise(id, Priority::High));
            }
        }
    }

    fn release(self, entries: &mut Entries, scopes: &mut Scopes) {
        for id in self.models.into_iter().filter_map(|(.., placement)| placement) {
            entries.apply(Action::Unplace(id));
        }
        scopes.end(entries, self.scope);
    }
}

impl fmt::Debug for Regions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Regions").field(&self.id).finish()
    }
}

impl fmt::Debug for ViewPrefetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewPrefetch").field(&self.id).finish()
    }
}
