//! Why things are as they are.

use std::fmt;
use std::sync::atomic::Ordering;
use std::time::Duration;

use resident_core::identity::{EntryId, Handle, Key};
use resident_core::priority::Priority;
use resident_core::units::{Bytes, MipLevel};
use resident_core::{Eviction, Phase, Shortfall, State};
use resident_io::source::Provenance;

use super::Resources;
use super::engine::Engine;
use super::journal::Departure;

/// Totals since the manager was made, and how much there is now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Counters {
    /// Read from the source.
    pub read_bytes: Bytes,
    /// Copied from staging to the GPU, without padding.
    pub uploaded_bytes: Bytes,
    /// The real time that [`begin_frame`](Resources::begin_frame) has taken.
    #[cfg_attr(feature = "json", serde(rename = "update_seconds", serialize_with = "in_seconds"))]
    pub update_time: Duration,
    /// Levels that were fetched again after they had been given up.
    pub reloads: u64,
    /// Requests and dependencies that found their asset held, cached or on its way.
    pub hits: u64,
    /// Those that started a load.
    pub misses: u64,
    /// Reads that were tried again.
    pub retries: u64,
    /// Idle assets and their parts that went because of the cache's size or the budget.
    pub evictions: u64,
    /// Deadlines at which the asset was still loading.
    pub missed_deadlines: u64,
    /// The rays that have been cast to find out what is seen.
    pub rays: u64,
    /// Slots whose generations are used up, and which no handle will name again.
    pub retired_slots: u64,
    /// The assets that there are now, with their parts and the three fallback meshes.
    pub assets: usize,
    /// Those that wait for their turn to be opened.
    pub queued: usize,
    /// Those whose loader is at work.
    pub opening: usize,
    /// Those that wait for GPU memory, or for their turn to be filled.
    pub waiting_for_room: usize,
    /// Those that are being read, decoded and uploaded, streamed detail included.
    pub filling: usize,
    /// The textures and buffers that the GPU is done with, and that a worker has yet to destroy.
    pub being_destroyed: usize,
    /// The models whose levels of detail are still to be made for the derived cache. Nothing waits for those.
    pub being_cached: usize,
    /// The assets that are in the cache, without their parts.
    pub idle: usize,
    /// What only the cache keeps, on the GPU and the host together.
    pub idle_bytes: Bytes,
    /// The size of the buffers that meshes share.
    pub arena_bytes: Bytes,
    /// The part of that which no mesh has.
    pub arena_slack: Bytes,
}

#[cfg(feature = "json")]
fn in_seconds<S: serde::Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

/// What the assets of one type have resident.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TypeUsage {
    /// The type's name, without its modules.
    #[cfg_attr(feature = "json", serde(rename = "type"))]
    pub asset_type: String,
    /// How many there are.
    pub assets: usize,
    /// On the GPU, without the slack of arenas.
    pub device_bytes: Bytes,
    /// On the host.
    pub host_bytes: Bytes,
}

/// Who keeps an asset in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keeper {
    /// So many requests whose [`Asset`](crate::Asset) lives. Clones count as one.
    Callers(u32),
    /// A scope, by its name.
    Scope(String),
    /// An asset that depends on it.
    Asset(Key),
    /// So many leases, on it or on an asset that depends on it.
    Leases(u32),
    /// [`Resources::pin`].
    Pin,
    /// The cache, since it was last used.
    Cache,
    /// The cache, which has it on probation.
    Prefetch,
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        match self {
            &Self::Callers(count) => write!(f, "{count} caller{}", plural(count)),
            Self::Scope(name) => write!(f, "the scope `{name}`"),
            Self::Asset(key) => write!(f, "{key}"),
            &Self::Leases(count) => write!(f, "{count} lease{}", plural(count)),
            Self::Pin => f.write_str("a pin"),
            Self::Cache => f.write_str("the cache"),
            Self::Prefetch => f.write_str("a prefetch"),
        }
    }
}

/// Why an asset is, or is not, in memory. It prints as one line.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// `None` for a handle that is null or foreign, or whose asset is not among the last 4,096 that went.
    pub key: Option<Key>,
    /// The type's name, without its modules.
    pub asset_type: String,
    /// `None` if it is not there.
    pub state: Option<State>,
    /// Why it has gone.
    pub eviction: Option<Eviction>,
    /// What it waits for, while it is loading.
    pub phase: Option<Phase>,
    /// With which priority.
    pub priority: Priority,
    /// What it holds.
    pub dependencies: Vec<Key>,
    /// Those of them that are still loading.
    pub waits_for: Vec<Key>,
    /// Who keeps it.
    pub keepers: Vec<Keeper>,
    /// How long it has spent in each phase, by the manager's clock.
    pub times: Vec<(Phase, Duration)>,
    /// Its own memory on the GPU.
    pub device_bytes: Bytes,
    /// Its own memory on the host.
    pub host_bytes: Bytes,
    /// Of a texture or a mesh with levels of detail, the finest level that is resident.
    pub finest_level: Option<MipLevel>,
    /// The finest that the views need, if they see it.
    pub demanded_level: Option<MipLevel>,
    /// Why it lacks that level.
    pub shortfall: Option<Shortfall>,
    /// The layer that served it, and how it was cooked.
    pub provenance: Option<Provenance>,
}

fn list<T: fmt::Display>(items: &[T]) -> String {
    const MOST: usize = 4;
    let named: Vec<_> = items.iter().take(MOST).map(T::to_string).collect();
    named.join(", ") + &if items.len() > MOST { format!(" and {} more", items.len() - MOST) } else { String::new() }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(key) = &self.key else {
            return f.write_str("the handle is null, long stale, or from another `Resources`");
        };
        write!(f, "{key} ({}) ", self.asset_type)?;
        match (&self.state, self.phase) {
            (None, _) => {
                return f.write_str(match self.eviction {
                    Some(Eviction::Cancelled) => "is gone: it was released before it had loaded",
                    Some(Eviction::CacheFull) => "is gone: it was idle, and the cache was over its size",
                    Some(Eviction::Pressure) => "is gone: nobody held it, and its room was needed",
                    Some(Eviction::Unloaded) => "is gone: it was unloaded",
                    _ => "is gone: it was released",
                });
            }
            (Some(State::Failed(error)), _) => write!(f, "has failed: {}", error.reason())?,
            (Some(State::Ready), _) => {
                write!(f, "is ready, with {} on the GPU and {} on the host", self.device_bytes, self.host_bytes)?
            }
            (_, Some(Phase::Reserved)) => f.write_str("is reserved, and not published yet")?,
            (_, Some(Phase::Queued)) => write!(f, "waits for its turn, with priority {:?}", self.priority)?,
            (_, Some(Phase::Opening)) => f.write_str("is being opened")?,
            (_, Some(Phase::Room)) => f.write_str("waits for GPU memory, or for its turn to be filled")?,
            (_, Some(Phase::Reading)) => f.write_str("is being read")?,
            (_, Some(Phase::Decoding)) => f.write_str("is being decoded")?,
            (_, Some(Phase::Uploading)) => f.write_str("is being uploaded")?,
            _ if self.waits_for.is_empty() => f.write_str("waits for the next step")?,
            _ => write!(f, "waits for {}", list(&self.waits_for))?,
        }
        write!(f, "; kept by {}", list(&self.keepers))?;
        self.provenance.iter().try_for_each(|provenance| write!(f, "; from {provenance}"))?;
        let times: Vec<_> =
            self.times.iter().map(|(phase, time)| format!("{phase:?} {time:.1?}").to_lowercase()).collect();
        if times.is_empty() { Ok(()) } else { write!(f, "; {}", times.join(", ")) }
    }
}

fn explain(engine: &Engine, id: EntryId) -> Option<Explanation> {
    let registry = engine.entries.registry();
    let entry = registry.get(id)?;
    let facts = engine.entries.inspect().facts(id)?;
    let key = |id: EntryId| registry[id].key.clone();
    let scopes: Vec<_> = engine.scopes.names(id).map(|name| Keeper::Scope(name.into())).collect();
    let callers = Some(facts.callers - scopes.len() as u32).filter(|&count| count > 0).map(Keeper::Callers);
    let others = [
        (entry.leases > 0).then_some(Keeper::Leases(entry.leases)),
        registry.is_pinned(id).then_some(Keeper::Pin),
        registry.idle_after_use(id).map(|was_used| if was_used { Keeper::Cache } else { Keeper::Prefetch }),
    ];
    let keepers = callers.into_iter().chain(scopes).chain(others.into_iter().flatten());
    let dependencies = entry.dependencies.iter().copied();
    let opening = engine.entries.catalog[id].opening.as_ref();
    Some(Explanation {
        key: Some(key(id)),
        asset_type: engine.entries.catalog.kind_name(entry.kind).into(),
        state: registry.state(id),
        eviction: None,
        phase: entry.phase(),
        priority: entry.priority,
        dependencies: dependencies.clone().map(key).collect(),
        waits_for: dependencies.filter(|&child| registry[child].is_busy()).map(key).collect(),
        keepers: keepers.chain(registry.dependants(id).map(key).map(Keeper::Asset)).collect(),
        times: facts.times,
        device_bytes: entry.memory().device,
        host_bytes: entry.memory().host,
        finest_level: facts.finest_level,
        demanded_level: facts.demanded_level,
        shortfall: facts.shortfall,
        provenance: opening.and_then(|it| it.provenance.get()).map(|it| (**it).clone()),
    })
}

fn explain_departure(engine: &Engine, is_it: impl Fn(&&Departure) -> bool) -> Option<Explanation> {
    let Departure { key, kind, reason, .. } = engine.journal.departures.iter().rfind(is_it)?;
    let asset_type = engine.entries.catalog.kind_name(*kind).into();
    Some(Explanation { key: Some(key.clone()), asset_type, eviction: Some(*reason), ..Explanation::default() })
}

/// All but the fallbacks.
pub(super) fn listed(engine: &Engine) -> impl Iterator<Item = EntryId> {
    engine.entries.catalog.iter().map(|(id, _)| id).filter(|id| !engine.publisher.contents.fallback_meshes.contains(id))
}

/// In the order of their keys.
pub(super) fn explain_all(engine: &Engine) -> Vec<Explanation> {
    let mut all: Vec<_> = listed(engine).filter_map(|id| explain(engine, id)).collect();
    all.sort_by(|a, b| a.key.cmp(&b.key));
    all
}

impl Resources {
    /// It is cheap enough for every frame, as [`usage`](Self::usage) is.
    pub fn counters(&self) -> Counters {
        let reader = &self.shared.environment.reader;
        let engine = self.shared.engine.lock();
        let registry = engine.entries.registry();
        let depths = engine.entries.inspect().depths();
        let journal = &engine.journal;
        let [hits, misses] = engine.entries.hits_and_misses();
        Counters {
            read_bytes: Bytes::new(reader.read_bytes.load(Ordering::Relaxed)),
            uploaded_bytes: engine.gpu.uploaded,
            update_time: Duration::from_nanos(self.shared.update_nanos.load(Ordering::Relaxed)),
            reloads: depths.refetches,
            rays: depths.rays,
            hits,
            misses,
            retries: reader.retries.load(Ordering::Relaxed),
            evictions: journal.evictions,
            missed_deadlines: journal.missed_deadlines,
            retired_slots: registry.retired_slots(),
            assets: registry.kinds().iter().map(|(count, _)| count).sum(),
            queued: registry.queued(),
            opening: registry.opening(),
            waiting_for_room: depths.waiting_for_room,
            filling: depths.uploading,
            being_cached: engine.chores.len(),
            being_destroyed: self.shared.disposal.pending(),
            idle: registry.idle_count(),
            idle_bytes: registry.idle_memory().total(),
            arena_bytes: depths.arenas,
            arena_slack: depths.arena_slack,
        }
    }

    /// For each type that has been asked for. It is cheap enough for every frame too.
    pub fn usage_by_type(&self) -> Vec<TypeUsage> {
        let engine = self.shared.engine.lock();
        let kinds = engine.entries.registry().kinds().iter().enumerate();
        let name = |kind| engine.entries.catalog.kind_name(kind).into();
        kinds
            .map(|(kind, &(assets, it))| TypeUsage {
                asset_type: name(kind),
                assets,
                device_bytes: it.device,
                host_bytes: it.host,
            })
            .collect()
    }

    /// Why an asset is pending, who keeps it, how long it took, or why it has gone.
    pub fn explain<T>(&self, asset: impl Into<Handle<T>>) -> Explanation {
        let id = self.entry(asset);
        self.change(|engine| {
            explain(engine, id).or_else(|| explain_departure(engine, |it| it.entry == id)).unwrap_or_default()
        })
    }

    /// Explains each asset of that key, whatever its type and settings, or else the last that went. It is empty
    /// for a key that has not been asked for lately.
    pub fn explain_key(&self, key: impl Into<Key>) -> Vec<Explanation> {
        let key = key.into();
        self.change(|engine| match engine.entries.catalog.entries_of(&key).to_vec() {
            ids if ids.is_empty() => explain_departure(engine, |it| it.key == key).into_iter().collect(),
            ids => ids.into_iter().filter_map(|id| explain(engine, id)).collect(),
        })
    }

    /// Explains every asset that is there, in the order of their keys.
    pub fn explain_all(&self) -> Vec<Explanation> {
        self.change(|engine| explain_all(engine))
    }
}
