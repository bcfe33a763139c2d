mod pilot;
mod viewer;

use std::path::PathBuf;

use resident::Bytes;
use winit::application::ApplicationHandler;
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::{Key, NamedKey};

use self::viewer::Viewer;
use crate::{Global, Verdict, output};

/// Open a scene in a window, and fly through it
#[derive(clap::Args)]
#[command(after_help = format!("Example:\n  resident view city.glb --budget 128MiB\n\n{}", pilot::HELP))]
pub struct Args {
    /// A glTF or GLB file, a list of regions as JSON, or one in a pack: game.pack:city.glb
    pub scene: PathBuf,
    /// GPU memory for textures and geometry
    #[arg(long, default_value = "512MiB", value_name = "SIZE")]
    pub budget: Bytes,
    /// Follow this flight until a key or the mouse takes over
    #[arg(long, value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Take demand from the GPU's feedback as well
    #[arg(long)]
    pub feedback: bool,
    /// Reload the files that change
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub source: crate::scene::Options,
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let no_display = |_| anyhow::anyhow!("there is no display to open a window on; `resident fly` needs none");
    show(args, global, EventLoop::new().map_err(no_display)?)
}

pub fn show(args: &Args, global: &Global, event_loop: EventLoop<()>) -> Verdict {
    let mut app = App { args, global, viewer: None, verdict: Ok(true) };
    event_loop.run_app(&mut app)?;
    app.verdict
}

struct App<'a> {
    args: &'a Args,
    global: &'a Global,
    viewer: Option<Viewer>,
    verdict: Verdict,
}

impl App<'_> {
    fn fail(&mut self, event_loop: &ActiveEventLoop, error: anyhow::Error) {
        (self.viewer, self.verdict) = (None, Err(error));
        event_loop.exit();
    }
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        if self.viewer.is_none() {
            match Viewer::open(event_loop, self.args, self.global) {
                Ok(viewer) => {
                    output::note(pilot::HELP);
                    self.viewer = Some(viewer);
                }
                Err(error) => self.fail(event_loop, error),
            }
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: winit::window::WindowId, event: WindowEvent) {
        match event {
            WindowEvent::CloseRequested
            | WindowEvent::Destroyed
            | WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key: Key::Named(NamedKey::Escape), .. }, ..
            } => event_loop.exit(),
            event => {
                if let Some(Err(error)) = self.viewer.as_mut().map(|viewer| viewer.event(event)) {
                    self.fail(event_loop, error);
                }
            }
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(viewer) = self.viewer.take() {
            self.verdict = Ok(viewer.close());
        }
    }
}
