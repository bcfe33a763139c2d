//! The life of a version: reserved, filled, published, retired, destroyed.

use std::time::Duration;

use super::entry::{Body, Chain, TextureFill};
use super::{Command, Contents, Progress, Residency, Span, VersionId};
use crate::budget::{Charge, Stage};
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
    Texture(Charge),
    Mesh([Span; 2]),
}

impl Residency {
    fn start_fill(&mut self, id: EntryId, memory: Memory, contents: Contents) -> VersionId {
        let version = self.versions.insert(Version { filling: Some(id), first_frame: None, memory });
        self.fills_in_flight += 1;
        self.commands.push(Command::Fill(id, version, contents));
        version
    }

    /// Starts a version from `top` on, which takes what it can from the published one.
    pub(super) fn fill_texture(&mut self, id: EntryId, top: MipLevel, charge: Charge, asked: Option<Duration>) {
        let texture = self.entries[id].texture().expect("it is a texture");
        let source = texture.published().filter(|_| texture.shape.copies);
        let upload = top.get()..source.map_or(texture.shape.levels(), |source| source.top.max(top).get());
        if asked.is_some() {
            self.reloads += u64::from(upload.end.saturating_sub(upload.start.max(texture.finest_seen.get())));
        }
        let contents = Contents::Texture { upload, copy_from: source.map(|source| source.version) };
        let chain = Chain { version: self.start_fill(id, Memory::Texture(charge), contents), top };
        let texture = self.entries[id].texture_mut().expect("it is a texture");
        texture.fill = Some(TextureFill { chain, progress: Progress::Reading, asked });
        texture.behind_since = None;
    }

    pub(super) fn fill_mesh(&mut self, id: EntryId, spans: [Span; 2]) {
        let version = self.start_fill(id, Memory::Mesh(spans.clone()), Contents::Mesh(spans));
        if let Body::Mesh(mesh) = &mut self.entries[id].body {
            mesh.fill = Some(version);
        }
    }

    pub(super) fn filling(&self, version: VersionId) -> Option<EntryId> {
        self.versions.get(version)?.filling
    }

    /// Cancels the entry's fill, if it has one. Its memory is retired when the job has ended.
    pub(super) fn cancel_fill(&mut self, id: EntryId) {
        let version = match &mut self.entries[id].body {
            Body::Texture(texture) => texture.fill.take().map(|fill| fill.chain.version),
            Body::Mesh(mesh) => mesh.fill.take(),
            _ => None,
        };
        if let Some(version) = version {
            self.advance(version, Stage::Retiring);
            self.commands.push(Command::Cancel(version));
        }
    }

    fn advance(&mut self, id: VersionId, stage: Stage) {
        let version = &mut self.versions[id];
        version.filling = None;
        match &mut version.memory {
            Memory::Texture(charge) => charge.advance(stage),
            Memory::Mesh(_) if stage == Stage::Retiring => drop(self.arenas.leaving.insert(id)),
            Memory::Mesh(_) => {}
        }
    }

    pub(super) fn make_resident(&mut self, version: VersionId) {
        self.advance(version, Stage::Resident);
    }

    pub(super) fn publish(&mut self, id: EntryId, version: VersionId) {
        self.versions[version].first_frame.get_or_insert(self.retirement.next_frame());
        self.commands.push(Command::Publish(id, version));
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
                Memory::Texture(charge) => self.commands.push(Command::Destroy(id, Some(charge))),
                Memory::Mesh(spans) => {
                    self.commands.push(Command::Destroy(id, None));
                    self.arenas.leaving.remove(&id);
                    spans.into_iter().for_each(|span| self.arenas.free(span, &mut self.commands));
                }
            }
            self.changed = true;
        }
    }
}
