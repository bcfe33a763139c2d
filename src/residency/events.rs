//! How each event changes the state.

use super::entry::{Body, Chain, FloorState, Ladder, LadderFill, MeshState, RoomState};
use super::{Command, Event, Eviction, Outcome, Progress, Residency, Shape, VersionId};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::EntryId;
use crate::sabotage::{Promise, broken};
use crate::units::{Bytes, MipLevel};

impl Residency {
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Opened(id, result) => self.opened(id, result),
            Event::Progressed(version, progress) => {
                let Some(id) = self.filling(version) else { return };
                match &mut self.entries[id].body {
                    Body::Ladder(ladder) => ladder.fill.iter_mut().for_each(|fill| fill.progress = progress),
                    Body::Mesh(mesh) => mesh.progress = progress,
                    _ => {}
                }
                self.survey.measured = None;
                self.touch(id);
            }
            Event::Ended(version, outcome) => self.ended(version, outcome),
            Event::Completed(submission) => self.completed(submission),
            Event::FrameDropped(frame) => self.retirement.frame_dropped(frame),
        }
    }

    fn opened(&mut self, id: EntryId, result: Result<Shape>) {
        let Some(entry) = self.entries.get(id).filter(|entry| matches!(entry.body, Body::Opening)) else { return };
        let (floor, progress) = (FloorState::Settled, Progress::Reading);
        self.importances.stale = true;
        let body = match result {
            Ok(Shape::Ladder(shape)) => Body::Ladder(Box::new(Ladder::new(shape))),
            Ok(Shape::Mesh(shape)) => {
                Body::Mesh(Box::new(MeshState { shape, resident: None, fill: None, progress, floor, surface: None }))
            }
            Ok(Shape::Room(domain, bytes)) => Body::Room(RoomState { domain, bytes, granted: None, floor }),
            Ok(Shape::Plain) => Body::Assembling,
            Err(error) => {
                let (from_file, successor) = (entry.from_file, entry.successor);
                self.entries_changed();
                if error.kind() == ErrorKind::OutOfMemory {
                    self.lower_cap(Bytes::ZERO);
                }
                self.drop_dependencies(id, |child| Some(child) != successor, Eviction::Released);
                if from_file && self.park(id, &error) {
                    return self.set_body(id, Body::Parked);
                }
                self.set_body(id, Body::Unreadable);
                return self.fail(id, error);
            }
        };
        self.entries_changed();
        self.set_body(id, body);
        self.reconsider_floor(id);
    }

    fn ended(&mut self, version: VersionId, outcome: Outcome) {
        self.fills_in_flight -= 1;
        self.changed = true;
        let Some(id) = self.filling(version) else { return self.retire(version) };
        let error = match outcome {
            Outcome::Filled => None,
            Outcome::Failed(error) => Some(error),
            Outcome::Cancelled => Some(Error::invalid("its load was stopped before it finished")),
        };
        self.touch(id);
        match error.as_ref().map(Error::kind) {
            Some(ErrorKind::OutOfMemory) if self.entries[id].ladder().is_some() => {
                return self.ladder_ran_out(id, version);
            }
            Some(ErrorKind::OutOfMemory) => self.lower_cap(Bytes::ZERO),
            _ => {}
        }
        if error.as_ref().is_some_and(|error| self.entries[id].is_pending() && self.park(id, error)) {
            self.take_fill(id);
            self.retire(version);
            return self.set_floor(id, FloorState::Queued);
        }
        match (&mut self.entries[id].body, error) {
            (Body::Mesh(mesh), None) => {
                mesh.resident = mesh.fill.take();
                self.make_resident(version);
                self.publish(id, version);
            }
            (Body::Mesh(mesh), Some(error)) => {
                mesh.fill = None;
                self.retire(version);
                self.fail(id, error);
            }
            (Body::Ladder(ladder), error) => {
                let fill = ladder.fill.take().expect("the version is being filled");
                match error {
                    None => self.ladder_filled(id, fill),
                    Some(error) => self.ladder_failed(id, fill.chain, error),
                }
                self.versions_changed(id);
            }
            _ => unreachable!("only ladders and meshes are filled"),
        }
    }

    fn ladder_filled(&mut self, id: EntryId, LadderFill { chain, asked, .. }: LadderFill) {
        let ladder = self.entries[id].ladder_mut().expect("it is a ladder");
        let before = ladder.published();
        let place = if chain.top == ladder.shape.tail { &mut ladder.tail } else { &mut ladder.detail };
        let replaced = place.replace(chain);
        ladder.finest_seen = ladder.finest_seen.min(chain.top);
        let shown = ladder.published() != before;
        self.placements.has_arrivals |= ladder.first_frame.is_none();
        ladder.first_frame.get_or_insert(self.retirement.next_frame());
        self.make_resident(chain.version);
        if shown {
            self.publish(id, chain.version);
        }
        if let Some(old) = replaced {
            self.retire(old.version);
        }
        if let Some(asked) = asked {
            self.latency.record(self.now - asked);
        }
    }

    fn ladder_failed(&mut self, id: EntryId, chain: Chain, error: Error) {
        let ladder = self.entries[id].ladder_mut().expect("it is a ladder");
        // Which level was at fault is unknown, so the next try leaves out only the finest.
        ladder.finest_sound = ladder.finest_sound.max(MipLevel::new(chain.top.get() + 1));
        // Coarser levels would fare no better while the source is at fault.
        if error.transient().is_some_and(|it| it.fault.is_likely_to_pass()) {
            let none = MipLevel::new(ladder.shape.tail.get() + 1);
            ladder.finest_sound = ladder.finest_sound.max(ladder.published().map_or(none, |shown| shown.top));
        }
        if chain.top == ladder.shape.tail {
            ladder.shape.copies = false;
        }
        if broken(Promise::LastGoodVersion)
            && let Some(good) = ladder.detail.take()
        {
            ladder.tail = None;
            self.retire(good.version);
        }
        self.retire(chain.version);
        self.fail(id, error);
    }

    /// Records the cause. What the entry has published stays.
    pub(super) fn fail(&mut self, id: EntryId, error: Error) {
        let entry = &mut self.entries[id];
        let error = error.of(&entry.key);
        tracing::warn!("{error}");
        self.commands.extend((entry.users > 0 || entry.holds == 0).then(|| Command::Report(error.clone())));
        self.commands.extend(error.transient().map(|_| Command::Heal(id)));
        entry.error = Some(error);
        if !entry.is_published() {
            self.commands.push(Command::Substitute { entry: id, failed: true });
        }
        self.touch(id);
        self.changed = true;
    }
}
