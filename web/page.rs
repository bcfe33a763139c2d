//! The page's address, controls and console.

use anyhow::{Context as _, Result};
use js_sys::{Promise, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

fn window() -> web_sys::Window {
    web_sys::window().expect("it runs in a page")
}

/// From the query of the page's address.
pub fn option(name: &str) -> Option<String> {
    window().location().search().and_then(|it| web_sys::UrlSearchParams::new_with_str(&it)).ok()?.get(name)
}

pub fn number<T: std::str::FromStr>(name: &str) -> Result<Option<T>> {
    let parse = |text: String| {
        text.parse().ok().with_context(|| format!("`{name}` in the address is `{text}`, and must be a number"))
    };
    option(name).map(parse).transpose()
}

pub fn element(id: &str) -> JsValue {
    window().document().and_then(|it| it.get_element_by_id(id)).expect("index.html has it").into()
}

pub fn get(id: &str, property: &str) -> JsValue {
    Reflect::get(&element(id), &property.into()).unwrap_or_default()
}

pub fn set(id: &str, property: &str, value: impl Into<JsValue>) {
    _ = Reflect::set(&element(id), &property.into(), &value.into());
}

/// Text that stays as it is can be selected.
pub fn write(id: &str, text: &str) {
    if get(id, "textContent").as_string().as_deref() != Some(text) {
        set(id, "textContent", text);
    }
}

/// For as long as the page lives.
pub fn listen<E: JsCast + 'static>(id: &str, event: &str, mut hear: impl FnMut(E) + 'static) {
    let listener = Closure::<dyn FnMut(JsValue)>::new(move |event: JsValue| hear(event.unchecked_into()));
    let target: web_sys::EventTarget = element(id).unchecked_into();
    _ = target.add_event_listener_with_callback(event, listener.into_js_value().unchecked_ref());
}

/// A canvas keeps its first context for good, even a lost one. So each device gets a new canvas.
pub fn new_canvas() -> web_sys::HtmlCanvasElement {
    set("stage", "innerHTML", "<canvas id='picture'></canvas>");
    element("picture").unchecked_into()
}

pub fn pixels_per_point() -> f64 {
    window().device_pixel_ratio()
}

/// In the screen's pixels.
pub fn size(id: &str) -> [u32; 2] {
    ["clientWidth", "clientHeight"].map(|side| (get(id, side).as_f64().unwrap_or(1.0) * pixels_per_point()) as u32)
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
    std::panic::set_hook(Box::new(|panic| {
        write(
            "trouble",
            "The program has stopped on an error of its own, which is in the console. Reload the page to start again.",
        );
        write("status", "");
        note(format_args!("error: {panic}"));
    }));
    tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::WARN).with_writer(|| Console).init();
}
