use crate::error::{Error, ErrorKind, Result};
use crate::tiling::LONGEST_SIDE;
use crate::units::{Bytes, MipLevel};
use crate::wgpu_types::Extent3d;

/// The most that one file may ask for. Each is checked before memory is taken.
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::{Bytes, Limits};
/// let mut for_downloads = Limits::default();
/// (for_downloads.texture_side, for_downloads.decoded_bytes) = (4096, Bytes::mib(128));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// A texture's width, height, depth or layers: 32,768 by default, and at most. A larger one is refused. For a quality
    /// setting, use [`Config::max_texture_size`](struct.Config.html#method.max_texture_size).
    pub texture_side: u32,
    /// The width or height of an image that is [tiled](struct.TextureSettings.html#method.tiled), or is read from a pyramid:
    /// 1,073,741,824 by default, and at most.
    pub tiled_side: u32,
    /// What one asset decodes to, and what its decoder needs besides: 3 GiB each by default.
    pub decoded_bytes: Bytes,
    /// The nodes, draws, sprites or faces of one file: 4,194,304 of each by default.
    pub count: usize,
    /// How deep JSON nests: 100 by default, and at most 127.
    pub nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            texture_side: 1 << MipLevel::COARSEST.get(),
            tiled_side: LONGEST_SIDE,
            decoded_bytes: Bytes::gib(3),
            count: 1 << 22,
            nesting: 100,
        }
    }
}

fn beyond(what: String, name: &str, limit: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::OverLimit, format!("{what}, and `Limits::{name}` is {limit}"))
}

impl Limits {
    /// Checks a count of `things`, such as "nodes".
    ///
    /// # Errors
    /// If it is over [`count`](Self::count).
    pub fn check_count(&self, count: usize, things: &str) -> Result<()> {
        if count > self.count { Err(beyond(format!("it has {count} {things}"), "count", self.count)) } else { Ok(()) }
    }

    #[doc(hidden)]
    pub fn check_size(&self, size: Extent3d) -> Result<()> {
        let Extent3d { width, height, depth_or_array_layers: third } = size;
        let usual = Self::default();
        match self.texture_side.min(usual.texture_side) {
            _ if width.min(height).min(third) == 0 => {
                Err(Error::invalid(format!("it is {width}x{height}x{third}, and so empty")))
            }
            side if width.max(height).max(third) > side => {
                let advice = "That refuses files. `Config::max_texture_size` loads them smaller";
                Err(beyond(format!("it is {width}x{height}x{third}"), "texture_side", format!("{side}. {advice}")))
            }
            _ => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn longest_tiled_side(&self) -> u32 {
        self.tiled_side.min(LONGEST_SIDE)
    }

    #[doc(hidden)]
    pub fn check_tiled_size(&self, [width, height]: [u32; 2]) -> Result<()> {
        match self.longest_tiled_side() {
            _ if width.min(height) == 0 => Err(Error::invalid(format!("it is {width}x{height}, and so empty"))),
            side if width.max(height) > side => Err(beyond(format!("it is {width}x{height}"), "tiled_side", side)),
            _ => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn check_bytes(&self, bytes: Bytes) -> Result<()> {
        match self.decoded_bytes {
            limit if bytes > limit => Err(beyond(format!("decoding it takes {bytes}"), "decoded_bytes", limit)),
            _ => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn check_nesting(&self, depth: usize) -> Result<()> {
        match self.nesting.min(127) {
            limit if depth > limit => Err(beyond(format!("its JSON nests {depth} deep"), "nesting", limit)),
            _ => Ok(()),
        }
    }
}
