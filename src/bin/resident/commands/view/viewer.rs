//! One window, and what is open in it.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use egui::Ui;

use super::controls::{self, Wish};
use super::session::Session;
use super::subject::Subject;
use super::{Args, Settings, overlay};
use crate::adapter::Gpu;
use crate::flight::FlightPath;
use crate::{Global, output};

/// How often the title and the failures are brought up to date.
const REPORT_INTERVAL: Duration = Duration::from_millis(250);
const NOTE_TIME: Duration = Duration::from_secs(8);

pub struct Viewer<'a> {
    args: &'a Args,
    global: &'a Global,
    gpu: Gpu,
    session: Session,
    settings: Settings,
    /// What is being opened on another thread.
    opening: Option<(PathBuf, mpsc::Receiver<Result<Subject>>)>,
    /// The session is that of the command line.
    is_first: bool,
    /// With whether it is bad, and when it was made.
    note: Option<(String, bool, Instant)>,
    was_typing: bool,
    last_frame: Instant,
    last_report: Option<Instant>,
    /// Why the window closes.
    pub end: Option<Result<()>>,
}

impl<'a> Viewer<'a> {
    pub fn new(
        args: &'a Args,
        global: &'a Global,
        gpu: &Gpu,
        subject: Subject,
        path: Option<FlightPath>,
    ) -> Result<Self> {
        let session = Session::new(subject, gpu, args, args.budget, path)?;
        let settings = Settings::new(args);
        let gpu = gpu.clone();
        let last_frame = Instant::now();
        Ok(Self {
            args,
            global,
            gpu,
            session,
            settings,
            opening: Default::default(),
            is_first: true,
            note: Default::default(),
            was_typing: Default::default(),
            last_frame,
            last_report: Default::default(),
            end: Default::default(),
        })
    }

    /// Whether nothing that is open has gone wrong.
    pub fn close(mut self) -> Result<bool> {
        self.end.take().transpose()?;
        self.save_recording();
        self.session.tell();
        Ok(self.session.failures.is_empty() && self.gpu.validation_errors() == 0)
    }

    fn tell(&mut self, outcome: Result<String>) {
        let (text, is_bad) = outcome.map_or_else(|error| (format!("{error:#}"), true), |text| (text, false));
        output::note(format_args!("{}{text}", if is_bad { "error: " } else { "" }));
        self.note = Some((text, is_bad, Instant::now()));
    }

    pub fn open(&mut self, path: PathBuf) {
        let (sender, receiver) = mpsc::channel();
        let root = self.global.root.clone();
        let name = path.clone();
        let options = self.args.source.clone();
        std::thread::spawn(move || sender.send(Subject::find(&name, &options, root.as_deref())).is_ok());
        self.opening = Some((path, receiver));
    }

    /// What is open stays if the new one cannot be opened.
    fn finish_opening(&mut self) {
        let Some(Ok(subject)) = self.opening.as_ref().map(|(_, receiver)| receiver.try_recv()) else { return };
        let budget = self.session.resources.budget();
        self.opening = None;
        match subject.and_then(|subject| Session::new(subject, &self.gpu, self.args, budget, None)) {
            Ok(session) => {
                self.save_recording();
                self.session = session;
                self.is_first = false;
                self.settings.is_frozen = false;
                self.note = None;
            }
            Err(error) => self.tell(Err(error)),
        }
    }

    fn save_recording(&mut self) {
        if let Some(saved) = self.session.tour().and_then(|tour| tour.save_recording()) {
            self.tell(saved.map(|file| format!("The flight is in {0}, for `resident fly --path {0}`", file.display())));
        }
    }

    fn grant(&mut self, wish: Wish) {
        match wish {
            Wish::Open(path) => self.open(path),
            Wish::Budget(limit) => {
                if let Err(error) =
                    self.session.resources.set_budget(self.session.resources.budget().with_device(limit))
                {
                    self.tell(Err(error.into()));
                }
            }
            Wish::Record => match self.session.tour() {
                Some(tour) if tour.recording.is_none() => tour.recording = Some(Default::default()),
                _ => self.save_recording(),
            },
            Wish::Quit => self.end = Some(Ok(())),
        }
    }

    /// Returns whether the target was drawn to.
    pub fn show(&mut self, ui: &mut Ui, target: &wgpu::TextureView) -> bool {
        self.finish_opening();
        let Self { session, settings, .. } = self;
        let seconds = std::mem::replace(&mut self.last_frame, Instant::now()).elapsed().as_secs_f64().min(0.25);
        // A second pass of egui over the same frame has no events.
        let mut wishes = controls::keys(ui, session, settings, self.was_typing);
        if settings.has_panel {
            egui::Panel::right("panel").default_size(420.0).max_size(ui.available_width() * 0.6).show(ui, |ui| {
                ui.add_space(4.0);
                wishes.extend(controls::show(ui, session, settings));
                ui.separator();
                session.inspector.show(ui, &session.resources, &session.frame);
            });
        }
        self.was_typing = ui.ctx().text_edit_focused();
        // A button that kept the focus would take the space bar and the arrows as well.
        if !self.was_typing {
            ui.memory_mut(|memory| memory.stop_text_input());
        }
        let room = ui.available_rect_before_wrap();
        let drawn = session.show(ui, &self.gpu, target, settings, seconds);

        self.note.take_if(|(.., since)| since.elapsed() > NOTE_TIME);
        let recording = session
            .tour()
            .and_then(|tour| Some(format!("Recording, {:.0} s. R saves it.", tour.recording.as_ref()?.1)));
        let opening = self.opening.as_ref().map(|(path, _)| format!("Opening {}", crate::address::shown(path)));
        let note = self.note.as_ref().map(|(text, is_bad, _)| (text.clone(), *is_bad));
        let notes: Vec<_> = recording.into_iter().chain(opening).map(|text| (text, false)).chain(note).collect();
        overlay::show(ui, room, session, settings, &notes);
        for wish in wishes {
            self.grant(wish);
        }
        drawn.unwrap_or_else(|error| self.end.insert(Err(error)).is_ok())
    }

    /// A new title, now and then. The scene of the command line ends the viewer if it fails, unless a save can mend that.
    pub fn report(&mut self) -> Option<String> {
        if self.last_report.is_some_and(|last| last.elapsed() < REPORT_INTERVAL) {
            return None;
        }
        self.last_report = Some(Instant::now());
        match self.session.failure().filter(|_| self.is_first && !self.args.watch) {
            Some(error) => self.end = Some(Err(error.into())),
            None => self.session.tell(),
        }
        let Session { key, frame, resources, .. } = &self.session;
        let state = if self.settings.is_frozen {
            "frozen"
        } else if frame.is_settled() {
            "settled"
        } else {
            "streaming"
        };
        Some(format!("{key} - {} - {} - {state} - resident", frame.coverage(), resources.usage()))
    }
}
