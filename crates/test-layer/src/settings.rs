//! The files in the layer's folder.

use std::io::Write as _;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const FOLDER: &str = "RESIDENT_TEST_LAYER";

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(FOLDER).unwrap_or_default()).join(name)
}

pub fn get<T: FromStr>(name: &str) -> Option<T> {
    std::fs::read_to_string(path(name)).ok()?.trim().parse().ok()
}

/// The system's name, since this library has a copy of Rust's runtime to itself.
fn thread_name() -> String {
    std::fs::read_to_string("/proc/thread-self/comm").unwrap_or_default().trim().replace(' ', "_")
}

/// Records a call, and takes as long as it should.
pub fn take_time(call: &str, bytes: u64) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let line = format!("{call} {} {bytes} {}\n", thread_name(), START.elapsed().as_micros());
    if let Ok(mut file) = std::fs::File::options().create(true).append(true).open(path("calls")) {
        _ = file.write_all(line.as_bytes());
    }
    std::thread::sleep(Duration::from_millis(get("delay").unwrap_or(0)));
}

pub fn hold_if_asked() {
    if path("hold").exists() && thread_name() == "presenter" && std::fs::rename(path("hold"), path("held")).is_ok() {
        while path("held").exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
