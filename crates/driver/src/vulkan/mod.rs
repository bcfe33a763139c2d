//! Memory requirements, and `VK_EXT_memory_budget`.

mod formats;

use std::ops::Deref;

use ash::vk;
use wgpu::TextureUsages;
use wgpu::hal::vulkan::{Device, conv};

use crate::{Backend, Footprint, Heap};

struct Vulkan<D>(D);

pub fn of(device: &wgpu::Device) -> Option<impl Backend> {
    // SAFETY: nothing of wgpu's is changed or destroyed through it.
    unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() }.map(Vulkan)
}

/// With what wgpu adds, so that it can clear the texture.
fn image_usage(descriptor: &wgpu::TextureDescriptor<'_>) -> vk::ImageUsageFlags {
    use vk::ImageUsageFlags as Vk;
    let is_depth = descriptor.format.is_depth_stencil_format();
    let pairs = [
        (TextureUsages::COPY_SRC, Vk::TRANSFER_SRC),
        (TextureUsages::COPY_DST, Vk::TRANSFER_DST),
        (TextureUsages::TEXTURE_BINDING, Vk::SAMPLED),
        (TextureUsages::STORAGE_BINDING, Vk::STORAGE),
    ];
    let asked = pairs.into_iter().filter(|&(usage, _)| descriptor.usage.contains(usage));
    let asked = asked.fold(Vk::empty(), |all, (_, usage)| all | usage);
    let allowed = descriptor.format.guaranteed_format_features(wgpu::Features::empty()).allowed_usages;
    let is_cleared_by_drawing = !descriptor.usage.contains(TextureUsages::COPY_DST)
        && allowed.contains(TextureUsages::RENDER_ATTACHMENT)
        && descriptor.dimension == wgpu::TextureDimension::D2;
    if is_depth {
        asked | Vk::DEPTH_STENCIL_ATTACHMENT
    } else if is_cleared_by_drawing || descriptor.usage.contains(TextureUsages::RENDER_ATTACHMENT) {
        asked | Vk::COLOR_ATTACHMENT
    } else {
        asked | Vk::TRANSFER_DST
    }
}

fn image_info(descriptor: &wgpu::TextureDescriptor<'_>, format: vk::Format) -> vk::ImageCreateInfo<'static> {
    let wgpu::Extent3d { width, height, depth_or_array_layers } = descriptor.size;
    let layers = descriptor.array_layer_count();
    let mut flags = vk::ImageCreateFlags::empty();
    if layers.is_multiple_of(6) && width == height && descriptor.sample_count == 1 {
        flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE;
    }
    if !descriptor.view_formats.is_empty() {
        flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
    }
    vk::ImageCreateInfo::default()
        .flags(flags)
        .image_type(conv::map_texture_dimension(descriptor.dimension))
        .format(format)
        .extent(vk::Extent3D { width, height, depth: depth_or_array_layers / layers })
        .mip_levels(descriptor.mip_level_count)
        .array_layers(layers)
        .samples(vk::SampleCountFlags::from_raw(descriptor.sample_count))
        .tiling(vk::ImageTiling::OPTIMAL)
        .usage(image_usage(descriptor))
}

impl<D: Deref<Target = Device>> Vulkan<D> {
    fn instance(&self) -> &ash::Instance {
        self.0.shared_instance().raw_instance()
    }

    fn properties(&self) -> vk::PhysicalDeviceProperties {
        // SAFETY: the physical device is this instance's.
        unsafe { self.instance().get_physical_device_properties(self.0.raw_physical_device()) }
    }

    fn supports(&self, info: &vk::ImageCreateInfo<'_>) -> bool {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, extent, .. } = *info;
        let physical = self.0.raw_physical_device();
        // SAFETY: the physical device is this instance's, the usage is never empty, and the rest are valid values.
        let most = unsafe {
            self.instance()
                .get_physical_device_image_format_properties(physical, format, image_type, tiling, usage, flags)
        };
        most.is_ok_and(|most| {
            extent.width <= most.max_extent.width
                && extent.height <= most.max_extent.height
                && extent.depth <= most.max_extent.depth
                && info.mip_levels <= most.max_mip_levels
                && info.array_layers <= most.max_array_layers
                && most.sample_counts.contains(info.samples)
        })
    }

    /// Buffers and images that are neighbours must be on different pages.
    fn footprint(&self, needs: vk::MemoryRequirements) -> Footprint {
        let alignment = needs.alignment.max(1);
        let page = self.properties().limits.buffer_image_granularity;
        Footprint { size: needs.size.next_multiple_of(alignment), gap: alignment.max(page) }
    }

    /// For each heap.
    fn budgets(&self) -> Option<vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'static>> {
        let version = self.0.shared_instance().instance_api_version().min(self.properties().api_version);
        if version < vk::API_VERSION_1_1 || !self.0.enabled_device_extensions().contains(&ash::ext::memory_budget::NAME)
        {
            return None;
        }
        let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budgets);
        // SAFETY: Vulkan 1.1 has the function, and the device has the extension.
        unsafe {
            self.instance().get_physical_device_memory_properties2(self.0.raw_physical_device(), &mut properties)
        };
        Some(budgets)
    }
}

impl<D: Deref<Target = Device>> Backend for Vulkan<D> {
    fn texture(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Option<Footprint> {
        let mut infos = formats::candidates(descriptor.format).into_iter().map(|it| image_info(descriptor, it));
        let info = infos.find(|info| self.supports(info))?;
        let device = self.0.raw_device();
        // SAFETY: the device supports such an image, and nothing else knows of this one.
        let needs = unsafe {
            let image = device.create_image(&info, None).ok()?;
            let needs = device.get_image_memory_requirements(image);
            device.destroy_image(image, None);
            needs
        };
        Some(self.footprint(needs))
    }

    fn smallest_buffer(&self) -> Option<Footprint> {
        use vk::BufferUsageFlags as Vk;
        // More usages can only make the alignment stricter.
        let usage = Vk::VERTEX_BUFFER | Vk::INDEX_BUFFER | Vk::STORAGE_BUFFER | Vk::TRANSFER_SRC | Vk::TRANSFER_DST;
        let device = self.0.raw_device();
        // SAFETY: every device supports such a buffer, and nothing else knows of this one.
        let needs = unsafe {
            let buffer = device.create_buffer(&vk::BufferCreateInfo::default().size(4).usage(usage), None).ok()?;
            let needs = device.get_buffer_memory_requirements(buffer);
            device.destroy_buffer(buffer, None);
            needs
        };
        Some(self.footprint(needs))
    }

    /// wgpu's allocator takes the first type of memory that has the flags which it prefers.
    fn heap(&self) -> Heap {
        use vk::MemoryPropertyFlags as Vk;
        // SAFETY: the physical device is this instance's.
        let memory = unsafe { self.instance().get_physical_device_memory_properties(self.0.raw_physical_device()) };
        let heap_with = |flags| {
            let first = memory.memory_types_as_slice().iter().find(|it| it.property_flags.contains(flags));
            first.map(|it| it.heap_index as usize)
        };
        let Some(heap) = heap_with(Vk::DEVICE_LOCAL) else { return Heap::default() };
        Heap {
            size: Some(memory.memory_heaps[heap].size),
            budget_and_usage: self.budgets().map(|it| (it.heap_budget[heap], it.heap_usage[heap])),
            holds_staging: heap_with(Vk::DEVICE_LOCAL | Vk::HOST_VISIBLE | Vk::HOST_COHERENT).is_some(),
        }
    }
}
