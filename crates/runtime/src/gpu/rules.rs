//! What differs between back ends and drivers: what things are charged, and how they can be copied.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use resident_core::budget::{Padding, Rounding};
use resident_core::units::{Bytes, MipLevel};
use resident_core::{ChainShape, Metric};
use resident_driver::{Driver, Footprint};
use resident_formats::assets::TextureInfo;
use wgpu::{Backend, TextureFormat};

use super::padding;

/// The driver's answers are forgotten when there are this many.
const MOST_ANSWERS: usize = 4096;

/// The tail starts at the first level that is no larger than this on either side.
pub const TAIL_SIDE: u32 = 64;

/// Two compressed channels are a normal map, whose tail would take twice the memory of a colour map's, and shows least from afar.
fn tail_side(format: TextureFormat) -> u32 {
    use TextureFormat as T;
    let has_two_channels = matches!(format, T::Bc5RgUnorm | T::Bc5RgSnorm | T::EacRg11Unorm | T::EacRg11Snorm);
    TAIL_SIDE >> u32::from(has_two_channels)
}

/// A gap is charged in full, unless that is out of all proportion. Where every texture lies on 64 KiB, only a rare one behind a buffer
/// has a gap, and to charge each tail for it would double them.
fn charged_gap(footprint: Footprint) -> u64 {
    footprint.gap.min((footprint.size / 16).max(4 << 10))
}

/// All of a descriptor that bears on its size. The last is whether it has other view formats.
type Question = (wgpu::Extent3d, u32, u32, wgpu::TextureDimension, TextureFormat, wgpu::TextureUsages, bool);

/// A driver, and what it has answered.
#[derive(Debug)]
struct Answers {
    driver: Driver,
    textures: Mutex<HashMap<Question, Option<u64>>>,
    buffers: Option<Rounding>,
}

impl Answers {
    fn new(driver: Driver) -> Self {
        let buffers = driver.smallest_buffer().map(|it| Rounding {
            extra: padding::APPENDED + charged_gap(it),
            granule: it.size.next_power_of_two().max(1 << 10),
        });
        Self { driver, textures: Mutex::default(), buffers }
    }

    fn texture(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Option<u64> {
        let wgpu::TextureDescriptor { size, mip_level_count, sample_count, dimension, format, usage, .. } = *descriptor;
        let question =
            (size, mip_level_count, sample_count, dimension, format, usage, !descriptor.view_formats.is_empty());
        if let Some(&answer) = self.textures.lock().get(&question) {
            return answer;
        }
        let answer = self.driver.texture(descriptor).map(|it| it.size + charged_gap(it));
        let mut textures = self.textures.lock();
        if textures.len() >= MOST_ANSWERS {
            textures.clear();
        }
        textures.insert(question, answer);
        answer
    }
}

/// Those of one device, or of a kind of driver.
#[derive(Clone, Debug)]
pub struct Rules {
    backend: Backend,
    answers: Option<Arc<Answers>>,
    /// For what the driver does not answer.
    guess: Padding,
    /// The host plans for another machine, so nothing is charged less than this gives.
    least: Option<Padding>,
}

#[doc(hidden)]
impl Rules {
    /// For work without a device.
    #[cfg(feature = "pack")]
    pub fn with_padding(padding: Padding) -> Self {
        Self { backend: Backend::Vulkan, answers: None, guess: padding, least: None }
    }

    pub(crate) fn of(device: &wgpu::Device, least: Option<Padding>) -> Self {
        let adapter = device.adapter_info();
        let answers = Driver::of(device).map(|driver| Arc::new(Answers::new(driver)));
        Self { backend: adapter.backend, answers, guess: padding::guess(&adapter), least }
    }

    /// GL copies through a framebuffer, one layer of it. For what cannot be drawn to, that gives a blank texture, and no error.
    fn can_copy(&self, info: &TextureInfo) -> bool {
        let is_plain = info.format.remove_srgb_suffix() == TextureFormat::Rgba8Unorm;
        self.backend != Backend::Gl || (is_plain && info.dimension == wgpu::TextureViewDimension::D2)
    }

    /// It does the same for compressed rows with padding.
    pub(super) fn can_stage(&self, format: TextureFormat, row_bytes: u32) -> bool {
        self.backend != Backend::Gl
            || !format.is_compressed()
            || row_bytes.is_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
    }

    /// The charge for the levels from `top` on.
    pub fn charge(&self, info: &TextureInfo, top: MipLevel) -> Bytes {
        self.charge_for(&super::textures::descriptor(None, info, top))
    }

    /// What any texture is charged.
    pub fn charge_for(&self, descriptor: &wgpu::TextureDescriptor<'_>) -> Bytes {
        let asked = self.answers.as_ref().and_then(|answers| answers.texture(descriptor));
        let own = asked.unwrap_or_else(|| padding::texture(self.guess, descriptor));
        Bytes::new(own.max(self.least.map_or(0, |least| padding::texture(least, descriptor))))
    }

    pub fn buffers(&self) -> Rounding {
        let asked = self.answers.as_ref().and_then(|answers| answers.buffers);
        let own = asked.unwrap_or_else(|| padding::of_buffers(self.guess));
        let least = self.least.map_or(own, padding::of_buffers);
        Rounding { extra: own.extra.max(least.extra), granule: own.granule.max(least.granule) }
    }

    /// `decoded` is the format of the versions that start at a level which is no whole number of blocks, if there may be any.
    pub fn shape(&self, info: &TextureInfo, decoded: Option<TextureFormat>) -> ChainShape {
        let mut charges = vec![None; info.mips as usize];
        let mut tail = MipLevel::FINEST;
        let mut copies = self.can_copy(info);
        for top in (0..info.mips).map(MipLevel::new) {
            let size = info.level_size(tail.get());
            let has_tail = size.width.max(size.height) <= tail_side(info.format);
            // It is of no use unless it takes clearly less than a finer one.
            let saves_memory = |plain: &TextureInfo| {
                let finer = info.with_format(info.format_from(tail, decoded));
                let bytes = |info: &TextureInfo, top: MipLevel| info.packed_bytes(top.get()..info.mips);
                4 * bytes(plain, top) <= 3 * bytes(&finer, tail) && self.charge(plain, top) <= self.charge(&finer, tail)
            };
            let version = match decoded.map(|format| info.with_format(format)) {
                _ if info.can_start_at(top) => *info,
                Some(plain) if !has_tail && saves_memory(&plain) => plain,
                _ => continue,
            };
            charges[top.index()] = Some(self.charge(&version, top));
            copies &= version.format == info.format;
            if !has_tail {
                tail = top;
            }
        }
        let metric = Metric::Texels {
            side_log2: (info.size.width as f32 * info.size.height as f32).log2() / 2.0,
            octave: info.size.width.max(info.size.height).ilog2(),
        };
        let mut shape = ChainShape { metric, weight: 1.0, charges, tail, copies };
        shape.fill_tail();
        shape
    }
}
