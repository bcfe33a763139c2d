//! Opens the formats that store an image in chunks, with its coarser levels.

#[cfg(feature = "exr")]
pub(super) mod exr;
#[cfg(feature = "_image")]
mod folders;
#[cfg(feature = "tiff")]
pub(super) mod tiff;

#[cfg(feature = "dzi")]
pub(super) use self::folders::deep_zoom;
#[cfg(feature = "_image")]
pub(super) use self::folders::xyz;

/// Whether a file of this size is read by its chunks. A smaller one is decoded whole, and gets mips that suit its role.
#[cfg(any(feature = "tiff", feature = "exr"))]
fn wants_chunks(settings: &resident_formats::assets::TextureSettings, size: [u32; 2]) -> bool {
    const LARGEST_WHOLE: u32 = 4096;
    settings.tiles(size) || size[0].max(size[1]) > LARGEST_WHOLE
}
