//! The orientation tag of TIFF and EXIF.

/// What turns the stored rows upright.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    /// Done first.
    transposes: bool,
    /// From left to right, and from top to bottom.
    flips: [bool; 2],
}

impl Orientation {
    /// Any value but 2 to 8 changes nothing.
    pub fn of_tag(value: u16) -> Self {
        let flips = [matches!(value, 2 | 3 | 6 | 7), matches!(value, 3 | 4 | 7 | 8)];
        Self { transposes: (5..=8).contains(&value), flips }
    }

    /// EXIF is a TIFF file. Only this tag is looked at, so that damage to the rest costs nothing.
    #[cfg(feature = "_image")]
    pub fn of_exif(exif: &[u8]) -> Self {
        const TAG: u32 = 0x0112;
        let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
        let number = |at: usize, len: usize| {
            let bytes = exif.get(at..)?.get(..len)?.iter();
            let digit = |sum: u32, &byte: &u8| sum << 8 | u32::from(byte);
            Some(if exif.starts_with(b"II") { bytes.rfold(0, digit) } else { bytes.fold(0, digit) })
        };
        let find = || {
            let directory = number(4, 4)? as usize;
            let mut entries = (0..number(directory, 2)? as usize).map(|index| directory + 2 + 12 * index);
            number(entries.find(|&entry| number(entry, 2) == Some(TAG))? + 8, 2)
        };
        Self::of_tag(find().unwrap_or(1) as u16)
    }

    pub fn changes_nothing(self) -> bool {
        self == Self::default()
    }

    pub fn upright_size(self, [width, height]: [u32; 2]) -> [u32; 2] {
        if self.transposes { [height, width] } else { [width, height] }
    }

    /// What [`apply`](Self::apply) takes besides its result.
    pub fn scratch_bytes(self, [width, height]: [u32; 2], format: wgpu::TextureFormat) -> u64 {
        let texel_bytes = format.block_copy_size(None).filter(|_| !self.changes_nothing()).unwrap_or(0);
        (u64::from(width) * u64::from(height)).saturating_mul(texel_bytes.into())
    }

    pub fn apply(self, stored_size: [u32; 2], stored: Vec<u8>) -> Vec<u8> {
        if self.changes_nothing() || stored.is_empty() {
            return stored;
        }
        let [width, height] = self.upright_size(stored_size).map(|side| side as usize);
        let texel_bytes = stored.len() / (width * height);
        let mut upright = Vec::with_capacity(stored.len());
        for y in 0..height {
            let y = if self.flips[1] { height - 1 - y } else { y };
            for x in 0..width {
                let x = if self.flips[0] { width - 1 - x } else { x };
                let at = if self.transposes { x * height + y } else { y * width + x };
                upright.extend_from_slice(&stored[at * texel_bytes..][..texel_bytes]);
            }
        }
        upright
    }
}
