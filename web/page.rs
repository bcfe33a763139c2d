//! The page's address, controls and console.

use anyhow::{Context as _, Result};
use js_sys::{Promise, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

fn window() -> web_sys::Window {
    web_sys::window().expect("it runs in a page")
}

/// From the query of the page's address.
pub fn option<T: std::str::FromStr>(name: &str) -> Result<Option<T>> {
    let query = window().location().search().and_then(|it| web_sys::UrlSearchParams::new_with_str(&it)).ok();
    let parse = |text: String| text.parse().ok().with_context(|| format!("`{text}` is no value for `{name}`"));
    query.and_then(|query| query.get(name)).map(parse).transpose()
}

pub fn element(id: &str) -> JsValue {
    window().document().and_then(|it| it.get_element_by_id(id)).expect("index.html has it").into()
}

pub fn get(id: &str, property: &str) -> JsValue {
    Reflect::get(&element(id), &property.into()).unwrap_or_default()
}

pub fn set(id: &str, property: &str, text: impl ToString) {
    _ = Reflect::set(&element(id), &property.into(), &text.to_string().into());
}

/// In the screen's pixels.
pub fn size(id: &str) -> [u32; 2] {
    ["clientWidth", "clientHeight"]
        .map(|side| (get(id, side).as_f64().unwrap_or(1.0) * window().device_pixel_ratio()) as u32)
}

pub fn milliseconds() -> f64 {
    window().performance().map_or(0.0, |it| it.now())
}

pub async fn next_frame() {
    _ = JsFuture::from(Promise::new(&mut |wake, _| drop(window().request_animation_frame(&wake)))).await;
}

pub fn note(text: impl std::fmt::Display) {
    web_sys::console::warn_1(&text.to_string().into());
}

struct Console;

impl std::io::Write for Console {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        note(String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn log_to_console() {
    std::panic::set_hook(Box::new(|panic| note(format_args!("error: {panic}"))));
    tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::WARN).with_writer(|| Console).init();
}
