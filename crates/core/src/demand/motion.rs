//! Where a camera will be by the time that a request made now is published.

use std::collections::VecDeque;
use std::time::Duration;

use glam::{DQuat, DVec3};

use super::view::Pose;

/// The recent times from needing more detail to publishing it.
pub(crate) struct Latency {
    samples: VecDeque<Duration>,
    p95: Duration,
}

impl Default for Latency {
    fn default() -> Self {
        Self { samples: VecDeque::new(), p95: Duration::from_millis(100) }
    }
}

impl Latency {
    const SAMPLES: usize = 64;
    /// Covers the frames that it takes to notice a change of speed and to make room.
    const MARGIN: Duration = Duration::from_millis(150);
    /// Beyond this a straight line says little about where a camera goes.
    const LONGEST_LEAD: Duration = Duration::from_secs(2);

    pub fn record(&mut self, latency: Duration) {
        if self.samples.len() == Self::SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(latency);
        let mut sorted = [Duration::ZERO; Self::SAMPLES];
        let sorted = &mut sorted[..self.samples.len()];
        sorted.copy_from_slice(self.samples.make_contiguous());
        self.p95 = *sorted.select_nth_unstable(self.samples.len() * 95 / 100).1;
    }

    /// How far ahead to look.
    pub fn lead_time(&self) -> Duration {
        (self.p95 + Self::MARGIN).min(Self::LONGEST_LEAD)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Velocity {
    pub linear: DVec3,
    /// The axis of the turn, scaled to radians a second.
    pub angular: DVec3,
}

impl Velocity {
    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    pub fn carry(&self, pose: Pose, time: Duration) -> Pose {
        let seconds = time.as_secs_f64();
        let turn = (self.angular * seconds).clamp_length_max(std::f64::consts::FRAC_PI_2 * 1.5);
        Pose { eye: pose.eye + self.linear * seconds, rotation: DQuat::from_scaled_axis(turn) * pose.rotation }
    }
}

/// Follows one view from frame to frame.
pub(super) struct Motion {
    pose: Pose,
    time: Duration,
    /// The last three measurements, newest first.
    recent: [Velocity; 3],
}

impl Motion {
    pub fn new(pose: Pose, time: Duration) -> Self {
        Self { pose, time, recent: Default::default() }
    }

    pub fn shift(&mut self, by: DVec3) {
        self.pose.eye += by;
    }

    pub fn update(&mut self, pose: Pose, time: Duration) {
        let seconds = (time - self.time).as_secs_f64();
        if seconds > 0.0 {
            let turn = pose.rotation * self.pose.rotation.inverse();
            let turn = if turn.w < 0.0 { -turn } else { turn };
            let angular =
                if pose.rotation == self.pose.rotation { DVec3::ZERO } else { turn.to_scaled_axis() / seconds };
            self.recent =
                [Velocity { linear: (pose.eye - self.pose.eye) / seconds, angular }, self.recent[0], self.recent[1]];
            self.pose = pose;
            self.time = time;
        }
    }

    /// The median of the recent measurements, so that a jump which nobody announced is not taken for speed.
    pub fn velocity(&self) -> Velocity {
        let median = |mut values: [DVec3; 3]| {
            values.sort_unstable_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
            values[1]
        };
        Velocity { linear: median(self.recent.map(|v| v.linear)), angular: median(self.recent.map(|v| v.angular)) }
    }
}
