//! The layer's side of the loader's protocol. It serves one driver, whose functions are the same for every instance and device.
//!
//! Every function here and in `calls` is called by the loader, with the valid arguments that Vulkan demands.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{OnceLock, RwLock};

use ash::vk;

use crate::calls;

/// The functions of the layer below.
pub static INSTANCE: OnceLock<ash::Instance> = OnceLock::new();
pub static DEVICE: OnceLock<ash::Device> = OnceLock::new();
static NEXT_INSTANCE_FUNCTION: RwLock<Option<vk::PFN_vkGetInstanceProcAddr>> = RwLock::new(None);
static NEXT_DEVICE_FUNCTION: RwLock<Option<vk::PFN_vkGetDeviceProcAddr>> = RwLock::new(None);

/// `VkLayerInstanceLink` and `VkLayerDeviceLink`.
#[repr(C)]
struct Link {
    next: *mut Link,
    instance_function: vk::PFN_vkGetInstanceProcAddr,
    /// Only a device's link has one.
    device_function: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct Chain {
    kind: vk::StructureType,
    next: *mut Chain,
    /// It is 0 where a link follows.
    function: i32,
    link: *mut Link,
}

/// Takes this layer's link off the chain.
unsafe fn take_link<'a>(first: *const c_void, kind: vk::StructureType) -> &'a Link {
    // SAFETY: the loader has put such a structure in the chain, and a layer is meant to change it.
    unsafe {
        let mut chain = first as *mut Chain;
        while (*chain).kind != kind || (*chain).function != 0 {
            chain = (*chain).next;
        }
        let link = &*(*chain).link;
        (*chain).link = link.next;
        link
    }
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    instance: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: see the top of the file. A function has the type that its name says.
    unsafe {
        let next = take_link((*info).p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO).instance_function;
        let create: vk::PFN_vkCreateInstance =
            std::mem::transmute(next(vk::Instance::null(), c"vkCreateInstance".as_ptr()));
        let result = create(info, allocator, instance);
        if result == vk::Result::SUCCESS {
            *NEXT_INSTANCE_FUNCTION.write().unwrap() = Some(next);
            INSTANCE.get_or_init(|| ash::Instance::load(&ash::StaticFn { get_instance_proc_addr: next }, *instance));
        }
        result
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: see the top of the file. The loader keeps from the driver the extensions that it lacks.
    unsafe {
        let link = take_link((*info).p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let next = link.device_function.unwrap();
        let result = (INSTANCE.get().unwrap().fp_v1_0().create_device)(physical, info, allocator, device);
        if result == vk::Result::SUCCESS {
            *NEXT_DEVICE_FUNCTION.write().unwrap() = Some(next);
            let load = |name: &CStr| next(*device, name.as_ptr()).map_or(std::ptr::null(), |it| it as *const c_void);
            DEVICE.get_or_init(|| ash::Device::load_with(load, *device));
        }
        result
    }
}

fn own_device_function(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"vkGetDeviceProcAddr" => resident_device_function as _,
        b"vkCreateImage" => calls::create_image as _,
        b"vkGetImageMemoryRequirements" => calls::image_requirements as _,
        b"vkGetBufferMemoryRequirements" => calls::buffer_requirements as _,
        b"vkAllocateMemory" => calls::allocate as _,
        b"vkFreeMemory" => calls::free as _,
        b"vkQueueSubmit" => calls::submit as _,
        _ => return None,
    })
}

fn own_instance_function(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"vkGetInstanceProcAddr" => resident_instance_function as _,
        b"vkCreateInstance" => create_instance as _,
        b"vkCreateDevice" => create_device as _,
        b"vkEnumerateDeviceExtensionProperties" => calls::device_extensions as _,
        b"vkGetPhysicalDeviceMemoryProperties" => calls::memory_properties as _,
        b"vkGetPhysicalDeviceMemoryProperties2" | b"vkGetPhysicalDeviceMemoryProperties2KHR" => {
            calls::memory_properties_2 as _
        }
        _ => return own_device_function(name),
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn resident_instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: see the top of the file. The caller gives the function its type back.
    unsafe {
        match own_instance_function(CStr::from_ptr(name).to_bytes()) {
            Some(own) => std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(own),
            None => (*NEXT_INSTANCE_FUNCTION.read().unwrap())?(instance, name),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn resident_device_function(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: see the top of the file. The caller gives the function its type back.
    unsafe {
        match own_device_function(CStr::from_ptr(name).to_bytes()) {
            Some(own) => std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(own),
            None => (*NEXT_DEVICE_FUNCTION.read().unwrap())?(device, name),
        }
    }
}
