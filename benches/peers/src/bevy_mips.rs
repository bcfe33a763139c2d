use bevy::asset::io::Reader;
use bevy::asset::{AssetLoader, LoadContext};
use bevy::image::{ImageLoader, ImageLoaderError, ImageLoaderSettings};
use bevy::prelude::*;

use crate::mips;

/// Bevy's own loader, and then the mips that it does not build.
#[derive(TypePath)]
pub struct WithMips(pub ImageLoader);

impl AssetLoader for WithMips {
    type Asset = Image;
    type Settings = ImageLoaderSettings;
    type Error = ImageLoaderError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        settings: &ImageLoaderSettings,
        context: &mut LoadContext<'_>,
    ) -> Result<Image, ImageLoaderError> {
        let mut image = self.0.load(reader, settings, context).await?;
        let descriptor = &mut image.texture_descriptor;
        if let Some(texels) = image.data.as_mut().filter(|_| descriptor.format.block_copy_size(None) == Some(4)) {
            let size = [descriptor.size.width, descriptor.size.height];
            descriptor.mip_level_count = mips::extend(texels, size, descriptor.format.is_srgb());
        }
        Ok(image)
    }

    fn extensions(&self) -> &[&str] {
        &["png", "jpg", "jpeg"]
    }
}
