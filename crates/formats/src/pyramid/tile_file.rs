//! The library's own pyramid, in packs and in the derived cache. `docs/pack-format.md` has its layout.

use std::ops::Range;

use resident_core::error::{Error, Result};
use resident_core::tiling::{Fit, LONGEST_SIDE};
use wgpu::{AstcBlock, AstcChannel, TextureFormat as T};

use super::{CHUNK_SIDE, Layout, Raster, Rect};
use crate::compat::Format as _;
use crate::mips::Filter;

pub const MAGIC: &[u8; 8] = b"\x89RTILES\n";
const VERSION: u32 = 1;
const HEADER_BYTES: u64 = 32;
const IS_OPAQUE: u32 = 1;
const IS_SRGB: u32 = 2;

/// A header names one by its place here.
const FORMATS: [T; 14] = [
    T::Rgba8Unorm,
    T::Bc7RgbaUnorm,
    T::Astc { block: AstcBlock::B4x4, channel: AstcChannel::Unorm },
    T::Etc2Rgb8Unorm,
    T::Etc2Rgba8Unorm,
    T::Rgba16Unorm,
    T::Rgba16Float,
    T::Rgba32Float,
    T::R8Unorm,
    T::Rg8Unorm,
    T::R16Unorm,
    T::R16Float,
    T::Rg16Float,
    T::R32Float,
];

pub struct TileFile {
    pub layout: Layout,
    /// Of each level. The coarsest comes first in the file.
    starts: Vec<u64>,
    pub len: u64,
}

impl TileFile {
    pub fn can_hold(format: T) -> bool {
        FORMATS.contains(&format.remove_srgb_suffix())
    }

    pub fn new(format: T, size: [u32; 2], is_opaque: bool) -> Self {
        let layout = Layout::whole_chain(format, size, is_opaque);
        let mut starts = vec![0; layout.levels.len()];
        let mut len = HEADER_BYTES;
        for (level, start) in starts.iter_mut().enumerate().rev() {
            *start = len;
            len = len.saturating_add(Rect::of_size(layout.level(level as u32).size).bytes(format));
        }
        Self { layout, starts, len }
    }

    pub fn parse(head: &[u8], file_len: u64) -> Result<Self> {
        let cut_short = || Error::invalid(format!("the file of tiles is cut short, after {file_len} bytes"));
        let fields = head.get(MAGIC.len()..HEADER_BYTES as usize).ok_or_else(cut_short)?.as_chunks().0;
        let [version, format, width, height, flags] = std::array::from_fn(|at| u32::from_le_bytes(fields[at]));
        if version != VERSION {
            return Err(Error::unsupported(format!(
                "its tiles are of version {version}, and this program reads {VERSION}"
            )));
        }
        let is_size = [width, height].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
        let format = FORMATS.get(format as usize).filter(|_| is_size);
        let format = format.ok_or_else(|| Error::invalid("the header of its tiles is damaged"))?;
        let format = if flags & IS_SRGB == 0 { *format } else { format.add_srgb_suffix() };
        Some(Self::new(format, [width, height], flags & IS_OPAQUE != 0))
            .filter(|it| it.len <= file_len)
            .ok_or_else(cut_short)
    }

    pub fn header(&self) -> Vec<u8> {
        let Layout { format, is_opaque, .. } = self.layout;
        let number = FORMATS.iter().position(|&it| it == format.remove_srgb_suffix()).expect("it can hold that");
        let [width, height] = self.layout.size();
        let flags = (IS_OPAQUE * u32::from(is_opaque)) | (IS_SRGB * u32::from(format.in_srgb()));
        let fields = [VERSION, number as u32, width, height, flags, 0];
        MAGIC.iter().copied().chain(fields.into_iter().flat_map(u32::to_le_bytes)).collect()
    }

    /// Where the chunk with this rectangle is.
    pub fn range_of(&self, level: u32, Rect { origin: [x, y], size }: Rect) -> Range<u64> {
        let bytes = |size| Rect::of_size(size).bytes(self.layout.format);
        let start = self.starts[level as usize] + bytes([self.layout.level(level).size[0], y]) + bytes([x, size[1]]);
        start..start + bytes(size)
    }
}

/// The rows of a level that are still needed.
struct Rows {
    raster: Raster,
    size: [u32; 2],
    /// How many have been cut into chunks, and how many of the next level have been made.
    cut: u32,
    halved: u32,
}

/// Makes the chunks of every level from the rows of the first, and keeps only a row of chunks of each.
pub struct Cutter {
    levels: Vec<Rows>,
    filter: Filter,
}

impl Cutter {
    /// `format` is that of the rows.
    pub fn new(format: T, size: [u32; 2], filter: Filter) -> Self {
        let rows = |level: super::Level| Rows {
            raster: Raster::blank(Rect::of_size([level.size[0], 0]), format),
            size: level.size,
            cut: 0,
            halved: 0,
        };
        Self {
            levels: Layout::whole_chain(format, size, false).levels.into_iter().flatten().map(rows).collect(),
            filter,
        }
    }

    /// The most that it takes, if it is given no more than a chunk's rows at a time.
    pub fn scratch_bytes(format: T, [width, height]: [u32; 2]) -> u64 {
        Rect::of_size([width, height.min(CHUNK_SIDE)]).bytes(format).saturating_mul(8)
    }

    /// Takes the next rows, and returns the chunks which that completes, each with its level.
    pub fn add(&mut self, rows: &[u8]) -> Vec<(u32, Raster)> {
        let mut chunks = Vec::new();
        let mut half: Option<Vec<u8>> = None;
        let count = self.levels.len() as u32;
        for (number, level) in (0..).zip(&mut self.levels) {
            level.append(half.as_deref().unwrap_or(rows));
            chunks.extend(level.cut().into_iter().map(|chunk| (number, chunk)));
            half = (number + 1 < count).then(|| level.halve(&self.filter));
            level.forget_the_used();
        }
        chunks
    }
}

impl Rows {
    fn pitch(&self) -> usize {
        Rect::of_size([self.size[0], 1]).bytes(self.raster.format) as usize
    }

    fn append(&mut self, rows: &[u8]) {
        self.raster.rect.size[1] += (rows.len() / self.pitch()) as u32;
        self.raster.bytes.extend_from_slice(rows);
    }

    fn cut(&mut self) -> Vec<Raster> {
        let end = self.raster.rect.end()[1];
        let end = if end == self.size[1] { end } else { end - end % CHUNK_SIDE };
        let start = std::mem::replace(&mut self.cut, end);
        let level = super::Level::in_squares(self.size);
        let places = level.chunks_under(Rect::between([0, start], [self.size[0], end])).filter(|_| start < end);
        places.map(|place| self.raster.part(level.chunk_rect(place))).collect()
    }

    /// The rows of the next level that can be made now.
    fn halve(&mut self, filter: &Filter) -> Vec<u8> {
        let [width, height] = super::level_size(self.size, 1, Fit::Down);
        let available = self.raster.rect.end()[1];
        let end = if available == self.size[1] { height } else { available.saturating_sub(self.size[1] % 2) / 2 };
        let rect = Rect::between([0, std::mem::replace(&mut self.halved, end)], [width, end]);
        if rect.size[1] == 0 { Vec::new() } else { self.raster.halved(rect, self.size, Fit::Down, filter).bytes }
    }

    fn forget_the_used(&mut self) {
        let rect = self.raster.rect;
        let first = self.cut.min(2 * self.halved).clamp(rect.origin[1], rect.end()[1]);
        self.raster.bytes.drain(..(first - rect.origin[1]) as usize * self.pitch());
        self.raster.rect = Rect::between([0, first], rect.end());
    }
}
