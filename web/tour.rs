//! The frames that a visitor sees: along a path, until they take the camera over.

use std::sync::Arc;

use anyhow::Result;
use resident::{Frame, Handover, Inspector, View};
use resident_viewer::flight_path::FlightPath;
use resident_viewer::{Pilot, Renderer};

use crate::adapter::Gpu;
use crate::controls::Controls;
use crate::input::Input;
use crate::widgets::Widgets;
use crate::{Viewer, page};

/// A browser does not wait for a slow GPU, and uploads would queue behind ever more pictures.
const MOST_PICTURES_UNDER_WAY: usize = 2;
/// In milliseconds.
const REPORT_INTERVAL: f64 = 200.0;
const RECOVERY_INTERVAL: f64 = 1000.0;

pub struct Tour {
    viewer: Viewer,
    controls: Controls,
    input: Input,
    widgets: Widgets,
    inspector: Inspector,
    pilot: Pilot,
    path: Option<FlightPath>,
    /// Along the path.
    seconds: f64,
    has_appeared: bool,
    was_on_path: bool,
    /// Each picture that the GPU has not finished holds a clone.
    under_way: Arc<()>,
}

impl Tour {
    pub fn new(viewer: Viewer, controls: Controls, path: Option<FlightPath>) -> Self {
        Self {
            widgets: Widgets::new(&viewer.gpu),
            viewer,
            controls,
            input: Input::listen(),
            inspector: Inspector::default(),
            pilot: Pilot::default(),
            path,
            seconds: 0.0,
            has_appeared: false,
            was_on_path: true,
            under_way: Arc::default(),
        }
    }

    pub async fn run(mut self) -> Result<()> {
        let mut frame = self.viewer.resources.begin_frame(&[]);
        let mut last = page::milliseconds();
        let mut last_report = 0.0;
        loop {
            page::next_frame().await;
            if self.viewer.gpu.is_lost() {
                drop(frame);
                self.recover().await?;
                frame = self.viewer.resources.begin_frame(&[]);
            }
            let now = page::milliseconds();
            let step = ((now - std::mem::replace(&mut last, now)) / 1e3).min(0.25);
            self.controls.apply(&mut self.viewer);
            frame = self.show(frame, step);
            if now - last_report >= REPORT_INTERVAL {
                last_report = now;
                self.controls.report(&self.viewer, &frame);
            }
        }
    }

    /// Takes the last frame, and returns the next.
    fn show(&mut self, last: Frame, step: f64) -> Frame {
        let longest = self.viewer.gpu.device.limits().max_texture_dimension_2d;
        let whole = page::size("stage").map(|side| side.clamp(1, longest));
        let size = self.run_widgets(&last, whole, step);
        let views = self.advance(&last, size, step);
        drop(last);
        let frame = self.viewer.resources.begin_frame(&views);
        self.viewer.scene.update(&self.viewer.resources, &frame);
        self.viewer.renderer.seconds += step;
        self.viewer.scene.pose(&frame, self.viewer.renderer.seconds);
        // WebGL2 tells of finished work only when it is asked.
        _ = self.viewer.gpu.device.poll(wgpu::PollType::Poll);
        if Arc::strong_count(&self.under_way) <= MOST_PICTURES_UNDER_WAY {
            self.viewer.draw(&frame, &self.pilot.camera, whole, size, |target| self.widgets.paint(target));
            let picture = self.under_way.clone();
            self.viewer.gpu.queue.on_submitted_work_done(move || drop(picture));
        }
        frame
    }

    /// Returns the size that is left for the scene.
    fn run_widgets(&mut self, frame: &Frame, whole: [u32; 2], step: f64) -> [u32; 2] {
        let mut size = whole;
        self.widgets.run(self.input.take(), whole, |ui| {
            if page::get("inspect", "checked").is_truthy() {
                let panel = match ui.available_size() {
                    room if room.x > room.y => egui::Panel::right("beside").default_size(400f32.min(room.x / 2.0)),
                    room => egui::Panel::bottom("below").resizable(true).default_size(room.y / 2.0),
                };
                panel.show(ui, |ui| self.inspector.show(ui, &self.viewer.resources, frame));
            }
            let picture = ui.allocate_response(ui.available_size().max(egui::Vec2::ONE), egui::Sense::drag());
            let pixels = picture.rect.size() * ui.pixels_per_point();
            size = [0, 1].map(|axis| (pixels[axis].round() as u32).clamp(1, whole[axis]));
            if self.pilot.steer(ui, &picture, step) {
                page::set("tour", "checked", false);
            }
        });
        size
    }

    fn advance(&mut self, frame: &Frame, size: [u32; 2], step: f64) -> Vec<View> {
        let scene = &self.viewer.scene;
        if let Some(model) = scene.model(frame).filter(|_| !self.has_appeared) {
            self.has_appeared = true;
            self.pilot.arrive(model.bounds(), scene.is_image(), size);
            self.path = self.path.take().or(scene.usual_path(frame, size));
        }
        let is_on_path = page::get("tour", "checked").is_truthy();
        let has_returned = !std::mem::replace(&mut self.was_on_path, is_on_path);
        let Some(path) = self.path.as_ref().filter(|_| is_on_path) else { return vec![self.pilot.camera.view(size)] };
        let before = self.seconds;
        self.seconds = if before > path.seconds() || !self.has_appeared { 0.0 } else { before + step };
        self.pilot.camera = path.camera(self.seconds);
        if has_returned || self.seconds < before {
            return vec![self.pilot.camera.view(size).cut(true)];
        }
        path.views(before, self.seconds, size)
    }

    /// Goes on with a new device, as soon as the browser gives one.
    async fn recover(&mut self) -> Result<()> {
        page::write("status", "Nothing is drawn");
        page::write(
            "trouble",
            "The browser has taken the GPU away, as it does after a driver's reset. The demo goes on when it gives one again.",
        );
        self.viewer.resources.release_device();
        let gpu = loop {
            let since = page::milliseconds();
            while page::milliseconds() - since < RECOVERY_INTERVAL {
                page::next_frame().await;
            }
            if let Ok(gpu) = Gpu::open().await {
                break gpu;
            }
        };
        self.viewer.renderer = Renderer::new(&gpu.device, &gpu.queue, gpu.format);
        self.widgets = Widgets::new(&gpu);
        self.inspector = Inspector::default();
        self.under_way = Arc::default();
        self.viewer.resources.set_device(Handover::new(&gpu.device, &gpu.queue))?;
        self.viewer.gpu = gpu;
        Ok(())
    }
}
