//! The parts of the manager under its lock, and the order in which a step runs them.

mod budget;
mod commands;
mod device;
mod making;

use std::sync::Arc;
use std::time::Duration;

use resident_core::identity::EntryId;
use resident_core::{Action, Command, Event, Policy, View};

use super::auto_budget::AutoBudget;
use super::chores::Chores;
use super::entries::Entries;
use super::feedback::FeedbackBuffers;
use super::journal::Journal;
use super::leases::Leases;
use super::mailbox::{Inbox, Message, Release};
use super::notifier::WakeReasons;
use super::opening;
use super::outages::Outages;
use super::publisher::Publisher;
use super::recovery::Recovery;
use super::regions::Worlds;
use super::reloading::Reloads;
use super::scopes::Scopes;
use super::shared::Shared;
use super::updates::Updates;
use super::uploads::Uploads;
use super::waiters::Waiters;
use crate::gpu::{Batch, Gpu};
use crate::jobs::Opened;

pub(super) struct Engine {
    pub entries: Entries,
    pub gpu: Gpu,
    pub auto_budget: AutoBudget,
    pub publisher: Publisher,
    pub uploads: Uploads,
    pub updates: Updates,
    pub reloads: Reloads,
    pub outages: Outages,
    pub recovery: Recovery,
    pub waiters: Waiters,
    pub scopes: Scopes,
    pub worlds: Worlds,
    pub feedbacks: FeedbackBuffers,
    pub leases: Leases,
    pub journal: Journal,
    pub chores: Chores,
    #[cfg(feature = "pack")]
    pub recorder: Option<super::recorder::Recorder>,
    /// The manager has been dropped. What outlives it must not use the engine.
    pub has_ended: bool,
    inbox: Inbox,
    /// While releases wait for their turn, this makes a job wait for host memory that would otherwise fail.
    expected_release: Option<Box<dyn Send>>,
    commands: Vec<Command>,
    /// Those that are looked at when the commands are done, in case they are held whole and not exact.
    may_be_lossy: Vec<EntryId>,
}

impl Engine {
    pub fn new(
        entries: Entries,
        (gpu, auto_budget): (Gpu, AutoBudget),
        publisher: Publisher,
        inbox: Inbox,
        uploads: Uploads,
        reloads: Reloads,
        recovery: Recovery,
    ) -> Self {
        Self {
            entries,
            gpu,
            auto_budget,
            publisher,
            uploads,
            updates: Updates::default(),
            reloads,
            outages: Outages::default(),
            recovery,
            waiters: Waiters::default(),
            scopes: Scopes::default(),
            worlds: Worlds::default(),
            feedbacks: FeedbackBuffers::default(),
            leases: Leases::default(),
            journal: Journal::default(),
            chores: Chores::default(),
            #[cfg(feature = "pack")]
            recorder: None,
            has_ended: false,
            inbox,
            expected_release: None,
            commands: Vec::new(),
            may_be_lossy: Vec::new(),
        }
    }

    /// Runs `change`, and then carries out what the decisions have answered. So between two of these, no command waits.
    pub fn change<R>(&mut self, shared: &Arc<Shared>, change: impl FnOnce(&mut Self) -> R) -> R {
        let result = change(self);
        self.carry_out_commands(shared);
        result
    }

    /// `views` are those of a new frame; without them, the last ones stand. Unless it `may_submit`, it starts nothing that needs wgpu.
    pub fn step(
        &mut self,
        shared: &Arc<Shared>,
        now: Duration,
        views: Option<&[View]>,
        may_submit: bool,
    ) -> Option<Batch> {
        self.change(shared, |this| {
            this.follow_driver(shared, now, may_submit);
            // No frame waits for a blocking call.
            this.hear(shared, views.map_or(usize::MAX, |_| this.entries.inspect().work_per_step()));
            this.entries.handle(Event::Time(now));
        });
        self.change(shared, |this| {
            this.reloads.review(shared, &mut this.entries, now);
            this.recovery.fail_orphans(&mut this.entries);
        });
        self.change(shared, |this| {
            if may_submit {
                this.uploads.take_staged(shared, &mut this.entries, &mut this.gpu, views.map(|_| now));
            }
            this.entries.apply(Action::Commit);
        });
        self.change(shared, |this| {
            this.updates.start_waiting(shared, &mut this.entries);
            // A file that an upload has found changed is loading again before anybody sees the failure.
            this.reloads.review(shared, &mut this.entries, now);
            if let Some(views) = views {
                this.publisher.drawn.tell(&mut this.entries);
                this.entries.residency.look(views);
            }
            this.worlds.follow_views(shared, &mut this.entries, &mut this.scopes, now);
        });
        self.worlds.place_models(&mut self.entries, &mut self.scopes, now);
        self.plan(shared);
        #[cfg(feature = "pack")]
        if let Some(recorder) = &mut self.recorder {
            recorder.record_step(&mut self.entries, now, views.is_some());
        }
        self.change(shared, |this| {
            this.updates.start_waiting(shared, &mut this.entries);
            this.scopes.finish(&mut this.entries);
            if !this.entries.inspect().has_device() {
                this.entries.apply(Action::ForgetDevice);
            }
        });
        self.journal.watch_budget(&shared.ledger);
        let inspect = self.entries.inspect();
        self.chores.start_if_quiet(shared, inspect);
        self.auto_budget.watch_for_room(shared, inspect.budget().is_auto() && inspect.is_short_of_room());
        if !self.entries.inspect().has_device() {
            return None;
        }
        let fence = may_submit.then(|| self.entries.residency.take_fence()).flatten();
        self.gpu.batch(fence)
    }

    /// Whether a poll could bring anything.
    pub fn awaits_a_callback(&self) -> bool {
        self.gpu.awaits_a_callback() || self.publisher.groups.feedback_counters.values().any(|it| it.in_flight() > 0)
    }

    /// Hears what the GPU and the driver have got done.
    fn follow_driver(&mut self, shared: &Arc<Shared>, now: Duration, may_submit: bool) {
        // In this order, the last thing to be freed is never missed.
        let is_destroying = shared.disposal.is_busy();
        if shared.disposal.take_progress() || !is_destroying {
            self.entries.handle(Event::Destroying(is_destroying));
        }
        self.entries.handle(Event::Polled(self.gpu.collect(now)));
        // Meshes may move into them.
        if may_submit {
            self.take_arenas(false);
        }
        if let Some(job) = self.gpu.trim_job(now) {
            shared.call_driver(job);
        }
        if self.entries.inspect().budget().is_auto() && self.entries.inspect().has_device() {
            self.auto_budget.read_if_due(shared, now);
        }
    }

    /// Answers the order for arenas if it is done, or in any case if they are wanted `at_once`. Returns whether there are new ones.
    fn take_arenas(&mut self, at_once: bool) -> bool {
        let Some(has_worked) = self.gpu.take_arenas(at_once) else { return false };
        self.entries.handle(Event::ArenasCreated(has_worked));
        has_worked
    }

    fn plan(&mut self, shared: &Arc<Shared>) {
        let _span = tracing::trace_span!("plan").entered();
        let has_news = self.entries.inspect().has_news();
        self.change(shared, |this| this.entries.residency.plan());
        // Without workers, the arenas that a plan has stopped for are made at once.
        while !shared.executor.has_workers() && self.change(shared, |this| this.take_arenas(true)) {
            self.change(shared, |this| this.entries.residency.plan());
        }
        if let Some(job) = self.gpu.arena_job() {
            let wake_host = shared.mailbox.notifier.wake_host();
            shared.call_driver(move || {
                job();
                wake_host();
            });
        }
        if has_news {
            self.uploads.update_priorities(&self.entries);
            opening::update_pixels(&self.entries);
        }
    }

    /// Hears from the workers, and of what has been dropped. It releases no more than `most` things, and leaves the rest for later.
    pub fn hear(&mut self, shared: &Arc<Shared>, most: usize) {
        for frame in self.publisher.dropped_frames() {
            self.entries.handle(Event::FrameDropped(frame));
        }
        for _ in 0..self.inbox.messages.len() {
            if let Ok(message) = self.inbox.messages.try_recv() {
                self.receive(shared, message);
            }
        }
        for _ in 0..self.inbox.releases.len().min(most) {
            match self.inbox.releases.try_recv() {
                Ok(Release::Asset(id, interest)) => self.entries.apply(Action::Release(id, interest)),
                Ok(Release::Placement(id)) => self.entries.apply(Action::Unplace(id)),
                Ok(Release::View(id)) => self.entries.apply(Action::EndViewPrefetch(id)),
                Ok(Release::Scope(id)) => self.scopes.end(&mut self.entries, id),
                Ok(Release::World(id)) => self.worlds.end(&mut self.entries, &mut self.scopes, id),
                Err(_) => {}
            }
        }
        self.scopes.release_some(&mut self.entries, most);
        self.leases.end_dropped(shared, &mut self.entries);
        let expects_more = !self.inbox.releases.is_empty() || self.scopes.some_are_ending();
        if expects_more != self.expected_release.is_some() {
            self.expected_release = expects_more.then(|| Box::new(shared.environment.memory.expect_release()) as _);
            self.entries.apply(Action::ExpectReleases(expects_more));
        }
    }

    /// Hears what a call outside a step should know of.
    pub fn catch_up(&mut self, shared: &Arc<Shared>) {
        self.change(shared, |this| this.hear(shared, Policy::HURRY * this.entries.inspect().work_per_step()));
    }

    fn receive(&mut self, shared: &Arc<Shared>, message: Message) {
        let Self { entries, publisher, .. } = self;
        match message {
            Message::Time(time) => entries.handle(Event::Time(time)),
            Message::Opened(id, result, attempt) => {
                if matches!(&result, Ok(Opened::Texture(source)) if source.lacks_feature)
                    && let Some(entry) = entries.registry().get(id)
                {
                    self.journal.note_lacking_feature(&entry.key);
                }
                opening::hear_result(shared, entries, id, result, attempt);
            }
            Message::Notice(notice, time) => self.reloads.hear(shared, &mut self.journal, notice, time),
            Message::Reload(file) => self.reloads.at_once(file),
            Message::OutageOver(cause) => self.outages.end(shared, entries, &mut self.reloads, cause),
            Message::Unreserved(id) => entries.roll_back(id),
            Message::Progressed(version, progress) => entries.handle(Event::Progressed(version, progress)),
            Message::Staged(version, chunk) => self.uploads.note_end(version, chunk, resident_core::Outcome::Uploaded),
            Message::Stopped(version, outcome) => self.uploads.note_end(version, self.gpu.newest_chunk(), outcome),
            Message::Surveyed(survey) => entries.handle(Event::Surveyed(survey)),
            Message::Available(limit) => self.follow_machine(shared, limit),
            Message::Unbound(id) => publisher.groups.remove(id),
            Message::Vacated(table, index) => publisher.groups.vacate(table, index, entries.inspect().frames().0),
            Message::TableDropped(id) => publisher.groups.remove_table(id),
            Message::Feedback(news) => self.feedbacks.hear(entries, &mut publisher.groups, news),
            Message::Release(_) => unreachable!("those have a queue of their own"),
        }
    }

    /// Whether another step would get further without hearing from a worker.
    #[cfg(not(target_family = "wasm"))]
    pub fn needs_step(&self) -> bool {
        self.entries.inspect().needs_step()
            || self.gpu.is_busy()
            || self.reloads.has_news()
            || self.scopes.some_are_ending()
    }

    pub fn wake_reasons(&self) -> WakeReasons {
        let inspect = self.entries.inspect();
        let frame_end = inspect.waits_for_a_frame();
        let uploads_wait = self.uploads.some_are_staged() || self.gpu.is_full() || self.gpu.has_new_arenas();
        let swap_waits = self.publisher.has_changes() || (frame_end && self.publisher.is_between_swaps());
        WakeReasons {
            frame: inspect.can_improve() || self.reloads.has_news() || uploads_wait || swap_waits,
            room: inspect.is_short_of_room(),
            frame_end,
        }
    }

    /// Cancels every job, and ends every wait.
    pub fn end(&mut self) {
        self.has_ended = true;
        self.uploads.cancel_all();
        self.entries.catalog = Default::default();
        self.chores = Chores::default();
        self.reloads.stop();
        self.auto_budget.stop();
        self.outages = Outages::default();
        self.expected_release = None;
        self.publisher.forget_frames();
        self.waiters.note_end();
    }
}
