//! Memory that the host fills itself, under the same budget and the same fences.

use super::{Effects, Storage};
use crate::budget::{Charge, Domain};
use crate::error::Error;
use crate::lifetime::VersionId;
use crate::protocol::Command;
use crate::units::Bytes;

pub(crate) struct ChargeStorage {
    domain: Domain,
    bytes: Bytes,
    granted: Option<VersionId>,
}

impl ChargeStorage {
    pub fn new(domain: Domain, bytes: Bytes) -> Self {
        Self { domain, bytes, granted: None }
    }
}

impl Storage for ChargeStorage {
    fn domain(&self) -> Domain {
        self.domain
    }

    fn resident_bytes(&self) -> Bytes {
        self.granted.map_or(Bytes::ZERO, |_| self.bytes)
    }

    fn is_published(&self) -> bool {
        self.granted.is_some()
    }

    fn is_uploading(&self) -> bool {
        false
    }

    fn sizes(&self, _: bool) -> [Bytes; 2] {
        [self.bytes; 2]
    }

    fn missing(&self, _: bool) -> Option<Bytes> {
        self.granted.is_none().then_some(self.bytes)
    }

    fn start_missing(&mut self, _: bool, charge: Charge, effects: &mut Effects<'_>) {
        let version = effects.memory.lifetimes.add(Some(charge));
        // The host may use it in any frame.
        effects.memory.lifetimes.show_to_live_frames(version);
        effects.make_resident(version);
        effects.commands.push(Command::Grant(effects.entry, version));
        self.granted = Some(version);
    }

    fn uploaded(&mut self, _: VersionId, _: &mut Effects<'_>) {
        unreachable!("it starts no upload");
    }

    fn upload_failed(&mut self, _: VersionId, _: Option<&Error>, _: &mut Effects<'_>) {
        unreachable!("it starts no upload");
    }

    fn retry(&mut self) {}

    fn cancel_uploads(&mut self, _: &mut Effects<'_>) {}

    fn republish(&self, _: &mut Effects<'_>) {}

    fn retire(&mut self, effects: &mut Effects<'_>) {
        if let Some(version) = self.granted.take() {
            effects.retire(version);
        }
    }
}
