//! The last minute, as plots.

use std::collections::VecDeque;

use egui::{Color32, RichText, Ui};
use egui_plot::{Line, Plot};
use resident::{Bytes, Counters, Frame, Resources};

use super::{BLUE, ORANGE, PURPLE};

const SECONDS: f64 = 60.0;
/// The frames of this many seconds make one point, which has the worst of them.
const INTERVAL: f64 = 0.2;
const MIB: f64 = Bytes::mib(1).get() as f64;

#[derive(Clone, Copy, Default)]
struct Point {
    time: f64,
    /// What is not covered, of textures and of geometry.
    missing: [f64; 2],
    /// In MiB: what is charged, and what is demanded.
    memory: [f64; 2],
    budget: f64,
    /// In MiB a second: what is read, and what is uploaded.
    moved: [f64; 2],
    update_ms: f64,
}

type Series = (&'static str, Color32, fn(&Point) -> f64);

const PLOTS: [(&str, &[Series]); 4] = [
    (
        "Coverage, %",
        &[
            ("textures", BLUE, |it| 100.0 - 100.0 * it.missing[0]),
            ("geometry", PURPLE, |it| 100.0 - 100.0 * it.missing[1]),
        ],
    ),
    (
        "GPU memory, MiB",
        &[
            ("charged", BLUE, |it| it.memory[0]),
            ("demand", ORANGE, |it| it.memory[1]),
            ("budget", PURPLE, |it| it.budget),
        ],
    ),
    ("MiB a second", &[("read", BLUE, |it| it.moved[0]), ("uploaded", ORANGE, |it| it.moved[1])]),
    ("Render thread, ms", &[("slowest frame", BLUE, |it| it.update_ms)]),
];

#[derive(Default)]
pub(super) struct History {
    points: VecDeque<Point>,
    open: Point,
    /// Egui's number of the last pass that was sampled, and the counters then.
    last: Option<(u64, Counters)>,
    /// When the open point began, and the counters then.
    start: Option<(f64, Counters)>,
}

impl History {
    pub fn sample(&mut self, context: &egui::Context, resources: &Resources, frame: &Frame) {
        let time = context.input(|input| input.time);
        let number = context.cumulative_frame_nr();
        let counters = resources.counters();
        // After frames without the widget, the time of all of them would look like one.
        if let Some((_, before)) = self.last.replace((number, counters)).filter(|&(last, _)| last + 1 == number) {
            let update = counters.update_time.saturating_sub(before.update_time);
            self.open.update_ms = self.open.update_ms.max(update.as_secs_f64() * 1e3);
        }
        let coverages = [frame.coverage(), frame.geometry_coverage()];
        let device = resources.usage().device();
        let memory = [device.total(), coverages[0].demand() + coverages[1].demand()];
        for at in 0..2 {
            self.open.missing[at] = self.open.missing[at].max(1.0 - f64::from(coverages[at].ratio()));
            self.open.memory[at] = self.open.memory[at].max(memory[at].get() as f64 / MIB);
        }
        let (since, before) = *self.start.get_or_insert((time, counters));
        if time - since >= INTERVAL {
            let moved = [counters.read_bytes - before.read_bytes, counters.uploaded_bytes - before.uploaded_bytes];
            let moved = moved.map(|bytes| bytes.get() as f64 / MIB / (time - since));
            let budget = if device.limit == Bytes::MAX { 0.0 } else { device.limit.get() as f64 / MIB };
            self.points.push_back(Point { time, moved, budget, ..std::mem::take(&mut self.open) });
            self.points.retain(|point| time - point.time <= SECONDS);
            self.start = Some((time, counters));
        }
    }

    pub fn show(&self, ui: &mut Ui) {
        let last = self.points.back().copied().unwrap_or_default();
        let height = (ui.available_height() / 4.0 - 26.0).clamp(44.0, 160.0);
        let span = self.points.front().map_or(0.0, |first| last.time - first.time).max(10.0);
        for (title, all) in PLOTS {
            ui.horizontal_wrapped(|ui| {
                ui.strong(title);
                for &(name, color, of) in all.iter() {
                    _ = ui.label(RichText::new(format!("{name} {:.1}", of(&last))).color(color))
                }
            });
            let plot = Plot::new(title).height(height).include_x(-span).include_x(0.0).include_y(0.0).include_y(1.0);
            let plot = plot.show_axes([false, true]).show_grid([false, true]).y_axis_min_width(28.0);
            plot.allow_zoom(false)
                .allow_scroll(false)
                .allow_drag(false)
                .allow_boxed_zoom(false)
                .allow_axis_zoom_drag(false)
                .show(ui, |plot| {
                    for &(name, color, of) in all.iter().rev() {
                        let points: Vec<_> =
                            self.points.iter().map(|point| [point.time - last.time, of(point)]).collect();
                        plot.line(Line::new(name, points).color(color));
                    }
                });
        }
    }
}
