//! References to assets that can be saved.

use std::fmt;
use std::sync::Arc;

use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{Handle, Id, Key};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Asset, Request, Resources};
use crate::jobs::AssetType;

/// A reference to an asset by its key or its id, for components and save files.
///
/// Serde gets one string: the id if it is one, and otherwise the key. That is saved again exactly as it was read, whether
/// it resolves or not. Reading one loads nothing; [`load`](Self::load) does, and from then on it holds the asset.
pub struct AssetRef<T> {
    text: Arc<str>,
    target: Target,
    /// With whether it is streamed.
    held: Option<(Asset<T>, bool)>,
}

#[derive(Clone, PartialEq)]
enum Target {
    Key(Key),
    Id(Id),
}

impl<T> AssetRef<T> {
    fn parse(text: &str) -> Self {
        let target = Id::from_text(text.as_bytes()).map_or_else(|| Target::Key(text.into()), Target::Id);
        Self { text: text.into(), target, held: None }
    }

    /// To whatever is at this key.
    pub fn by_key(key: impl Into<Key>) -> Self {
        let key = key.into();
        // A file may be named like an id.
        let prefix = if Id::from_text(key.as_str().as_bytes()).is_some() { "./" } else { "" };
        Self { text: format!("{prefix}{key}").into(), target: Target::Key(key), held: None }
    }

    /// To this asset, wherever the manifest says that it is.
    pub fn by_id(id: Id) -> Self {
        Self::parse(&id.to_string())
    }

    /// Its key, if it is by key.
    pub fn key(&self) -> Option<&Key> {
        if let Target::Key(key) = &self.target { Some(key) } else { None }
    }

    /// Its id, if it is by id.
    pub fn id(&self) -> Option<Id> {
        if let Target::Id(id) = self.target { Some(id) } else { None }
    }

    /// The asset that it holds, or the null handle.
    pub fn handle(&self) -> Handle<T> {
        self.held.as_ref().map(|(asset, _)| asset.handle()).unwrap_or_default()
    }

    /// Lets go of the asset, and stays a reference to it.
    pub fn release(&mut self) {
        self.held = None;
    }
}

impl<T: AssetType> AssetRef<T> {
    /// Holds the asset with every level. It is cheap enough for every frame, and lets go of the old one and asks again if
    /// the id has moved or the manager is another.
    ///
    /// # Errors
    /// If the manifest does not have the id.
    pub fn load(&mut self, resources: &Resources) -> Result<Handle<T>> {
        self.resolve(resources, false)
    }

    /// As [`load`](Self::load), with only the levels that are in demand.
    ///
    /// # Errors
    /// If the manifest does not have the id.
    pub fn stream(&mut self, resources: &Resources) -> Result<Handle<T>> {
        self.resolve(resources, true)
    }

    fn resolve(&mut self, resources: &Resources, streamed: bool) -> Result<Handle<T>> {
        let held = self.held.take();
        let key = match &self.target {
            Target::Key(key) => key.clone(),
            &Target::Id(id) => resources
                .key_of(id)
                .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the manifest has no id {id}")))?,
        };
        let is_right = |(asset, how): &(Asset<T>, bool)| {
            asset.key == key && asset.handle.owner == resources.shared.owner && *how == streamed
        };
        if held.as_ref().is_some_and(is_right) {
            self.held = held;
        } else {
            let request = Request::new(key);
            self.held = Some((resources.request(if streamed { request.streamed() } else { request }), streamed));
        }
        Ok(self.handle())
    }
}

impl<T> From<&AssetRef<T>> for Handle<T> {
    fn from(reference: &AssetRef<T>) -> Self {
        reference.handle()
    }
}

impl<T> Clone for AssetRef<T> {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), target: self.target.clone(), held: self.held.clone() }
    }
}

impl<T> PartialEq for AssetRef<T> {
    fn eq(&self, other: &Self) -> bool {
        self.target == other.target
    }
}

impl<T> Eq for AssetRef<T> {}

impl<T> fmt::Display for AssetRef<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl<T> fmt::Debug for AssetRef<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AssetRef").field(&self.text).finish()
    }
}

impl<T> Serialize for AssetRef<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T> Deserialize<'de> for AssetRef<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::parse(&String::deserialize(deserializer)?))
    }
}
