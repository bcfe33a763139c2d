//! Opens texture files. Only their headers are read here.

#[cfg(any(feature = "ktx2", feature = "dds"))]
mod containers;
#[cfg(feature = "pack")]
mod cooked;
#[cfg(any(feature = "_image", feature = "tiff", feature = "exr"))]
mod images;
mod pyramids;

use resident_core::error::Result;
use resident_formats::assets::{Texture, TextureSettings};
use resident_formats::pyramid::tile_file::TileFile;
use resident_formats::sniff::FileType;
#[cfg(not(feature = "all-formats"))]
use resident_formats::sniff::feature_is_off;
use resident_io::source::Chunk;
use wgpu::TextureFormat;

use crate::jobs::{AssetType, File, LoadContext, Loader, TextureData};

impl AssetType for Texture {
    type Settings = TextureSettings;
    type Loaded = TextureData;

    fn loader() -> impl Loader<Asset = Self> {
        TextureLoader
    }
}

struct TextureLoader;

impl Loader for TextureLoader {
    type Asset = Texture;

    async fn load(&self, context: &LoadContext, settings: &TextureSettings) -> Result<TextureData> {
        if resident_formats::sniff::is_pattern(context.key().path()) {
            #[cfg(feature = "_image")]
            return Box::pin(pyramids::xyz(context)).await;
            #[cfg(not(feature = "_image"))]
            return Err(feature_is_off("png` or `jpeg"));
        }
        let file = locate(context).await?;
        let opening = TextureOpener { context, settings: settings.clone(), head: context.head(&file).await?, file };
        match FileType::of(opening.head.bytes()) {
            #[cfg(feature = "ktx2")]
            FileType::Ktx2 => opening.ktx2().await,
            #[cfg(feature = "ktx2")]
            FileType::Ktx1 => opening.ktx1().await,
            #[cfg(not(feature = "ktx2"))]
            FileType::Ktx1 | FileType::Ktx2 => Err(feature_is_off("ktx2")),
            #[cfg(feature = "basis")]
            FileType::Basis => opening.basis_file().await,
            #[cfg(not(feature = "basis"))]
            FileType::Basis => Err(feature_is_off("basis")),
            #[cfg(feature = "dds")]
            FileType::Dds => opening.dds().await,
            #[cfg(not(feature = "dds"))]
            FileType::Dds => Err(feature_is_off("dds")),
            #[cfg(feature = "exr")]
            FileType::Exr => opening.exr().await,
            #[cfg(not(feature = "exr"))]
            FileType::Exr => Err(feature_is_off("exr")),
            #[cfg(feature = "tiff")]
            FileType::Image("tiff") => opening.tiff().await,
            #[cfg(feature = "_image")]
            FileType::Image(name) => opening.image(name).await,
            #[cfg(not(feature = "_image"))]
            FileType::Image(name) => Err(feature_is_off(name)),
            FileType::Tiles => {
                let tiles = TileFile::parse(opening.head.bytes(), opening.head.file_len())?;
                let format = tiles.layout.format;
                Ok(opening.with_settings(TextureData::of_tile_file(opening.file.clone(), tiles), format))
            }
            #[cfg(feature = "dzi")]
            FileType::DeepZoom => Box::pin(pyramids::deep_zoom(context)).await,
            #[cfg(not(feature = "dzi"))]
            FileType::DeepZoom => Err(feature_is_off("dzi")),
            other => Err(other.instead_of("a texture")),
        }
    }
}

async fn locate(context: &LoadContext) -> Result<File> {
    #[cfg(feature = "gltf")]
    if context.label().is_some()
        && matches!(FileType::of(context.head(context.file()).await?.bytes()), FileType::Glb | FileType::Json)
    {
        return super::gltf::image(context).await;
    }
    super::refuse_label(context).map(|()| context.file().clone())
}

#[cfg_attr(not(feature = "all-formats"), allow(dead_code, reason = "each format uses a part"))]
struct TextureOpener<'a> {
    context: &'a LoadContext,
    /// Those of the request, less what the file has done already.
    settings: TextureSettings,
    file: File,
    head: Chunk,
}

#[cfg_attr(not(feature = "all-formats"), allow(dead_code, reason = "each format uses a part"))]
impl TextureOpener<'_> {
    /// With the levels in these pieces of the file.
    fn data(&self, format: TextureFormat, size: [u32; 2], levels: Vec<Vec<std::ops::Range<u64>>>) -> TextureData {
        self.with_settings(TextureData::in_file(format, size, self.file.clone(), levels), format)
    }

    fn with_settings(&self, mut data: TextureData, format: TextureFormat) -> TextureData {
        let cannot_filter =
            format.sample_type(None, None) == Some(wgpu::TextureSampleType::Float { filterable: false });
        let mut settings = self.settings.clone();
        if cannot_filter && !settings.names_formats() {
            settings = settings.sample_type(wgpu::TextureSampleType::Float { filterable: true });
        }
        data.parsed_from = Some(self.file.clone());
        data.settings(settings)
    }

    /// In the browser, a worker then decodes it. KTX2 has `metadata`.
    #[cfg_attr(not(target_family = "wasm"), expect(unused_variables, unused_mut))]
    fn offload(
        &self,
        mut data: TextureData,
        kind: &str,
        format: Option<TextureFormat>,
        metadata: &[Vec<u8>],
    ) -> TextureData {
        #[cfg(target_family = "wasm")]
        if let Some(format) = format {
            let header = match metadata {
                [a, b, c] => [self.head.bytes(), a, b, c].map(Vec::from),
                _ => Default::default(),
            };
            data.decode_job = Some(resident_formats::decode_job::DecodeJob {
                kind: kind.into(),
                format,
                file_len: self.head.file_len(),
                ignores_exif: !data.traits.is_turned || self.settings.ignores_exif,
                header,
            });
        }
        data
    }
}
