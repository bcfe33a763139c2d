//! glTF and GLB, with their accessors.

#![no_main]

use resident_fuzz::{file, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| load::<resident::Model>(file(bytes), "file"));
