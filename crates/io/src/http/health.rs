//! Which servers are failing, so that they get few requests however many reads wait for them.

use std::collections::HashMap;
use std::time::Duration;

use web_time::Instant;

use super::url::Url;

/// After so many failures in a row, a server counts as down.
const MOST_FAILURES: u32 = 6;
const LONGEST_INTERVAL: Duration = Duration::from_secs(15);

struct Trouble {
    failures: u32,
    since: Instant,
    /// While it is down, no request but a probe is sent before this.
    next_request: Instant,
    /// It has asked to be left alone until then.
    pause_end: Instant,
}

/// By origin.
#[derive(Default)]
pub(super) struct Health(HashMap<String, Trouble>);

impl Health {
    pub fn admits(&self, url: &Url, is_probe: bool, now: Instant) -> bool {
        let admits = |it: &Trouble| it.pause_end <= now && (is_probe || it.next_request <= now);
        self.0.is_empty() || self.0.get(&url.origin()).is_none_or(admits)
    }

    pub fn is_down(&self, url: &Url) -> bool {
        self.0.get(&url.origin()).is_some_and(|it| it.failures >= MOST_FAILURES)
    }

    /// A server that is down gets the next request after a quarter of the time for which it has been, and `least`.
    pub fn note_request(&mut self, url: &Url, least: Duration, now: Instant) {
        if let Some(trouble) = self.0.get_mut(&url.origin()).filter(|it| it.failures >= MOST_FAILURES) {
            trouble.next_request = now + ((now - trouble.since) / 4).max(least).min(LONGEST_INTERVAL);
        }
    }

    /// Any answer counts that another try would not change.
    pub fn note_answer(&mut self, url: &Url, now: Instant) {
        let Some(trouble) = self.0.remove(&url.origin()).filter(|it| it.pause_end > now) else { return };
        self.0.insert(url.origin(), Trouble { failures: 0, since: now, next_request: now, ..trouble });
    }

    /// Returns whether the server is down.
    pub fn note_failure(&mut self, url: &Url, pause: Option<Duration>, now: Instant) -> bool {
        let new = Trouble { failures: 0, since: now, next_request: now, pause_end: now };
        let trouble = self.0.entry(url.origin()).or_insert(new);
        trouble.failures = trouble.failures.saturating_add(1);
        trouble.pause_end = trouble.pause_end.max(now + pause.unwrap_or_default());
        trouble.failures >= MOST_FAILURES
    }
}
