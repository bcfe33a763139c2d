//! A texture's levels in memory, and the format that they are given.

use glam::Vec4;
use resident_core::error::Result;
use resident_formats::assets::{TextureInfo, TextureSettings};
use resident_formats::compress::{self, Candidate, Damage, MEASURED_MIPS, Picture, Wish};
use resident_formats::mips::Filter;
use resident_formats::names::format_name;
use resident_formats::texels::{self, Codec};
use resident_runtime::internal::TAIL_SIDE;
use resident_runtime::wgpu::{self, TextureFormat as T};

use super::encode::{Encoder, input_of};
use crate::pool::WorkerPool;

pub(super) struct Chain {
    pub info: TextureInfo,
    /// Finest first.
    pub levels: Vec<Vec<u8>>,
}

impl Chain {
    pub fn is_opaque(&self) -> bool {
        Codec::of(self.info.format).is_some_and(|codec| self.levels.iter().all(|level| codec.is_opaque(level)))
    }

    /// `None` if it stays as it is.
    pub fn compressed(&self, wish: Wish, pool: &WorkerPool, warnings: &mut Vec<String>) -> Result<Option<Self>> {
        let levels = self.levels.iter().map(Vec::as_slice).collect();
        let picture = Picture { info: self.info, levels, is_opaque: self.is_opaque() };
        let mut warning = None;
        for candidate in compress::candidates(&picture, wish, warnings) {
            match self.encoded(candidate, pool)? {
                Ok(chain) => return Ok(Some(chain)),
                Err(damage) => {
                    let name = format_name(candidate.format.remove_srgb_suffix());
                    warning = Some(format!("it stays lossless: {name} would keep {damage}"));
                }
            }
        }
        warnings.extend(warning);
        Ok(None)
    }

    /// The chain, or the first damage that the candidate does not bear.
    fn encoded(&self, candidate: Candidate, pool: &WorkerPool) -> Result<Result<Self, Damage>> {
        let codec = Codec::of(self.info.format).expect("only what is plain has candidates");
        let encoder = Encoder::new(candidate.format, pool);
        let mut levels = Vec::new();
        for (level, original) in self.levels.iter().enumerate() {
            let encoded = self.encode_level(&encoder, codec, level)?;
            if level <= MEASURED_MIPS && candidate.least_psnr.is_some() {
                let source = (&self.info.from_level(level as u32), &original[..]);
                let damage =
                    Damage::of(source, (candidate.format, &encoded), level, candidate.alpha, |count, measure| {
                        pool.map(&Vec::from_iter(0..count), |&strip| measure(strip))
                    });
                if !candidate.bears(damage) {
                    return Ok(Err(damage));
                }
            }
            levels.push(encoded);
        }
        Ok(Ok(Self { info: self.info.with_format(candidate.format), levels }))
    }

    fn level_in(&self, level: usize, codec: Codec, format: T) -> std::borrow::Cow<'_, [u8]> {
        let codecs = Codec::of(format).filter(|&to| to != codec).map(|to| [codec, to]);
        codecs
            .map_or((&self.levels[level]).into(), |codecs| texels::convert(codecs, &self.levels[level], |it| it).into())
    }

    fn encode_level(&self, encoder: &Encoder, codec: Codec, level: usize) -> Result<Vec<u8>> {
        if !encoder.format.is_compressed() {
            return Ok(self.level_in(level, codec, encoder.format).into_owned());
        }
        encoder.encode(self.info.level_size(level as u32), &self.level_in(level, codec, input_of(encoder.format)))
    }

    /// Stretched a little, so that every level down to the tail is whole blocks. `None` if it is that, or cannot be.
    pub fn resized(&self, settings: &TextureSettings) -> Option<Self> {
        let wgpu::Extent3d { width, height, depth_or_array_layers: 1 } = self.info.size else { return None };
        let codec = Codec::of(self.info.format).filter(|it| it.is_unorm())?;
        let filter = Filter::new(self.info.format, settings)?;
        let halvings = width.max(height).div_ceil(TAIL_SIDE).next_power_of_two();
        let unit = (4 * halvings).min(1 << (width.min(height) / 4).max(4).ilog2());
        let [to_width, to_height] = [width, height].map(|side| ((side + unit / 2) / unit).max(1) * unit);
        ([to_width, to_height] != [width, height]).then_some(())?;

        let mut values = vec![Vec4::ZERO; width as usize * height as usize];
        codec.read(&self.levels[0], &mut values);
        let image =
            image::Rgba32FImage::from_vec(width, height, values.into_iter().flat_map(<[f32; 4]>::from).collect())?;
        let image = image::imageops::resize(&image, to_width, to_height, image::imageops::FilterType::CatmullRom);
        let values: Vec<_> = image.pixels().map(|pixel| Vec4::from(pixel.0).saturate()).collect();
        let size = wgpu::Extent3d { width: to_width, height: to_height, depth_or_array_layers: 1 };
        let mut info = self.info;
        info.size = size;
        info.mips = size.max_mips(wgpu::TextureDimension::D2);
        let mut chain = vec![0; values.len() * codec.texel_bytes()];
        codec.write(&values, &mut chain);
        resident_formats::slices::at_once(filter.extend(&info, &mut chain))?;
        Some(Self {
            info,
            levels: info.packed_ranges(0, 0..info.mips).into_iter().map(|it| chain[it].to_vec()).collect(),
        })
    }
}
