use std::sync::Arc;

use super::{Charge, Stage};
use crate::units::Bytes;

/// Bytes in host memory, with their charge.
pub struct Blob {
    pub bytes: Vec<u8>,
    _charge: Charge,
}

impl Blob {
    pub fn new(bytes: Vec<u8>, mut charge: Charge) -> Arc<Self> {
        charge.shrink_to(Bytes::of(&bytes));
        charge.advance(Stage::Resident);
        Arc::new(Self { bytes, _charge: charge })
    }
}
