//! TIFF. The `image` crate refuses palettes, grey with alpha and most floats, and misreads extra channels. So the
//! decoder is told that the file has only bands of grey, and the samples get their meaning here.

use std::io::Cursor;

use glam::{Vec3, Vec4, Vec4Swizzles as _};
use resident_core::error::{Error, Result};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{TiffError, TiffResult};
use wgpu::TextureFormat;

use super::orientation::Orientation;
use super::texels::Codec;

/// What the first samples of a pixel mean.
enum Model {
    Grey {
        inverted: bool,
    },
    Rgb,
    /// All reds, then all greens, then all blues.
    Palette(Vec<u16>),
    Cmyk,
    YCbCr,
}

pub struct Tiff {
    /// As it is stored.
    size: [u32; 2],
    orientation: Orientation,
    /// The format that holds all its precision.
    pub own_format: TextureFormat,
    /// What the decoder needs for a strip or a tile.
    chunk_bytes: u64,
    model: Model,
    /// Which sample it is, and whether the colours are multiplied by it.
    alpha: Option<(usize, bool)>,
    samples: usize,
    bits: usize,
    is_planar: bool,
}

fn damaged(error: TiffError) -> Error {
    match error {
        TiffError::IoError(_) => Error::invalid("the TIFF image is cut short"),
        TiffError::UnsupportedError(tiff::TiffUnsupportedError::UnsupportedCompressionMethod(method)) => {
            let name = match method.to_u16() {
                33003 | 33005 | 34712 => "JPEG 2000".into(),
                34887 => "LERC".into(),
                50000 => "Zstandard".into(),
                50001 => "WebP".into(),
                50002 | 52546 => "JPEG XL".into(),
                other => format!("method {other}"),
            };
            Error::unsupported(format!(
                "it is compressed with {name}. A TIFF file may use JPEG, Deflate, LZW or PackBits"
            ))
        }
        TiffError::UnsupportedError(what) => Error::unsupported(format!("the TIFF image is not supported: {what}")),
        error => Error::invalid(format!("the TIFF image is damaged or cut short: {error}")),
    }
}

/// Hides the meaning of the samples in the first directory, which a decoder has read before.
fn as_bands(file: &mut [u8]) -> Option<()> {
    const UNKNOWN_TAG: [u8; 2] = [0xFE; 2];
    let is_little = file[0] == b'I';
    let number = |bytes: &[u8]| {
        let digit = |sum: usize, &byte: &u8| sum << 8 | usize::from(byte);
        if is_little { bytes.iter().rfold(0, digit) } else { bytes.iter().fold(0, digit) }
    };
    let (offset_len, count_len) = if number(&file[2..4]) == 43 { (8, 8) } else { (4, 2) };
    let start = number(file.get(offset_len..2 * offset_len)?);
    let (count, entries) = file.get_mut(start..)?.split_at_mut_checked(count_len)?;
    for entry in entries.chunks_exact_mut(4 + 2 * offset_len).take(number(count)) {
        match Tag::from_u16_exhaustive(number(&entry[..2]) as u16) {
            Tag::ExtraSamples => entry[..2].copy_from_slice(&UNKNOWN_TAG),
            Tag::PhotometricInterpretation => {
                entry[2..4].copy_from_slice(if is_little { &[3, 0] } else { &[0, 3] });
                entry[4 + offset_len..][..2].copy_from_slice(if is_little { &[1, 0] } else { &[0, 1] });
            }
            _ => {}
        }
    }
    Some(())
}

impl Tiff {
    pub fn parse(head: &[u8]) -> Result<Self> {
        let mut decoder = Decoder::new(Cursor::new(head)).map_err(damaged)?;
        let size = decoder.dimensions().map_err(damaged)?;
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let mut list = |tag| decoder.find_tag_unsigned_vec::<u16>(tag).map(Option::unwrap_or_default).map_err(damaged);
        let extra = list(Tag::ExtraSamples)?;
        let palette = list(Tag::ColorMap)?;
        let mut first = |tag| list(tag).map(|values| usize::from(values.first().copied().unwrap_or(1)));
        let samples = first(Tag::SamplesPerPixel)?;
        let bits = first(Tag::BitsPerSample)?;
        let (model, colours) = match first(Tag::PhotometricInterpretation)? {
            model @ (0 | 1) => (Model::Grey { inverted: model == 0 }, 1),
            2 => (Model::Rgb, 3),
            3 if bits <= 16 && palette.len() == 3 << bits => (Model::Palette(palette), 1),
            5 => (Model::Cmyk, 4),
            6 => (Model::YCbCr, 3),
            other => return Err(Error::unsupported(format!("TIFF's colour model {other} is not supported"))),
        };
        if samples < colours || !bits.is_power_of_two() || bits > 64 {
            return Err(Error::unsupported(format!("TIFF with {samples} samples of {bits} bits is not supported")));
        }
        let stated = extra.iter().position(|&kind| kind != 0).map(|at| (colours + at, extra[at] == 1));
        let own_format = match (first(Tag::SampleFormat)?, bits) {
            (3, _) => TextureFormat::Rgba32Float,
            (_, ..=8) => TextureFormat::Rgba8UnormSrgb,
            _ => TextureFormat::Rgba16Unorm,
        };
        let chunk = u64::from(chunk_width.min(size.0)) * u64::from(chunk_height.min(size.1));
        let is_planar = first(Tag::PlanarConfiguration)? == 2;
        Ok(Self {
            size: size.into(),
            own_format,
            orientation: Orientation::of_tag(first(Tag::Orientation).unwrap_or(1) as u16),
            chunk_bytes: chunk.saturating_mul(3 * (samples * bits.div_ceil(8)) as u64),
            model,
            alpha: stated.or(extra.is_empty().then_some((colours, false))).filter(|&(at, _)| at < samples),
            samples,
            bits,
            is_planar,
        })
    }

    pub fn size(&self) -> [u32; 2] {
        self.orientation.upright_size(self.size)
    }

    pub fn is_grey(&self) -> bool {
        matches!(self.model, Model::Grey { .. })
    }

    pub fn has_alpha(&self) -> bool {
        self.alpha.is_some()
    }

    /// What [`decode`](Self::decode) needs for itself.
    pub fn scratch_bytes(&self, file_len: u64, format: TextureFormat) -> u64 {
        self.chunk_bytes.max(self.orientation.scratch_bytes(self.size, format)).saturating_add(file_len)
    }

    pub fn decode(&self, file: &[u8], format: TextureFormat) -> Result<Vec<u8>> {
        let mut file = file.to_vec();
        as_bands(&mut file);
        let texels = self.read(&file, Codec::of(format.remove_srgb_suffix()).expect("it is plain")).map_err(damaged)?;
        Ok(self.orientation.apply(self.size, texels))
    }

    fn read(&self, file: &[u8], codec: Codec) -> TiffResult<Vec<u8>> {
        let mut limits = Limits::default();
        limits.decoding_buffer_size = usize::try_from(self.chunk_bytes).unwrap_or(usize::MAX).max(1 << 16);
        limits.intermediate_buffer_size = file.len().max(limits.decoding_buffer_size);
        let mut decoder = Decoder::new(Cursor::new(file))?.with_limits(limits);
        let [width, height] = self.size;
        let (chunk_width, chunk_height) = decoder.chunk_dimensions();
        let across = width.div_ceil(chunk_width);
        let down = height.div_ceil(chunk_height);
        let (planes, interleaved) = if self.is_planar { (self.samples, 1) } else { (1, self.samples) };
        let mut texels = vec![0; width as usize * height as usize * codec.texel_bytes()];
        for index in 0..across * down {
            let chunks = (0..planes as u32).map(|plane| decoder.read_chunk(plane * across * down + index));
            let chunks = chunks.collect::<TiffResult<Vec<_>>>()?;
            let left = index % across * chunk_width;
            let top = index / across * chunk_height;
            let columns = chunk_width.min(width - left) as usize;
            // Each row starts at a whole byte.
            let stride = (columns * interleaved * self.bits).next_multiple_of(8) / self.bits;
            let mut row = vec![Vec4::ZERO; columns];
            let plain = self.plain_samples(&chunks, codec);
            for y in 0..chunk_height.min(height - top) as usize {
                let start = ((top as usize + y) * width as usize + left as usize) * codec.texel_bytes();
                let target = &mut texels[start..][..columns * codec.texel_bytes()];
                if let Some(samples) = plain.and_then(|all| all.get(y * stride..(y + 1) * stride)) {
                    for (texel, samples) in target.as_chunks_mut().0.iter_mut().zip(samples.chunks_exact(interleaved)) {
                        *texel = [samples[0], samples[1], samples[2], self.alpha.map_or(255, |(at, _)| samples[at])];
                    }
                    continue;
                }
                for (x, texel) in row.iter_mut().enumerate() {
                    let at = y * stride + x * interleaved;
                    *texel = self.texel(|band| self.sample(&chunks[band / interleaved], at + band % interleaved));
                }
                codec.write(&row, target);
            }
        }
        Ok(texels)
    }

    /// The samples of a chunk, if they are the bytes of RGB that `codec` has as they are.
    fn plain_samples<'a>(&self, planes: &'a [DecodingResult], codec: Codec) -> Option<&'a [u8]> {
        let is_straight = self.alpha.is_none_or(|(_, is_multiplied)| !is_multiplied);
        match (planes, &self.model, self.bits) {
            ([DecodingResult::U8(all)], Model::Rgb, 8) if is_straight && codec.rgba8().is_some() => Some(all),
            _ => None,
        }
    }

    /// Integers are from 0 to 1.
    fn sample(&self, chunk: &DecodingResult, at: usize) -> f32 {
        let bits = self.bits;
        let most = (u64::MAX >> (64 - self.bits)) as f32;
        let value = match chunk {
            DecodingResult::U8(all) => {
                all.get(at * bits / 8).map(|byte| f32::from(byte << (at * bits % 8) >> (8 - bits)) / most)
            }
            DecodingResult::U16(all) => all.get(at).map(|&it| f32::from(it) / most),
            DecodingResult::U32(all) => all.get(at).map(|&it| it as f32 / most),
            DecodingResult::U64(all) => all.get(at).map(|&it| it as f32 / most),
            DecodingResult::I8(all) => all.get(at).map(|&it| f32::from(it) / most + 0.5),
            DecodingResult::I16(all) => all.get(at).map(|&it| f32::from(it) / most + 0.5),
            DecodingResult::I32(all) => all.get(at).map(|&it| it as f32 / most + 0.5),
            DecodingResult::I64(all) => all.get(at).map(|&it| it as f32 / most + 0.5),
            DecodingResult::F16(all) => all.get(at).map(|it| it.to_f32()),
            DecodingResult::F32(all) => all.get(at).copied(),
            DecodingResult::F64(all) => all.get(at).map(|&it| it as f32),
        };
        value.unwrap_or(0.0)
    }

    fn texel(&self, sample: impl Fn(usize) -> f32) -> Vec4 {
        let three = || Vec3::new(sample(0), sample(1), sample(2));
        let colour = match &self.model {
            Model::Grey { inverted } => Vec3::splat(if *inverted { 1.0 - sample(0) } else { sample(0) }),
            Model::Rgb => three(),
            Model::Palette(palette) => {
                let count = palette.len() / 3;
                let index = ((sample(0) * (count - 1) as f32).round() as usize).min(count - 1);
                Vec3::from([0, 1, 2].map(|channel| f32::from(palette[channel * count + index]) / 65535.0))
            }
            Model::Cmyk => (1.0 - three()) * (1.0 - sample(3)),
            Model::YCbCr => {
                let [luma, blue, red] = (three() - Vec3::new(0.0, 128.0, 128.0) / 255.0).to_array();
                luma + Vec3::new(1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue)
            }
        };
        match self.alpha.map(|(at, is_multiplied)| (colour.extend(sample(at)), is_multiplied)) {
            Some((texel, true)) if texel.w > 0.0 => (texel.xyz() / texel.w).extend(texel.w),
            Some((texel, _)) => texel,
            None => colour.extend(1.0),
        }
    }
}
