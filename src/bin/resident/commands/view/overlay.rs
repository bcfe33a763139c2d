//! What is written over the picture: the legend, the keys, progress and failures.

use egui::{Align2, Color32, Rect, Ui, vec2};

use super::session::{Session, Shown};
use super::{Settings, tour};

pub const KEYS: [(&str, &str); 14] = [
    ("Drag", "orbit, or look around"),
    ("Right drag", "pan"),
    ("Wheel", "zoom, or set the speed"),
    ("W A S D Q E", "move; Shift hurries"),
    ("C", "orbit or fly camera"),
    ("F", "frame the scene"),
    ("1 to 6", "view mode"),
    ("Space", "freeze streaming"),
    ("- and +", "halve or double the budget"),
    ("L and G", "lead, GPU feedback"),
    ("R", "record a flight path"),
    ("I", "the inspector"),
    ("H", "these keys"),
    ("Esc", "quit"),
];
const TEXTURE_KEYS: [(&str, &str); 6] =
    [("Drag", "pan"), ("Wheel", "zoom"), ("Double click", "fit"), KEYS[11], KEYS[12], KEYS[13]];

const TROUBLE: Color32 = Color32::from_rgb(0xff, 0xb0, 0x00);

fn card(ui: &Ui, room: Rect, corner: Align2, contents: impl FnOnce(&mut Ui)) {
    let area = egui::Area::new(egui::Id::unique(("card", corner)))
        .order(egui::Order::Background)
        .interactable(false)
        .fade_in(false);
    area.pivot(corner).fixed_pos(corner.pos_in_rect(&room.shrink(8.0))).constrain(false).show(ui.ctx(), |ui| {
        ui.set_max_width((room.width() - 200.0).max(120.0));
        egui::Frame::NONE.fill(Color32::from_black_alpha(235)).inner_margin(6).corner_radius(4).show(ui, contents);
    });
}

fn swatch(ui: &mut Ui, name: &str, color: Color32) {
    ui.horizontal(|ui| {
        let rect = ui.allocate_space(vec2(12.0, 12.0)).1;
        ui.painter().rect_filled(rect, 2.0, color);
        ui.label(name);
    });
}

/// `notes` are of the viewer itself, each with whether it is bad.
pub fn show(ui: &Ui, room: Rect, session: &Session, settings: &Settings, notes: &[(String, bool)]) {
    let is_scene = matches!(session.shown, Shown::Scene(_));
    if settings.lists_keys {
        card(ui, room, Align2::LEFT_BOTTOM, |ui| {
            egui::Grid::new("keys").min_row_height(0.0).spacing([8.0, 0.0]).show(ui, |ui| {
                for (keys, effect) in if is_scene { &KEYS[..] } else { &TEXTURE_KEYS } {
                    ui.strong(*keys);
                    ui.label(*effect);
                    ui.end_row();
                }
            });
        });
    }
    if is_scene && (settings.is_frozen || !settings.mode.legend().is_empty()) {
        card(ui, room, Align2::RIGHT_BOTTOM, |ui| {
            ui.strong(settings.mode.title());
            for &(name, [red, green, blue]) in settings.mode.legend().iter() {
                swatch(ui, name, Color32::from_rgb(red, green, blue));
            }
            if settings.is_frozen {
                swatch(ui, "the frozen view", tour::FROZEN);
                swatch(ui, "its lead", tour::LEAD);
            }
        });
    }
    let progress = session.progress();
    let failures = &session.failures;
    if progress.is_some() || !failures.is_empty() || !notes.is_empty() {
        card(ui, room.with_min_y(room.top() + if is_scene { 0.0 } else { 80.0 }), Align2::LEFT_TOP, |ui| {
            if let Some((done, known)) = progress {
                ui.label(format!(
                    "Loading {}: {done} of {known} assets, {} read",
                    session.key,
                    session.resources.counters().read_bytes
                ));
                ui.add(egui::ProgressBar::new(done as f32 / known as f32).desired_width(280.0).desired_height(6.0));
            }
            for (note, is_bad) in notes.iter() {
                _ = if *is_bad { ui.colored_label(TROUBLE, note) } else { ui.label(note) };
            }
            for failure in failures.iter().take(4) {
                _ = ui.colored_label(TROUBLE, failure);
            }
            if failures.len() > 4 {
                ui.colored_label(TROUBLE, format!("and {} more: filter the assets by `failed`", failures.len() - 4));
            }
        });
    }
}
