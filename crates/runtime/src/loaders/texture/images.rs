//! Images, which are one level that is decoded whole.

use resident_core::error::Result;
use resident_core::units::Bytes;
use resident_formats as formats;
use wgpu::TextureFormat;

use super::TextureOpener;
use crate::jobs::TextureData;

impl TextureOpener<'_> {
    /// Parses the header of an image, before which may come metadata of any length, or all its pixels.
    async fn header<T>(&self, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        match parse(self.head.bytes()) {
            Err(_) if (self.head.bytes().len() as u64) < self.head.file_len() => {}
            result => return result,
        }
        parse(&self.context.read_range(&self.file, 0..self.head.file_len()).await?)
    }

    /// The format that its own suggests. Grey of 16 bits is a height map or the like, unless a role says that it is colour.
    pub(super) fn image_format(&self, own: TextureFormat, is_grey: bool) -> TextureFormat {
        let narrows = self.settings.narrows_to_srgb(!is_grey);
        match own {
            TextureFormat::Rgba32Float if narrows || !self.settings.names_formats() => TextureFormat::Rgba16Float,
            TextureFormat::Rgba16Unorm if narrows => TextureFormat::Rgba8UnormSrgb,
            _ => own,
        }
    }

    fn whole(&self, own: TextureFormat, size: [u32; 2], is_grey: bool) -> (TextureData, TextureFormat) {
        let format = self.image_format(own, is_grey);
        (self.data(format, size, vec![std::iter::once(0..self.head.file_len()).collect()]).cacheable("image"), format)
    }

    #[cfg(feature = "_image")]
    pub(super) async fn image(self, name: &str) -> Result<TextureData> {
        let mut image = self.header(|bytes| formats::image::Image::parse(name, bytes)).await?;
        // One that is a part of a model is as the model has it.
        let is_turned = !image.orientation.changes_nothing() && self.context.key().label().is_none();
        if self.settings.ignores_exif || !is_turned {
            image.orientation = Default::default();
        }
        let (mut data, format) = self.whole(image.own_format, image.size(), image.is_grey);
        if !image.orientation.changes_nothing() {
            data = data.cacheable("upright image");
        }
        data.traits.is_turned = is_turned;
        data.traits.is_opaque = !image.has_alpha;
        let scratch = Bytes::new(image.scratch_bytes(self.head.file_len(), format));
        data.strips = Some(image.clone()).filter(|it| it.has_strips() && format == TextureFormat::Rgba8UnormSrgb);
        let warn = self.context.warner();
        let data = data.decoder(scratch, move |_, _, bytes| image.decode(bytes, format, &warn));
        Ok(self.offload(data, name, Some(format), &[]))
    }

    #[cfg(feature = "tiff")]
    pub(super) async fn tiff(self) -> Result<TextureData> {
        if let Some(data) = Box::pin(super::pyramids::tiff::open(&self)).await? {
            return Ok(data);
        }
        let image = self.header(formats::tiff::Tiff::parse).await?;
        let (mut data, format) = self.whole(image.own_format, image.size(), image.is_grey());
        data.traits.is_opaque = !image.has_alpha();
        let scratch = Bytes::new(image.scratch_bytes(self.head.file_len(), format));
        let data = data.decoder(scratch, move |_, _, bytes| image.decode(bytes, format));
        Ok(self.offload(data, "tiff", Some(format), &[]))
    }

    #[cfg(feature = "exr")]
    pub(super) async fn exr(self) -> Result<TextureData> {
        if let Some(data) = Box::pin(super::pyramids::exr::open(&self)).await? {
            return Ok(data);
        }
        let image = self.header(formats::exr::Exr::parse).await?;
        let (data, format) = self.whole(TextureFormat::Rgba32Float, image.size, false);
        let data = data.decoder(Bytes::new(image.scratch_bytes), move |_, _, bytes| image.decode(bytes, format));
        Ok(self.offload(data, "exr", Some(format), &[]))
    }
}
