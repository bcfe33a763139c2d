//! Quantities that would otherwise be bare integers.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Range, Sub, SubAssign};
use std::str::FromStr;

use crate::error::{Error, ErrorKind};

/// An amount of memory. Its arithmetic saturates.
///
/// It parses from text as people type it, and every unit is a power of 1024:
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::Bytes;
/// assert_eq!("64 mb".parse::<Bytes>()?, Bytes::mib(64));
/// assert_eq!("1.5G".parse::<Bytes>()?, Bytes::mib(1536));
/// # Ok::<(), resident::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Bytes(u64);

const UNITS: [(&str, u64); 4] = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

impl Bytes {
    /// No memory.
    pub const ZERO: Self = Self(0);
    /// The largest amount; as a limit, no limit.
    pub const MAX: Self = Self(u64::MAX);

    /// `count` bytes.
    pub const fn new(count: u64) -> Self {
        Self(count)
    }

    /// `count` times 1024 bytes.
    pub const fn kib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 10))
    }

    /// `count` times 1024 KiB.
    pub const fn mib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 20))
    }

    /// `count` times 1024 MiB.
    pub const fn gib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 30))
    }

    /// The number of bytes.
    pub const fn get(self) -> u64 {
        self.0
    }

    #[doc(hidden)]
    pub const fn of(slice: &[u8]) -> Self {
        Self(slice.len() as u64)
    }

    fn unit(self) -> Option<(&'static str, u64)> {
        UNITS.into_iter().find(|&(_, size)| self.0 >= size)
    }

    /// The nearest amount whose printed form parses to no less than `self`, for advice that people type back in.
    #[doc(hidden)]
    pub fn printable_ceiling(self) -> Self {
        self.unit().map_or(self, |(_, size)| {
            let tenths = (u128::from(self.0) * 10).div_ceil(size.into());
            Self(u64::try_from((tenths * u128::from(size)).div_ceil(10)).unwrap_or(u64::MAX))
        })
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.unit() {
            _ if *self == Self::MAX => "unlimited".to_owned(),
            Some((name, size)) => format!("{:.1} {name}", self.0 as f64 / size as f64),
            None => format!("{} B", self.0),
        })
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bytes({})", self.0)
    }
}

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid =
            || Error::new(ErrorKind::Invalid, format!("`{text}` is not a size; write it like 64MiB, 1.5G or 67108864"));
        let lower = text.trim().to_ascii_lowercase().replace('_', "");
        let digits = lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len());
        let (number, unit) = lower.split_at(digits);
        let shift = match unit.trim() {
            "" | "b" | "byte" | "bytes" => 0,
            "k" | "kb" | "ki" | "kib" => 10,
            "m" | "mb" | "mi" | "mib" => 20,
            "g" | "gb" | "gi" | "gib" => 30,
            "t" | "tb" | "ti" | "tib" => 40,
            _ => return Err(invalid()),
        };
        let bytes = number.parse::<f64>().map_err(|_| invalid())? * (1u64 << shift) as f64;
        let fraction_of_a_byte = shift == 0 && bytes.fract() != 0.0;
        if bytes >= u64::MAX as f64 || fraction_of_a_byte {
            return Err(invalid());
        }
        Ok(Self(bytes.ceil() as u64))
    }
}

impl Add for Bytes {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Bytes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Bytes {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// A level of a texture's whole mip chain. Level 0 is the finest, so finer levels compare as less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MipLevel(u8);

impl MipLevel {
    /// Level 0, the texture at its full size.
    pub const FINEST: Self = Self(0);
    /// The number of levels in the longest chain, that of a texture 32,768 wide.
    #[doc(hidden)]
    pub const COUNT: usize = 16;
    #[doc(hidden)]
    pub const COARSEST: Self = Self(Self::COUNT as u8 - 1);

    /// The level that is `index` halvings below the full size.
    pub const fn new(index: u32) -> Self {
        if index < Self::COUNT as u32 { Self(index as u8) } else { Self::COARSEST }
    }

    /// The number of halvings below the full size.
    pub const fn get(self) -> u32 {
        self.0 as u32
    }

    /// Whether this level has more detail than `other`.
    pub const fn finer_than(self, other: Self) -> bool {
        self.0 < other.0
    }

    #[doc(hidden)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for MipLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A run of mip levels by index, finest first.
pub type Levels = Range<u32>;

/// Counts the frames of one `Resources`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameId(pub u64);

/// Counts fences: each stands for all that was submitted to the queue before it was set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Submission(pub u64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them() {
        for text in ["64MiB", "64 mb", " 64M ", "67108864", "67_108_864", "65536kb", "0.0625 GiB"] {
            assert_eq!(text.parse::<Bytes>().unwrap(), Bytes::mib(64), "{text}");
        }
        for text in ["", "MiB", "-1", "1,5G", "1.5", "64 megs", "1e3", "99999999999T"] {
            assert!(text.parse::<Bytes>().unwrap_err().to_string().contains("is not a size"), "{text}");
        }
    }

    #[test]
    fn advice_typed_back_in_is_enough() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes = Bytes::new(rng.u64(..1 << 42) >> rng.u32(..40));
            let typed: Bytes = bytes.printable_ceiling().to_string().parse().unwrap();
            assert!(typed >= bytes && typed.get() <= bytes.get() + bytes.get() / 9 + 1, "{bytes:?} {typed:?}");
        }
    }
}
