//! Decides in each frame which images are streamed, and hands them over between Bevy and the library.

use std::sync::Arc;

use bevy::asset::{AssetPath, RenderAssetUsages};
use bevy::image::{CompressedImageFormats, ImageLoader, ImageSampler, ImageSamplerDescriptor, ImageType};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use bevy::render::render_asset::RenderAssets;
use bevy::render::texture::GpuImage;
use bevy::tasks::AsyncComputeTaskPool;
use bevy::tasks::futures::{check_ready, now_or_never};
use resident::{ErrorKind, Fallback, Frame, Presence, State, Texture};

use super::tracked::{Kind, Stream, Tracked, Whole, is_plain};
use super::{Images, watch_holders};
use crate::files::{Files, ImageFile, Location};
use crate::streaming::is_loading;
use crate::tiled::Part;

/// A handle that is held for fewer frames is on its way into a material, and no reason to load a whole texture.
const PATIENCE: u8 = 3;

pub(crate) enum Swap {
    Show(resident::Handle<Texture>, Part, ImageSamplerDescriptor),
    /// The texture that is shown has other mips.
    Renew(resident::Handle<Texture>, Part),
    /// Its materials get Bevy's texture, or none.
    Hide,
}

/// The images whose textures differ from those of the frame before.
pub(crate) type Swaps = HashMap<AssetId<Image>, Swap>;

pub(super) fn read_whole(files: &Files, formats: CompressedImageFormats, file: Arc<ImageFile>, stub: &Image) -> Whole {
    let files = files.clone();
    let is_srgb = stub.texture_descriptor.format.is_srgb();
    Whole::Reading(AsyncComputeTaskPool::get().spawn(async move {
        let (header, content) = files.read_whole(&file).await.map_err(|error| format!("{}: {error}", file.key))?;
        let kind = ImageType::Extension(header.extension);
        Image::from_buffer(content.bytes(), kind, formats, is_srgb, ImageSampler::Default, default())
            .map_err(|error| format!("{}: {error}", file.key))
    }))
}

impl Images {
    /// This must run while the renderer holds no copies of materials, whose handles would count as other holders.
    pub fn review(&mut self, assets: &mut Assets<Image>, uploaded: &mut RenderAssets<GpuImage>) {
        let mut all = std::mem::take(&mut self.tracked);
        self.is_steady = true;
        all.retain(|&id, tracked| {
            self.count_holders(id, tracked);
            // With a limit on its uploads, Bevy may get to one long after it was taken over.
            let may_be_uploaded = tracked.stub.is_none() || !tracked.is_steady;
            if may_be_uploaded && matches!(tracked.whole, Whole::Withheld) && tracked.frames_held == 0 {
                uploaded.remove(id);
            }
            if tracked.is_steady {
                return true;
            }
            tracked.is_steady = true;
            self.review_one(id, tracked, assets, uploaded.get(id).is_some());
            self.is_steady &= tracked.is_steady;
            let is_needed = tracked.holders.is_known() || tracked.stream.is_some();
            is_needed || (assets.contains(id) && (tracked.stub.is_some() || !matches!(tracked.whole, Whole::Uploaded)))
        });
        self.tracked = all;
    }

    fn count_holders(&self, id: AssetId<Image>, tracked: &mut Tracked) {
        // An image that is asked for just after its last handle has gone gets a new count.
        if tracked.holders.handle.strong_count() == 0
            && !matches!(tracked.whole, Whole::Uploaded)
            && let Some(handle) = self.files.server().get_id_handle(id)
        {
            tracked.holders.handle = watch_holders(&handle);
        }
        let is_held = tracked.holders.has_others() && !self.allowed.contains(&id);
        let is_in_loader = || self.files.server().get_path(id).is_some_and(|path| self.stubs.is_loading(&path));
        let frames = match tracked.frames_held {
            _ if !is_held => 0,
            PATIENCE => PATIENCE,
            _ if tracked.stub.is_some() && is_in_loader() => 1,
            frames => frames + 1,
        };
        tracked.is_steady &= frames == tracked.frames_held;
        tracked.frames_held = frames;
    }

    fn review_one(&mut self, id: AssetId<Image>, tracked: &mut Tracked, assets: &mut Assets<Image>, is_uploaded: bool) {
        self.finish_reading(id, tracked, assets);
        let Some(image) = assets.get(id) else {
            tracked.is_steady = !self.files.server().load_state(id).is_loading();
            // Bevy draws an image that was removed for as long as it has handles.
            if !tracked.holders.is_known() {
                self.stop_streaming(id, tracked);
            }
            return;
        };
        let is_bevys = matches!(tracked.whole, Whole::Uploaded);
        let is_held = tracked.frames_held >= if is_bevys { 1 } else { PATIENCE };
        let can_stream = !tracked.has_failed
            && !self.edited.contains(&id)
            && is_plain(image)
            && tracked.usage(image).contains(RenderAssetUsages::RENDER_WORLD)
            && self.open_file(id, tracked);
        if can_stream && !is_held {
            self.stream(id, tracked, image, is_uploaded && is_bevys);
        } else if is_bevys {
            // Its materials keep the streamed texture until they can have the other.
            if is_uploaded || !tracked.is_shown() {
                self.stop_streaming(id, tracked);
            }
            tracked.is_steady = tracked.stream.is_none();
        } else {
            self.give_back(id, tracked, assets);
        }
    }

    /// Returns whether it has a file that the library can read.
    fn open_file(&self, id: AssetId<Image>, tracked: &mut Tracked) -> bool {
        if tracked.file.is_none()
            && let Some(path) = self.files.server().get_path(id)
            && path.label().is_none()
            && path.get_extension().is_some_and(is_streamed_extension)
            && self.has_bevys_loader(&path)
        {
            tracked.file = Some(self.files.open(&path.to_string(), Location::File(path.clone_owned())));
        }
        tracked.file.is_some()
    }

    /// Another loader may make another picture of the file.
    fn has_bevys_loader(&self, path: &AssetPath) -> bool {
        let loader = now_or_never(self.files.server().get_path_asset_loader(path));
        loader.and_then(Result::ok).is_some_and(|loader| loader.type_path() == ImageLoader::type_path())
    }

    fn stream(&mut self, id: AssetId<Image>, tracked: &mut Tracked, image: &Image, is_uploaded: bool) {
        let (Some(purpose), Some(file)) = (tracked.holders.purpose(), &tracked.file) else {
            return self.stop_streaming(id, tracked);
        };
        let sampler = match &image.sampler {
            ImageSampler::Default => self.default_sampler.clone(),
            ImageSampler::Descriptor(descriptor) => descriptor.clone(),
        };
        self.anisotropy = self.anisotropy.max(sampler.anisotropy_clamp);
        let kind = Kind::of(image, &sampler, purpose);
        let old = tracked.stream.take();
        let was = old.as_ref().map(|old| (old.asset.handle(), old.sampler.clone(), old.is_shown));
        let is_shown = !is_uploaded || old.as_ref().is_some_and(|old| old.is_shown);
        let (asset, is_loading) = match old.filter(|old| old.kind == kind) {
            Some(old) => (old.asset, old.is_loading),
            None => (self.resources.stream_with(&file.key, kind.settings(purpose)), true),
        };
        if was != Some((asset.handle(), sampler.clone(), is_shown)) {
            // Hiding one that is not shown changes only the demand of its materials.
            self.swaps.insert(
                id,
                if is_shown { Swap::Show(asset.handle(), Part::Base, sampler.clone()) } else { Swap::Hide },
            );
        }
        let has_failed = matches!(self.resources.state(&asset), State::Failed(_));
        tracked.stream = Some(Stream { asset, kind, sampler, is_shown, is_loading });
        if is_shown && !matches!(tracked.whole, Whole::Reading(_)) {
            tracked.whole = Whole::Withheld;
        }
        tracked.is_steady &= is_shown || has_failed;
    }

    fn stop_streaming(&mut self, id: AssetId<Image>, tracked: &mut Tracked) {
        if tracked.stream.take().is_some() {
            self.swaps.insert(id, Swap::Hide);
        }
    }

    /// Has Bevy upload an image that was withheld.
    fn give_back(&mut self, id: AssetId<Image>, tracked: &mut Tracked, assets: &mut Assets<Image>) {
        let (Whole::Withheld, Some(image)) = (&tracked.whole, assets.get_mut(id)) else { return };
        tracked.is_steady = false;
        match &tracked.file {
            Some(file) if image.data.is_none() => {
                tracked.whole = read_whole(&self.files, self.formats, file.clone(), &image)
            }
            _ => {
                let image = image.into_inner();
                image.asset_usage = tracked.usage(image);
                self.own_writes.push(id);
                tracked.whole = Whole::Uploaded;
            }
        }
    }

    fn finish_reading(&mut self, id: AssetId<Image>, tracked: &mut Tracked, assets: &mut Assets<Image>) {
        let Whole::Reading(task) = &mut tracked.whole else { return };
        match check_ready(task) {
            None => tracked.is_steady = false,
            Some(Err(error)) => {
                error!("{error}");
                tracked.whole = Whole::Unreadable;
            }
            Some(Ok(mut whole)) => {
                tracked.whole = Whole::Uploaded;
                let Some(image) = assets.get_mut(id) else { return };
                let image = image.into_inner();
                whole.texture_descriptor.usage |= image.texture_descriptor.usage;
                whole.asset_usage = tracked.usage(image);
                whole.sampler = image.sampler.clone();
                *image = whole;
                self.own_writes.push(id);
            }
        }
    }

    /// What differs in `frame`, which must be the one that was begun after the last review.
    pub fn take_swaps(&mut self, frame: &Frame, is_placing: bool, assets: &mut Assets<Image>) -> Swaps {
        let replaced: HashSet<_> = frame.replaced_textures().iter().copied().collect();
        if replaced.is_empty() && self.is_steady && self.swaps.is_empty() {
            return std::mem::take(&mut self.swaps);
        }
        self.has_fallbacks = false;
        for (&id, tracked) in &mut self.tracked {
            let Some(stream) = &mut tracked.stream else { continue };
            let handle = stream.asset.handle();
            if stream.is_shown && !stream.is_loading && !replaced.contains(&handle) {
                continue;
            }
            let texture = frame.texture(handle);
            stream.is_loading = texture.presence() == Presence::Fallback(Fallback::Loading);
            if texture.presence().is_fallback() {
                let is_refused = |kind| matches!(kind, ErrorKind::Invalid | ErrorKind::Unsupported);
                if matches!(self.resources.state(handle), State::Failed(error) if is_refused(error.kind())) {
                    tracked.has_failed = true;
                    tracked.is_steady = false;
                }
            } else if let Some(stub) = assets.get_mut_untracked(id).filter(|image| image.data.is_none()) {
                stub.texture_descriptor.size = texture.info().stored_size;
            }
            // Bevy's texture is sharp, so it stays until this one is too.
            let has_caught_up = || {
                let is_demand_known = !is_placing && !self.swaps.contains_key(&id);
                is_demand_known && !texture.presence().is_fallback() && !is_loading(self.resources.coverage(handle))
            };
            self.has_fallbacks |= stream.is_shown && stream.is_loading;
            if !stream.is_shown && has_caught_up() {
                stream.is_shown = true;
                tracked.whole = Whole::Withheld;
                tracked.is_steady = false;
                self.swaps.insert(id, Swap::Show(handle, Part::Base, stream.sampler.clone()));
            } else if stream.is_shown && replaced.contains(&handle) {
                self.swaps.entry(id).or_insert(Swap::Renew(handle, Part::Base));
            }
        }
        std::mem::take(&mut self.swaps)
    }

    /// For a new device, which has none of the old one's textures.
    pub fn show_all_again(&mut self) {
        for (&id, tracked) in &self.tracked {
            if let Some(stream) = tracked.stream.as_ref().filter(|stream| stream.is_shown) {
                self.swaps.insert(id, Swap::Show(stream.asset.handle(), Part::Base, stream.sampler.clone()));
            }
        }
    }
}

fn is_streamed_extension(extension: &str) -> bool {
    ["png", "jpg", "jpeg", "webp", "ktx2", "dds", "bmp", "tga"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}
