//! The ledger as bars, and the budget as a slider.

use egui::{Color32, Rect, RichText, Sense, Slider, SliderClamping, Ui, vec2};
use resident::{Account, Bytes, Domain, Resources};

use super::{BLUE, ORANGE, PURPLE};

const STAGES: [(&str, Color32); 3] = [("resident", BLUE), ("reserved", ORANGE), ("retiring", PURPLE)];

/// A domain without a limit of its own is drawn against `outer`.
fn bar(ui: &mut Ui, name: &str, account: Account, outer: Bytes) {
    let amounts = [account.resident, account.reserved, account.retiring];
    let limit = if account.limit == Bytes::MAX { String::new() } else { format!(" of {}", account.limit) };
    let text = format!("{name}: {}{limit}", account.total());
    let whole =
        Some(account.limit.min(outer)).filter(|&it| it != Bytes::MAX).unwrap_or(account.peak).max(account.total());

    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 20.0), Sense::hover());
    let track = Rect::from_min_max(rect.left_bottom() - vec2(0.0, 6.0), rect.max);
    ui.painter().rect_filled(track, 0.0, ui.visuals().extreme_bg_color);
    let mut left = track.left();
    for (amount, (_, color)) in amounts.into_iter().zip(STAGES) {
        let right = left + track.width() * amount.get() as f32 / whole.get().max(1) as f32;
        ui.painter().rect_filled(Rect::from_x_y_ranges(left..=right, track.y_range()), 0.0, color);
        left = right;
    }
    let font = egui::TextStyle::Body.resolve(ui.style());
    ui.painter().text(track.left_top(), egui::Align2::LEFT_BOTTOM, &text, font, ui.visuals().text_color());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Label, true, &text));
    response.on_hover_ui(|ui| {
        for (amount, (stage, _)) in amounts.iter().zip(STAGES) {
            _ = ui.label(format!("{stage} {amount}"));
        }
        ui.label(format!("peak {}", account.peak));
    });
}

pub(super) fn show_domains(ui: &mut Ui, resources: &Resources) {
    let usage = resources.usage();
    ui.horizontal(|ui| STAGES.map(|(stage, color)| ui.label(RichText::new(stage).color(color))));
    ui.columns(2, |columns| {
        for (at, &domain) in Domain::ALL.iter().enumerate() {
            let outer =
                if matches!(domain, Domain::Textures | Domain::Geometry) { usage.device().limit } else { Bytes::MAX };
            bar(&mut columns[at % 2], &domain.to_string(), usage.domain(domain), outer);
        }
    });
}

#[derive(Default)]
pub(super) struct Memory {
    /// Why the last budget was refused, and the one that stayed.
    refusal: Option<(String, Bytes)>,
}

impl Memory {
    pub fn show_device(&mut self, ui: &mut Ui, resources: &Resources) {
        bar(ui, "GPU memory", resources.usage().device(), Bytes::MAX);
        let budget = resources.budget();
        let mut bytes = budget.device_limit().get() as f64;
        let slider = Slider::new(&mut bytes, Bytes::mib(1).get() as f64..=Bytes::gib(16).get() as f64)
            .logarithmic(true)
            .smart_aim(false)
            .clamping(SliderClamping::Never)
            .update_while_editing(false)
            .custom_formatter(|bytes, _| {
                if bytes as u64 == u64::MAX { "none".into() } else { Bytes::new(bytes as u64).to_string() }
            })
            .custom_parser(|text| text.parse().ok().map(|bytes: Bytes| bytes.get() as f64))
            .text("budget");
        let width = (ui.available_width() - 140.0).max(40.0);
        let response = ui.scope(|ui| {
            ui.spacing_mut().slider_width = width;
            ui.add(slider)
        });
        if response.inner.changed() {
            let outcome = resources.set_budget(budget.with_device(Bytes::new(bytes as u64)));
            self.refusal = outcome.err().map(|error| (error.to_string(), budget.device_limit()));
        }
        if let Some((refusal, _)) =
            self.refusal.as_ref().filter(|&&(_, stayed)| stayed == resources.budget().device_limit())
        {
            ui.colored_label(ORANGE, refusal);
        }
    }
}
