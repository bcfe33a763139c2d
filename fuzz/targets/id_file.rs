//! The id file of a model.

#![no_main]

use std::fs;

use resident::Ids;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let mut count = 0u128;
    fs::write(folder.path().join("m.gltf"), include_bytes!("../../assets/crates.gltf")).unwrap();
    fs::write(folder.path().join("m.gltf.id"), bytes).unwrap();
    Ids::check(&folder).unwrap();
    let entropy = || {
        count += 1;
        count.to_le_bytes()
    };
    if !Ids::new(entropy).assign(&folder).unwrap().errors.is_empty() {
        assert_eq!(fs::read(folder.path().join("m.gltf.id")).unwrap(), bytes, "a broken id file was overwritten");
    }
});
