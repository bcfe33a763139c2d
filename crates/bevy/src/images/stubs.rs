//! What the glTF loader's tasks and the main world tell each other of stubs.

use std::sync::{Arc, Weak};

use bevy::asset::io::Reader;
use bevy::asset::{AssetLoader, AssetPath, LoadContext, RenderAssetUsages, StrongHandle};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use parking_lot::Mutex;

use super::holders::watch_holders;
use crate::files::ImageFile;

/// Stands for the unread image at its path, so that Bevy tells when that is reloaded.
#[derive(Asset, TypePath)]
pub(crate) struct Watch;

#[derive(Default, TypePath)]
pub(super) struct WatchLoader;

impl AssetLoader for WatchLoader {
    type Asset = Watch;
    type Settings = ();
    type Error = std::convert::Infallible;

    async fn load(&self, _: &mut dyn Reader, (): &(), _: &mut LoadContext<'_>) -> Result<Watch, Self::Error> {
        Ok(Watch)
    }
}

/// What is behind a glTF's image that has no data.
#[derive(Clone)]
pub(crate) struct Stub {
    pub file: Arc<ImageFile>,
    /// What Bevy's loader would have given the image.
    pub usage: RenderAssetUsages,
    pub watch: Option<Handle<Watch>>,
}

/// With what counts its holders.
type Coming = (Weak<StrongHandle>, Stub);

/// Bevy loads a file once for each label that is asked for, and may do so at the same time.
#[derive(Default)]
struct Loads {
    count: usize,
    /// The textures that had no handle before these loads.
    claimed: HashSet<usize>,
}

#[derive(Default)]
pub(crate) struct Stubs {
    loads: Mutex<HashMap<AssetPath<'static>, Loads>>,
    ids: Mutex<HashSet<AssetId<Image>>>,
    /// On their way from the loader to the main world.
    coming: Mutex<HashMap<AssetId<Image>, Coming>>,
}

pub(crate) struct LoadGuard<'a> {
    stubs: &'a Stubs,
    gltf: AssetPath<'static>,
}

impl Drop for LoadGuard<'_> {
    fn drop(&mut self) {
        let mut loads = self.stubs.loads.lock();
        let of_file = loads.get_mut(&self.gltf).expect("this load counts");
        of_file.count -= 1;
        if of_file.count == 0 {
            loads.remove(&self.gltf);
        }
    }
}

impl Stubs {
    pub fn begin_load(&self, gltf: &AssetPath<'static>) -> LoadGuard<'_> {
        self.loads.lock().entry(gltf.clone()).or_default().count += 1;
        LoadGuard { stubs: self, gltf: gltf.clone() }
    }

    /// Whether a texture of a file that is loading may be a stub. It may not if the game has asked for it by its label.
    pub fn claim(&self, server: &AssetServer, gltf: &AssetPath<'static>, texture: usize) -> bool {
        let handle = server.get_handle::<Image>(GltfAssetLabel::Texture(texture).from_asset(gltf.clone()));
        let is_free = handle.is_none_or(|handle| self.ids.lock().contains(&handle.id()));
        let mut loads = self.loads.lock();
        let claimed = &mut loads.get_mut(gltf).expect("the load has begun").claimed;
        if is_free {
            claimed.insert(texture);
        }
        claimed.contains(&texture)
    }

    pub fn add(&self, handle: &Handle<Image>, stub: Stub) {
        self.ids.lock().insert(handle.id());
        self.coming.lock().insert(handle.id(), (watch_holders(handle), stub));
    }

    pub(super) fn take(&self, image: AssetId<Image>) -> Option<Coming> {
        self.coming.lock().remove(&image)
    }

    pub(super) fn forget(&self, image: AssetId<Image>) {
        self.ids.lock().remove(&image);
    }

    /// A load that fails leaves stubs that never become assets.
    pub(super) fn sweep(&self) {
        for (image, _) in self.coming.lock().extract_if(|_, (holders, _)| holders.strong_count() == 0) {
            self.forget(image);
        }
    }

    /// While its file loads again, the loader holds handles to a stub.
    pub(super) fn is_loading(&self, stub: &AssetPath<'_>) -> bool {
        self.loads.lock().contains_key(&stub.without_label().into_owned())
    }
}
