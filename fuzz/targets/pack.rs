//! A pack's index and chunks, and the cooked files in it.

#![no_main]

use pollster::block_on;
use resident::{Model, Pack, Texture};
use resident_fuzz::{file, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let open = || block_on(Pack::open_from(file(bytes), "file"));
    let Ok(pack) = open() else { return };
    drop((block_on(pack.verify()), block_on(pack.manifest())));
    for entry in block_on(pack.entries()).unwrap_or_default().into_iter().take(8) {
        match entry.asset_type.as_str() {
            "texture" => load::<Texture>(open().unwrap(), &entry.key),
            "model" => load::<Model>(open().unwrap(), &entry.key),
            _ => load::<Vec<u8>>(open().unwrap(), &entry.key),
        }
    }
});
