//! One texture, close up.

use std::fmt;

use egui::{Color32, Rect, Sense, Slider, Ui, Vec2};
use resident::{Demand, Frame, Handle, MipLevel, Resources, Texture, TextureInfo};
use wgpu::TextureViewDimension;

use super::pictures::{Channels, Look, Painter, Picture};

const FACES: [&str; 6] = ["+X", "-X", "+Y", "-Y", "+Z", "-Z"];

/// An egui widget that shows one texture by level, layer, face, channel and exposure. Dragging pans, the wheel zooms, and a
/// double click fits it again.
#[derive(Default)]
pub struct TextureInspector {
    painter: Painter,
    picture: Picture,
    subject: Handle<Texture>,
    choice: Choice,
}

#[derive(Clone, Copy, Debug, Default)]
struct Choice {
    /// `None` follows the zoom.
    level: Option<u32>,
    layer: u32,
    face: u32,
    channels: Channels,
    exposure: f32,
    /// In octaves from fitting the room.
    zoom: f32,
    /// Of the point in the middle from the texture's middle, in texture coordinates.
    pan: Vec2,
}

impl Choice {
    /// Returns the layer, face or slice of `level`.
    fn edit(&mut self, ui: &mut Ui, info: &TextureInfo, level: u32) -> u32 {
        use TextureViewDimension::{Cube, CubeArray, D3};
        let faces = if matches!(info.dimension, Cube | CubeArray) { 6 } else { 1 };
        let layers =
            info.size.mip_level_size(level, info.dimension.compatible_texture_dimension()).depth_or_array_layers
                / faces;
        ui.spacing_mut().slider_width = 70.0;
        ui.horizontal_wrapped(|ui| {
            let mut follows = self.level.is_none();
            let mut chosen = self.level.unwrap_or(level);
            follows &= !ui.add(Slider::new(&mut chosen, 0..=info.mips - 1).text("level")).changed();
            ui.checkbox(&mut follows, "by zoom");
            self.level = (!follows).then_some(chosen);
            if layers > 1 {
                ui.add(Slider::new(&mut self.layer, 0..=layers - 1).text(if info.dimension == D3 {
                    "slice"
                } else {
                    "layer"
                }));
            }
            for (face, name) in (0..faces).zip(FACES).filter(|_| faces > 1) {
                ui.selectable_value(&mut self.face, face, name);
            }
        });
        ui.horizontal_wrapped(|ui| {
            let single = ["R", "G", "B", "A"].into_iter().zip((0..).map(Channels::One));
            for (name, channels) in [("RGBA", Channels::Rgba), ("RGB", Channels::Rgb)].into_iter().chain(single) {
                ui.selectable_value(&mut self.channels, channels, name);
            }
            ui.add(Slider::new(&mut self.exposure, -16.0..=16.0).step_by(0.25).text("exposure"));
        });
        self.layer.min(layers - 1) * faces + self.face % faces
    }

    /// Where the whole texture is, within `room` or beyond it.
    fn place(&self, room: Rect, texels: Vec2) -> Rect {
        let size = texels * (room.size() / texels).min_elem() * self.zoom.exp2();
        Rect::from_center_size(room.center() - self.pan * size, size)
    }

    fn steer(&mut self, ui: &Ui, response: &egui::Response, texels: Vec2) {
        let before = self.place(response.rect, texels);
        self.pan -= response.drag_delta() / before.size();
        if let Some(pointer) = response.hover_pos() {
            let turn =
                ui.input_mut(|it| std::mem::take(&mut it.smooth_scroll_delta).y / 100.0 + it.zoom_delta().log2());
            self.zoom = (self.zoom + turn).clamp(-10.0, 14.0);
            let arm = pointer - response.rect.center();
            self.pan += arm / before.size() - arm / self.place(response.rect, texels).size();
        }
        self.pan = self.pan.clamp(Vec2::splat(-0.5), Vec2::splat(0.5));
        if response.double_clicked() {
            (self.zoom, self.pan) = Default::default();
        }
    }
}

impl TextureInspector {
    /// Fills the room that `ui` has. It shows what is resident, and returns the level that it would like, which the caller may
    /// [demand](Resources::demand).
    pub fn show(
        &mut self,
        ui: &mut Ui,
        resources: &Resources,
        frame: &Frame,
        texture: impl Into<Handle<Texture>>,
    ) -> Option<Demand> {
        let handle = texture.into();
        if self.painter.follow(resources) | (std::mem::replace(&mut self.subject, handle) != handle) {
            (self.picture, self.choice) = Default::default();
        }
        let texture = frame.texture(handle);
        if texture.presence().is_fallback() {
            ui.weak("Nothing of it is resident.");
            return None;
        }
        let info = texture.info();
        let finest = texture.finest_level().get();
        let texels = Vec2::new(info.size.width as f32, info.size.height as f32);
        let width = self.choice.place(ui.available_rect_before_wrap(), texels).width() * ui.pixels_per_point();
        let wanted = self.choice.level.unwrap_or((texels.x / width).log2() as u32).min(info.mips - 1);
        let level = wanted.max(finest);
        let size = info.size;
        let coarser = if level > wanted { format!(", since level {wanted} is not resident") } else { String::new() };
        ui.label(format!(
            "{}x{} {}, {} with every level. Showing level {level}{coarser}.",
            size.width,
            size.height,
            info.format_name(),
            info.device_bytes
        ));
        let layer = self.choice.edit(ui, info, level);

        let (response, canvas) =
            ui.allocate_painter(ui.available_size_before_wrap().max(Vec2::splat(16.0)), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Image, true, "texture"));
        self.choice.steer(ui, &response, texels);
        let whole = self.choice.place(response.rect, texels);
        let visible = whole.intersect(response.rect);
        let to_screen = egui::emath::RectTransform::from_to(Look::WHOLE, whole);
        let longest = ui.input(|input| input.max_texture_side) as f32;
        let size = <[f32; 2]>::from(visible.size() * ui.pixels_per_point())
            .map(|side| side.round().clamp(1.0, longest) as u32);
        let Choice { channels, exposure, .. } = self.choice;
        let window = to_screen.inverse().transform_rect(visible);
        let look = Look { level: level - finest, layer, channels, exposure, window, size };
        self.painter.update(ui.ctx(), &mut self.picture, texture, look);
        if let Some((picture, window)) = self.picture.get() {
            canvas.image(picture, to_screen.transform_rect(window), Look::WHOLE, Color32::WHITE);
        }
        Some(Demand::level(MipLevel::new(wanted)))
    }
}

impl fmt::Debug for TextureInspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextureInspector").field("choice", &self.choice).finish_non_exhaustive()
    }
}
