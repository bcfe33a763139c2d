//! What the last cook of a folder found, kept in the cache. It spares work and gives reasons, and may be lost.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use resident_core::identity::Key;
use resident_io::pack::DerivedCache;
use resident_io::pack::derived::{JOURNAL_SUFFIX, TOOL_VERSION};
use resident_io::pack::fields::{Digest, digest, hex};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::inventory::{Inventory, Stamp};

/// Where a note about some path is kept.
pub(super) struct Page<'a>(&'a DerivedCache, Digest);

impl<'a> Page<'a> {
    pub fn new(cache: &'a DerivedCache, about: &Path, topic: &str) -> Self {
        let path = std::path::absolute(about).unwrap_or_default().components().collect::<PathBuf>();
        Self(cache, digest(&[path.as_os_str().as_encoded_bytes(), topic.as_bytes()].join(&0)))
    }

    fn path(&self) -> PathBuf {
        self.0.folder().join(hex(&self.1) + JOURNAL_SUFFIX)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = std::fs::read(self.path()).ok()?;
        let (hash, json) = bytes.split_first_chunk()?;
        (digest(json) == *hash).then(|| serde_json::from_slice(json).ok())?
    }

    pub fn write(&self, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("its keys are strings");
        _ = self.0.draft(&self.1).and_then(|mut draft| {
            draft.file.write_all(&[&digest(&json)[..], &json].concat())?;
            draft.publish(&self.path())
        });
    }
}

/// What one asset was cooked from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ingredients {
    pub settings: String,
    /// Its own file, and then the others that were read, each with the start of its hash if it was there.
    pub files: Vec<(Key, Option<u64>)>,
}

pub(super) fn short_hash(inventory: &Inventory, key: &Key) -> Option<u64> {
    inventory.get(key)?.hash().ok()?.first_chunk().copied().map(u64::from_le_bytes)
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Journal {
    tool: String,
    hashes: BTreeMap<Key, (Stamp, String)>,
    cooks: BTreeMap<Key, Ingredients>,
}

impl Journal {
    /// Gives the files that have not been touched their hashes.
    pub fn recall(&self, inventory: &Inventory) {
        for file in &inventory.files {
            let known = self.hashes.get(&file.key).filter(|(stamp, _)| *stamp == file.stamp);
            known.and_then(|(_, hash)| blake3::Hash::from_hex(hash).ok()).map(|hash| file.hash.set(hash.into()));
        }
    }

    /// Why an asset had to be cooked.
    pub fn reason(&self, inventory: &Inventory, key: &Key, settings: &str) -> String {
        let Some(last) = self.cooks.get(key) else { return "it is new".into() };
        match last.files.iter().find(|(key, hash)| short_hash(inventory, key) != *hash) {
            Some((own, _)) if own == key => "it has changed".into(),
            Some((other, _)) => format!("{other} has changed"),
            None if self.tool != TOOL_VERSION => "the cooker has changed".into(),
            None if last.settings != settings => "its settings or its uses have changed".into(),
            None => "the cache no longer has it".into(),
        }
    }

    pub fn update(&mut self, inventory: &Inventory, cooks: impl Iterator<Item = (Key, Ingredients)>) {
        let settled = inventory.files.iter().filter(|file| file.is_settled);
        self.hashes = settled.filter_map(|it| Some((it.key.clone(), (it.stamp, hex(it.hash.get()?))))).collect();
        self.cooks.retain(|key, _| inventory.get(key).is_some());
        self.cooks.extend(cooks);
        self.tool = TOOL_VERSION.into();
    }
}

/// Of a pack that was written without a failure.
#[derive(Serialize, Deserialize)]
pub(super) struct WrittenPack {
    /// Stands for the options, and for the stamp of every file.
    pub fingerprint: Option<Digest>,
    pub header: Vec<u8>,
    pub stamp: Stamp,
    pub assets: usize,
    pub warnings: Vec<(Option<Key>, String)>,
    pub missed: Vec<Key>,
    /// Of the files that it has, and that it deletes.
    pub counts: [usize; 2],
}
