//! Opens texture files. Only their headers are read here.

#[cfg(feature = "pack")]
mod cooked;

use wgpu::TextureFormat;

use crate::assets::{ColorSpace, Texture, TextureSettings};
use crate::error::Result;
use crate::formats;
use crate::formats::sniff::FileType;
#[cfg(not(feature = "all-formats"))]
use crate::formats::sniff::feature_is_off;
use crate::loader::{AssetType, File, LoadContext, Loader, TextureData};
use crate::source::Chunk;
use crate::units::Bytes;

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
        let file = locate(context).await?;
        let opening = Opening { context, settings, head: context.head(&file).await?, file };
        match FileType::of(opening.head.bytes()) {
            #[cfg(feature = "ktx2")]
            FileType::Ktx2 => opening.ktx2().await,
            #[cfg(not(feature = "ktx2"))]
            FileType::Ktx2 => Err(feature_is_off("ktx2")),
            #[cfg(feature = "dds")]
            FileType::Dds => opening.dds(),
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

struct Opening<'a> {
    context: &'a LoadContext,
    settings: &'a TextureSettings,
    file: File,
    head: Chunk,
}

impl Opening<'_> {
    /// With the levels in these pieces of the file.
    fn data(&self, format: TextureFormat, size: [u32; 2], levels: Vec<Vec<std::ops::Range<u64>>>) -> TextureData {
        let data = TextureData::in_file(format, size, self.file.clone(), levels);
        let cannot_filter =
            format.sample_type(None, None) == Some(wgpu::TextureSampleType::Float { filterable: false });
        if cannot_filter && !self.settings.names_formats() {
            return data
                .settings(self.settings.clone().sample_type(wgpu::TextureSampleType::Float { filterable: true }));
        }
        data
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
            data.chore =
                Some(formats::chore::Chore { kind: kind.into(), format, file_len: self.head.file_len(), header });
        }
        data
    }

    /// Parses the header of an image, before which may come metadata of any length, or all its pixels.
    async fn header<T>(&self, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        match parse(self.head.bytes()) {
            Err(_) if (self.head.bytes().len() as u64) < self.head.file_len() => {}
            result => return result,
        }
        parse(&self.context.read_range(&self.file, 0..self.head.file_len()).await?)
    }

    /// An image, which is one level, in the format that its own suggests.
    fn whole(&self, own: TextureFormat, size: [u32; 2]) -> (TextureData, TextureFormat) {
        let format = match own {
            _ if self.settings.names_formats() && self.settings.wanted_color_space() != Some(ColorSpace::Srgb) => own,
            TextureFormat::Rgba32Float => TextureFormat::Rgba16Float,
            // No format has sRGB with more than 8 bits.
            _ if self.settings.wanted_color_space() != Some(ColorSpace::Linear) => TextureFormat::Rgba8UnormSrgb,
            _ => own,
        };
        (self.data(format, size, vec![std::iter::once(0..self.head.file_len()).collect()]).cacheable("image"), format)
    }

    #[cfg(feature = "_image")]
    async fn image(self, name: &str) -> Result<TextureData> {
        let image = self.header(|bytes| formats::image::Image::parse(name, bytes)).await?;
        let ((data, format), scratch) =
            (self.whole(image.own_format, image.size), image.scratch_bytes(self.head.file_len()));
        Ok(self.offload(
            data.decoder(Bytes::new(scratch), move |_, _, bytes| image.decode(bytes, format)),
            name,
            Some(format),
            &[],
        ))
    }

    #[cfg(feature = "tiff")]
    async fn tiff(self) -> Result<TextureData> {
        let image = self.header(formats::tiff::Tiff::parse).await?;
        let (data, format) = self.whole(image.own_format, image.size);
        let scratch = Bytes::new(image.scratch_bytes) + Bytes::new(self.head.file_len());
        Ok(self.offload(
            data.decoder(scratch, move |_, _, bytes| image.decode(bytes, format)),
            "tiff",
            Some(format),
            &[],
        ))
    }

    #[cfg(feature = "exr")]
    async fn exr(self) -> Result<TextureData> {
        let image = self.header(formats::exr::Exr::parse).await?;
        let (data, format) = self.whole(TextureFormat::Rgba32Float, image.size);
        let data = data.decoder(Bytes::new(image.scratch_bytes), move |_, _, bytes| image.decode(bytes, format));
        Ok(self.offload(data, "exr", Some(format), &[]))
    }

    #[cfg(any(feature = "ktx2", feature = "dds"))]
    fn container(
        &self,
        unpacker: &formats::unpack::Unpacker,
        (dimension, size): (wgpu::TextureViewDimension, wgpu::Extent3d),
        levels: Vec<Vec<std::ops::Range<u64>>>,
    ) -> Result<TextureData> {
        let format = unpacker
            .result()
            .ok_or_else(|| crate::error::Error::unsupported("its format cannot be swizzled or flipped"))?;
        if unpacker.decodes_blocks() {
            self.context.warn(format!(
                "it is decoded to {format:?}, which takes more memory: it is stored swizzled or flipped"
            ));
        }
        Ok(self.data(format, [size.width, size.height], levels).layers(dimension, size.depth_or_array_layers))
    }

    #[cfg(feature = "dds")]
    fn dds(self) -> Result<TextureData> {
        let dds = formats::dds::Dds::parse(self.head.bytes(), self.head.file_len(), self.context.limits())?;
        let data = self.container(&dds.unpacker, (dds.dimension, dds.size), dds.levels.clone())?;
        let scratch = Bytes::new(dds.unpacker.scratch_bytes(dds.size));
        Ok(if dds.is_raw() { data } else { data.decoder(scratch, move |_, size, bytes| dds.decode(size, bytes)) })
    }

    #[cfg(feature = "ktx2")]
    async fn ktx2(self) -> Result<TextureData> {
        let ktx2 = formats::ktx2::Ktx2::parse(self.head.bytes(), self.head.file_len(), self.context.limits())?;
        let metadata = self.context.read_ranges(&self.file, &ktx2.metadata).await?;
        let [descriptor, keys_and_values, global] = &metadata[..] else { unreachable!("three were read") };
        #[cfg(feature = "pack")]
        if let Some(note) = formats::cooked::Note::find(keys_and_values)? {
            return self.cooked(ktx2, note).await;
        }
        let (arrangement, shape) = (ktx2.arrangement(keys_and_values), (ktx2.dimension, ktx2.size));
        let levels: Vec<_> = ktx2.levels.iter().map(|level| vec![level.clone()]).collect();
        if ktx2.is_basis(descriptor, self.context.features()) {
            #[cfg(not(feature = "basis"))]
            return Err(feature_is_off("basis"));
            #[cfg(feature = "basis")]
            {
                self.context.reserve(crate::budget::Domain::Decoded, Bytes::new(global.len() as u64)).await?;
                let keeps = |format| {
                    self.settings.keeps(format, shape.1, shape.0, levels.len() as u32, self.context.features())
                };
                let basis =
                    formats::basis::Basis::new(ktx2, [descriptor.clone(), global.clone()], &arrangement, keeps)?;
                let (data, scratch) =
                    (self.container(&basis.unpacker, shape, levels)?, Bytes::new(basis.scratch_bytes()));
                let format = basis.unpacker.result();
                let data = data.decoder(scratch, move |level, _, bytes| basis.transcode(level.get(), bytes));
                return Ok(self.offload(data, "basis", format, &metadata));
            }
        }
        let unpacker = ktx2.unpacker(&arrangement)?;
        let data = self.container(&unpacker, shape, levels)?;
        if unpacker.changes_nothing() && !ktx2.is_deflated() {
            return Ok(data);
        }
        let scratch = Bytes::new(2 * unpacker.scratch_bytes(ktx2.size));
        let format = unpacker.result();
        let data = data
            .decoder(scratch, move |level, size, bytes| Ok(unpacker.unpack(size, ktx2.inflate(level.get(), bytes)?)));
        Ok(self.offload(data, "ktx2", format, &metadata))
    }
}
