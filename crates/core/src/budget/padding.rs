use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// How a kind of driver pads textures and buffers. With one, you can plan for a machine that you do not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// Rows are padded to 64 bytes, and little else is added.
    Plain,
    /// NVIDIA's with Vulkan or GL: a level is stored in tiles of 64 bytes by 8 to 128 rows.
    Nvidia,
    /// NVIDIA's with DX12, which also puts each texture and buffer on 64 KiB.
    Dx12,
}

impl Padding {
    /// Every one.
    pub const ALL: &'static [Self] = &[Self::Plain, Self::Nvidia, Self::Dx12];
}

impl fmt::Display for Padding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Plain => "plain",
            Self::Nvidia => "nvidia",
            Self::Dx12 => "dx12",
        })
    }
}

impl FromStr for Padding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|it| it.to_string().eq_ignore_ascii_case(text.trim()));
        found
            .copied()
            .ok_or_else(|| Error::invalid(format!("`{text}` is no padding: there are plain, nvidia and dx12")))
    }
}

/// What a buffer is charged beyond its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounding {
    /// It is added first: the gap in front of the buffer, and what wgpu appends.
    pub extra: u64,
    /// The charge is a multiple of this.
    pub granule: u64,
}

impl Rounding {
    /// No buffer is made for a size of 0.
    pub fn charge(self, size: u64) -> u64 {
        if size == 0 { 0 } else { (size + self.extra).next_multiple_of(self.granule) }
    }

    /// The most that it adds.
    pub fn most(self) -> u64 {
        self.extra + self.granule
    }
}
