//! The names of assets: where they are found, who they are for good, and who they are in this process.

mod handle;
#[cfg(feature = "manifest")]
mod id;
mod key;

pub use handle::Handle;
pub(crate) use handle::{EntryId, Owner};
#[cfg(feature = "manifest")]
pub use id::Id;
pub use key::Key;
pub(crate) use key::{escape_path, folded, is_url};
