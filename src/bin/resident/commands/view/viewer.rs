//! One window on one scene.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use glam::DVec3;
use resident::{Budget, Config, Frame, Key, Resources};
use winit::event::{MouseScrollDelta, WindowEvent};
use winit::event_loop::ActiveEventLoop;
use winit::keyboard::PhysicalKey;
use winit::window::Window;

use super::Args;
use super::pilot::Pilot;
use crate::adapter::Gpu;
use crate::flight::FlightPath;
use crate::render::{self, Camera, Renderer};
use crate::stage::{Script, Stage};
use crate::{Global, output};

const TITLE_INTERVAL: Duration = Duration::from_millis(250);

pub struct Viewer {
    resources: Resources,
    key: Key,
    stage: Stage,
    renderer: Renderer,
    pilot: Pilot,
    /// Flown in a loop until the user takes over, with the time along it.
    tour: Option<(FlightPath, f64)>,
    framed: bool,
    watches: bool,
    dragging: bool,
    cursor: Option<[f64; 2]>,
    last_frame: Instant,
    last_title: Option<Instant>,
    /// The errors and warnings that have been printed.
    told: HashSet<String>,
    surface: wgpu::Surface<'static>,
    surface_config: wgpu::SurfaceConfiguration,
    gpu: Gpu,
    window: Arc<Window>,
}

impl Viewer {
    pub fn open(event_loop: &ActiveEventLoop, args: &Args, global: &Global) -> Result<Self> {
        let tour = args.path.as_deref().map(FlightPath::read).transpose()?.map(|path| (path, 0.0));
        let scene = args.source.open(&args.scene, global.root.as_deref(), &crate::scene::Disk)?;
        let (key, script) = (scene.model(&crate::scene::Disk)?, Script::read(&scene, &crate::scene::Disk)?);
        let attributes = Window::default_attributes().with_title(format!("{key} - resident"));
        let window =
            Arc::new(event_loop.create_window(attributes.with_inner_size(winit::dpi::LogicalSize::new(1280, 720)))?);
        let display = Box::new(event_loop.owned_display_handle());
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_with_display_handle_from_env(display));
        let surface = instance.create_surface(window.clone())?;
        let gpu = Gpu::new(&instance, Some(&surface), &global.without)?;
        let mut surface_config =
            surface.get_default_config(&gpu.adapter, 0, 0).context("the adapter cannot draw to this window")?;
        let srgb = surface.get_capabilities(&gpu.adapter).formats.into_iter().find(wgpu::TextureFormat::is_srgb);
        surface_config.format = srgb.context("the window has no sRGB format")?;
        surface_config.present_mode = wgpu::PresentMode::AutoVsync;

        let config = Config::new(Budget::device(args.budget)).vertex_layout(render::vertex_layout()).watch(args.watch);
        let resources = Resources::new(&gpu.device, &gpu.queue, scene.source, args.source.configure(config))?;
        let mut renderer = Renderer::new(&gpu, surface_config.format);
        args.feedback.then(|| renderer.add_feedback(&resources));
        window.request_redraw();
        Ok(Self {
            stage: Stage::new(&resources, script, false)?,
            resources,
            key,
            renderer,
            pilot: Pilot::new(Camera { eye: DVec3::Z, target: DVec3::ZERO, fov_y: 60f32.to_radians() }),
            tour,
            framed: false,
            watches: args.watch,
            dragging: false,
            cursor: None,
            last_frame: Instant::now(),
            last_title: None,
            told: HashSet::new(),
            surface,
            surface_config,
            gpu,
            window,
        })
    }

    /// Whether nothing has gone wrong.
    pub fn close(mut self) -> bool {
        self.tell();
        self.resources.failures().is_empty() && self.gpu.validation_errors() == 0
    }

    /// Fails if the scene does, unless a save can mend that.
    pub fn event(&mut self, event: WindowEvent) -> Result<()> {
        match event {
            WindowEvent::RedrawRequested => return self.redraw(),
            WindowEvent::KeyboardInput { event, .. } => {
                if let PhysicalKey::Code(key) = event.physical_key {
                    self.pilot.key(key, event.state.is_pressed());
                }
            }
            WindowEvent::Focused(false) => self.pilot.release_keys(),
            WindowEvent::MouseInput { state, .. } => self.dragging = state.is_pressed(),
            WindowEvent::CursorMoved { position, .. } => {
                if let Some([x, y]) = self.cursor.replace([position.x, position.y]).filter(|_| self.dragging) {
                    self.pilot.look(position.x - x, position.y - y);
                    self.tour = None;
                }
            }
            WindowEvent::MouseWheel { delta, .. } => {
                self.pilot.speed *= 1.2f64.powf(match delta {
                    MouseScrollDelta::LineDelta(_, lines) => lines.into(),
                    MouseScrollDelta::PixelDelta(pixels) => pixels.y / 40.0,
                });
            }
            WindowEvent::Resized(_) | WindowEvent::Occluded(false) => self.window.request_redraw(),
            _ => {}
        }
        Ok(())
    }

    fn redraw(&mut self) -> Result<()> {
        let longest = self.gpu.device.limits().max_texture_dimension_2d;
        let size = <[u32; 2]>::from(self.window.inner_size()).map(|side| side.min(longest));
        if size.contains(&0) {
            return Ok(());
        }
        if size != [self.surface_config.width, self.surface_config.height] {
            [self.surface_config.width, self.surface_config.height] = size;
            self.surface.configure(&self.gpu.device, &self.surface_config);
        }
        self.window.request_redraw();

        let views = self.steer(size);
        let frame = self.resources.begin_frame(&self.renderer.mark(views));
        let models = self.stage.models();
        self.renderer.adopt(&self.resources, &frame, &models);
        self.renderer.give_feedback(&frame, &models, &self.pilot.camera, size)?;
        if let Some(bounds) = self.stage.bounds(&frame).filter(|_| !std::mem::replace(&mut self.framed, true)) {
            let (center, radius) = render::sphere(bounds);
            self.pilot.speed = radius / 4.0;
            if self.tour.is_none() {
                self.pilot.camera.eye = center + DVec3::new(0.55, 0.35, 0.8).normalize() * radius * 2.0;
                self.pilot.camera.target = center;
            }
        }
        match self.surface.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(texture) | wgpu::CurrentSurfaceTexture::Suboptimal(texture) => {
                self.renderer.draw(
                    &frame,
                    &models,
                    &self.pilot.camera,
                    &texture.texture.create_view(&Default::default()),
                );
                self.window.pre_present_notify();
                self.gpu.queue.present(texture);
            }
            wgpu::CurrentSurfaceTexture::Timeout | wgpu::CurrentSurfaceTexture::Occluded => {}
            _ => self.surface.configure(&self.gpu.device, &self.surface_config),
        }
        self.report(&frame)
    }

    fn steer(&mut self, size: [u32; 2]) -> Vec<resident::View> {
        let seconds = std::mem::replace(&mut self.last_frame, Instant::now()).elapsed().as_secs_f64().min(0.25);
        if self.pilot.advance(seconds) {
            self.tour = None;
        }
        let Some((path, time)) = &mut self.tour else { return vec![self.pilot.camera.view(size)] };
        let before = std::mem::replace(time, if *time > path.seconds() { 0.0 } else { *time + seconds });
        self.pilot.camera = path.camera(*time);
        path.views(before, *time, size)
    }

    fn report(&mut self, frame: &Frame) -> Result<()> {
        if self.last_title.is_some_and(|shown| shown.elapsed() < TITLE_INTERVAL) {
            return Ok(());
        }
        self.last_title = Some(Instant::now());
        if let Some(error) = self.stage.failure(&self.resources).filter(|_| !self.watches) {
            return Err(error.into());
        }
        self.window.set_title(&format!("{} - {} - {} - resident", self.key, frame.coverage(), self.resources.usage()));
        self.tell();
        Ok(())
    }

    fn tell(&mut self) {
        let warnings = self.stage.warnings(&self.resources);
        let failures = if self.watches { Vec::new() } else { self.resources.failures() };
        self.watches.then(|| output::events(&self.resources));
        let errors = output::summarise(&failures).into_iter().map(|error| format!("error: {error}"));
        warnings.chain(errors).filter(|line| self.told.insert(line.clone())).for_each(output::note);
    }
}
