//! Opens the formats that store an image in chunks, with its coarser levels.

#[cfg(feature = "exr")]
mod exr;
#[cfg(feature = "_image")]
mod folders;
#[cfg(feature = "tiff")]
mod tiff;

#[cfg(feature = "dzi")]
pub(super) use self::folders::deep_zoom;
#[cfg(feature = "_image")]
pub(super) use self::folders::xyz;

#[cfg(any(feature = "tiff", feature = "exr"))]
impl super::TextureOpener<'_> {
    /// Whether a file of this size is read by its chunks. A smaller one is decoded whole, and gets mips that suit its role.
    fn wants_chunks(&self, size: [u32; 2]) -> bool {
        const LARGEST_WHOLE: u32 = 4096;
        self.settings.tiles(size) || size[0].max(size[1]) > LARGEST_WHOLE
    }
}
