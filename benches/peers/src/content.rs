//! Reading and uploading for the programs that have only wgpu.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context as _, Result};
use wgpu::util::DeviceExt as _;

use crate::device::Gpu;

pub struct Picture {
    pub format: wgpu::TextureFormat,
    pub size: wgpu::Extent3d,
    pub bytes: Vec<u8>,
    pub levels: Vec<Range<usize>>,
}

impl Picture {
    /// A BC7 texture in KTX2, or an image, whose mips it builds.
    pub fn decode(file: Vec<u8>, is_srgb: bool) -> Result<Self> {
        let extent = |width, height| wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        if let Ok(reader) = ktx2::Reader::new(&file) {
            let place = |level: &[u8]| level.as_ptr().addr() - file.as_ptr().addr();
            let levels = reader.levels().map(|level| place(level.data)..place(level.data) + level.data.len()).collect();
            let size = extent(reader.header().pixel_width, reader.header().pixel_height);
            return Ok(Self { format: wgpu::TextureFormat::Bc7RgbaUnorm, size, bytes: file, levels });
        }
        let image = image::load_from_memory(&file)?.into_rgba8();
        let size = extent(image.width(), image.height());
        let mut bytes = image.into_raw();
        let mut end = 0;
        let levels = (0..crate::mips::extend(&mut bytes, [size.width, size.height], is_srgb)).map(|level| {
            let size = size.mip_level_size(level, wgpu::TextureDimension::D2);
            let start = end;
            end += 4 * size.width as usize * size.height as usize;
            start..end
        });
        let format = if is_srgb { wgpu::TextureFormat::Rgba8UnormSrgb } else { wgpu::TextureFormat::Rgba8Unorm };
        Ok(Self { format, size, levels: levels.collect(), bytes })
    }

    pub fn create(&self, device: &wgpu::Device) -> wgpu::TextureView {
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: self.size,
            mip_level_count: self.levels.len() as u32,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: self.format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
        };
        device.create_texture(&descriptor).create_view(&Default::default())
    }

    /// Each with its number, its size, and the length of a row.
    pub fn levels(&self) -> impl Iterator<Item = (u32, wgpu::Extent3d, u32, &[u8])> {
        (0..).zip(&self.levels).map(|(level, range)| {
            let size = self.size.mip_level_size(level, wgpu::TextureDimension::D2).physical_size(self.format);
            let rows = size.height / self.format.block_dimensions().1;
            (level, size, range.len() as u32 / rows, &self.bytes[range.clone()])
        })
    }
}

/// What one thread reads by itself.
pub enum Piece {
    Picture { file: String, is_srgb: bool },
    Geometry { buffer: String, document: Box<gltf::Document> },
}

/// A model is its geometry and its images.
pub fn pieces(folder: &Path, files: &[String]) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for file in files {
        let Some((parent, _)) = file.rsplit_once('/').filter(|_| file.ends_with(".gltf")) else {
            pieces.push(Piece::Picture { file: file.clone(), is_srgb: true });
            continue;
        };
        let document = gltf::Gltf::from_slice_without_validation(&std::fs::read(folder.join(file))?)?.document;
        let colours = document
            .materials()
            .flat_map(|it| [it.pbr_metallic_roughness().base_color_texture(), it.emissive_texture()]);
        let colours: Vec<_> = colours.flatten().map(|it| it.texture().source().index()).collect();
        for (index, image) in document.as_json().images.iter().enumerate() {
            let file = format!("{parent}/{}", image.uri.as_ref().context("an image has no file")?);
            pieces.push(Piece::Picture { file, is_srgb: colours.contains(&index) });
        }
        let buffer = format!("{parent}/{}", document.as_json().buffers[0].uri.as_ref().context("it has no buffer")?);
        pieces.push(Piece::Geometry { buffer, document: document.into() });
    }
    Ok(pieces)
}

pub enum Content {
    Picture(Picture),
    /// The vertices and the indices of each primitive.
    Meshes(Vec<(Vec<[f32; 8]>, Vec<u32>)>),
}

impl Content {
    /// With positions, normals and texture coordinates, as in `resident`'s default layout.
    pub fn meshes(document: &gltf::Document, buffer: &[u8]) -> Result<Self> {
        let primitives = document.meshes().flat_map(|mesh| mesh.primitives()).map(|primitive| {
            let reader = primitive.reader(|_| Some(buffer));
            let mut uvs = reader.read_tex_coords(0).map(|uvs| uvs.into_f32());
            let vertices = reader.read_positions()?.zip(reader.read_normals()?).map(|([x, y, z], [i, j, k])| {
                let [u, v] = uvs.as_mut().and_then(Iterator::next).unwrap_or_default();
                [x, y, z, i, j, k, u, v]
            });
            Some((vertices.collect(), reader.read_indices()?.into_u32().collect()))
        });
        primitives.collect::<Option<_>>().map(Self::Meshes).context("a primitive lacks normals or indices")
    }
}

/// What is on the GPU.
#[derive(Default)]
pub struct Uploaded {
    pub textures: Vec<wgpu::TextureView>,
    buffers: Vec<wgpu::Buffer>,
}

impl Uploaded {
    pub fn add(&mut self, Gpu { device, queue, .. }: &Gpu, content: &Content) {
        match content {
            Content::Picture(picture) => {
                let view = picture.create(device);
                for (mip_level, size, row, bytes) in picture.levels() {
                    let target = wgpu::TexelCopyTextureInfo { mip_level, ..view.texture().as_image_copy() };
                    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() };
                    queue.write_texture(target, bytes, layout, size);
                }
                self.textures.push(view);
            }
            Content::Meshes(meshes) => {
                let buffer = |contents, usage| {
                    device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
                };
                for (vertices, indices) in meshes {
                    self.buffers.push(buffer(bytemuck::cast_slice(vertices), wgpu::BufferUsages::VERTEX));
                    self.buffers.push(buffer(bytemuck::cast_slice(indices), wgpu::BufferUsages::INDEX));
                }
            }
        }
    }
}
