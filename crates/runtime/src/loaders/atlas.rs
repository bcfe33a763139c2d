//! Atlases, and their animations.

use resident_formats::assets::{Atlas, SpriteAnimation, TextureSettings};

use super::asset_type;

asset_type!(Atlas, TextureSettings, Self, "atlas", on::AtlasLoader);
asset_type!(SpriteAnimation, (), Self, "atlas", on::AnimationLoader);

#[cfg(feature = "atlas")]
mod on {
    use resident_core::budget::Domain;
    use resident_core::error::{Error, ErrorKind, Result};
    use resident_core::identity::Key;
    use resident_core::units::Bytes;
    use resident_formats::atlas::{self, Sheet};
    use resident_formats::sniff::FileType;

    use super::{Atlas, SpriteAnimation, TextureSettings};
    use crate::jobs::{Dependency, LoadContext, Loader};

    async fn read(context: &LoadContext) -> Result<Sheet> {
        match FileType::of(context.head(context.file()).await?.bytes()) {
            FileType::Json | FileType::Unknown => {}
            other => return Err(other.instead_of("the JSON of an atlas")),
        }
        let sheet = atlas::parse(&crate::loaders::plain::read_json(context).await?, context.limits())?;
        let frames: usize = sheet.animations.iter().map(|animation| size_of_val(&animation.frames[..])).sum();
        context.reserve(Domain::Decoded, Bytes::new((size_of_val(&sheet.sprites[..]) + frames) as u64)).await?;
        Ok(sheet)
    }

    pub(super) struct AtlasLoader;

    impl Loader for AtlasLoader {
        type Asset = Atlas;

        async fn load(&self, context: &LoadContext, settings: &TextureSettings) -> Result<Atlas> {
            crate::loaders::refuse_label(context)?;
            let Sheet { image, sprites, animations } = read(context).await?;
            let key = context.key();
            let beside =
                || Key::file(&format!("{}.png", key.path().rsplit_once('.').map_or(key.path(), |(stem, _)| stem)));
            let image = image.map_or_else(beside, |image| key.sibling(&image));
            let texture = context.depend(Dependency::new(image).settings(settings.clone()));
            Ok(Atlas::new(texture, sprites, animations))
        }
    }

    pub(super) struct AnimationLoader;

    impl Loader for AnimationLoader {
        type Asset = SpriteAnimation;

        async fn load(&self, context: &LoadContext, (): &()) -> Result<SpriteAnimation> {
            let mut all = read(context).await?.animations;
            let label = context.label().unwrap_or("animation/0");
            let wanted = label
                .strip_prefix("animation/")
                .ok_or_else(|| Error::invalid("its label must start with animation/"))?;
            // An index goes before a name, as in glTF. Manifests rely on that.
            let at =
                wanted.parse().ok().filter(|&index| index < all.len()).or(all.iter().position(|it| it.name == wanted));
            let names = resident_formats::names::listed(all.iter().map(|animation| animation.name.as_str()));
            let at = at.ok_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("the file has no animation `{wanted}`. It has {names}"))
            })?;
            Ok(all.swap_remove(at))
        }
    }
}
