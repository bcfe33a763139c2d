//! What lookups give.

use resident_core::Pool;
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{Bounds, TextureInfo, VertexLayout};

use crate::gpu::{Fallback, GpuMesh, GpuTexture};

/// Whether a lookup gave the asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Presence {
    /// The asset, with every level.
    Whole,
    /// The asset, without its finest levels, or with those in tiles.
    Coarser,
    /// A stand-in.
    Fallback(Fallback),
}

#[inline]
fn note_drawn(flag: &Option<std::sync::Arc<super::DrawnFlag>>) {
    if let Some(flag) = flag {
        flag.raise();
    }
}

impl Presence {
    fn of(level: MipLevel, fallback: Option<Fallback>) -> Self {
        fallback.map_or(if level == MipLevel::FINEST { Self::Whole } else { Self::Coarser }, Self::Fallback)
    }

    /// Whether it is a stand-in.
    pub fn is_fallback(self) -> bool {
        matches!(self, Self::Fallback(_))
    }
}

/// A texture as one frame has it. What it gives may be used only while that frame lives.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(frame: &Frame, logo: &Asset<Texture>) {
/// let texture = frame.texture(logo);
/// if !texture.presence().is_fallback() {
///     println!("{:?}, resident from level {}", texture.info().size, texture.finest_level());
/// }
/// let view: &wgpu::TextureView = texture.view();
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TextureRef<'a> {
    pub(super) gpu: &'a GpuTexture,
    pub(super) fallback: Option<Fallback>,
}

impl<'a> TextureRef<'a> {
    pub(crate) fn drawn_flag(&self) -> Option<std::sync::Arc<super::DrawnFlag>> {
        self.gpu.drawn.clone()
    }

    /// A view of all resident levels. Sample it with the same coordinates as the whole texture.
    #[inline]
    pub fn view(&self) -> &'a wgpu::TextureView {
        note_drawn(&self.gpu.drawn);
        self.peek()
    }

    /// The view, for a tool that shows what is resident. Unlike [`view`](Self::view), it does not count as drawing the texture.
    #[inline]
    pub fn peek(&self) -> &'a wgpu::TextureView {
        &self.gpu.view
    }

    /// The texture. Its level 0 is [`finest_level`](Self::finest_level) of the whole.
    pub fn texture(&self) -> &'a wgpu::Texture {
        self.view().texture()
    }

    /// Whether it is the asset, a coarser part of it, or a fallback.
    pub fn presence(&self) -> Presence {
        if self.gpu.info.is_tiled() { Presence::Coarser } else { Presence::of(self.gpu.top, self.fallback) }
    }

    /// The finest level that is resident.
    pub fn finest_level(&self) -> MipLevel {
        self.gpu.top
    }

    /// The format and full size; of the fallback, if it is one.
    pub fn info(&self) -> &'a TextureInfo {
        &self.gpu.info
    }

    /// A number that is the same in two lookups only if their view is. Keep it beside a cached bind group, and build
    /// the group again when it differs.
    pub fn version(&self) -> u64 {
        self.gpu.version
    }
}

/// A mesh as one frame has it. What it gives may be used only while that frame lives.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(frame: &Frame, rock: &Asset<Mesh>, pass: &mut wgpu::RenderPass) {
/// // This is what `draw` does, for a layout of one stream.
/// let mesh = frame.mesh(rock);
/// pass.set_vertex_buffer(0, mesh.vertices(0));
/// pass.set_index_buffer(mesh.indices(), mesh.index_format());
/// pass.draw_indexed(0..mesh.index_count(), 0, 0..1);
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MeshRef<'a> {
    pub(super) gpu: &'a GpuMesh,
    pub(super) fallback: Option<Fallback>,
}

impl<'a> MeshRef<'a> {
    /// Sets the vertex buffers, from slot 0 on, and the index buffer, and draws.
    pub fn draw(&self, pass: &mut wgpu::RenderPass<'_>, instances: std::ops::Range<u32>) {
        for stream in 0..self.gpu.streams.len() {
            pass.set_vertex_buffer(stream as u32, self.vertices(stream));
        }
        pass.set_index_buffer(self.indices(), self.index_format());
        pass.draw_indexed(0..self.index_count(), 0, instances);
    }

    /// The mesh's part of one stream of the vertex layout. Its indices count from the start of this, so no draw needs
    /// a base vertex. The slice's `buffer` and `offset` are for pulling vertices.
    ///
    /// # Panics
    /// If the layout has no such stream.
    pub fn vertices(&self, stream: usize) -> wgpu::BufferSlice<'a> {
        note_drawn(&self.gpu.drawn);
        self.gpu.slice(Pool::Vertices, self.gpu.streams[stream].clone())
    }

    /// The mesh's indices.
    pub fn indices(&self) -> wgpu::BufferSlice<'a> {
        self.gpu.slice(Pool::Indices, 0..self.gpu.index_bytes)
    }

    /// The format of the indices.
    pub fn index_format(&self) -> wgpu::IndexFormat {
        self.gpu.layout.index_format
    }

    /// The layout of its vertices: the one in its [settings](crate::MeshSettings::vertex_layout), or else the manager's, which a
    /// fallback always has. Choose the pipeline by this.
    pub fn layout(&self) -> &'a VertexLayout {
        &self.gpu.layout
    }

    /// The number of indices.
    pub fn index_count(&self) -> u32 {
        self.gpu.counts.indices
    }

    /// The number of vertices.
    pub fn vertex_count(&self) -> u32 {
        self.gpu.counts.vertices
    }

    /// A list of triangles, lines or points.
    pub fn topology(&self) -> wgpu::PrimitiveTopology {
        self.gpu.topology
    }

    /// The box around its vertices.
    pub fn bounds(&self) -> Bounds {
        self.gpu.surface.bounds
    }

    /// A number that is the same in two lookups only if their buffers and ranges are.
    pub fn version(&self) -> u64 {
        self.gpu.version
    }

    /// Whether it is the asset, a coarser level of detail, or a fallback.
    pub fn presence(&self) -> Presence {
        Presence::of(self.gpu.level, self.fallback)
    }

    /// The level of detail that this is. A mesh without any has only level 0.
    pub fn finest_level(&self) -> MipLevel {
        self.gpu.level
    }

    /// What the vertices and indices of level 0 take.
    pub fn whole_bytes(&self) -> Bytes {
        self.gpu.whole_bytes
    }
}
