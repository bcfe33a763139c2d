//! Lays the variants of a cooked texture out, each with its header and its tail first.

use ktx2::{Header, Index, LevelIndex, dfd};
use resident_core::error::{Error, Result};
use resident_core::units::MipLevel;
use resident_formats::cooked::{Note, Variant};
use resident_formats::names::format_name;
use resident_formats::purpose::{Family, Purpose};
use resident_formats::{blocks, vulkan};
use resident_io::pack::{PackChunk, Target};
use resident_runtime::internal::{HEAD_BYTES, Rules};
use resident_runtime::wgpu::TextureViewDimension as D;

use super::chain::Chain;
use crate::state::Job;

/// One variant's KTX2 file.
struct File<'a> {
    chain: &'a Chain,
    header: Header,
    descriptor: Vec<u8>,
    tail: usize,
    /// Of each level, finest first.
    starts: Vec<u64>,
    len: u64,
}

impl<'a> File<'a> {
    fn new(chain: &'a Chain, note: &Note) -> Result<Self> {
        let Chain { info, levels } = chain;
        let note_len = note.to_bytes().len();
        let own = match note.is_srgb {
            _ if note.findings.is_linear => info.format,
            true => info.format.add_srgb_suffix(),
            false => info.format.remove_srgb_suffix(),
        };
        let format = vulkan::format_of(own);
        let format = format.ok_or_else(|| Error::unsupported(format!("{} cannot be cooked", format_name(own))))?;
        let described = dfd::Basic::from_format(format).map(|(basic, size)| (dfd::Block::Basic(basic).to_vec(), size));
        let (block, type_size) = described.unwrap_or((Vec::new(), 1));
        let descriptor = [&(block.len() as u32 + 4).to_le_bytes()[..], &block].concat();
        let dfd_byte_offset = (Header::LENGTH + levels.len() * LevelIndex::LENGTH) as u32;
        let kvd_byte_offset = dfd_byte_offset + descriptor.len() as u32;
        let third = info.size.depth_or_array_layers;
        let (pixel_depth, layer_count, face_count) = match info.dimension {
            D::D3 => (third, 0, 1),
            D::D2Array => (0, third, 1),
            D::Cube => (0, 0, 6),
            D::CubeArray => (0, third / 6, 6),
            D::D1 | D::D2 => (0, 0, 1),
        };
        let header = Header {
            format: Some(format),
            type_size,
            pixel_width: info.size.width,
            pixel_height: info.size.height,
            pixel_depth,
            layer_count,
            face_count,
            level_count: info.mips,
            supercompression_scheme: None,
            index: Index {
                dfd_byte_offset,
                dfd_byte_length: descriptor.len() as u32,
                kvd_byte_offset,
                kvd_byte_length: note_len as u32,
                sgd_byte_offset: 0,
                sgd_byte_length: 0,
            },
        };
        let tail = Rules::with_padding(resident_runtime::Padding::Plain)
            .shape(info, blocks::decoded_format(info.format))
            .tail
            .index();
        let mut starts = vec![0; levels.len()];
        let mut len = (u64::from(kvd_byte_offset) + note_len as u64).next_multiple_of(16);
        for (level, bytes) in levels.iter().enumerate().rev() {
            // A loader's first read of the file is then only the header and the tail.
            starts[level] = if level < tail { len.max(HEAD_BYTES) } else { len };
            len = starts[level] + bytes.len() as u64;
        }
        Ok(Self { chain, header, descriptor, tail, starts, len })
    }

    fn fine_levels(&self, coarse_side: u32) -> u32 {
        let info = &self.chain.info;
        let is_coarse = |&level: &u32| {
            let size = info.level_size(level);
            size.width.max(size.height) <= coarse_side
        };
        (0..self.tail as u32).find(is_coarse).unwrap_or(self.tail as u32)
    }

    fn header_and_tail(&self, note: &[u8]) -> Vec<u8> {
        let levels = self.chain.levels.iter().zip(&self.starts);
        let index = levels.clone().flat_map(|(bytes, &byte_offset)| {
            let len = bytes.len() as u64;
            LevelIndex { byte_offset, byte_length: len, uncompressed_byte_length: len }.as_bytes()
        });
        let mut file = [&self.header.as_bytes()[..], &index.collect::<Vec<_>>(), &self.descriptor, note].concat();
        for (bytes, &start) in levels.skip(self.tail).rev() {
            file.resize(start as usize, 0);
            file.extend(bytes);
        }
        file
    }
}

/// `note` has no variants yet.
pub(super) fn write(
    job: &Job,
    mut note: Note,
    chains: &[(Option<Purpose>, Chain)],
    coarse_side: u32,
) -> Result<Vec<PackChunk>> {
    let unplaced = |(purpose, chain): &(_, Chain)| Variant {
        purpose: *purpose,
        family: Family::of(chain.info.format),
        fine_levels: 0,
        bytes: 0..0,
    };
    note.variants = chains.iter().map(unplaced).collect();
    let files = chains.iter().map(|(_, chain)| File::new(chain, &note));
    let files = files.collect::<Result<Vec<_>>>()?;
    let mut next = 0;
    for (variant, file) in note.variants.iter_mut().zip(&files) {
        variant.fine_levels = file.fine_levels(coarse_side);
        variant.bytes = next..next + file.len;
        next += file.len.max(HEAD_BYTES);
    }
    let mut chunks = Vec::new();
    let note_bytes = note.to_bytes();
    let has_lanes =
        job.state.target == Target::Universal && note.variants.iter().any(|it| it.family != note.variants[0].family);
    for (Variant { family, fine_levels, bytes, .. }, file) in note.variants.iter().zip(&files) {
        let lane = if has_lanes { 1 + u8::from(*family != Family::Bc) } else { 0 };
        // Every device reads the first header.
        let mut first = PackChunk::starting_at(bytes.start);
        first.stream = if bytes.start == 0 { 0 } else { 2 * lane };
        chunks.extend(job.add(&file.header_and_tail(&note_bytes), &first)?);
        for level in (0..file.tail).rev() {
            let mut first = PackChunk::starting_at(bytes.start + file.starts[level]);
            first.stream = 2 * lane + u8::from(level < *fine_levels as usize);
            first.level = Some(MipLevel::new(level as u32));
            chunks.extend(job.add(&file.chain.levels[level], &first)?);
        }
    }
    Ok(chunks)
}
