//! A material extension for an image of any size.

use std::sync::Weak;

use bevy::asset::{AssetHandleProvider, AssetPath, StrongHandle, uuid_handle};
use bevy::image::ImageSamplerDescriptor;
use bevy::pbr::{ExtendedMaterial, MaterialExtension};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;
use bevy::render::render_resource::AsBindGroup;
use bevy::shader::ShaderRef;
use resident::{Frame, Role, Sampler, Texture, TextureSettings, Tiles};

use crate::images::{Swap, Swaps, watch_holders};
use crate::{StreamMaterials as _, Streaming};

const SHADER: Handle<Shader> = uuid_handle!("6f0c7d0e-52b1-4f0b-9a57-3c1d8e4b7a21");

/// A `StandardMaterial` whose base colour is multiplied by an image of any size. See [`Streaming::load_tiled`].
pub type TiledMaterial = ExtendedMaterial<StandardMaterial, TiledImage>;

/// The extension of a [`TiledMaterial`]. It samples with the mesh's first UVs, and is drawn by Bevy's forward renderer.
#[derive(Asset, AsBindGroup, Clone, Debug, Reflect)]
pub struct TiledImage {
    #[texture(100)]
    #[sampler(101)]
    base: Handle<Image>,
    #[texture(102, dimension = "2d_array")]
    pool: Handle<Image>,
    #[texture(103, sample_type = "u_int")]
    table: Handle<Image>,
}

impl MaterialExtension for TiledImage {
    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }
}

impl From<&TiledImage> for AssetId<Image> {
    fn from(image: &TiledImage) -> Self {
        image.base.id()
    }
}

/// One of the three textures that a tiled one is bound as.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Base,
    Pool,
    Table,
}

struct Entry {
    asset: resident::Asset<Texture>,
    sampler: ImageSamplerDescriptor,
    /// Of its base, its pool and its table. No image has these.
    ids: [AssetId<Image>; 3],
    holders: Weak<StrongHandle>,
    is_shown: bool,
}

pub(crate) struct TiledImages {
    handles: AssetHandleProvider,
    /// By the id of the base.
    entries: HashMap<AssetId<Image>, Entry>,
}

impl TiledImages {
    pub fn new(images: &Assets<Image>) -> Self {
        Self { handles: images.get_handle_provider(), entries: default() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn texture(&self, id: AssetId<Image>) -> Option<resident::Handle<Texture>> {
        Some(self.entries.get(&id)?.asset.handle())
    }

    pub fn show_all_again(&mut self) {
        for entry in self.entries.values_mut() {
            entry.is_shown = false;
        }
    }

    /// Adds what differs in `frame`, and lets go of the images that nothing holds.
    pub fn add_swaps(&mut self, frame: &Frame, swaps: &mut Swaps) {
        for (_, entry) in self.entries.extract_if(|_, entry| entry.holders.strong_count() == 0) {
            swaps.extend(entry.ids.map(|id| (id, Swap::Hide)));
        }
        for entry in self.entries.values_mut() {
            let handle = entry.asset.handle();
            let was_shown = std::mem::replace(&mut entry.is_shown, true);
            if !was_shown || frame.replaced_textures().contains(&handle) {
                let swap = |part| {
                    if was_shown { Swap::Renew(handle, part) } else { Swap::Show(handle, part, entry.sampler.clone()) }
                };
                swaps.extend(entry.ids.into_iter().zip([Part::Base, Part::Pool, Part::Table].map(swap)));
            }
        }
    }
}

impl Streaming {
    /// Starts to load an image of any size, or a set of tiles such as `map/{z}/{x}/{y}.png`, for a [`TiledMaterial`]. The path is
    /// one that the `AssetServer` would take, and the image is freed with the last clone of the result. Only the tiles that the cameras
    /// see are on the GPU, and [`TextureQuality`](crate::TextureQuality) does not apply.
    ///
    /// It reads TIFF, JPEG, PNG, WebP, KTX2, Deep Zoom and XYZ, and EXR with the feature `exr` of `resident`.
    ///
    /// ```
    /// # use bevy::prelude::*;
    /// # use bevy_resident::{Streaming, TiledMaterial, resident::Sampler};
    /// fn earth(mut streaming: ResMut<Streaming>, mut materials: ResMut<Assets<TiledMaterial>>) {
    ///     let extension = streaming.load_tiled("earth.tif", Sampler::default().anisotropy(8));
    ///     let material = materials.add(TiledMaterial { base: default(), extension });
    /// }
    /// ```
    pub fn load_tiled<'a>(&mut self, path: impl Into<AssetPath<'a>>, sampler: Sampler) -> TiledImage {
        let key = self.images.open_tiled(&path.into().into_owned(), sampler.descriptor().anisotropy_clamp);
        let asset = self.resources().stream_with(key, TextureSettings::new(Role::BaseColor).sampler(sampler).tiled());
        // The quality setting is for ordinary textures. Here it would take nearly all of the image away.
        self.resources().set_max_texture_size_of(&asset, u32::MAX);
        let [base, pool, table] = [(); 3].map(|()| self.tiled.handles.reserve_handle().typed::<Image>());
        let entry = Entry {
            asset,
            sampler: sampler.descriptor().into(),
            ids: [&base, &pool, &table].map(Handle::id),
            holders: watch_holders(&base),
            is_shown: false,
        };
        self.tiled.entries.insert(base.id(), entry);
        TiledImage { base, pool, table }
    }
}

pub(crate) fn plugin(app: &mut App) {
    let shader = Shader::from_wesl([include_str!("tiled.wesl"), Tiles::WGSL].concat(), "bevy_resident/tiled.wesl");
    app.world_mut().resource_mut::<Assets<Shader>>().insert(&SHADER, shader).expect("a UUID is always valid");
    app.add_plugins(MaterialPlugin::<TiledMaterial>::default()).stream_material::<TiledMaterial>();
}
