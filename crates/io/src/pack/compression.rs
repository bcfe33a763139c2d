//! How a chunk's bytes are stored.

use std::fmt;

/// How a chunk is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compression {
    /// As it is.
    #[default]
    None,
    /// One LZ4 block.
    Lz4,
    /// One Zstandard frame.
    #[serde(alias = "zstandard")]
    Zstd,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["none", "lz4", "zstd"][*self as usize])
    }
}

impl Compression {
    pub(super) const ALL: [Self; 3] = [Self::None, Self::Lz4, Self::Zstd];

    /// `None` unless that makes them smaller.
    #[cfg(not(target_family = "wasm"))]
    #[doc(hidden)]
    pub fn compress(self, bytes: &[u8]) -> Option<Vec<u8>> {
        const ZSTD_LEVEL: i32 = 6;
        let smaller = match self {
            Self::None => None,
            Self::Lz4 => Some(lz4_flex::block::compress(bytes)),
            Self::Zstd => zstd::bulk::compress(bytes, ZSTD_LEVEL).ok(),
        };
        smaller.filter(|it| it.len() < bytes.len())
    }

    /// Appends `len` bytes to `target`, which has room for them. Returns whether the data holds exactly those.
    #[doc(hidden)]
    pub fn expand(self, stored: &[u8], len: usize, target: &mut Vec<u8>) -> bool {
        let start = target.len();
        if self == Self::None {
            target.extend_from_slice(stored);
            return stored.len() == len;
        }
        target.resize(start + len, 0);
        let target = &mut target[start..];
        let written = match self {
            Self::Lz4 => lz4_flex::block::decompress_into(stored, target).ok(),
            #[cfg(not(target_family = "wasm"))]
            _ => zstd::bulk::decompress_to_buffer(stored, target).ok(),
            #[cfg(target_family = "wasm")]
            _ => ruzstd::decoding::FrameDecoder::new().decode_all(stored, target).ok(),
        };
        written == Some(len)
    }
}
