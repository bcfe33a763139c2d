//! All that differs between the versions of wgpu.

/// For one sample, and views of `dimension`.
pub fn texture<'a>(
    label: Option<&'a str>,
    dimension: wgpu::TextureViewDimension,
    (size, mip_level_count): (wgpu::Extent3d, u32),
    format: wgpu::TextureFormat,
    usage: wgpu::TextureUsages,
) -> wgpu::TextureDescriptor<'a> {
    wgpu::TextureDescriptor {
        label,
        size,
        mip_level_count,
        sample_count: 1,
        dimension: dimension.compatible_texture_dimension(),
        format,
        usage,
        view_formats: &[],
        #[cfg(not(feature = "wgpu-30"))]
        texture_binding_view_dimension: Some(dimension),
    }
}

/// Returns what can be waited for, if there is such a thing.
pub fn submit(
    queue: &wgpu::Queue,
    commands: impl IntoIterator<Item = wgpu::CommandBuffer>,
) -> Option<wgpu::SubmissionIndex> {
    let submission = queue.submit(commands);
    #[cfg(feature = "wgpu-30")]
    let submission = Some(submission);
    submission
}

pub trait Format {
    /// The versions have different names for this.
    fn in_srgb(&self) -> bool;
}

impl Format for wgpu::TextureFormat {
    fn in_srgb(&self) -> bool {
        self.remove_srgb_suffix() != *self
    }
}
