//! Basis Universal in KTX2. The transcoder takes whole files, so each level is handed to it as a file of its own.

pub mod file;

use ::ktx2::{Header, Index, LevelIndex};
use basisu::{DecodeFlags, TargetFormat, Transcoder};
use resident_core::error::{Error, Result};
use wgpu::{AstcBlock, AstcChannel, TextureFormat};

use super::ktx2::{Arrangement, Ktx2, MODEL, SRGB, TRANSFER};
use super::unpack::{Unpacker, compose};

/// The colour models of the data format descriptor.
const ETC1S: u8 = 163;
const UASTC: u8 = 166;
const HDR_MODELS: [u8; 2] = [167, 168];
const XUASTC: u8 = 169;

/// ETC1S's global data has a header of this size, and then as much for each image.
const ETC1S_RECORD: usize = 20;

pub struct Basis {
    file: Ktx2,
    descriptor: Vec<u8>,
    global: Vec<u8>,
    target: TargetFormat,
    /// What follows the transcoding.
    pub unpacker: Unpacker,
}

impl Basis {
    /// `keeps` says whether the GPU would get the texture in a format.
    pub fn new(
        file: Ktx2,
        [mut descriptor, global]: [Vec<u8>; 2],
        arrangement: &Arrangement,
        keeps: impl Fn(TextureFormat) -> bool,
    ) -> Result<Self> {
        use TargetFormat as To;
        use TextureFormat as T;
        let model =
            descriptor.get(MODEL).copied().filter(|it| [ETC1S, UASTC, XUASTC].contains(it) || HDR_MODELS.contains(it));
        let model =
            model.ok_or_else(|| Error::unsupported("it has no format of Vulkan's, and is not Basis Universal"))?;
        if model == UASTC || model == HDR_MODELS[0] {
            file.check_lengths(|size| Unpacker::new(T::Bc7RgbaUnorm).stored_bytes(size))?;
        } else if file.is_deflated() {
            return Err(Error::invalid("its supercompression does not suit its kind of Basis Universal"));
        }
        // The transcoder knows only linear (1) and sRGB (2), though any transfer function is allowed.
        if let Some(transfer) = descriptor.get_mut(TRANSFER).filter(|it| **it != SRGB) {
            *transfer = 1;
        }
        let channels: Vec<_> = descriptor.iter().skip(31).step_by(16).map(|sample| sample & 15).collect();
        // Two channels may be stored as grey and alpha.
        let (is_opaque, stored) = match (model, &channels[..]) {
            (ETC1S, [3, 4]) | (UASTC, [5]) => (false, *b"ra01"),
            (ETC1S, [_]) | (UASTC, [0 | 4 | 6]) => (true, *b"rgba"),
            _ => (false, *b"rgba"),
        };
        let swizzle = compose(stored, arrangement.swizzle.unwrap_or(*b"rgba"));
        let astc = (To::Astc4x4Rgba, T::Astc { block: AstcBlock::B4x4, channel: AstcChannel::Unorm });
        let etc2 = if is_opaque { (To::Etc1Rgb, T::Etc2Rgb8Unorm) } else { (To::Etc2Rgba, T::Etc2Rgba8Unorm) };
        let bc7 = (To::Bc7Rgba, T::Bc7RgbaUnorm);
        let is_hdr = HDR_MODELS.contains(&model);
        let older_bc = if is_opaque { (To::Bc1Rgb, T::Bc1RgbaUnorm) } else { (To::Bc3Rgba, T::Bc3RgbaUnorm) };
        // Best first. ETC1S is a subset of ETC2, and UASTC of ASTC.
        let candidates = match &swizzle {
            _ if arrangement.flips != [false; 3] => Vec::new(),
            b"ra01" => vec![(To::Bc5Rg, T::Bc5RgUnorm), (To::EacRg11, T::EacRg11Unorm)],
            b"rgba" | b"rgb1" if is_hdr => vec![(To::Bc6h, T::Bc6hRgbUfloat)],
            _ if swizzle != *b"rgba" && !(is_opaque && swizzle == *b"rgb1") => Vec::new(),
            _ if model == ETC1S => vec![etc2, bc7, astc, older_bc],
            _ if model == UASTC => vec![astc, bc7, etc2, older_bc],
            _ => vec![bc7, etc2, older_bc],
        };
        let coloured = |format: T| if arrangement.is_srgb { format.add_srgb_suffix() } else { format };
        let (target, unpacker) = match candidates.into_iter().find(|&(_, format)| keeps(coloured(format))) {
            Some((target, format)) => (target, Unpacker::new(coloured(format))),
            None => {
                let (target, format) =
                    if is_hdr { (To::RgbaHalf, T::Rgba16Float) } else { (To::Rgba32, T::Rgba8Unorm) };
                let mut unpacker = Unpacker::new(coloured(format)).then(swizzle);
                unpacker.flips = arrangement.flips;
                (target, unpacker)
            }
        };
        Ok(Self { file, descriptor, global, target, unpacker })
    }

    /// What [`transcode`](Self::transcode) takes besides its result, for level 0.
    pub fn scratch_bytes(&self) -> u64 {
        3 * Unpacker::new(TextureFormat::Bc7RgbaUnorm).stored_bytes(self.file.size)
            + 2 * self.unpacker.scratch_bytes(self.file.size)
    }

    pub fn transcode(&self, level: u32, stored: &[u8]) -> Result<Vec<u8>> {
        let damaged = |cause: &str| Error::invalid(format!("the Basis Universal data of level {level} {cause}"));
        let failed = |error| match error {
            basisu::Error::VideoRequiresState => Error::unsupported("it is a Basis Universal video"),
            basisu::Error::Truncated => damaged("is cut short"),
            _ => damaged("is damaged, or of a rare kind"),
        };
        if self.descriptor[MODEL] == HDR_MODELS[1] && !self.streams_have_size(level, stored) {
            return Err(damaged("has another size than the header says"));
        }
        let file = self
            .file_of(level, &self.file.inflate(level, stored)?)
            .ok_or_else(|| damaged("is not in the global data"))?;
        let transcoder = Transcoder::new(&file).map_err(failed)?;
        let size = self.file.level_size(level);
        let mut texels = Vec::new();
        for image in 0..size.depth_or_array_layers {
            texels.extend(transcoder.transcode_image(0, image, 0, self.target, DecodeFlags::NONE).map_err(failed)?);
        }
        if texels.len() as u64 != self.unpacker.stored_bytes(size) {
            return Err(damaged("has another size than the header says"));
        }
        Ok(self.unpacker.unpack(size, texels))
    }

    /// Each image of UASTC HDR 6x6 states its size again, and the transcoder allocates for that.
    fn streams_have_size(&self, level: u32, stored: &[u8]) -> bool {
        let size = self.file.level_size(level);
        let records = self.global_of(level).unwrap_or_default();
        let expected = [size.width, size.height].map(|side| (side as u16).to_le_bytes()).concat();
        let stated = |record: &[u8]| stored.get(u32::from_le_bytes(*record.first_chunk()?) as usize..)?.get(2..6);
        let mut records = records.chunks((records.len() / size.depth_or_array_layers as usize).max(1));
        records.all(|record| stated(record) == Some(&expected))
    }

    /// The global data with only the records of one level's images.
    fn global_of(&self, level: u32) -> Option<Vec<u8>> {
        let images =
            |levels: u32| (0..levels).map(|it| self.file.level_size(it).depth_or_array_layers as usize).sum::<usize>();
        let all = images(self.file.levels.len() as u32);
        let (header, record) =
            if self.descriptor[MODEL] == ETC1S { (ETC1S_RECORD, ETC1S_RECORD) } else { (0, self.global.len() / all) };
        let records =
            |range: std::ops::Range<usize>| self.global.get(header + range.start * record..header + range.end * record);
        Some(
            [
                self.global.get(..header)?,
                records(images(level)..images(level + 1))?,
                self.global.get(header + all * record..)?,
            ]
            .concat(),
        )
    }

    /// A file with one level, in which faces and slices are layers.
    fn file_of(&self, level: u32, data: &[u8]) -> Option<Vec<u8>> {
        let size = self.file.level_size(level);
        let global = self.global_of(level)?;
        let dfd_byte_offset = (Header::LENGTH + LevelIndex::LENGTH) as u32;
        let sgd_byte_offset = u64::from(dfd_byte_offset) + self.descriptor.len() as u64;
        let header = Header {
            pixel_width: size.width,
            pixel_height: size.height,
            pixel_depth: 0,
            layer_count: size.depth_or_array_layers,
            face_count: 1,
            level_count: 1,
            supercompression_scheme: self.file.header.supercompression_scheme.filter(|_| !self.file.is_deflated()),
            index: Index {
                dfd_byte_offset,
                dfd_byte_length: self.descriptor.len() as u32,
                kvd_byte_offset: 0,
                kvd_byte_length: 0,
                sgd_byte_offset,
                sgd_byte_length: global.len() as u64,
            },
            ..self.file.header
        };
        let byte_offset = sgd_byte_offset + global.len() as u64;
        let byte_length = data.len() as u64;
        let uncompressed_byte_length = if header.supercompression_scheme.is_some() { 0 } else { byte_length };
        let index = LevelIndex { byte_offset, byte_length, uncompressed_byte_length };
        Some([&header.as_bytes()[..], &index.as_bytes(), &self.descriptor, &global, data].concat())
    }
}
