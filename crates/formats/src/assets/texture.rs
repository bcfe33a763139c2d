use std::ops::Range;

use resident_core::units::{Bytes, Levels, MipLevel};
use wgpu::{Extent3d, TextureDimension, TextureFormat, TextureUsages, TextureViewDimension};

/// A texture with every level, however many of them are resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureInfo {
    /// The format on the GPU. Blocks are decoded while the finest resident level is no whole number of them.
    pub format: TextureFormat,
    /// The dimension of its view.
    pub dimension: TextureViewDimension,
    /// The size of level 0. Each face of a cube counts as a layer.
    pub size: Extent3d,
    /// The number of levels on the GPU.
    pub mips: u32,
    /// The size of the finest level in the file, which may be above the device's limit.
    pub stored_size: Extent3d,
    /// The number of levels in the file.
    pub stored_mips: u32,
    /// Of its [tiles](struct.Tiles.html), if it has those for the levels between `stored_size` and `size`. The other fields leave them out.
    pub tile_format: Option<TextureFormat>,
    /// What it is charged with every level resident.
    pub device_bytes: Bytes,
    /// Sampling, copying both ways, and what its settings add.
    pub usages: TextureUsages,
    /// The other format that the host may make views in, if its settings asked for one.
    pub view_format: Option<TextureFormat>,
    /// The one in its settings.
    pub sampler: super::Sampler,
}

/// How one level lies in memory, without padding.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// In texels, rounded up to whole blocks.
    pub size: Extent3d,
    pub row_bytes: u32,
    /// Rows of blocks in each layer.
    pub rows: u32,
}

impl Geometry {
    pub fn bytes(&self) -> u64 {
        u64::from(self.row_bytes) * u64::from(self.rows) * u64::from(self.size.depth_or_array_layers)
    }
}

impl TextureInfo {
    /// Whether its fine levels are [tiles](struct.Tiles.html).
    pub fn is_tiled(&self) -> bool {
        self.tile_format.is_some()
    }

    #[doc(hidden)]
    pub fn with_format(self, format: TextureFormat) -> Self {
        Self { format, ..self }
    }

    /// Of the texture that starts at `level`.
    #[doc(hidden)]
    pub fn from_level(self, level: u32) -> Self {
        Self { size: self.level_size(level), mips: self.mips - level, ..self }
    }

    #[doc(hidden)]
    pub fn new(format: TextureFormat, dimension: TextureViewDimension, size: Extent3d, mips: u32) -> Self {
        let usages = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
        let stored_size = size;
        let stored_mips = mips;
        let device_bytes = Bytes::ZERO;
        Self {
            format,
            dimension,
            size,
            mips,
            stored_size,
            stored_mips,
            tile_format: None,
            device_bytes,
            usages,
            view_format: None,
            sampler: Default::default(),
        }
    }

    #[doc(hidden)]
    pub fn texture_dimension(&self) -> TextureDimension {
        self.dimension.compatible_texture_dimension()
    }

    #[doc(hidden)]
    pub fn level_size(&self, level: u32) -> Extent3d {
        self.size.mip_level_size(level, self.texture_dimension())
    }

    #[doc(hidden)]
    pub fn geometry(&self, level: u32) -> Geometry {
        let size = self.level_size(level).physical_size(self.format);
        let (block_width, block_height) = self.format.block_dimensions();
        let block_bytes = self.format.block_copy_size(None).unwrap_or(0);
        Geometry { size, row_bytes: size.width / block_width * block_bytes, rows: size.height / block_height }
    }

    /// The bytes of `levels`, packed without padding.
    #[doc(hidden)]
    pub fn packed_bytes(&self, levels: Levels) -> u64 {
        levels.map(|level| self.geometry(level).bytes()).sum()
    }

    /// Where each of `levels` is in a packed chain that starts with level `first`.
    #[doc(hidden)]
    pub fn packed_ranges(&self, first: u32, levels: Levels) -> Vec<Range<usize>> {
        let offset = |level| self.packed_bytes(first..level) as usize;
        levels.map(|level| offset(level)..offset(level + 1)).collect()
    }

    /// Its format as messages spell it, such as `Bc7RgbaUnorm` or `Astc6x6UnormSrgb`.
    pub fn format_name(&self) -> String {
        crate::names::format_name(self.format)
    }

    /// The format of a GPU texture whose first level is `top`.
    #[doc(hidden)]
    pub fn format_from(&self, top: MipLevel, decoded: Option<TextureFormat>) -> TextureFormat {
        decoded.filter(|_| !self.can_start_at(top)).unwrap_or(self.format)
    }

    /// Whether a GPU texture can have `level` as its first, which must be a whole number of blocks.
    #[doc(hidden)]
    pub fn can_start_at(&self, level: MipLevel) -> bool {
        let size = self.level_size(level.get());
        size == size.physical_size(self.format)
    }
}
