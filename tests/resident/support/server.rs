//! An HTTP server on a loopback port, which misbehaves as it is told.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::PATIENCE;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Says nothing until the client goes.
    Stall,
    /// It stalls after half of the body.
    StallInBody,
    /// Sends a byte of the body every 50 ms.
    DripBody,
    /// Sends every byte that slowly.
    DripHead,
    CutShort,
    /// With more headers.
    Status(u16, String),
    IgnoreRanges,
    Gzip,
    /// A range of the compressed file.
    GzipRange,
    /// That as a client sees it whose library has tried to undo the compression: without encoding or length.
    HiddenGzipRange,
    NoValidators,
    /// Another ETag with each answer.
    NewTags,
    /// Gives its front page for a file that it lacks.
    FrontPage,
    /// These headers in the place of the ETag. By date, nothing is ever modified.
    Headers(&'static str),
    /// Gives no more than so many bytes.
    AtMost(usize),
    WrongRange,
    /// Puts this in the file's place first.
    Swap(Vec<u8>),
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub time: Instant,
}

#[derive(Default)]
pub struct State {
    pub files: HashMap<String, Vec<u8>>,
    /// For the next requests, and then `always`.
    pub faults: VecDeque<Fault>,
    pub always: Option<Fault>,
    /// No request is answered meanwhile.
    pub is_held: bool,
    pub requests: Vec<Request>,
    /// The clients that went during a stall.
    pub departures: usize,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn new(files: &[(&str, &[u8])]) -> Self {
        let files = files.iter().map(|&(name, bytes)| (name.into(), bytes.into())).collect();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { files, ..State::default() }));
        let server = Self { url: format!("http://{}/", listener.local_addr().unwrap()), state: state.clone() };
        std::thread::spawn(move || {
            for (stream, state) in listener.incoming().flatten().zip(std::iter::repeat(state)) {
                std::thread::spawn(move || while answer(&stream, &state).is_some() {});
            }
        });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    #[track_caller]
    pub fn until(&self, done: impl Fn(&State) -> bool) {
        let started = Instant::now();
        while !done(&self.state()) {
            assert!(started.elapsed() < PATIENCE);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}

/// `None` ends the connection.
fn answer(mut stream: &TcpStream, shared: &Mutex<State>) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path =
        percent_encoding::percent_decode_str(&lines.next()?.split(' ').nth(1)?[1..]).decode_utf8().ok()?.into_owned();
    let headers: HashMap<_, _> = lines
        .filter_map(|it| it.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())))
        .collect();
    let mut state = shared.lock();
    state.requests.push(Request { path: path.clone(), headers: headers.clone(), time: Instant::now() });
    let fault = state.faults.pop_front().or(state.always.clone()).unwrap_or(Fault::None);
    while state.is_held {
        MutexGuard::unlocked(&mut state, || std::thread::sleep(std::time::Duration::from_millis(1)));
    }
    let path = path.split('?').next()?;
    if let Fault::Swap(bytes) = &fault {
        state.files.insert(path.into(), bytes.clone());
    }
    let file = state.files.get(path).cloned();
    drop(state);

    let (status, head, body) = match (&fault, file) {
        (Fault::Status(status, head), _) => (*status, head.clone(), Vec::new()),
        (Fault::FrontPage, None) => (200, "Content-Type: text/html\r\n".into(), super::PORTAL.into()),
        (_, None) => (404, String::new(), b"no such file".to_vec()),
        (_, Some(file)) => serve(&fault, file, &headers),
    };
    if fault == Fault::HiddenGzipRange && status == 206 {
        _ = write!(stream, "HTTP/1.1 206 -\r\nConnection: close\r\n{head}\r\n");
        return None;
    }
    let message =
        [format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n{head}\r\n", body.len()).as_bytes(), &body].concat();
    if matches!(fault, Fault::DripBody | Fault::DripHead) {
        let (at_once, slowly) = message.split_at(if fault == Fault::DripBody { message.len() - body.len() } else { 0 });
        stream.write_all(at_once).ok()?;
        for byte in slowly {
            std::thread::sleep(std::time::Duration::from_millis(50));
            stream.write_all(&[*byte]).ok()?;
        }
        return Some(());
    }
    let is_cut = matches!(fault, Fault::CutShort | Fault::StallInBody);
    let sent = if fault == Fault::Stall { 0 } else { message.len() - if is_cut { body.len().div_ceil(2) } else { 0 } };
    stream.write_all(&message[..sent]).ok()?;
    if matches!(fault, Fault::Stall | Fault::StallInBody) {
        _ = stream.read(&mut [0]);
        shared.lock().departures += 1;
    }
    (sent == message.len()).then_some(())
}

fn serve(fault: &Fault, mut file: Vec<u8>, headers: &HashMap<String, String>) -> (u16, String, Vec<u8>) {
    let tag = format!("\"{:x}\"", twox_hash::XxHash3_64::oneshot(&file));
    let mut head = match fault {
        Fault::NoValidators => String::new(),
        Fault::NewTags => format!("ETag: \"{:?}\"\r\n", Instant::now()),
        Fault::Headers(head) => (*head).into(),
        _ => format!("ETag: {tag}\r\n"),
    };
    if headers.get("if-none-match") == Some(&tag) || headers.contains_key("if-modified-since") {
        return (304, head, Vec::new());
    }
    if matches!(fault, Fault::Gzip | Fault::GzipRange) {
        file = gzip(&file);
        head += "Content-Encoding: gzip\r\n";
    }
    let range = headers.get("range").filter(|_| !matches!(fault, Fault::IgnoreRanges | Fault::Gzip));
    let Some((first, last)) = range.and_then(|it| it.strip_prefix("bytes=")?.split_once('-')) else {
        return (200, head, file);
    };
    let start = first.parse::<usize>().unwrap() + usize::from(*fault == Fault::WrongRange);
    let end = last.parse().map_or(file.len(), |last: usize| file.len().min(last + 1));
    let end = if let Fault::AtMost(most) = fault { end.min(start + most) } else { end };
    if start >= end {
        return (416, format!("Content-Range: bytes */{}\r\n", file.len()), Vec::new());
    }
    (206, format!("{head}Content-Range: bytes {start}-{}/{}\r\n", end - 1, file.len()), file[start..end].to_vec())
}
