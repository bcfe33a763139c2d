//! `.basis` files, which hold the same data as Basis Universal in KTX2. Each is described as such a file.

use std::ops::Range;

use ::ktx2::{Header, Index, LevelIndex, SupercompressionScheme};
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};

use super::{ETC1S, HDR_MODELS, UASTC};
use crate::ktx2::SRGB;

const HEADER_BYTES: usize = 77;
const SLICE_BYTES: usize = 23;

pub struct BasisFile {
    header: [u8; HEADER_BYTES],
    model: u8,
    file_len: u64,
}

/// What a KTX2 file with the same data would have.
pub struct AsKtx2 {
    /// Its header and its index of levels.
    pub head: Vec<u8>,
    /// Its data format descriptor, its keys and values, and its global data.
    pub metadata: Vec<Vec<u8>>,
    /// The pieces of each level, in the `.basis` file.
    pub levels: Vec<Vec<Range<u64>>>,
}

fn number(bytes: &[u8], at: usize, len: usize) -> u32 {
    bytes[at..at + len].iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte))
}

fn damaged(cause: &str) -> Error {
    Error::invalid(format!("the Basis Universal file is damaged: {cause}"))
}

impl BasisFile {
    pub fn parse(head: &[u8], file_len: u64) -> Result<Self> {
        const SHARES_CODEBOOK: u8 = 8;
        const VIDEO: u8 = 3;
        let header: [u8; HEADER_BYTES] = *head.first_chunk().ok_or_else(|| {
            Error::invalid(format!("the file is cut short in its Basis Universal header, after {file_len} bytes"))
        })?;
        let model = [ETC1S, UASTC, HDR_MODELS[0]].get(usize::from(header[20]));
        match model {
            _ if header[23] == VIDEO => Err(Error::unsupported("it is a Basis Universal video")),
            _ if header[21] & SHARES_CODEBOOK != 0 => Err(Error::unsupported("its codebook is in another file")),
            Some(&model) => Ok(Self { header, model, file_len }),
            None => Err(Error::unsupported("it is not ETC1S, UASTC or UASTC HDR 4x4. Save it as KTX2")),
        }
    }

    fn range(&self, start: u32, len: u64) -> Result<Range<u64>> {
        match u64::from(start) + len {
            _ if len == 0 => Ok(0..0),
            end if end > self.file_len => Err(Error::invalid(format!(
                "the file is cut short: it has {} bytes, and {end} are needed",
                self.file_len
            ))),
            end => Ok(start.into()..end),
        }
    }

    /// Where its slices are described, and its endpoints, selectors and tables.
    pub fn metadata(&self) -> Result<Vec<Range<u64>>> {
        let field = |at, len| number(&self.header, at, len);
        let slices = (field(65, 4), field(14, 3) * SLICE_BYTES as u32);
        let places = [slices, (field(41, 4), field(45, 3)), (field(50, 4), field(54, 3)), (field(57, 4), field(61, 4))];
        places.into_iter().map(|(start, len)| self.range(start, len.into())).collect()
    }

    /// `metadata` has what [`metadata`](Self::metadata) names.
    pub fn as_ktx2(&self, metadata: &[Vec<u8>], limits: &Limits) -> Result<AsKtx2> {
        const FLIPPED: u8 = 2;
        const HAS_ALPHA: u8 = 4;
        const CUBES: u8 = 2;
        const VOLUME: u8 = 4;
        let has_alpha = self.header[21] & HAS_ALPHA != 0;
        let mut slices = metadata[0].as_chunks::<SLICE_BYTES>().0.to_vec();
        slices.sort_by_key(|slice| (slice[3], number(slice, 0, 3)));
        let first = slices.first().ok_or_else(|| damaged("it has no images"))?;
        let [width, height] = [5, 7].map(|at| number(first, at, 2));
        let images = number(&self.header, 17, 3);
        let size = wgpu::Extent3d { width, height, depth_or_array_layers: images };
        limits.check_size(size)?;

        // ETC1S keeps alpha in a slice of its own.
        let in_an_image = 1 + usize::from(has_alpha && self.model == ETC1S);
        let mut levels = Vec::new();
        let mut records = Vec::new();
        for (level, slices) in (0..size.max_mips(wgpu::TextureDimension::D2)).zip(slices.chunk_by(|a, b| a[3] == b[3]))
        {
            let size = size.mip_level_size(level, wgpu::TextureDimension::D2);
            let fits = |slice: &[u8; SLICE_BYTES]| [5, 7].map(|at| number(slice, at, 2)) == [size.width, size.height];
            if slices.len() != images as usize * in_an_image || !slices.iter().all(fits) {
                return Err(Error::unsupported("its images differ in size or in their levels"));
            }
            let mut pieces = Vec::new();
            let mut offset = 0u32;
            for image in slices.chunks(in_an_image) {
                let mut record = [0; 5];
                for (slice, place) in image.iter().zip(record[1..].as_chunks_mut().0) {
                    let len = number(slice, 17, 4);
                    pieces.push(self.range(number(slice, 13, 4), len.into())?);
                    *place = [offset, len];
                    offset = offset
                        .checked_add(len)
                        .filter(|&sum| u64::from(sum) <= self.file_len)
                        .ok_or_else(|| damaged("its slices overlap"))?;
                }
                records.extend(record);
            }
            levels.push(pieces);
        }

        let is_cube = self.header[23] == CUBES && images.is_multiple_of(6);
        let face_count = if is_cube { 6 } else { 1 };
        // The slices of a volume are not halved from level to level, so only the first is one.
        let is_volume = self.header[23] == VOLUME;
        if is_volume {
            levels.truncate(1);
            records.truncate(5 * images as usize);
        }
        let header = Header {
            format: None,
            type_size: 1,
            pixel_width: width,
            pixel_height: height,
            pixel_depth: if is_volume { images } else { 0 },
            layer_count: if is_volume || images == face_count { 0 } else { images / face_count },
            face_count,
            level_count: levels.len() as u32,
            supercompression_scheme: (self.model == ETC1S).then_some(SupercompressionScheme::BasisLZ),
            index: Index {
                dfd_byte_offset: 0,
                dfd_byte_length: 0,
                kvd_byte_offset: 0,
                kvd_byte_length: 0,
                sgd_byte_offset: 0,
                sgd_byte_length: 0,
            },
        };
        let mut head = header.as_bytes().to_vec();
        for pieces in &levels {
            let byte_length = pieces.iter().map(|piece| piece.end - piece.start).sum();
            head.extend(LevelIndex { byte_offset: 0, byte_length, uncompressed_byte_length: byte_length }.as_bytes());
        }
        let is_flipped = self.header[21] & FLIPPED != 0;
        let keys_and_values = if is_flipped { &b"\x12\0\0\0KTXorientation\0ru\0\0\0"[..] } else { &[] };
        let global = if self.model == ETC1S { self.global_data(&records, &metadata[1..]) } else { Vec::new() };
        Ok(AsKtx2 { head, metadata: vec![self.descriptor(has_alpha), keys_and_values.into(), global], levels })
    }

    /// Older files cannot say that they are sRGB, so all but HDR are taken for that, as other images are.
    fn descriptor(&self, has_alpha: bool) -> Vec<u8> {
        let channels: &[u8] = match (self.model, has_alpha) {
            (ETC1S, true) => &[0, 15],
            (UASTC, true) => &[3],
            _ => &[0],
        };
        let len = 24 + 16 * channels.len() as u8;
        let transfer = if HDR_MODELS.contains(&self.model) { 1 } else { SRGB };
        let mut descriptor = vec![len + 4, 0, 0, 0, 0, 0, 0, 0, 2, 0, len, 0, self.model, 1, transfer, 0, 3, 3];
        descriptor.resize(usize::from(len) + 4, 0);
        for (sample, &channel) in descriptor[28..].chunks_mut(16).zip(channels) {
            sample[3] = channel;
        }
        descriptor
    }

    fn global_data(&self, records: &[u32], codebooks: &[Vec<u8>]) -> Vec<u8> {
        let counts = number(&self.header, 39, 2) | number(&self.header, 48, 2) << 16;
        let lengths = codebooks.iter().map(|bytes| bytes.len() as u32);
        let words = [counts].into_iter().chain(lengths).chain([0]).chain(records.iter().copied());
        words.flat_map(u32::to_le_bytes).chain(codebooks.concat()).collect()
    }
}
