//! The least that a load takes: threads read the files, copy them once, create the textures and submit the copies.
//! There are no frames meanwhile.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::content::Picture;
use crate::device::{Gpu, bytes_of};
use crate::trial::{Job, Program, Reach};

/// Of each of a thread's two staging buffers.
const STAGING: u64 = 6 << 20;
const ROW: u32 = wgpu::COPY_BYTES_PER_ROW_ALIGNMENT;

pub struct Floor {
    gpu: Gpu,
    folder: PathBuf,
    threads: usize,
    textures: Vec<wgpu::TextureView>,
}

impl Floor {
    pub fn new(gpu: Gpu, job: &Job) -> Self {
        Self { gpu, folder: job.folder.clone(), threads: job.threads, textures: Vec::new() }
    }
}

fn load(Gpu { device, queue, .. }: &Gpu, folder: &Path, files: &[String]) -> Result<Vec<wgpu::TextureView>> {
    let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
    let descriptor = wgpu::BufferDescriptor { label: None, size: STAGING, usage, mapped_at_creation: true };
    let mut buffers = [(); 2].map(|()| device.create_buffer(&descriptor));
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut used = 0;
    let mut other_is_mapped = None;
    let mut textures = Vec::new();
    let mut bytes = Vec::new();
    for (at, file) in files.iter().enumerate() {
        bytes.clear();
        std::fs::File::open(folder.join(file))?.read_to_end(&mut bytes)?;
        let picture = Picture::decode(bytes, false)?;
        let view = picture.create(device);
        let buffer = &buffers[0];
        let start = used;
        for (mip_level, size, row, bytes) in picture.levels() {
            let pitch = row.next_multiple_of(ROW);
            let len = u64::from(pitch) * (bytes.len() as u64 / u64::from(row));
            let mut mapped = buffer.get_mapped_range_mut(used..used + len)?;
            for (at, row) in (0..).step_by(pitch as usize).zip(bytes.chunks(row as usize)) {
                mapped.slice(at..at + row.len()).copy_from_slice(row);
            }
            let layout = wgpu::TexelCopyBufferLayout { offset: used, bytes_per_row: Some(pitch), rows_per_image: None };
            let target = wgpu::TexelCopyTextureInfo { mip_level, ..view.texture().as_image_copy() };
            encoder.copy_buffer_to_texture(wgpu::TexelCopyBufferInfo { buffer, layout }, target, size);
            used += len;
        }
        textures.push(view);
        bytes = picture.bytes;
        // The files of a workload are of one size.
        if 2 * used - start > STAGING || at + 1 == files.len() {
            buffer.unmap();
            let full = std::mem::replace(&mut encoder, device.create_command_encoder(&Default::default()));
            let submission = queue.submit([full.finish()]);
            let (tell, hear) = std::sync::mpsc::channel();
            buffer.map_async(wgpu::MapMode::Write, .., move |mapped| drop(tell.send(mapped)));
            if let Some((submission, hear)) = other_is_mapped.replace((submission, hear)) {
                device.poll(wgpu::PollType::Wait { submission_index: Some(submission), timeout: None })?;
                hear.recv()??;
            }
            buffers.swap(0, 1);
            used = 0;
        }
    }
    Ok(textures)
}

impl Program for Floor {
    fn ask(&mut self, files: &[String]) -> Result<()> {
        std::thread::scope(|scope| {
            let shares = files.chunks(files.len().div_ceil(self.threads));
            let threads: Vec<_> = shares.map(|files| scope.spawn(|| load(&self.gpu, &self.folder, files))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("it has not panicked").map(|all| self.textures.extend(all)))
        })
    }

    fn frame(&mut self) -> Result<()> {
        self.gpu.end_frame()
    }

    fn reach(&mut self) -> Result<Reach> {
        Ok(Reach::Whole)
    }

    fn wait_for_gpu(&mut self) -> Result<()> {
        self.gpu.wait()
    }

    fn texture_bytes(&mut self) -> u64 {
        self.textures.iter().map(|view| bytes_of(view.texture())).sum()
    }

    fn unload(&mut self) {
        self.textures.clear();
    }
}
