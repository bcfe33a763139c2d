//! The frozen files of version 1: they load for good, and no damage to the pack goes unnoticed.

use std::io::{Seek as _, Write as _};
use std::path::{Path, PathBuf};

use pollster::block_on;
use resident::{Compression, ErrorKind, Manifest, Memory, Model, Pack, Role, Trace};

use super::whole;
use crate::support::{Gpu, PATIENCE, Rig, Workshop, config};

const KEYS: [&str; 4] = ["hello.txt", "quad.glb", "quarters.png", "words.txt"];

fn frozen(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/1").join(name)
}

fn bytes() -> Vec<u8> {
    std::fs::read(frozen("game.pack")).unwrap()
}

fn open(bytes: &[u8]) -> Result<Pack, resident::Error> {
    let memory = Memory::new();
    memory.insert("game.pack", bytes);
    block_on(Pack::open_from(memory, "game.pack"))
}

#[track_caller]
fn holds_the_game(pack: Pack) {
    assert_eq!(whole(&pack, "hello.txt").unwrap(), b"Hello\n");
    assert_eq!(whole(&pack, "words.txt").unwrap(), b"word ".repeat(100));
    let manifest = Manifest::read(frozen("manifest.json")).unwrap();
    let rig = Rig::over(&Gpu::with(wgpu::Features::empty()), pack, config(8).manifest(manifest));
    let model = rig.resources.load::<Model>("quad.glb");
    let frame = rig.ready(&model);
    assert_eq!(frame.get(&model).unwrap().bounds().unwrap().max(), [1.0, 1.0, 0.0]);
    assert_eq!(rig.resources.failures(), []);
    let (info, levels) = rig.levels("quarters.png", Role::BaseColor);
    let corners = [0, 1].map(|level| [levels[level].first_chunk().copied(), levels[level].last_chunk().copied()]);
    assert_eq!((info.size.width, info.mips, corners), (256, 9, [[Some([255, 0, 0, 255]), Some([255; 4])]; 2]));
}

#[test]
fn the_pack_the_patch_the_manifest_and_the_trace_of_version_1_load() {
    let pack = open(&bytes()).unwrap();
    let manifest = Manifest::read(frozen("manifest.json")).unwrap();
    assert_eq!((block_on(pack.verify()), pack.info().version), (Vec::new(), 1));
    let entries = block_on(pack.entries()).unwrap();
    let own = block_on(pack.manifest()).unwrap();
    let has = |kind| entries.iter().flat_map(|entry| &entry.chunks).any(|chunk| chunk.compression == kind);
    assert!([Compression::None, Compression::Lz4, Compression::Zstd].into_iter().all(has));
    assert!(
        own.entries().len() == 8
            && own.entries().iter().all(|it| manifest.resolve(it.id.unwrap()).unwrap().key == it.key)
    );
    let trace = Trace::read(frozen("flight.trace")).unwrap();
    let run = block_on(pack.rehearse(&trace)).unwrap();
    assert_eq!((trace.keys().len(), run.reads, run.backward.len(), run.missed.len()), (4, 2, 0, 2));
    let patch = Pack::open(frozen("patch.pack")).unwrap();
    assert_eq!(patch.info().patches, Some(pack.info().identity));
    let patched = resident::Layers::new().with(open(&bytes()).unwrap()).with(patch);
    assert!(whole(&patched, "hello.txt").unwrap() == b"Bye\n" && whole(&patched, "words.txt").is_err());
    holds_the_game(pack);
}

#[test]
fn every_truncation_and_a_flipped_bit_in_every_byte_is_caught_and_gives_no_wrong_byte() {
    let sound = bytes();
    let mut rng = fastrand::Rng::with_seed(1);
    let right = KEYS.map(|key| whole(&open(&sound).unwrap(), key).unwrap());
    for len in 0..sound.len() {
        let error = open(&sound[..len]).unwrap_err().to_string();
        assert!(error.starts_with("game.pack: ") && (len == 0 || error.contains("cut short")), "{error}");
    }
    assert!(open(&[&sound[..], &[0]].concat()).is_err());
    for at in 0..sound.len() {
        let mut damaged = sound.clone();
        damaged[at] ^= 1 << rng.u8(..8);
        let Ok(pack) = open(&damaged) else { continue };
        assert_ne!(block_on(pack.verify()), [], "byte {at}");
        let found = KEYS.map(|key| whole(&pack, key).ok());
        assert!(
            found.contains(&None) && found.iter().zip(&right).all(|(a, b)| a.as_ref().is_none_or(|a| a == b)),
            "byte {at}"
        );
    }
}

#[test]
fn a_damaged_chunk_fails_its_asset_alone_with_its_name_and_offset() {
    let workshop = Workshop::new();
    let mut damaged = bytes();
    let offset = block_on(open(&damaged).unwrap().entry("quarters.png")).unwrap().unwrap().chunks[0].offset;
    damaged[offset as usize + 5] ^= 4;
    let message = format!("quarters.png: the chunk at byte {offset} of game.pack is damaged");
    let rig = Rig::over(&Gpu::new(), open(&damaged).unwrap(), config(8));
    let model = rig.resources.load::<Model>("quad.glb");
    let hello = rig.resources.load::<String>("hello.txt");
    assert!(rig.resources.wait(&model, PATIENCE).is_ok() && rig.resources.wait(&hello, PATIENCE).is_ok());
    assert_eq!(rig.resources.failures().iter().map(ToString::to_string).collect::<Vec<_>>(), [&*message]);
    std::fs::write(workshop.path("game.pack"), &damaged).unwrap();
    workshop.run("verify game.pack").exits(1).complains(&message);
    workshop.run("fly game.pack --no-draw --frames 1").exits(1).complains(&message);
    damaged[8] = 3;
    let error = open(&damaged).unwrap_err();
    assert_eq!(
        (error.kind(), error.reason()),
        (ErrorKind::Unsupported, "the pack is of version 3, and this program reads up to 2")
    );
}

/// Reads and changes a pack with one page, by `docs/pack-format.md` alone.
struct Surgeon(Vec<u8>);

impl Surgeon {
    const STREAM_0: usize = 64 + 26;

    fn number(&self, at: usize, len: usize) -> usize {
        self.0[at..at + len].iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    fn add(&mut self, at: usize, more: u64) {
        let sum = self.number(at, 8) as u64 + more;
        self.0[at..at + 8].copy_from_slice(&sum.to_le_bytes());
    }

    fn page(&self) -> std::ops::Range<usize> {
        let start = 64 + self.number(12, 4);
        start..start + self.number(start - 20, 4)
    }

    /// Where the offset of each chunk is.
    fn offsets(&self) -> Vec<usize> {
        let mut at = self.page().start;
        let mut offsets = Vec::new();
        let text = |at: usize| at + 4 + self.number(at, 4);
        let list =
            |at: usize, item: &mut dyn FnMut(usize) -> usize| (0..self.number(at, 4)).fold(at + 4, |at, _| item(at));
        while at < self.page().end {
            at = list(text(text(at) + 17) + 1, &mut |at| text(at));
            at = list(at, &mut |at| text(text(at) + 16));
            at = list(text(at + 32), &mut |at| text(at) + 1);
            at = list(at, &mut |at| (offsets.push(text(at) + 15), text(at) + 47).1);
        }
        offsets
    }

    /// Makes the hashes right again.
    fn seal(&mut self, page: std::ops::Range<usize>) {
        for (bytes, at) in [(page.clone(), page.start - 16), (64..page.start, 32), (0..48, 48)] {
            let hash = blake3::hash(&self.0[bytes]);
            self.0[at..at + 16].copy_from_slice(&hash.as_bytes()[..16]);
        }
    }
}

#[test]
fn an_index_that_lies_with_right_hashes_causes_no_panic() {
    let sound = bytes();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut refused = [0; 2];
    let page = Surgeon(bytes()).page();
    let trace = Trace::read(frozen("flight.trace")).unwrap();
    for _ in 0..20_000 {
        let mut pack = Surgeon(sound.clone());
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(8..page.end - 8);
            let len = [1, 1, 4, 8][rng.usize(..4)];
            let byte = [0, 1, 255, rng.u8(..)][rng.usize(..4)];
            pack.0[at..at + len].fill(byte);
        }
        pack.seal(page.clone());
        let Ok(pack) = open(&pack.0) else { continue };
        refused[usize::from(KEYS.map(|key| whole(&pack, key).is_ok()).contains(&false))] += 1;
        drop((block_on(pack.verify()), block_on(pack.rehearse(&trace)), block_on(pack.manifest())));
    }
    assert!(refused.iter().all(|&count| count > 1000), "{refused:?}");
}

#[test]
fn chunks_beyond_4_gib_load() {
    const HOLE: u64 = 5 << 30;
    let workshop = Workshop::new();
    let mut pack = Surgeon(bytes());
    let page = pack.page();
    for at in pack.offsets().into_iter().chain([24, Surgeon::STREAM_0]) {
        pack.add(at, HOLE);
    }
    pack.seal(page.clone());
    let mut file = std::fs::File::create(workshop.path("big.pack")).unwrap();
    file.write_all(&pack.0[..page.end]).and_then(|()| file.seek_relative(HOLE as i64)).unwrap();
    file.write_all(&pack.0[page.end..]).unwrap();
    holds_the_game(workshop.open("big.pack"));
    assert!(block_on(workshop.open("big.pack").verify())[0].reason().contains("does not account for"));
}

#[test]
fn a_lookup_in_a_large_index_reads_one_page_and_any_range_of_a_file_is_right() {
    let workshop = Workshop::new();
    let files = crate::support::Files::default();
    let mut rng = fastrand::Rng::with_seed(4);
    for at in 0..2500 {
        _ = workshop.put(&format!("small/{at}.txt"), at.to_string());
    }
    let long: Vec<_> = (0..9)
        .flat_map(|at| if at % 3 == 0 { vec![at as u8; 99_999] } else { crate::support::encode::noise(150_001, at) })
        .collect();
    workshop.put("long", long.clone()).put("empty", "").cook("a.pack", |it| it);
    files.put("a.pack", workshop.bytes("a.pack"));
    let pack = block_on(Pack::open_from(files.clone(), "a.pack")).unwrap();
    assert_eq!(whole(&pack, "small/1234.txt").unwrap(), b"1234");
    assert!(files.reads_of("a.pack").len() == 4 && pack.counters().read_bytes.get() < 64 << 10);
    assert!((0..2500).all(|at| whole(&pack, &format!("small/{at}.txt")).unwrap() == at.to_string().as_bytes()));
    assert!(pack.counters().reads < 30, "neighbours are read together");
    for _ in 0..300 {
        let start = [rng.usize(..long.len()), rng.usize(..9) << 17][rng.usize(..2)];
        let end = start + [rng.usize(..400_000), rng.usize(..3) << 17][rng.usize(..2)];
        let chunk = block_on(resident::Source::read(&pack, &"long".into(), start as u64..end as u64)).unwrap();
        assert!(chunk.bytes() == &long[start..end.min(long.len())], "{start}..{end}");
    }
}
