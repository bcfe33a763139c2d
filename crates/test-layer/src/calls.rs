//! The calls that the layer changes. Each passes the loader's valid arguments on, and writes only where Vulkan lets the driver write.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Mutex;

use ash::vk;

use crate::loader::{DEVICE, INSTANCE};
use crate::{padding, settings};

const HEAP_SIZE: u64 = 8 << 30;

static TILED_SIZES: Mutex<BTreeMap<vk::Image, Option<u64>>> = Mutex::new(BTreeMap::new());
/// The heap of each allocation, and its size.
static ALLOCATIONS: Mutex<BTreeMap<vk::DeviceMemory, (u32, u64)>> = Mutex::new(BTreeMap::new());

fn below() -> &'static ash::DeviceFnV1_0 {
    DEVICE.get().unwrap().fp_v1_0()
}

pub unsafe extern "system" fn device_extensions(
    physical: vk::PhysicalDevice,
    _layer: *const c_char,
    count: *mut u32,
    into: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: see the top of the file.
    unsafe {
        let mut all = INSTANCE.get().unwrap().enumerate_device_extension_properties(physical).unwrap_or_default();
        all.retain(|it| it.extension_name_as_c_str() != Ok(ash::ext::memory_budget::NAME));
        if settings::get::<u64>("budget").is_some() {
            all.extend(vk::ExtensionProperties::default().extension_name(ash::ext::memory_budget::NAME));
        }
        if into.is_null() {
            *count = all.len() as u32;
            return vk::Result::SUCCESS;
        }
        *count = (*count).min(all.len() as u32);
        into.copy_from(all.as_ptr(), *count as usize);
        if *count as usize == all.len() { vk::Result::SUCCESS } else { vk::Result::INCOMPLETE }
    }
}

pub unsafe extern "system" fn memory_properties(_: vk::PhysicalDevice, into: *mut vk::PhysicalDeviceMemoryProperties) {
    use vk::MemoryPropertyFlags as Flags;
    let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let types = [(Flags::DEVICE_LOCAL, 0), (mapped, 1)];
    let types = types.map(|(property_flags, heap_index)| vk::MemoryType { property_flags, heap_index });
    let heaps = [vk::MemoryHeapFlags::DEVICE_LOCAL, vk::MemoryHeapFlags::empty()];
    let heaps = heaps.map(|flags| vk::MemoryHeap { size: HEAP_SIZE, flags });
    // SAFETY: see the top of the file.
    unsafe { *into = vk::PhysicalDeviceMemoryProperties::default().memory_types(&types).memory_heaps(&heaps) };
}

pub unsafe extern "system" fn memory_properties_2(
    physical: vk::PhysicalDevice,
    into: *mut vk::PhysicalDeviceMemoryProperties2<'_>,
) {
    // SAFETY: see the top of the file. Only one structure can extend this one.
    unsafe {
        memory_properties(physical, &raw mut (*into).memory_properties);
        let Some(budgets) = (*into).p_next.cast::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'_>>().as_mut() else {
            return;
        };
        budgets.heap_budget[..2].copy_from_slice(&[settings::get("budget").unwrap_or(HEAP_SIZE), HEAP_SIZE]);
        budgets.heap_usage.fill(0);
        for &(heap, size) in ALLOCATIONS.lock().unwrap().values() {
            budgets.heap_usage[heap as usize] += size;
        }
    }
}

pub unsafe extern "system" fn create_image(
    device: vk::Device,
    info: *const vk::ImageCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    image: *mut vk::Image,
) -> vk::Result {
    // SAFETY: see the top of the file.
    unsafe {
        let result = (below().create_image)(device, info, allocator, image);
        if result == vk::Result::SUCCESS {
            TILED_SIZES.lock().unwrap().insert(*image, padding::tiled_size(&*info));
        }
        result
    }
}

pub unsafe extern "system" fn image_requirements(
    device: vk::Device,
    image: vk::Image,
    into: *mut vk::MemoryRequirements,
) {
    let tiled = TILED_SIZES.lock().unwrap().get(&image).copied().flatten();
    // SAFETY: see the top of the file.
    unsafe {
        (below().get_image_memory_requirements)(device, image, into);
        padding::pad(&mut *into, tiled);
        (*into).memory_type_bits = 0b11;
    }
}

pub unsafe extern "system" fn buffer_requirements(
    device: vk::Device,
    buffer: vk::Buffer,
    into: *mut vk::MemoryRequirements,
) {
    // SAFETY: see the top of the file.
    unsafe {
        (below().get_buffer_memory_requirements)(device, buffer, into);
        padding::pad(&mut *into, None);
        (*into).memory_type_bits = 0b11;
    }
}

pub unsafe extern "system" fn allocate(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: see the top of the file. lavapipe has one type of memory, which does for both.
    unsafe {
        let info = *info;
        settings::take_time("allocate", info.allocation_size);
        let result = (below().allocate_memory)(device, &info.memory_type_index(0), allocator, memory);
        if result == vk::Result::SUCCESS {
            ALLOCATIONS.lock().unwrap().insert(*memory, (info.memory_type_index, info.allocation_size));
        }
        result
    }
}

pub unsafe extern "system" fn free(
    device: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let known = ALLOCATIONS.lock().unwrap().remove(&memory);
    settings::take_time("free", known.map_or(0, |(_, size)| size));
    // SAFETY: see the top of the file.
    unsafe { (below().free_memory)(device, memory, allocator) };
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    settings::hold_if_asked();
    // SAFETY: see the top of the file.
    unsafe { (below().queue_submit)(queue, count, infos, fence) }
}
