//! Packs: many cooked files in one, as a source.

mod audit;
pub(crate) mod borrowed;
mod compression;
#[cfg(not(target_family = "wasm"))]
pub mod derived;
pub mod entry;
pub mod fields;
mod file;
mod index;
mod payload;
mod plan;
pub mod root;
mod sequel;
pub mod sequence;
#[cfg(not(target_family = "wasm"))]
pub mod spool;
pub mod trace;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{fmt, io};

pub use audit::Rehearsal;
pub use compression::Compression;
#[cfg(not(target_family = "wasm"))]
pub use derived::DerivedCache;
pub use entry::{DependencyKind, PackChunk, PackEntry};
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
pub use root::{PackInfo, Target};
pub use trace::Trace;

use self::borrowed::Incomplete;
use self::fields::has_digest;
use self::file::PackFile;
use self::index::Index;
use self::payload::{Payload, Stored};
use self::root::{HEADER_BYTES, Header};
use self::sequel::Sequel;
use crate::manifest::{Manifest, ManifestBuilder, ManifestEntry};
use crate::source::{AnySource, Chunk, Deleted, PackStack, Provenance, Source};
use crate::watch::Changes;

const READ_AHEAD: Bytes = Bytes::mib(32);

/// A file that `resident cook` has made of a folder. As a [`Source`] it has that folder's keys.
///
/// Every byte is checked against a hash before it is used. Opening reads only the header and the root of the index. The
/// methods that read more are `async`, and for a local file ready at once.
///
/// ```no_run
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::{pack::*, source::*}}; }
/// # use resident::{Layers, Pack};
/// # fn run() -> Result<(), resident::Error> {
/// let source = Layers::new().with(Pack::open("game.pack")?).with(Pack::open("patch.pack")?);
/// # Ok(()) }
/// ```
pub struct Pack {
    file: Arc<PackFile>,
    index: Index,
    payload: Payload,
    is_coarse_only: bool,
    sequel: Sequel,
}

/// What a [`Pack`] has read of its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackCounters {
    /// How many reads there were.
    pub reads: u64,
    /// Their bytes.
    pub read_bytes: Bytes,
    /// Those that began before the end of the last one in their [stream](PackChunk::stream).
    pub backward_reads: u64,
    /// Those of them that went back for what had been loaded before, as for a level that was given up. No order helps that.
    pub repeated_reads: u64,
}

impl Pack {
    /// The pack in a local file.
    ///
    /// # Errors
    /// If it cannot be read, is damaged or cut short, or is of a later version.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let folder = crate::source::Dir::new(path.parent().unwrap_or(path)).unconfined();
        resident_formats::slices::at_once(Self::open_from(folder, Key::file(name))).expect("a folder answers at once")
    }

    /// The pack in a file of any source.
    ///
    /// # Errors
    /// If it cannot be read, or is no valid pack.
    pub async fn open_from(source: impl Source, key: impl Into<Key>) -> Result<Self> {
        let key = key.into();
        Self::open_file(Arc::new(source), key.clone()).await.map_err(|error| Error::of_read(&error).of(&key))
    }

    async fn open_file(source: Arc<dyn AnySource>, key: Key) -> io::Result<Self> {
        let (file, head) = PackFile::open(source, key, HEADER_BYTES).await?;
        let index = Index::open(&file, &Header::parse(&head.bytes, head.file_len)?).await?;
        let file = Arc::new(file);
        let payload = Payload::new(file.clone(), &index.info, READ_AHEAD.get());
        Ok(Self { is_coarse_only: index.info.is_coarse_only, file, index, payload, sequel: Sequel::default() })
    }

    /// Caps the quality: only the coarse tier is read, and textures start at their finest level there.
    #[must_use]
    pub fn coarse_only(mut self) -> Self {
        self.is_coarse_only = true;
        self
    }

    /// How far a run may be ahead of the recording that the pack was ordered by, and still read forward: 32 MiB by
    /// default. The pack keeps at most that and 12 MiB of what it has read, outside the budget.
    #[must_use]
    pub fn read_ahead(mut self, bytes: Bytes) -> Self {
        self.payload.plan.get_mut().window = bytes.get();
        self
    }

    /// Of its file.
    pub fn key(&self) -> &Key {
        &self.file.key
    }

    /// Its target, its size and so on.
    pub fn info(&self) -> &PackInfo {
        &self.index.info
    }

    /// What it has read so far.
    pub fn counters(&self) -> PackCounters {
        let plan = self.payload.plan.lock();
        PackCounters {
            reads: self.file.reads.load(Ordering::Relaxed),
            read_bytes: Bytes::new(self.file.read_bytes.load(Ordering::Relaxed)),
            backward_reads: plan.backward_reads,
            repeated_reads: plan.repeated_reads,
        }
    }

    /// What it says of one file. That reads at most one page of the index.
    ///
    /// # Errors
    /// Here and below: if the index cannot be read, or is damaged.
    pub async fn entry(&self, key: impl Into<Key>) -> Result<Option<&PackEntry>> {
        self.index.get(&self.file, key.into().path()).await.map_err(|error| Error::of_read(&error))
    }

    /// The entry of every file, in the order of their keys.
    pub async fn entries(&self) -> Result<Vec<&PackEntry>> {
        let pages = self.index.pages(&self.file).await.and_then(|it| it.into_iter().collect::<io::Result<Vec<_>>>());
        Ok(pages.map_err(|error| Error::of_read(&error))?.into_iter().flatten().collect())
    }

    /// Its ids, types, groups, priorities and sizes, for [`Config::manifest`](struct.Config.html#method.manifest).
    pub async fn manifest(&self) -> Result<Manifest> {
        self.manifest_over(&Manifest::default()).await
    }

    /// The manifest of a patch, with what it leaves of the manifest of the layers below.
    ///
    /// # Errors
    /// Also if that is from other packs than the patch was cooked against.
    pub async fn manifest_over(&self, below: &Manifest) -> Result<Manifest> {
        let mut packs = below.packs.clone();
        self.stack_packs(&mut packs)?;
        let entries = self.entries().await?;
        let mut builder = ManifestBuilder::new(below.base());
        let is_left = |old: &&ManifestEntry| entries.binary_search_by(|it| it.key.path().cmp(old.key.path())).is_err();
        for old in below.entries().iter().filter(is_left) {
            builder.add(old.clone());
        }
        for entry in entries.iter().filter(|entry| !entry.is_deleted) {
            let mut listed = ManifestEntry::new(&entry.key, &entry.asset_type);
            listed.id = entry.id;
            listed.size = Some(entry.size());
            listed.priority = entry.priority;
            listed.groups = entry.groups.clone();
            listed.dependencies = entry.needs().cloned().collect();
            builder.add(listed);
            for (label, id, asset_type) in &entry.parts {
                let mut part = ManifestEntry::new(entry.key.part(label), asset_type);
                part.id = Some(*id);
                builder.add(part);
            }
        }
        let mut manifest = builder.finish()?;
        manifest.packs = packs;
        Ok(manifest)
    }

    /// The entry, and a warning if its key is only nearly `path`.
    async fn find(&self, path: &str) -> io::Result<(&PackEntry, Option<String>)> {
        let index = &self.index;
        let file = &*self.file;
        // A page that was read later would be a backward read.
        if index.is_small() || index.info.is_ordered() {
            index.read_whole(file).await?;
        }
        let exact = index.get(file, path).await?;
        if let Some(entry) = exact.filter(|entry| !entry.is_deleted) {
            return Ok((entry, None));
        }
        let mut alike = Vec::new();
        for key in index.look_alikes(file, path).await? {
            alike.extend(index.get(file, key.path()).await?);
        }
        let not_found = io::ErrorKind::NotFound;
        match alike.iter().filter(|entry| !entry.is_deleted).collect::<Vec<_>>()[..] {
            [] if alike.is_empty() => Err(io::Error::new(not_found, format!("no such file in {}", file.key))),
            [] => Err(io::Error::new(not_found, Deleted { by: file.key.clone(), is_exact: exact.is_some() })),
            // In a patch, this is a file that was renamed: it must go before the old one below.
            [only] if exact.is_some() => Ok((only, None)),
            [only] => Ok((only, Some(format!("there is no {path}, so {} is read in its place", only.key)))),
            [a, b, ..] => {
                Err(io::Error::new(io::ErrorKind::InvalidInput, format!("it could be {} or {}", a.key, b.key)))
            }
        }
    }

    /// `range` lies within the cooked file, and `chunks` are those that have a part of it.
    async fn assemble(&self, chunks: &[&PackChunk], mut stored: Stored, range: Range<u64>) -> io::Result<Vec<u8>> {
        let damage = |chunk: &PackChunk| self.file.damage("chunk", chunk.offset);
        for chunk in chunks {
            resident_formats::slices::pause().await;
            if !has_digest(&stored.get(chunk.stored()), chunk.hash) {
                return Err(damage(chunk));
            }
        }
        let start = chunks.first().map_or(range.start, |first| first.start.min(range.start));
        let end = chunks.last().map_or(range.end, |last| last.end().max(range.end));
        let offset = chunks.first().map_or(0, |first| first.offset);
        let is_in_place =
            |it: &PackChunk| it.compression == Compression::None && it.offset + start == it.start + offset;
        let is_whole = chunks.iter().map(|chunk| u64::from(chunk.len)).sum::<u64>() == end - start;
        let as_read =
            (is_whole && chunks.iter().copied().all(is_in_place)).then(|| stored.take(offset..offset + end - start));
        let mut bytes = as_read.flatten().unwrap_or_default();
        if bytes.is_empty() {
            bytes.try_reserve_exact(usize::try_from(end - start).unwrap_or(usize::MAX))?;
            for chunk in chunks {
                resident_formats::slices::pause().await;
                bytes.resize((chunk.start - start) as usize, 0);
                if !chunk.compression.expand(&stored.get(chunk.stored()), chunk.len as usize, &mut bytes) {
                    return Err(damage(chunk));
                }
            }
        }
        bytes.resize((range.end - start) as usize, 0);
        bytes.drain(..(range.start - start) as usize);
        bytes.shrink_to_fit();
        Ok(bytes)
    }
}

/// If its file is replaced, it goes on with the new one. Its other methods stay with the pack that was opened.
impl Source for Pack {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        self.read_newest(key, range).await
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        self.sequel.watch(&self.file, key, changes);
    }

    fn stack_packs(&self, stack: &mut PackStack) -> Result<()> {
        stack.add(self.key(), self.info().identity, self.info().patches)
    }
}

impl Pack {
    async fn read_own(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let (entry, warning) = self.find(key.path()).await?;
        let end = range.end.min(entry.size().get());
        let range = range.start.min(end)..end;
        let chunks = &entry.chunks[..entry.chunks.partition_point(|chunk| chunk.start < end && !range.is_empty())];
        let chunks = &chunks[chunks.partition_point(|chunk| chunk.end() <= range.start)..];
        if chunks.iter().any(|chunk| chunk.is_absent() || (self.is_coarse_only && !chunk.is_coarse())) {
            let cause = format!("only the coarse tier of {} can be read, and that lacks some of it", self.file.key);
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let (borrowed, own): (Vec<_>, Vec<_>) = chunks.iter().partition(|chunk| chunk.is_borrowed());
        // Borrowed chunks are checked whole.
        let covered = borrowed.iter().fold(range.clone(), |all, it| all.start.min(it.start)..all.end.max(it.end()));
        let chunks = &own[..];
        let bytes =
            self.assemble(chunks, self.payload.read(chunks).await?, covered.clone()).await.inspect_err(|_| {
                // The next try reads them again.
                for chunk in chunks.iter() {
                    self.payload.plan.lock().forget(chunk.stored(), |_| true);
                }
            })?;
        let provenance = Provenance {
            layer: self.file.key.to_string(),
            cooked_from: Some(entry.key.clone()),
            settings: Some(entry.settings.clone()),
            is_coarse_only: self.is_coarse_only,
            source_hash: Some(entry.source_hash),
        };
        let revision = entry.revision();
        let chunk = Chunk {
            stamp: Some(revision),
            is_look_alike: warning.is_some(),
            warning,
            notice: self.file.notice.clone(),
            provenance: Some(Arc::new(provenance)),
            stored_len: chunks.iter().map(|chunk| u64::from(chunk.stored_len)).sum(),
            ..Chunk::new(bytes, entry.size().get(), revision)
        };
        if borrowed.is_empty() {
            return Ok(chunk);
        }
        Err(Incomplete::new(self.file.key.clone(), chunk, covered.start, range, &borrowed).into())
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pack").field(&self.file.key).finish()
    }
}
