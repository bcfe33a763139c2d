//! The shared textures that lookups give where there is no asset to give.

use std::sync::Arc;

use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{Expectation, MeshData, Role, Scalar, TextureInfo};
use wgpu::{TextureFormat, TextureViewDimension};

use super::{GpuTexture, Rules};

/// Why a lookup gave a stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fallback {
    /// The handle is null. A texture leaves its material's factor as it is; a mesh has no area.
    Absent,
    /// The asset is on its way. A texture is plain; a mesh is a small octahedron.
    Loading,
    /// The asset failed, or the handle is stale or foreign. A texture is a checker, magenta if it is a colour; a mesh
    /// is a unit cube.
    Failed,
}

impl Fallback {
    pub(crate) const ALL: [Self; 3] = [Self::Absent, Self::Loading, Self::Failed];
}

/// The host's own fallbacks. A later one wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct FallbackOverrides {
    pub textures: Vec<(Role, Fallback, wgpu::TextureView)>,
    pub meshes: Vec<(Fallback, MeshData)>,
}

pub(crate) struct Fallbacks {
    /// By the code of an [`Expectation`], then by reason.
    textures: Vec<[Arc<GpuTexture>; 3]>,
}

/// A checker of two colours.
#[derive(Clone, Copy, PartialEq)]
struct Pattern {
    colours: [[u8; 4]; 2],
    format: TextureFormat,
    dimension: TextureViewDimension,
}

impl Pattern {
    fn new(Expectation { role, scalar }: Expectation, reason: Fallback) -> Self {
        if scalar != Scalar::Float {
            // Integers are mostly indices, so these are ones that every table has.
            let format = if scalar == Scalar::Uint { TextureFormat::Rgba8Uint } else { TextureFormat::Rgba8Sint };
            return Self {
                colours: [[u8::from(reason == Fallback::Failed); 4], [0; 4]],
                format,
                dimension: role.dimension(),
            };
        }
        const WHITE: [u8; 4] = [255; 4];
        const BLACK: [u8; 4] = [0, 0, 0, 255];
        let colours = match (role, reason) {
            (Role::Normal, Fallback::Failed) => [[64, 128, 238, 255], [191, 128, 238, 255]],
            (Role::Normal, _) => [[128, 128, 255, 255]; 2],
            (Role::MetallicRoughness | Role::Occlusion, Fallback::Failed) => [[255, 255, 0, 255], [64, 64, 0, 255]],
            (Role::MetallicRoughness, Fallback::Loading) => [[255, 255, 0, 255]; 2],
            (Role::Emissive, Fallback::Loading) => [BLACK; 2],
            (Role::Occlusion, _) | (_, Fallback::Absent) => [WHITE; 2],
            (_, Fallback::Loading) => [[160, 160, 160, 255]; 2],
            (_, Fallback::Failed) => [[255, 0, 255, 255], BLACK],
        };
        let is_data = matches!(role, Role::Normal | Role::MetallicRoughness | Role::Occlusion);
        let format = if is_data { TextureFormat::Rgba8Unorm } else { TextureFormat::Rgba8UnormSrgb };
        Self { colours, format, dimension: role.dimension() }
    }

    fn all() -> Vec<Self> {
        let mut patterns = Vec::new();
        for pattern in Expectation::all().flat_map(|it| Fallback::ALL.map(|reason| Self::new(it, reason))) {
            patterns.extend((!patterns.contains(&pattern)).then_some(pattern));
        }
        patterns
    }

    fn info(&self) -> TextureInfo {
        let depth_or_array_layers = match self.dimension {
            TextureViewDimension::Cube => 6,
            // GL takes a texture of one layer for a plain 2D one.
            TextureViewDimension::D2Array => 2,
            _ => 1,
        };
        TextureInfo::new(self.format, self.dimension, wgpu::Extent3d { width: 4, height: 4, depth_or_array_layers }, 1)
    }

    fn create(&self, device: &wgpu::Device, queue: &wgpu::Queue, version: u64) -> Arc<GpuTexture> {
        let texture = GpuTexture::new(device, "fallback", self.info(), MipLevel::FINEST, version);
        let texels = 0..16 * texture.info.size.depth_or_array_layers as usize;
        texture.write(queue, 0, &texels.flat_map(|at| self.colours[(at + at / 4) % 2]).collect::<Vec<_>>());
        Arc::new(texture)
    }
}

impl Fallbacks {
    /// The charge that [`new`](Self::new) needs.
    pub fn bytes(rules: &Rules) -> Bytes {
        Pattern::all().iter().map(|pattern| rules.charge(&pattern.info(), MipLevel::FINEST)).sum()
    }

    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, overrides: &FallbackOverrides) -> Self {
        // Those of assets are far higher.
        let mut versions = 1..;
        let patterns = Pattern::all();
        let built_in: Vec<_> = patterns.iter().zip(&mut versions).map(|(it, n)| it.create(device, queue, n)).collect();
        let own: Vec<_> =
            overrides.textures.iter().zip(versions).map(|((role, _, view), n)| adopt(view, *role, n)).collect();
        let texture = |expected: Expectation, reason| {
            let replaces = |(role, own_reason, view): &(Role, Fallback, wgpu::TextureView)| {
                let scalar = Scalar::of_format(view.texture().format());
                (Expectation { role: *role, scalar }, *own_reason) == (expected, reason)
            };
            let at =
                patterns.iter().position(|&it| it == Pattern::new(expected, reason)).expect("every pattern is there");
            overrides.textures.iter().rposition(replaces).map_or(&built_in[at], |at| &own[at]).clone()
        };
        let textures = Expectation::all().map(|it| Fallback::ALL.map(|reason| texture(it, reason))).collect();
        Self { textures }
    }

    /// `code` is that of an [`Expectation`], as a handle carries it.
    #[inline]
    pub fn texture(&self, code: u8, reason: Fallback) -> &GpuTexture {
        &self.textures[usize::from(code)][reason as usize]
    }
}

fn adopt(view: &wgpu::TextureView, role: Role, version: u64) -> Arc<GpuTexture> {
    let texture = view.texture();
    let info = TextureInfo::new(texture.format(), role.dimension(), texture.size(), texture.mip_level_count());
    Arc::new(GpuTexture {
        view: view.clone(),
        info,
        top: MipLevel::FINEST,
        version,
        host: None,
        tiles: None,
        drawn: None,
    })
}
