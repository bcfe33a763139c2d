//! The frames of a flight.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use resident::{Bytes, Frame, Handover, Resources, View};
use resident_viewer::{self, Camera, Renderer, SHOT_FORMAT};

use super::Args;
use crate::adapter::Gpu;
use crate::flight::{FlightPath, Recorder, Report, SlowStorage};
use crate::page::{Chronicle, Sample};
use crate::stage::Stage;
use crate::{Global, output};

/// Between frames that are not paced, the workers get the processor for this long, or until they have something.
const BREATH: Duration = Duration::from_millis(1);

pub struct Flight<'a> {
    args: &'a Args,
    global: &'a Global,
    pub gpu: Gpu,
    /// It stays empty unless a page is asked for.
    pub chronicle: Chronicle,
    /// As it was after each frame.
    pub peak_driver_bytes: Option<Bytes>,
    resources: &'a Resources,
    storage: SlowStorage,
    renderer: Renderer,
    target: wgpu::TextureView,
}

impl<'a> Flight<'a> {
    pub fn new(args: &'a Args, global: &'a Global, gpu: &Gpu, resources: &'a Resources, storage: SlowStorage) -> Self {
        let renderer = Renderer::new(&gpu.device, &gpu.queue, SHOT_FORMAT);
        let target = resident_viewer::target(&gpu.device, SHOT_FORMAT, args.resolution);
        let mut flight = Self {
            args,
            global,
            gpu: gpu.clone(),
            chronicle: Chronicle::default(),
            peak_driver_bytes: None,
            resources,
            storage,
            renderer,
            target,
        };
        if args.feedback {
            crate::stage::try_feedback(&mut flight.renderer, resources);
        }
        flight
    }

    fn dress(&self, views: Vec<View>) -> Vec<View> {
        self.renderer.mark(views.into_iter().map(|view| view.mip_bias(self.args.mip_bias)).collect())
    }

    /// Leaves the report without frames if the scene fails or is refused.
    pub fn fly(
        &mut self,
        stage: &mut Stage,
        path: Option<FlightPath>,
        asked: Instant,
        report: &mut Report,
    ) -> Result<()> {
        let args = self.args;
        let resources = self.resources;
        resources.mark_loading(true);
        let start = path.as_ref().map(|path| path.camera(0.0));
        let has_appeared =
            |stage: &Stage, frame: &Frame| stage.bounds(frame).is_some() || stage.failure(resources).is_some();
        let frame = self.run_until(stage, start, has_appeared)?;
        let Some(usual_path) = stage.usual_path(&frame, args.resolution) else { return Ok(()) };
        let path = path.unwrap_or(usual_path);
        let start = path.camera(0.0);
        stage.pose(&frame, 0.0);
        self.renderer.adopt(resources, &frame, &stage.models());
        drop(frame);
        drop(self.run_until(stage, Some(start), |_, frame| !frame.coverage().is_loading())?);
        report.first_frame_ms = asked.elapsed().as_secs_f64() * 1e3;
        report.first_frame_bytes = self.storage.read_bytes();
        drop(self.run_until(stage, Some(start), |_, frame| !frame.coverage().is_provisional())?);
        if args.warm || args.reference {
            drop(self.settle(stage, start)?);
        }
        if stage.failure(resources).is_none() {
            self.fly_path(stage, &path, report)?;
        }
        // Only the textures that have loaded know their size.
        let frame = self.run_until(stage, None, |stage, _| !stage.is_loading(resources))?;
        report.weigh(&stage.models(), &frame);
        Ok(())
    }

    fn fly_path(&mut self, stage: &mut Stage, path: &FlightPath, report: &mut Report) -> Result<()> {
        let args = self.args;
        let frames = args.frames.unwrap_or(((path.seconds() * args.fps + 1e-6) as u32).saturating_add(1));
        let seconds = |index: u32| f64::from(index) / args.fps;
        let mut started = Instant::now();
        let clock_start = self.storage.clock.now();
        let mut recorder = Recorder::default();
        let mut last = None;
        let mut drawing = None;
        if let Some(frame) = args.lose_device_at {
            ensure!(frame < frames, "the device cannot be lost at frame {frame}: the flight has {frames}, from 0");
        }
        self.resources.mark_loading(false);
        let progress = indicatif::ProgressBar::new(frames.into());
        for index in progress.wrap_iter(0..frames) {
            let due = Duration::from_secs_f64(seconds(index));
            std::thread::sleep(due.saturating_sub(started.elapsed()));
            self.storage.clock.advance_to(clock_start + due);
            let is_animated = last.as_ref().is_some_and(|frame| stage.pose(frame, seconds(index)));
            if args.lose_device_at == Some(index) {
                last = None;
                drawing = None;
                self.change_device()?;
            }
            if args.watch {
                progress.suspend(|| output::events(self.resources));
            }

            let views = self.dress(path.views(seconds(index.saturating_sub(1)), seconds(index), args.resolution));
            if is_animated {
                self.renderer.seconds = seconds(index);
            }
            let update = Instant::now();
            drop(last.take());
            let frame = self.resources.begin_frame(&views);
            let coverage = [frame.coverage(), frame.geometry_coverage()];
            let update = update.elapsed();
            recorder.frame(coverage, update);
            stage.update(self.resources, &frame);

            // As with a swap chain, a GPU may be one frame behind. lavapipe may not: it would make the next submission,
            // which is the library's, wait for the drawing.
            let drawn = self.draw(stage, &frame, &path.camera(seconds(index)), !args.no_draw)?;
            let awaited = if self.gpu.is_software() { drawn } else { std::mem::replace(&mut drawing, drawn) };
            if awaited.is_some() {
                self.gpu.wait_for(awaited)?;
            }
            self.note_driver_memory();
            if args.report.is_some() {
                let charged = self.resources.usage().device().total();
                let read = Bytes::new(self.storage.read_bytes());
                let sample = Sample {
                    seconds: seconds(index),
                    coverage,
                    charged,
                    geometry: self.resources.usage().domain(resident::Domain::Geometry).total(),
                    read,
                    update_ms: Some(update.as_secs_f64() * 1e3),
                };
                // The frames after a screenshot must not hurry to catch up, or the workers would have less time than in a game.
                let pause = Instant::now();
                self.chronicle_frame(stage, &frame, &path.camera(seconds(index)), sample)?;
                started += pause.elapsed();
            }
            last = Some(frame);
        }
        self.resources.mark_loading(true);
        progress.finish_and_clear();
        recorder.summarise(report);

        let camera = path.camera(seconds(frames - 1));
        let last = last.filter(|_| !(args.settle || args.reference));
        let frame = last.map_or_else(|| self.settle(stage, camera), Ok)?;
        report.coverage.last = frame.coverage().ratio().into();
        report.missing_levels.last = frame.coverage().missing_levels().into();
        report.geometry_coverage.last = frame.geometry_coverage().ratio().into();
        if let Some(file) = &args.screenshot {
            self.draw(stage, &frame, &camera, true)?;
            crate::readback::save_png(&self.gpu, &self.target, file)?;
        }
        Ok(())
    }

    /// Waits for the levels of detail that the next flight will find in the cache.
    pub fn finish_caching(&mut self, stage: &mut Stage) -> Result<()> {
        let resources = self.resources;
        if resources.counters().being_cached > 0 {
            output::note("Making levels of detail for the cache. With --no-cache, a flight does without");
            drop(self.run_until(stage, None, |_, _| resources.counters().being_cached == 0)?);
        }
        Ok(())
    }

    fn note_driver_memory(&mut self) {
        self.peak_driver_bytes = self.peak_driver_bytes.max(self.resources.driver_memory().held);
    }

    fn chronicle_frame(&mut self, stage: &Stage, frame: &Frame, camera: &Camera, sample: Sample) -> Result<()> {
        let resources = self.resources;
        let view = camera.view(self.args.resolution);
        if let Some(dip) = self.chronicle.frame(sample, Some(view), || resources.summaries(&resources.assets())) {
            let models = stage.models();
            self.renderer.adopt(resources, frame, &models);
            dip.shots = crate::readback::shoot(&self.gpu, &mut self.renderer, frame, &models, camera, &self.target)?;
        }
        Ok(())
    }

    fn change_device(&mut self) -> Result<()> {
        self.resources.release_device();
        self.gpu.device.destroy();
        self.gpu = self.gpu.another(&[&self.global.without[..], &self.args.then_without].concat())?;
        self.renderer = Renderer::new(&self.gpu.device, &self.gpu.queue, SHOT_FORMAT);
        self.target = resident_viewer::target(&self.gpu.device, SHOT_FORMAT, self.args.resolution);
        self.resources.set_device(Handover::new(&self.gpu.device, &self.gpu.queue))?;
        if self.args.feedback {
            crate::stage::try_feedback(&mut self.renderer, self.resources);
        }
        Ok(())
    }

    /// The feedback, if there is one, and the picture if that is asked for. Returns the last submission.
    fn draw(
        &mut self,
        stage: &Stage,
        frame: &Frame,
        camera: &Camera,
        picture: bool,
    ) -> Result<Option<wgpu::SubmissionIndex>> {
        if !picture && !self.args.feedback {
            return Ok(None);
        }
        let models = stage.models();
        self.renderer.adopt(self.resources, frame, &models);
        let counted = self.renderer.give_feedback(frame, &models, camera, self.args.resolution)?;
        self.renderer.mode = self.args.mode;
        Ok(picture
            .then(|| self.renderer.draw(frame, &models, camera, &self.target, self.args.resolution))
            .flatten()
            .or(counted))
    }

    fn run_until(
        &mut self,
        stage: &mut Stage,
        camera: Option<Camera>,
        done: impl Fn(&Stage, &Frame) -> bool,
    ) -> Result<Frame> {
        self.run_unpaced(stage, camera, false, done)
    }

    fn settle(&mut self, stage: &mut Stage, camera: Camera) -> Result<Frame> {
        self.run_unpaced(stage, Some(camera), true, |_, frame| frame.is_settled())
    }

    /// Runs frames that have no picture, in real time.
    fn run_unpaced(
        &mut self,
        stage: &mut Stage,
        camera: Option<Camera>,
        gives_feedback: bool,
        done: impl Fn(&Stage, &Frame) -> bool,
    ) -> Result<Frame> {
        let started = Instant::now();
        let clock_start = self.storage.clock.now();
        let views = self.dress(camera.iter().map(|camera| camera.view(self.args.resolution)).collect());
        loop {
            self.storage.clock.advance_to(clock_start + started.elapsed());
            let frame = self.resources.begin_frame(&views);
            if !stage.update(self.resources, &frame) && done(stage, &frame) {
                self.note_driver_memory();
                return Ok(frame);
            }
            if let Some(camera) = camera.filter(|_| gives_feedback)
                && self.draw(stage, &frame, &camera, false)?.is_some()
            {
                self.gpu.wait()?;
            }
            drop(frame);
            std::thread::park_timeout(BREATH);
        }
    }
}
