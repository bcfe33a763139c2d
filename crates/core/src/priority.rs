//! How soon something is wanted, and the queues in which jobs wait by that.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::task::{Poll, Waker};

use parking_lot::Mutex;

/// In every queue, whoever has waited longest goes after being passed over this often.
pub const PASSES: u32 = 7;

/// Counts the times that any [`Urgency`] was raised.
static RAISES: AtomicU64 = AtomicU64::new(0);

/// How soon a request is wanted. It orders reads, decodes and uploads, and passes to dependencies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Priority {
    /// It may never be needed, and has at most a quarter of the concurrent loads.
    Prefetch,
    /// After the usual requests, as are the levels that are fetched ahead.
    Low,
    /// The usual requests, and the levels that a view needs now.
    #[default]
    Normal,
    /// An eighth of the concurrent loads is kept free for this and for `Urgent`.
    High,
    /// Before everything else.
    Urgent,
}

impl Priority {
    #[doc(hidden)]
    pub const COUNT: usize = Self::Urgent as usize + 1;
}

/// The priority of an entry's jobs, which can change while they wait. Clones share it.
#[derive(Clone)]
pub struct Urgency(Arc<Standing>);

struct Standing {
    priority: AtomicU8,
    is_finishing: AtomicBool,
    pixels: AtomicU32,
}

impl Urgency {
    pub fn new(priority: Priority) -> Self {
        Self(Arc::new(Standing { priority: (priority as u8).into(), is_finishing: false.into(), pixels: 0.into() }))
    }

    pub fn set(&self, priority: Priority) {
        if self.0.priority.swap(priority as u8, Ordering::Relaxed) < priority as u8 {
            RAISES.fetch_add(1, Ordering::Release);
        }
    }

    /// A job that has only copying left goes before the others of its priority, and gives back its memory before they take more.
    /// Only the job itself says so, while it is in no queue.
    pub fn set_finishing(&self, is_finishing: bool) {
        self.0.is_finishing.store(is_finishing, Ordering::Relaxed);
    }

    pub fn get(&self) -> Priority {
        let all = [Priority::Prefetch, Priority::Low, Priority::Normal, Priority::High, Priority::Urgent];
        all[usize::from(self.0.priority.load(Ordering::Relaxed))]
    }

    /// Says how many pixels show a fallback until the entry has been opened.
    pub fn set_pixels(&self, pixels: u32) {
        self.0.pixels.store(pixels, Ordering::Relaxed);
    }

    pub fn pixels(&self) -> u32 {
        self.0.pixels.load(Ordering::Relaxed)
    }

    fn rank(&self) -> u8 {
        2 * self.0.priority.load(Ordering::Relaxed) + u8::from(self.0.is_finishing.load(Ordering::Relaxed))
    }
}

/// The most urgent goes first. It may be searched from end to end, so it is only for jobs, whose number is capped.
pub struct Queue<T> {
    waiting: VecDeque<(Urgency, T)>,
    passes: u32,
    /// None is more urgent than this, while [`RAISES`] is the second. A search stops at the first that is as urgent.
    ceiling: (u8, u64),
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { waiting: VecDeque::new(), passes: 0, ceiling: (0, 0) }
    }
}

impl<T> Queue<T> {
    pub fn push(&mut self, urgency: Urgency, item: T) {
        self.ceiling.0 = self.ceiling.0.max(urgency.rank());
        self.waiting.push_back((urgency, item));
    }

    pub fn pop(&mut self) -> Option<T> {
        self.pop_where(|_| true)
    }

    pub fn pop_where(&mut self, may_go: impl Fn(&T) -> bool) -> Option<T> {
        let raises = RAISES.load(Ordering::Acquire);
        let urgencies = self.waiting.iter().map(|(urgency, _)| urgency.rank());
        if self.ceiling.1 != raises || !urgencies.clone().any(|urgency| urgency >= self.ceiling.0) {
            self.ceiling = (urgencies.max().unwrap_or_default(), raises);
        }
        let ready = self.waiting.iter().enumerate().filter(|(_, (_, item))| may_go(item));
        let mut ready = ready.map(|(at, (urgency, _))| (at, urgency.rank()));
        let oldest = ready.clone().next()?.0;
        let first = ready.clone().find(|&(_, urgency)| urgency >= self.ceiling.0);
        let (first, _) = first.or_else(|| ready.by_ref().rev().max_by_key(|&(_, urgency)| urgency))?;
        let at = if self.passes < PASSES { first } else { oldest };
        self.passes = if at == oldest { 0 } else { self.passes + 1 };
        self.waiting.remove(at).map(|(_, item)| item)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.waiting.iter().map(|(_, item)| item)
    }

    pub fn extract(&mut self, mut which: impl FnMut(&T) -> bool) -> Vec<T> {
        let places: Vec<_> = self.iter().enumerate().filter(|(_, item)| which(item)).map(|(at, _)| at).collect();
        places.into_iter().rev().filter_map(|at| self.waiting.remove(at)).map(|(_, item)| item).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

/// Lets one job through at a time, the most urgent first.
#[derive(Default)]
pub struct Turnstile(Mutex<Turns>);

#[derive(Default)]
struct Turns {
    last_number: u64,
    holder: Option<u64>,
    queue: Queue<(u64, Waker)>,
}

/// A place in the queue, and then the turn itself.
pub struct Turn<'a>(&'a Turnstile, u64);

impl Turnstile {
    /// Whether a job that need not wait for anything else may go by without a turn. Two that met here would start a queue,
    /// in which every later job loses its worker.
    pub fn is_free(&self) -> bool {
        self.0.lock().holder.is_none()
    }

    pub async fn enter(&self, urgency: &Urgency) -> Turn<'_> {
        let turn = {
            let mut turns = self.0.lock();
            turns.last_number += 1;
            Turn(self, turns.last_number)
        };
        poll_fn(|context| {
            let mut turns = self.0.lock();
            if *turns.holder.get_or_insert(turn.1) == turn.1 {
                return Poll::Ready(());
            }
            match turns.queue.waiting.iter_mut().find(|(_, (number, _))| *number == turn.1) {
                Some((_, (_, waker))) => waker.clone_from(context.waker()),
                None => turns.queue.push(urgency.clone(), (turn.1, context.waker().clone())),
            }
            Poll::Pending
        })
        .await;
        turn
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut turns = self.0.0.lock();
        if turns.holder != Some(self.1) {
            return turns.queue.waiting.retain(|(_, (number, _))| *number != self.1);
        }
        let next = turns.queue.pop();
        turns.holder = next.as_ref().map(|&(number, _)| number);
        drop(turns);
        if let Some((_, waker)) = next {
            waker.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_urgent_go_first_and_the_oldest_gets_every_eighth_turn() {
        let mut queue = Queue::default();
        let raised = Urgency::new(Priority::Low);
        queue.push(Urgency::new(Priority::Low), 0);
        for item in 1..10 {
            queue.push(Urgency::new(Priority::High), item);
        }
        queue.push(raised.clone(), 10);
        raised.set(Priority::Urgent);
        assert!(std::iter::from_fn(|| queue.pop()).eq([10, 1, 2, 3, 4, 5, 6, 0, 7, 8, 9]));
    }
}
