use std::fmt;

use crate::units::Bytes;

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
    domains: [Bytes; Domain::COUNT],
}

impl Budget {
    /// Limits textures and geometry together, and leaves each domain at its default.
    pub fn device(limit: Bytes) -> Self {
        Self { device: limit, domains: std::array::from_fn(|index| Domain::ALL[index].default_limit()) }
    }

    /// Sets the limit of one domain.
    #[must_use]
    pub fn with(mut self, domain: Domain, limit: Bytes) -> Self {
        self.domains[domain as usize] = limit;
        self
    }

    /// Sets the limit on textures and geometry together.
    #[must_use]
    pub fn with_device(mut self, limit: Bytes) -> Self {
        self.device = limit;
        self
    }

    /// The limit on textures and geometry together.
    pub fn device_limit(&self) -> Bytes {
        self.device
    }

    /// The limit of one domain.
    pub fn limit(&self, domain: Domain) -> Bytes {
        self.domains[domain as usize]
    }
}
