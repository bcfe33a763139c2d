mod controls;
mod overlay;
mod screen;
mod session;
mod subject;
mod tour;
mod viewer;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use resident_viewer::Mode;
use winit::application::ApplicationHandler;
use winit::event::{StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};

use self::screen::Screen;
use self::subject::Subject;
use self::viewer::Viewer;
use crate::files::Files;
use crate::flight::{FlightPath, Speed};
use crate::{Global, Verdict, values};

/// How soon a window that could not be drawn to is tried again.
const RETRY: Duration = Duration::from_millis(100);

/// Open a scene, a texture or a pack in a window, and see where its GPU memory goes
#[derive(clap::Parser)]
#[command(after_help = format!(
    "Examples:\n  resident view city.glb --budget 128MiB\n  resident view rock.ktx2\n  resident view https://example.com/game.pack:city.glb\n\nIn the window:\n{}",
    overlay::KEYS.map(|(keys, effect)| format!("  {keys:<13}{effect}")).join("\n")
))]
pub struct Args {
    /// A glTF or GLB file, a texture, an image of any size, a set of tiles such as 'map/{z}/{x}/{y}.png', a list of regions as JSON, a pack, or one of those in a pack: game.pack:city.glb. It may be a URL
    pub scene: PathBuf,
    /// GPU memory for textures and geometry, or auto for what this machine has room for
    #[arg(long, default_value = "512MiB", value_name = "SIZE", value_parser = crate::values::budget)]
    pub budget: resident::Budget,
    /// Follow this flight until a key or the mouse takes over
    #[arg(long, value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// What the picture shows at first
    #[arg(long, default_value = "shaded")]
    mode: Mode,
    /// Make each read take this long
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    latency: Option<Duration>,
    /// Read no more than this in each second
    #[arg(long, value_name = "SIZE", value_parser = values::throughput)]
    throughput: Option<resident::Bytes>,
    /// Take demand from the GPU's feedback as well
    #[arg(long)]
    feedback: bool,
    /// Reload the files that change
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    quality: crate::scene::Quality,
    #[command(flatten)]
    source: crate::scene::Options,
}

/// What the user has switched. It lasts when another file is opened.
struct Settings {
    mode: Mode,
    speed: Speed,
    lead: bool,
    feedback: bool,
    is_frozen: bool,
    has_panel: bool,
    lists_keys: bool,
    /// Once, in the next frame.
    frames_scene: bool,
    /// Into the field that opens a file.
    typed: String,
}

impl Settings {
    fn new(&Args { mode, latency, throughput, feedback, .. }: &Args) -> Self {
        let speed = Speed { latency: latency.unwrap_or_default(), throughput, ..Speed::default() };
        Self {
            mode,
            speed,
            lead: true,
            feedback,
            is_frozen: Default::default(),
            has_panel: true,
            lists_keys: true,
            frames_scene: Default::default(),
            typed: Default::default(),
        }
    }
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        self.source.files().loads([&self.scene]).reads(&self.path)
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let no_display = |_| anyhow::anyhow!("there is no display to open a window on; `resident fly` needs none");
    show(args, global, EventLoop::new().map_err(no_display)?)
}

pub fn show(args: &Args, global: &Global, event_loop: EventLoop<()>) -> Verdict {
    let path = args.path.as_deref().map(|file| FlightPath::read(file, crate::output::warning)).transpose()?;
    let first = Some((Subject::find(&args.scene, &args.source, global.root.as_deref())?, path));
    let mut app = App { args, global, first, open: None, verdict: Ok(true) };
    event_loop.run_app(&mut app)?;
    app.verdict
}

struct App<'a> {
    args: &'a Args,
    global: &'a Global,
    first: Option<(Subject, Option<FlightPath>)>,
    open: Option<(Viewer<'a>, Screen)>,
    verdict: Verdict,
}

fn redraw(viewer: &mut Viewer, screen: &mut Screen, event_loop: &ActiveEventLoop) -> Result<()> {
    let Some(texture) = screen.acquire()? else {
        event_loop.set_control_flow(ControlFlow::WaitUntil(Instant::now() + RETRY));
        return Ok(());
    };
    screen.show(texture, |ui, target| viewer.show(ui, target));
    if let Some(title) = viewer.report() {
        screen.window.set_title(&title);
    }
    screen.window.request_redraw();
    Ok(())
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let Some((subject, path)) = self.first.take() else { return };
        let with_viewer =
            |screen: Screen| Ok((Viewer::new(self.args, self.global, &screen.gpu, subject, path)?, screen));
        match Screen::open(event_loop, self.global, self.args.budget).and_then(with_viewer) {
            Ok(open) => self.open = Some(open),
            Err(error) => {
                self.verdict = Err(error);
                event_loop.exit();
            }
        }
    }

    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        if let (StartCause::ResumeTimeReached { .. }, Some((_, screen))) = (cause, &self.open) {
            event_loop.set_control_flow(ControlFlow::Wait);
            screen.window.request_redraw();
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: winit::window::WindowId, event: WindowEvent) {
        let Some((viewer, screen)) = self.open.as_mut().filter(|(viewer, _)| viewer.end.is_none()) else { return };
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => viewer.end = Some(Ok(())),
            WindowEvent::DroppedFile(path) => viewer.open(path),
            WindowEvent::RedrawRequested => {
                redraw(viewer, screen, event_loop).unwrap_or_else(|error| viewer.end = Some(Err(error)))
            }
            event => drop(screen.input.on_window_event(&screen.window, &event)),
        }
        if viewer.end.is_some() {
            event_loop.exit();
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some((viewer, _screen)) = self.open.take() {
            self.verdict = viewer.close();
        }
    }
}
