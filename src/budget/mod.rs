//! Limits on memory, and the account of what is used against them.

mod cache;
mod domains;
mod host;
mod ledger;
mod limits;

pub(crate) use cache::Blob;
pub use domains::{Budget, Domain};
pub(crate) use host::{Cached, Grant, Held, HostMemory, Needs};
pub use ledger::{Account, Usage};
pub(crate) use ledger::{Charge, Ledger, Stage};
pub use limits::Limits;
