//! The manager's manifest: ids, groups, priorities and sizes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use resident_core::Interest;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{Id, Key};
use resident_core::priority::Priority;
use resident_core::units::Bytes;
use resident_formats::assets::*;
use resident_io::manifest::{Manifest, ManifestEntry, Verifier};
use resident_io::source::AnySource;

use super::requests::Terms;
use super::{Config, Request, Resources, Scope};
use crate::jobs::{AssetType, LoadRequest};
use crate::shader::Shader;

type Types = HashMap<String, fn(&Key) -> LoadRequest>;

fn request<T: AssetType>(key: &Key) -> LoadRequest {
    Request::<T>::new(key).into_parts().0
}

#[derive(Clone)]
pub(super) struct Setup {
    manifest: Arc<Manifest>,
    types: Types,
    verifies: bool,
}

impl Default for Setup {
    fn default() -> Self {
        let types = [
            ("texture", request::<Texture> as fn(&Key) -> LoadRequest),
            ("model", request::<Model>),
            ("mesh", request::<Mesh>),
            ("material", request::<Material>),
            ("skeleton", request::<Skeleton>),
            ("animation", request::<Animation>),
            ("atlas", request::<Atlas>),
            ("sprite_animation", request::<SpriteAnimation>),
            ("audio", request::<AudioClip>),
            ("font", request::<Font>),
            ("shader", request::<Shader>),
            ("text", request::<String>),
            ("bytes", request::<Vec<u8>>),
        ];
        Self {
            manifest: Arc::default(),
            types: types.map(|(name, request)| (name.into(), request)).into(),
            verifies: true,
        }
    }
}

impl Config {
    /// The list of the source's assets. Keys that it lacks load as they do without one.
    pub fn manifest(mut self, manifest: Manifest) -> Self {
        self.listing.manifest = Arc::new(manifest);
        self
    }

    /// Whether all that is read is checked against the manifest's hashes, as it is by default.
    pub fn verify_hashes(mut self, verify: bool) -> Self {
        self.listing.verifies = verify;
        self
    }

    /// Gives a type the name by which a manifest lists it, so that groups can load it.
    pub fn asset_type<T: AssetType>(mut self, name: &str) -> Self {
        self.listing.types.insert(name.into(), request::<T>);
        self
    }
}

pub(super) struct Listing {
    manifest: Arc<Mutex<Arc<Manifest>>>,
    types: Types,
}

impl Listing {
    /// With the source to read from.
    pub fn new(setup: Setup, source: Box<dyn AnySource>) -> (Self, Box<dyn AnySource>) {
        let manifest = Arc::new(Mutex::new(setup.manifest));
        let source = if setup.verifies { Box::new(Verifier::new(source, manifest.clone())) } else { source };
        (Self { manifest, types: setup.types }, source)
    }

    /// For the type of that name.
    pub fn request(&self, key: &Key, asset_type: &str) -> Result<LoadRequest> {
        let unknown =
            || Error::unsupported(format!("its type `{asset_type}` is unknown. `Config::asset_type` names one"));
        self.types.get(asset_type).map(|request| request(key)).ok_or_else(|| unknown().of(key))
    }

    pub fn warnings(&self) -> Vec<String> {
        self.manifest.lock().warnings().into_iter().map(|warning| format!("the manifest: {warning}")).collect()
    }

    pub fn priority(&self, key: &Key) -> Option<Priority> {
        self.manifest.lock().get(key).map(|entry| entry.priority)
    }

    /// The size of the asset's file and of all that it needs, without those in `counted`, which they then join.
    pub fn new_bytes(&self, key: &Key, counted: &mut HashSet<Key>) -> Option<Bytes> {
        let manifest = self.manifest.lock();
        let mut reached = vec![manifest.get(key.whole()).filter(|entry| entry.size.is_some())?];
        let mut bytes = Bytes::ZERO;
        while let Some(entry) = reached.pop() {
            if counted.insert(entry.key.clone()) {
                bytes += entry.size.unwrap_or_default();
                reached.extend(entry.dependencies.iter().filter_map(|key| manifest.get(key.whole())));
            }
        }
        Some(bytes)
    }
}

impl Resources {
    /// The manifest, which can be asked about any key or id without loading it. Without one, it is empty.
    pub fn manifest(&self) -> Arc<Manifest> {
        self.shared.listing.manifest.lock().clone()
    }

    /// Replaces it. Assets that are loaded stay as they are, and an [`AssetRef`](crate::AssetRef) follows its id.
    pub fn set_manifest(&self, manifest: Manifest) {
        *self.shared.listing.manifest.lock() = Arc::new(manifest);
    }

    /// Where the asset with this id is. It loads nothing.
    pub fn key_of(&self, id: Id) -> Option<Key> {
        self.shared.listing.manifest.lock().resolve(id).map(|entry| entry.key.clone())
    }

    /// A scope with the assets of one of the manifest's groups, each with every level and its default settings.
    ///
    /// # Errors
    /// If there is no such group, or one of its types is unknown. Nothing is asked for then.
    pub fn load_group(&self, name: &str) -> Result<Scope> {
        self.group(name, Interest::Whole)
    }

    /// As [`load_group`](Self::load_group), with only the levels that are in demand.
    ///
    /// # Errors
    /// If there is no such group, or one of its types is unknown.
    pub fn stream_group(&self, name: &str) -> Result<Scope> {
        self.group(name, Interest::Streamed)
    }

    fn group(&self, name: &str, interest: Interest) -> Result<Scope> {
        let manifest = self.manifest();
        let mut members = manifest.group(name);
        if members.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, format!("the manifest has no group `{name}`")));
        }
        // The first to be added start at once.
        members.sort_by_key(|entry| std::cmp::Reverse(entry.priority));
        let request =
            |ManifestEntry { key, asset_type, .. }: &ManifestEntry| self.shared.listing.request(key, asset_type);
        let requests = members.into_iter().map(request).collect::<Result<Vec<_>>>()?;
        let scope = self.scope(name);
        for request in requests {
            scope.add_order(request, Terms::new(interest));
        }
        Ok(scope)
    }
}
