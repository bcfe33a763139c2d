//! Allocation info, and DXGI's budget.

use std::ops::Deref;

use wgpu::hal::dx12::Device;
use wgpu::{TextureDimension, TextureUsages};
use windows::Win32::Graphics::Direct3D12::*;
use windows::Win32::Graphics::Dxgi::Common::*;
use windows::Win32::Graphics::Dxgi::*;

use crate::{Backend, Footprint, Heap};

struct Dx12<D> {
    device: D,
    is_discrete: bool,
}

pub fn of(device: &wgpu::Device) -> Option<impl Backend> {
    let is_discrete = device.adapter_info().device_type == wgpu::DeviceType::DiscreteGpu;
    // SAFETY: nothing of wgpu's is changed or destroyed through it.
    unsafe { device.as_hal::<wgpu::hal::api::Dx12>() }.map(|device| Dx12 { device, is_discrete })
}

/// One with blocks of the same size, which DX12 lays out alike. Depth has none.
fn like(format: wgpu::TextureFormat) -> Option<DXGI_FORMAT> {
    Some(match format.block_copy_size(None).filter(|_| format.has_color_aspect())? {
        8 if format.is_bcn() => DXGI_FORMAT_BC1_UNORM,
        16 if format.is_bcn() => DXGI_FORMAT_BC7_UNORM,
        1 => DXGI_FORMAT_R8_UNORM,
        2 => DXGI_FORMAT_R16_FLOAT,
        4 => DXGI_FORMAT_R8G8B8A8_UNORM,
        8 => DXGI_FORMAT_R16G16B16A16_FLOAT,
        16 => DXGI_FORMAT_R32G32B32A32_FLOAT,
        _ => return None,
    })
}

impl<D: Deref<Target = Device>> Dx12<D> {
    fn budget_and_usage(&self) -> Option<(u64, u64)> {
        let mut info = DXGI_QUERY_VIDEO_MEMORY_INFO::default();
        // SAFETY: these only read, and `info` outlives the call that fills it.
        unsafe {
            let factory: IDXGIFactory4 = CreateDXGIFactory1().ok()?;
            let adapter: IDXGIAdapter3 = factory.EnumAdapterByLuid(self.device.raw_device().GetAdapterLuid()).ok()?;
            adapter.QueryVideoMemoryInfo(0, DXGI_MEMORY_SEGMENT_GROUP_LOCAL, &mut info).ok()?;
        }
        Some((info.Budget, info.CurrentUsage))
    }
}

impl<D: Deref<Target = Device>> Backend for Dx12<D> {
    fn texture(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Option<Footprint> {
        let mut flags = D3D12_RESOURCE_FLAG_NONE;
        if descriptor.usage.contains(TextureUsages::RENDER_ATTACHMENT) {
            flags |= D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET;
        }
        if descriptor.usage.contains(TextureUsages::STORAGE_BINDING) {
            flags |= D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS;
        }
        let resource = D3D12_RESOURCE_DESC {
            Dimension: match descriptor.dimension {
                TextureDimension::D1 => D3D12_RESOURCE_DIMENSION_TEXTURE1D,
                TextureDimension::D2 => D3D12_RESOURCE_DIMENSION_TEXTURE2D,
                TextureDimension::D3 => D3D12_RESOURCE_DIMENSION_TEXTURE3D,
            },
            Alignment: 0,
            Width: descriptor.size.width.into(),
            Height: descriptor.size.height,
            DepthOrArraySize: descriptor.size.depth_or_array_layers.try_into().ok()?,
            MipLevels: descriptor.mip_level_count.try_into().ok()?,
            Format: like(descriptor.format)?,
            SampleDesc: DXGI_SAMPLE_DESC { Count: descriptor.sample_count, Quality: 0 },
            Layout: D3D12_TEXTURE_LAYOUT_UNKNOWN,
            Flags: flags,
        };
        // SAFETY: it only reads, and answers a description that it refuses with `u64::MAX`.
        let info = unsafe { self.device.raw_device().GetResourceAllocationInfo(0, &[resource]) };
        let page = u64::from(D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT);
        let size = info.SizeInBytes.checked_next_multiple_of(page).filter(|&size| size > 0)?;
        // Everything in a heap ends on a page.
        Some(Footprint { size, gap: info.Alignment.saturating_sub(page) })
    }

    fn smallest_buffer(&self) -> Option<Footprint> {
        Some(Footprint { size: D3D12_DEFAULT_RESOURCE_PLACEMENT_ALIGNMENT.into(), gap: 0 })
    }

    fn heap(&self) -> Heap {
        Heap { size: None, budget_and_usage: self.budget_and_usage(), holds_staging: !self.is_discrete }
    }
}
