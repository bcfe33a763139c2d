//! In the browser: a Web Worker that runs a second instance of this very module, for decoding that cannot be cut into slices.
//!
//! It calls two exports that take only numbers, so it needs none of the page's JavaScript, and the program's `main` does not run.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use futures_channel::oneshot;
use js_sys::{Array, Uint8Array};
use resident_core::error::Result;
use resident_formats::decode_job::DecodeJob;
use resident_formats::slices::{PIECE, pause};
use wasm_bindgen::prelude::*;
use web_sys::{Blob, BlobPropertyBag, MessageEvent, Url, Worker};

/// An instance is dropped when it has trapped, or holds much memory, which it cannot give back.
const SCRIPT: &str = "onmessage = ({data: module}) => {
    const imports = {};
    for (const it of WebAssembly.Module.imports(module)) (imports[it.module] ??= {})[it.name] = () => { throw it.name };
    let own;
    onmessage = ({data}) => {
        own ??= new WebAssembly.Instance(module, imports).exports;
        const [room, perform] = [own.resident_decode_job_room.bind(), own.resident_decode_job_perform.bind()];
        const view = len => { const at = room(len) >>> 0; return new Uint8Array(own.memory.buffer, at, len) };
        let reply = new Uint8Array();
        try { view(data.length).set(data); reply = view(perform() >>> 0).slice() } catch {}
        if (!reply.length || own.memory.buffer.byteLength > 2 ** 27) own = undefined;
        postMessage(reply, [reply.buffer]);
    };
};";

thread_local! {
    static ROOM: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[wasm_bindgen(skip_typescript)]
pub fn resident_decode_job_room(len: usize) -> usize {
    ROOM.with_borrow_mut(|room| {
        room.resize(len, 0);
        room.as_mut_ptr().expose_provenance()
    })
}

#[wasm_bindgen(skip_typescript)]
pub fn resident_decode_job_perform() -> usize {
    ROOM.set(DecodeJob::perform(&ROOM.take()));
    ROOM.with_borrow(Vec::len)
}

/// It starts with its first job.
#[derive(Default)]
pub(crate) struct WebWorker(OnceCell<Option<Running>>);

struct Running {
    worker: Worker,
    replies: Rc<Replies>,
    _listener: Closure<dyn Fn(JsValue)>,
}

#[derive(Default)]
struct Replies {
    awaited: RefCell<VecDeque<oneshot::Sender<Uint8Array>>>,
    is_broken: Cell<bool>,
}

impl Running {
    fn start() -> Result<Self, JsValue> {
        let options = BlobPropertyBag::new();
        options.set_type("text/javascript");
        let url = Url::create_object_url_with_blob(&Blob::new_with_str_sequence_and_options(
            &Array::of1(&SCRIPT.into()),
            &options,
        )?)?;
        let worker = Worker::new(&url)?;
        let replies = Rc::<Replies>::default();
        Url::revoke_object_url(&url)?;
        let heard = replies.clone();
        let listener = Closure::<dyn Fn(JsValue)>::new(move |event: JsValue| match event.dyn_into::<MessageEvent>() {
            Ok(message) => {
                let first = heard.awaited.borrow_mut().pop_front();
                if let Some(reply) = first {
                    drop(reply.send(message.data().unchecked_into()));
                }
            }
            Err(_) => {
                tracing::warn!("the worker cannot run, so images are decoded on this thread");
                heard.is_broken.set(true);
                drop(heard.awaited.take());
            }
        });
        worker.set_onmessage(Some(listener.as_ref().unchecked_ref()));
        worker.set_onerror(Some(listener.as_ref().unchecked_ref()));
        let running = Self { worker, replies, _listener: listener };
        running.worker.post_message(&wasm_bindgen::module()).map(|()| running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.worker.set_onmessage(None);
        self.worker.set_onerror(None);
        self.worker.terminate();
    }
}

impl WebWorker {
    /// `None` where the page may have no worker, or the worker leaves it to the caller.
    pub async fn decode(&self, decode_job: &DecodeJob, level: u32, stored: &[u8]) -> Option<Result<Vec<u8>>> {
        let start =
            || Running::start().inspect_err(|error| tracing::warn!("there is no worker for decoding: {error:?}")).ok();
        let Running { worker, replies, .. } = self.0.get_or_init(start).as_ref()?;
        let preamble = decode_job.preamble(level);
        let message = Uint8Array::new_with_length((preamble.len() + stored.len()) as u32);
        let mut at = 0;
        for piece in preamble.chunks(PIECE).chain(stored.chunks(PIECE)) {
            pause().await;
            message.subarray(at, at + piece.len() as u32).copy_from(piece);
            at += piece.len() as u32;
        }
        (!replies.is_broken.get()).then_some(())?;
        worker.post_message_with_transfer(&message, &Array::of1(&message.buffer())).ok()?;
        let (sender, reply) = oneshot::channel();
        replies.awaited.borrow_mut().push_back(sender);
        let reply = reply.await.ok()?;
        let mut bytes = Vec::with_capacity(reply.length() as usize);
        for start in (0..reply.length()).step_by(PIECE) {
            pause().await;
            let piece = reply.subarray(start, start.saturating_add(PIECE as u32));
            bytes.resize((start + piece.length()) as usize, 0);
            piece.copy_to(&mut bytes[start as usize..]);
        }
        DecodeJob::outcome(bytes)
    }
}
