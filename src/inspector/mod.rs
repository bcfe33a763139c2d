//! Where the memory goes, as egui widgets. They use only what the crate exports.

mod details;
mod history;
mod listing;
mod memory;
mod pictures;
mod table;
mod texture;

use std::fmt;

use egui::{Color32, Ui};
use resident::{Frame, Resources};

pub use self::texture::TextureInspector;

/// From Okabe and Ito's palette, whose colours stay apart in the common kinds of colour blindness.
const BLUE: Color32 = Color32::from_rgb(0x56, 0xb4, 0xe9);
const ORANGE: Color32 = Color32::from_rgb(0xe6, 0x9f, 0x00);
const PURPLE: Color32 = Color32::from_rgb(0xcc, 0x79, 0xa7);

/// An egui widget with the ledger, a budget slider, plots over time, and a table of the assets.
///
/// ```
/// # use resident::{Frame, Inspector, Resources, egui};
/// fn debug_window(context: &egui::Context, inspector: &mut Inspector, resources: &Resources, frame: &Frame) {
///     egui::Window::new("Assets").show(context, |ui| inspector.show(ui, resources, frame));
/// }
/// ```
#[derive(Default)]
pub struct Inspector {
    lists_assets: bool,
    memory: memory::Memory,
    history: history::History,
    table: table::Table,
    details: details::Details,
}

impl Inspector {
    /// Call it once in each frame, with that frame. It fills the room that `ui` has, and is best given 400 points across.
    pub fn show(&mut self, ui: &mut Ui, resources: &Resources, frame: &Frame) {
        self.history.sample(ui.ctx(), resources, frame);
        ui.label(frame.coverage().to_string());
        ui.label(format!("{:.2} levels missing", frame.coverage().missing_levels()));
        self.memory.show_device(ui, resources);
        ui.separator();
        ui.horizontal(|ui| {
            ui.selectable_value(&mut self.lists_assets, false, "Overview");
            ui.selectable_value(&mut self.lists_assets, true, "Assets");
        });
        if !self.lists_assets {
            egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                memory::show_domains(ui, resources);
                self.history.show(ui);
            });
            return;
        }
        if let Some(asset) = self.table.selected {
            let panel = egui::Panel::bottom("asset").frame(egui::Frame::NONE).resizable(true);
            let is_open = panel
                .default_size(ui.available_height() * 0.55)
                .show(ui, |ui| self.details.show(ui, resources, frame, asset));
            self.table.selected.take_if(|_| !is_open.inner);
        }
        self.table.show(ui, resources, frame);
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector").field("selected", &self.table.selected).finish_non_exhaustive()
    }
}
