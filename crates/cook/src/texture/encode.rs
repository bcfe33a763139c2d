//! Compresses levels into blocks. Each band of rows is encoded by itself, so the threads make no difference.

use ctt_astcenc as astc;
use ctt_intel_texture_compressor as intel;
use parking_lot::Mutex;
use resident_core::error::{Error, Result};
use resident_formats::compat::Format as _;
use resident_runtime::wgpu::{AstcChannel, Extent3d, TextureFormat as T};

use crate::pool::WorkerPool;

const BAND_TEXELS: u32 = 1 << 16;

/// The format that `encode` takes for a compressed one.
pub(super) fn input_of(format: T) -> T {
    match format {
        T::Bc6hRgbUfloat => T::Rgba16Float,
        _ if format.in_srgb() => T::Rgba8UnormSrgb,
        _ => T::Rgba8Unorm,
    }
}

/// Whole blocks of one layer, with the last column and row repeated to fill them.
struct Band {
    texels: Vec<u8>,
    width: u32,
    height: u32,
}

impl Band {
    fn channels<const N: usize>(&self, order: [usize; N]) -> Vec<u8> {
        self.texels.as_chunks::<4>().0.iter().flat_map(|texel| order.map(|at| texel[at])).collect()
    }

    fn by_blocks(&self) -> Vec<u8> {
        let pitch = self.width as usize * 4;
        let mut blocks = Vec::with_capacity(self.texels.len());
        for rows in self.texels.chunks(4 * pitch) {
            for x in (0..pitch).step_by(16) {
                for row in rows.chunks(pitch) {
                    blocks.extend(&row[x..x + 16]);
                }
            }
        }
        blocks
    }
}

pub(super) struct Encoder<'a> {
    pub format: T,
    pool: &'a WorkerPool,
    /// These take milliseconds to set up.
    contexts: Mutex<Vec<astc::Context>>,
}

impl<'a> Encoder<'a> {
    pub fn new(format: T, pool: &'a WorkerPool) -> Self {
        Self { format, pool, contexts: Mutex::default() }
    }

    /// One level, in the format's [input](input_of).
    pub fn encode(&self, size: Extent3d, texels: &[u8]) -> Result<Vec<u8>> {
        let padded = size.physical_size(self.format);
        let block_height = self.format.block_dimensions().1;
        let texel_bytes = input_of(self.format).block_copy_size(None).unwrap_or(4) as usize;
        let pitch = size.width as usize * texel_bytes;
        let rows = (BAND_TEXELS / padded.width + 1).next_multiple_of(block_height);
        let bands: Vec<_> =
            texels.chunks(pitch * size.height as usize).flat_map(|it| it.chunks(pitch * rows as usize)).collect();
        let encode = |own: &&[u8]| {
            let width = padded.width;
            let height = ((own.len() / pitch) as u32).next_multiple_of(block_height);
            let mut texels = Vec::with_capacity((width * height) as usize * texel_bytes);
            for row in own.chunks(pitch).chain(std::iter::repeat(&own[own.len() - pitch..])).take(height as usize) {
                texels.extend(row);
                for _ in size.width..width {
                    texels.extend(&row[pitch - texel_bytes..]);
                }
            }
            self.band(Band { texels, width, height })
        };
        Ok(self.pool.map(&bands, encode).into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn band(&self, band: Band) -> Result<Vec<u8>> {
        use ctt_etcpak::{Surface, eac_r, eac_rg, etc2_rgb, etc2_rgba};
        let Band { width, height, .. } = band;
        let etc = |encode: fn(&Surface) -> Vec<u8>| encode(&Surface::new(&band.channels([2, 1, 0, 3]), width, height));
        Ok(match self.format.remove_srgb_suffix() {
            T::Bc1RgbaUnorm => {
                intel::bc1::compress_blocks(&intel::Surface::new(&band.texels, width, height, 4 * width))
            }
            T::Bc4RUnorm => {
                intel::bc4::compress_blocks(&intel::Surface::new(&band.channels([0]), width, height, width))
            }
            T::Bc5RgUnorm => {
                intel::bc5::compress_blocks(&intel::Surface::new(&band.channels([0, 1]), width, height, 2 * width))
            }
            T::Bc6hRgbUfloat => {
                let surface = intel::Surface::new(&band.texels, width, height, 8 * width);
                intel::bc6h::compress_blocks(&intel::bc6h::basic_settings(), &surface)
            }
            T::Bc7RgbaUnorm => ctt_bc7f::compress_blocks(
                &band.by_blocks(),
                ctt_bc7f::bindings::cPackBC7FlagDefaultPartiallyAnalytical as _,
            ),
            T::Etc2Rgb8Unorm => etc(|surface| etc2_rgb::compress_blocks(surface, false)),
            T::Etc2Rgba8Unorm => etc(|surface| etc2_rgba::compress_blocks(surface, false)),
            T::EacR11Unorm => etc(eac_r::compress_blocks),
            T::EacRg11Unorm => etc(eac_rg::compress_blocks),
            _ => self.astc(band).map_err(|error| Error::invalid(format!("the ASTC encoder failed: {error}")))?,
        })
    }

    fn astc(&self, Band { mut texels, width, height }: Band) -> Result<Vec<u8>, astc::Error> {
        let known = self.contexts.lock().pop();
        let (block_width, block_height) = self.format.block_dimensions();
        let mut context = known.map_or_else(
            || {
                let is_srgb = matches!(self.format, T::Astc { channel: AstcChannel::UnormSrgb, .. });
                let profile = if is_srgb { astc::Profile::LdrSrgb } else { astc::Profile::Ldr };
                let config =
                    astc::config_init(profile, block_width, block_height, 1, astc::Preset::Fast, astc::Flags::empty());
                astc::Context::new(&config?)
            },
            Ok,
        )?;
        let mut blocks = vec![0; (width / block_width * (height / block_height)) as usize * 16];
        let mut slices = [texels.as_mut_ptr().cast()];
        let data_type = astc::bindings::astcenc_type_ASTCENC_TYPE_U8;
        let data = slices.as_mut_ptr();
        let mut image = astc::bindings::astcenc_image { dim_x: width, dim_y: height, dim_z: 1, data_type, data };
        context.compress(&mut image, astc::Swizzle::IDENTITY, &mut blocks)?;
        context.compress_reset()?;
        self.contexts.lock().push(context);
        Ok(blocks)
    }
}
