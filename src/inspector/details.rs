//! All that is known of one asset.

use std::fmt::Display;

use egui::Ui;
use resident::{Explanation, Frame, Handle, Resources, Shortfall, State, Texture};

use super::{ORANGE, TextureInspector};

/// Of a longer list, the rest is only counted.
const MOST_NAMED: usize = 12;

#[derive(Default)]
pub(super) struct Details {
    texture: TextureInspector,
    /// What came of the last button, and for which asset.
    outcome: Option<(Handle<()>, &'static str)>,
}

fn list<T: Display>(items: &[T]) -> String {
    let rest = (items.len() > MOST_NAMED).then(|| format!("and {} more", items.len() - MOST_NAMED));
    items.iter().take(MOST_NAMED).map(T::to_string).chain(rest).collect::<Vec<_>>().join(", ")
}

fn levels(asset: &Explanation) -> String {
    let Some(finest) = asset.finest_level.map(|level| level.get()) else { return String::new() };
    let Some(demanded) = asset.demanded_level.map(|level| level.get()) else {
        return format!("{finest} is resident, and no view sees it");
    };
    let why = match asset.shortfall {
        None => "",
        Some(Shortfall::Budget) => ": the budget has no room for it",
        Some(Shortfall::Reading) => ": it is being read",
        Some(Shortfall::Decoding) => ": it is being decoded",
        Some(Shortfall::Failed) => ": it could not be loaded",
        Some(_) => ": it is on its way to the GPU",
    };
    format!("{finest} is resident, and {demanded} is in demand{why}")
}

fn facts(asset: &Explanation) -> [(&'static str, String); 9] {
    let state = match (&asset.state, asset.phase) {
        (Some(State::Ready), _) => "ready".into(),
        (Some(State::Failed(_)), _) => "failed".into(),
        (Some(_), Some(phase)) => format!("loading: {phase:?}, with priority {:?}", asset.priority).to_lowercase(),
        _ => asset.to_string(),
    };
    let times: Vec<_> =
        asset.times.iter().map(|(phase, time)| format!("{phase:?} {time:.1?}").to_lowercase()).collect();
    [
        ("Type", asset.asset_type.clone()),
        ("State", state),
        ("Memory", format!("{} on the GPU, {} on the host", asset.device_bytes, asset.host_bytes)),
        ("Level", levels(asset)),
        ("Kept by", list(&asset.keepers)),
        ("Depends on", list(&asset.dependencies)),
        ("Waits for", list(&asset.waits_for)),
        ("Stages", list(&times)),
        ("Source", asset.provenance.as_ref().map(ToString::to_string).unwrap_or_default()),
    ]
}

impl Details {
    /// Returns whether it stays open.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        resources: &Resources,
        frame: &Frame,
        (handle, texture): (Handle<()>, Option<Handle<Texture>>),
    ) -> bool {
        let asset = resources.explain(handle);
        let Some(key) = &asset.key else { return false };
        ui.add_space(4.0);
        ui.strong(key.to_string());
        let buttons = ui.horizontal(|ui| {
            if ui.button("Reload").on_hover_text("Reads its file again").clicked() {
                resources.reload(key.clone());
                self.outcome = Some((handle, "It is replaced if its file has changed."));
            }
            if ui.button("Evict").on_hover_text("Unloads it if it is idle, or else drops its streamed levels").clicked()
            {
                let outcome = match () {
                    () if resources.unload(handle) => "It is unloaded.",
                    () if resources.evict_detail(handle) => "Levels in demand will come back.",
                    () => "It is held, and has no streamed level.",
                };
                self.outcome = Some((handle, outcome));
            }
            let closes = ui.button("Close").clicked();
            for it in self.outcome.iter().filter(|it| it.0 == handle) {
                _ = ui.weak(it.1);
            }
            closes
        });
        egui::ScrollArea::vertical().id_salt("facts").auto_shrink(false).show(ui, |ui| {
            if let Some(State::Failed(error)) = &asset.state {
                ui.colored_label(ORANGE, error.to_string());
            }
            egui::Grid::new("facts").num_columns(2).show(ui, |ui| {
                for (name, value) in facts(&asset).into_iter().filter(|(_, value)| !value.is_empty()) {
                    ui.weak(name);
                    ui.add(egui::Label::new(value).wrap());
                    ui.end_row();
                }
            });
            if let Some(texture) = texture {
                let room = egui::vec2(ui.available_width(), ui.available_width().min(400.0));
                ui.allocate_ui(room, |ui| self.texture.show(ui, resources, frame, texture));
            }
        });
        !buttons.inner
    }
}
