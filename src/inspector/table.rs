//! The table of assets. Only the rows in view are laid out, and they are fresh in each frame.

use std::collections::HashMap;

use egui::{Align2, Color32, Rect, Sense, TextStyle, Ui, Vec2, vec2};
use resident::{AssetSummary, Bytes, Frame, Handle, Resources, State, Texture};

use super::listing::{Column, Listing, Query, state_name};
use super::pictures::{Look, Painter, Picture};
use super::{BLUE, ORANGE};

const ROW: f32 = 24.0;
/// After the key's, each with its width and what it means.
const COLUMNS: [(Column, &str, f32, &str); 5] = [
    (Column::State, "State", 46.0, "`coarse` lacks a level that is in demand"),
    (Column::Device, "GPU", 62.0, "Its own memory on the GPU"),
    (Column::Host, "Host", 62.0, "Its own memory on the host"),
    (Column::Spare, "Spare", 62.0, "What its levels take that are finer than the views need"),
    (Column::Level, "Level", 50.0, "Resident / demanded. 0 is the finest"),
];

#[derive(Default)]
pub(super) struct Table {
    pub selected: Option<(Handle<()>, Option<Handle<Texture>>)>,
    query: Query,
    listing: Listing,
    painter: Painter,
    thumbnails: HashMap<Handle<Texture>, Picture>,
}

/// The key's cell, and those of the other columns. A narrow table has none for host memory.
fn cells(row: Rect, is_wide: bool) -> (Rect, Vec<(usize, Rect)>) {
    let mut rest = row;
    let mut cells = Vec::new();
    for (at, &(_, _, width, _)) in COLUMNS.iter().enumerate().rev().filter(|(_, it)| is_wide || it.0 != Column::Host) {
        let cell;
        (rest, cell) = rest.split_left_right_at_x(rest.right() - width);
        cells.push((at, cell));
    }
    (rest, cells)
}

fn text(asset: &AssetSummary, column: Column) -> String {
    let size = |bytes: Bytes| if bytes == Bytes::ZERO { String::new() } else { bytes.to_string() };
    let level = |level: Option<resident::MipLevel>| level.map_or("-".into(), |level| level.get().to_string());
    match column {
        Column::Key => asset.key.to_string(),
        Column::State => state_name(asset).into(),
        Column::Device => size(asset.device_bytes),
        Column::Host => size(asset.host_bytes),
        Column::Spare => size(asset.spare_bytes),
        Column::Level if asset.finest_level.or(asset.demanded_level).is_none() => String::new(),
        Column::Level => format!("{} / {}", level(asset.finest_level), level(asset.demanded_level)),
    }
}

impl Table {
    pub fn show(&mut self, ui: &mut Ui, resources: &Resources, frame: &Frame) {
        if self.listing.update(resources, &self.query, ui.input(|input| input.time)) {
            ui.ctx().request_repaint();
        }
        ui.horizontal(|ui| {
            let label = ui.label("Filter");
            let filter = egui::TextEdit::singleline(&mut self.query.filter).hint_text("name, type or state");
            ui.add(filter.desired_width(ui.available_width() - 100.0)).labelled_by(label.id);
            ui.label(format!("{} listed", self.listing.rows.len()));
        });
        let is_wide = ui.available_width() > 520.0;
        let (key, others) = cells(ui.allocate_space(vec2(ui.available_width(), 20.0)).1, is_wide);
        let others = others.into_iter().rev().map(|(at, cell)| (COLUMNS[at], cell));
        for ((column, name, _, meaning), cell) in
            [((Column::Key, "Asset", 0.0, "Its key"), key)].into_iter().chain(others)
        {
            let button = egui::Button::selectable(self.query.column == column, name);
            if ui.place(cell, button).on_hover_text(meaning).clicked() {
                self.query.is_reversed = self.query.column == column && !self.query.is_reversed;
                self.query.column = column;
            }
        }

        let mut kept = std::mem::take(&mut self.thumbnails);
        if self.painter.follow(resources) {
            kept.clear();
        }
        egui::ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW, self.listing.rows.len(), |ui, range| {
            for asset in resources.summaries(&self.listing.rows[range]) {
                self.thumbnails.extend(asset.texture.and_then(|texture| kept.remove_entry(&texture)));
                self.show_row(ui, frame, &asset, is_wide);
            }
        });
    }

    fn show_row(&mut self, ui: &mut Ui, frame: &Frame, asset: &AssetSummary, is_wide: bool) {
        let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), ROW), Sense::click());
        let is_selected = self.selected.is_some_and(|it| it.0 == asset.handle);
        let (key, others) = cells(rect, is_wide);
        if is_selected || response.hovered() {
            let visuals = ui.visuals();
            ui.painter().rect_filled(
                rect,
                2.0,
                if is_selected { visuals.selection.bg_fill } else { visuals.widgets.inactive.bg_fill },
            );
        }
        let color = match asset.state {
            State::Failed(_) => ORANGE,
            State::Ready if asset.missing_levels() == 0 => ui.visuals().text_color(),
            _ => BLUE,
        };
        // A long key loses its start, which it shares with its neighbours.
        let (thumbnail, key) = key.split_left_right_at_x(key.left() + ROW + 4.0);
        let font = egui::FontId::proportional(TextStyle::Body.resolve(ui.style()).size * 0.9);
        let name = ui.painter().layout_no_wrap(text(asset, Column::Key), font.clone(), color);
        let corner = egui::pos2(key.left().min(key.right() - name.size().x), key.center().y - name.size().y / 2.0);
        ui.painter_at(key).galley(corner, name, color);
        for &(at, cell) in &others {
            ui.painter().text(
                cell.right_center() - vec2(6.0, 0.0),
                Align2::RIGHT_CENTER,
                text(asset, COLUMNS[at].0),
                font.clone(),
                color,
            );
        }
        if let Some(handle) = asset.texture {
            self.show_thumbnail(ui, frame, handle, Rect::from_min_size(thumbnail.min, Vec2::splat(ROW)));
        }
        response.widget_info(|| {
            let all = [Column::Key].into_iter().chain(COLUMNS.map(|it| it.0)).map(|column| text(asset, column));
            egui::WidgetInfo::selected(
                egui::Role::Row,
                true,
                is_selected,
                all.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", "),
            )
        });
        if response.on_hover_ui(|ui| _ = ui.label(format!("{} ({})", asset.key, asset.asset_type))).clicked() {
            self.selected = (!is_selected).then_some((asset.handle, asset.texture));
        }
    }

    fn show_thumbnail(&mut self, ui: &Ui, frame: &Frame, handle: Handle<Texture>, rect: Rect) {
        let texture = frame.texture(handle);
        let side = (ROW * ui.pixels_per_point()).ceil() as u32;
        let gpu = texture.peek().texture();
        let level = (gpu.width().max(gpu.height()) / side).max(1).ilog2().min(gpu.mip_level_count() - 1);
        let look =
            Look { level, layer: 0, channels: Default::default(), exposure: 0.0, window: Look::WHOLE, size: [side; 2] };
        let picture = self.thumbnails.entry(handle).or_default();
        self.painter.update(ui.ctx(), picture, texture, look);
        if let Some((id, _)) = picture.get() {
            _ = ui.painter().image(id, rect, Look::WHOLE, Color32::WHITE);
        }
    }
}
