use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use slotmap::Key as _;

slotmap::new_key_type! {
    /// The slot and generation of an entry.
    pub struct EntryId;
}

impl EntryId {
    #[inline]
    pub fn slot(self) -> usize {
        self.data().as_ffi() as u32 as usize
    }

    #[inline]
    pub fn generation(self) -> u32 {
        (self.data().as_ffi() >> 32) as u32
    }
}

/// Tells the handles of one `Resources` from those of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(u32);

impl Owner {
    const NOBODY: Self = Self(0);

    /// An owner that this process has not had before, or `None` once they are used up.
    pub fn unique() -> Option<Self> {
        // The crate's only shared mutable static: nothing else makes a foreign handle certain to be refused.
        static LAST: AtomicU32 = AtomicU32::new(0);
        LAST.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| last.checked_add(1))
            .ok()
            .map(|last| Self(last + 1))
    }
}

/// A small copyable name for an asset, which is valid in this process only.
///
/// A handle keeps nothing alive; an [`Asset`](struct.Asset.html) does. One that is null (the default), stale, or from
/// another [`Resources`](struct.Resources.html) never reaches an asset: it looks up as a fallback.
pub struct Handle<T> {
    #[doc(hidden)]
    pub owner: Owner,
    #[doc(hidden)]
    pub entry: EntryId,
    /// Which fallback suits this use of the entry. It travels with the handle so that even a stale one gets a
    /// fallback of the right type, and takes no part in comparisons.
    #[doc(hidden)]
    pub fallback: u8,
    asset: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    #[doc(hidden)]
    pub fn new(owner: Owner, entry: EntryId, fallback: u8) -> Self {
        Self { owner, entry, fallback, asset: PhantomData }
    }

    /// The handle of nothing.
    pub fn null() -> Self {
        Self::new(Owner::NOBODY, EntryId::null(), 0)
    }

    /// Whether this is the handle of nothing.
    pub fn is_null(self) -> bool {
        self.owner == Owner::NOBODY
    }

    /// The entry, if the handle is `owner`'s.
    #[inline]
    #[doc(hidden)]
    pub fn entry_of(self, owner: Owner) -> Option<EntryId> {
        (self.owner == owner).then_some(self.entry)
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> From<&Handle<T>> for Handle<T> {
    fn from(handle: &Self) -> Self {
        *handle
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.owner, self.entry) == (other.owner, other.entry)
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.owner, self.entry).cmp(&(other.owner, other.entry))
    }
}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.owner, self.entry).hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_null() {
            return f.write_str("Handle(null)");
        }
        write!(f, "Handle({}:{}v{})", self.owner.0, self.entry.slot(), self.entry.generation())
    }
}
