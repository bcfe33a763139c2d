//! Errors that say which server or pack has failed, so that all which wait for it are tried again together.

use std::sync::Arc;
use std::{fmt, io};

#[derive(Debug)]
struct FromOrigin {
    origin: Arc<str>,
    cause: String,
}

impl fmt::Display for FromOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for FromOrigin {}

pub fn error_from(origin: Option<Arc<str>>, kind: io::ErrorKind, cause: String) -> io::Error {
    match origin {
        Some(origin) => io::Error::new(kind, FromOrigin { origin, cause }),
        None => io::Error::new(kind, cause),
    }
}

pub fn origin_of(error: &io::Error) -> Option<Arc<str>> {
    Some(error.get_ref()?.downcast_ref::<FromOrigin>()?.origin.clone())
}
