//! What is asked of a server for a range, and what its answers mean.

use std::io::{self, ErrorKind, Read as _};
use std::ops::Range;
use std::time::Duration;

use resident_core::units::Bytes;
use resident_formats::sniff::FileType;
use twox_hash::XxHash3_64;

use super::client::Settings;
use super::line::{self, Line, Response};
use super::url::Url;

const MOST_REDIRECTS: usize = 10;
/// A server that asks for a longer wait has refused.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// No file is as long, and servers cannot read larger numbers.
pub(super) const BEYOND: u64 = 1 << 62;
/// Of a body that is of no use, so much is read to keep the connection.
const DRAINED: u64 = 16 << 10;
/// No captive portal or error page is longer.
const LONGEST_PAGE: u64 = 1 << 20;

/// What a file was when it was last asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Version {
    pub len: u64,
    pub revision: u64,
    /// Its `ETag`, or else its `Last-Modified`.
    pub tag: Option<String>,
}

pub(super) struct Answer {
    pub version: Version,
    pub start: u64,
    pub bytes: Vec<u8>,
    /// Why the whole file came, when less was asked for.
    pub whole_since: Option<&'static str>,
    pub may_be_stored: bool,
}

pub(super) struct Failure {
    pub error: io::Error,
    /// How long the server wants to be left alone.
    pub pause: Option<Duration>,
    /// Sound servers also answer so for a file that they lack, or cannot make.
    pub may_be_of_file: bool,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { error, pause: None, may_be_of_file: false }
    }
}

fn failure(kind: ErrorKind, cause: impl Into<String>) -> Failure {
    io::Error::new(kind, cause.into()).into()
}

pub(super) enum Progress {
    Sent,
    Expected(u64),
    Received(u64),
}

pub(super) struct Exchange<'a, F> {
    pub settings: &'a Settings,
    pub line: &'a Line,
    pub url: &'a Url,
    /// The reader checks the bytes against hashes of its own.
    pub is_verified: bool,
    /// The file's tag has changed so often that it says nothing of the content.
    pub is_restless: bool,
    pub report: F,
}

fn pause_of(response: &Response) -> Option<Duration> {
    let text = response.header("retry-after")?;
    let date = |text: &str| httpdate::parse_http_date(text).ok();
    let by_date = || date(&text)?.duration_since(date(&response.header("date")?)?).ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(by_date)
}

fn refusal(response: &Response) -> Failure {
    let status = response.status();
    let pause = pause_of(response);
    let cause = format!("the server answers {status}");
    match status {
        404 | 410 => failure(ErrorKind::NotFound, cause),
        401 | 403 | 407 => failure(ErrorKind::PermissionDenied, cause),
        408 | 425 | 429 | 500 | 502..=504 | 507.. => match pause.filter(|&pause| pause > LONGEST_PAUSE) {
            Some(pause) => failure(ErrorKind::InvalidInput, format!("{cause}, and asks for a wait of {pause:?}")),
            None => Failure { error: io::Error::other(cause), pause, may_be_of_file: status == 500 && pause.is_none() },
        },
        _ => failure(ErrorKind::InvalidInput, cause),
    }
}

/// What it has, and the length of the file.
fn content_range(response: &Response) -> Option<(Range<u64>, u64)> {
    let text = response.header("content-range")?;
    let (range, len) = text.strip_prefix("bytes")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let [first, last, len] = [first, last, len].map(|it| it.trim().parse::<u64>().ok());
    Some((first?..last?.checked_add(1)?, len?)).filter(|(range, len)| !range.is_empty() && range.end <= *len)
}

fn encoding(response: &Response) -> Option<String> {
    response
        .header("content-encoding")
        .map(|it| it.trim().to_lowercase())
        .filter(|it| !["", "identity"].contains(&&**it))
}

/// The version by a strong validator, or else why there is none. Only under such a one may ranges be joined (RFC 9110, 15.3.7.3).
fn strong_version(response: &Response, len: u64) -> Result<Version, &'static str> {
    let time = |name| httpdate::parse_http_date(&response.header(name)?).ok();
    let tag = match (response.header("etag"), response.header("last-modified")) {
        (Some(etag), _) if etag.starts_with("W/") => return Err("sends weak ETags"),
        (Some(etag), _) => etag,
        // It may be written again within that second.
        (None, Some(_)) if time("date").is_some_and(|date| Some(date) <= time("last-modified")) => {
            return Err("sends no ETag for a file that has just changed");
        }
        (None, Some(date)) => date,
        (None, None) => return Err("sends neither ETag nor Last-Modified"),
    };
    Ok(Version { len, revision: XxHash3_64::oneshot_with_seed(len, tag.as_bytes()), tag: Some(tag) })
}

/// nginx makes its ETags of the length and whole seconds, so a file keeps its tag if it is written again within this second.
fn has_unripe_tag(response: &Response) -> bool {
    let is_nginx =
        |etag: String| etag.contains('-') && etag.chars().all(|it| it.is_ascii_hexdigit() || "\"-".contains(it));
    response.header("etag").is_some_and(is_nginx)
        && response.header("last-modified").is_some_and(|time| response.header("date") == Some(time))
}

fn condition(tag: &str) -> (&str, &str) {
    (if httpdate::parse_http_date(tag).is_ok() { "If-Modified-Since" } else { "If-None-Match" }, tag)
}

fn may_be_stored(response: &Response) -> bool {
    response.header("cache-control").is_none_or(|it| !it.to_lowercase().contains("no-store"))
        && response.header("vary").is_none_or(|names| names.split(',').all(|name| name.trim() != "*"))
}

fn refuse_page(may_be_page: bool, start: &[u8]) -> Result<(), Failure> {
    if may_be_page && FileType::of(start) == FileType::PAGE {
        let error = io::Error::other("the server answers with an HTML page, as a captive portal does");
        return Err(Failure { error, pause: None, may_be_of_file: true });
    }
    Ok(())
}

impl<F: Fn(Progress)> Exchange<'_, F> {
    /// As much of `range` as there is. `None` if the file still has the tag that is `known`.
    pub async fn get(&self, range: Range<u64>, known: Option<&str>) -> Result<Option<Answer>, Failure> {
        let mut wanted = if range.is_empty() || range.start >= BEYOND { 0..1 } else { range };
        let mut answer = None::<Answer>;
        let mut may_wait = !self.is_verified;
        loop {
            let last = if wanted.end >= BEYOND { String::new() } else { (wanted.end - 1).to_string() };
            let asked = format!("bytes={}-{last}", wanted.start);
            let headers: Vec<_> = [("Range", &*asked)].into_iter().chain(known.map(condition)).collect();
            let mut response = self.send(&headers).await?;
            if has_unripe_tag(&response) && std::mem::take(&mut may_wait) {
                _ = self.body(&mut response, DRAINED, &mut Vec::new()).await;
                drop(response);
                line::sleep(Duration::from_secs(1)).await;
                continue;
            }
            let may_be_page = self.may_be_page(&response);
            let part = match (response.status(), content_range(&response)) {
                (304, _) if known.is_some() => return Ok(None),
                (200, _) => return self.whole(response, &wanted, "ignores ranges").await.map(Some),
                (206, _) if encoding(&response).is_some() => Err("compresses ranges"),
                // Only its start can tell.
                (206, Some((given, len)))
                    if may_be_page && given.start > 0 && answer.is_none() && len <= LONGEST_PAGE =>
                {
                    Err("labels files as HTML")
                }
                (206, Some((given, len))) if given.contains(&wanted.start) && given.end <= wanted.end => {
                    let by_length =
                        |reason| self.is_verified.then_some(Version { len, revision: len, tag: None }).ok_or(reason);
                    self.version(&response, len).or_else(by_length).map(|version| (given, version))
                }
                (206, _) => Err("sends no Content-Range that can be used"),
                // That answer has no tag.
                (416, _) if wanted.start > 0 => {
                    _ = self.body(&mut response, DRAINED, &mut Vec::new()).await;
                    wanted = 0..1;
                    answer = None;
                    continue;
                }
                (416, _) => Err("refuses ranges"),
                _ => return Err(self.refused(response).await),
            };
            let (given, version) = match part {
                Ok(part) => part,
                Err(reason) => {
                    drop(response);
                    return self.whole(self.send(&[]).await?, &wanted, reason).await.map(Some);
                }
            };
            let start = given.start;
            let may_be_stored = version.tag.is_some() && may_be_stored(&response);
            let begin =
                || Answer { version: version.clone(), start, bytes: Vec::new(), whole_since: None, may_be_stored };
            let Answer { version: first, start, bytes, .. } = answer.get_or_insert_with(begin);
            if (first.revision, *start + bytes.len() as u64) != (version.revision, given.start) {
                return Err(failure(ErrorKind::Other, "it has changed while it was read"));
            }
            let len = given.end - *start;
            self.check_size(if wanted.end >= BEYOND { len } else { 0 })?;
            bytes
                .try_reserve_exact(usize::try_from(given.end - given.start).unwrap_or(usize::MAX))
                .map_err(io::Error::from)?;
            (self.report)(Progress::Expected(given.end - given.start));
            let read = self.body(&mut response, len, bytes).await;
            // If the host's program turns on ureq's gzip, that takes the encoding and the length off a compressed range.
            if (read.is_err() || bytes.len() as u64 != len) && response.header("content-length").is_none() {
                drop(response);
                return self.whole(self.send(&[]).await?, &wanted, "compresses ranges").await.map(Some);
            }
            read?;
            if bytes.len() as u64 != len {
                return Err(failure(
                    ErrorKind::UnexpectedEof,
                    format!("the server sent {} of {len} bytes", bytes.len()),
                ));
            }
            refuse_page(may_be_page && *start == 0, bytes)?;
            // Some servers give no more than so much at a time.
            wanted.start = given.end;
            if wanted.start >= wanted.end.min(version.len) {
                return Ok(answer);
            }
        }
    }

    fn version(&self, response: &Response, len: u64) -> Result<Version, &'static str> {
        if self.is_restless { Err("keeps changing its ETags") } else { strong_version(response, len) }
    }

    /// Whether the server says that it is HTML, and its name says otherwise.
    fn may_be_page(&self, response: &Response) -> bool {
        const MARKUP: [&str; 9] = ["htm", "html", "xhtml", "xml", "svg", "php", "asp", "aspx", "jsp"];
        let is_asset = |(_, name): (Url, String)| {
            name.rsplit_once('.').is_some_and(|(_, extension)| !MARKUP.contains(&&*extension.to_lowercase()))
        };
        response.header("content-type").is_some_and(|it| it.to_lowercase().starts_with("text/html"))
            && self.url.split().is_some_and(is_asset)
    }

    async fn refused(&self, mut response: Response) -> Failure {
        _ = self.body(&mut response, DRAINED, &mut Vec::new()).await;
        refusal(&response)
    }

    fn check_size(&self, len: u64) -> Result<(), Failure> {
        let most = self.settings.whole_files;
        if Bytes::new(len) <= most {
            return Ok(());
        }
        Err(failure(ErrorKind::OutOfMemory, format!("it comes only whole, and is over the limit of {most} for that")))
    }

    async fn whole(
        &self,
        mut response: Response,
        wanted: &Range<u64>,
        reason: &'static str,
    ) -> Result<Answer, Failure> {
        if response.status() != 200 {
            return Err(self.refused(response).await);
        }
        let most = self.settings.whole_files.get();
        let mut bytes = Vec::new();
        let announced = response.header("content-length").and_then(|it| it.parse().ok()).unwrap_or(0);
        self.check_size(announced)?;
        (self.report)(Progress::Expected(announced));
        self.body(&mut response, most, &mut bytes).await?;
        self.check_size(bytes.len() as u64)?;
        // A browser has undone the compression.
        match encoding(&response).filter(|_| cfg!(not(target_family = "wasm"))).as_deref() {
            None => {}
            Some("gzip" | "x-gzip") => {
                let packed = std::mem::take(&mut bytes);
                let read =
                    flate2::read::MultiGzDecoder::new(&packed[..]).take(most.saturating_add(1)).read_to_end(&mut bytes);
                read.map_err(|error| io::Error::other(format!("its gzip is damaged: {error}")))?;
            }
            Some(other) => {
                return Err(failure(ErrorKind::Unsupported, format!("the server compresses it with {other}, unasked")));
            }
        }
        let len = bytes.len() as u64;
        self.check_size(len)?;
        refuse_page(self.may_be_page(&response), &bytes)?;
        // A weak ETag still tells whether a whole copy may be used again.
        let by_content = |_| Version { len, revision: XxHash3_64::oneshot(&bytes), tag: response.header("etag") };
        let version = self.version(&response, len).unwrap_or_else(by_content);
        let whole_since = (wanted.start > 0 || wanted.end < len).then_some(reason);
        Ok(Answer { version, start: 0, bytes, whole_since, may_be_stored: may_be_stored(&response) })
    }

    /// Appends to `bytes` until the end, or until they are more than `most`.
    async fn body(&self, response: &mut Response, most: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
        while bytes.len() as u64 <= most {
            match response.read(bytes).await? {
                0 => break,
                len => (self.report)(Progress::Received(len as u64)),
            }
        }
        Ok(())
    }

    async fn send(&self, headers: &[(&str, &str)]) -> Result<Response, Failure> {
        let mut url = self.url.clone();
        let mut is_home = true;
        for _ in 0..=MOST_REDIRECTS {
            // Another origin does not get to choose what is asked of the own one in the user's name.
            is_home &= self.settings.gets_headers(&url);
            let own = self.settings.headers.iter().filter(|_| is_home).map(|(name, value)| (&**name, &**value));
            (self.report)(Progress::Sent);
            let mut response = self.line.get(&url, headers, &own.collect::<Vec<_>>()).await?;
            let location = response.header("location").filter(|_| matches!(response.status(), 301..=303 | 307 | 308));
            let Some(location) = location else { return Ok(response) };
            let next = url
                .join(&location)
                .map_err(|error| failure(ErrorKind::InvalidInput, format!("it is redirected, and {error}")))?;
            if url.as_str().starts_with("https:") && !next.as_str().starts_with("https:") {
                return Err(failure(ErrorKind::PermissionDenied, format!("it is redirected from https to {next}")));
            }
            _ = self.body(&mut response, DRAINED, &mut Vec::new()).await;
            url = next;
        }
        Err(failure(ErrorKind::InvalidInput, format!("it is redirected more than {MOST_REDIRECTS} times")))
    }
}
