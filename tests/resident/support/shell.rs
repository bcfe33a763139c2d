//! Runs the command.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// A process that ends with the test.
pub struct Running(pub std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `resident` in `folder`, without a display. Arguments are separated by spaces, or by line ends if there are any.
pub fn resident(folder: &Path, arguments: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_resident"));
    if std::env::var_os("WGPU_ADAPTER_NAME").is_none() {
        command.env_remove("VK_ADD_DRIVER_FILES");
    }
    run(command, folder, arguments)
}

/// Runs the command on SwiftShader, where scripts/test has found that.
pub fn resident_on_swiftshader(folder: &Path, arguments: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_resident"));
    command.envs(std::env::var_os("VK_ADD_DRIVER_FILES").map(|_| ("WGPU_ADAPTER_NAME", "SwiftShader")));
    run(command, folder, arguments)
}

/// Runs the command with a cap on the memory that it writes to. It is killed after half a minute.
pub fn resident_within(folder: &Path, mib: u64, arguments: &str) -> Run {
    let mut command = Command::new("prlimit");
    command.args([&format!("--data={}", mib << 20), "timeout", "30", env!("CARGO_BIN_EXE_resident")]);
    command.env_remove("VK_ADD_DRIVER_FILES");
    run(command, folder, arguments)
}

pub fn run(mut command: Command, folder: &Path, arguments: &str) -> Run {
    command
        .current_dir(folder)
        .args(arguments.split(if arguments.contains('\n') { '\n' } else { ' ' }).filter(|it| !it.is_empty()));
    // The corpus is only to be read.
    let cache = if folder.starts_with(std::env::temp_dir()) { folder } else { env!("CARGO_TARGET_TMPDIR").as_ref() };
    // Or Mesa would keep its shaders there, while another test cooks the folder.
    command.env("MESA_SHADER_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
    command.env("XDG_CACHE_HOME", cache).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stderr.contains("panicked"), "{arguments}: {stderr}");
    Run { status: output.status.code().expect("it was killed"), stdout, stderr }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{}", self.stderr);
        self
    }

    /// In its results, or beside them.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Over the colour channels, in decibels.
pub fn psnr(a: &image::RgbaImage, b: &image::RgbaImage) -> f64 {
    assert_eq!(a.dimensions(), b.dimensions());
    let channels = a.pixels().zip(b.pixels()).flat_map(|(a, b)| (0..3).map(|at| f64::from(a[at]) - f64::from(b[at])));
    let mean = channels.map(|error| error * error).sum::<f64>() / f64::from(3 * a.width() * a.height());
    10.0 * (255.0 * 255.0 / mean).log10()
}

/// The pixels that are within 2 of `color` in every channel.
pub fn count(picture: &image::RgbaImage, color: [u8; 3]) -> usize {
    picture.pixels().filter(|pixel| pixel.0.iter().zip(color).all(|(own, wanted)| own.abs_diff(wanted) <= 2)).count()
}
