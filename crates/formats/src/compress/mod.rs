//! Block compression, as the cooker and a game's workers both do it.
//!
//! The [rules](candidates) name the formats that a texture may get, and the [`Damage`] of each says whether it may keep that. The
//! cooker measures whole levels with its own encoders. At run time a sample is measured, with quick ones.

#[cfg(feature = "compress")]
mod astc;
mod damage;
#[cfg(feature = "compress")]
mod eac;
#[cfg(feature = "compress")]
mod quick;
mod rules;
#[cfg(feature = "compress")]
mod sample;

pub use self::damage::{Alpha, Damage, MEASURED_MIPS};
#[cfg(feature = "compress")]
pub use self::quick::{QUICK_FORMATS, encode, encode_in_bands, quick_format};
pub use self::rules::{Candidate, Kind, Picture, Wish, candidates};
#[cfg(feature = "compress")]
pub use self::sample::choose;
