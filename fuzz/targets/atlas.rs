//! The JSON of atlases.

#![no_main]

use resident_fuzz::{file, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| load::<resident::Atlas>(file(bytes), "file"));
