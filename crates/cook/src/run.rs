//! One cook, from the folder to the pack.

use std::collections::{BTreeSet, HashSet};
use std::fs::Metadata;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_io::disk::At as _;
use resident_io::manifest::{Manifest, ManifestBuilder, ManifestEntry};
use resident_io::pack::derived::name_of;
use resident_io::pack::fields::Digest;
use resident_io::pack::sequence::Sequence;
use resident_io::pack::trace::Use;
use resident_io::pack::{Pack, Trace};

use super::inventory::{Inventory, Stamp, starts_as_pack};
use super::journal::{Journal, Page, WrittenPack};
use super::output::{Output, check_layers};
use super::pool::WorkerPool;
use super::product::{Chef, Product};
use super::rules::Rules;
use super::state::CookState;
use super::{CookReport, Cooker};

/// A cook starts again after it has deleted damage from the cache. A model's images can take a round of their own.
const ROUNDS: usize = 3;

impl Cooker {
    /// `None` if a file's stamp cannot be trusted yet.
    fn fingerprint(&self, inventory: &Inventory) -> Option<Digest> {
        let stamps: Vec<_> =
            inventory.files.iter().map(|it| it.is_settled.then_some((&it.key, it.stamp))).collect::<Option<_>>()?;
        let [order, only] = [&self.order, &self.only].map(|trace| trace.as_ref().map(Trace::to_json));
        let steps: Vec<_> = self.steps.iter().map(|step| step.name()).collect();
        let below: Vec<_> = self.below.iter().map(|pack| pack.info().identity).collect();
        let target = self.target.to_string();
        let manifest = self.manifest.as_ref().map(Manifest::to_json);
        let options = (target, self.is_coarse_only, order, only, manifest, steps, below, &inventory.links);
        Some(name_of(&[&serde_json::to_vec(&(options, stamps)).ok()?]))
    }

    pub(super) fn run(&self, out: &Path) -> Result<CookReport> {
        if out.is_dir() || out.file_name().is_none() {
            return Err(Error::invalid("it is a folder, and the pack needs the name of a file")).at(out);
        }
        let written_page = Page::new(&self.cache, out, "receipt");
        // A pack that was cooked here may have been damaged since.
        let was_cooked = |len| written_page.read::<WrittenPack>().is_some_and(|written| written.stamp.len == len);
        let is_foreign =
            |file: Metadata| !file.is_file() || (file.len() > 0 && !starts_as_pack(out) && !was_cooked(file.len()));
        if out.metadata().is_ok_and(is_foreign) {
            return Err(Error::invalid("it is no pack, so it is not replaced")).at(out);
        }
        let is_base = |old: Pack| self.below.iter().any(|it| it.info().identity == old.info().identity);
        if !self.below.is_empty() && Pack::open(out).is_ok_and(is_base) {
            return Err(Error::invalid("a patch cannot replace its base")).at(out);
        }
        check_layers(self)?;
        let inventory = Arc::new(Inventory::take(&self.source, [out, self.cache.folder()])?);
        if let Some(root) = &self.root {
            inventory.check_confinement(root)?;
        }
        let fingerprint = self.fingerprint(&inventory);
        let last = written_page.read::<WrittenPack>().filter(|written| Some(written.stamp) == Stamp::of(out));
        if let Some(written) =
            last.as_ref().filter(|written| fingerprint.is_some() && written.fingerprint == fingerprint)
        {
            return Ok(CookReport::of_unchanged(written));
        }
        let journal_page = Page::new(&self.cache, &self.source, &self.target.to_string());
        let mut journal: Journal = journal_page.read().unwrap_or_default();
        journal.recall(&inventory);
        let rules = Rules::read(&self.source)?;
        let pool = WorkerPool::new(self.threads, self.memory.get());
        let made = Default::default();
        let state = CookState {
            target: self.target,
            rules,
            inventory,
            cache: &self.cache,
            pool,
            made,
            must_start_again: Default::default(),
            cache_error: Default::default(),
        };

        let mut rounds = (0..ROUNDS).map(|_| self.round(&state, out, last.as_ref()));
        let mut result = rounds.next().expect("there is one");
        while state.must_start_again.swap(false, Ordering::Relaxed)
            && let Some(again) = rounds.next()
        {
            result = again;
        }
        self.cache.trim(0);
        let (mut report, product, header) = result?;
        let made = state.made.lock();
        let cooked = product.packed_files.iter().filter(|(_, packed_file)| made.contains(&packed_file.artifact.name));
        let reason = |key, settings| journal.reason(&state.inventory, key, settings);
        report.cooked =
            cooked.map(|(key, packed_file)| (key.clone(), reason(key, &packed_file.ingredients.settings))).collect();
        report.reused = report.assets - report.cooked.len();
        journal.update(
            &state.inventory,
            product.packed_files.into_iter().map(|(key, packed_file)| (key, packed_file.ingredients)),
        );
        journal_page.write(&journal);
        if let Some((header, stamp)) = header.zip(Stamp::of(out)) {
            report.pack_bytes = Some(Bytes::new(stamp.len));
            let warnings = report.warnings.iter().map(|it| (it.key().cloned(), it.reason().into())).collect();
            let fingerprint = fingerprint.filter(|_| report.failures.is_empty());
            let missed = report.missed.clone();
            let assets = report.assets;
            let counts = [report.written, report.deleted];
            written_page.write(&WrittenPack { fingerprint, header, stamp, assets, warnings, missed, counts });
        }
        Ok(report)
    }

    /// With the header of the pack, if there is one.
    fn round(
        &self,
        state: &CookState,
        out: &Path,
        last: Option<&WrittenPack>,
    ) -> Result<(CookReport, Product, Option<Vec<u8>>)> {
        let inventory = &*state.inventory;
        let mut report = CookReport::default();
        report.warnings.extend(state.rules.idle(inventory.files.iter().map(|file| &file.key)));
        report.warnings.extend(inventory.oddities());
        if self.only.as_ref().is_some_and(|list| list.keys().is_empty()) {
            report.warnings.push(Error::invalid("the list names nothing, so the pack is empty"));
        }
        let is_asset =
            |key: &Key| inventory.get(key).is_some_and(|it| it.key == *key) && !state.rules.of(key).is_excluded;
        let mut builder = ManifestBuilder::new("").without_hashes();
        builder.add_some(&self.source, is_asset, &mut report.failures)?;
        for edited in self.manifest.iter() {
            builder.keep_edits(edited);
        }
        // A duplicate id is among the failures already.
        let mut ids = HashSet::new();
        for entry in builder.entries_mut().iter_mut() {
            entry.id = entry.id.filter(|&id| ids.insert(id));
        }
        let manifest = builder.finish()?;

        let (roots, named) = self.choose(inventory, &manifest, &mut report.failures)?;
        let mut product = Chef { cooker: self, state, manifest: &manifest }.cook(roots, &named);
        state.cache_error.lock().clone().map_or(Ok(()), Err)?;
        report.failures.append(&mut product.failures);
        report.assets = product.packed_files.len();
        for (key, packed_file) in &product.packed_files {
            report
                .warnings
                .extend(packed_file.artifact.cooked.notes.warnings.iter().map(|it| Error::invalid(it).of(key)));
        }
        if !report.failures.is_empty() && !self.keeps_going {
            return Ok((report, product, None));
        }
        self.order.iter().try_for_each(|trace| report.follow(trace, &product))?;
        let output = Output::new(self, &product, state)?;
        [report.written, report.deleted] = output.counts();
        if last.is_none_or(|last| last.header != output.header) {
            output.write(out, &product, state)?;
        }
        Ok((report, product, Some(output.header)))
    }

    /// What the product starts from, and the files that a list or a trace names.
    fn choose<'a>(
        &self,
        inventory: &'a Inventory,
        manifest: &'a Manifest,
        failures: &mut Vec<Error>,
    ) -> Result<(Vec<&'a ManifestEntry>, BTreeSet<&'a Key>)> {
        let mut files = |trace: &Trace, is_required: bool| -> Result<BTreeSet<_>> {
            let mut file = |(used, at): (&Use, Option<usize>)| {
                let missing = || Error::new(ErrorKind::NotFound, inventory.lacks(&used.key)).of(&used.key);
                failures.extend((is_required && at.is_none()).then(missing));
                Some(&inventory.files[at?].key)
            };
            Ok(inventory.names.follow(trace)?.filter_map(&mut file).collect())
        };
        let listed = self
            .manifest
            .as_ref()
            .map(|it| files(&it.entries().iter().map(|it| it.key.whole()).collect(), true))
            .transpose()?;
        let only = self.only.as_ref().map(|trace| files(trace, true)).transpose()?;
        let mut named = self.order.as_ref().map(|trace| files(trace, false)).transpose()?.unwrap_or_default();
        named.extend(only.iter().flatten());
        let chosen = only.or(listed);
        let is_root =
            |it: &&ManifestEntry| it.key.label().is_none() && chosen.as_ref().is_none_or(|all| all.contains(&it.key));
        Ok((manifest.entries().iter().filter(is_root).collect(), named))
    }
}

impl CookReport {
    /// Notes where a trace and the product differ.
    fn follow(&mut self, trace: &Trace, product: &Product) -> Result<()> {
        let entries: Vec<_> = product.packed_files.values().map(|packed_file| &packed_file.entry).collect();
        let sequence = Sequence::of(trace, &entries)?;
        if sequence.places.is_empty() {
            let such_as =
                sequence.unknown.first().map(|key| format!(", but others, such as {key}")).unwrap_or_default();
            return Err(Error::new(ErrorKind::NotFound, format!("the order names none of the assets{such_as}")));
        }
        self.missed = sequence.missed(&entries);
        self.warnings.extend(
            sequence.unknown.iter().map(|key| Error::invalid("the order names it, and the pack lacks it").of(key)),
        );
        Ok(())
    }
}

impl CookReport {
    fn of_unchanged(written: &WrittenPack) -> Self {
        let warning = |(key, reason): &(Option<Key>, String)| key.iter().fold(Error::invalid(reason), Error::of);
        Self {
            assets: written.assets,
            reused: written.assets,
            written: written.counts[0],
            deleted: written.counts[1],
            pack_bytes: Some(Bytes::new(written.stamp.len)),
            warnings: written.warnings.iter().map(warning).collect(),
            missed: written.missed.clone(),
            ..Self::default()
        }
    }
}
