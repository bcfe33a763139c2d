//! Requests by `fetch`. The browser keeps the connections, follows redirects and undoes compression.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use js_sys::{Function, Promise, Reflect, Uint8Array};
use resident_core::error::Result;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortController, Headers, ReadableStreamDefaultReader, RequestCache, RequestInit, RequestRedirect};

use super::url::Url;

/// `setTimeout` cannot count much further.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(1 << 20);

// Pages and workers both have these.
#[wasm_bindgen]
extern "C" {
    fn fetch(url: &str, options: &RequestInit) -> Promise;
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(call: &Function, milliseconds: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);
}

fn field(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

pub(super) fn absolute(text: &str) -> Result<Url> {
    let page = field(&field(&js_sys::global(), "location"), "href").as_string().and_then(|it| Url::parse(&it).ok());
    page.map_or_else(|| Url::parse(text), |page| page.join(text))
}

pub(super) fn spawn<F: Future<Output = ()> + 'static>(lane: impl FnOnce() -> F) -> io::Result<()> {
    wasm_bindgen_futures::spawn_local(lane());
    Ok(())
}

pub(super) async fn sleep(time: Duration) {
    _ = JsFuture::from(Promise::new(&mut |wake, _| drop(set_timeout(&wake, time.as_secs_f64() * 1e3)))).await;
}

#[derive(Clone)]
pub(super) struct Line(Rc<Control>);

struct Control {
    timeout: Duration,
    request: RefCell<Option<AbortController>>,
    is_cancelled: Cell<bool>,
}

pub(super) struct Response {
    head: web_sys::Response,
    body: Option<ReadableStreamDefaultReader>,
    request: AbortController,
    has_ended: bool,
    line: Line,
}

/// A browser does not say whether the network, CORS or a redirect is at fault.
fn error_of(error: JsValue) -> io::Error {
    io::Error::other(field(&error, "message").as_string().unwrap_or_else(|| format!("{error:?}")))
}

impl Line {
    pub fn new(timeout: Duration) -> Self {
        Self(Rc::new(Control {
            timeout: timeout.min(LONGEST_WAIT),
            request: RefCell::default(),
            is_cancelled: false.into(),
        }))
    }

    async fn wait(&self, promise: Promise) -> io::Result<JsValue> {
        let timeout = self.0.timeout;
        let mut timer = JsValue::UNDEFINED;
        let late = Promise::new(&mut |wake, _| timer = set_timeout(&wake, timeout.as_secs_f64() * 1e3));
        let first = JsFuture::from(Promise::race(&js_sys::Array::of2(&promise, &late))).await;
        clear_timeout(&timer);
        Some(first.map_err(error_of)?).filter(|value| !value.is_undefined()).ok_or_else(|| {
            if let Some(request) = self.0.request.take() {
                request.abort();
            }
            io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {timeout:?}"))
        })
    }

    pub async fn get(&self, url: &Url, headers: &[(&str, &str)], own: &[(&str, &str)]) -> io::Result<Response> {
        if self.0.is_cancelled.get() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let options = RequestInit::new();
        let all = Headers::new().map_err(error_of)?;
        let request = AbortController::new().map_err(error_of)?;
        headers.iter().chain(own).try_for_each(|(name, value)| all.append(name, value)).map_err(error_of)?;
        options.set_headers(&all);
        options.set_signal(Some(&request.signal()));
        // Chromium's cache would let one range of a file through at a time.
        options.set_cache(RequestCache::NoStore);
        options.set_redirect(if own.is_empty() { RequestRedirect::Follow } else { RequestRedirect::Error });
        self.0.request.replace(Some(request.clone()));
        let head: web_sys::Response = self.wait(fetch(url.as_str(), &options)).await?.unchecked_into();
        let body = head.body().map(|body| body.get_reader().unchecked_into());
        Ok(Response { head, has_ended: body.is_none(), body, request, line: self.clone() })
    }

    /// Ends the request of its clone.
    pub fn cancel(self) {
        self.0.is_cancelled.set(true);
        if let Some(request) = self.0.request.take() {
            request.abort();
        }
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.head.status()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.head.headers().get(name).ok()?
    }

    /// Appends some of the body, and returns how much. That is 0 at its end.
    pub async fn read(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        while let Some(body) = self.body.as_ref().filter(|_| !self.has_ended) {
            let piece = field(&self.line.wait(body.read()).await?, "value").dyn_into::<Uint8Array>().ok();
            self.has_ended = piece.is_none();
            if let Some(piece) = piece.filter(|piece| piece.length() > 0) {
                let start = bytes.len();
                let len = piece.length() as usize;
                bytes.try_reserve(len)?;
                bytes.resize(start + len, 0);
                piece.copy_to(&mut bytes[start..]);
                return Ok(len);
            }
        }
        Ok(0)
    }
}

impl Drop for Response {
    fn drop(&mut self) {
        if !self.has_ended {
            self.request.abort();
        }
    }
}
