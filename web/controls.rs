//! The page's own fields, and what it says of the picture.

use std::cell::Cell;
use std::rc::Rc;

use resident::{Bytes, Frame, Resources};
use resident_viewer::Mode;

use crate::{Viewer, page};

/// So many failures are named.
const MOST_FAILURES: usize = 3;

pub struct Controls {
    mode: Mode,
    /// The user has ended an edit of the budget. What is half typed has no effect.
    has_new_budget: Rc<Cell<bool>>,
    shown_budget: Bytes,
    /// Why the budget that was asked for is not in force.
    refusal: Option<String>,
}

impl Controls {
    pub fn new(resources: &Resources) -> Self {
        let has_new_budget = Rc::new(Cell::new(false));
        let told = has_new_budget.clone();
        page::listen("budget", "change", move |_: web_sys::Event| told.set(true));
        page::set("inspect", "checked", f64::from(page::size("stage")[0]) / page::pixels_per_point() >= 1000.0);
        let mut controls = Self { mode: Mode::Shaded, has_new_budget, shown_budget: Bytes::ZERO, refusal: None };
        if let Some(text) = page::option("budget") {
            controls.set_budget(resources, &text);
        }
        controls
    }

    fn set_budget(&mut self, resources: &Resources, text: &str) {
        let budget = resources.budget();
        let change = match text.parse() {
            Ok(bytes) => resources.set_budget(budget.with_device(bytes)).map_err(|error| error.to_string()),
            Err(_) => Err("that is no size. Write one like 64 MiB".into()),
        };
        self.refusal =
            change.err().map(|cause| format!("The budget stays {}, and not “{text}”: {cause}.", budget.device_limit()));
        self.shown_budget = Bytes::ZERO;
    }

    /// Carries out what the user has set.
    pub fn apply(&mut self, viewer: &mut Viewer) {
        let text = |id| page::get(id, "value").as_string().unwrap_or_default();
        let mode = text("mode").parse().ok().and_then(|at: usize| Mode::ALL.get(at).copied()).unwrap_or_default();
        viewer.renderer.mode = mode;
        if std::mem::replace(&mut self.mode, mode) != mode {
            let swatch = |(name, [red, green, blue]): &(&str, [u8; 3])| {
                format!("<b style='color:rgb({red} {green} {blue})'>■</b>&nbsp;{name} ")
            };
            page::set("legend", "innerHTML", mode.legend().iter().map(swatch).collect::<String>());
        }
        if self.has_new_budget.take() {
            self.set_budget(&viewer.resources, &text("budget"));
        }
        // The inspector's slider changes it too.
        let budget = viewer.resources.budget().device_limit();
        if std::mem::replace(&mut self.shown_budget, budget) != budget {
            page::set("budget", "value", budget.to_string());
        }
    }

    pub fn report(&self, viewer: &Viewer, frame: &Frame) {
        let mut failures: Vec<_> = viewer.resources.failures().iter().map(ToString::to_string).collect();
        let picture = match failures.len() {
            0 if viewer.scene.model(frame).is_none() => "Loading the scene".into(),
            0 => frame.coverage().to_string(),
            1 => "Incomplete: an asset has failed".into(),
            count => format!("Incomplete: {count} assets have failed"),
        };
        let received = viewer.http.counters().received_bytes;
        page::write("status", &format!("{picture}; {}; {received} received", viewer.resources.usage()));
        failures.sort();
        failures.dedup();
        let lines: Vec<_> = self.refusal.iter().cloned().chain(failures.into_iter().take(MOST_FAILURES)).collect();
        page::write("trouble", &lines.join("\n"));
    }
}
