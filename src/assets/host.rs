//! Copies in host memory, each with its charge.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{MeshData, TextureInfo};
use crate::budget::{Blob, Charge};
use crate::units::MipLevel;

/// The host's copy of a texture. [`Frame::texels`](crate::Frame::texels) looks one up.
pub struct Texels {
    pub(crate) info: TextureInfo,
    pub(crate) blob: Arc<Blob>,
    pub(crate) levels: Vec<Range<usize>>,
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
pub(crate) struct HostMesh {
    pub data: MeshData,
    pub _charge: Charge,
}
