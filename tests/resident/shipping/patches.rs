//! Patches that borrow what has not changed.

use std::path::Path;
use std::sync::Arc;

use pollster::block_on;
use resident::{Dir, Layers, Pack, Source};

use crate::packs::whole;
use crate::support::encode::noise;
use crate::support::{Files, Workshop};

/// A file of eight chunks, of which one is other than at first.
fn edited(mut bytes: Vec<u8>, chunk: usize) -> Vec<u8> {
    bytes[(chunk << 17) + 1000] ^= 1;
    bytes
}

#[test]
fn each_patch_stores_only_the_chunks_that_no_pack_below_it_has() {
    let workshop = Workshop::new();
    let first = noise(1 << 20, 1);
    let second = edited(first.clone(), 3);
    let third = edited(second.clone(), 5);
    workshop.put("a.dat", first.clone()).run("cook assets --out 0.pack").exits(0);
    workshop.put("a.dat", second).run("cook assets --out 1.pack --patch-against 0.pack").exits(0);
    let below = "--patch-against 0.pack --patch-against 1.pack";
    assert_eq!(workshop.run(&format!("cook assets --out 2.pack {below} --json")).exits(0).json()["written"], 0);
    workshop.put("a.dat", third.clone()).put("copy.dat", first.clone());
    workshop.run(&format!("cook assets --out 2.pack {below}")).exits(0);
    for patch in ["1.pack", "2.pack"] {
        assert!((128 << 10..132 << 10).contains(&workshop.bytes(patch).len()), "{patch}");
        workshop.run(&format!("verify {patch}")).exits(0);
    }
    assert_eq!(["0.pack", "1.pack"].map(|name| workshop.open(name).info().version), [1, 2]);

    let [base, one, two] = ["0.pack", "1.pack", "2.pack"].map(|name| Arc::new(workshop.open(name)));
    let mods = Files::default();
    mods.put("a.dat", noise(1 << 20, 2));
    let flat = Layers::new().with(base.clone()).with(mods).with(one.clone()).with(two.clone());
    let nested = Layers::new().with(base).with(Layers::new().with(one).with(two.clone()));
    for layers in [flat, nested] {
        assert!(whole(&layers, "a.dat").unwrap() == third && whole(&layers, "copy.dat").unwrap() == first);
        for range in [0..10, 300_000..700_000, 131_071..131_073, 1_048_000..1_048_576] {
            let read = block_on(layers.read(&"a.dat".into(), range.start as u64..range.end as u64)).unwrap();
            assert!(read.bytes() == &third[range]);
        }
    }
    let alone = whole(&Layers::new().with(Dir::new(workshop.path("nothing"))).with(two), "a.dat").unwrap_err();
    assert!(alone.to_string().starts_with("2.pack has only what has changed"), "{alone}");
}

#[test]
fn a_patch_of_version_2_opens() {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/2");
    let [base, patch] = ["base.pack", "patch.pack"].map(|name| Pack::open(frozen.join(name)).unwrap());
    assert_eq!(patch.info().version, 2);
    let lines = (0..30_000).map(|number| format!("{}\n", number % 997 + 1000)).collect::<String>() + "patched\n";
    assert!(whole(&Layers::new().with(base).with(patch), "lines.txt").unwrap() == lines.as_bytes());
}
