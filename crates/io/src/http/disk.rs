//! Keeps what has been received in the derived cache, where there is one: blocks by their file's revision, and each file's last tag.

use std::ops::Range;

use super::exchange::{Answer, BEYOND, Version};
use super::url::Url;

const BLOCK: u64 = 64 << 10;

#[derive(Clone, Default)]
pub(super) struct Disk {
    #[cfg(all(feature = "pack", not(target_family = "wasm")))]
    cache: Option<crate::pack::DerivedCache>,
    /// The user's request headers. Any of them may choose what the server sends, so they are part of each name.
    headers: String,
}

#[cfg(all(feature = "pack", not(target_family = "wasm")))]
impl Disk {
    pub fn new(cache: crate::pack::DerivedCache) -> Self {
        Self { cache: Some(cache), headers: String::new() }
    }

    fn is_on(&self) -> bool {
        self.cache.is_some()
    }

    fn name(&self, url: &Url, part: &str) -> [u8; 16] {
        crate::pack::derived::name_of(&[b"http 2", url.as_str().as_bytes(), self.headers.as_bytes(), part.as_bytes()])
    }

    fn get(&self, url: &Url, part: &str) -> Option<Vec<u8>> {
        self.cache.as_ref()?.load(&self.name(url, part))
    }

    /// A cache that cannot be written fails no read.
    fn put(&self, url: &Url, part: &str, bytes: &[u8]) {
        if let Some(cache) = &self.cache
            && let Err(error) = cache.store(&self.name(url, part), bytes)
        {
            tracing::warn!("{} cannot be written: {error}", cache.folder().display());
        }
    }
}

#[cfg(not(all(feature = "pack", not(target_family = "wasm"))))]
impl Disk {
    fn is_on(&self) -> bool {
        false
    }

    fn get(&self, _: &Url, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn put(&self, _: &Url, _: &str, _: &[u8]) {}
}

impl Disk {
    pub fn set_headers(&mut self, headers: &[(String, String)]) {
        let mut lines: Vec<_> = headers.iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
        lines.sort_by(|a, b| a.0.cmp(&b.0));
        self.headers = lines.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    }

    /// To whole blocks.
    pub fn widen(&self, range: Range<u64>) -> Range<u64> {
        if self.is_on() {
            range.start / BLOCK * BLOCK..range.end.clamp(1, BEYOND).next_multiple_of(BLOCK)
        } else {
            range
        }
    }

    pub fn version(&self, url: &Url) -> Option<Version> {
        let text = String::from_utf8(self.get(url, "version 1")?).ok()?;
        let mut words = text.splitn(3, ' ');
        let len = words.next()?.parse().ok()?;
        let revision = words.next()?.parse().ok()?;
        Some(Version { len, revision, tag: words.next().filter(|tag| !tag.is_empty()).map(Into::into) })
    }

    pub fn load(&self, url: &Url, version: &Version, range: Range<u64>) -> Option<Vec<u8>> {
        let end = range.end.min(version.len);
        let mut bytes = self.is_on().then(Vec::new)?;
        for start in (range.start / BLOCK * BLOCK..end).step_by(BLOCK as usize).filter(|_| range.start < end) {
            let block = self.get(url, &format!("{} {start}", version.revision))?;
            bytes.extend(block.get(range.start.saturating_sub(start) as usize..(end - start).min(BLOCK) as usize)?);
        }
        Some(bytes)
    }

    pub fn store(&self, url: &Url, Answer { version, start, bytes, may_be_stored, .. }: &Answer) {
        if !self.is_on() || !may_be_stored || !start.is_multiple_of(BLOCK) {
            return;
        }
        for (start, block) in (*start..).step_by(BLOCK as usize).zip(bytes.chunks(BLOCK as usize)) {
            if block.len() as u64 == BLOCK.min(version.len - start) {
                self.put(url, &format!("{} {start}", version.revision), block);
            }
        }
        if self.version(url).as_ref() != Some(version) {
            let text = format!("{} {} {}", version.len, version.revision, version.tag.as_deref().unwrap_or_default());
            self.put(url, "version 1", text.as_bytes());
        }
    }
}
