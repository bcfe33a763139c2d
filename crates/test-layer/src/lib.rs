//! A Vulkan layer that makes lavapipe look like a card. It shares no code with the library.
//!
//! The card has its own memory, which cannot be mapped, and a second heap for staging. [`environment`] turns the layer on for a process.
//! It takes its settings from files in a folder, which may change while it runs:
//!
//! | File | Effect |
//! |---|---|
//! | `padding` | `nvidia` or `dx12`: what textures and buffers take. With `fickle`, each takes more than the last |
//! | `delay` | the milliseconds that it takes to allocate or to free memory |
//! | `budget` | the bytes that `VK_EXT_memory_budget` grants. It has that extension only if this file is there |
//! | `hold` | a submission from a thread called `presenter` renames it to `held`, and waits until that is gone |
//!
//! Each allocation and each free adds a line to `calls`: its name, the thread's, the bytes, and the microseconds since the first.

mod calls;
mod loader;
mod padding;
mod settings;

use std::ffi::OsString;
use std::path::Path;

pub use padding::MEASURED;

const NAME: &str = "VK_LAYER_RESIDENT_test";

/// Writes the layer's manifest into `folder`, and returns the variables that a process needs. Call it from a test's executable.
pub fn environment(folder: &Path) -> [(&'static str, OsString); 4] {
    let library = std::env::current_exe().unwrap().with_file_name("libresident_test_layer.so");
    assert!(library.exists(), "{} has not been built", library.display());
    let manifest = format!(
        r#"{{"file_format_version": "1.0.0", "layer": {{
            "name": "{NAME}", "type": "GLOBAL", "library_path": {library:?}, "description": "A test double",
            "api_version": "1.3.0", "implementation_version": "1",
            "functions": {{"vkGetInstanceProcAddr": "resident_instance_function", "vkGetDeviceProcAddr": "resident_device_function"}},
            "device_extensions": [{{"name": "VK_EXT_memory_budget", "spec_version": "1"}}]
        }}}}"#
    );
    std::fs::write(folder.join("layer.json"), manifest).unwrap();
    [
        ("VK_LAYER_PATH", folder.into()),
        ("VK_INSTANCE_LAYERS", NAME.into()),
        (settings::FOLDER, folder.into()),
        ("WGPU_ADAPTER_NAME", "llvmpipe".into()),
    ]
}
