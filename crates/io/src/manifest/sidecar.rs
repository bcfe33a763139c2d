//! The file beside an asset that holds its id, and those of its parts.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use resident_core::error::Result;
use resident_core::identity::{Id, Key};
use serde::{Deserialize, Serialize};

use super::parts::Part;
use crate::disk::{self, At as _};

const VERSION: u64 = 1;
const EXTENSION: &str = "id";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Sidecar {
    version: u64,
    pub id: Id,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartId>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PartId {
    pub id: Id,
    /// `None` for a part that has left the file. It gets its id again if it comes back.
    pub label: Option<String>,
    kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    fingerprint: String,
}

pub(super) fn path_of(asset: &Path) -> PathBuf {
    let mut path = asset.as_os_str().to_owned();
    path.push(format!(".{EXTENSION}"));
    path.into()
}

/// If `path` is a sidecar's.
pub(super) fn asset_of(path: &Path) -> Option<PathBuf> {
    (path.extension()? == EXTENSION).then(|| path.with_extension(""))
}

/// What makes two parts the same: their kind, their unique name, their fingerprint and their label are given.
type Likeness = for<'a> fn(Option<&'a str>, &'a str, Option<&'a str>) -> Option<&'a str>;

impl Sidecar {
    pub fn new(id: Id) -> Self {
        Self { version: VERSION, id, parts: Vec::new() }
    }

    pub fn read(asset: &Path) -> Result<Option<Self>> {
        let path = path_of(asset);
        let read = || super::parse_versioned(disk::read(&path).map_err(disk::failed)?, "id file", VERSION);
        disk::exists(&path).then(read).transpose().at(&path)
    }

    pub fn to_json(&self) -> Vec<u8> {
        (serde_json::to_string_pretty(self).expect("it has no map") + "\n").into()
    }

    /// Of the file and of the parts that it has.
    pub fn ids(&self, key: &Key) -> impl Iterator<Item = (Key, Id)> {
        let parts = self.parts.iter().filter_map(|part| Some((key.part(part.label.as_ref()?), part.id)));
        [(key.clone(), self.id)].into_iter().chain(parts)
    }

    /// Finds the recorded parts among the file's: by name, or else by content, or else by place. `new_id` gives the others
    /// theirs, or leaves them out.
    pub fn follow(&mut self, parts: &[Part], mut new_id: impl FnMut() -> Option<Id>) {
        let likenesses: [Likeness; 3] = [
            |name, _, _| name,
            |_, fingerprint, _| Some(fingerprint),
            |name, _, label| label.filter(|_| name.is_none()),
        ];
        let mut matches = vec![None; parts.len()];
        let mut is_taken = vec![false; self.parts.len()];
        for likeness in likenesses {
            let mut free = HashMap::<_, VecDeque<_>>::new();
            for (at, old) in self.parts.iter().enumerate().filter(|&(at, _)| !is_taken[at]) {
                let look = likeness(old.name.as_deref(), &old.fingerprint, old.label.as_deref());
                if let Some(look) = look {
                    free.entry((old.kind.as_str(), look)).or_default().push_back(at);
                }
            }
            for (part, found) in parts.iter().zip(&mut matches).filter(|(_, found)| found.is_none()) {
                let look = likeness(part.name.as_deref(), &part.fingerprint, Some(&part.label));
                *found = look.and_then(|look| free.get_mut(&(part.kind, look))?.pop_front());
                for &at in found.iter() {
                    is_taken[at] = true;
                }
            }
        }
        let present = parts.iter().zip(matches).filter_map(|(part, found)| {
            let id = found.map(|at| self.parts[at].id).or_else(&mut new_id)?;
            let label = Some(part.label.clone());
            let name = part.name.clone();
            let fingerprint = part.fingerprint.clone();
            Some(PartId { id, label, kind: part.kind.into(), name, fingerprint })
        });
        let gone = self.parts.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
        self.parts = present.chain(gone.map(|(old, _)| PartId { label: None, ..old.clone() })).collect();
    }
}
