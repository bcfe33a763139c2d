//! The host memory of one load.
//!
//! A loader learns what it needs as it goes, and must not wait for memory while it holds some. So only its first
//! request waits. If a later one fails, the load gives everything back, waits for the sum, and starts again.

use resident_core::budget::{Charge, Domain, Stage};
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;

use super::Fetch;
use crate::host_memory::{Grant, Needs};

#[derive(Default)]
pub(super) struct MemoryReservation {
    grant: Option<Grant>,
    /// Held while the load waits for the GPU, or in a domain that grants do not have.
    aside: Vec<(Domain, Charge)>,
    asked: Needs,
    /// Granted ahead, and not asked for again yet.
    credit: Needs,
    starved: bool,
}

impl MemoryReservation {
    pub fn is_empty(&self) -> bool {
        self.grant.is_none() && self.aside.is_empty()
    }

    pub async fn reserve(&mut self, fetch: Fetch<'_>, domain: Domain, bytes: Bytes) -> Result<()> {
        let Fetch { environment, urgency, .. } = fetch;
        let mut more = Needs::default();
        let memory = &environment.memory;
        let (Some(asked), Some(credit), Some(lacking)) =
            (self.asked.of_domain(domain), self.credit.of_domain(domain), more.of_domain(domain))
        else {
            self.aside.push((domain, memory.charge(domain, bytes)?));
            return Ok(());
        };
        if domain != Domain::Encoded {
            environment.limits.check_bytes(*asked + bytes)?;
        }
        *asked += bytes;
        *lacking = bytes - *credit;
        *credit -= bytes;
        let result = match &mut self.grant {
            Some(grant) => grant.extend(more),
            None if self.aside.is_empty() => {
                return memory.admit(more, urgency).await.map(|grant| self.grant = Some(grant));
            }
            None => memory.admit_now(more).map(|grant| self.grant = Some(grant)),
        };
        self.starved |= result.is_err();
        result
    }

    /// Stops other loads from waiting for this one's memory.
    pub fn stand_aside(&mut self) {
        let charges = self.grant.take().into_iter().flat_map(Grant::into_charges);
        self.aside.extend([Domain::Encoded, Domain::Decoded, Domain::Scratch].into_iter().zip(charges));
    }

    pub async fn start_again(&mut self, fetch: Fetch<'_>, error: Error) -> Result<()> {
        let asked = self.asked;
        let starved = self.starved;
        *self = Self::default();
        if !starved {
            return Err(error);
        }
        self.grant = Some(fetch.environment.memory.admit(asked, fetch.urgency).await?);
        self.credit = asked;
        Ok(())
    }

    pub fn take_grant(&mut self) -> Option<Grant> {
        self.grant.take()
    }

    pub fn kept(&mut self) -> Vec<Charge> {
        // A job that is woken must wait for what is dropped below, and not take it for kept.
        let _release = self.grant.as_ref().map(Grant::expect_release);
        self.stand_aside();
        let kept = self.aside.drain(..).filter(|(domain, _)| !matches!(domain, Domain::Encoded | Domain::Scratch));
        let mut kept: Vec<_> = kept.map(|(_, charge)| charge).filter(|charge| charge.bytes() > Bytes::ZERO).collect();
        kept.shrink_to_fit();
        for charge in kept.iter_mut() {
            charge.advance(Stage::Resident);
        }
        kept
    }
}
