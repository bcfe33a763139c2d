//! The names of assets: where they are found, and who they are in this process.

mod handle;
mod key;

pub use handle::Handle;
pub(crate) use handle::{EntryId, Owner};
pub use key::Key;
