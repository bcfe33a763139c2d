//! Admission to host memory.
//!
//! A job asks for all that it needs at once, and holds nothing while it waits. What it wants to keep between two
//! stages goes into the cache, from which any waiting job can take the room back. So jobs cannot deadlock.

mod backlog;
mod cache;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use resident_core::budget::{Blob, Charge, Domain, Ledger, Stage};
use resident_core::error::{Error, Result};
use resident_core::priority::{Turnstile, Urgency};
use resident_core::units::Bytes;

use self::backlog::Backlog;
pub(crate) use self::backlog::{ImageWork, Turn};
use self::cache::Cache;

/// The limits are high enough for the largest ordinary file. These windows keep ordinary use far below them: a job
/// that would overfill one waits until the others are done.
const ENCODED_WINDOW: Bytes = Bytes::mib(32);
/// Of what has been read, and waits for the belt. Reading further ahead would only take memory.
const UNSTAGED_WINDOW: Bytes = Bytes::mib(8);
const DECODING_WINDOW_PER_WORKER: Bytes = Bytes::mib(128);

/// The most that a job will hold at one time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub encoded: Bytes,
    pub decoded: Bytes,
    pub scratch: Bytes,
}

impl Needs {
    pub fn encoded(encoded: Bytes) -> Self {
        Self { encoded, ..Self::default() }
    }

    /// `None` for a domain that jobs do not ask for.
    pub fn of_domain(&mut self, domain: Domain) -> Option<&mut Bytes> {
        match domain {
            Domain::Encoded => Some(&mut self.encoded),
            Domain::Decoded => Some(&mut self.decoded),
            Domain::Scratch => Some(&mut self.scratch),
            _ => None,
        }
    }

    fn amounts(self) -> [(Domain, Bytes); 3] {
        [(Domain::Encoded, self.encoded), (Domain::Decoded, self.decoded), (Domain::Scratch, self.scratch)]
    }
}

/// Clones share the same memory.
#[derive(Clone)]
pub(crate) struct HostMemory(Arc<Gate>);

struct Gate {
    ledger: Ledger,
    decoding_window: Bytes,
    cache_size: Bytes,
    /// Jobs queue here, so that small ones cannot starve a large one.
    turnstile: Turnstile,
    backlog: Arc<Backlog>,
    state: Mutex<GateState>,
}

#[derive(Default)]
struct GateState {
    passes: usize,
    encoded: Bytes,
    unstaged: Bytes,
    decoding: Bytes,
    cache: Cache,
    /// The job at the turnstile.
    waiting: Option<Waker>,
}

impl HostMemory {
    pub fn new(ledger: Ledger, workers: usize, cache_size: Bytes) -> Self {
        let decoding_window = Bytes::new(DECODING_WINDOW_PER_WORKER.get() * workers.max(1) as u64);
        Self(Arc::new(Gate {
            ledger,
            decoding_window,
            cache_size,
            turnstile: Default::default(),
            backlog: Arc::new(Backlog::new(decoding_window)),
            state: Default::default(),
        }))
    }

    /// Waits for `needs`; fails if they do not fit even when no other job holds anything.
    pub async fn admit(&self, needs: Needs, urgency: &Urgency) -> Result<Grant> {
        self.admit_counting(needs, needs, urgency).await
    }

    /// For long work on a streamed image, which has a queue and a window of its own, so that it holds no quick job up. `bytes`
    /// is what it will really take of its `needs`.
    pub async fn admit_image(
        &self,
        work: ImageWork,
        (needs, bytes): (Needs, Bytes),
        urgency: &Urgency,
    ) -> Result<(Grant, Turn)> {
        let turn = self.0.backlog.enter(work, bytes, urgency).await;
        Ok((self.admit_counting(needs, Needs::default(), urgency).await?, turn))
    }

    /// `counted` is the part of `needs` that counts towards the windows.
    async fn admit_counting(&self, needs: Needs, counted: Needs, urgency: &Urgency) -> Result<Grant> {
        if self.0.turnstile.is_free()
            && let Poll::Ready(result) = self.try_admit(needs, counted, None)
        {
            return result;
        }
        let _turn = self.0.turnstile.enter(urgency).await;
        poll_fn(|context| self.try_admit(needs, counted, Some(context.waker()))).await
    }

    fn try_admit(&self, needs: Needs, counted: Needs, waker: Option<&Waker>) -> Poll<Result<Grant>> {
        let mut state = self.0.state.lock();
        let fits =
            |held: Bytes, more: Bytes, window| held == Bytes::ZERO || more == Bytes::ZERO || held + more <= window;
        if fits(state.encoded, counted.encoded, ENCODED_WINDOW)
            && fits(state.unstaged, counted.encoded, UNSTAGED_WINDOW)
            && fits(state.decoding, counted.decoded + counted.scratch, self.0.decoding_window)
        {
            match self.grant(&mut state, needs, counted) {
                Err(_) if state.passes > 0 => {}
                result => return Poll::Ready(result),
            }
        }
        state.waiting = waker.cloned().or(state.waiting.take());
        Poll::Pending
    }

    /// For work that cannot wait its turn. Only the limits apply.
    pub fn admit_now(&self, needs: Needs) -> Result<Grant> {
        self.grant(&mut self.0.state.lock(), needs, needs)
    }

    /// Charges memory that belongs to no job, and stays for as long as its owner likes.
    pub fn charge(&self, domain: Domain, bytes: Bytes) -> Result<Charge> {
        let [mut charge] = self.reserve(&mut self.0.state.lock(), [(domain, bytes)])?;
        charge.advance(Stage::Resident);
        Ok(charge)
    }

    pub fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    fn grant(&self, state: &mut GateState, needs: Needs, counted: Needs) -> Result<Grant> {
        let [encoded, decoded, scratch] = self.reserve(state, needs.amounts())?;
        Ok(Grant { encoded, decoded, scratch, pass: self.pass(state, counted) })
    }

    /// Empties the cache as far as that takes.
    fn reserve<const N: usize>(&self, state: &mut GateState, amounts: [(Domain, Bytes); N]) -> Result<[Charge; N]> {
        loop {
            if let Some(charges) = self.0.ledger.reserve_all(amounts) {
                return Ok(charges);
            }
            let cache_helps = amounts.iter().any(|(domain, _)| matches!(domain, Domain::Encoded | Domain::Decoded));
            if !cache_helps || state.cache.evict().is_none() {
                return Err(self.refusal(&amounts));
            }
        }
    }

    fn pass(&self, state: &mut GateState, needs: Needs) -> Pass {
        state.passes += 1;
        state.encoded += needs.encoded;
        state.decoding += needs.decoded + needs.scratch;
        Pass { memory: self.clone(), needs, unstaged: Bytes::ZERO }
    }

    fn refusal(&self, amounts: &[(Domain, Bytes)]) -> Error {
        let usage = self.0.ledger.usage();
        let excess = |&(domain, bytes): &(Domain, Bytes)| {
            (usage.domain(domain).total() + bytes - usage.domain(domain).limit).min(bytes)
        };
        let (domain, bytes) = amounts.iter().copied().max_by_key(excess).expect("something was asked for");
        let account = usage.domain(domain);
        let sufficient = (account.total() + bytes).printable_ceiling();
        let free = account.limit - account.total();
        let limit = account.limit;
        Error::over_budget(
            format!(
                "needs {bytes} of {domain} memory; {free} of {limit} can be freed. Raise that limit to {sufficient}"
            ),
            sufficient,
        )
    }

    /// Gives up cached blobs that are above a lowered limit, and lets a waiting job try a raised one.
    pub fn limits_changed(&self) {
        let mut state = self.0.state.lock();
        let over = || {
            let usage = self.0.ledger.usage();
            [Domain::Encoded, Domain::Decoded].iter().any(|&d| usage.domain(d).total() > usage.domain(d).limit)
        };
        while over() && state.cache.evict().is_some() {}
        state.wake();
    }

    /// Waits for room for a few bytes that are kept while their job waits for more.
    pub async fn admit_small(&self, bytes: Bytes, urgency: &Urgency) -> Result<Charge> {
        let [encoded, ..] = self.admit(Needs::encoded(bytes), urgency).await?.into_charges();
        Ok(encoded)
    }

    /// Lets a job use a blob that is kept anyway.
    pub fn hold(&self, blob: Arc<Blob>) -> Held {
        Held { blob, pass: self.pass(&mut self.0.state.lock(), Needs::default()) }
    }

    /// Makes jobs that lack memory wait for as long as the result lives: something is about to be freed.
    pub fn expect_release(&self) -> impl Send + use<> {
        self.pass(&mut self.0.state.lock(), Needs::default())
    }

    /// An empty place in the cache.
    pub fn cached(&self) -> Cached {
        Cached { memory: self.clone(), number: AtomicU64::new(0) }
    }
}

impl GateState {
    fn wake(&mut self) {
        if let Some(waker) = self.waiting.take() {
            waker.wake();
        }
    }
}

/// Says that a job holds memory which it will give back without needing more.
pub(crate) struct Pass {
    memory: HostMemory,
    needs: Needs,
    unstaged: Bytes,
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut state = self.memory.0.state.lock();
        state.passes -= 1;
        state.encoded -= self.needs.encoded;
        state.unstaged -= self.unstaged;
        state.decoding -= self.needs.decoded + self.needs.scratch;
        state.wake();
    }
}

/// Admitted needs.
pub(crate) struct Grant {
    encoded: Charge,
    decoded: Charge,
    scratch: Charge,
    /// Last, so that the charges are back when it wakes the next job.
    pass: Pass,
}

impl Grant {
    /// Adds to the grant, if there is room now.
    pub fn extend(&mut self, needs: Needs) -> Result<()> {
        let mut more = self.pass.memory.admit_now(needs)?;
        // They go on counting towards the windows.
        let all = self.pass.needs;
        let Needs { encoded, decoded, scratch } = std::mem::take(&mut more.pass.needs);
        self.pass.needs =
            Needs { encoded: all.encoded + encoded, decoded: all.decoded + decoded, scratch: all.scratch + scratch };
        self.encoded.absorb(more.encoded);
        self.decoded.absorb(more.decoded);
        self.scratch.absorb(more.scratch);
        Ok(())
    }

    /// As [`HostMemory::expect_release`].
    pub fn expect_release(&self) -> impl Send + use<> {
        self.pass.memory.expect_release()
    }

    /// Keeps the memory, and lets other jobs count it as memory that will not come back.
    pub fn into_charges(self) -> [Charge; 3] {
        [self.encoded, self.decoded, self.scratch]
    }

    /// Returns the memory that has not been taken.
    pub fn into_pass(self) -> Pass {
        drop((self.encoded, self.decoded, self.scratch));
        self.pass
    }

    /// Gives `bytes` their part of the decoded memory.
    pub fn blob(&mut self, bytes: Vec<u8>) -> Arc<Blob> {
        let charge = self.take_decoded(Bytes::of(&bytes));
        Blob::new(bytes, charge)
    }

    /// Takes a part of the decoded memory, for something that outlasts the job.
    pub fn take_decoded(&mut self, bytes: Bytes) -> Charge {
        let mut charge = self.decoded.split(bytes);
        charge.advance(Stage::Resident);
        charge
    }

    /// As [`keep_encoded`](Self::keep_encoded), for bytes that go to the belt as they are.
    pub fn keep_unstaged(mut self, bytes: Vec<u8>) -> Held {
        self.pass.unstaged = Bytes::of(&bytes);
        self.pass.memory.0.state.lock().unstaged += self.pass.unstaged;
        self.keep_encoded(bytes)
    }

    /// Keeps `bytes`, as they were read, and returns the rest of the grant.
    pub fn keep_encoded(self, bytes: Vec<u8>) -> Held {
        drop((self.decoded, self.scratch));
        Held { blob: Blob::new(bytes, self.encoded), pass: self.pass }
    }

    /// Keeps decoded `bytes`, and returns the rest of the grant. All of it still counts towards the windows: decoding
    /// further ahead of the belt doubles the memory of a load, and does not shorten it.
    pub fn keep_decoded(self, bytes: Vec<u8>) -> Held {
        drop((self.encoded, self.scratch));
        Held { blob: Blob::new(bytes, self.decoded), pass: self.pass }
    }
}

/// A blob that a job is using.
pub(crate) struct Held {
    pub blob: Arc<Blob>,
    pub pass: Pass,
}

/// A place in the cache, emptied when it is dropped or when the room is needed.
pub(crate) struct Cached {
    memory: HostMemory,
    /// Changed only under the gate's lock.
    number: AtomicU64,
}

impl Cached {
    pub fn put(&self, blob: &Arc<Blob>) {
        let gate = &self.memory.0;
        let mut state = gate.state.lock();
        let number = state.cache.insert(blob.clone());
        state.cache.remove(self.number.swap(number, Ordering::Relaxed));
        while state.cache.bytes() > gate.cache_size {
            state.cache.evict();
        }
    }

    pub fn is_filled(&self) -> bool {
        self.memory.0.state.lock().cache.contains(self.number.load(Ordering::Relaxed))
    }

    pub fn get(&self) -> Option<Held> {
        let mut state = self.memory.0.state.lock();
        let blob = state.cache.remove(self.number.load(Ordering::Relaxed))?;
        self.number.store(state.cache.insert(blob.clone()), Ordering::Relaxed);
        Some(Held { blob, pass: self.memory.pass(&mut state, Needs::default()) })
    }

    pub fn clear(&self) {
        if self.number.load(Ordering::Relaxed) != 0 {
            let mut state = self.memory.0.state.lock();
            let blob = state.cache.remove(self.number.swap(0, Ordering::Relaxed));
            drop(state);
            drop(blob);
        }
    }
}

impl Drop for Cached {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use resident_core::budget::Budget;

    use super::*;

    fn must_wait(memory: &HostMemory, mib: u64) -> bool {
        let needs = Needs::encoded(Bytes::mib(mib));
        memory.try_admit(needs, needs, None).is_pending()
    }

    #[test]
    fn a_grant_fills_the_window_with_its_extensions_until_the_job_is_done() {
        let memory = HostMemory::new(Ledger::new(Budget::device(Bytes::mib(8))), 2, Bytes::ZERO);
        let mut grant = memory.admit_now(Needs { decoded: Bytes::kib(1), ..Needs::encoded(Bytes::mib(10)) }).unwrap();
        assert!(!must_wait(&memory, 22) && must_wait(&memory, 23));
        grant.extend(Needs::encoded(Bytes::mib(10))).unwrap();
        assert!(!must_wait(&memory, 12) && must_wait(&memory, 13));
        let held = grant.keep_decoded(vec![0; 1024]);
        assert!(must_wait(&memory, 13));
        drop(held);
        let state = memory.0.state.lock();
        assert_eq!((state.passes, state.encoded, state.decoding), (0, Bytes::ZERO, Bytes::ZERO));
    }
}
