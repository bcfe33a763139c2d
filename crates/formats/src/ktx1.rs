//! KTX 1. Its formats are OpenGL's, and each level follows its length.

use std::ops::Range;

use ktx2::Format as F;
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use wgpu::{Extent3d, TextureViewDimension};

use super::unpack::Unpacker;

const HEADER_BYTES: u64 = 64;
/// OpenGL's types.
const UNSIGNED_BYTE: u32 = 0x1401;
const UNSIGNED_SHORT: u32 = 0x1403;

pub struct Ktx1 {
    pub dimension: TextureViewDimension,
    pub size: Extent3d,
    pub levels: Vec<Range<u64>>,
    pub keys_and_values: Range<u64>,
    pub unpacker: Unpacker,
    is_big_endian: bool,
    /// Of the numbers in a level, whose bytes are in the file's order.
    number_bytes: usize,
    is_compressed: bool,
}

fn word(bytes: [u8; 4], is_big_endian: bool) -> u32 {
    if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
}

impl Ktx1 {
    pub fn parse(head: &[u8], file_len: u64, limits: &Limits) -> Result<Self> {
        let cut_short =
            |needed| Error::invalid(format!("the file is cut short: it has {file_len} bytes, and {needed} are needed"));
        let words: &[[u8; 4]; 16] = head.as_chunks().0.first_chunk().ok_or_else(|| cut_short(HEADER_BYTES))?;
        let is_big_endian = words[3] == [4, 3, 2, 1];
        let [.., kind, number_bytes, layout, internal, _, width, height, depth, layers, faces, mips, metadata_len] =
            words.map(|it| word(it, is_big_endian));
        let (dimension, size) = super::ktx2::shape_of([width, height, depth, layers, faces])?;
        limits.check_size(size)?;
        if mips > size.max_mips(dimension.compatible_texture_dimension()) {
            return Err(Error::invalid(format!("a texture of {width}x{height} cannot have {mips} levels")));
        }
        let is_compressed = kind == 0;
        let unpacker = if is_compressed { blocks(internal) } else { plain(kind, layout, internal) };
        let unpacker =
            unpacker.ok_or_else(|| Error::unsupported(format!("OpenGL's format {internal:#06X} is not supported")))?;
        let mut end = HEADER_BYTES + u64::from(metadata_len);
        let mut file = Self {
            dimension,
            size,
            levels: Vec::new(),
            keys_and_values: HEADER_BYTES..end,
            unpacker,
            is_big_endian,
            number_bytes: number_bytes.clamp(1, 4) as usize,
            is_compressed,
        };
        for level in 0..mips.max(1) {
            let size = size.mip_level_size(level, dimension.compatible_texture_dimension());
            let start = end + 4;
            end = start + file.padded_bytes(size);
            file.levels.push(start..end);
        }
        if end > file_len { Err(cut_short(end)) } else { Ok(file) }
    }

    /// Each row of texels starts at a multiple of four bytes.
    fn row_bytes(&self, size: Extent3d) -> [u64; 2] {
        let own = self.unpacker.stored_bytes(Extent3d { width: size.width, ..Extent3d::default() });
        [own, own.next_multiple_of(4)]
    }

    fn padded_bytes(&self, size: Extent3d) -> u64 {
        match self.is_compressed {
            true => self.unpacker.stored_bytes(size),
            false => self.row_bytes(size)[1] * u64::from(size.height) * u64::from(size.depth_or_array_layers),
        }
    }

    /// Follows the orientation among its keys and values, such as `S=r,T=u`.
    pub fn orient(&mut self, mut keys_and_values: &[u8]) {
        while let Some((&len, rest)) = keys_and_values.split_first_chunk() {
            let Some(pair) = rest.get(..word(len, self.is_big_endian) as usize) else { return };
            if pair.get(..15).is_some_and(|key| key.eq_ignore_ascii_case(b"KTXorientation\0")) {
                let has = |text: &[u8]| pair.windows(3).any(|it| it == text);
                self.unpacker.flips = [has(b"S=l"), has(b"T=u"), false];
            }
            keys_and_values = rest.get(pair.len().next_multiple_of(4)..).unwrap_or_default();
        }
    }

    /// Whether the bytes in the file are those of the texture already.
    pub fn is_raw(&self) -> bool {
        let has_whole_words = self.unpacker.stored_bytes(Extent3d::default()).is_multiple_of(4);
        self.unpacker.changes_nothing() && has_whole_words && !(self.is_big_endian && self.number_bytes > 1)
    }

    pub fn decode(&self, size: Extent3d, stored: &[u8]) -> Vec<u8> {
        let [own, padded] = self.row_bytes(size).map(|len| len as usize);
        let mut bytes = stored.chunks(padded).map(|row| &row[..own.min(row.len())]).collect::<Vec<_>>().concat();
        if self.is_big_endian {
            for number in bytes.chunks_mut(self.number_bytes) {
                number.reverse();
            }
        }
        self.unpacker.unpack(size, bytes)
    }
}

fn after(first: F, count: u32) -> Option<F> {
    F::new(first.value() + count)
}

/// By the internal format.
fn blocks(internal: u32) -> Option<Unpacker> {
    let format = match internal {
        0x83F0..=0x83F3 => after(F::BC1_RGB_UNORM_BLOCK, 2 * (internal - 0x83F0)),
        0x8C4C..=0x8C4F => after(F::BC1_RGB_SRGB_BLOCK, 2 * (internal - 0x8C4C)),
        0x8DBB..=0x8DBE => after(F::BC4_UNORM_BLOCK, internal - 0x8DBB),
        0x8E8C..=0x8E8D => after(F::BC7_UNORM_BLOCK, internal - 0x8E8C),
        0x8E8E => Some(F::BC6H_SFLOAT_BLOCK),
        0x8E8F => Some(F::BC6H_UFLOAT_BLOCK),
        // ETC1 has no way to say what its colours mean, and they are taken for sRGB as other images are.
        0x8D64 => Some(F::ETC2_R8G8B8_SRGB_BLOCK),
        0x9270..=0x9273 => after(F::EAC_R11_UNORM_BLOCK, internal - 0x9270),
        0x9274..=0x9279 => after(F::ETC2_R8G8B8_UNORM_BLOCK, internal - 0x9274),
        0x93B0..=0x93BD => after(F::ASTC_4x4_UNORM_BLOCK, 2 * (internal - 0x93B0)),
        0x93D0..=0x93DD => after(F::ASTC_4x4_SRGB_BLOCK, 2 * (internal - 0x93D0)),
        _ => None,
    };
    super::vulkan::unpacker(format?)
}

/// By the type of its numbers, its channels and the internal format.
fn plain(kind: u32, layout: u32, internal: u32) -> Option<Unpacker> {
    let (channels, is_integer, swizzle) = match layout {
        0x1903 => (1, false, b"rgba"),
        0x8227 => (2, false, b"rgba"),
        0x1907 | 0x8C40 => (3, false, b"rgba"),
        0x1908 | 0x8C42 => (4, false, b"rgba"),
        0x80E0 => (3, false, b"bgra"),
        0x80E1 => (4, false, b"bgra"),
        0x1906 => (1, false, b"000r"),
        0x1909 => (1, false, b"rrr1"),
        0x190A => (2, false, b"rrrg"),
        0x8D94 => (1, true, b"rgba"),
        0x8228 => (2, true, b"rgba"),
        0x8D98 => (3, true, b"rgba"),
        0x8D99 => (4, true, b"rgba"),
        _ => return None,
    };
    let is_srgb = matches!(internal, 0x8C40..=0x8C47 | 0x8FBD | 0x8FBE);
    // Vulkan has seven types for each number of channels, and three where they have 32 bits.
    let bytes = |step| after([F::R8_UNORM, F::R8G8_UNORM, F::R8G8B8_UNORM, F::R8G8B8A8_UNORM][channels - 1], step);
    let shorts = |step| after(F::R16_UNORM, 7 * (channels as u32 - 1) + step);
    let words = |step| after(F::R32_UINT, 3 * (channels as u32 - 1) + step);
    let integer = if is_integer { 4 } else { 0 };
    let format = match kind {
        UNSIGNED_BYTE => bytes(if is_srgb { 6 } else { integer }),
        0x1400 => bytes(integer + 1),
        UNSIGNED_SHORT => shorts(integer),
        0x1402 => shorts(integer + 1),
        0x140B | 0x8D61 => shorts(6),
        0x1405 => words(0),
        0x1404 => words(1),
        0x1406 => words(2),
        0x8363 => Some(F::R5G6B5_UNORM_PACK16),
        0x8033 => Some(F::R4G4B4A4_UNORM_PACK16),
        0x8034 => Some(F::R5G5B5A1_UNORM_PACK16),
        0x8368 if !is_integer => Some(F::A2B10G10R10_UNORM_PACK32),
        0x8C3B => Some(F::B10G11R11_UFLOAT_PACK32),
        0x8C3E => Some(F::E5B9G9R9_UFLOAT_PACK32),
        _ => None,
    };
    Some(super::vulkan::unpacker(format?)?.then(*swizzle))
}
