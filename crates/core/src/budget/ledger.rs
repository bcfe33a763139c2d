use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Budget, Domain};
use crate::units::Bytes;

/// The bytes charged against one limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Account {
    /// The limit.
    pub limit: Bytes,
    /// Set aside for work in progress.
    pub reserved: Bytes,
    /// In use.
    pub resident: Bytes,
    /// Given up, and waiting for the GPU to finish with it.
    pub retiring: Bytes,
    /// The most that [`total`](Self::total) has ever been.
    pub peak: Bytes,
}

impl Account {
    /// All that counts against the limit.
    pub fn total(&self) -> Bytes {
        self.reserved + self.resident + self.retiring
    }

    fn stage(&mut self, stage: Stage) -> &mut Bytes {
        match stage {
            Stage::Reserved => &mut self.reserved,
            Stage::Resident => &mut self.resident,
            Stage::Retiring => &mut self.retiring,
        }
    }
}

/// A copy of the ledger at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// One for each domain, then the device's.
    accounts: [Account; Domain::COUNT + 1],
}

const DEVICE: usize = Domain::COUNT;

/// The accounts that a charge in `domain` appears in.
fn accounts_of(domain: Domain) -> impl Iterator<Item = usize> {
    std::iter::once(domain as usize).chain(domain.on_device().then_some(DEVICE))
}

impl Usage {
    /// Textures and geometry together.
    pub fn device(&self) -> Account {
        self.accounts[DEVICE]
    }

    /// One domain.
    pub fn domain(&self, domain: Domain) -> Account {
        self.accounts[domain as usize]
    }

    /// Whether no limit is passed. That is always so, except for a while after one was lowered.
    pub fn is_within_limits(&self) -> bool {
        self.accounts.iter().all(|account| account.total() <= account.limit)
    }

    /// Every byte that is charged, on the GPU and on the host.
    pub fn total(&self) -> Bytes {
        self.accounts[..DEVICE].iter().map(Account::total).sum()
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.device().total(), self.device().limit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Reserved,
    Resident,
    Retiring,
}

/// The one account of all memory. Clones share it.
#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Books>>);

struct Books {
    budget: Budget,
    usage: Usage,
    /// For an account above a lowered limit, what it held when the limit was lowered; otherwise the limit.
    ceilings: [Bytes; Domain::COUNT + 1],
    /// The host's limit for the device, which may be above the one in force. It binds once it is reached, as that does.
    host_limit: Bytes,
}

impl Ledger {
    pub fn new(budget: Budget) -> Self {
        let books = Books { budget, usage: Usage::default(), ceilings: Default::default(), host_limit: Bytes::MAX };
        let ledger = Self(Arc::new(Mutex::new(books)));
        ledger.set_budget(budget);
        ledger
    }

    pub fn budget(&self) -> Budget {
        self.0.lock().budget
    }

    pub fn set_budget(&self, budget: Budget) {
        self.set_budget_below(budget, budget.device_limit());
    }

    /// For a budget whose device limit is lower than the host's, because the driver lacks memory.
    pub fn set_budget_below(&self, budget: Budget, host_limit: Bytes) {
        let books = &mut *self.0.lock();
        books.host_limit = host_limit;
        books.budget = budget;
        let limits = Domain::ALL.iter().map(|&domain| budget.limit(domain)).chain([budget.device_limit()]);
        for ((account, ceiling), limit) in books.usage.accounts.iter_mut().zip(&mut books.ceilings).zip(limits) {
            account.limit = limit;
            *ceiling = limit.max(account.total());
        }
    }

    pub fn usage(&self) -> Usage {
        self.0.lock().usage
    }

    pub fn reserve(&self, domain: Domain, bytes: Bytes) -> Option<Charge> {
        self.reserve_all([(domain, bytes)]).map(|[charge]| charge)
    }

    /// Reserves every amount, or none.
    pub fn reserve_all<const N: usize>(&self, amounts: [(Domain, Bytes); N]) -> Option<[Charge; N]> {
        self.reserve_under(amounts, |books, account| books.usage.accounts[account].limit)
    }

    /// Reserves only if `headroom` stays free beside it.
    pub fn reserve_leaving(&self, domain: Domain, bytes: Bytes, headroom: Bytes) -> Option<Charge> {
        let bound = |books: &Books, account: usize| books.usage.accounts[account].limit - headroom;
        self.reserve_under([(domain, bytes)], bound).map(|[charge]| charge)
    }

    /// Reserves for a smaller version of something, which may overlap the larger one above a lowered limit, but
    /// never above what was in use when the limit was lowered.
    pub fn reserve_to_shrink(&self, domain: Domain, bytes: Bytes) -> Option<Charge> {
        self.reserve_under([(domain, bytes)], |books, account| books.ceilings[account]).map(|[charge]| charge)
    }

    fn reserve_under<const N: usize>(
        &self,
        amounts: [(Domain, Bytes); N],
        bound: impl Fn(&Books, usize) -> Bytes,
    ) -> Option<[Charge; N]> {
        let mut books = self.0.lock();
        let mut after = books.usage;
        for (domain, bytes) in amounts.into_iter().filter(|&(_, bytes)| bytes > Bytes::ZERO) {
            for index in accounts_of(domain) {
                let account = &mut after.accounts[index];
                account.reserved += bytes;
                account.peak = account.peak.max(account.total());
                if account.total() > bound(&books, index) || account.total() == Bytes::MAX {
                    return None;
                }
            }
        }
        books.usage = after;
        Some(amounts.map(|(domain, bytes)| Charge { ledger: self.clone(), domain, bytes, stage: Stage::Reserved }))
    }
}

/// Bytes of one domain, charged until this is dropped.
#[must_use]
pub struct Charge {
    ledger: Ledger,
    domain: Domain,
    bytes: Bytes,
    stage: Stage,
}

impl Charge {
    pub fn bytes(&self) -> Bytes {
        self.bytes
    }

    pub fn advance(&mut self, stage: Stage) {
        let mut books = self.ledger.0.lock();
        for index in accounts_of(self.domain) {
            *books.usage.accounts[index].stage(self.stage) -= self.bytes;
            *books.usage.accounts[index].stage(stage) += self.bytes;
        }
        self.stage = stage;
    }

    /// Moves up to `bytes` to a charge of their own.
    pub fn split(&mut self, bytes: Bytes) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self { ledger: self.ledger.clone(), bytes, ..*self }
    }

    /// Takes over another charge of the same domain and stage.
    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Returns what is charged beyond `bytes`.
    pub fn shrink_to(&mut self, bytes: Bytes) {
        let returned = self.bytes - bytes;
        self.bytes -= returned;
        let books = &mut *self.ledger.0.lock();
        for index in accounts_of(self.domain) {
            let account = &mut books.usage.accounts[index];
            *account.stage(self.stage) -= returned;
            if account.total() <= account.limit {
                books.ceilings[index] = account.limit;
            } else if index == DEVICE && account.total() <= books.host_limit {
                books.ceilings[index] = books.ceilings[index].min(books.host_limit);
            }
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink_to(Bytes::ZERO);
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Charge({} of {} memory, {:?})", self.bytes, self.domain, self.stage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_in_several_domains_is_all_or_nothing() {
        let ledger = Ledger::new(Budget::device(Bytes::new(100)));
        let both = |geometry| [(Domain::Textures, Bytes::new(60)), (Domain::Geometry, Bytes::new(geometry))];
        assert!(ledger.reserve_all(both(41)).is_none());
        assert_eq!(ledger.usage().device().peak, Bytes::ZERO);
        let charges = ledger.reserve_all(both(40)).unwrap();
        assert_eq!(ledger.usage().device().reserved, Bytes::new(100));
        drop(charges);
        assert_eq!(ledger.usage().total(), Bytes::ZERO);
    }

    #[test]
    fn the_hosts_limit_binds_once_reached_while_the_drivers_is_not() {
        let ledger = Ledger::new(Budget::device(Bytes::new(100)));
        let take = |bytes| ledger.reserve(Domain::Textures, Bytes::new(bytes)).unwrap();
        let shrink = |bytes| ledger.reserve_to_shrink(Domain::Textures, Bytes::new(bytes));
        let large = take(60);
        let _small = take(40);
        ledger.set_budget_below(Budget::device(Bytes::new(30)), Bytes::new(50));
        drop(large);
        assert!(shrink(11).is_none() && shrink(10).is_some());
    }

    #[test]
    fn a_lowered_limit_refuses_growth_and_binds_once_reached() {
        let ledger = Ledger::new(Budget::device(Bytes::new(100)));
        let take = |bytes| ledger.reserve(Domain::Textures, Bytes::new(bytes));
        let shrink = |bytes| ledger.reserve_to_shrink(Domain::Textures, Bytes::new(bytes));
        let large = take(60).unwrap();
        let small = take(20).unwrap();
        ledger.set_budget(Budget::device(Bytes::new(30)));
        assert!(take(1).is_none() && shrink(1).is_none());
        drop(small);
        let smaller = shrink(15).unwrap();
        drop(large);
        assert!(shrink(16).is_none() && take(15).is_some());
        drop(smaller);
        assert_eq!(ledger.usage().total(), Bytes::ZERO);
    }
}
