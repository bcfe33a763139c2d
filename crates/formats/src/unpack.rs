//! Turns texels as containers store them into texels that wgpu has: with four channels in order, from the top left.

use wgpu::{Extent3d, TextureFormat};

use super::blocks;
use super::texels::{self, Codec};
use crate::assets::ColorSpace;

/// The formats with one, two and four channels of one type, and the bytes of 1 in that type.
type Family = ([TextureFormat; 3], &'static [u8]);

const FAMILIES: [Family; 12] = {
    use TextureFormat as T;
    [
        ([T::R8Unorm, T::Rg8Unorm, T::Rgba8Unorm], &[255]),
        ([T::R8Snorm, T::Rg8Snorm, T::Rgba8Snorm], &[127]),
        ([T::R8Uint, T::Rg8Uint, T::Rgba8Uint], &[1]),
        ([T::R8Sint, T::Rg8Sint, T::Rgba8Sint], &[1]),
        ([T::R16Unorm, T::Rg16Unorm, T::Rgba16Unorm], &[255, 255]),
        ([T::R16Snorm, T::Rg16Snorm, T::Rgba16Snorm], &[255, 127]),
        ([T::R16Uint, T::Rg16Uint, T::Rgba16Uint], &[1, 0]),
        ([T::R16Sint, T::Rg16Sint, T::Rgba16Sint], &[1, 0]),
        ([T::R16Float, T::Rg16Float, T::Rgba16Float], &[0, 0x3C]),
        ([T::R32Uint, T::Rg32Uint, T::Rgba32Uint], &[1, 0, 0, 0]),
        ([T::R32Sint, T::Rg32Sint, T::Rgba32Sint], &[1, 0, 0, 0]),
        ([T::R32Float, T::Rg32Float, T::Rgba32Float], &[0, 0, 0x80, 0x3F]),
    ]
};

fn family(format: TextureFormat) -> Option<Family> {
    FAMILIES.into_iter().find(|(formats, _)| formats.contains(&format.remove_srgb_suffix()))
}

/// Each letter is one of `rgba01`, and says what that channel gets.
pub type Swizzle = [u8; 4];

#[derive(Clone, Copy, Debug)]
pub struct Unpacker {
    /// As it is stored, or the nearest that wgpu has.
    format: TextureFormat,
    /// How many of its channels are stored.
    channels: usize,
    /// For texels of 16 bits, where each channel starts and how many bits it has.
    fields: Option<[(u8, u8); 4]>,
    swizzle: Swizzle,
    /// Along x, y and z.
    pub flips: [bool; 3],
    /// It is BC1 whose black texels are opaque. wgpu has only that in which they are transparent.
    pub is_opaque_bc1: bool,
    /// Its values are sRGB's, which only 8-bit RGBA can be.
    narrows: bool,
    /// What its colours were multiplied by alpha as, if that is to be undone.
    pub unmultiplies: Option<ColorSpace>,
}

impl Unpacker {
    pub fn new(format: TextureFormat) -> Self {
        Self {
            format,
            channels: format.components().into(),
            fields: None,
            swizzle: *b"rgba",
            flips: [false; 3],
            is_opaque_bc1: false,
            narrows: false,
            unmultiplies: None,
        }
    }

    /// For a file that says that its values are sRGB. `may_narrow` allows 8-bit RGBA for a format that has no sRGB form.
    #[cfg(feature = "ktx2")]
    pub fn in_srgb(self, may_narrow: bool) -> Self {
        let format = self.format.add_srgb_suffix();
        let has_no_form = format == format.remove_srgb_suffix() && Codec::of(format).is_some_and(Codec::is_unorm);
        Self { format, narrows: has_no_form && may_narrow, ..self }
    }

    /// Gives alpha 1 to every texel. Blocks are decoded for that.
    pub fn made_opaque(self) -> Self {
        Self { swizzle: compose(*b"rgb1", self.swizzle), ..self }
    }

    /// Only the first `channels` of a format with four are stored.
    pub fn partial(format: TextureFormat, channels: usize) -> Self {
        Self { channels, ..Self::new(format) }
    }

    pub fn packed(fields: [(u8, u8); 4]) -> Self {
        Self { fields: Some(fields), ..Self::new(TextureFormat::Rgba8Unorm) }
    }

    /// Applies `swizzle` after any that it has.
    pub fn then(self, swizzle: Swizzle) -> Self {
        Self { swizzle: compose(self.swizzle, swizzle), ..self }
    }

    fn is_partial(&self) -> bool {
        self.channels < self.format.components().into()
    }

    /// The swizzle, with constants for the channels that are not stored.
    fn sources(&self) -> Swizzle {
        compose(self.own_order(), self.swizzle)
    }

    fn own_order(&self) -> Swizzle {
        std::array::from_fn(|at| if at < self.channels { b"rgba"[at] } else { b"0001"[at] })
    }

    fn rearranges(&self) -> bool {
        self.is_partial() || self.sources() != self.own_order()
    }

    /// Whether the stored bytes are those of [`result`](Self::result) already.
    pub fn changes_nothing(&self) -> bool {
        !self.rearranges()
            && self.fields.is_none()
            && self.flips == [false; 3]
            && !self.narrows
            && self.unmultiplies.is_none()
    }

    /// Whether it is compressed, and must be decoded to be rearranged.
    pub fn decodes_blocks(&self) -> bool {
        self.format.is_compressed() && !self.changes_nothing()
    }

    fn plain(&self) -> Option<TextureFormat> {
        if self.decodes_blocks() { blocks::decoded_format(self.format) } else { Some(self.format) }
    }

    /// A format of a family that holds the values of `plain`.
    fn regular(plain: TextureFormat) -> TextureFormat {
        match plain {
            _ if family(plain).is_some() => plain,
            TextureFormat::Bgra8Unorm => TextureFormat::Rgba8Unorm,
            TextureFormat::Bgra8UnormSrgb => TextureFormat::Rgba8UnormSrgb,
            _ => TextureFormat::Rgba16Float,
        }
    }

    /// The format that [`unpack`](Self::unpack) gives, if it can.
    pub fn result(&self) -> Option<TextureFormat> {
        self.rearranged().map(|format| if self.narrows { TextureFormat::Rgba8UnormSrgb } else { format })
    }

    fn rearranged(&self) -> Option<TextureFormat> {
        let plain = self.plain()?;
        if !self.rearranges() {
            return Some(plain);
        }
        let regular =
            Some(Self::regular(plain)).filter(|&regular| regular == plain || Codec::pair(plain, regular).is_some())?;
        Some(if regular.components() == 4 { regular } else { family(regular)?.0[2] })
    }

    pub fn stored_bytes(&self, size: Extent3d) -> u64 {
        let (width, height) = self.format.block_dimensions();
        let block = match u64::from(self.format.block_copy_size(None).unwrap_or(0)) {
            _ if self.fields.is_some() => 2,
            whole if self.is_partial() => whole / 4 * self.channels as u64,
            whole => whole,
        };
        block
            * u64::from(size.width.div_ceil(width))
            * u64::from(size.height.div_ceil(height))
            * u64::from(size.depth_or_array_layers)
    }

    /// What [`unpack`](Self::unpack) takes at most, its input included and its result not.
    pub fn scratch_bytes(&self, size: Extent3d) -> u64 {
        let texels = u64::from(size.width) * u64::from(size.height) * u64::from(size.depth_or_array_layers);
        self.stored_bytes(size) + if self.narrows || (self.rearranges() && !self.is_partial()) { 8 * texels } else { 0 }
    }

    /// `bytes` are the [`stored_bytes`](Self::stored_bytes) of a level.
    pub fn unpack(&self, size: Extent3d, mut bytes: Vec<u8>) -> Vec<u8> {
        let plain = self.plain().expect("it has a result");
        if self.decodes_blocks() {
            bytes = blocks::decode(self.format, size, &bytes);
        }
        if let Some(fields) = self.fields {
            let channel = |word: u32, (shift, bits): (u8, u8)| match (1 << bits) - 1 {
                0 => u8::MAX,
                most => (((word >> shift & most) * 255 + most / 2) / most) as u8,
            };
            let words = bytes.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word).into());
            bytes = words.flat_map(|word| fields.map(|field| channel(word, field))).collect();
        }
        if self.rearranges() {
            let regular = Self::regular(plain);
            if let Some(codecs) = Codec::pair(plain, regular).filter(|_| regular != plain) {
                bytes = texels::convert(codecs, &bytes, |texel| texel);
            }
            let channels = if self.is_partial() { self.channels } else { regular.components().into() };
            bytes = swizzled(&bytes, channels, self.sources(), family(regular).expect("it is regular").1);
        }
        let rearranged = self.rearranged().expect("it has a result");
        if let Some(codecs) = Codec::pair(rearranged, TextureFormat::Rgba8Unorm).filter(|_| self.narrows) {
            bytes = texels::convert(codecs, &bytes, |texel| texel);
        }
        if let Some((space, format)) = self.unmultiplies.zip(self.result()) {
            let format = if space == ColorSpace::Srgb { format } else { format.remove_srgb_suffix() };
            if let Some(codec) = Codec::of(format).filter(|codec| !codec.is_integer()) {
                texels::change(codec, &mut bytes, texels::unmultiplied);
            }
        }
        let texel = self.result().and_then(|format| format.block_copy_size(None)).unwrap_or(1) as usize;
        let runs =
            [texel, texel * size.width as usize, texel * size.width as usize * size.height as usize, bytes.len()];
        for axis in (0..3).filter(|&axis| self.flips[axis]) {
            for outer in bytes.chunks_mut(runs[axis + 1]) {
                outer.reverse();
                outer.chunks_mut(runs[axis]).for_each(<[u8]>::reverse);
            }
        }
        bytes
    }
}

/// `second` after `first`.
pub fn compose(first: Swizzle, second: Swizzle) -> Swizzle {
    second.map(|letter| b"rgba".iter().position(|&it| it == letter).map_or(letter, |at| first[at]))
}

fn swizzled(bytes: &[u8], channels: usize, sources: Swizzle, one: &[u8]) -> Vec<u8> {
    let width = one.len();
    let places = sources.map(|letter| b"rgba".iter().position(|&it| it == letter));
    let mut texels = vec![0; bytes.len() / channels * 4];
    for (texel, stored) in texels.chunks_exact_mut(4 * width).zip(bytes.chunks_exact(channels * width)) {
        for ((channel, place), letter) in texel.chunks_exact_mut(width).zip(places).zip(sources) {
            match place {
                Some(at) => channel.copy_from_slice(&stored[at * width..][..width]),
                None if letter == b'1' => channel.copy_from_slice(one),
                None => {}
            }
        }
    }
    texels
}
