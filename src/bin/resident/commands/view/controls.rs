//! The viewer's own switches, as widgets and as keys.

use std::path::PathBuf;
use std::time::Duration;

use egui::{Key, Slider, Ui};
use resident::Bytes;
use resident_viewer::Mode;

use super::Settings;
use super::session::Session;
use crate::flight::Speed;

/// At this end of its slider, the throughput has no limit.
const UNLIMITED_MIB: f64 = 2000.0;

/// What is asked of the viewer besides its settings.
pub enum Wish {
    Open(PathBuf),
    Budget(Bytes),
    Record,
    Quit,
}

pub fn keys(ui: &Ui, session: &mut Session, settings: &mut Settings, was_typing: bool) -> Vec<Wish> {
    let press = |event: &egui::Event| match *event {
        egui::Event::Key { key, pressed: true, repeat: false, modifiers, .. } if !was_typing && !modifiers.command => {
            Some(key)
        }
        _ => None,
    };
    let mut wishes = Vec::new();
    let mut budget = session.resources.budget().device_limit().get();
    for key in ui.input(|input| input.events.iter().filter_map(press).collect::<Vec<_>>()) {
        let mode = [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6].iter().position(|&it| it == key);
        settings.mode = mode.map_or(settings.mode, |at| Mode::ALL[at]);
        match key {
            Key::Space => settings.is_frozen ^= true,
            Key::L => settings.lead ^= true,
            Key::G => settings.feedback ^= true,
            Key::I => settings.has_panel ^= true,
            Key::H => settings.lists_keys ^= true,
            Key::F => settings.frames_scene = true,
            Key::C => {
                if let Some(tour) = session.tour() {
                    tour.pilot.orbits ^= true;
                }
            }
            Key::R => wishes.push(Wish::Record),
            Key::Minus | Key::Plus | Key::Equals => {
                budget = if key == Key::Minus { budget / 2 } else { budget.saturating_mul(2) };
                wishes.push(Wish::Budget(Bytes::new(budget)));
            }
            Key::Escape => wishes.push(Wish::Quit),
            _ => {}
        }
    }
    wishes
}

fn speed(ui: &mut Ui, speed: &mut Speed) {
    let mut latency = speed.latency.as_millis() as u64;
    let mut mib = speed.throughput.map_or(UNLIMITED_MIB, |rate| rate.get() as f64 / Bytes::mib(1).get() as f64);
    ui.spacing_mut().slider_width = (ui.available_width() - 190.0).max(40.0);
    if ui.add(Slider::new(&mut latency, 0..=2000).logarithmic(true).suffix(" ms").text("source latency")).changed() {
        speed.latency = Duration::from_millis(latency);
    }
    let shown = |mib: f64, _| if mib >= UNLIMITED_MIB { "no limit".into() } else { format!("{mib:.1} MiB/s") };
    let typed = |text: &str| text.trim_end_matches("MiB/s").trim().parse().ok();
    let slider =
        Slider::new(&mut mib, 0.1..=UNLIMITED_MIB).logarithmic(true).custom_formatter(shown).custom_parser(typed);
    if ui.add(slider.text("throughput")).changed() {
        speed.throughput = (mib < UNLIMITED_MIB).then(|| Bytes::new((mib * Bytes::mib(1).get() as f64) as u64));
    }
}

pub fn show(ui: &mut Ui, session: &mut Session, settings: &mut Settings) -> Option<Wish> {
    let mut wish = None;
    ui.horizontal(|ui| {
        if session.siblings.len() > 1 {
            egui::ComboBox::from_id_salt("pack").selected_text("In this pack").show_ui(ui, |ui| {
                ui.set_width(320.0);
                egui::ScrollArea::vertical().show_rows(
                    ui,
                    ui.spacing().interact_size.y,
                    session.siblings.len(),
                    |ui, rows| {
                        for (key, name) in &session.siblings[rows] {
                            if ui
                                .add(egui::Button::selectable(*key == session.key, key.to_string()).truncate())
                                .clicked()
                            {
                                wish = Some(Wish::Open(name.clone()));
                            }
                        }
                    },
                );
            });
        }
        let field =
            egui::TextEdit::singleline(&mut settings.typed).hint_text("Drop a file here, or type its path or URL");
        let is_entered =
            ui.add(field.desired_width(f32::INFINITY)).lost_focus() && ui.input(|it| it.key_pressed(Key::Enter));
        if is_entered && !settings.typed.trim().is_empty() {
            wish = Some(Wish::Open(std::mem::take(&mut settings.typed).trim().into()));
        }
    });
    if let Some(tour) = session.tour() {
        ui.horizontal_wrapped(|ui| Mode::ALL.map(|mode| ui.selectable_value(&mut settings.mode, mode, mode.title())));
        ui.horizontal_wrapped(|ui| {
            ui.checkbox(&mut tour.pilot.orbits, "Orbit");
            ui.checkbox(&mut settings.is_frozen, "Freeze");
            ui.checkbox(&mut settings.lead, "Lead");
            ui.checkbox(&mut settings.feedback, "Feedback");
            if ui.checkbox(&mut tour.recording.is_some(), "Record").clicked() {
                wish = Some(Wish::Record);
            }
        });
    }
    ui.scope(|ui| speed(ui, &mut settings.speed));
    wish
}
