//! Reads and writes the texels of uncompressed formats, as the values that a shader sees.

use std::sync::LazyLock;

use glam::{Vec3, Vec4};
use half::f16;
use wgpu::TextureFormat;

use crate::bands::{self, Band, Sheet};

/// Enough steps of linear light to tell all dark sRGB values apart.
pub(super) const LINEAR_STEPS: usize = 1 << 14;
/// How many texels are converted at a time.
const RUN: usize = 256;

pub(super) static FROM_SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|value| match value as f32 / 255.0 {
        encoded if encoded <= 0.04045 => encoded / 12.92,
        encoded => ((encoded + 0.055) / 1.055).powf(2.4),
    })
});

pub(super) static TO_SRGB: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let encode = |light: f32| if light <= 0.003_130_8 { light * 12.92 } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 };
    (0..=LINEAR_STEPS).map(|step| (encode(step as f32 / LINEAR_STEPS as f32) * 255.0).round() as u8).collect()
});

/// How one channel is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Channel {
    Unorm8,
    /// Alpha is `Unorm8`.
    Srgb8,
    Snorm8,
    Unorm16,
    Snorm16,
    Float16,
    Float32,
    Uint8,
    Uint16,
    /// It is only written, and only with what the smaller types hold.
    Uint32,
    /// These three share a word among all channels.
    Rgb10a2,
    Rg11b10,
    Rgb9e5,
}

impl Channel {
    const TEN_BITS: Vec4 = Vec4::new(1023.0, 1023.0, 1023.0, 3.0);

    fn unpack(self, word: u32) -> Vec4 {
        let field = |shift: u32, bits: u32| word >> shift & ((1 << bits) - 1);
        // The small floats are halves without their sign and their last bits.
        let small = |shift, bits| f16::from_bits((field(shift, bits) << (15 - bits)) as u16).to_f32();
        match self {
            Self::Rgb10a2 => {
                Vec4::from([field(0, 10), field(10, 10), field(20, 10), field(30, 2)].map(|it| it as f32))
                    / Self::TEN_BITS
            }
            Self::Rg11b10 => Vec4::new(small(0, 11), small(11, 11), small(22, 10), 1.0),
            _ => (Vec3::from([0, 9, 18].map(|shift| field(shift, 9) as f32)) * 2f32.powi(field(27, 5) as i32 - 24))
                .extend(1.0),
        }
    }

    fn pack(self, texel: Vec4) -> u32 {
        let light = texel.truncate().clamp(Vec3::ZERO, Vec3::splat(64000.0));
        let small =
            |value, bits: u32| (u32::from(f16::from_f32(value).to_bits() & 0x7FFF) + (1 << (14 - bits))) >> (15 - bits);
        match self {
            Self::Rgb10a2 => {
                let [r, g, b, a] = (texel.saturate() * Self::TEN_BITS).to_array().map(|it| it.round() as u32);
                r | g << 10 | b << 20 | a << 30
            }
            Self::Rg11b10 => small(light.x, 11) | small(light.y, 11) << 11 | small(light.z, 10) << 22,
            _ => {
                let exponent = ((light.max_element() / 511.0).log2().ceil() + 24.0).clamp(0.0, 31.0) as u32;
                let [r, g, b] =
                    (light * 2f32.powi(24 - exponent as i32)).to_array().map(|it| (it.round() as u32).min(511));
                r | g << 9 | b << 18 | exponent << 27
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec {
    channel: Channel,
    pub channels: usize,
    blue_first: bool,
}

impl Codec {
    /// `None` for a format that can only be copied.
    pub fn of(format: TextureFormat) -> Option<Self> {
        use TextureFormat as T;
        let channel = match format {
            T::R8Unorm | T::Rg8Unorm | T::Rgba8Unorm | T::Bgra8Unorm => Channel::Unorm8,
            T::Rgba8UnormSrgb | T::Bgra8UnormSrgb => Channel::Srgb8,
            T::R8Snorm | T::Rg8Snorm | T::Rgba8Snorm => Channel::Snorm8,
            T::R16Unorm | T::Rg16Unorm | T::Rgba16Unorm => Channel::Unorm16,
            T::R16Snorm | T::Rg16Snorm | T::Rgba16Snorm => Channel::Snorm16,
            T::R16Float | T::Rg16Float | T::Rgba16Float => Channel::Float16,
            T::R32Float | T::Rg32Float | T::Rgba32Float => Channel::Float32,
            T::R8Uint | T::Rg8Uint | T::Rgba8Uint => Channel::Uint8,
            T::R16Uint | T::Rg16Uint | T::Rgba16Uint => Channel::Uint16,
            T::R32Uint | T::Rg32Uint | T::Rgba32Uint => Channel::Uint32,
            T::Rgb10a2Unorm => Channel::Rgb10a2,
            T::Rg11b10Ufloat => Channel::Rg11b10,
            T::Rgb9e5Ufloat => Channel::Rgb9e5,
            _ => return None,
        };
        let blue_first = format.remove_srgb_suffix() == T::Bgra8Unorm;
        Some(Self { channel, channels: format.components().into(), blue_first })
    }

    /// The codecs that turn texels of one format into those of another, if that can be done.
    pub fn pair(from: TextureFormat, to: TextureFormat) -> Option<[Self; 2]> {
        use Channel as C;
        let from = Self::of(from)?;
        let to = Self::of(to)?;
        let channel = match (from.channel, to.channel) {
            (C::Unorm8 | C::Srgb8 | C::Uint8, C::Uint8 | C::Uint16 | C::Uint32) => C::Uint8,
            (C::Unorm16 | C::Uint16, C::Uint16 | C::Uint32) => C::Uint16,
            _ if from.is_integer() || to.is_integer() => return None,
            (own, _) => own,
        };
        Some([Self { channel, ..from }, to])
    }

    /// For RGBA with a byte for each, whether it is sRGB.
    pub(super) fn rgba8(self) -> Option<bool> {
        let is_srgb = self.channel == Channel::Srgb8;
        (self.channels == 4 && (is_srgb || self.channel == Channel::Unorm8) && !self.blue_first).then_some(is_srgb)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.channel, Channel::Uint8 | Channel::Uint16 | Channel::Uint32)
    }

    pub fn is_float(self) -> bool {
        matches!(self.channel, Channel::Float16 | Channel::Float32 | Channel::Rg11b10 | Channel::Rgb9e5)
    }

    /// Whether its values lie between 0 and 1.
    pub fn is_unorm(self) -> bool {
        matches!(self.channel, Channel::Unorm8 | Channel::Srgb8 | Channel::Unorm16 | Channel::Rgb10a2)
    }

    pub fn texel_bytes(self) -> usize {
        self.channels
            * match self.channel {
                Channel::Unorm8 | Channel::Srgb8 | Channel::Snorm8 | Channel::Uint8 => 1,
                Channel::Unorm16 | Channel::Snorm16 | Channel::Float16 | Channel::Uint16 => 2,
                Channel::Float32 | Channel::Uint32 => 4,
                Channel::Rgb10a2 | Channel::Rg11b10 | Channel::Rgb9e5 => return 4,
            }
    }

    /// The first of `bytes`.
    pub fn texel(self, bytes: &[u8]) -> Vec4 {
        let mut texel = [Vec4::W];
        self.read(bytes, &mut texel);
        texel[0]
    }

    /// Whether some texel passes `test`.
    pub fn any(self, bytes: &[u8], test: impl Fn(Vec4) -> bool) -> bool {
        let mut texels = [Vec4::ZERO; RUN];
        bytes.chunks(RUN * self.texel_bytes()).any(|run| {
            self.read(run, &mut texels);
            texels[..run.len() / self.texel_bytes()].iter().copied().any(&test)
        })
    }

    pub fn is_opaque(self, bytes: &[u8]) -> bool {
        !self.any(bytes, |texel| texel.w < 0.999)
    }

    /// Missing colour channels read as 0, and missing alpha as 1.
    pub fn read(self, bytes: &[u8], texels: &mut [Vec4]) {
        match self.channel {
            Channel::Unorm8 => self.read_with(bytes, texels, |_, [value]| f32::from(value) * (1.0 / 255.0)),
            Channel::Srgb8 => {
                let table = &*FROM_SRGB;
                let value =
                    |at, [value]: [u8; 1]| if at < 3 { table[usize::from(value)] } else { f32::from(value) / 255.0 };
                self.read_with(bytes, texels, value);
            }
            Channel::Snorm8 => {
                self.read_with(bytes, texels, |_, it| (f32::from(i8::from_le_bytes(it)) / 127.0).max(-1.0))
            }
            Channel::Unorm16 => self.read_with(bytes, texels, |_, it| f32::from(u16::from_le_bytes(it)) / 65535.0),
            Channel::Snorm16 => {
                self.read_with(bytes, texels, |_, it| (f32::from(i16::from_le_bytes(it)) / 32767.0).max(-1.0));
            }
            Channel::Float16 => self.read_with(bytes, texels, |_, it| f16::from_le_bytes(it).to_f32()),
            Channel::Float32 => self.read_with(bytes, texels, |_, it| f32::from_le_bytes(it)),
            Channel::Uint8 => self.read_with(bytes, texels, |_, [value]| value.into()),
            Channel::Uint16 => self.read_with(bytes, texels, |_, it| u16::from_le_bytes(it).into()),
            Channel::Uint32 => self.read_with(bytes, texels, |_, it| u32::from_le_bytes(it) as f32),
            Channel::Rgb10a2 | Channel::Rg11b10 | Channel::Rgb9e5 => {
                for (texel, &word) in texels.iter_mut().zip(bytes.as_chunks().0) {
                    *texel = self.channel.unpack(u32::from_le_bytes(word));
                }
            }
        }
    }

    #[inline]
    fn read_with<const B: usize>(self, bytes: &[u8], texels: &mut [Vec4], value: impl Fn(usize, [u8; B]) -> f32) {
        let stored = bytes.as_chunks::<B>().0;
        if self.channels == 4 {
            for (texel, &[r, g, b, a]) in texels.iter_mut().zip(stored.as_chunks().0) {
                let (r, b) = if self.blue_first { (b, r) } else { (r, b) };
                *texel = Vec4::new(value(0, r), value(1, g), value(2, b), value(3, a));
            }
        } else {
            for (texel, stored) in texels.iter_mut().zip(stored.chunks_exact(self.channels)) {
                *texel = Vec4::new(value(0, stored[0]), stored.get(1).map_or(0.0, |&g| value(1, g)), 0.0, 1.0);
            }
        }
    }

    /// Values that the format cannot hold are clamped.
    pub fn write(self, texels: &[Vec4], bytes: &mut [u8]) {
        let unorm8 = |value: f32| [(value * 255.0 + 0.5) as u8];
        let snorm = |value: f32, one: f32| (value.clamp(-1.0, 1.0) * one).round();
        match self.channel {
            Channel::Unorm8 => self.write_with(texels, bytes, |_, value| unorm8(value)),
            Channel::Srgb8 => {
                let table = &TO_SRGB[..];
                let step = |light: f32| ((light * LINEAR_STEPS as f32 + 0.5) as usize).min(LINEAR_STEPS);
                self.write_with(texels, bytes, |at, value| if at < 3 { [table[step(value)]] } else { unorm8(value) });
            }
            Channel::Snorm8 => self.write_with(texels, bytes, |_, value| (snorm(value, 127.0) as i8).to_le_bytes()),
            Channel::Unorm16 => self.write_with(texels, bytes, |_, it| ((it * 65535.0 + 0.5) as u16).to_le_bytes()),
            Channel::Snorm16 => self.write_with(texels, bytes, |_, it| (snorm(it, 32767.0) as i16).to_le_bytes()),
            Channel::Float16 => {
                let largest = f16::MAX.to_f32();
                self.write_with(texels, bytes, |_, it| f16::from_f32(it.clamp(-largest, largest)).to_le_bytes());
            }
            Channel::Float32 => self.write_with(texels, bytes, |_, value| value.to_le_bytes()),
            Channel::Uint8 => self.write_with(texels, bytes, |_, value| [value as u8]),
            Channel::Uint16 => self.write_with(texels, bytes, |_, value| (value as u16).to_le_bytes()),
            Channel::Uint32 => self.write_with(texels, bytes, |_, value| (value as u32).to_le_bytes()),
            Channel::Rgb10a2 | Channel::Rg11b10 | Channel::Rgb9e5 => {
                for (word, &texel) in bytes.as_chunks_mut().0.iter_mut().zip(texels) {
                    *word = self.channel.pack(texel).to_le_bytes();
                }
            }
        }
    }

    #[inline]
    fn write_with<const B: usize>(self, texels: &[Vec4], bytes: &mut [u8], stored: impl Fn(usize, f32) -> [u8; B]) {
        let places = bytes.as_chunks_mut::<B>().0;
        if self.channels == 4 {
            for (texel, place) in texels.iter().zip(places.as_chunks_mut().0) {
                let (r, b) = if self.blue_first { (texel.z, texel.x) } else { (texel.x, texel.z) };
                *place = [stored(0, r), stored(1, texel.y), stored(2, b), stored(3, texel.w)];
            }
        } else {
            for (texel, place) in texels.iter().zip(places.chunks_exact_mut(self.channels)) {
                for (at, place) in place.iter_mut().enumerate() {
                    *place = stored(at, texel[at]);
                }
            }
        }
    }
}

/// Converts texels to another format, each after `change`.
pub fn convert([from, to]: [Codec; 2], source: &[u8], change: impl Fn(Vec4) -> Vec4) -> Vec<u8> {
    let mut target = vec![0; source.len() / from.texel_bytes() * to.texel_bytes()];
    convert_into([from, to], source, &mut target, change);
    target
}

/// Changes each texel where it is.
pub fn change(codec: Codec, bytes: &mut [u8], change: impl Fn(Vec4) -> Vec4) {
    let mut texels = [Vec4::ZERO; RUN];
    for run in bytes.chunks_mut(RUN * codec.texel_bytes()) {
        codec.read(run, &mut texels);
        codec.write(&texels.map(&change), run);
    }
}

/// A texel with straight alpha, for one whose colour is multiplied by it.
#[cfg(any(feature = "ktx2", feature = "dds", feature = "_other-images"))]
pub fn unmultiplied(texel: Vec4) -> Vec4 {
    if texel.w > 0.0 { (texel / texel.w).with_w(texel.w) } else { texel }
}

pub async fn convert_in_bands([from, to]: [Codec; 2], mut source: Vec<u8>, premultiply: bool) -> Vec<u8> {
    let rows = source.len() / from.texel_bytes();
    let paint = move |source: &[u8], band: Band, target: &mut [u8]| {
        let source = &source[band.rows.start * from.texel_bytes()..band.rows.end * from.texel_bytes()];
        match premultiply {
            true => convert_into([from, to], source, target, |it| it.with_w(1.0) * it.w),
            false => convert_into([from, to], source, target, |it| it),
        }
    };
    bands::make(Sheet { row_bytes: to.texel_bytes(), rows, layers: 1, rows_together: RUN }, &mut source, paint).await
}

fn convert_into([from, to]: [Codec; 2], source: &[u8], target: &mut [u8], change: impl Fn(Vec4) -> Vec4) {
    let mut texels = [Vec4::ZERO; RUN];
    for (source, target) in source.chunks(RUN * from.texel_bytes()).zip(target.chunks_mut(RUN * to.texel_bytes())) {
        from.read(source, &mut texels);
        for texel in texels.iter_mut() {
            *texel = change(*texel);
        }
        to.write(&texels, target);
    }
}
