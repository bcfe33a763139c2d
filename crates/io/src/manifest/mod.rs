//! What a game's assets are, without opening them: manifests, and the files that give ids.

mod builder;
mod hashes;
mod ids;
pub mod parts;
mod sidecar;
mod transactions;
mod unknown_keys;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

pub use builder::ManifestBuilder;
pub use hashes::Verifier;
pub use ids::{IdReport, Ids};
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{Id, Key};
use resident_core::priority::Priority;
use resident_core::units::Bytes;
use resident_formats::json;
use serde::{Deserialize, Serialize};
pub use unknown_keys::UnknownKey;

use crate::disk::{self, At as _};
use crate::source::PackStack;

const VERSION: u64 = 1;
const KEYS: &[&str] = &["version", "base", "assets"];
const ENTRY_KEYS: &[&str] =
    &["key", "id", "type", "size", "hash", "block_hashes", "dependencies", "priority", "groups"];
/// At the top of a folder of assets it has the rules for cooking them, and is not one of them.
pub const RULES_FILE: &str = "resident.toml";

/// The keys of an object that mean nothing to the library, and are kept for whoever wrote them.
type Extras = BTreeMap<String, serde_json::Value>;

/// A list of assets: their ids, types, sizes, hashes, dependencies, priorities and groups.
///
/// [`Config::manifest`](struct.Config.html#method.manifest) gives it to the manager. `docs/manifests.md` has the format.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// As its file has it.
    base: String,
    /// Joined to the folder that it was read from.
    joined_base: Option<String>,
    /// In the order of their keys.
    entries: Vec<ManifestEntry>,
    by_id: HashMap<Id, usize>,
    extras: Extras,
    /// Those that it was made from.
    #[doc(hidden)]
    pub packs: PackStack,
}

impl PartialEq for Manifest {
    fn eq(&self, other: &Self) -> bool {
        self.base == other.base
            && self.joined_base == other.joined_base
            && self.entries == other.entries
            && self.extras == other.extras
    }
}

/// A file, or a part of one, in a [`Manifest`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ManifestEntry {
    /// Where it is, from the manifest's base.
    pub key: Key,
    /// Who it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    /// What a group loads it as: `texture`, `model` and so on, or a name from
    /// [`Config::asset_type`](struct.Config.html#method.asset_type).
    #[serde(rename = "type")]
    pub asset_type: String,
    /// Of the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Bytes>,
    /// Of the file: `blake3:` and 64 hexadecimal digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    /// The files that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Key>,
    /// For requests that state none.
    #[serde(default)]
    pub priority: Priority,
    /// The groups that it is in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// The start of the hash of each block, so that a range can be verified without the rest.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    block_hashes: String,
    #[serde(flatten)]
    extras: Extras,
}

impl ManifestEntry {
    /// One with nothing but these.
    pub fn new(key: impl Into<Key>, asset_type: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            id: Default::default(),
            asset_type: asset_type.into(),
            size: Default::default(),
            hash: Default::default(),
            dependencies: Default::default(),
            priority: Default::default(),
            groups: Default::default(),
            block_hashes: Default::default(),
            extras: Extras::new(),
        }
    }
}

#[derive(Deserialize)]
struct Stored {
    #[serde(default)]
    base: String,
    assets: Vec<ManifestEntry>,
    #[serde(flatten)]
    extras: Extras,
}

/// Reads JSON that has a version, and refuses a later one before looking at the rest.
fn parse_versioned<T: serde::de::DeserializeOwned>(bytes: Vec<u8>, what: &str, newest: u64) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let text = resident_formats::text::decode(bytes)?;
    json::check(&text, &Default::default())?;
    match json::parse::<Versioned>(&text, what)?.version {
        version if (1..=newest).contains(&version) => json::parse(&text, what),
        version => Err(Error::unsupported(format!(
            "the {what} is of version {version}, and this program reads up to {newest}"
        ))),
    }
}

impl Manifest {
    fn new(base: String, mut entries: Vec<ManifestEntry>, extras: Extras) -> Result<Self> {
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].key == pair[1].key) {
            return Err(Error::invalid(format!("{} is listed twice", pair[0].key)));
        }
        let mut by_id = HashMap::new();
        for (index, entry) in entries.iter().enumerate() {
            hashes::check_form(entry).map_err(|cause| Error::invalid(format!("{}: {cause}", entry.key)))?;
            if let Some((id, other)) = entry.id.and_then(|id| Some((id, by_id.insert(id, index)?))) {
                return Err(ids::duplicate(id, &entries[other].key, &entry.key));
            }
        }
        Ok(Self { base, joined_base: None, entries, by_id, extras, packs: PackStack::default() })
    }

    /// From the bytes of its file.
    ///
    /// # Errors
    /// If they are no manifest of a known version, or a key or an id is there twice.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let Stored { base, assets, mut extras } = parse_versioned(bytes.into(), "manifest", VERSION)?;
        extras.remove("version");
        Self::new(base, assets, extras)
    }

    /// One for each key in its file that the library does not know. Those are kept, and have no effect.
    pub fn warnings(&self) -> Vec<Error> {
        let warning = |key: &str, known| Error::invalid(UnknownKey::new(key, known).to_string());
        let mut warnings: Vec<_> = self.extras.keys().map(|key| warning(key, KEYS)).collect();
        let mut named = HashSet::new();
        for entry in &self.entries {
            let new = entry.extras.keys().filter(|&key| named.insert(key));
            warnings.extend(new.map(|key| warning(key, ENTRY_KEYS).of(&entry.key)));
        }
        warnings
    }

    /// From a file. A base that is a relative path is then joined to that file's folder, so `Dir::new(manifest.base())`
    /// has its assets.
    ///
    /// # Errors
    /// If it cannot be read, or is no valid manifest.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        let mut manifest = Self::parse(std::fs::read(file).at(file)?).at(file)?;
        if !manifest.base.contains("://") {
            let joined: std::path::PathBuf = disk::parent(file).join(&manifest.base).components().collect();
            manifest.joined_base = Some(joined.to_string_lossy().into_owned());
        }
        Ok(manifest)
    }

    /// From a file of any source. A base that is a relative path is then joined to that file's folder, so
    /// `Http::folder(manifest.base())` has its assets.
    ///
    /// # Errors
    /// If it cannot be read, is over 256 MiB, or is no valid manifest.
    pub async fn read_from(source: &impl crate::source::Source, key: impl Into<Key>) -> Result<Self> {
        let key = key.into();
        let chunk = source.read(&key, 0..256 << 20).await.map_err(|error| Error::of_read(&error).of(&key))?;
        let manifest = Self::parse(chunk.bytes).map_err(|error| error.of(&key))?;
        Ok(Self { joined_base: Some(key.sibling(&manifest.base).path().into()), ..manifest })
    }

    /// Its file's text, with one asset on each line. The base is as it was stored.
    pub fn to_json(&self) -> String {
        fn text(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("its maps have strings for keys")
        }
        let assets: Vec<_> = self.entries.iter().map(|entry| format!("\n  {}", text(entry))).collect();
        let extras: String = self.extras.iter().map(|(key, value)| format!("{}: {value}, ", text(key))).collect();
        let base = text(&self.base);
        format!("{{\"version\": {VERSION}, \"base\": {base}, {extras}\"assets\": [{}\n]}}\n", assets.join(","))
    }

    /// Writes that beside `file`, and then renames it.
    ///
    /// # Errors
    /// If it cannot be written. An older file is then as it was.
    pub fn write(&self, file: impl AsRef<Path>) -> Result<()> {
        disk::replace(file.as_ref(), self.to_json().as_bytes())
    }

    /// The folder or URL that keys start from.
    pub fn base(&self) -> &str {
        self.joined_base.as_ref().unwrap_or(&self.base)
    }

    /// In the order of their keys.
    pub fn entries(&self) -> &[ManifestEntry] {
        &self.entries
    }

    /// What it says of a key.
    pub fn get(&self, key: impl Into<Key>) -> Option<&ManifestEntry> {
        let key = key.into();
        self.entries.binary_search_by(|entry| entry.key.cmp(&key)).ok().map(|at| &self.entries[at])
    }

    /// What it says of an id.
    pub fn resolve(&self, id: Id) -> Option<&ManifestEntry> {
        self.by_id.get(&id).map(|&at| &self.entries[at])
    }

    /// What loading a group asks for: its members, without those that another member brings with it.
    pub fn group(&self, name: &str) -> Vec<&ManifestEntry> {
        let members = self.entries.iter().filter(|entry| entry.groups.iter().any(|group| group == name));
        let brought: HashSet<_> = members.clone().flat_map(|entry| &entry.dependencies).collect();
        // Members that list each other would otherwise all be left out.
        members.filter(|entry| !brought.contains(&entry.key) || !entry.dependencies.is_empty()).collect()
    }

    /// Reads every file under `folder`, and returns an error for each that is missing or differs, and for each dependency
    /// that is not listed.
    pub fn check(&self, folder: impl AsRef<Path>) -> Vec<Error> {
        let check = |entry: &ManifestEntry| {
            if entry.key.label().is_none() || self.get(entry.key.whole()).is_none() {
                hashes::check_file(entry, folder.as_ref())?;
            }
            match entry.dependencies.iter().find(|&key| self.get(key).is_none()) {
                Some(key) => Err(Error::new(ErrorKind::NotFound, format!("it needs {key}, which is not listed"))),
                None => Ok(()),
            }
        };
        self.entries.iter().filter_map(|entry| check(entry).err().map(|error| error.of(&entry.key))).collect()
    }
}
