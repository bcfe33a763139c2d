//! Tells blocking waits, and a host that draws on demand, that another step would get further.

use std::sync::Arc;
#[cfg(not(target_family = "wasm"))]
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;

pub(super) type Wake = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) enum News {
    /// Some work can go on.
    Work = 1,
    /// Memory may have come free.
    Release = 2,
    FrameEnd = 4,
    /// It changes no picture.
    Trivial = 0,
}

#[derive(Clone)]
pub(super) struct Notifier(Arc<Listeners>);

struct Listeners {
    waits: (Sender<()>, Receiver<()>),
    host: Option<(Wake, Mutex<Alarm>)>,
}

/// Sets of [`News`].
#[derive(Default)]
struct Alarm {
    heard: u8,
    /// Empty while a frame begins, and once the host has been woken.
    wakes: u8,
}

impl Notifier {
    pub fn new(wake: Option<Wake>) -> Self {
        let host = wake.map(|wake| (wake, Mutex::new(Alarm { heard: 0, wakes: News::Work as u8 })));
        Self(Arc::new(Listeners { waits: crossbeam_channel::bounded(1), host }))
    }

    pub fn notify(&self, news: News) {
        let _ = self.0.waits.0.try_send(());
        self.change(|alarm| alarm.heard |= news as u8);
    }

    /// Says that there is work.
    pub fn wake_host(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let notifier = self.clone();
        move || notifier.notify(News::Work)
    }

    /// Call when a frame begins, before it hears the news.
    pub fn hush(&self) {
        self.change(|alarm| *alarm = Alarm::default());
    }

    /// Call when it has begun.
    pub fn listen(&self, wake_reasons: WakeReasons) {
        let wakes = [(true, News::Work), (wake_reasons.room, News::Release), (wake_reasons.frame_end, News::FrameEnd)];
        self.change(|alarm| {
            alarm.wakes = wakes.into_iter().filter(|&(wanted, _)| wanted).map(|(_, news)| news as u8).sum();
            alarm.heard |= if wake_reasons.frame { News::Work as u8 } else { 0 };
        });
    }

    fn change(&self, change: impl FnOnce(&mut Alarm)) {
        let Some((wake, alarm)) = &self.0.host else { return };
        let mut alarm = alarm.lock();
        change(&mut alarm);
        if alarm.heard & alarm.wakes != 0 {
            alarm.wakes = 0;
            drop(alarm);
            wake();
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn wait(&self, timeout: Duration) {
        let _ = self.0.waits.1.recv_timeout(timeout);
    }
}

/// What would bring the picture on, besides news from a worker.
#[derive(Clone, Copy)]
pub(super) struct WakeReasons {
    /// Another frame, at once.
    pub frame: bool,
    pub room: bool,
    pub frame_end: bool,
}
