//! Finds a pack's entries. A page of the index is read when it is first needed.

use std::collections::HashMap;
use std::io;

use async_lock::OnceCell;
use resident_core::identity::{Key, folded};

use super::PackEntry;
use super::fields::{Fields, damaged, has_digest};
use super::file::PackFile;
use super::root::{self, Header, PackInfo, Page};

/// An index up to this size is read in one piece: another read would cost more.
const SMALL_INDEX: u64 = 256 << 10;
/// The pages are read in runs of about this much.
const RUN_BYTES: u64 = 4 << 20;

pub(super) struct Index {
    pub info: PackInfo,
    pages: Vec<Page>,
    parsed: Vec<OnceCell<Vec<PackEntry>>>,
    /// Set once every page has been tried.
    whole: OnceCell<()>,
    /// The keys by what their spellings have in common.
    spellings: OnceCell<HashMap<String, Vec<Key>>>,
}

impl Index {
    pub async fn open(file: &PackFile, header: &Header) -> io::Result<Self> {
        let root = file.read(header.root.clone()).await?;
        let parsed = has_digest(&root, header.root_hash).then(|| root::parse(header, &root)).flatten();
        let (info, pages) = parsed.ok_or_else(|| damaged("the root of the pack's index is damaged"))?;
        let parsed = pages.iter().map(|_| OnceCell::new()).collect();
        Ok(Self { info, pages, parsed, whole: OnceCell::new(), spellings: OnceCell::new() })
    }

    pub fn is_small(&self) -> bool {
        self.pages.first().zip(self.pages.last()).is_none_or(|(a, z)| z.bytes.end - a.bytes.start <= SMALL_INDEX)
    }

    fn parse(&self, at: usize, bytes: &[u8]) -> Option<Vec<PackEntry>> {
        let page = &self.pages[at];
        let mut fields = Fields(bytes);
        let mut entries = Vec::new();
        has_digest(bytes, page.hash).then_some(())?;
        while !fields.0.is_empty() {
            entries.push(PackEntry::parse(&mut fields, &self.info.payload())?);
        }
        let first = entries.first()?.key.path();
        let last = entries.last()?.key.path();
        let is_in_order = entries.is_sorted_by(|a, b| a.key < b.key)
            && *page.first == *first
            && self.pages.get(at + 1).is_none_or(|next| *last < *next.first);
        is_in_order.then_some(entries)
    }

    async fn page(&self, file: &PackFile, at: usize) -> io::Result<&[PackEntry]> {
        let place = &self.pages[at].bytes;
        let read = || async {
            self.parse(at, &file.read(place.clone()).await?).ok_or_else(|| file.damage("index page", place.start))
        };
        self.parsed[at].get_or_try_init(read).await.map(Vec::as_slice)
    }

    /// Reads every page, forward. A damaged one fails only what is looked up in it.
    pub async fn read_whole(&self, file: &PackFile) -> io::Result<()> {
        let read = || async {
            let mut next = 0;
            while let Some(start) = self.pages.get(next).map(|page| page.bytes.start) {
                let run = next..self.pages.partition_point(|page| page.bytes.start < start + RUN_BYTES);
                let bytes = file.read(start..self.pages[run.end - 1].bytes.end).await?;
                for at in run.clone() {
                    resident_formats::slices::pause().await;
                    let place = &self.pages[at].bytes;
                    let page = &bytes[(place.start - start) as usize..(place.end - start) as usize];
                    if let Some(entries) = self.parse(at, page) {
                        _ = self.parsed[at].set(entries).await;
                    }
                }
                next = run.end;
            }
            Ok(())
        };
        self.whole.get_or_try_init(read).await.copied()
    }

    pub async fn get(&self, file: &PackFile, path: &str) -> io::Result<Option<&PackEntry>> {
        let Some(at) = self.pages.partition_point(|page| *page.first <= *path).checked_sub(1) else { return Ok(None) };
        let entries = self.page(file, at).await?;
        Ok(entries.binary_search_by(|entry| entry.key.path().cmp(path)).ok().map(|at| &entries[at]))
    }

    pub async fn pages(&self, file: &PackFile) -> io::Result<Vec<io::Result<&[PackEntry]>>> {
        self.read_whole(file).await?;
        let mut pages = Vec::new();
        for at in 0..self.pages.len() {
            pages.push(self.page(file, at).await);
        }
        Ok(pages)
    }

    /// The keys that a [`Dir`](struct.Dir.html) would take for `path`.
    pub async fn look_alikes(&self, file: &PackFile, path: &str) -> io::Result<&[Key]> {
        let list = || async {
            let mut spellings = HashMap::<_, Vec<_>>::new();
            for entry in self.pages(file).await?.into_iter().flatten().flatten() {
                spellings.entry(folded(entry.key.path().as_ref())).or_default().push(entry.key.clone());
            }
            Ok::<_, io::Error>(spellings)
        };
        Ok(self.spellings.get_or_try_init(list).await?.get(&folded(path.as_ref())).map_or(&[], Vec::as_slice))
    }
}
