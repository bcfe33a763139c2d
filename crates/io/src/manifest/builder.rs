//! Makes a manifest of the files in a folder.

use std::collections::HashMap;
use std::path::Path;

use resident_core::error::{Error, Result};
use resident_core::identity::{Key, folded};
use resident_core::units::Bytes;

use super::ids::{Found, scan};
use super::parts::{self, Survey};
use super::{Manifest, ManifestEntry};
use crate::disk::At as _;

/// Makes a [`Manifest`].
///
/// ```no_run
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::manifest::*}; }
/// # fn run() -> Result<(), resident::Error> {
/// let mut builder = resident::ManifestBuilder::new("assets");
/// builder.add_folder("assets")?;
/// builder.finish()?.write("assets.json")
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManifestBuilder {
    base: String,
    without_hashes: bool,
    entries: Vec<ManifestEntry>,
    extras: super::Extras,
    warnings: Vec<Error>,
}

/// `levels` and `levels/1` for `levels/1/map.glb`.
fn folders(key: &Key) -> impl Iterator<Item = String> {
    key.path().match_indices('/').map(|(at, _)| key.path()[..at].to_owned())
}

impl ManifestBuilder {
    /// `base` is where the keys start from: a URL, or a path from the manifest's own folder.
    pub fn new(base: impl Into<String>) -> Self {
        Self { base: base.into(), ..Self::default() }
    }

    /// Leaves the hashes out, which is much quicker. For a game that lists its folder at each start while it is worked on.
    #[must_use]
    pub fn without_hashes(mut self) -> Self {
        self.without_hashes = true;
        self
    }

    /// Adds one asset.
    pub fn add(&mut self, entry: ManifestEntry) {
        self.entries.push(entry);
    }

    /// Adds the files under a folder, with their ids, and the parts that have ids. Each file is in a group for each folder
    /// above it. Names that start with a dot are left out.
    ///
    /// # Errors
    /// If a file cannot be read, or an id is duplicate or broken.
    pub fn add_folder(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        let mut errors = Vec::new();
        self.add_some(folder.as_ref(), |_| true, &mut errors)?;
        errors.into_iter().next().map_or(Ok(()), Err)
    }

    /// Adds the files of a folder that are `wanted`. It goes on after one that cannot be read, or has a bad id.
    #[doc(hidden)]
    pub fn add_some(&mut self, folder: &Path, wanted: impl Fn(&Key) -> bool, errors: &mut Vec<Error>) -> Result<()> {
        let (found, _) = scan(folder, errors)?;
        let spellings: HashMap<_, _> =
            found.iter().map(|it| (folded(it.key.path().as_ref()), it.key.clone())).collect();
        let as_on_disk = |key: Key| match folder.join(key.path()).is_file() {
            true => key,
            false => spellings.get(&folded(key.path().as_ref())).cloned().unwrap_or(key),
        };
        let mut add = |Found { key, path, mut sidecar, .. }| {
            let survey =
                parts::survey(&path, sidecar.as_ref().is_some_and(|it| !it.parts.is_empty())).or_else(|error| {
                    self.warnings.push(error.of(&key));
                    let asset_type = parts::type_of(&path, &parts::head(&path).at(&path)?);
                    Ok::<_, Error>(Survey { asset_type, files: Vec::new(), buffers: 0, parts: Vec::new() })
                })?;
            let mut entry = ManifestEntry::new(&key, survey.asset_type);
            entry.id = sidecar.as_ref().map(|it| it.id);
            entry.groups = folders(&key).collect();
            entry.dependencies = survey.files.iter().map(|file| as_on_disk(key.sibling(file))).collect();
            entry.dependencies.sort();
            entry.dependencies.dedup();
            if self.without_hashes {
                entry.size = Some(Bytes::new(path.metadata().at(&path)?.len()));
            } else {
                std::fs::File::open(&path).and_then(|file| entry.measure(file)).at(&path)?;
            }
            self.add(entry);
            for sidecar in sidecar.iter_mut() {
                sidecar.follow(&survey.parts, || None);
            }
            let types: HashMap<_, _> = survey.parts.iter().map(|part| (part.label.as_str(), part.asset_type)).collect();
            for (part, id) in sidecar.iter().flat_map(|it| it.ids(&key).skip(1)) {
                let asset_type = types[part.label().unwrap_or_default()];
                self.add(ManifestEntry { id: Some(id), ..ManifestEntry::new(part, asset_type) });
            }
            Ok(())
        };
        errors.extend(found.into_iter().filter(|it| wanted(&it.key)).filter_map(|it| add(it).err()));
        Ok(())
    }

    /// The assets so far, to change or remove.
    pub fn entries_mut(&mut self) -> &mut Vec<ManifestEntry> {
        &mut self.entries
    }

    /// The files whose dependencies could not be found out. They are listed without.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Takes over what people have edited in an older manifest: priorities, groups, types other than the built-in ones,
    /// the dependencies of files that have no type but `bytes` or `text`, and keys of their own. An asset that has moved is found by its id.
    pub fn keep_edits(&mut self, old: &Manifest) {
        self.extras.clone_from(&old.extras);
        for entry in &mut self.entries {
            let Some(old) = entry.id.and_then(|id| old.resolve(id)).or(old.get(&entry.key)) else { continue };
            entry.priority = old.priority;
            entry.extras.clone_from(&old.extras);
            let own = old
                .groups
                .iter()
                .filter(|&group| !folders(&old.key).any(|it| it == *group) && !entry.groups.contains(group));
            entry.groups.extend(own.cloned().collect::<Vec<_>>());
            if matches!(entry.asset_type.as_str(), "bytes" | "text")
                && !matches!(old.asset_type.as_str(), "model" | "atlas")
            {
                entry.asset_type = old.asset_type.clone();
                entry.dependencies = old.dependencies.clone();
            }
        }
    }

    /// The manifest.
    ///
    /// # Errors
    /// If a key or an id is there twice.
    pub fn finish(self) -> Result<Manifest> {
        Manifest::new(self.base, self.entries, self.extras)
    }
}
