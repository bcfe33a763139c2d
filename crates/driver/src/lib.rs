//! What only the driver knows: how much memory a texture takes, and how much there is.
//!
//! Use the `resident` crate. This one has all of its `unsafe` code, and allocates no GPU memory.

#![warn(clippy::undocumented_unsafe_blocks)]

#[cfg(all(feature = "wgpu-31", not(feature = "wgpu-30")))]
extern crate wgpu_31 as wgpu;

#[cfg(windows)]
mod dx12;
#[cfg(target_vendor = "apple")]
mod metal;
#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
mod vulkan;

/// What an allocator needs to place a texture or a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// A multiple of the alignment.
    pub size: u64,
    /// The most that may be left unused in front of it, to align it or to keep it apart from its neighbour.
    pub gap: u64,
}

/// The memory that textures go to. What the driver does not tell is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heap {
    pub size: Option<u64>,
    /// What this process may use of it now, and what it does use.
    pub budget_and_usage: Option<(u64, u64)>,
    /// Whether buffers that are mapped for writing go there too.
    pub holds_staging: bool,
}

trait Backend {
    /// The descriptor has passed [`is_valid`].
    fn texture(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Option<Footprint>;
    fn smallest_buffer(&self) -> Option<Footprint>;
    fn heap(&self) -> Heap;
}

/// Asks the driver of a device, where the back end allows that: not on GL, and not in the browser.
#[derive(Clone, Debug)]
pub struct Driver(wgpu::Device);

impl Driver {
    pub fn of(device: &wgpu::Device) -> Option<Self> {
        Some(Self(device.clone())).filter(|driver| driver.backend().is_some())
    }

    fn backend(&self) -> Option<Box<dyn Backend + '_>> {
        match self.0.adapter_info().backend {
            #[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
            wgpu::Backend::Vulkan => Some(Box::new(vulkan::of(&self.0)?)),
            #[cfg(windows)]
            wgpu::Backend::Dx12 => Some(Box::new(dx12::of(&self.0)?)),
            #[cfg(target_vendor = "apple")]
            wgpu::Backend::Metal => Some(Box::new(metal::of(&self.0)?)),
            _ => None,
        }
    }

    /// `None` for a texture that the device cannot have, and for a few rare formats.
    pub fn texture(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Option<Footprint> {
        self.backend().filter(|_| is_valid(&self.0, descriptor))?.texture(descriptor)
    }

    /// Every buffer takes a multiple of its size.
    pub fn smallest_buffer(&self) -> Option<Footprint> {
        self.backend()?.smallest_buffer()
    }

    /// It may take a system call.
    pub fn heap(&self) -> Heap {
        self.backend().map(|backend| backend.heap()).unwrap_or_default()
    }
}

/// Drivers do not check what they are asked about, so this keeps from them all that the APIs forbid.
fn is_valid(device: &wgpu::Device, descriptor: &wgpu::TextureDescriptor<'_>) -> bool {
    let wgpu::TextureDescriptor { size, mip_level_count, sample_count, dimension, format, .. } = *descriptor;
    let limits = device.limits();
    let flat = limits.max_texture_dimension_2d;
    let largest = match dimension {
        wgpu::TextureDimension::D1 => [limits.max_texture_dimension_1d, 1, 1],
        wgpu::TextureDimension::D2 => [flat, flat, limits.max_texture_array_layers],
        wgpu::TextureDimension::D3 => [limits.max_texture_dimension_3d; 3],
    };
    let sides = [size.width, size.height, size.depth_or_array_layers];
    let is_flat = dimension == wgpu::TextureDimension::D2;
    let can_have_samples = is_flat && mip_level_count == 1 && !format.is_compressed();
    let sliced = wgpu::Features::TEXTURE_COMPRESSION_BC_SLICED_3D;
    let is_sliced = dimension == wgpu::TextureDimension::D3 && format.is_bcn() && device.features().contains(sliced);
    sides.into_iter().zip(largest).all(|(side, largest)| (1..=largest).contains(&side))
        && (1..=size.max_mips(dimension)).contains(&mip_level_count)
        && (sample_count == 1 || (can_have_samples && [2, 4, 8, 16].contains(&sample_count)))
        && (is_flat || is_sliced || !(format.is_compressed() || format.is_depth_stencil_format()))
        && size == size.physical_size(format)
        && descriptor.view_formats.iter().all(|view| view.remove_srgb_suffix() == format.remove_srgb_suffix())
        && !format.is_multi_planar_format()
        && device.features().contains(format.required_features())
}
