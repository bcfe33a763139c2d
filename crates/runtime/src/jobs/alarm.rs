//! Keeps time for a manager that has no workers of its own, while its host sleeps.

use std::time::Duration;

/// Calls `tick` after each `interval`, until it returns `false`. Returns whether that could be started.
#[cfg(not(target_family = "wasm"))]
pub(super) fn repeat(interval: Duration, tick: impl Fn() -> bool + Send + 'static) -> bool {
    let run = move || {
        std::thread::sleep(interval);
        while tick() {
            std::thread::sleep(interval);
        }
    };
    std::thread::Builder::new().name("resident-alarm".into()).spawn(run).is_ok()
}

/// Calls `tick` after each `interval`, until it returns `false`. Returns whether that could be started.
#[cfg(target_family = "wasm")]
pub(super) fn repeat(interval: Duration, tick: impl Fn() -> bool + 'static) -> bool {
    use wasm_bindgen::prelude::*;

    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_name = setTimeout)]
        fn set_timeout(call: &JsValue, milliseconds: f64);
    }
    set_timeout(&Closure::once_into_js(move || tick() && repeat(interval, tick)), interval.as_secs_f64() * 1e3);
    true
}
