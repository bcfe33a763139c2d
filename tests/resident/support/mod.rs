//! What the tests stand on. None of it uses the library's own code for what it checks.

pub mod browser;
pub mod encode;
mod files;
pub mod gltf;
mod gpu;
pub mod nginx;
mod rig;
mod script;
mod seeds;
pub mod server;
mod shell;
mod storage;
mod time;
#[cfg(target_os = "linux")]
mod window;
mod workshop;

pub use files::Files;
pub use gpu::Gpu;
pub use rig::{PATIENCE, Rig, config, each_rig, each_rig_on, facing};
pub use script::Script;
pub use seeds::{play_seeds, seeds};
pub use shell::{Run, Running, count, psnr, resident, resident_on_swiftshader, resident_within, run};
pub use storage::{Outage, PORTAL, Storage};
pub use time::{Clock, SlowDisk};
#[cfg(target_os = "linux")]
pub use window::Window;
pub use workshop::Workshop;
