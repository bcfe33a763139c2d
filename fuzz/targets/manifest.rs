//! Manifests, and lists of regions.

#![no_main]

use resident::{JsonText, Manifest, Region};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(JsonText::from_bytes(bytes.into()).and_then(|text| Region::parse_list("regions.json", &text)));
    let Ok(manifest) = Manifest::parse(bytes) else { return };
    assert_eq!(Manifest::parse(manifest.to_json()).as_ref(), Ok(&manifest));
    for name in manifest.entries().iter().flat_map(|entry| &entry.groups) {
        drop(manifest.group(name));
    }
});
