//! The names of assets: where they are found, who they are for good, and who they are in this process.

mod handle;
#[cfg(feature = "ids")]
mod id;
mod key;

pub use handle::{EntryId, Handle, Owner};
#[cfg(feature = "ids")]
pub use id::Id;
pub use key::{Key, escape_path, folded, is_url};
