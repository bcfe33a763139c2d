//! Decides which files a pack gets, and has each cooked.
//!
//! Models and the files of users' steps go first, since they say how the textures are used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Key;
use resident_io::manifest::{Manifest, ManifestEntry};
use resident_io::pack::derived::name_of;
use resident_io::pack::{Compression, DependencyKind, PackEntry};

use super::artifact::{Artifact, Cooked, Notes};
use super::inventory::SourceFile;
use super::journal::{Ingredients, short_hash};
use super::pool::Need;
use super::rules::{Format, Rule};
use super::state::{CookState, Job};
use super::texture::{self, Use, Uses};
use super::{CookStep, Cooker, checks, model, step};

/// A file of the pack.
pub(super) struct PackedFile {
    /// Its chunks have the offsets of the artifact.
    pub entry: PackEntry,
    pub artifact: Artifact,
    pub ingredients: Ingredients,
}

#[derive(Default)]
pub(super) struct Product {
    pub packed_files: BTreeMap<Key, PackedFile>,
    pub failures: Vec<Error>,
    done: AtomicUsize,
}

impl Product {
    /// Whether the cook of `file` has failed for want of `other`.
    fn has_blamed(&self, file: &Key, other: &Key) -> bool {
        let cause = format!("{other}: ");
        !self.packed_files.contains_key(file)
            && self.failures.iter().any(|it| it.key() == Some(file) && it.reason().contains(&cause))
    }
}

enum Way<'a> {
    Step(&'a dyn CookStep),
    Model,
    Texture(&'a Uses),
    /// With a check, if it is of a type that has a loader.
    Checked,
    Copy,
}

pub(super) struct Chef<'a> {
    pub cooker: &'a Cooker,
    pub state: &'a CookState<'a>,
    pub manifest: &'a Manifest,
}

impl<'a> Chef<'a> {
    /// Unless it is excluded, or no asset.
    fn listed(&self, key: &Key) -> Option<&'a ManifestEntry> {
        self.manifest.get(&self.state.inventory.get(key)?.key)
    }

    fn way<'u>(&'u self, listed: &ManifestEntry, uses: Option<&'u Uses>) -> Way<'u> {
        static NO_USES: Uses = Uses::new();
        let step = self.cooker.steps.iter().rev().find(|step| step.accepts(&listed.key));
        match (step, listed.asset_type.as_str()) {
            _ if self.state.rules.of(&listed.key).format == Format::Copy => Way::Copy,
            (Some(step), _) => Way::Step(&**step),
            (None, "model") => Way::Model,
            (None, "texture") => Way::Texture(uses.unwrap_or(&NO_USES)),
            _ => uses.map_or(Way::Checked, Way::Texture),
        }
    }

    /// `named` are wanted even if only the build of a model needs them.
    pub fn cook(&self, roots: Vec<&'a ManifestEntry>, named: &BTreeSet<&Key>) -> Product {
        let mut reached: BTreeMap<_, _> = roots.iter().map(|listed| (&listed.key, *listed)).collect();
        let mut product = Product::default();
        let mut next = roots;
        let mut rest = Vec::new();
        let mut uses = BTreeMap::<_, Uses>::new();
        let mut needed = named.clone();
        let mut buffers = BTreeSet::new();
        while !next.is_empty() {
            let (first, later): (Vec<_>, Vec<_>) =
                next.iter().partition(|it| it.asset_type == "model" || matches!(self.way(it, None), Way::Step(_)));
            self.serve(
                first.iter().map(|&listed| (listed, self.way(listed, None))).collect(),
                reached.len(),
                &mut product,
            );
            rest.extend(later);
            for listed in std::mem::take(&mut next) {
                let notes = product.packed_files.get(&listed.key).map(|packed_file| &packed_file.artifact.cooked.notes);
                for (key, kind) in self.dependencies(listed, notes) {
                    match self.listed(&key) {
                        Some(other) if kind == DependencyKind::Build => {
                            buffers.extend(
                                (listed.asset_type == "model" && other.asset_type == "bytes").then_some(&other.key),
                            );
                        }
                        Some(other) => {
                            needed.insert(&other.key);
                            next.extend(reached.insert(&other.key, other).is_none().then_some(other));
                        }
                        None if kind == DependencyKind::Build || self.state.inventory.get(&key).is_some() => {}
                        None if product.has_blamed(&listed.key, &key) => {}
                        None => {
                            let cause = format!("it needs {key}: {}", self.state.inventory.lacks(&key));
                            product.failures.push(Error::new(ErrorKind::NotFound, cause).of(&listed.key));
                        }
                    }
                }
                let textures = notes.iter().flat_map(|notes| notes.textures.iter().cloned());
                let pages = listed
                    .dependencies
                    .iter()
                    .filter(|_| listed.asset_type == "atlas")
                    .map(|key| (key.clone(), Use::default()));
                for (other, used) in textures.chain(pages).filter_map(|(key, used)| Some((self.listed(&key)?, used))) {
                    uses.entry(&other.key).or_default().insert(used);
                }
            }
        }
        rest.retain(|listed: &&ManifestEntry| !buffers.contains(&listed.key) || needed.contains(&listed.key));
        let total = *product.done.get_mut() + rest.len();
        self.serve(rest.iter().map(|&it| (it, self.way(it, uses.get(&it.key)))).collect(), total, &mut product);
        product.failures.sort_by(|a, b| (a.key(), a.reason()).cmp(&(b.key(), b.reason())));
        product.failures.dedup();
        product
    }

    /// By the names that the files have.
    fn dependencies(&self, listed: &ManifestEntry, notes: Option<&Notes>) -> Vec<(Key, DependencyKind)> {
        let inputs = notes.iter().flat_map(|it| &it.inputs).map(|key| (key.clone(), DependencyKind::Build));
        // The manifest also lists a model's buffers, and images that nothing uses.
        let is_rewritten = listed.asset_type == "model" && notes.is_some_and(|it| !it.is_copy);
        let stated =
            listed.dependencies.iter().filter(|_| !is_rewritten).map(|key| (key.whole(), DependencyKind::Runtime));
        let shipped =
            self.state.rules.of(&listed.key).ships_with.into_iter().map(|key| (key, DependencyKind::Packaging));
        let all =
            notes.iter().flat_map(|it| it.dependencies.iter().cloned()).chain(inputs).chain(stated).chain(shipped);
        let as_named =
            |(key, kind): (Key, _)| (self.state.inventory.get(&key).map_or(key, |file| file.key.clone()), kind);
        all.map(as_named).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn serve(&self, mut orders: Vec<(&ManifestEntry, Way)>, total: usize, product: &mut Product) {
        // The largest go first, so that no core works alone at the end.
        orders.sort_by_key(|(listed, _)| std::cmp::Reverse(listed.size));
        let cook = |(listed, way): &(&ManifestEntry, Way)| {
            let packed_file = self.packed_file(listed, way).map_err(|error| error.of(&listed.key));
            let copy = (packed_file.is_err() && self.cooker.keeps_going)
                .then(|| self.packed_file(listed, &Way::Copy).ok())
                .flatten();
            let done = product.done.fetch_add(1, Ordering::Relaxed) + 1;
            for progress in self.cooker.progress.iter() {
                progress(&listed.key, done, total);
            }
            (packed_file, copy)
        };
        for (packed_file, copy) in self.state.pool.map(&orders, cook) {
            let packed_file = packed_file.map_err(|error| product.failures.push(error)).ok().or(copy);
            product.packed_files.extend(packed_file.map(|packed_file| (packed_file.entry.key.clone(), packed_file)));
        }
    }

    fn packed_file(&self, listed: &ManifestEntry, way: &Way) -> Result<PackedFile> {
        let state = self.state;
        let key = &listed.key;
        let file =
            state.inventory.get(key).ok_or_else(|| Error::new(ErrorKind::Changed, "it appeared during the cook"))?;
        let rule = state.rules.of(key);
        let target = state.target;
        let source_hash = file.hash()?;
        // A first frame waits for all the geometry, and decompressing that takes longer than reading what it saves.
        let compression =
            rule.compression.unwrap_or(if matches!(way, Way::Model) { Compression::None } else { Compression::Zstd });
        let settings = match way {
            Way::Step(step) => format!("step {} {target} {compression} {key}", step.name()),
            Way::Model => {
                format!("model {target} {} {key} {}", rule.settings(), state.rules.for_parts(key))
            }
            Way::Texture(uses) => texture::settings(key, target, &rule, uses),
            Way::Checked => format!("{} {compression}", checks::kind_of(listed)),
            Way::Copy if listed.asset_type == "model" => format!("copy {compression} {key}"),
            Way::Copy => format!("copy {compression}"),
        };
        let recipe = name_of(&[settings.as_bytes(), &source_hash]);
        let artifact = state.derive(key, recipe, compression, |job| make(job, listed, file, way, &rule))?;

        let cooked = &artifact.cooked;
        let entries = self.manifest.entries();
        let parts = entries[entries.partition_point(|it| it.key.as_str() <= key.as_str())..].iter();
        let parts =
            parts.take_while(|it| it.key.as_str().starts_with(key.as_str())).filter(|it| it.key.path() == key.path());
        let mut entry = PackEntry::new(key.clone(), cooked.chunks.clone());
        entry.id = listed.id;
        entry.asset_type = listed.asset_type.clone();
        entry.source_hash = source_hash;
        entry.settings = format!("{target}: {}", cooked.notes.summary);
        entry.dependencies = self.dependencies(listed, Some(&cooked.notes));
        entry.priority = listed.priority;
        entry.groups = listed.groups.clone();
        entry.parts = parts.filter_map(|it| Some((it.key.label()?.into(), it.id?, it.asset_type.clone()))).collect();

        let files =
            [key].into_iter().chain(&cooked.notes.inputs).map(|it| (it.clone(), short_hash(&state.inventory, it)));
        Ok(PackedFile { entry, ingredients: Ingredients { settings, files: files.collect() }, artifact })
    }
}

fn make(job: &Job, listed: &ManifestEntry, file: &SourceFile, way: &Way, rule: &Rule) -> Result<Cooked> {
    /// What a file may decode to, or a step make of it, for each of its bytes.
    const GROWTH: u64 = 16;
    let key = &listed.key;
    let room = || job.state.pool.reserve(Need::Part, file.stamp.len.saturating_mul(GROWTH));
    match (way, listed.asset_type.as_str()) {
        (Way::Step(own), _) => (room(), step::cook(job, *own, key)).1,
        (Way::Model, _) => model::cook(job, key, rule),
        (Way::Copy, "model") => {
            let mut cooked = job.copy(file)?;
            cooked.notes.textures = model::textures(job, key).unwrap_or_default();
            Ok(cooked)
        }
        (Way::Copy, _) => job.copy(file),
        (Way::Texture(uses), _) => texture::cook(job, (&job.inputs, key, None), rule, uses, || job.copy(file)),
        (Way::Checked, _) => {
            let warning = checks::check(job, listed, room)?;
            let mut cooked = job.copy(file)?;
            cooked.notes.warnings.extend(warning);
            Ok(cooked)
        }
    }
}
