//! The directories of TIFF, tiled EXR, Deep Zoom, and tile files.

#![no_main]

use resident::{Role, Texture, TextureSettings};
use resident_fuzz::{file, load_with};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    load_with::<Texture>(file(bytes), "file", TextureSettings::new(Role::BaseColor).tiled_above(0));
});
