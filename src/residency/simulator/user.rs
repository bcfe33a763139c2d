//! What a user does, at random.

use std::time::Duration;

use fastrand::Rng;

use super::content::{self, Camera, File};
use super::run::{METER, Run, take_any};
use super::witness::Situation;
use crate::budget::{Budget, Domain};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::priority::Priority;
use crate::residency::*;
use crate::units::{Bytes, MipLevel};

impl Run {
    pub fn act(&mut self) {
        match self.rng.u8(..43) {
            38..=42 => self.steer(),
            32..=34 => self.reload(),
            35 if self.one_in(3) => self.lose_device(),
            35 | 36 => self.take_device(),
            37 => self.starve_or_feed(),
            0..=4 => {
                let file = self.rng.usize(..self.files.len());
                let (priority, interest) = (self.priority(), self.interest());
                let id = self.request(file, Origin::Request(priority));
                self.seen.note(
                    Situation::QueueFull,
                    self.residency.error(id).is_some_and(|it| it.kind() == ErrorKind::QueueFull),
                );
                self.residency.hold(id, interest);
                self.residency.hasten(id, priority);
                if self.one_in(4) {
                    self.residency.set_deadline(id, Duration::from_millis(self.rng.u64(..300)));
                }
                self.holds.push((id, interest));
                if matches!(self.files[file], File::Model(_)) {
                    self.placements.push(self.residency.place(id, Vec::new(), content::transform(&mut self.rng)));
                }
            }
            5..=7 => take_any(&mut self.rng, &mut self.holds)
                .into_iter()
                .for_each(|(id, how)| self.residency.release(id, how)),
            8 => take_any(&mut self.rng, &mut self.placements)
                .into_iter()
                .for_each(|id| self.residency.remove_placement(id)),
            9 => {
                if let Some(&id) = self.rng.choice(&self.placements) {
                    self.residency.move_placement(id, content::transform(&mut self.rng));
                }
            }
            10 | 11 => self.change_budget(),
            20 | 21 => self.revise(),
            22 => self.make_at_once(),
            23 | 24 => {
                let (file, interest) = (self.rng.usize(..self.files.len()), self.interest());
                let id = self.request(file, Origin::Request(Priority::Prefetch));
                self.residency.prefetch(id, interest);
            }
            25 => {
                let leased = self.any_entry().map(|id| self.residency.lease(id));
                self.leases.extend(leased);
            }
            26 => take_any(&mut self.rng, &mut self.leases)
                .into_iter()
                .flatten()
                .for_each(|id| self.residency.end_lease(id)),
            27 | 28 => self.manage(),
            29 => self.retry(),
            30 => self.reserve(),
            31 => self.end_reservation(),
            12 | 13 => self.cameras[0] = Camera::new(&mut self.rng),
            _ => {
                if let Some(id) = self.any_entry() {
                    self.residency.demand(id, Demand::level(MipLevel::new(self.rng.u32(..5))));
                }
            }
        }
        self.execute();
    }

    /// What changes only which detail is wanted.
    fn steer(&mut self) {
        let (row, textures) = (3 * self.rng.u32(..4), (0..3).filter_map(|_| self.any_entry()).collect::<Vec<_>>());
        let importance = Importance::default().bias(self.rng.f32() * 4.0 - 2.0).floor(self.rng.f32() * 200.0);
        match self.rng.u8(..8) {
            0..=2 => self.residency.watch_surface(METER, row, textures),
            3 => self.residency.unwatch_surface(METER, row),
            4 => self.warmings.push(self.residency.warm_view(Camera::new(&mut self.rng).view())),
            5 => self.warmings.pop().into_iter().for_each(|id| self.residency.forget_view(id)),
            kind => textures
                .first()
                .into_iter()
                .for_each(|&id| self.residency.set_importance(id, (kind == 6).then_some(importance))),
        }
    }

    fn priority(&mut self) -> Priority {
        [Priority::Low, Priority::Normal, Priority::Normal, Priority::High, Priority::Urgent][self.rng.usize(..5)]
    }

    fn interest(&mut self) -> Interest {
        if self.one_in(5) { Interest::Whole } else { Interest::Streamed }
    }

    pub fn any_entry(&mut self) -> Option<EntryId> {
        self.rng.choice(self.entries.keys()).copied().filter(|id| !self.successors.contains(id))
    }

    fn manage(&mut self) {
        let Some(id) = self.any_entry() else { return };
        match self.rng.u8(..6) {
            0 => {
                self.pins.insert(id);
                self.residency.pin(id);
            }
            1 => self.pins.pop_first().into_iter().for_each(|id| self.residency.unpin(id)),
            2 => assert_eq!(self.residency.unload(id), self.residency.key(id).is_none()),
            3 => {
                let size = Bytes::kib(self.rng.u64(..50));
                self.residency.trim_idle(Some(size));
                assert!(self.residency.depths().idle_bytes <= size);
            }
            _ => {
                let priority = self.priority();
                self.residency.hasten(id, priority);
            }
        }
    }

    fn retry(&mut self) {
        let Some(id) = self.any_entry() else { return };
        for member in self.residency.family(id) {
            self.seen.note(Situation::Retry, self.residency.error(member).is_some());
            self.residency.retry(member, self.residency.entries[member].from_file && self.rng.bool());
        }
    }

    fn reserve(&mut self) {
        let file = self.rng.usize(..self.files.len());
        if matches!(self.files[file], File::Leaf(_)) && self.entry_of(file).is_none() {
            let id = self.request(file, Origin::Made);
            self.residency.reserve(id);
            self.residency.hold(id, Interest::Streamed);
            self.reserved.push(id);
        }
    }

    pub fn end_reservation(&mut self) {
        let Some(id) = take_any(&mut self.rng, &mut self.reserved) else { return };
        self.holds.push((id, Interest::Streamed));
        match &self.files[self.entries[&id]] {
            _ if !self.residency.is_reserved(id) => {}
            File::Leaf(shape) if self.rng.bool() => {
                self.residency.start_open(id);
                self.residency.handle(Event::Opened(id, Ok(shape.clone())));
            }
            _ => self.residency.roll_back(id),
        }
    }

    pub fn let_go(&mut self) {
        std::mem::take(&mut self.holds).into_iter().for_each(|(id, interest)| self.residency.release(id, interest));
        std::mem::take(&mut self.leases).into_iter().flatten().for_each(|id| self.residency.end_lease(id));
        std::mem::take(&mut self.pins).into_iter().for_each(|id| self.residency.unpin(id));
        self.residency.trim_idle(None);
    }

    fn revise(&mut self) {
        let Some((id, file)) = self.any_entry().map(|id| (id, self.entries[&id])) else { return };
        // An update waits for a reload.
        if self.residency.entries[id].successor.is_some_and(|it| self.residency.predecessor(it).is_some()) {
            return;
        }
        if matches!(self.files[file], File::Leaf(Shape::Ladder(_) | Shape::Mesh(_)) | File::Missing) {
            let successor = self.residency.revise(id);
            self.execute();
            self.entries.insert(successor, file);
            self.successors.insert(successor);
        }
    }

    fn make_at_once(&mut self) {
        let file = self.rng.usize(..self.files.len());
        let (File::Leaf(shape), None) = (&self.files[file], self.entry_of(file)) else { return };
        let (shape, id) = (shape.clone(), self.request(file, Origin::Made));
        self.residency.hold(id, Interest::Streamed);
        self.holds.push((id, Interest::Streamed));
        self.residency.start_open(id);
        self.residency.handle(Event::Opened(id, Ok(shape)));
        let Some((version, contents)) = self.residency.admit_now(id) else { return };
        self.seen.note(Situation::MadeAtOnce, true);
        self.execute();
        self.fill(id, version, contents);
        let allocation = self.witness.allocations.get_mut(&version).expect("it was just added");
        (allocation.job_running, allocation.complete) = (false, true);
        self.witness.show_to_live_frames(version);
        self.residency.show_to_live_frames(version);
        self.residency.handle(Event::Ended(version, Outcome::Filled));
    }

    fn entry_of(&self, file: usize) -> Option<EntryId> {
        self.entries.iter().find(|&(id, &known)| known == file && !self.successors.contains(id)).map(|(&id, _)| id)
    }

    pub fn request(&mut self, file: usize, origin: Origin) -> EntryId {
        self.entry_of(file).unwrap_or_else(|| {
            let id = self.residency.create(Key::file(&file.to_string()), file % 3, origin);
            assert!(!self.witness.removed.contains(&id), "promise 5: a handle was given out twice");
            self.entries.insert(id, file);
            id
        })
    }

    pub fn change_budget(&mut self) {
        let size = |rng: &mut Rng| Bytes::new(rng.u64(1024..2048) << rng.u32(1..11));
        let mut budget = Budget::device(size(&mut self.rng));
        if self.one_in(6) {
            budget =
                budget.with(if self.rng.bool() { Domain::Textures } else { Domain::Geometry }, size(&mut self.rng));
        }
        if let Err(error) = self.set_budget(budget) {
            assert!(error.sufficient_limit().is_some(), "{error}");
        }
    }

    pub fn set_budget(&mut self, budget: Budget) -> Result<(), Error> {
        self.residency.set_budget(budget).inspect_err(|_| self.execute())?;
        self.witness.set_limits(
            [budget.limit(Domain::Textures), budget.limit(Domain::Geometry), budget.device_limit()].map(Bytes::get),
        );
        self.seen.note(Situation::LoweredLimit, !self.witness.is_within_limits());
        self.execute();
        Ok(())
    }
}
