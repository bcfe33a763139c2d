//! A scene in the viewer: its cameras, and how it is drawn.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use egui::{Color32, Pos2, Stroke, Ui};
use glam::{DVec3, Vec4};
use resident::{Frame, Resources, View};
use resident_viewer::{self, Pilot, Renderer};

use super::Settings;
use crate::adapter::Gpu;
use crate::flight::{FlightPath, PathKey};
use crate::stage::Stage;

const KEY_SECONDS: f64 = 0.05;

pub struct Tour {
    pub stage: Stage,
    pub pilot: Pilot,
    /// With whether it was asked to have feedback.
    renderer: Option<(Renderer, bool)>,
    /// Flown in a loop until the user takes over, with the time along it.
    path: Option<(FlightPath, f64)>,
    has_appeared: bool,
    /// The time of its animation.
    seconds: f64,
    is_animated: bool,
    /// The camera has jumped since the last frame.
    cut: bool,
    /// Of the last frame that streamed: its view, and then its lead.
    views: Vec<View>,
    /// The keys so far, and the time since the first.
    pub recording: Option<(Vec<PathKey>, f64)>,
}

impl Tour {
    pub fn new(stage: Stage, path: Option<FlightPath>) -> Self {
        let mut pilot = Pilot::default();
        pilot.orbits = path.is_none();
        Self {
            stage,
            pilot,
            renderer: Default::default(),
            path: path.map(|path| (path, 0.0)),
            has_appeared: false,
            seconds: 0.0,
            is_animated: false,
            cut: Default::default(),
            views: Default::default(),
            recording: Default::default(),
        }
    }

    pub fn frame_scene(&mut self, frame: &Frame, size: [u32; 2]) {
        self.pilot.frame(self.stage.bounds(frame).flatten(), None, size);
        self.path = None;
        self.cut = true;
    }

    /// Moves the camera, and returns the views of the next frame.
    pub fn steer(&mut self, ui: &Ui, picture: &egui::Response, size: [u32; 2], seconds: f64) -> Vec<View> {
        if self.is_animated {
            self.seconds += seconds;
            ui.ctx().request_repaint();
        }
        if self.pilot.steer(ui, picture, seconds) {
            self.path = None;
        }
        let mut views = vec![self.pilot.camera.view(size).cut(self.cut)];
        if let Some((path, time)) = &mut self.path {
            let before = std::mem::replace(time, if *time > path.seconds() { 0.0 } else { *time + seconds });
            self.pilot.camera = path.camera(*time);
            views = path.views(before.min(*time), *time, size);
        }
        if let Some((keys, time)) = &mut self.recording {
            let eye = self.pilot.camera.eye.into();
            let target = self.pilot.camera.target.into();
            let is_due = self.cut || keys.last().is_none_or(|last| *time - last.seconds >= KEY_SECONDS);
            keys.extend(is_due.then_some(PathKey { seconds: *time, eye, target, cut: self.cut }));
            *time += seconds;
        }
        self.cut = false;
        views
    }

    /// Ends the recording, and returns the new file that has it.
    pub fn save_recording(&mut self) -> Option<Result<PathBuf>> {
        let (keys, _) = self.recording.take().filter(|(keys, _)| !keys.is_empty())?;
        let path = FlightPath::new(keys).with_fov(self.pilot.camera.fov_y);
        let file = (1..).map(|number| PathBuf::from(format!("flight-{number}.json"))).find(|file| !file.exists())?;
        let write = || anyhow::Ok(std::fs::write(&file, serde_json::to_vec(&path)?)?);
        Some(write().with_context(|| format!("{} could not be written", file.display())).map(|()| file))
    }

    pub fn begin_frame(
        &mut self,
        resources: &Resources,
        gpu: (&Gpu, wgpu::TextureFormat),
        views: Vec<View>,
        settings: &mut Settings,
    ) -> Result<Frame> {
        self.renderer.take_if(|(_, feedback)| *feedback != settings.feedback);
        let (renderer, _) = self.renderer.get_or_insert_with(|| {
            let mut renderer = Renderer::new(&gpu.0.device, &gpu.0.queue, gpu.1);
            settings.feedback = settings.feedback && crate::stage::try_feedback(&mut renderer, resources);
            (renderer, settings.feedback)
        });
        let frame = resources.begin_frame(&renderer.mark(views.clone()));
        self.stage.update(resources, &frame);
        let models = self.stage.models();
        let size = views[0].viewport();
        self.views = [views[0]].into_iter().chain(resources.lead_views()).collect();
        self.is_animated = self.stage.pose(&frame, self.seconds);
        renderer.seconds = self.seconds;
        renderer.adopt(resources, &frame, &models);
        renderer.give_feedback(&frame, &models, &self.pilot.camera, size)?;
        if let Some(bounds) = self.stage.bounds(&frame).filter(|_| !std::mem::replace(&mut self.has_appeared, true)) {
            self.pilot.arrive(bounds, matches!(&self.stage, Stage::One(scene) if scene.is_image()), size);
            self.cut = true;
        }
        Ok(frame)
    }

    pub fn draw(&mut self, frame: &Frame, target: &wgpu::TextureView, size: [u32; 2], settings: &Settings) {
        if let Some((renderer, _)) = &mut self.renderer {
            renderer.mode = settings.mode;
            renderer.draw(frame, &self.stage.models(), &self.pilot.camera, target, size);
        }
    }

    /// Outlines the view that was frozen, and those of its lead.
    pub fn draw_views(&self, frame: &Frame, painter: &egui::Painter, size: [u32; 2]) {
        let (center, radius) = resident_viewer::sphere(self.stage.bounds(frame).flatten());
        let rect = painter.clip_rect();
        let depth = self.views.first().map_or(radius, |view| center.distance(view.eye().into()).max(radius));
        let camera = self.pilot.camera;
        let near = depth as f32 * 1e-3;
        let to_clip = |point: [f64; 3]| {
            camera.clip_from_eye(size, near) * (DVec3::from(point) - camera.eye).as_vec3().extend(1.0)
        };
        let to_screen = |clip: Vec4| rect.center() + egui::vec2(clip.x, -clip.y) / clip.w * rect.size() / 2.0;
        let line = |ends: [[f64; 3]; 2], stroke: Stroke| {
            let [a, b] = ends.map(to_clip);
            let cut = |from: Vec4, to: Vec4| {
                if from.w < near { from.lerp(to, (near - from.w) / (to.w - from.w)) } else { from }
            };
            let ends: [Pos2; 2] = [cut(a, b), cut(b, a)].map(to_screen);
            (a.w.max(b.w) > near).then(|| painter.line_segment(ends, stroke));
        };
        for (at, view) in self.views.iter().enumerate().rev() {
            let corners = view.corners(depth);
            let stroke = if at == 0 { Stroke::new(2.5, FROZEN) } else { Stroke::new(1.5, LEAD) };
            for side in 0..4 {
                line([view.eye(), corners[side]], stroke);
                line([corners[side], corners[(side + 1) % 4]], stroke);
            }
        }
    }
}

pub const FROZEN: Color32 = Color32::from_rgb(0xff, 0x40, 0xc0);
pub const LEAD: Color32 = Color32::from_rgb(0x00, 0xe0, 0xff);
