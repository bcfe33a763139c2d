use wgpu::{AddressMode, FilterMode, MipmapFilterMode};

/// How a texture is filtered and wrapped. The default is trilinear and repeating.
///
/// Unlike wgpu's descriptor it can be compared, so that equal samplers are created once.
///
/// ```
/// # mod resident { pub use {resident_formats::assets::*, wgpu}; }
/// # use resident::*;
/// use resident::wgpu::AddressMode::{ClampToEdge, Repeat};
///
/// let for_a_globe = Sampler::default().wrap(Repeat, ClampToEdge).anisotropy(8);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    wrap: [AddressMode; 2],
    mag: FilterMode,
    min: FilterMode,
    mip: MipmapFilterMode,
    anisotropy: u16,
    uses_mips: bool,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            wrap: [AddressMode::Repeat; 2],
            mag: FilterMode::Linear,
            min: FilterMode::Linear,
            mip: MipmapFilterMode::Linear,
            anisotropy: 1,
            uses_mips: true,
        }
    }
}

impl Sampler {
    /// Sets what happens outside 0 to 1 in `u` and in `v`. `w` follows `u`.
    #[must_use]
    pub fn wrap(mut self, u: AddressMode, v: AddressMode) -> Self {
        self.wrap = [u, v];
        self
    }

    /// Sets the filters for magnifying, for minifying, and between levels.
    #[must_use]
    pub fn filter(mut self, mag: FilterMode, min: FilterMode, mip: MipmapFilterMode) -> Self {
        self.mag = mag;
        self.min = min;
        self.mip = mip;
        self
    }

    /// Sets the anisotropy, from 1 to 16. It applies only where all three filters are linear.
    #[must_use]
    pub fn anisotropy(mut self, clamp: u16) -> Self {
        self.anisotropy = clamp.clamp(1, 16);
        self
    }

    /// Sets whether it uses mips. Without, it samples only the finest resident level, and a texture that has it in its
    /// settings demands level 0 wherever it is seen.
    #[must_use]
    pub fn mips(mut self, uses_mips: bool) -> Self {
        self.uses_mips = uses_mips;
        self
    }

    /// Whether it samples other levels than the finest resident one.
    pub fn uses_mips(&self) -> bool {
        self.uses_mips
    }

    /// Whether it shows each texel as a square.
    #[doc(hidden)]
    pub fn is_nearest(&self) -> bool {
        self.mag == FilterMode::Nearest || (self.min == FilterMode::Nearest && !self.uses_mips)
    }

    /// The sampler in wgpu's terms.
    pub fn descriptor(&self) -> wgpu::SamplerDescriptor<'static> {
        let usual = wgpu::SamplerDescriptor::default();
        let mip = if self.uses_mips { self.mip } else { MipmapFilterMode::Nearest };
        let linear = (self.mag, self.min, mip) == (FilterMode::Linear, FilterMode::Linear, MipmapFilterMode::Linear);
        wgpu::SamplerDescriptor {
            address_mode_u: self.wrap[0],
            address_mode_v: self.wrap[1],
            address_mode_w: self.wrap[0],
            mag_filter: self.mag,
            min_filter: self.min,
            mipmap_filter: mip,
            // At 0 it would always magnify, and never use the other filter.
            lod_max_clamp: if self.uses_mips { usual.lod_max_clamp } else { 0.25 },
            anisotropy_clamp: if linear { self.anisotropy } else { 1 },
            ..usual
        }
    }
}
