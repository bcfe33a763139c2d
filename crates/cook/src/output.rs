//! Puts the cooked files together, and writes the pack.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufWriter, Write as _};
use std::path::Path;

use resident_core::error::{Error, ErrorKind, Result};
use resident_io::disk::Draft;
use resident_io::pack::PackEntry;
use resident_io::pack::entry::Below;
use resident_io::pack::fields::digest;
use resident_io::pack::root::Outline;
use resident_io::pack::sequence::Place;
use resident_runtime::internal::io::disk;

use super::Cooker;
use super::artifact::Shelf;
use super::layout::lay_out;
use super::product::Product;
use super::state::CookState;

/// A pack, but for the bytes of its chunks.
pub(super) struct Output {
    pub header: Vec<u8>,
    index: Vec<u8>,
    entries: Vec<PackEntry>,
    payload: Vec<Place>,
}

/// A patch on other layers than a game has would keep or lose the wrong files.
pub(super) fn check_layers(cooker: &Cooker) -> Result<()> {
    let mut under = None;
    for pack in &cooker.below {
        let info = pack.info();
        let cause = if info.patches != under.replace(info.identity) {
            "it does not lie on the pack that is named before it. Name the base first, then each patch in order".into()
        } else if info.target != cooker.target {
            format!("it is for the target {}, and its patch would be for {}", info.target, cooker.target)
        } else if info.is_coarse_only != cooker.is_coarse_only {
            "it and its patch must both leave the full tier out, or both have it".into()
        } else {
            continue;
        };
        return Err(Error::invalid(cause).of(pack.key()));
    }
    Ok(())
}

/// What differs from the layers below, with the deletions.
fn patch(cooker: &Cooker, mut entries: Vec<PackEntry>) -> Result<Vec<PackEntry>> {
    let mut old = BTreeMap::new();
    for pack in &cooker.below {
        old.extend(pollster::block_on(pack.entries())?.into_iter().map(|entry| (&entry.key, entry)));
    }
    entries.retain(|entry| old.remove(&entry.key).is_none_or(|old| !old.is_same_as(entry)));
    let gone = old.into_values().filter(|entry| !entry.is_deleted);
    for entry in gone {
        let mut tombstone = PackEntry::new(entry.key.clone(), Vec::new());
        tombstone.is_deleted = true;
        entries.push(tombstone);
    }
    entries.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(entries)
}

/// Leaves the chunks to the layers below that one of those has stored.
fn borrow_chunks(cooker: &Cooker, product: &Product, state: &CookState, entries: &mut [PackEntry]) -> Result<()> {
    // By the hash alone, and by the hash in the same file. That is read with its neighbours, and so comes first.
    let mut stored = HashMap::new();
    for pack in &cooker.below {
        for entry in pollster::block_on(pack.entries())? {
            for chunk in entry.chunks.iter().filter(|chunk| chunk.is_worth_borrowing()) {
                for file in [None, Some(entry.key.clone())] {
                    stored.entry((chunk.hash, file)).or_insert((&entry.key, chunk.start));
                }
            }
        }
    }
    let mut shelf = Shelf::new(state.cache);
    for entry in entries.iter_mut().filter(|_| !stored.is_empty()) {
        for chunk in entry.chunks.iter_mut().filter(|chunk| chunk.is_worth_borrowing()) {
            let found = [Some(entry.key.clone()), None].into_iter().find_map(|file| stored.get(&(chunk.hash, file)));
            let Some(&(key, start)) = found else { continue };
            let mut bytes = Vec::new();
            let read = shelf.read(&product.packed_files[&entry.key].artifact.name, chunk.offset, chunk);
            if !read.is_some_and(|read| chunk.compression.expand(read, chunk.len as usize, &mut bytes)) {
                return Err(state.found_damage());
            }
            chunk.below = Some(Box::new(Below { key: key.clone(), start, hash: digest(&bytes) }));
            chunk.offset = 0;
            chunk.stored_len = 0;
            chunk.neighbours = [0; 2];
        }
    }
    Ok(())
}

impl Output {
    pub fn new(cooker: &Cooker, product: &Product, state: &CookState) -> Result<Self> {
        let mut entries: Vec<_> = product.packed_files.values().map(|packed_file| packed_file.entry.clone()).collect();
        for chunk in
            entries.iter_mut().flat_map(|it| &mut it.chunks).filter(|it| cooker.is_coarse_only && !it.is_coarse())
        {
            chunk.offset = 0;
            chunk.stored_len = 0;
            chunk.compression = Default::default();
            chunk.hash = [0; 16];
        }
        let mut entries = patch(cooker, entries)?;
        borrow_chunks(cooker, product, state, &mut entries)?;
        let layout = lay_out(&mut entries, cooker.order.as_ref());
        let outline = Outline {
            target: cooker.target,
            is_coarse_only: cooker.is_coarse_only,
            patches: cooker.below.last().map(|pack| pack.info().identity),
            streams: layout.streams,
        };
        let [header, index] = outline.encode(&entries, true);
        Ok(Self { header, index, entries, payload: layout.payload })
    }

    /// How many files it has, and how many it deletes.
    pub fn counts(&self) -> [usize; 2] {
        [false, true].map(|is_deleted| self.entries.iter().filter(|entry| entry.is_deleted == is_deleted).count())
    }

    /// An older file stays as it is until the new one is whole and on the disk.
    pub fn write(&self, path: &Path, product: &Product, state: &CookState) -> Result<()> {
        let failed = |error: io::Error| {
            Error::new(ErrorKind::Write, format!("it cannot be written: {error}")).of(&disk::name(path))
        };
        let folder = disk::parent(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Draft::sweep(folder, &name);
        let draft = std::fs::create_dir_all(folder).and_then(|()| Draft::new(folder, &name)).map_err(failed)?;
        let mut file = BufWriter::with_capacity(1 << 20, &draft.file);
        let mut shelf = Shelf::new(state.cache);
        file.write_all(&self.header).and_then(|()| file.write_all(&self.index)).map_err(failed)?;
        let mut is_sound = true;
        for &(entry, chunk) in &self.payload {
            let artifact = &product.packed_files[&self.entries[entry].key].artifact;
            let chunk = &artifact.cooked.chunks[chunk];
            // It goes on after damage, to find all of it.
            match shelf.read(&artifact.name, chunk.offset, chunk) {
                Some(stored) if is_sound => file.write_all(stored).map_err(failed)?,
                _ => is_sound = false,
            }
        }
        is_sound.then_some(()).ok_or_else(|| state.found_damage())?;
        file.into_inner().map_err(io::Error::from).and_then(std::fs::File::sync_all).map_err(failed)?;
        draft.publish(path).map(|()| disk::sync_folder(folder)).map_err(failed)
    }
}
