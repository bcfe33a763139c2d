//! `resident view` in a real window, on an X server of its own.

use std::io::BufRead as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use image::RgbaImage;
use tempfile::TempDir;

use super::{PATIENCE, Running};

const SCREEN: [u32; 2] = [1280, 720];

pub struct Window {
    viewer: Running,
    _server: Running,
    display: String,
    id: String,
    /// The viewer runs in it.
    pub folder: TempDir,
}

impl Window {
    pub fn open(scene: &Path, arguments: &[&str], scale: &str) -> Self {
        let mut viewer = Command::new(env!("CARGO_BIN_EXE_resident"));
        viewer.arg("view").arg(scene).args(arguments).env("WINIT_X11_SCALE_FACTOR", scale);
        Self::of(viewer, "resident")
    }

    /// `title` is a part of that of the program's window.
    pub fn of(mut viewer: Command, title: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Command::new("Xvfb");
        server.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x720x24", "-fbdir"]);
        let server = server.arg(folder.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut server = Running(server.expect("scripts/test installs Xvfb"));
        let number = std::io::BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let display = format!(":{number}");
        viewer.current_dir(&folder).env("DISPLAY", &display);
        viewer.env_remove("WAYLAND_DISPLAY").env_remove("VK_ADD_DRIVER_FILES");
        let viewer = Running(viewer.spawn().unwrap());
        let mut window = Self { viewer, _server: server, display, id: String::new(), folder };
        window.id = window.until("it opens", |it| {
            Some(it.send(&format!("search --onlyvisible --name {title}"))).filter(|id| !id.is_empty())
        });
        // There is no window manager to do that.
        window.send("windowfocus --sync WINDOW");
        window
    }

    /// Runs xdotool, with `WINDOW` for the viewer's.
    pub fn send(&self, words: &str) -> String {
        let mut command = Command::new("xdotool");
        let output = command.args(words.replace("WINDOW", &self.id).split(' ')).env("DISPLAY", &self.display).output();
        String::from_utf8(output.expect("scripts/test installs xdotool").stdout).unwrap().trim().into()
    }

    pub fn title(&self) -> String {
        self.send("getwindowname WINDOW")
    }

    pub fn screen(&self) -> RgbaImage {
        let file = std::fs::read(self.folder.path().join("Xvfb_screen0")).unwrap();
        let [width, height] = SCREEN;
        let pixels =
            file[file.len() - (4 * width * height) as usize..].chunks(4).flat_map(|it| [it[2], it[1], it[0], 255]);
        RgbaImage::from_raw(width, height, pixels.collect()).unwrap()
    }

    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut happens: impl FnMut(&Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(result) = happens(self) {
                return result;
            }
            if self.viewer.0.try_wait().unwrap().is_some() || started.elapsed() > 4 * PATIENCE {
                let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{what}.png"));
                self.screen().save(&file).unwrap();
                panic!("`{what}` never happened: {}, {}", self.title(), file.display());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub fn until_title(&mut self, parts: &[&str]) {
        self.until(&parts.join(" "), |it| {
            Some(it.title()).filter(|title| parts.iter().all(|part| title.contains(part)))
        });
    }

    #[track_caller]
    pub fn until_screen(&mut self, what: &str, shows: impl Fn(&RgbaImage) -> bool) -> RgbaImage {
        self.until(what, |it| Some(it.screen()).filter(&shows))
    }

    /// Returns the exit status.
    pub fn close_by(mut self, words: &str) -> Option<i32> {
        self.send(words);
        let started = Instant::now();
        while self.viewer.0.try_wait().unwrap().is_none() && started.elapsed() < 4 * PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
        }
        self.viewer.0.try_wait().unwrap().expect("it stays open").code()
    }
}
