//! Real drivers, as far as a Vulkan layer over lavapipe can play them.

mod charges;
mod machine;
mod slack;
mod waits;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Run;

/// The folder of the layer's settings, and of its record.
pub struct Layer {
    folder: PathBuf,
    _temporary: Option<tempfile::TempDir>,
}

impl Layer {
    pub fn new(settings: &[(&str, &str)]) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let layer = Self { folder: temporary.path().into(), _temporary: Some(temporary) };
        for (name, value) in settings {
            layer.set(name, value);
        }
        layer
    }

    /// The loader takes layers from the environment. So this runs the calling test again in a process that has it, and gives the layer
    /// only there.
    pub fn for_this_test(settings: &[(&str, &str)]) -> Option<Self> {
        if let Some(folder) = std::env::var_os("RESIDENT_TEST_LAYER") {
            return Some(Self { folder: folder.into(), _temporary: None });
        }
        let layer = Self::new(settings);
        let mut command = layer.command(std::env::current_exe().unwrap());
        let output =
            command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        let output = output.output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{said}");
        assert!(output.status.success() && said.contains("1 passed"));
        None
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .envs(resident_test_layer::environment(&self.folder))
            .env_remove("VK_ADD_DRIVER_FILES")
            .env_remove("WGPU_BACKEND");
        command
    }

    /// Runs the command with the layer.
    pub fn resident(&self, folder: &Path, arguments: &str) -> Run {
        crate::support::run(self.command(env!("CARGO_BIN_EXE_resident")), folder, arguments)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn set(&self, name: &str, value: impl ToString) {
        std::fs::write(self.path("next"), value.to_string()).unwrap();
        std::fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    /// Each allocation and free since the last call, with the name of its thread.
    pub fn take_calls(&self) -> Vec<[String; 2]> {
        let text = std::fs::read_to_string(self.path("calls")).unwrap_or_default();
        self.set("calls", "");
        text.lines().map(|line| [0, 1].map(|at| line.split(' ').nth(at).unwrap().into())).collect()
    }
}
