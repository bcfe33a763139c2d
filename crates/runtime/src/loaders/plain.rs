//! Bytes, text, JSON and WGSL.

use resident_core::budget::Domain;
use resident_core::error::Result;
use resident_core::units::Bytes;
use resident_formats::assets::ShaderSettings;
use resident_formats::sniff::FileType;

use super::{asset_type, refuse_label};
use crate::jobs::{AssetType, LoadContext, Loader};
use crate::shader::Shader;

/// A file's bytes.
impl AssetType for Vec<u8> {
    type Settings = ();
    type Loaded = Self;

    fn loader() -> impl Loader<Asset = Self> {
        BytesLoader
    }
}

struct BytesLoader;

impl Loader for BytesLoader {
    type Asset = Vec<u8>;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<Vec<u8>> {
        refuse_label(context)?;
        context.reserve(Domain::Decoded, Bytes::new(context.head(context.file()).await?.file_len())).await?;
        context.read().await
    }
}

/// A file's text, without a byte-order mark. Line ends are as they are.
impl AssetType for String {
    type Settings = ();
    type Loaded = Self;

    fn loader() -> impl Loader<Asset = Self> {
        TextLoader
    }
}

struct TextLoader;

impl Loader for TextLoader {
    type Asset = String;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<String> {
        refuse_label(context)?;
        let text = context.read_text().await?;
        if text.starts_with("version https://git-lfs") {
            return Err(FileType::of(text.as_bytes()).instead_of("the text"));
        }
        context.reserve(Domain::Decoded, Bytes::new(text.len() as u64)).await?;
        Ok(text)
    }
}

/// The text of the context's file, once memory for parsing it is reserved.
#[cfg(feature = "json")]
pub(super) async fn read_json(context: &LoadContext) -> Result<String> {
    let text = context.read_text().await?;
    resident_formats::json::check(&text, context.limits())?;
    context.reserve(Domain::Scratch, Bytes::new(resident_formats::json::scratch_bytes(text.len()))).await?;
    Ok(text)
}

#[cfg(feature = "json")]
mod json {
    use std::marker::PhantomData;

    use resident_core::platform::MaybeSync;
    use resident_formats::assets::Json;
    use serde::de::DeserializeOwned;

    use super::{AssetType, Bytes, Domain, LoadContext, Loader, Result};

    impl<T: DeserializeOwned + MaybeSync + 'static> AssetType for Json<T> {
        type Settings = ();
        type Loaded = Self;

        fn loader() -> impl Loader<Asset = Self> {
            JsonLoader(PhantomData)
        }
    }

    struct JsonLoader<T>(PhantomData<fn() -> T>);

    impl<T: DeserializeOwned + MaybeSync + 'static> Loader for JsonLoader<T> {
        type Asset = Json<T>;

        async fn load(&self, context: &LoadContext, (): &()) -> Result<Json<T>> {
            super::refuse_label(context)?;
            let text = super::read_json(context).await?;
            // What a `T` holds cannot be known, so it is charged as its text.
            context.reserve(Domain::Decoded, Bytes::new(text.len() as u64)).await?;
            resident_formats::json::parse(&text, "JSON").map(Json)
        }
    }
}

asset_type!(Shader, ShaderSettings, Self, "wgsl", ShaderLoader);

#[cfg(feature = "wgsl")]
struct ShaderLoader;

#[cfg(feature = "wgsl")]
impl Loader for ShaderLoader {
    type Asset = Shader;

    async fn load(&self, context: &LoadContext, _: &ShaderSettings) -> Result<Shader> {
        let text = TextLoader.load(context, &()).await?;
        if let found @ FileType::Other(_) = FileType::of(text.as_bytes()) {
            return Err(found.instead_of("WGSL"));
        }
        let label = Some(context.key().as_str());
        let source = wgpu::ShaderSource::Wgsl(text.as_str().into());
        let module = context
            .create(|device, _| device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }))
            .await;
        Ok(Shader::new(text, module.map_err(|error| resident_core::error::Error::invalid(error.reason()))?))
    }
}
