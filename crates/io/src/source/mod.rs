//! Where bytes come from.

mod dir;
mod layers;
mod listings;
mod memory;
mod origin;
mod patches;
mod read_context;
mod retry;

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, io};

pub use dir::Dir;
#[cfg(feature = "manifest")]
pub use dir::file_of;
pub use layers::Layers;
pub use memory::{Embedded, Memory};
pub use origin::{error_from, origin_of};
pub use patches::PackStack;
pub use read_context::{ReadContext, ReadOptions, verified_by_caller};
use resident_core::error::Result;
use resident_core::identity::Key;
use resident_core::platform::{BoxFuture, MaybeSend, MaybeSync};
use resident_core::priority::Priority;
pub use retry::{Retry, may_pass, outage_back_off};

use crate::watch::Changes;

/// Reads ranges of files. [`Dir`] is the usual one. [`Retry`](struct.Retry.html) says which errors are tried again.
///
/// Reads are polled on the workers, many at a time, and one is cancelled by dropping its future. A read may block
/// its worker, as a local disk does, but a slow one should wait without.
///
/// ```
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::source::*}; }
/// use resident::{Chunk, Key, Source};
///
/// struct Logo(&'static [u8]);
///
/// impl Source for Logo {
///     async fn read(&self, key: &Key, range: std::ops::Range<u64>) -> std::io::Result<Chunk> {
///         if key.path() != "logo.png" {
///             return Err(std::io::ErrorKind::NotFound.into());
///         }
///         let len = self.0.len() as u64;
///         let bytes = &self.0[range.start.min(len) as usize..range.end.min(len) as usize];
///         Ok(Chunk::new(bytes.to_vec(), len, 0))
///     }
/// }
/// ```
pub trait Source: MaybeSync + 'static {
    /// Reads `range` of the file at `key.path()`, or as much of it as the file has.
    fn read(&self, key: &Key, range: Range<u64>) -> impl Future<Output = io::Result<Chunk>> + MaybeSend;

    /// Reads as [`read`](Self::read) does. The manager calls this one, so a source with a queue of its own can implement it
    /// to serve urgent reads first. `priority` is that at the start of the read.
    fn read_with_priority(
        &self,
        key: &Key,
        range: Range<u64>,
        priority: Priority,
    ) -> impl Future<Output = io::Result<Chunk>> + MaybeSend {
        let _ = priority;
        self.read(key, range)
    }

    /// From now on, tells `changes` when that file is written, made or deleted. With [`Config::watch`](struct.Config.html#method.watch)
    /// it is called before a file's first read. A source that wraps another should pass it on.
    fn watch(&self, key: &Key, changes: &Changes) {
        let _ = (key, changes);
    }

    /// Adds the packs that it is made of, and fails if a patch lies on the wrong one.
    #[doc(hidden)]
    fn stack_packs(&self, stack: &mut PackStack) -> Result<()> {
        stack.add_unknown()
    }
}

impl<S: Source> Source for Arc<S> {
    fn read(&self, key: &Key, range: Range<u64>) -> impl Future<Output = io::Result<Chunk>> + MaybeSend {
        S::read(self, key, range)
    }

    fn read_with_priority(
        &self,
        key: &Key,
        range: Range<u64>,
        priority: Priority,
    ) -> impl Future<Output = io::Result<Chunk>> + MaybeSend {
        S::read_with_priority(self, key, range, priority)
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        S::watch(self, key, changes);
    }

    fn stack_packs(&self, stack: &mut PackStack) -> Result<()> {
        S::stack_packs(self, stack)
    }
}

/// The result of a read.
#[derive(Clone, Debug)]
pub struct Chunk {
    #[doc(hidden)]
    pub bytes: Vec<u8>,
    #[doc(hidden)]
    pub file_len: u64,
    #[doc(hidden)]
    pub revision: u64,
    #[doc(hidden)]
    pub warning: Option<String>,
    /// There is no file of just that name, and this is read in its place.
    #[doc(hidden)]
    pub is_look_alike: bool,
    /// A warning about the source, which is given once.
    #[doc(hidden)]
    pub notice: Option<String>,
    #[doc(hidden)]
    pub provenance: Option<Arc<Provenance>>,
    /// What its bytes take in storage.
    #[doc(hidden)]
    pub stored_len: u64,
    /// A revision that can be trusted in a later run too, if the source has one.
    #[doc(hidden)]
    pub stamp: Option<u64>,
}

/// Where a file came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Provenance {
    /// The folder, pack or other layer that served it.
    pub layer: String,
    /// If it is cooked, its file in the source folder.
    pub cooked_from: Option<Key>,
    /// And how it was cooked.
    pub settings: Option<String>,
    /// Whether its pack gives only the coarse tier.
    pub is_coarse_only: bool,
    #[cfg_attr(feature = "json", serde(skip))]
    #[doc(hidden)]
    pub source_hash: Option<[u8; 32]>,
}

impl Provenance {
    #[doc(hidden)]
    pub fn of(layer: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { layer: layer.into(), ..Self::default() })
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.layer)?;
        let cooked = self.cooked_from.as_ref().zip(self.settings.as_ref());
        cooked.map_or(Ok(()), |(file, settings)| write!(f, ", cooked from {file} ({settings})"))
    }
}

/// In a `NotFound` error: a patch hides the file in the layers below.
#[derive(Debug)]
pub struct Deleted {
    pub by: Key,
    /// If not, what it hides is a look-alike.
    pub is_exact: bool,
}

impl fmt::Display for Deleted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} deletes it", self.by)
    }
}

impl std::error::Error for Deleted {}

impl Chunk {
    /// `bytes` of a file that is `file_len` long. `revision` is any number that changes when the file's content
    /// does. Bytes of two revisions are combined only after all that was read of one is found the same in the other.
    pub fn new(bytes: Vec<u8>, file_len: u64, revision: u64) -> Self {
        Self {
            stored_len: bytes.len() as u64,
            bytes,
            file_len,
            revision,
            warning: None,
            is_look_alike: false,
            notice: None,
            provenance: None,
            stamp: None,
        }
    }

    /// Says what was odd about finding the file. It joins the warnings of the asset that opens it.
    #[must_use]
    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warning = Some(warning.into());
        self
    }

    /// Names the source for [`Resources::explain`](struct.Resources.html#method.explain).
    #[must_use]
    pub fn with_layer(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(self.provenance.get_or_insert_default()).layer = name.into();
        self
    }

    /// Where the file came from, if its source says.
    pub fn provenance(&self) -> Option<&Provenance> {
        self.provenance.as_deref()
    }

    /// What was read.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The length of the whole file.
    pub fn file_len(&self) -> u64 {
        self.file_len
    }

    /// The revision of the file that was read.
    pub fn revision(&self) -> u64 {
        self.revision
    }
}

/// [`Source`] as a trait object.
pub trait AnySource: MaybeSync {
    fn read_boxed<'a>(&'a self, key: &'a Key, range: Range<u64>) -> BoxFuture<'a, io::Result<Chunk>>;
    fn watch_file(&self, key: &Key, changes: &Changes);
    fn stack_own_packs(&self, stack: &mut PackStack) -> Result<()>;
}

impl<S: Source> AnySource for S {
    fn read_boxed<'a>(&'a self, key: &'a Key, range: Range<u64>) -> BoxFuture<'a, io::Result<Chunk>> {
        Box::pin(async move { self.read_with_priority(key, range, ReadContext::priority()).await })
    }

    fn watch_file(&self, key: &Key, changes: &Changes) {
        self.watch(key, changes);
    }

    fn stack_own_packs(&self, stack: &mut PackStack) -> Result<()> {
        self.stack_packs(stack)
    }
}
