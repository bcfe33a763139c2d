//! What is open in the viewer, with a manager of its own.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use egui::Ui;
use resident::{
    Asset, Budget, Config, Error, Frame, Inspector, Key, Resources, Retry, State, Texture, TextureInspector,
};

use resident_viewer::Loading;

use super::subject::{Content, Subject};
use super::tour::Tour;
use super::{Args, Settings};
use crate::adapter::Gpu;
use crate::flight::{FlightPath, PathClock, SlowStorage};
use crate::output;
use crate::stage::{Script, Stage};

pub enum Shown {
    Scene(Box<Tour>),
    Texture(Asset<Texture>, Box<TextureInspector>),
}

pub struct Session {
    pub key: Key,
    pub siblings: Vec<(Key, PathBuf)>,
    pub shown: Shown,
    pub inspector: Inspector,
    /// The latest. Streaming is frozen by keeping it.
    pub frame: Frame,
    /// One line for each cause.
    pub failures: Vec<String>,
    pub resources: Resources,
    storage: SlowStorage,
    /// With its time and the real one when the session began.
    clock: (PathClock, Duration, Instant),
    has_lead: bool,
    watches: bool,
    /// The errors and warnings that have been printed.
    told: HashSet<String>,
}

impl Session {
    pub fn new(subject: Subject, gpu: &Gpu, args: &Args, budget: Budget, path: Option<FlightPath>) -> Result<Self> {
        let Subject { key, content, source, storage, clock, siblings } = subject;
        // The source may be as slow as the sliders say.
        let config = Config::new(budget).retry(Retry::default().timeout(Duration::MAX));
        let config =
            args.source.configure_cached(config.vertex_layout(resident_viewer::vertex_layout()).watch(args.watch));
        let config = args.quality.configure(config);
        let resources = Resources::new(&gpu.device, &gpu.queue, source, config)?;
        let content = match content {
            Content::Texture if path.is_some() => Content::Scene(Script::Image(key.clone())),
            content => content,
        };
        let shown = match content {
            Content::Scene(script) => {
                Shown::Scene(Box::new(Tour::new(Stage::new(&resources, script, Loading::Streamed)?, path)))
            }
            Content::Texture => Shown::Texture(resources.stream(key.clone()), Box::default()),
        };
        let frame = resources.begin_frame(&[]);
        let clock = (clock.clone(), clock.now(), Instant::now());
        Ok(Self {
            key,
            siblings,
            shown,
            inspector: Default::default(),
            frame,
            failures: Default::default(),
            resources,
            storage,
            clock,
            has_lead: true,
            watches: args.watch,
            told: Default::default(),
        })
    }

    pub fn tour(&mut self) -> Option<&mut Tour> {
        if let Shown::Scene(tour) = &mut self.shown { Some(tour) } else { None }
    }

    /// Streams and draws in the room that `ui` has, which starts at the target's upper left corner. Returns whether the target
    /// was drawn to.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        gpu: &Gpu,
        target: &wgpu::TextureView,
        settings: &mut Settings,
        seconds: f64,
    ) -> Result<bool> {
        self.clock.0.advance_to(self.clock.1 + self.clock.2.elapsed());
        self.storage.set_speed(settings.speed);
        if std::mem::replace(&mut self.has_lead, settings.lead) != settings.lead {
            self.resources.set_lead(settings.lead);
        }
        let tour = match &mut self.shown {
            Shown::Scene(tour) => tour,
            Shown::Texture(texture, inspector) => {
                self.frame = self.resources.begin_frame(&[]);
                let demand = egui::CentralPanel::default()
                    .show(ui, |ui| inspector.show(ui, &self.resources, &self.frame, &*texture));
                if let Some(demand) = demand.inner {
                    self.resources.demand(&*texture, demand);
                }
                return Ok(false);
            }
        };
        let (picture, painter) = ui.allocate_painter(ui.available_size().max(egui::Vec2::ONE), egui::Sense::drag());
        let pixels = picture.rect.size() * ui.pixels_per_point();
        let whole = target.texture();
        let size =
            [(pixels.x.round() as u32).clamp(1, whole.width()), (pixels.y.round() as u32).clamp(1, whole.height())];
        if std::mem::take(&mut settings.frames_scene) {
            tour.frame_scene(&self.frame, size);
        }
        let views = tour.steer(ui, &picture, size, seconds);
        if settings.is_frozen {
            tour.draw_views(&self.frame, &painter, size);
        } else {
            self.frame = tour.begin_frame(&self.resources, (gpu, whole.format()), views, settings)?;
        }
        tour.draw(&self.frame, target, size, settings);
        Ok(true)
    }

    /// Why there is nothing to show.
    pub fn failure(&self) -> Option<Error> {
        match &self.shown {
            Shown::Scene(tour) => tour.stage.failure(&self.resources),
            Shown::Texture(texture, _) => match self.resources.state(texture) {
                State::Failed(error) => Some(error),
                _ => None,
            },
        }
    }

    /// While it loads: how many assets are done, and how many are known.
    pub fn progress(&self) -> Option<(usize, usize)> {
        let is_loading = match &self.shown {
            Shown::Scene(tour) => tour.stage.is_loading(&self.resources),
            Shown::Texture(texture, _) => self.resources.state(texture) == State::Loading,
        };
        let counters = is_loading.then(|| self.resources.counters())?;
        let busy = counters.queued + counters.opening + counters.waiting_for_room + counters.filling;
        // Three are the fallback meshes.
        let known = counters.assets.saturating_sub(3).max(1);
        Some((known.saturating_sub(busy.max(1)), known))
    }

    /// Notes the failures for the window, and prints those and the warnings that are new.
    pub fn tell(&mut self) {
        self.failures = output::summarise(&self.resources.failures());
        self.watches.then(|| output::events(&self.resources));
        let warnings: Vec<_> = match &self.shown {
            Shown::Scene(tour) => tour.stage.warnings(&self.resources).collect(),
            Shown::Texture(texture, _) => {
                self.resources.warnings(texture).iter().map(|it| format!("warning: {it}")).collect()
            }
        };
        let errors = self.failures.iter().filter(|_| !self.watches).map(|error| format!("error: {error}"));
        for line in warnings.into_iter().chain(errors).filter(|line| self.told.insert(line.clone())) {
            output::note(line);
        }
    }
}
