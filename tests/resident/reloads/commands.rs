//! `--watch`, and watchers in trouble, which need a process of their own.

use std::io::{BufRead as _, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{PATIENCE, Workshop};

const FLY: &str = "--watch --no-draw --resolution 64x64 --frames 420 --settle --screenshot last.png";
const BLUE: [u8; 4] = [0, 0, 255, 255];

struct Running(Child, Receiver<String>);

impl Running {
    fn new(workshop: &Workshop, before: &str, arguments: &str) -> Self {
        let mut words = before.split_whitespace().chain([env!("CARGO_BIN_EXE_resident")]).chain(arguments.split(' '));
        let mut command = Command::new(words.next().unwrap());
        let (reader, writer) = std::io::pipe().unwrap();
        command.args(words).current_dir(workshop.path("")).env_remove("VK_ADD_DRIVER_FILES").stdin(Stdio::null());
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn();
        let (sender, lines) = channel();
        std::thread::spawn(move || BufReader::new(reader).lines().try_for_each(|line| sender.send(line.unwrap())));
        Self(child.unwrap(), lines)
    }

    #[track_caller]
    fn says(&self, text: &str) {
        while !self.1.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("it never said `{text}`")).contains(text) {}
    }

    #[track_caller]
    fn ends_with_blue(mut self, workshop: &Workshop) {
        self.says("reloaded a.png");
        assert!(self.0.wait().unwrap().success(), "{:?}", self.1.try_iter().collect::<Vec<_>>());
        let pixel = image::open(workshop.path("last.png")).unwrap().into_rgba8().get_pixel(32, 32).0;
        assert!(pixel[0] < 8 && pixel[2] > 247, "{pixel:?}");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

/// `late.png` is missing, and the error for it says that the flight has begun.
fn scene() -> Workshop {
    let workshop = Workshop::new();
    let mut gltf = Gltf::new();
    for (uri, x) in [("a.png", 0.0), ("late.png", 9.0)] {
        let colour = json!({"baseColorTexture": gltf.texture(json!({"uri": uri}))});
        gltf.show_square(
            json!({"pbrMetallicRoughness": colour, "extensions": {"KHR_materials_unlit": {}}}),
            [x, 0.0, 0.0],
        );
    }
    let path = json!({"keys": [{"seconds": 0, "eye": [0, 0, 2], "target": [0, 0, 0]}]});
    std::fs::write(workshop.path("path.json"), path.to_string()).unwrap();
    workshop.put("m.glb", gltf).put("a.png", png(64, [255, 0, 0, 255]));
    workshop
}

fn save(workshop: &Workshop) {
    workshop.put("late.png", png(64, BLUE)).put("a.png", png(64, BLUE));
}

#[test]
fn a_flight_from_a_pack_follows_a_cook_that_watches() {
    let workshop = scene();
    let cook = Running::new(&workshop, "", "cook assets --out a.pack --cache cache --keep-going --watch");
    cook.says("a.pack: ");
    let flight = Running::new(&workshop, "", &format!("fly a.pack:m.glb --path path.json {FLY}"));
    flight.says("error: late.png");
    save(&workshop);
    cook.says("cooked a.png: it has changed");
    flight.ends_with_blue(&workshop);
}

#[test]
#[cfg(target_os = "linux")]
fn at_the_limit_on_watches_it_polls_and_says_so() {
    let workshop = scene();
    let strace =
        "strace -f --seccomp-bpf -o /dev/null -e trace=inotify_add_watch -e inject=inotify_add_watch:error=ENOSPC";
    let flight = Running::new(&workshop, strace, &format!("fly assets/m.glb --path path.json {FLY}"));
    flight.says("files are polled every 250ms: the system's limit on watches is reached");
    flight.says("error: late.png");
    save(&workshop);
    flight.ends_with_blue(&workshop);
}

#[test]
#[cfg(target_os = "linux")]
fn after_lost_events_it_looks_at_every_file() {
    let workshop = scene();
    let flight = Running::new(&workshop, "", &format!("fly assets/m.glb --path path.json {FLY}"));
    let signal = |name| {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", flight.0.id())]).status().unwrap().success())
    };
    flight.says("error: late.png");
    signal("STOP");
    let queue: usize =
        std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    // Equal events in a row would be joined.
    let files = ["x", "y"].map(|name| std::fs::File::create(workshop.path("assets").join(name)).unwrap());
    for count in 0..queue + 100 {
        std::io::Write::write_all(&mut &files[count % 2], b"x").unwrap();
    }
    save(&workshop);
    signal("CONT");
    flight.ends_with_blue(&workshop);
}
