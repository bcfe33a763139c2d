//! What a user does, at random.

use std::time::Duration;

use fastrand::Rng;

use super::content::{self, Camera, File};
use super::mutations::Mutation;
use super::run::{FEEDBACK, Run, take_any};
use super::witness::Situation;
use crate::budget::{Budget, Domain};
use crate::error::{Error, ErrorKind};
use crate::identity::{EntryId, Key};
use crate::priority::Priority;
use crate::units::{Bytes, MipLevel};
use crate::*;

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
                let priority = self.priority();
                let interest = self.interest();
                let id = self.request(file, Origin::Request(priority));
                self.seen.note(
                    Situation::QueueFull,
                    self.residency.registry().error(id).is_some_and(|it| it.kind() == ErrorKind::QueueFull),
                );
                self.residency.apply(Action::Hold(id, interest));
                self.residency.apply(Action::Raise(id, priority));
                if self.one_in(4) {
                    self.residency.apply(Action::SetDeadline(id, Duration::from_millis(self.rng.u64(..300))));
                }
                self.holds.push((id, interest));
                if matches!(self.files[file], File::Model(_)) {
                    self.placements.push(self.residency.place(id, None, content::transform(&mut self.rng)));
                }
            }
            5..=7 => {
                if let Some((id, interest)) = take_any(&mut self.rng, &mut self.holds) {
                    self.residency.apply(Action::Release(id, interest));
                }
            }
            8 => {
                if let Some(id) = take_any(&mut self.rng, &mut self.placements) {
                    self.residency.apply(Action::Unplace(id));
                }
            }
            9 => {
                if let Some(&id) = self.rng.choice(&self.placements) {
                    self.residency.apply(Action::Move(id, content::transform(&mut self.rng)));
                }
            }
            10 | 11 => self.change_budget(),
            20 | 21 => self.revise(),
            22 => self.make_at_once(),
            23 | 24 => {
                let file = self.rng.usize(..self.files.len());
                let interest = self.interest();
                let id = self.request(file, Origin::Request(Priority::Prefetch));
                self.residency.apply(Action::Prefetch(id, interest));
            }
            25 => {
                let family = self.any_entry().map(|id| self.residency.registry().present_family(id));
                for &id in family.iter().flatten() {
                    self.residency.apply(Action::Lease(id));
                }
                self.leases.extend(family);
            }
            26 => {
                for id in take_any(&mut self.rng, &mut self.leases).into_iter().flatten() {
                    self.residency.apply(Action::EndLease(id));
                }
            }
            27 | 28 => self.manage(),
            29 => self.retry(),
            30 => self.reserve(),
            31 => self.end_reservation(),
            14 | 15 => {
                let is_tiled =
                    |(_, file): &(&EntryId, &usize)| matches!(self.files[**file], File::Leaf(Shape::Tiled(..)));
                let tiled: Vec<_> = self.entries.iter().filter(is_tiled).map(|(&id, _)| id).collect();
                self.window = self.rng.choice(tiled).map(|id| (id, content::window(&mut self.rng)));
            }
            12 | 13 => self.cameras[0] = Camera::new(&mut self.rng),
            _ => {
                if let Some(id) = self.any_entry() {
                    self.residency.apply(Action::Demand(id, Demand::level(MipLevel::new(self.rng.u32(..5)))));
                }
            }
        }
        self.execute();
    }

    /// What changes only which detail is wanted.
    fn steer(&mut self) {
        let row = 3 * self.rng.u32(..4);
        let textures = (0..3).filter_map(|_| self.any_entry()).collect::<Vec<_>>();
        let importance = Importance::default().bias(self.rng.f32() * 4.0 - 2.0).floor(self.rng.f32() * 200.0);
        let action = match self.rng.u8(..12) {
            0..=2 => Some(Action::SetFeedbackRows(FEEDBACK, row, textures)),
            3 => Some(Action::SetFeedbackRows(FEEDBACK, row, Vec::new())),
            4 => return self.prefetches.push(self.residency.prefetch_view(Camera::new(&mut self.rng).view())),
            5 => self.prefetches.pop().map(Action::EndViewPrefetch),
            8 => Some(Action::ShiftWorld(content::point(&mut self.rng) / 4.0)),
            9 | 10 => {
                let side = self.rng.bool().then(|| 32 << self.rng.u32(..5));
                Some(Action::SetMaxTextureSize(textures.first().copied().filter(|_| self.rng.bool()), side))
            }
            11 => Some(Action::DropSpareDetail),
            kind => textures.first().map(|&id| Action::SetImportance(id, (kind == 6).then_some(importance))),
        };
        if let Some(action) = action {
            self.residency.apply(action);
        }
    }

    fn priority(&mut self) -> Priority {
        [Priority::Low, Priority::Normal, Priority::Normal, Priority::High, Priority::Urgent][self.rng.usize(..5)]
    }

    fn interest(&mut self) -> Interest {
        if self.one_in(5) { Interest::Whole } else { Interest::Streamed }
    }

    pub fn any_entry(&mut self) -> Option<EntryId> {
        self.rng.choice(self.entries.keys()).copied().filter(|id| !self.revisions.contains(id))
    }

    fn manage(&mut self) {
        let Some(id) = self.any_entry() else { return };
        match self.rng.u8(..6) {
            0 => {
                self.pins.insert(id);
                self.residency.apply(Action::Pin(id));
            }
            1 => {
                if let Some(id) = self.pins.pop_first() {
                    self.residency.apply(Action::Unpin(id));
                }
            }
            2 => self.residency.apply(Action::Unload(id)),
            3 => {
                let size = Bytes::kib(self.rng.u64(..50));
                self.residency.apply(Action::Trim(Some(size)));
                assert!(self.residency.registry().idle_memory().total() <= size);
            }
            _ => {
                let priority = self.priority();
                self.residency.apply(Action::Raise(id, priority));
            }
        }
    }

    fn retry(&mut self) {
        let Some(id) = self.any_entry() else { return };
        for member in self.residency.registry().family(id) {
            self.seen.note(Situation::Retry, self.residency.registry().error(member).is_some());
            self.residency.apply(Action::Retry {
                entry: member,
                reopen: self.residency.registry[member].from_file && self.rng.bool(),
            });
        }
    }

    fn reserve(&mut self) {
        let file = self.rng.usize(..self.files.len());
        if matches!(self.files[file], File::Leaf(_)) && self.entry_of(file).is_none() {
            let id = self.request(file, Origin::Made);
            self.residency.apply(Action::Reserve(id));
            self.residency.apply(Action::Hold(id, Interest::Streamed));
            self.reserved.push(id);
        }
    }

    pub fn end_reservation(&mut self) {
        let Some(id) = take_any(&mut self.rng, &mut self.reserved) else { return };
        self.holds.push((id, Interest::Streamed));
        match &self.files[self.entries[&id]] {
            _ if !self.residency.registry().is_reserved(id) => {}
            File::Leaf(shape) if self.rng.bool() => {
                self.residency.apply(Action::OpenNow(id));
                self.residency.handle(Event::Opened(id, Ok(Some(shape.clone().storage()))));
            }
            _ => self.residency.apply(Action::GiveUp(id, Error::new(ErrorKind::Cancelled, "it was rolled back"))),
        }
    }

    pub fn let_go(&mut self) {
        let holds = self.holds.drain(..).map(|(id, interest)| Action::Release(id, interest));
        let leases = self.leases.drain(..).flatten().map(Action::EndLease);
        for action in holds.chain(leases).chain(std::mem::take(&mut self.pins).into_iter().map(Action::Unpin)) {
            self.residency.apply(action);
        }
        self.residency.apply(Action::Trim(None));
    }

    fn revise(&mut self) {
        let Some((id, file)) = self.any_entry().map(|id| (id, self.entries[&id])) else { return };
        // An update waits for a reload.
        if self.residency.registry[id]
            .next_revision
            .is_some_and(|it| self.residency.inspect().reloaded_entry(it).is_some())
        {
            return;
        }
        if matches!(self.files[file], File::Leaf(Shape::Chain(_) | Shape::Tiled(..) | Shape::Mesh(_)) | File::Missing) {
            let revision = self.revise_for(id, Reason::Update).expect("an update is always taken");
            self.execute();
            self.entries.insert(revision, file);
            self.revisions.insert(revision);
        }
    }

    fn make_at_once(&mut self) {
        let file = self.rng.usize(..self.files.len());
        let (File::Leaf(shape), None) = (&self.files[file], self.entry_of(file)) else { return };
        let shape = shape.clone();
        let id = self.request(file, Origin::Made);
        self.residency.apply(Action::Hold(id, Interest::Streamed));
        self.holds.push((id, Interest::Streamed));
        self.residency.apply(Action::OpenNow(id));
        self.residency.handle(Event::Opened(id, Ok(Some(shape.storage()))));
        self.execute();
        self.deliver_arenas();
        self.execute();
        self.residency.apply(Action::UploadNow(id));
        if self.execute() || self.deliver_arenas() {
            self.execute();
            self.residency.apply(Action::UploadNow(id));
            self.execute();
        }
        let started = self.witness.allocations.iter().find(|(_, it)| it.entry == id && it.job_running);
        let Some((&version, _)) = started else { return };
        self.seen.note(Situation::MadeAtOnce, true);
        let allocation = self.witness.allocations.get_mut(&version).expect("it was just added");
        allocation.job_running = false;
        allocation.complete = true;
        self.witness.show_to_live_frames(version);
        self.residency.apply(Action::ShowToLiveFrames(version));
        self.residency.handle(Event::Ended(version, Outcome::Uploaded));
    }

    fn entry_of(&self, file: usize) -> Option<EntryId> {
        self.entries.iter().find(|&(id, &known)| known == file && !self.revisions.contains(id)).map(|(&id, _)| id)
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
        let told = if self.mutation == Some(Mutation::LargerBudget) { Budget::device(Bytes::gib(1)) } else { budget };
        self.residency.set_budget(told).inspect_err(|_| _ = self.execute())?;
        self.witness.set_limits(
            [budget.limit(Domain::Textures), budget.limit(Domain::Geometry), budget.device_limit()].map(Bytes::get),
        );
        self.seen.note(Situation::LoweredLimit, !self.witness.is_within_limits());
        self.execute();
        Ok(())
    }
}
