//! The headers and levels of KTX2 and DDS.

#![no_main]

use resident_fuzz::{file, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| load::<resident::Texture>(file(bytes), "file"));
