//! The one error type.

use std::fmt;
use std::sync::Arc;

use crate::identity::Key;
use crate::units::Bytes;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with which asset. It prints as a sentence for the person who can mend it.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Arc<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    key: Option<Key>,
    cause: String,
    sufficient: Option<Bytes>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source has no such file.
    NotFound,
    /// The source could not or would not read the file.
    Read,
    /// The file changed while it was in use.
    Changed,
    /// The data is damaged, or an argument makes no sense.
    Invalid,
    /// The data is sound, but this build or this device cannot use it.
    Unsupported,
    /// It does not fit in the budget, beside what cannot be evicted.
    OverBudget,
    /// It is beyond one of the [`Limits`](crate::Limits).
    OverLimit,
    /// wgpu refused an allocation.
    Gpu,
    /// A wait ended before the work did.
    TimedOut,
}

impl Error {
    /// An error for a loader to return. The asset's key is added to it, so `cause` reads like "its header is damaged".
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, key: None, cause: cause.into(), sufficient: None }))
    }

    /// One of [`ErrorKind::Invalid`].
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    /// One of [`ErrorKind::Unsupported`].
    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    pub(crate) fn over_budget(cause: impl Into<String>, sufficient: Bytes) -> Self {
        let mut error = Self::new(ErrorKind::OverBudget, cause);
        Arc::make_mut(&mut error.0).sufficient = Some(sufficient);
        error
    }

    /// Makes this the error of `key`. If it was about another file, that file's name joins the cause.
    pub(crate) fn of(mut self, key: &Key) -> Self {
        let details = Arc::make_mut(&mut self.0);
        if let Some(other) = details.key.replace(key.clone())
            && other.path() != key.path()
        {
            details.cause = format!("{other}: {}", details.cause);
        }
        self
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
