//! The life of a version: reserved, filled, published, retired, destroyed.

use std::time::Duration;

use super::entry::{Body, Chain, LadderFill};
use super::{Command, Contents, Progress, Residency, Span, VersionId};
use crate::budget::{Charge, Domain, Stage};
use crate::identity::EntryId;
use crate::sabotage::{Promise, broken};
use crate::units::{FrameId, MipLevel, Submission};

pub(super) struct Version {
    /// The entry whose fill this is, until the fill ends or is cancelled.
    filling: Option<EntryId>,
    /// The first frame that could see it.
    first_frame: Option<FrameId>,
    memory: Memory,
}

enum Memory {
    /// A ladder's, or something of the host's, which may not have been charged.
    Own(Option<Charge>),
    /// A span is `None` once a later version has taken it over.
    Mesh([Option<Span>; 2]),
}

impl Residency {
    fn start_fill(&mut self, id: EntryId, memory: Memory, contents: Contents) -> VersionId {
        let version = self.versions.insert(Version { filling: Some(id), first_frame: None, memory });
        self.fills_in_flight += 1;
        self.touch(id);
        self.commands.push(Command::Fill(id, version, contents));
        version
    }

    /// Starts a version from `top` on, which takes what it can from the published one.
    pub(super) fn fill_ladder(&mut self, id: EntryId, top: MipLevel, charge: Charge, asked: Option<Duration>) {
        let ladder = self.entries[id].ladder().expect("it is a ladder");
        let source = ladder.published().filter(|_| ladder.shape.copies);
        let upload = top.get()..source.map_or(ladder.shape.levels(), |source| source.top.max(top).get());
        let held = ladder.published().map_or(top, |chain| chain.top);
        if asked.is_some() {
            let end = if ladder.shape.domain() == Domain::Geometry { upload.start + 1 } else { upload.end };
            self.reloads += u64::from(end.saturating_sub(upload.start.max(ladder.finest_seen.get())));
        }
        self.retention.admit(self.policy.eviction, id, ladder.shape.tops_above(held).filter(|it| !it.finer_than(top)));
        let contents = Contents::Levels { upload, copy_from: source.map(|source| source.version) };
        let chain = Chain { version: self.start_fill(id, Memory::Own(Some(charge)), contents), top };
        let ladder = self.entries[id].ladder_mut().expect("it is a ladder");
        ladder.fill = Some(LadderFill { chain, progress: Progress::Reading, asked });
        ladder.behind_since = None;
    }

    pub(super) fn fill_mesh(&mut self, id: EntryId, spans: [Span; 2]) {
        let version = self.start_fill(id, Memory::Mesh(spans.clone().map(Some)), Contents::Mesh(spans));
        self.entries[id].mesh_mut().expect("it is a mesh").fill = Some(version);
    }

    /// Of a mesh that is in the arenas, or being filled there.
    pub(super) fn spans(&self, version: VersionId) -> [&Span; 2] {
        let Memory::Mesh(spans) = &self.versions[version].memory else { unreachable!("it is a mesh") };
        spans.each_ref().map(|span| span.as_ref().expect("it is the mesh's latest version"))
    }

    /// Replaces a resident mesh by a copy at the `new` spans. Where there is none, it keeps the one that it has.
    pub(super) fn move_mesh(&mut self, id: EntryId, mut new: [Option<Span>; 2]) {
        let from = self.entries[id].mesh().and_then(|mesh| mesh.resident).expect("it is resident");
        let Version { memory: Memory::Mesh(old), first_frame, .. } = &mut self.versions[from] else {
            unreachable!("it is a mesh")
        };
        // The frames that saw the old version use a span that it hands on.
        let first_frame = first_frame.filter(|_| new.contains(&None));
        let spans = [0, 1].map(|pool| new[pool].take().or_else(|| old[pool].take()).expect("it has both"));
        let to =
            self.versions.insert(Version { filling: None, first_frame, memory: Memory::Mesh(spans.clone().map(Some)) });
        self.entries[id].mesh_mut().expect("it is a mesh").resident = Some(to);
        self.commands.push(Command::Move { from, to, spans });
        self.publish(id, to);
        self.retire(from);
    }

    /// A version for memory that the host fills, and may use in any frame.
    fn hosts_version(&mut self, charge: Option<Charge>) -> VersionId {
        self.versions.insert(Version {
            filling: None,
            first_frame: Some(FrameId::default()),
            memory: Memory::Own(charge),
        })
    }

    /// Gives a room its memory.
    pub fn grant(&mut self, id: EntryId, charge: Charge) {
        let version = self.hosts_version(Some(charge));
        self.make_resident(version);
        if let Body::Room(room) = &mut self.entries[id].body {
            room.granted = Some(version);
        }
        self.commands.push(Command::Grant(id, version));
        self.touch(id);
    }

    /// A version that is destroyed once the live frames, and all that has been submitted, are done.
    pub fn retire_foreign(&mut self, charge: Option<Charge>) -> VersionId {
        let version = self.hosts_version(charge);
        self.retire(version);
        version
    }

    /// Keeps a charge until the next step's submission is done.
    pub fn retire_staging(&mut self, charge: Charge) {
        let version =
            self.versions.insert(Version { filling: None, first_frame: None, memory: Memory::Own(Some(charge)) });
        self.retire(version);
    }

    /// Says that the frames which have begun already see a version too.
    pub fn show_to_live_frames(&mut self, version: VersionId) {
        self.versions[version].first_frame = Some(FrameId::default());
    }

    #[cfg(feature = "pack")]
    pub(super) fn was_published(&self, version: VersionId) -> bool {
        self.versions.get(version).is_some_and(|version| version.first_frame.is_some())
    }

    pub(super) fn filling(&self, version: VersionId) -> Option<EntryId> {
        self.versions.get(version)?.filling
    }

    pub(super) fn take_fill(&mut self, id: EntryId) -> Option<VersionId> {
        self.touch(id);
        match &mut self.entries[id].body {
            Body::Ladder(ladder) => ladder.fill.take().map(|fill| fill.chain.version),
            Body::Mesh(mesh) => mesh.fill.take(),
            _ => None,
        }
    }

    /// Cancels the entry's fill, if it has one. Its memory is retired when the job has ended.
    pub(super) fn cancel_fill(&mut self, id: EntryId) {
        if let Some(version) = self.take_fill(id) {
            self.advance(version, Stage::Retiring);
            self.commands.push(Command::Cancel(version));
        }
    }

    fn advance(&mut self, id: VersionId, stage: Stage) {
        let version = &mut self.versions[id];
        version.filling = None;
        match &mut version.memory {
            Memory::Own(charge) => charge.iter_mut().for_each(|charge| charge.advance(stage)),
            Memory::Mesh(spans) if stage == Stage::Retiring => self.arenas.leave(id, spans),
            Memory::Mesh(_) => {}
        }
    }

    pub(super) fn make_resident(&mut self, version: VersionId) {
        self.advance(version, Stage::Resident);
    }

    pub(super) fn publish(&mut self, id: EntryId, version: VersionId) {
        self.versions[version].first_frame.get_or_insert(self.retirement.next_frame());
        self.commands.push(Command::Publish(id, version));
        self.meters.note_new_picture();
    }

    /// Gives up a version that new frames no longer see.
    pub(super) fn retire(&mut self, version: VersionId) {
        self.advance(version, Stage::Retiring);
        self.retirement.retire(version, self.versions[version].first_frame);
    }

    pub(super) fn completed(&mut self, submission: Submission) {
        let submission = Submission(submission.0 + u64::from(broken(Promise::NoEarlyFree)));
        while let Some(id) = self.retirement.pop_unused(submission) {
            match self.versions.remove(id).expect("a version is retired once").memory {
                Memory::Own(charge) => self.commands.push(Command::Destroy(id, charge)),
                Memory::Mesh(spans) => {
                    self.commands.push(Command::Destroy(id, None));
                    self.arenas.leaving.remove(&id);
                    spans.into_iter().flatten().for_each(|span| self.arenas.free(span, &mut self.commands));
                }
            }
            self.unpark(id);
            self.changed = true;
        }
    }
}
