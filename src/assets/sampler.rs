use wgpu::{AddressMode, FilterMode, MipmapFilterMode};

/// How a texture is filtered and wrapped. The default is trilinear and repeating.
///
/// Unlike wgpu's descriptor it can be compared, so that equal samplers are created once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    wrap: [AddressMode; 2],
    mag: FilterMode,
    min: FilterMode,
    mip: MipmapFilterMode,
    anisotropy: u16,
}

impl Default for Sampler {
    fn default() -> Self {
        let linear = FilterMode::Linear;
        Self { wrap: [AddressMode::Repeat; 2], mag: linear, min: linear, mip: MipmapFilterMode::Linear, anisotropy: 1 }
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
        (self.mag, self.min, self.mip) = (mag, min, mip);
        self
    }

    /// Sets the anisotropy, from 1 to 16. It applies only where all three filters are linear.
    #[must_use]
    pub fn anisotropy(mut self, clamp: u16) -> Self {
        self.anisotropy = clamp.clamp(1, 16);
        self
    }

    /// The same sampler in wgpu's terms.
    pub fn descriptor(&self) -> wgpu::SamplerDescriptor<'static> {
        let linear =
            (self.mag, self.min, self.mip) == (FilterMode::Linear, FilterMode::Linear, MipmapFilterMode::Linear);
        wgpu::SamplerDescriptor {
            address_mode_u: self.wrap[0],
            address_mode_v: self.wrap[1],
            address_mode_w: self.wrap[0],
            mag_filter: self.mag,
            min_filter: self.min,
            mipmap_filter: self.mip,
            anisotropy_clamp: if linear { self.anisotropy } else { 1 },
            ..Default::default()
        }
    }
}
