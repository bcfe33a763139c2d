//! The device of every program but Bevy, with wgpu's default memory hints, as Bevy's has.

use anyhow::Result;

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub info: wgpu::AdapterInfo,
    last_frame: Option<wgpu::SubmissionIndex>,
}

impl Gpu {
    pub fn new() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = pollster::block_on(wgpu::util::initialize_adapter_from_env_or_default(&instance, None))?;
        let required_features = wgpu::Features::TEXTURE_COMPRESSION_BC;
        let required_limits = adapter.limits();
        let descriptor = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        Ok(Self { device, queue, info: adapter.get_info(), last_frame: None })
    }

    pub fn end_frame(&mut self) -> Result<()> {
        if let before @ Some(_) = self.last_frame.replace(self.queue.submit([])) {
            self.device.poll(wgpu::PollType::Wait { submission_index: before, timeout: None })?;
        }
        Ok(())
    }

    pub fn wait(&self) -> Result<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }
}

pub fn bytes_of(texture: &wgpu::Texture) -> u64 {
    let size = |level| texture.size().mip_level_size(level, texture.dimension()).physical_size(texture.format());
    (0..texture.mip_level_count()).map(|level| texture.format().theoretical_memory_footprint(size(level))).sum()
}
