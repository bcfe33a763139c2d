//! Carries out the commands on the witness, and checks each.

use std::sync::Arc;

use super::content::{self, File, VERTEX_BYTES};
use super::run::Run;
use super::witness::{Allocation, Situation};
use crate::bounds::Bounds;
use crate::budget::{Charge, Domain};
use crate::identity::EntryId;
use crate::priority::Priority;
use crate::units::{Bytes, MipLevel};
use crate::{
    Command, Contents, Cover, Event, Eviction, Fact, Part, ProxyUse, Shading, Shape, Sides, TextureUse, VersionId,
};

impl Run {
    /// Returns whether it has created arenas.
    pub fn execute(&mut self) -> bool {
        let mut commands = Vec::new();
        self.residency.take_commands(&mut commands);
        let mut replaced = Vec::new();
        let mut abandoned = Vec::new();
        let mut has_new_arenas = false;
        for command in commands {
            let command = self.mutate_command(command);
            if self.verbose {
                println!("{:?} {command:?} with {}", self.now, self.ledger.usage());
            }
            let before = self.witness.used();
            match command {
                Command::Survey(survey) => assert!(self.survey.replace(survey).is_none(), "two surveys run at once"),
                Command::Open(id) => {
                    assert!(!self.opening.contains(&id), "an entry is opened twice at once");
                    self.opening.push(id);
                }
                Command::Prioritise(_, priority) => self.seen.note(Situation::Raise, priority > Priority::Normal),
                Command::Changed(_) | Command::Heal(_) | Command::HeldWhole(_) => {}
                Command::Report(error) => self.seen.note(Situation::ChainOfCauses, error.causes().count() > 1),
                Command::Late(_) => self.seen.note(Situation::MissedDeadline, true),
                Command::Upload(entry, version, contents) => self.upload(entry, version, contents),
                Command::Cancel(version) => {
                    self.seen.note(Situation::Cancel, true);
                    self.witness.allocations.get_mut(&version).expect("it is being filled").cancelled = true;
                }
                Command::Publish(id, version) => {
                    let allocation = &self.witness.allocations[&version];
                    assert!(allocation.entry == id, "promise 5: an entry shows another's version");
                    assert!(allocation.complete, "promise 6: an unfinished version was published");
                    self.witness.published.insert(id, version);
                    let table = self.residency.inspect().tile_table(id).map(|table| self.witness.reached_from(table));
                    self.witness.tables.insert(id, table.unwrap_or_default());
                }
                Command::Move { from, to, spans } => {
                    self.seen.note(Situation::Move, true);
                    let old = &self.witness.allocations[&from];
                    let Some(Contents::Mesh(before)) = old.contents.clone() else { panic!("no mesh") };
                    for span in spans.iter().filter(|it| !before.contains(it)) {
                        self.witness.check_span_is_free(span);
                    }
                    assert!(old.complete, "promise 6: an unfinished mesh was moved");
                    self.seen.note(Situation::Compaction, spans.iter().any(|span| before.contains(span)));
                    self.witness.add_complete(to, old.entry, Some(Contents::Mesh(spans)), [0; 2]);
                    self.witness.submit(vec![from, to]);
                }
                Command::Grant(id, version) => {
                    self.seen.note(Situation::Grant, true);
                    let File::Leaf(Shape::Charge(domain, bytes)) = self.files[self.entries[&id]] else {
                        panic!("no room")
                    };
                    let bytes = [Domain::Textures, Domain::Geometry].map(|it| bytes.get() * u64::from(it == domain));
                    self.witness.add_complete(version, id, None, bytes);
                    self.witness.published.insert(id, version);
                    self.witness.show_to_live_frames(version);
                }
                Command::Supersede { entry, revision, leased } => {
                    replaced.push(revision);
                    self.seen.note(Situation::Revision, true);
                    self.seen.note(Situation::LeasedRevision, leased);
                    for member in self.leases.iter_mut().flatten().filter(|member| leased && **member == entry) {
                        *member = revision;
                    }
                    for allocation in self.witness.allocations.values_mut() {
                        let traded =
                            [(entry, revision), (revision, entry)].into_iter().find(|it| it.0 == allocation.entry);
                        allocation.entry = traded.map_or(allocation.entry, |(_, other)| other);
                    }
                }
                Command::Adopt { .. } => self.seen.note(Situation::Unchanged, true),
                Command::Abandon { entries, .. } => abandoned.extend(entries),
                Command::Withdraw(id) => {
                    self.witness.published.remove(&id);
                    self.lost.push(id);
                }
                Command::Limit(limit) => {
                    self.seen.note(Situation::LoweredCap, limit < self.residency.inspect().budget().device_limit())
                }
                Command::Assemble(id) => self.assemble(id),
                Command::Substitute { entry, .. } => {
                    assert!(
                        !self.witness.published.contains_key(&entry),
                        "promise 6: a fallback replaced a good version"
                    );
                }
                Command::Remove(id, reason) => {
                    self.seen.note(Situation::Pressure, reason == Eviction::Pressure);
                    self.seen.note(Situation::CacheFull, reason == Eviction::CacheFull);
                    let mut held =
                        self.holds.iter().map(|(id, _)| id).chain(self.leases.iter().flatten()).chain(&self.pins);
                    assert!(held.all(|&held| held != id), "a held entry was removed");
                    self.entries.remove(&id).expect("an entry is removed once");
                    self.revisions.remove(&id);
                    self.witness.published.remove(&id);
                    self.witness.removed.insert(id);
                }
                // One that the witness has not heard of only marks the end of the live frames.
                Command::Destroy(version, None) if !self.witness.allocations.contains_key(&version) => {
                    self.seen.note(Situation::HostMemoryReclaimed, true);
                }
                Command::Destroy(version, charge) => {
                    self.witness.destroy(version);
                    self.free_later(charge, before);
                }
                Command::CreateArenas(arenas) => {
                    assert!(self.ordered.is_empty(), "arenas are ordered twice at once");
                    for (arena, size) in arenas.into_iter().flatten() {
                        self.witness.arenas.insert(arena, (size.get(), (size.get() + 4).next_multiple_of(64)));
                        self.ordered.push(arena);
                    }
                    has_new_arenas = !self.is_late(2) && self.deliver_arenas();
                }
                Command::DestroyArena(arena, charge) => {
                    self.seen.note(Situation::ArenaFreed, true);
                    self.witness.destroy_arena(arena);
                    self.free_later(Some(charge), before);
                }
            }
            self.witness.check_budget();
        }
        self.check_coherence(&replaced, &abandoned);
        (self.residency.registry().has_commands() && self.execute()) || has_new_arenas
    }

    /// Answers the order for arenas, if there is one. Returns whether it has created any.
    pub fn deliver_arenas(&mut self) -> bool {
        let ordered = std::mem::take(&mut self.ordered);
        if ordered.is_empty() {
            return false;
        }
        if self.is_starved {
            self.witness.arenas.retain(|arena, _| !ordered.contains(arena));
        }
        self.residency.handle(Event::ArenasCreated(!self.is_starved));
        !self.is_starved
    }

    /// Now and then, what the witness has destroyed since it used `before` stays in memory for some steps.
    fn free_later(&mut self, charge: Option<Charge>, before: [u64; 3]) {
        if self.is_late(2) {
            self.seen.note(Situation::LateDestruction, true);
            let after = self.witness.used();
            for at in [0, 1] {
                self.witness.being_freed[at] += before[at] - after[at];
            }
            self.being_freed.push(charge);
            self.residency.handle(Event::Destroying(true));
        }
    }

    pub fn finish_freeing(&mut self) {
        self.being_freed.clear();
        self.witness.being_freed = [0; 2];
        self.residency.handle(Event::Destroying(false));
    }

    fn upload(&mut self, entry: EntryId, version: VersionId, contents: Contents) {
        assert!(self.residency.inspect().has_device(), "something is filled without a device");
        let bytes = match (&contents, &self.files[self.entries[&entry]]) {
            (Contents::Levels { upload, copy_from }, File::Leaf(Shape::Chain(shape) | Shape::Tiled(shape, _))) => {
                let copied_from = copy_from.map(|source| match &self.witness.allocations[&source].contents {
                    Some(Contents::Levels { upload, .. }) => upload.start,
                    _ => panic!("a texture copies from something else"),
                });
                assert!(
                    copied_from.unwrap_or(shape.levels()) <= upload.end,
                    "promise 6: some level comes from nowhere"
                );
                self.seen.note(Situation::Growth, copy_from.is_some() && !upload.is_empty());
                self.seen.note(Situation::Shrink, upload.is_empty());
                let domain = shape.scale().domain();
                self.seen.note(Situation::LevelOfDetail, domain == Domain::Geometry && upload.start < shape.tail.get());
                let bytes = shape.charge(MipLevel::new(upload.start)).get();
                [Domain::Textures, Domain::Geometry].map(|it| bytes * u64::from(it == domain))
            }
            (&Contents::Tile { pool, slot, .. }, File::Leaf(Shape::Tiled(..))) => {
                self.seen.note(Situation::Tile, true);
                self.seen.note(Situation::SlotReuse, self.witness.fill_slot(pool, slot, version));
                [0; 2]
            }
            (&(Contents::Pool { slots } | Contents::Table { slots, .. }), File::Leaf(Shape::Tiled(_, tiles))) => {
                let size = tiles.sizes.iter().find(|size| size.slots == slots).expect("it has that size");
                let is_pool = matches!(contents, Contents::Pool { .. });
                self.seen.note(
                    Situation::NewPool,
                    is_pool && self.witness.tables.get(&entry).is_some_and(|it| !it.is_empty()),
                );
                [if is_pool { size.pool } else { size.table }.get(), 0]
            }
            (Contents::Mesh(spans), File::Leaf(Shape::Mesh(shape))) => {
                assert_eq!(spans.each_ref().map(|span| Bytes::new(span.bytes.end - span.bytes.start)), shape.0);
                assert_eq!(spans[0].bytes.start % VERTEX_BYTES, 0);
                for span in spans {
                    self.witness.check_span_is_free(span);
                }
                [0; 2]
            }
            _ => panic!("promise 5: an entry is filled as another type"),
        };
        self.uploads_started += 1;
        let contents = Some(contents);
        let allocation = Allocation { entry, contents, bytes, job_running: true, cancelled: false, complete: false };
        self.witness.allocations.insert(version, allocation);
    }

    fn assemble(&mut self, id: EntryId) {
        self.residency.handle(Event::Learned(id, Fact::HostBytes(Bytes::kib(3))));
        let family = self.residency.registry().family(id);
        let domain = |id: EntryId| match self.entries.get(&id).map(|&it| &self.files[it]) {
            Some(File::Leaf(Shape::Chain(shape))) => Some((id, shape.scale().domain())),
            Some(File::Leaf(Shape::Tiled(..))) => Some((id, Domain::Textures)),
            _ => None,
        };
        let is_mesh =
            |id: &EntryId| matches!(self.entries.get(id).map(|&it| &self.files[it]), Some(File::Leaf(Shape::Mesh(_))));
        let mesh = family.iter().copied().find(is_mesh);
        let assets: Vec<_> = family.into_iter().filter_map(domain).collect();
        if let Some(mesh) = mesh {
            self.residency.handle(Event::Learned(mesh, Fact::Mesh(content::tetrahedron())));
        }
        let parts = assets.into_iter().map(|(id, domain)| {
            let density = self.rng.f32() * -4.0;
            let texture = TextureUse {
                texture: id,
                uv_set: 0,
                uv_matrix: glam::Mat2::IDENTITY * density.exp2(),
                uv_offset: glam::Vec2::ZERO,
            };
            let textures = Vec::from_iter((domain == Domain::Textures).then_some(texture));
            let cover = [Cover::Opaque, Cover::Unknown, Cover::SeeThrough(0.5, None)][self.rng.usize(..3)];
            Part {
                transform: content::transform(&mut self.rng),
                bounds: Bounds::new([-1.0; 3], [1.0; 3]),
                area: 24.0,
                textures: textures.iter().map(|it| (it.texture, density)).collect(),
                mesh: (domain == Domain::Geometry).then_some((id, 3.5)),
                proxy: mesh.map(|mesh| ProxyUse {
                    mesh,
                    joint: 0,
                    shading: Arc::new(Shading { textures, cover, sides: Sides::Both }),
                }),
                rig: None,
                layers: None,
            }
        });
        self.residency.handle(Event::Learned(id, Fact::Parts(parts.collect())));
    }
}
