//! Copies in host memory, each with its charge.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use resident_core::budget::{Blob, Charge};
use resident_core::units::MipLevel;

use super::{MeshData, TextureInfo};

/// The host's copy of a texture. [`Frame::texels`](struct.Frame.html#method.texels) looks one up.
pub struct Texels {
    #[doc(hidden)]
    pub info: TextureInfo,
    #[doc(hidden)]
    pub blob: Arc<Blob>,
    #[doc(hidden)]
    pub levels: Vec<Range<usize>>,
}

impl Texels {
    /// The format and size.
    pub fn info(&self) -> &TextureInfo {
        &self.info
    }

    /// The rows of each layer in turn, without padding, if it has that level.
    pub fn level(&self, level: MipLevel) -> Option<&[u8]> {
        self.levels.get(level.index()).map(|range| &self.blob.bytes[range.clone()])
    }
}

impl fmt::Debug for Texels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Texels").field(&self.info).finish()
    }
}

#[derive(Debug)]
pub struct HostMesh {
    pub data: MeshData,
    pub _charge: Charge,
}
