//! A rectangle of one level, in host memory.

use glam::{DVec2, Vec4};
use resident_core::tiling::Fit;
use wgpu::{Extent3d, TextureFormat, TextureViewDimension};

use crate::assets::{Geometry, TextureInfo};
use crate::blocks;
use crate::mips::{self, Filter, Taps};
use crate::texels::Codec;

/// In texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect {
    pub origin: [u32; 2],
    pub size: [u32; 2],
}

impl Rect {
    pub fn of_size(size: [u32; 2]) -> Self {
        Self { origin: [0; 2], size }
    }

    pub fn between(min: [u32; 2], end: [u32; 2]) -> Self {
        Self { origin: min, size: [0, 1].map(|axis| end[axis].saturating_sub(min[axis])) }
    }

    pub fn end(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.origin[axis] + self.size[axis])
    }

    pub fn intersection(&self, other: Self) -> Option<Self> {
        let min = [0, 1].map(|axis| self.origin[axis].max(other.origin[axis]));
        let both = Self::between(min, [0, 1].map(|axis| self.end()[axis].min(other.end()[axis])));
        (!both.size.contains(&0)).then_some(both)
    }

    /// Grown to whole blocks.
    pub fn in_blocks_of(&self, format: TextureFormat) -> Self {
        let block = <[u32; 2]>::from(format.block_dimensions());
        let min = [0, 1].map(|axis| self.origin[axis] - self.origin[axis] % block[axis]);
        Self::between(min, [0, 1].map(|axis| self.end()[axis].next_multiple_of(block[axis])))
    }

    /// Of a texture that is just this.
    pub fn info(&self, format: TextureFormat) -> TextureInfo {
        let size = Extent3d { width: self.size[0], height: self.size[1], depth_or_array_layers: 1 };
        TextureInfo::new(format, TextureViewDimension::D2, size, 1)
    }

    pub fn bytes(&self, format: TextureFormat) -> u64 {
        let (width, height) = format.block_dimensions();
        let blocks = u64::from(self.size[0].div_ceil(width)) * u64::from(self.size[1].div_ceil(height));
        blocks.saturating_mul(format.block_copy_size(None).unwrap_or(0).into())
    }

    /// What it is made from, in the level before, which has the size `finer`.
    pub fn before_halving(&self, finer: [u32; 2]) -> Self {
        // A texel of an odd level that is stretched takes a part of a third.
        let end = [0, 1].map(|axis| (2 * self.end()[axis] + finer[axis] % 2).min(finer[axis]));
        Self::between([0, 1].map(|axis| (2 * self.origin[axis]).min(finer[axis] - 1)), end)
    }

    /// What it is resampled from, in a level of this size, in which one of its texels is so large.
    pub fn before_resampling(&self, scale: DVec2, size: [u32; 2]) -> Self {
        let [min, end] = [self.origin, self.end()].map(|corner| DVec2::from(corner.map(f64::from)) * scale);
        let min = [0, 1].map(|axis| ((min[axis] - 1.0) as u32).min(size[axis] - 1));
        Self::between(min, [0, 1].map(|axis| (end[axis] as u32 + 2).min(size[axis])))
    }
}

/// Texels or blocks without padding. One of blocks starts at a whole block.
#[derive(Clone, Copy)]
pub struct Raster<B = Vec<u8>> {
    pub rect: Rect,
    pub format: TextureFormat,
    pub bytes: B,
}

impl Raster {
    pub fn blank(rect: Rect, format: TextureFormat) -> Self {
        Self { rect, format, bytes: vec![0; rect.bytes(format) as usize] }
    }

    /// Takes what the other has of its rectangle.
    pub fn copy_from(&mut self, other: &Raster<impl AsRef<[u8]>>) {
        let Some(both) = self.rect.intersection(other.rect) else { return };
        let Geometry { row_bytes, rows, .. } = both.info(self.format).geometry(0);
        let [(to, to_pitch), (from, from_pitch)] = [self.place_of(both.origin), other.place_of(both.origin)];
        let len = row_bytes as usize;
        for row in 0..rows as usize {
            self.bytes[to + row * to_pitch..][..len]
                .copy_from_slice(&other.bytes.as_ref()[from + row * from_pitch..][..len]);
        }
    }

    /// With any blocks decoded.
    pub fn into_texels(self) -> Self {
        match blocks::decoded_format(self.format) {
            Some(format) => {
                let bytes = blocks::decode(self.format, self.rect.info(format).size, &self.bytes);
                Self { rect: self.rect, format, bytes }
            }
            None => self,
        }
    }

    pub fn into_part(self, rect: Rect) -> Self {
        if rect == self.rect { self } else { self.part(rect) }
    }
}

impl<B: AsRef<[u8]>> Raster<B> {
    /// Where a texel's block starts, and the length of a row.
    fn place_of(&self, [x, y]: [u32; 2]) -> (usize, usize) {
        let (block_width, block_height) = self.format.block_dimensions();
        let block_bytes = self.format.block_copy_size(None).unwrap_or(0) as usize;
        let pitch = self.rect.size[0].div_ceil(block_width) as usize * block_bytes;
        let column = ((x - self.rect.origin[0]) / block_width) as usize;
        (((y - self.rect.origin[1]) / block_height) as usize * pitch + column * block_bytes, pitch)
    }

    pub fn part(&self, rect: Rect) -> Raster {
        let mut part = Raster::blank(rect, self.format);
        part.copy_from(self);
        part
    }

    fn codec(&self) -> Codec {
        Codec::of(self.format).expect("it has plain texels")
    }

    /// The bytes of a texel, if it has that.
    pub fn texel(&self, at: [u32; 2]) -> Option<&[u8]> {
        self.rect.intersection(Rect { origin: at, size: [1; 2] })?;
        Some(&self.bytes.as_ref()[self.place_of(at).0..][..self.format.block_copy_size(None)? as usize])
    }

    /// A rectangle of the next level. This has [what that is made from](Rect::before_halving), in a level of the size `finer`.
    pub fn halved(&self, rect: Rect, finer: [u32; 2], fit: Fit, filter: &Filter) -> Raster {
        let taps = |axis: usize| -> Vec<Taps> {
            let len = finer[axis] as usize;
            let of_texel = |index: u32| match fit {
                Fit::Down => mips::taps(index as usize, len),
                Fit::Exact | Fit::Up => mips::taps(index as usize, 2).map(|(at, share)| (at.min(len - 1), share)),
            };
            let within = |(at, share): (usize, f32)| (at - self.rect.origin[axis] as usize, share);
            (rect.origin[axis]..rect.end()[axis]).map(|index| of_texel(index).map(within)).collect()
        };
        let mut half = Raster::blank(rect, self.format);
        filter.halve_part(self.bytes.as_ref(), self.rect.size[0] as usize, [&taps(0), &taps(1)], &mut half.bytes);
        half
    }

    /// A rectangle of a level whose texels are `scale` times as large as these, by bilinear filtering.
    pub fn resampled(&self, rect: Rect, scale: DVec2) -> Raster {
        let taps = |axis: usize| {
            let last = self.rect.size[axis] as usize - 1;
            (rect.origin[axis]..rect.end()[axis]).map(move |index| {
                let at = (f64::from(index) + 0.5) * scale[axis] - 0.5 - f64::from(self.rect.origin[axis]);
                let at = at.clamp(0.0, last as f64);
                (at as usize, (at as usize + 1).min(last), at.fract() as f32)
            })
        };
        let codec = self.codec();
        let pitch = self.rect.size[0] as usize * codec.texel_bytes();
        let mut lines = [0; 2].map(|_| vec![Vec4::ZERO; self.rect.size[0] as usize]);
        let mut result = Raster::blank(rect, self.format);
        let rows = result.bytes.chunks_mut(rect.size[0] as usize * codec.texel_bytes());
        for (row, (above, below, down)) in rows.zip(taps(1)) {
            for (line, y) in lines.iter_mut().zip([above, below]) {
                codec.read(&self.bytes.as_ref()[y * pitch..][..pitch], line);
            }
            let column = |x: usize| lines[0][x].lerp(lines[1][x], down);
            let texels: Vec<_> =
                taps(0).map(|(left, right, across)| column(left).lerp(column(right), across)).collect();
            codec.write(&texels, row);
        }
        result
    }
}
