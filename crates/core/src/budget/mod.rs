//! Limits on memory, and the account of what is used against them.

mod blob;
mod device_bytes;
mod domains;
mod ledger;
mod limits;
mod padding;

pub use blob::Blob;
pub(crate) use device_bytes::{DeviceBytes, LimitUse};
pub use domains::{Budget, Domain};
pub use ledger::{Account, Charge, Ledger, Stage, Usage};
pub use limits::Limits;
pub use padding::{Padding, Rounding};
