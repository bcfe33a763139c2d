//! Writes texture files.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, RgbaImage};

/// Vulkan's numbers for formats.
pub const RGBA8: u32 = 37;
pub const BC1: u32 = 133;
pub const BC7: u32 = 145;

pub fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

pub fn png(side: u32, colour: [u8; 4]) -> Vec<u8> {
    encode(RgbaImage::from_pixel(side, side, colour.into()), ImageFormat::Png)
}

pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[derive(Clone, Default)]
pub struct Ktx2 {
    pub format: u32,
    /// Width, height and depth; the last is 0 unless it is a volume.
    pub size: [u32; 3],
    pub layers: u32,
    pub cube: bool,
    pub zstd: bool,
    pub zlib: bool,
    /// The marks of its data format descriptor.
    pub srgb: bool,
    pub premultiplied: bool,
    pub metadata: Vec<(&'static str, &'static str)>,
    pub levels: Vec<Vec<u8>>,
}

impl Ktx2 {
    /// A whole 2D chain of random texels or blocks.
    pub fn noise(format: u32, width: u32, height: u32) -> Self {
        let (block, bytes) = match format {
            RGBA8 => (1, 4),
            BC1 => (4, 8),
            _ => (4, 16),
        };
        let blocks = |side: u32, level: u32| (side >> level).max(1).div_ceil(block) as usize;
        let level = |level| noise(blocks(width, level) * blocks(height, level) * bytes, level.into());
        let levels = (0..=width.max(height).ilog2()).map(level).collect();
        Self { format, size: [width, height, 0], levels, ..Self::default() }
    }

    /// A linear chain in which every texel of a level is `[level, tag, 0, 255]`.
    pub fn numbered(side: u32, tag: u8) -> Self {
        let level = |level: u32| [level as u8, tag, 0, 255].repeat((side as usize >> level).pow(2));
        Self {
            format: RGBA8,
            size: [side, side, 0],
            levels: (0..=side.ilog2()).map(level).collect(),
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let [width, height, depth] = self.size;
        let count = self.levels.len();
        let faces = if self.cube { 6 } else { 1 };
        let scheme = 2 * u32::from(self.zstd) + 3 * u32::from(self.zlib);
        let fields = [self.format, 1, width, height, depth, self.layers, faces, count as u32, scheme];
        let mut file = [b"\xABKTX 20\xBB\r\n\x1A\n", bytemuck::cast_slice::<_, u8>(&fields)].concat();
        file.resize(80 + 24 * count, 0);
        for entry in self.metadata.iter().map(|(key, value)| format!("{key}\0{value}\0")) {
            file.extend((entry.len() as u32).to_le_bytes().iter().chain(entry.as_bytes()));
            file.resize(file.len().next_multiple_of(4), 0);
        }
        let metadata = [80 + 24 * count, file.len() - 80 - 24 * count].map(|number| number as u32);
        file[56..64].copy_from_slice(bytemuck::bytes_of(&metadata));
        if self.srgb || self.premultiplied {
            let place = [file.len() as u32, 28];
            file[48..56].copy_from_slice(bytemuck::bytes_of(&place));
            file.extend([
                28,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                2,
                0,
                24,
                0,
                1,
                1,
                1 + u8::from(self.srgb),
                self.premultiplied.into(),
            ]);
            file.extend([0; 12]);
        }
        for (level, bytes) in self.levels.iter().enumerate().rev() {
            let stored = match scheme {
                2 => zstd::bulk::compress(bytes, 1).unwrap(),
                3 => miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1),
                _ => bytes.clone(),
            };
            file.resize(file.len().next_multiple_of(16), 0);
            let entry = [file.len(), stored.len(), bytes.len()].map(|number| number as u64);
            file[80 + 24 * level..][..24].copy_from_slice(bytemuck::bytes_of(&entry));
            file.extend(stored);
        }
        file
    }
}

impl From<Ktx2> for Vec<u8> {
    fn from(texture: Ktx2) -> Self {
        texture.bytes()
    }
}

/// One level, with the DX10 header. `alpha_mode` is 0 if unknown, then straight, premultiplied, opaque and custom.
pub fn dds(dxgi_format: u32, side: u32, alpha_mode: u32, level: &[u8]) -> Vec<u8> {
    let mut words = [0; 37];
    words[..5].copy_from_slice(&[u32::from_le_bytes(*b"DDS "), 124, 0x1007, side, side]);
    words[19..22].copy_from_slice(&[32, 4, u32::from_le_bytes(*b"DX10")]);
    words[27] = 0x1000;
    words[32..].copy_from_slice(&[dxgi_format, 3, 0, 1, alpha_mode]);
    [bytemuck::cast_slice(&words), level].concat()
}

/// What ImageMagick makes of a PNG file. The last option names the output, such as `tiff:-`.
pub fn convert(png: &[u8], options: &str) -> Vec<u8> {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, png).unwrap();
    let output = std::process::Command::new("convert").arg(input.path()).args(options.split(' ')).output();
    let output = output.expect("scripts/test installs ImageMagick");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
