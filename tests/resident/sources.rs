//! One suite for every source.

use std::io::ErrorKind;

use resident::{Chunk, Dir, Embedded, Key, Layers, Memory, Model, Resources, Source};

use crate::support::{Gpu, PATIENCE, Workshop, config};

pub const FILES: [(&str, &[u8]); 4] = [
    ("digits.txt", b"0123456789"),
    ("deep/in side/empty", b""),
    ("crates.gltf", include_bytes!("../../assets/crates.gltf")),
    ("crates.bin", include_bytes!("../../assets/crates.bin")),
];

pub fn read(source: &impl Source, key: &str, range: std::ops::Range<u64>) -> std::io::Result<Chunk> {
    pollster::block_on(source.read(&Key::new(key), range))
}

/// `change` gives `digits.txt` other content, if the source can change.
pub fn suite(source: impl Source, change: Option<&dyn Fn()>) {
    for (range, expected) in
        [(0..10, "0123456789"), (3..5, "34"), (8..u64::MAX, "89"), (4..4, ""), (u64::MAX - 1..u64::MAX, "")]
    {
        let chunk = read(&source, ".\\deep/../digits.txt#part", range).unwrap();
        assert_eq!((chunk.bytes(), chunk.file_len()), (expected.as_bytes(), 10));
    }
    assert_eq!(read(&source, "deep/in side/empty", 0..9).unwrap().file_len(), 0);
    assert_eq!(read(&source, "deep/missing", 0..1).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(read(&source, "deep", 0..1).is_err() && read(&source, "../digits.txt", 0..1).is_err());
    let revision = || read(&source, "digits.txt", 0..0).unwrap().revision();
    let first = revision();
    assert_eq!(read(&source, "digits.txt", 0..1).unwrap().revision(), first);
    if let Some(change) = change {
        change();
        assert_ne!(revision(), first);
    }
    let gpu = Gpu::noop();
    let resources = Resources::new(&gpu.device, &gpu.queue, source, config(8)).unwrap();
    let model = resources.load::<Model>("crates.gltf");
    resources.wait(&model, PATIENCE).unwrap();
    assert!(resources.lease(&model).unwrap().instances().len() == 7 && resources.failures().len() == 7);
}

fn memory(files: &[(&str, &[u8])]) -> Memory {
    let memory = Memory::new();
    files.iter().for_each(|&(name, bytes)| memory.insert(name, bytes));
    memory
}

#[test]
fn a_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("deep/in side")).unwrap();
    FILES.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    suite(Dir::new(folder.path()), Some(&|| std::fs::write(folder.path().join("digits.txt"), "9").unwrap()));
}

#[test]
fn files_in_memory() {
    let memory = memory(&FILES);
    suite(memory.clone(), Some(&|| memory.insert("digits.txt", "9876543210")));
}

#[test]
fn embedded_bytes() {
    suite(FILES.iter().fold(Embedded::new(), |all, (name, bytes)| all.with(name, bytes)), None);
}

#[test]
fn a_pack() {
    let workshop = Workshop::new();
    FILES.iter().for_each(|&(name, bytes)| _ = workshop.put(name, bytes));
    workshop.cooker().keep_going().cook(workshop.path("a.pack")).unwrap();
    suite(workshop.open("a.pack"), None);
}

#[test]
fn layers() {
    let (base, patch) = (memory(&[("crates.gltf", b"hidden"), FILES[0], FILES[1]]), memory(&FILES[2..]));
    suite(Layers::new().with(base).with(patch.clone()), Some(&|| patch.insert("digits.txt", "0123456789")));
}

#[test]
fn a_layer_with_the_exact_name_goes_before_a_higher_look_alike() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("A%20B"), "mod").unwrap();
    let layers = Layers::new().with(memory(&[("a b", b"base")])).with(Dir::new(folder.path()));
    assert_eq!(["a b", "A B"].map(|key| read(&layers, key, 0..9).unwrap().bytes().to_vec()), [&b"base"[..], b"mod"]);
}

#[test]
fn a_layer_that_warns_is_not_passed_over() {
    struct Wary;
    impl Source for Wary {
        async fn read(&self, _: &Key, _: std::ops::Range<u64>) -> std::io::Result<Chunk> {
            Ok(Chunk::new(b"mod".into(), 3, 0).with_warning("it is not signed"))
        }
    }
    assert_eq!(read(&Layers::new().with(memory(&[("a", b"base")])).with(Wary), "a", 0..9).unwrap().bytes(), b"mod");
}
