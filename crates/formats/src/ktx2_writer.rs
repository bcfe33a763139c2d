//! Writes the textures of the demo world and the benchmarks.

use ktx2::{Format, Header, Index, LevelIndex, dfd};

/// A square 2D texture from its levels, finest first.
pub fn write(format: Format, side: u32, levels: &[Vec<u8>]) -> Vec<u8> {
    let (basic, type_size) = dfd::Basic::from_format(format).expect("it is a common format");
    let block = dfd::Block::Basic(basic).to_vec();
    let dfd_start = Header::LENGTH + levels.len() * LevelIndex::LENGTH;
    let dfd_len = block.len() as u32 + 4;
    let header = Header {
        format: Some(format),
        type_size,
        pixel_width: side,
        pixel_height: side,
        pixel_depth: 0,
        layer_count: 0,
        face_count: 1,
        level_count: levels.len() as u32,
        supercompression_scheme: None,
        index: Index {
            dfd_byte_offset: dfd_start as u32,
            dfd_byte_length: dfd_len,
            kvd_byte_offset: 0,
            kvd_byte_length: 0,
            sgd_byte_offset: 0,
            sgd_byte_length: 0,
        },
    };
    let mut file = header.as_bytes().to_vec();
    file.resize(dfd_start, 0);
    file.extend(dfd_len.to_le_bytes().iter().chain(&block));
    for (level, bytes) in levels.iter().enumerate().rev() {
        file.resize(file.len().next_multiple_of(16), 0);
        let len = bytes.len() as u64;
        let entry = LevelIndex { byte_offset: file.len() as u64, byte_length: len, uncompressed_byte_length: len };
        file[Header::LENGTH + level * LevelIndex::LENGTH..][..LevelIndex::LENGTH].copy_from_slice(&entry.as_bytes());
        file.extend(bytes);
    }
    file
}
