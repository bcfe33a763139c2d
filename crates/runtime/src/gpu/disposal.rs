//! Destroys what the GPU is done with, away from the render thread: a real driver may take milliseconds to free memory.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use resident_core::budget::Charge;
use web_time::Instant;

/// A frame waits this long for one object to be destroyed, and then goes on without submitting.
const FRAME_PATIENCE: Duration = Duration::from_micros(100);
/// After a frame has missed its turn, destroying pauses for up to this long, so that the next has one.
const PAUSE: Duration = Duration::from_millis(40);

pub(crate) enum Object {
    /// One of the library's, by its view.
    View(wgpu::TextureView),
    Texture(wgpu::Texture),
    Buffer(wgpu::Buffer),
}

impl Object {
    /// Frees the memory now, whatever views and bind groups still name it.
    fn destroy(self) {
        match self {
            Self::View(view) => {
                let texture = view.texture().clone();
                // A view that outlives its texture is left to the next poll, which takes wgpu's lock for writing to end it.
                drop(view);
                texture.destroy();
            }
            Self::Texture(texture) => texture.destroy(),
            Self::Buffer(buffer) => buffer.destroy(),
        }
    }
}

/// Objects, and the charge that is dropped after them.
pub(crate) type Garbage = ([Option<Object>; 2], Option<Charge>);

/// wgpu has one lock for a device, which `destroy` takes for writing and most other calls for reading. While a `destroy` waits for a
/// long reader, such as a host's `poll(Wait)`, every new reader waits too. So the library's own calls take [turns](Self::turn) here
/// first, where a frame can give up.
pub(crate) struct Disposal {
    queue: (Sender<Garbage>, Receiver<Garbage>),
    /// How much of that has not been dropped yet.
    pending: AtomicUsize,
    has_freed: AtomicBool,
    /// A job has been given out to [run](Self::run) it.
    is_running: AtomicBool,
    turns: RwLock<()>,
    a_frame_has_missed: AtomicBool,
    /// Held from taking an item until it is gone, which keeps their order.
    in_hand: Mutex<()>,
}

impl Disposal {
    pub fn new() -> Self {
        Self {
            queue: crossbeam_channel::unbounded(),
            pending: AtomicUsize::new(0),
            has_freed: AtomicBool::new(false),
            is_running: AtomicBool::new(false),
            turns: RwLock::new(()),
            a_frame_has_missed: AtomicBool::new(false),
            in_hand: Mutex::new(()),
        }
    }

    /// Nothing is destroyed while this lives.
    pub fn turn(&self) -> RwLockReadGuard<'_, ()> {
        self.turns.read_recursive()
    }

    /// A [turn](Self::turn), unless a `destroy` is held up.
    pub fn turn_for_a_frame(&self) -> Option<RwLockReadGuard<'_, ()>> {
        let turn = self.turns.try_read_for(FRAME_PATIENCE);
        self.a_frame_has_missed.store(turn.is_none(), Ordering::Relaxed);
        turn
    }

    /// Returns whether it is queued, and so needs a [run](Self::run). A charge alone is dropped at once, unless it has to keep its place.
    pub fn add(&self, garbage: Garbage) -> bool {
        if garbage.0.iter().all(Option::is_none) && !self.is_busy() {
            return false;
        }
        self.pending.fetch_add(1, Ordering::SeqCst);
        self.queue.0.send(garbage).is_ok()
    }

    pub fn pending(&self) -> usize {
        self.pending.load(Ordering::SeqCst)
    }

    pub fn is_busy(&self) -> bool {
        self.pending() > 0
    }

    /// Whether anything has been freed since the last call.
    pub fn take_progress(&self) -> bool {
        self.has_freed.swap(false, Ordering::SeqCst)
    }

    /// Returns whether the caller has to [run](Self::run) it. Otherwise somebody is at it.
    pub fn start(&self) -> bool {
        self.is_busy() && !self.is_running.swap(true, Ordering::SeqCst)
    }

    /// Destroys all that is queued, and lets others have their turns in between. It calls `tell` when it pauses, and at the end.
    pub fn run(&self, tell: impl Fn()) {
        loop {
            let turn = self.turns.write();
            let has_destroyed = self.destroy_next();
            RwLockWriteGuard::unlock_fair(turn);
            if self.a_frame_has_missed.load(Ordering::Relaxed) {
                tell();
                self.wait_for_a_frame();
            }
            if !has_destroyed || !self.is_busy() {
                self.is_running.store(false, Ordering::SeqCst);
                if !self.start() {
                    return tell();
                }
            }
        }
    }

    fn wait_for_a_frame(&self) {
        let started = Instant::now();
        while self.a_frame_has_missed.load(Ordering::Relaxed) && started.elapsed() < PAUSE {
            std::thread::sleep(PAUSE / 40);
        }
        self.a_frame_has_missed.store(false, Ordering::Relaxed);
    }

    /// Returns when all that is queued is gone. It takes no turn, so it may be called during one.
    pub fn finish(&self) {
        while self.destroy_next() {}
    }

    fn destroy_next(&self) -> bool {
        let _in_hand = self.in_hand.lock();
        let Ok((objects, charge)) = self.queue.1.try_recv() else { return false };
        for object in objects.into_iter().flatten() {
            object.destroy();
        }
        drop(charge);
        self.has_freed.store(true, Ordering::SeqCst);
        self.pending.fetch_sub(1, Ordering::SeqCst);
        true
    }
}
