use std::fmt;

use crate::units::Bytes;
use crate::wgpu_types::MemoryHints;

/// A kind of memory with a limit of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Domain {
    /// Textures on the GPU, fallbacks included. By default only the device budget limits them.
    Textures,
    /// Vertices and indices on the GPU, the arenas' slack included. By default only the device budget limits them.
    Geometry,
    /// Mapped buffers on their way to the GPU: 32 MiB by default.
    Staging,
    /// Buffers on their way back from the GPU: 16 MiB by default.
    Readback,
    /// Bytes of files, as they were read: 1 GiB by default.
    Encoded,
    /// Pixels and vertices in host memory, the cache of built mip chains included: 4 GiB by default.
    Decoded,
    /// What a decoder needs while it runs: 4 GiB by default.
    Scratch,
    /// The compact copies of meshes that demand casts its rays at: 1 GiB by default. A mesh that finds no room is estimated from its
    /// bounds.
    Proxies,
}

impl Domain {
    #[doc(hidden)]
    pub const COUNT: usize = 8;

    /// Every domain.
    pub const ALL: &'static [Self] = &[
        Self::Textures,
        Self::Geometry,
        Self::Staging,
        Self::Readback,
        Self::Encoded,
        Self::Decoded,
        Self::Scratch,
        Self::Proxies,
    ];

    /// Whether the domain counts towards the device budget.
    #[doc(hidden)]
    pub fn on_device(self) -> bool {
        matches!(self, Self::Textures | Self::Geometry)
    }

    fn default_limit(self) -> Bytes {
        match self {
            Self::Textures | Self::Geometry => Bytes::MAX,
            Self::Staging => Bytes::mib(32),
            Self::Readback => Bytes::mib(16),
            Self::Encoded | Self::Proxies => Bytes::gib(1),
            Self::Decoded | Self::Scratch => Bytes::gib(4),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Textures => "texture",
            Self::Geometry => "geometry",
            Self::Staging => "staging",
            Self::Readback => "readback",
            Self::Encoded => "encoded",
            Self::Decoded => "decoded",
            Self::Scratch => "scratch",
            Self::Proxies => "proxy",
        })
    }
}

/// The hard limits on memory: one for textures and geometry together, and one for each [`Domain`].
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::{Budget, Bytes, Domain};
/// let budget = Budget::device(Bytes::mib(512)).with(Domain::Staging, Bytes::mib(64));
/// assert_eq!(budget.limit(Domain::Staging), Bytes::mib(64));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    device: Bytes,
    is_auto: bool,
    domains: [Bytes; Domain::COUNT],
}

impl Budget {
    /// Limits textures and geometry together, and leaves each domain at its default.
    pub fn device(limit: Bytes) -> Self {
        Self { device: limit, is_auto: false, domains: std::array::from_fn(|index| Domain::ALL[index].default_limit()) }
    }

    /// Lets the limit on textures and geometry follow the machine.
    ///
    /// It is four fifths of what the driver grants this process, less what the host uses, and it changes as other programs come
    /// and go. Where the driver does not tell, it is a careful guess, from 256 MiB to half of the card.
    pub fn auto() -> Self {
        Self { is_auto: true, ..Self::device(Bytes::MAX) }
    }

    /// Whether the limit on textures and geometry [follows the machine](Self::auto).
    pub fn is_auto(&self) -> bool {
        self.is_auto
    }

    /// With the figure that the machine gives now, if it follows that.
    #[doc(hidden)]
    #[must_use]
    pub fn resolve(self, available: impl FnOnce() -> Bytes) -> Self {
        if self.is_auto { Self { device: available(), ..self } } else { self }
    }

    /// What to open the device with, so that wgpu's allocator holds little more than this budget.
    ///
    /// With wgpu's default it takes memory from the driver in blocks of 128 to 256 MiB.
    pub fn memory_hints(&self) -> MemoryHints {
        // The smallest blocks waste least, but some drivers allow only 4,096 allocations.
        const LEAST: u64 = 4 << 20;
        let block =
            if self.device == Bytes::MAX { 4 * LEAST } else { (self.device.get() / 1024).clamp(LEAST, 16 * LEAST) };
        let block = block.next_multiple_of(LEAST);
        MemoryHints::Manual { suballocated_device_memory_block_size: block..block }
    }

    /// Sets the limit of one domain.
    #[must_use]
    pub fn with(mut self, domain: Domain, limit: Bytes) -> Self {
        self.domains[domain as usize] = limit;
        self
    }

    /// Sets the limit on textures and geometry together, which then no longer follows the machine.
    #[must_use]
    pub fn with_device(mut self, limit: Bytes) -> Self {
        self.device = limit;
        self.is_auto = false;
        self
    }

    /// The limit on textures and geometry together. An [automatic](Self::auto) one has a figure only once a manager has given it back.
    pub fn device_limit(&self) -> Bytes {
        self.device
    }

    /// The limit of one domain.
    pub fn limit(&self, domain: Domain) -> Bytes {
        self.domains[domain as usize]
    }
}
