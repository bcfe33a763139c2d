//! The one error type.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::identity::Key;
use crate::units::Bytes;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with which asset. It prints as a sentence for the person who can mend it.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    key: Option<Key>,
    cause: String,
    sufficient: Option<Bytes>,
    link: Option<Link>,
    /// The first key that it was about: that of the file which was at fault.
    file: Option<Key>,
    transient: Option<Transient>,
}

/// What is known of a failure whose cause lies outside the program, and may pass.
#[derive(Clone, Debug)]
pub struct Transient {
    pub fault: Fault,
    /// The server or pack that has failed, where the source says.
    pub origin: Option<Arc<str>>,
    /// The read that has failed.
    pub range: Range<u64>,
    /// Of the file, if it was its content that failed.
    pub revision: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The source does not answer, or says that it cannot for now.
    Unreachable,
    /// A file that has been read before is missing, refused, or replaced by one that makes no sense.
    Vanished,
    /// The file has other content than when it was opened.
    Changed,
    /// A server lacks or refuses a file that it has never given, or the bytes do not have their hash.
    Refused,
    /// The content makes no sense, and may be a captive portal's or half deployed.
    Damaged,
}

impl Fault {
    pub const COUNT: usize = Self::Damaged as usize + 1;

    /// If not, it is more likely a mistake in the content, which stays.
    pub fn is_likely_to_pass(self) -> bool {
        matches!(self, Self::Unreachable | Self::Vanished | Self::Changed)
    }
}

impl Transient {
    pub fn new(fault: Fault) -> Self {
        Self { fault, origin: None, range: 0..0, revision: None }
    }
}

/// The failure of a required dependency.
#[derive(Clone)]
struct Link {
    next: Error,
    /// The end of the chain, and how many links lead there.
    root: Error,
    depth: usize,
}

impl PartialEq for Details {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.key, &self.cause, self.sufficient) == (other.kind, &other.key, &other.cause, other.sufficient)
    }
}

impl Eq for Details {}

impl Drop for Details {
    /// A long chain would overflow the stack.
    fn drop(&mut self) {
        let mut link = self.link.take();
        while let Some(mut details) = link.and_then(|link| Arc::into_inner(link.next.0)) {
            link = details.link.take();
        }
    }
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source has no such file.
    NotFound,
    /// The source could not or would not read the file.
    Read,
    /// A pack or the derived cache could not be written.
    Write,
    /// The file changed while it was in use.
    Changed,
    /// The data is damaged, or an argument makes no sense.
    Invalid,
    /// The data is sound, but this build or this device cannot use it.
    Unsupported,
    /// It does not fit in the budget, beside what cannot be evicted.
    OverBudget,
    /// It is beyond one of the [`Limits`](struct.Limits.html).
    OverLimit,
    /// wgpu refused an allocation, or the device is lost.
    Gpu,
    /// The driver had no memory for an allocation, though the budget had.
    OutOfMemory,
    /// A wait ended before the work did.
    TimedOut,
    /// A required dependency has failed. [`Error::causes`] follows the chain.
    Dependency,
    /// It requires an asset that holds it.
    Cycle,
    /// Its reservation was rolled back, or the manager has ended.
    Cancelled,
    /// Too many requests were waiting. See [`Config::queue_limit`](struct.Config.html#method.queue_limit).
    QueueFull,
}

impl Error {
    /// For a read that was made outside the manager.
    #[doc(hidden)]
    pub fn of_read(error: &std::io::Error) -> Self {
        let kind = match error.kind() {
            std::io::ErrorKind::NotFound => ErrorKind::NotFound,
            std::io::ErrorKind::InvalidData => ErrorKind::Invalid,
            std::io::ErrorKind::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Read,
        };
        Self::new(kind, error.to_string())
    }

    /// An error for a loader to return. The asset's key is added to it, so `cause` reads like "its header is damaged".
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            kind,
            key: None,
            cause: cause.into(),
            sufficient: None,
            link: None,
            file: None,
            transient: None,
        }))
    }

    /// One of [`ErrorKind::Invalid`].
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    /// One of [`ErrorKind::Unsupported`].
    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    #[doc(hidden)]
    pub fn over_budget(cause: impl Into<String>, sufficient: Bytes) -> Self {
        let mut error = Self::new(ErrorKind::OverBudget, cause);
        Arc::make_mut(&mut error.0).sufficient = Some(sufficient);
        error
    }

    /// For the asset that requires the one whose error this is.
    #[doc(hidden)]
    pub fn for_dependant(self) -> Self {
        const LONGEST_IN_FULL: usize = 4;
        let (root, depth) = self.0.link.as_ref().map_or((&self, 1), |link| (&link.root, link.depth + 1));
        let cause = match self.key().filter(|_| depth > LONGEST_IN_FULL) {
            Some(next) => format!("requires {next}, and through {} more, {root}", depth - 2),
            None => format!("requires {self}"),
        };
        let sufficient = self.0.sufficient;
        let link = Some(Link { root: root.clone(), depth, next: self });
        Self(Arc::new(Details {
            kind: ErrorKind::Dependency,
            key: None,
            cause,
            sufficient,
            link,
            file: None,
            transient: None,
        }))
    }

    /// Makes this the error of `key`. If it was about another file, that file's name joins the cause.
    #[doc(hidden)]
    pub fn of(mut self, key: &Key) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.file.get_or_insert_with(|| key.whole());
        if let Some(other) = details.key.replace(key.clone())
            && other.path() != key.path()
        {
            details.cause = format!("{other}: {}", details.cause);
        }
        self
    }

    /// Says which part of its asset it is about, unless it names a file of its own.
    #[doc(hidden)]
    pub fn at(mut self, part: impl fmt::Display) -> Self {
        if self.0.key.is_none() {
            let details = Arc::make_mut(&mut self.0);
            details.cause = format!("{part}: {}", details.cause);
        }
        self
    }

    #[doc(hidden)]
    pub fn with_advice(mut self, advice: &str) -> Self {
        Arc::make_mut(&mut self.0).cause += &format!(". {advice}");
        self
    }

    #[doc(hidden)]
    pub fn with_transient(mut self, transient: Transient) -> Self {
        Arc::make_mut(&mut self.0).transient = Some(transient);
        self
    }

    /// For an asset that does not hold what it requires, and so cannot wait for that to heal.
    #[doc(hidden)]
    pub fn with_transient_of_root(mut self) -> Self {
        if let Some(root) = self.0.link.as_ref().map(|link| link.root.clone()).filter(|root| root.transient().is_some())
        {
            let details = Arc::make_mut(&mut self.0);
            details.transient = root.0.transient.clone();
            details.file = root.0.file.clone();
        }
        self
    }

    #[doc(hidden)]
    pub fn transient(&self) -> Option<&Transient> {
        self.0.transient.as_ref()
    }

    /// The file that was at fault. For a part of a model it may be a buffer.
    #[doc(hidden)]
    pub fn file(&self) -> Option<&Key> {
        self.0.file.as_ref()
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The asset that failed, if the error is about one.
    pub fn key(&self) -> Option<&Key> {
        self.0.key.as_ref()
    }

    /// The message without the asset's key.
    pub fn reason(&self) -> &str {
        &self.0.cause
    }

    /// This error, then that of the required dependency which caused it, and so on to the first failure.
    pub fn causes(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |error| error.0.link.as_ref().map(|link| &link.next))
    }

    /// Whether memory was lacking, for the asset or for one that it requires.
    #[doc(hidden)]
    pub fn is_for_lack_of_memory(&self) -> bool {
        self.0.link.as_ref().map_or(self, |link| &link.root).kind() == ErrorKind::OverBudget
    }

    /// For [`ErrorKind::OverBudget`], a value that would do for the limit that the message names.
    pub fn sufficient_limit(&self) -> Option<Bytes> {
        self.0.sufficient
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key() {
            Some(key) => write!(f, "{key}: {}", self.reason()),
            None => f.write_str(self.reason()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.kind())
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::of_read(&error)
    }
}
