//! Keeps so many requests under way, tries them again, and gives each read its part of an answer.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;
use parking_lot::Mutex;
use resident_core::identity::Key;
use resident_core::units::Bytes;
use web_time::Instant;

use super::HttpCounters;
use super::disk::Disk;
use super::exchange::{Answer, BEYOND, Exchange, Failure, Progress, Version};
use super::line::{self, Line};
use super::queue::{QueuedRead, ReadQueue};
use super::url::Url;
use crate::source::{Chunk, ReadContext, Retry, error_from, may_pass};

/// How often one lane looks whether a read has become due.
const NAP: Duration = Duration::from_millis(20);
/// A request that nobody wants any more ends by itself if it is as small and as young, since that keeps the connection.
const SHORT: (u64, Duration) = (64 << 10, Duration::from_millis(500));
/// A request is given up if it brings less than this in each second, for as long as its timeout.
const LEAST_BYTES_A_SECOND: f64 = 512.0;
/// A file that has had so many revisions at one length is behind a fleet of mirrors, or gets a new tag with each answer.
const MOST_REVISIONS: usize = 6;

#[derive(Clone)]
pub(super) struct Settings {
    /// The one that gets the headers.
    pub origin: String,
    /// If there is one, nothing else of that origin gets them.
    pub folder: Option<Url>,
    pub other_origins: Vec<String>,
    pub headers: Vec<(String, String)>,
    pub connections: usize,
    pub retry: Retry,
    pub whole_files: Bytes,
    pub disk: Disk,
}

impl Settings {
    pub fn gets_headers(&self, url: &Url) -> bool {
        url.origin() == self.origin && self.folder.as_ref().is_none_or(|folder| url.is_under(folder))
    }
}

pub(super) struct Client {
    pub settings: Settings,
    state: Mutex<State>,
    started: Instant,
}

#[derive(Default)]
struct State {
    reads: ReadQueue,
    last_number: u64,
    /// By the number of their first read.
    requests: HashMap<u64, Request>,
    /// Each lane makes one request after another.
    lanes: usize,
    someone_naps: bool,
    has_watchdog: bool,
    idle_lines: Vec<Line>,
    files: HashMap<Url, File>,
    /// The files that came whole, the one that was used last at the end.
    wholes: Vec<(Url, Arc<Answer>)>,
    counters: HttpCounters,
}

#[derive(Default)]
struct File {
    version: Version,
    /// Until that is known, one request at a time asks for it, since each may bring all of it.
    has_ranges: bool,
    /// The first that it has had at this length.
    revisions: Vec<u64>,
}

impl File {
    fn is_restless(&self) -> bool {
        self.revisions.len() == MOST_REVISIONS
    }

    fn note(&mut self, answer: &Answer, has_ranges: bool) {
        if self.version.len != answer.version.len {
            self.revisions.clear();
        }
        if !self.is_restless() && !self.revisions.contains(&answer.version.revision) {
            self.revisions.push(answer.version.revision);
        }
        self.version = answer.version.clone();
        self.has_ranges = has_ranges || (self.has_ranges && answer.whole_since.is_none());
    }
}

struct Request {
    url: Url,
    reads: Vec<QueuedRead>,
    /// `None` once it is cancelled.
    line: Option<Line>,
    pending: u64,
    started: Instant,
    /// When it had last brought enough, and what it has brought since.
    progress: (Instant, u64),
    is_overdue: bool,
}

/// Takes a read out of the queue when its future is dropped.
struct CancelOnDrop<'a>(&'a Client, u64);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let State { reads, requests, files, .. } = &mut *self.0.state.lock();
        reads.waiting.extract(|queued| queued.number == self.1);
        for request in requests.values_mut() {
            request.reads.retain(|queued| queued.number != self.1);
            let is_short = request.pending <= SHORT.0 && request.started.elapsed() < SHORT.1;
            let is_awaited =
                || !files.contains_key(&request.url) && reads.waiting.iter().any(|it| it.url == request.url);
            if request.reads.is_empty()
                && !is_short
                && !is_awaited()
                && let Some(line) = request.line.take()
            {
                line.cancel();
            }
        }
    }
}

fn known_len(range: &Range<u64>) -> u64 {
    if range.end >= BEYOND { 0 } else { range.end - range.start }
}

impl Version {
    /// A revision that comes with a tag is made from a strong one, or from the content.
    fn chunk(&self, bytes: Vec<u8>) -> Chunk {
        Chunk { stamp: self.tag.as_ref().map(|_| self.revision), ..Chunk::new(bytes, self.len, self.revision) }
    }
}

impl Answer {
    fn place(&self, range: &Range<u64>) -> Range<usize> {
        let at = |offset: u64| offset.saturating_sub(self.start).min(self.bytes.len() as u64) as usize;
        at(range.start)..at(range.end)
    }

    fn chunk(&self, url: &Url, bytes: Vec<u8>) -> Chunk {
        let notice = self
            .whole_since
            .map(|reason| format!("the server at {} {reason}, so files are downloaded whole", url.origin()));
        Chunk { notice, ..self.version.chunk(bytes) }
    }

    fn copy(&self, url: &Url, range: &Range<u64>) -> Chunk {
        self.chunk(url, self.bytes[self.place(range)].to_vec())
    }
}

impl Client {
    pub fn new(mut settings: Settings) -> Arc<Self> {
        settings.disk.set_headers(&settings.headers);
        Arc::new(Self { settings, state: Mutex::default(), started: Instant::now() })
    }

    pub fn counters(&self) -> HttpCounters {
        let state = self.state.lock();
        let waiting = state.reads.waiting.iter().map(|queued| known_len(&queued.range));
        HttpCounters {
            pending_bytes: waiting.chain(state.requests.values().map(|it| it.pending)).map(Bytes::new).sum(),
            ..state.counters
        }
    }

    /// A read of no bytes from the start always asks the server what the file is now.
    pub async fn read(self: &Arc<Self>, url: Url, range: Range<u64>) -> io::Result<Chunk> {
        let range = range.start..range.end.max(range.start);
        let disk = &self.settings.disk;
        if range != (0..0) {
            if !self.state.lock().files.contains_key(&url) && disk.version(&url).is_some() {
                self.ask(url.clone(), 0..0).await?;
            }
            let (whole, version) = {
                let State { wholes, files, .. } = &mut *self.state.lock();
                let whole = wholes.iter().rposition(|it| it.0 == url).map(|at| wholes.remove(at));
                wholes.extend(whole.clone());
                (whole, files.get(&url).map(|file| file.version.clone()))
            };
            if let Some((_, whole)) = whole {
                return Ok(whole.copy(&url, &range));
            }
            if let Some(version) = version
                && let Some(bytes) = disk.load(&url, &version, range.clone())
            {
                self.state.lock().counters.cached_bytes += Bytes::of(&bytes);
                return Ok(version.chunk(bytes));
            }
        }
        self.ask(url, range).await
    }

    async fn ask(self: &Arc<Self>, url: Url, range: Range<u64>) -> io::Result<Chunk> {
        let (reply, answer) = oneshot::channel();
        let options = ReadContext::take_charge();
        let _guard = {
            let mut state = self.state.lock();
            state.last_number += 1;
            let number = state.last_number;
            state.reads.waiting.push(
                options.urgency.clone(),
                QueuedRead { number, url, range, options, failures: 0, due: Instant::now(), reply },
            );
            CancelOnDrop(self, number)
        };
        self.add_lane()?;
        answer.await.unwrap_or_else(|_| Err(io::Error::other("its request was lost")))
    }

    fn add_lane(self: &Arc<Self>) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.lanes >= self.settings.connections || state.reads.waiting.is_empty() {
            return Ok(());
        }
        let client = self.clone();
        match line::spawn(move || client.lane()) {
            Ok(()) => state.lanes += 1,
            Err(error) if state.lanes == 0 => return Err(error),
            Err(_) => {}
        }
        if !state.has_watchdog {
            let client = self.clone();
            state.has_watchdog = line::spawn(move || client.watchdog()).is_ok();
        }
        Ok(())
    }

    /// Ends the requests that have stalled. A lane cannot, since a server that drips keeps it inside one read.
    async fn watchdog(self: Arc<Self>) {
        let timeout = self.settings.retry.timeout;
        loop {
            line::sleep((timeout / 8).clamp(NAP, Duration::from_millis(250))).await;
            let mut state = self.state.lock();
            for request in state.requests.values_mut().filter(|it| it.progress.0.elapsed() >= timeout) {
                request.is_overdue = true;
                if let Some(line) = request.line.take() {
                    line.cancel();
                }
            }
            if state.lanes == 0 {
                state.has_watchdog = false;
                return;
            }
        }
    }

    async fn lane(self: Arc<Self>) {
        loop {
            let next = {
                let State { reads, requests, files, idle_lines, lanes, someone_naps, .. } = &mut *self.state.lock();
                let is_free = |url: &Url| {
                    files.get(url).is_some_and(|it| it.has_ranges) || requests.values().all(|it| it.url != *url)
                };
                match reads.take(is_free) {
                    Some((taken, range)) => {
                        let line = idle_lines.pop().unwrap_or_else(|| Line::new(self.settings.retry.timeout));
                        let number = taken[0].number;
                        let url = taken[0].url.clone();
                        let started = Instant::now();
                        if !taken[0].options.is_probe {
                            reads.health.note_request(&url, self.settings.retry.delay / 4, started);
                        }
                        let request = Request {
                            url: url.clone(),
                            reads: taken,
                            line: Some(line.clone()),
                            pending: known_len(&range),
                            started,
                            progress: (started, 0),
                            is_overdue: false,
                        };
                        requests.insert(number, request);
                        Some((number, url, range, line))
                    }
                    None if reads.waiting.is_empty() || *someone_naps => return *lanes -= 1,
                    None => {
                        *someone_naps = true;
                        None
                    }
                }
            };
            let Some((number, url, range, line)) = next else {
                line::sleep(NAP).await;
                self.state.lock().someone_naps = false;
                continue;
            };
            _ = self.add_lane();
            let outcome = self.fetch(number, &url, range, &line).await;
            self.finish(number, outcome);
        }
    }

    /// With whether the server has sent less than the file.
    async fn fetch(&self, number: u64, url: &Url, range: Range<u64>, line: &Line) -> Result<(Answer, bool), Failure> {
        let report = |progress| {
            let State { requests, counters, .. } = &mut *self.state.lock();
            let Some(request) = requests.get_mut(&number) else { return };
            match progress {
                Progress::Sent => counters.requests += 1,
                Progress::Expected(len) => request.pending = len,
                Progress::Received(len) => {
                    counters.received_bytes += Bytes::new(len);
                    request.pending = request.pending.saturating_sub(len);
                    request.progress.1 += len;
                    if request.progress.1 as f64 >= LEAST_BYTES_A_SECOND * self.settings.retry.timeout.as_secs_f64() {
                        request.progress = (Instant::now(), 0);
                    }
                }
            }
        };
        let is_verified = |request: &Request| request.reads.iter().all(|queued| queued.options.is_verified);
        let is_verified = self.state.lock().requests.get(&number).is_some_and(is_verified);
        let disk = &self.settings.disk;
        let whole = self.state.lock().wholes.iter().find(|it| it.0 == *url).map(|it| it.1.version.clone());
        // In a browser, the condition would need the server's leave, by a request of its own.
        let known = match whole {
            _ if range != (0..0) || cfg!(target_family = "wasm") => None,
            // `If-Modified-Since` would miss a return to an older file.
            None => disk
                .version(url)
                .filter(|it| it.tag.as_ref().is_some_and(|tag| httpdate::parse_http_date(tag).is_err())),
            whole => whole,
        };
        let is_restless = self.state.lock().files.get(url).is_some_and(File::is_restless);
        let exchange = Exchange { settings: &self.settings, line, url, is_verified, is_restless, report };
        let Some(answer) = exchange.get(disk.widen(range), known.as_ref().and_then(|it| it.tag.as_deref())).await?
        else {
            let version = known.unwrap_or_default();
            return Ok((
                Answer { version, start: 0, bytes: Vec::new(), whole_since: None, may_be_stored: false },
                false,
            ));
        };
        disk.store(url, &answer);
        let has_ranges = (answer.bytes.len() as u64) < answer.version.len;
        Ok((answer, has_ranges))
    }

    fn finish(&self, number: u64, outcome: Result<(Answer, bool), Failure>) {
        let mut state = self.state.lock();
        let Some(Request { url, mut reads, line, progress, is_overdue, .. }) = state.requests.remove(&number) else {
            return;
        };
        let is_cancelled = line.is_none() && !is_overdue;
        state.idle_lines.extend(line);
        let (mut answer, has_ranges) = match outcome {
            Ok(outcome) => outcome,
            Err(_) if is_cancelled => return,
            Err(mut failure) => {
                if is_overdue {
                    failure.error = self.overdue(progress.1);
                }
                let failed = self.try_again(&mut state, &url, reads, &failure);
                drop(state);
                for queued in failed {
                    let tries = queued.failures;
                    let tries = if tries > 1 { format!(", at the last of {tries} tries") } else { String::new() };
                    let cause = if queued.url == url {
                        format!("{url}: {}{tries}", failure.error)
                    } else {
                        format!("{}: the server is down, as {url} shows: {}{tries}", queued.url, failure.error)
                    };
                    _ = queued.reply.send(Err(error_from(Some(url.origin().into()), failure.error.kind(), cause)));
                }
                return;
            }
        };
        state.reads.health.note_answer(&url, Instant::now());
        state
            .wholes
            .retain(|(own, whole)| *own != url || (whole.version == answer.version && answer.whole_since.is_none()));
        state.files.entry(url.clone()).or_default().note(&answer, has_ranges);
        if answer.whole_since.is_none()
            && matches!(&reads[..], [only] if answer.place(&only.range) == (0..answer.bytes.len()))
        {
            drop(state);
            let bytes = std::mem::take(&mut answer.bytes);
            return drop(reads.remove(0).reply.send(Ok(answer.chunk(&url, bytes))));
        }
        let answer = Arc::new(answer);
        if answer.whole_since.is_some() {
            reads.extend(state.reads.waiting.extract(|queued| queued.url == url));
            state.wholes.push((url.clone(), answer.clone()));
            let mut total: Bytes = state.wholes.iter().map(|it| Bytes::of(&it.1.bytes)).sum();
            while total > self.settings.whole_files {
                total -= Bytes::of(&state.wholes.remove(0).1.bytes);
            }
        }
        drop(state);
        for queued in reads {
            drop(queued.reply.send(Ok(answer.copy(&url, &queued.range))));
        }
    }

    fn overdue(&self, received: u64) -> io::Error {
        let what = if received == 0 { "no answer".into() } else { format!("only {}", Bytes::new(received)) };
        io::Error::new(io::ErrorKind::TimedOut, format!("{what} in {:?}", self.settings.retry.timeout))
    }

    /// Returns those that have had their last try. If the server is down, this counts as a try of all that wait for it.
    fn try_again(&self, state: &mut State, url: &Url, own: Vec<QueuedRead>, failure: &Failure) -> Vec<QueuedRead> {
        let Failure { error, pause, may_be_of_file } = failure;
        let now = Instant::now();
        let mut reads = Vec::new();
        let blames_server = !may_be_of_file || state.files.contains_key(url) || state.reads.health.is_down(url);
        if !may_pass(error) {
            state.reads.health.note_answer(url, now);
        } else if blames_server && state.reads.health.note_failure(url, *pause, now) {
            let origin = url.origin();
            reads =
                state.reads.waiting.extract(|it| it.due <= now && !it.options.is_probe && it.url.origin() == origin);
            reads.reverse();
        }
        reads.extend(own);
        for queued in &mut reads {
            queued.failures += 1;
        }
        let retry = self.settings.retry;
        let has_tries_left =
            |queued: &QueuedRead| may_pass(error) && queued.failures <= retry.times && !queued.options.is_probe;
        let (again, failed): (Vec<_>, _) = reads.into_iter().partition(has_tries_left);
        state.counters.retries += u64::from(!again.is_empty());
        for queued in again {
            tracing::info!(url = %queued.url, %error, "a request is tried again");
            let wait = retry.back_off(queued.failures - 1, &Key::file(queued.url.as_str()), now - self.started);
            let due = now + wait.min(line::LONGEST_WAIT);
            state.reads.waiting.push(queued.options.urgency.clone(), QueuedRead { due, ..queued });
        }
        failed
    }
}
