//! One suite for every source.

use std::io::ErrorKind;
use std::ops::Range;

use resident::{Chunk, Dir, Embedded, Key, Layers, Memory, Model, Priority, Request, Resources, Source};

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
    for &(name, bytes) in files.iter() {
        memory.insert(name, bytes);
    }
    memory
}

#[test]
fn a_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("deep/in side")).unwrap();
    for (name, bytes) in FILES.iter() {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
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
    for &(name, bytes) in FILES.iter() {
        _ = workshop.put(name, bytes);
    }
    workshop.cooker().keep_going().cook(workshop.path("a.pack")).unwrap();
    suite(workshop.open("a.pack"), None);
}

#[test]
fn layers() {
    let base = memory(&[("crates.gltf", b"hidden"), FILES[0], FILES[1]]);
    let patch = memory(&FILES[2..]);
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
        async fn read(&self, _: &Key, _: Range<u64>) -> std::io::Result<Chunk> {
            Ok(Chunk::new(b"mod".into(), 3, 0).with_warning("it is not signed"))
        }
    }
    assert_eq!(read(&Layers::new().with(memory(&[("a", b"base")])).with(Wary), "a", 0..9).unwrap().bytes(), b"mod");
}

#[test]
fn a_source_is_told_the_priority_of_each_read_through_layers() {
    #[derive(Default)]
    struct Listening(parking_lot::Mutex<Vec<(String, Priority)>>);
    impl Source for Listening {
        async fn read(&self, key: &Key, range: Range<u64>) -> std::io::Result<Chunk> {
            memory(&[("low", b"a"), ("high", b"b")]).read(key, range).await
        }

        async fn read_with_priority(&self, key: &Key, range: Range<u64>, priority: Priority) -> std::io::Result<Chunk> {
            self.0.lock().push((key.to_string(), priority));
            self.read(key, range).await
        }
    }
    let gpu = Gpu::noop();
    let source = std::sync::Arc::new(Listening::default());
    let resources = Resources::new(&gpu.device, &gpu.queue, Layers::new().with(source.clone()), config(16)).unwrap();
    for (name, priority) in [("low", Priority::Low), ("high", Priority::High)] {
        let text = resources.request(Request::<String>::new(name).priority(priority));
        resources.wait(&text, PATIENCE).unwrap();
        assert_eq!(source.0.lock().pop(), Some((name.into(), priority)));
    }
}

#[test]
fn a_look_alike_is_found_as_soon_as_it_is_in_the_folder_and_no_longer() {
    let folder = tempfile::tempdir().unwrap();
    let source = Dir::new(folder.path());
    for round in 0..40 {
        let name = format!("File {round}");
        assert!(read(&source, &name.to_lowercase(), 0..9).is_err());
        std::fs::write(folder.path().join(&name), "there").unwrap();
        assert_eq!(read(&source, &name.to_lowercase(), 0..9).unwrap().bytes(), b"there");
        std::fs::remove_file(folder.path().join(&name)).unwrap();
        assert!(read(&source, &name.to_lowercase(), 0..9).is_err());
        // Some rounds start from a listing that is old enough to be trusted.
        std::thread::sleep(std::time::Duration::from_millis(if round % 8 == 0 { 30 } else { 0 }));
    }
}
