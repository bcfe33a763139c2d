//! What the manager shares with its jobs, and the order in which its locks are taken.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use resident_core::SurveyPolicy;
use resident_core::budget::Ledger;
use resident_core::error::{Error, Result};
use resident_core::identity::Owner;
use resident_core::platform::MaybeSend;
use resident_core::{Action, Policy, Residency, View};
use resident_io::source::AnySource;

use super::auto_budget::AutoBudget;
use super::bindings::Groups;
use super::config::Config;
use super::device;
use super::engine::Engine;
use super::entries::Entries;
use super::fallbacks::{self, MeshPlan};
use super::mailbox::Mailbox;
use super::notifier::{News, Notifier};
use super::pace::Pace;
use super::publisher::Publisher;
use super::recovery::{Recovery, Setup};
use super::reloading::Reloads;
use super::side_thread::SideThread;
use super::tracking::Tracker;
use super::uploads::Uploads;
use crate::frame::Contents;
use crate::gpu::{Disposal, Fallbacks, Gpu, Machine};
use crate::host_memory::HostMemory;
use crate::jobs::{Environment, Executor, Reader, Threading, Timers};

/// For where surveys take their time from the render thread, and from loading.
const IN_SLICES: SurveyPolicy = SurveyPolicy { rays: 64 * 36, interval: Duration::from_millis(100) };

pub(super) struct Shared {
    pub owner: Owner,
    pub ledger: Ledger,
    pub mailbox: Mailbox,
    pub executor: Executor,
    pub survey_thread: SideThread,
    /// Allocates arenas, frees memory, and asks for the driver's budget.
    pub driver_thread: SideThread,
    pub chore_thread: SideThread,
    pub disposal: Arc<Disposal>,
    pub environment: Arc<Environment>,
    pub engine: Mutex<Engine>,
    /// Held from before `engine` until a step's work is submitted, so that no frame can overtake its uploads.
    pub stepping: Mutex<()>,
    /// The real time that `begin_frame` has taken.
    pub update_nanos: std::sync::atomic::AtomicU64,
    pub tracker: Arc<Tracker>,
    #[cfg(feature = "audio")]
    pub audio: Mutex<super::audio::AudioLane>,
    #[cfg(feature = "manifest")]
    pub listing: super::listing::Listing,
}

impl Shared {
    pub fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        source: Box<dyn AnySource>,
        config: Config,
    ) -> Result<(Self, MeshPlan)> {
        let owner = Owner::unique().ok_or_else(|| Error::unsupported("this process has made 2^32 managers"))?;
        source.stack_own_packs(&mut Default::default())?;
        let (capabilities, pools) = device::examine(device, queue, &config.layout, config.padding)?;
        let machine = Machine::of(device);
        let ledger = Ledger::new(config.budget);
        ledger.set_budget(config.budget.resolve(|| machine.available(&ledger.usage())));
        let single = pools.single;
        let (fallback_charge, mesh_plan) =
            fallbacks::reserve(&ledger, &config.layout, &config.fallbacks, &capabilities.rules, pools)?;
        let fallbacks = Arc::new(Fallbacks::new(device, queue, &config.fallbacks));
        let recovery = Recovery::new(Setup {
            overrides: config.fallbacks,
            charge: Some(fallback_charge),
            #[cfg(not(target_family = "wasm"))]
            fallback_bytes: ledger.usage().device().total(),
            upload_allowance: config.upload_allowance,
            padding: config.padding,
        });
        let entries = Default::default();
        let contents = Contents {
            owner,
            entries,
            late: Default::default(),
            fallbacks,
            fallback_meshes: Default::default(),
            single_arena: single,
        };
        let publisher = Publisher::new(contents, Groups::new(device.clone()), config.swap_interval);
        let Config { lead, eviction, headroom, cache, concurrent_loads: loads, queue_limit: max_queued, .. } = config;
        let policy = Policy {
            lead,
            eviction,
            headroom,
            cache,
            max_opens: loads,
            max_uploads: loads,
            max_queued,
            surveys: Some(if config.threading.workers == 0 && config.threading.allowance.is_some() {
                IN_SLICES
            } else {
                SurveyPolicy::default()
            }),
            ..Policy::new(pools)
        };
        #[cfg(feature = "manifest")]
        let (listing, source) = super::listing::Listing::new(config.listing, source);
        let timers = Timers::new(config.clock);

        let threading = Threading { host_sleeps: config.wake.is_some(), ..config.threading };
        let (mailbox, inbox) = Mailbox::new(Notifier::new(config.wake));
        let tracker = Arc::new(Tracker::new(source, config.watches, &mailbox, &timers));
        let wake_host = mailbox.notifier.wake_host();
        let disposal = Arc::new(Disposal::new());
        let rules = capabilities.rules.clone();
        let gpu =
            Gpu::new((device, queue), rules, &ledger, &disposal, config.upload_allowance, Box::new(wake_host.clone()));
        let memory = HostMemory::new(ledger.clone(), threading.workers, config.decoded_cache);
        let environment = Environment {
            reader: Reader::new(Box::new(tracker.clone()), config.retry),
            timers: timers.clone(),
            memory,
            capabilities: Arc::new(capabilities).into(),
            layout: Arc::new(config.layout),
            limits: config.limits,
            loaders: config.loaders,
            derived: config.derived,
            compresses: config.compresses,
            #[cfg(target_family = "wasm")]
            web_worker: Default::default(),
        };
        let mut entries = Entries::new(Residency::new(ledger.clone(), policy));
        if config.max_texture_size.is_some() {
            entries.apply(Action::SetMaxTextureSize(None, config.max_texture_size));
        }
        let uploads = Uploads::new(config.frame_time.map(|target| Pace::new(target, config.upload_allowance)));
        let reloads = Reloads::new(config.debounce);
        let engine = Mutex::new(Engine::new(
            entries,
            (gpu, AutoBudget::new(machine)),
            publisher,
            inbox,
            uploads,
            reloads,
            recovery,
        ));
        #[cfg(feature = "manifest")]
        for warning in listing.warnings() {
            engine.lock().journal.warn(warning);
        }
        #[cfg(feature = "pack")]
        if config.records_trace {
            let engine = &mut *engine.lock();
            engine.recorder = Some(super::recorder::Recorder::new(&mut engine.entries));
        }
        let shared = Self {
            owner,
            mailbox,
            executor: Executor::new(threading, timers, wake_host)?,
            environment: Arc::new(environment),
            engine,
            ledger,
            stepping: Mutex::new(()),
            update_nanos: Default::default(),
            tracker,
            survey_thread: SideThread::default(),
            driver_thread: SideThread::default(),
            chore_thread: SideThread::default(),
            disposal,
            #[cfg(feature = "audio")]
            audio: Mutex::default(),
            #[cfg(feature = "manifest")]
            listing,
        };
        Ok((shared, mesh_plan))
    }

    /// Changes the engine outside a step.
    pub fn edit<R>(self: &Arc<Self>, edit: impl FnOnce(&mut Engine) -> R) -> R {
        self.engine.lock().change(self, edit)
    }

    /// [Edits](Self::edit) for what may outlive the manager. `None` once that is gone.
    pub fn reach<R>(shared: &Weak<Self>, edit: impl FnOnce(&mut Engine, &Arc<Self>) -> R) -> Option<R> {
        let shared = shared.upgrade()?;
        let mut engine = shared.engine.lock();
        (!engine.has_ended).then(|| engine.change(&shared, |engine| edit(engine, &shared)))
    }

    /// Changes the engine after it has caught up with the workers and with what has been dropped, and then wakes the host if
    /// there is something for a step to do.
    pub fn change<R>(self: &Arc<Self>, engine: &mut Engine, change: impl FnOnce(&mut Engine) -> R) -> R {
        engine.catch_up(self);
        let result = engine.change(self, change);
        if engine.entries.inspect().has_news() || engine.waiters.have_news() {
            self.mailbox.notifier.notify(News::Work);
        }
        result
    }

    /// Freeing large things is no work for the render thread.
    pub fn free_later(&self, things: impl MaybeSend + 'static) {
        let release = self.environment.memory.expect_release();
        self.executor.run_soon(move || drop((things, release)));
    }

    /// For a call in which the driver may take milliseconds. Without workers it is made at once.
    pub fn call_driver(&self, call: impl FnOnce() + MaybeSend + 'static) {
        if self.executor.has_workers() {
            self.driver_thread.spawn(&self.executor, async move { call() });
        } else {
            call();
        }
    }

    /// Runs one step, and `then` before anything else can change the engine. `None` once the manager is gone.
    ///
    /// wgpu calls the host's callbacks inside `poll` and `submit`, and those may ask for loads, so the engine is not
    /// locked for either.
    pub fn step<R>(self: &Arc<Self>, views: Option<&[View]>, then: impl FnOnce(&mut Engine) -> R) -> Option<R> {
        self.executor.run_without_workers();
        // Without a turn, wgpu would keep the frame waiting. Its uploads go with a later one.
        let turn = if views.is_some() { self.disposal.turn_for_a_frame() } else { Some(self.disposal.turn()) };
        // A poll waits while another thread presents.
        let must_poll = turn.is_some() && self.engine.lock().awaits_a_callback();
        if must_poll && let Some((device, queue)) = &self.environment.capabilities().gpu {
            crate::gpu::poll(device, queue);
        }
        let now = self.environment.timers.now();
        let stepping = self.stepping.lock();
        let mut engine = Some(self.engine.lock()).filter(|engine| !engine.has_ended)?;
        let batch = engine.step(self, now, views, turn.is_some());
        let result = engine.change(self, then);
        let wakers = engine.waiters.take_due();
        drop(engine);
        if let Some(batch) = batch {
            batch.submit();
        }
        drop((stepping, turn));
        // An executor may poll at once, on this thread.
        for waker in wakers {
            waker.wake();
        }
        Some(result)
    }
}
