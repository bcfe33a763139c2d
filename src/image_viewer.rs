//! An egui widget for an image of any size.

use std::fmt;

use egui::{Color32, Rect, Response, Sense, Ui, Vec2};
use glam::DVec2;
use resident::{Asset, Frame, ImageWindow, Key, Resources, Role, Sampler, State, Texture, TextureSettings, Tiles};
use wgpu::AddressMode::ClampToEdge;
use wgpu::util::DeviceExt as _;

use crate::canvas::{self, Canvas};

/// A texel is never shown larger than this many pixels.
const LARGEST_TEXEL: f64 = 64.0;
/// The wheel scrolls so many points to double the zoom.
const POINTS_PER_OCTAVE: f64 = 150.0;

/// An egui widget that pans and zooms an image of any size, and loads only the tiles that it shows. Dragging pans, the wheel or a
/// pinch zooms, and a double click fits the whole image again.
///
/// ```
/// # use resident::{ImageViewer, Resources, egui};
/// # fn run(resources: &Resources, ui: &mut egui::Ui) {
/// let mut viewer = ImageViewer::new(resources, "earth.tif");
/// // In each frame:
/// let frame = resources.begin_frame(&[]);
/// viewer.show(ui, resources, &frame);
/// # }
/// ```
pub struct ImageViewer {
    texture: Asset<Texture>,
    /// `None` fits the whole image.
    focus: Option<Focus>,
    /// What the last frame had.
    last: Option<Focus>,
    pipeline: Option<(wgpu::Device, wgpu::RenderPipeline)>,
    /// With the texture's version.
    canvas: Canvas<(u64, Part)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Focus {
    /// In texels.
    center: DVec2,
    pixels_per_texel: f64,
}

/// A rectangle of the image in texels, and the pixels that it is drawn on.
#[derive(Clone, Copy, PartialEq)]
struct Part {
    min: DVec2,
    max: DVec2,
    pixels: [u32; 2],
}

fn in_pixels(points: Vec2, ui: &Ui) -> DVec2 {
    DVec2::new(points.x.into(), points.y.into()) * f64::from(ui.pixels_per_point())
}

impl Focus {
    /// What of an image of this size is in a room of so many pixels.
    fn part(self, size: DVec2, room: DVec2) -> Part {
        let corner = self.center - room / 2.0 / self.pixels_per_texel;
        let [first, end] =
            [DVec2::ZERO, size].map(|at| ((at - corner) * self.pixels_per_texel).round().clamp(DVec2::ZERO, room));
        let pixels = (end - first).max(DVec2::ONE);
        let min = corner + first / self.pixels_per_texel;
        Part { min, max: min + pixels / self.pixels_per_texel, pixels: pixels.as_uvec2().into() }
    }
}

impl ImageViewer {
    /// Starts to load an image, or a set of tiles such as `map/{z}/{x}/{y}.png`.
    pub fn new(resources: &Resources, key: impl Into<Key>) -> Self {
        Self::of_texture(resources.stream_with(key, Self::settings()))
    }

    /// Shows a texture that has been loaded or [produced](resident::TextureData::produced_in_tiles) with [`settings`](Self::settings).
    pub fn of_texture(texture: Asset<Texture>) -> Self {
        Self { texture, focus: None, last: None, pipeline: None, canvas: Canvas::default() }
    }

    /// What [`new`](Self::new) loads with: colour, in tiles, and clamped at the edges.
    pub fn settings() -> TextureSettings {
        TextureSettings::new(Role::BaseColor)
            .tiled_above(2048)
            .sampler(Sampler::default().wrap(ClampToEdge, ClampToEdge))
    }

    /// The image, to ask for its [state](Resources::state) or its [coverage](Resources::coverage).
    pub fn texture(&self) -> &Asset<Texture> {
        &self.texture
    }

    /// Puts a point of the image, in texels from its upper left corner, in the middle. At 1, a texel is a pixel of the screen.
    pub fn look_at(&mut self, center: [f64; 2], pixels_per_texel: f64) {
        let focus = Focus { center: center.into(), pixels_per_texel };
        self.focus = Some(focus).filter(|it| it.center.is_finite() && pixels_per_texel > 0.0);
    }

    /// The point in the middle and the zoom that it has shown last, as [`look_at`](Self::look_at) takes them.
    pub fn looks_at(&self) -> Option<([f64; 2], f64)> {
        self.last.map(|focus| (focus.center.into(), focus.pixels_per_texel))
    }

    /// Call it once in each frame, with that frame. It fills the room that `ui` has, and has egui repaint until the picture is sharp.
    /// While the image loads it shows a spinner, and if that fails it shows the error.
    pub fn show(&mut self, ui: &mut Ui, resources: &Resources, frame: &Frame) -> Response {
        let texture = frame.texture(&self.texture);
        if texture.presence().is_fallback() {
            // So that the frame's coverage counts what is not there.
            let pixels = in_pixels(ui.available_size(), ui).max(DVec2::ONE).as_vec2();
            resources.demand_window(&self.texture, ImageWindow::new([0.0; 2], [1.0; 2], pixels.into()));
            let stand_in = |ui: &mut Ui| match resources.state(&self.texture) {
                State::Failed(error) => ui.colored_label(ui.visuals().error_fg_color, error.to_string()),
                _ => ui.spinner(),
            };
            return ui.centered_and_justified(stand_in).inner;
        }
        let size = DVec2::new(texture.info().stored_size.width.into(), texture.info().stored_size.height.into());
        let (response, painter) =
            ui.allocate_painter(ui.available_size().max(Vec2::splat(16.0)), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Image, true, self.texture.key()));
        let longest = ui.input(|input| input.max_texture_side) as f64;
        let room = in_pixels(response.rect.size(), ui).round().clamp(DVec2::ONE, DVec2::splat(longest));
        let focus = self.steer(ui, &response, size, room);
        let part = focus.part(size, room);
        let pixels = part.pixels.map(|side| side as f32);
        resources
            .demand_window(&self.texture, ImageWindow::new((part.min / size).into(), (part.max / size).into(), pixels));
        if self.last.replace(focus) != Some(focus) || !frame.is_settled() {
            ui.ctx().request_repaint();
        }
        self.draw(ui.ctx(), resources, frame, part);
        if let Some((&(_, Part { min, max, .. }), picture)) = self.canvas.shown() {
            let on_screen = |texel: DVec2| {
                let way = (texel - focus.center) * focus.pixels_per_texel / f64::from(ui.pixels_per_point());
                response.rect.center() + Vec2::new(way.x as f32, way.y as f32)
            };
            let whole = Rect::from_min_size(egui::Pos2::ZERO, Vec2::ONE);
            painter.image(picture, Rect::from_min_max(on_screen(min), on_screen(max)), whole, Color32::WHITE);
        }
        response
    }

    fn steer(&mut self, ui: &Ui, response: &Response, size: DVec2, room: DVec2) -> Focus {
        let fitting = Focus { center: size / 2.0, pixels_per_texel: (room / size).min_element().min(LARGEST_TEXEL) };
        let before = self.focus.unwrap_or(fitting);
        let mut focus = before;
        if response.dragged() || response.drag_stopped() {
            focus.center -= in_pixels(ui.input(|input| input.pointer.delta()), ui) / before.pixels_per_texel;
        }
        if response.hovered() {
            let octaves =
                ui.input_mut(|it| f64::from(std::mem::take(&mut it.smooth_scroll_delta).y)) / POINTS_PER_OCTAVE;
            focus.pixels_per_texel *= octaves.exp2() * f64::from(ui.input(egui::InputState::zoom_delta));
        }
        focus.pixels_per_texel = focus.pixels_per_texel.clamp(fitting.pixels_per_texel / 4.0, LARGEST_TEXEL);
        // What is under the pointer stays there.
        let arm = response.hover_pos().map_or(DVec2::ZERO, |at| in_pixels(at - response.rect.center(), ui));
        focus.center += arm / before.pixels_per_texel - arm / focus.pixels_per_texel;
        focus.center = focus.center.clamp(DVec2::ZERO, size);
        self.focus = Some(focus).filter(|&it| it != fitting && !response.double_clicked());
        self.focus.unwrap_or(fitting)
    }

    fn draw(&mut self, context: &egui::Context, resources: &Resources, frame: &Frame, part: Part) {
        let Some(gpu) = resources.device() else { return };
        let device = &gpu.0;
        if self.pipeline.take_if(|(old, _)| old != device).is_some() {
            self.canvas = Canvas::default();
        }
        let (_, pipeline) = self.pipeline.get_or_insert_with(|| (device.clone(), pipeline(device)));
        let texture = frame.texture(&self.texture);
        let prepare = || {
            let size = texture.info().stored_size;
            let origin = part.min.floor();
            let step = (part.max - part.min) / DVec2::from(part.pixels.map(f64::from));
            let [fraction, step] = [part.min - origin, step].map(|it| it.as_vec2().to_array().map(f32::to_bits));
            let window =
                [[size.width, size.height], origin.to_array().map(|at| (at as i32).cast_unsigned()), fraction, step];
            let window = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: bytemuck::cast_slice(&window),
                usage: wgpu::BufferUsages::UNIFORM,
            });
            let sampler = device.create_sampler(&Sampler::default().wrap(ClampToEdge, ClampToEdge).descriptor());
            let tiles = frame.tiles(&self.texture);
            let [base, pool, table] =
                [texture.peek(), tiles.pool(), tiles.table()].map(wgpu::BindingResource::TextureView);
            let bound = [base, wgpu::BindingResource::Sampler(&sampler), pool, table, window.as_entire_binding()];
            let entries: Vec<_> =
                (0..).zip(bound).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
            let layout = &pipeline.get_bind_group_layout(0);
            Some((
                pipeline.clone(),
                device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries }),
            ))
        };
        self.canvas.update(context, &gpu, ((texture.version(), part), part.pixels), prepare);
    }
}

fn pipeline(device: &wgpu::Device) -> wgpu::RenderPipeline {
    let ty = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Uniform,
        has_dynamic_offset: false,
        min_binding_size: None,
    };
    let window = wgpu::BindGroupLayoutEntry { binding: 4, visibility: wgpu::ShaderStages::FRAGMENT, ty, count: None };
    let source = [Tiles::WGSL, include_str!("../shaders/image.wgsl")].concat();
    canvas::pipeline(device, source, &[&Tiles::layout_entries(0)[..], &[window]].concat())
}

impl fmt::Debug for ImageViewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageViewer")
            .field("key", self.texture.key())
            .field("focus", &self.focus)
            .finish_non_exhaustive()
    }
}
