//! A source that reads ranges over HTTP.

#[cfg(target_family = "wasm")]
#[path = "browser.rs"]
mod line;
#[cfg(not(target_family = "wasm"))]
#[path = "native.rs"]
mod line;

mod client;
mod disk;
mod exchange;
mod health;
mod queue;
mod url;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;

use self::client::{Client, Settings};
use self::url::Url;
use crate::source::{Chunk, Provenance, Retry, Source};

/// The files under a URL, read by range. Clones share their connections.
///
/// Nothing outside that URL is asked for, unless the server redirects there, or [`unconfined`](Self::unconfined) or
/// [`allow_origin`](Self::allow_origin) says so. On native it has a thread for each request that is under way. In the browser it
/// uses `fetch`.
///
/// ```no_run
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::http::*}; }
/// # use resident::Http;
/// let source = Http::new("https://example.com/assets/")?.header("Authorization", "Bearer 1234")?;
/// # Ok::<(), resident::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Http {
    base: Url,
    is_confined: bool,
    client: Arc<Client>,
}

/// What an [`Http`] and its clones have done. Bodies count as they arrive, so this can drive a progress bar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpCounters {
    /// How many were sent.
    pub requests: u64,
    /// How many have failed and were to be tried again.
    pub retries: u64,
    /// Of bodies.
    pub received_bytes: Bytes,
    /// What is asked for and has not arrived, as far as its size is known.
    pub pending_bytes: Bytes,
    /// What the disk cache has served.
    pub cached_bytes: Bytes,
}

impl Http {
    /// The files under `base`, which is a folder whether or not it ends in `/`. Its query, such as a signature, goes with
    /// every request for one of them. In the browser it may be relative to the page.
    ///
    /// # Errors
    /// If it is no `http` or `https` URL.
    pub fn new(base: &str) -> Result<Self> {
        Ok(Self::at(line::absolute(base)?.into_folder()))
    }

    /// The folder that a file is in, and its key there.
    ///
    /// # Errors
    /// If it is no `http` or `https` URL, or names a folder.
    pub fn of_file(url: &str) -> Result<(Self, Key)> {
        let url = line::absolute(url)?;
        let (folder, name) = url.split().ok_or_else(|| Error::invalid(format!("{url} is a folder, and not a file")))?;
        Ok((Self::at(folder), Key::file(&name)))
    }

    fn at(base: Url) -> Self {
        let settings = Settings {
            origin: base.origin(),
            folder: None,
            other_origins: Vec::new(),
            headers: Vec::new(),
            connections: 6,
            retry: Retry::default().delay(Duration::from_secs(1)),
            whole_files: Bytes::gib(1),
            disk: Default::default(),
        };
        Self { base, is_confined: true, client: Client::new(settings) }
    }

    fn with(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = self.client.settings.clone();
        change(&mut settings);
        Self { client: Client::new(settings), ..self }
    }

    /// Sends this with every request to the base's origin, and with none to another. A browser cannot be told that, so there a
    /// source with headers follows no redirect.
    ///
    /// # Errors
    /// If either has a character that a header cannot have, or the header is one by which ranges are read.
    pub fn header(self, name: &str, value: &str) -> Result<Self> {
        let is_token =
            !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it));
        let is_own = ["range", "if-range", "if-none-match", "if-modified-since", "accept-encoding"]
            .contains(&&*name.to_lowercase());
        if !is_token || is_own || !value.bytes().all(|it| it == b' ' || it.is_ascii_graphic()) {
            return Err(Error::invalid(format!("the header {name:?} cannot be sent, or not with that value")));
        }
        Ok(self.with(|settings| settings.headers.push((name.into(), value.into()))))
    }

    /// Lets assets name files of the origin of `url` as well.
    ///
    /// # Errors
    /// If it is no `http` or `https` URL.
    pub fn allow_origin(self, url: &str) -> Result<Self> {
        let origin = line::absolute(url)?.origin();
        Ok(self.with(|settings| settings.other_origins.push(origin)))
    }

    /// Lets keys reach anything of the base's origin.
    pub fn unconfined(self) -> Self {
        Self { is_confined: false, ..self }
    }

    /// How many requests are under way at once: 6 by default, and from 1 to 256.
    pub fn connections(self, count: usize) -> Self {
        self.with(|settings| settings.connections = count.clamp(1, 256))
    }

    /// What happens when a request fails, in place of the manager's [`Config::retry`](struct.Config.html#method.retry). By default it is tried 3
    /// more times, after about 1, 2 and 4 s. The timeout is how long a server may be silent, or slower than 512 bytes a second: 30 s.
    pub fn retry(self, retry: Retry) -> Self {
        self.with(|settings| settings.retry = retry)
    }

    /// How much memory keeps the files that can only be had whole: 1 GiB by default, outside the budget. A larger one fails.
    pub fn whole_files(self, bytes: Bytes) -> Self {
        self.with(|settings| settings.whole_files = bytes)
    }

    /// Keeps what it reads on disk. Each later run asks once for each file whether it has changed.
    #[cfg(all(feature = "pack", not(target_family = "wasm")))]
    pub fn cache(self, cache: crate::pack::DerivedCache) -> Self {
        self.with(|settings| settings.disk = disk::Disk::new(cache))
    }

    /// This source for another folder, such as a manifest's base.
    ///
    /// # Errors
    /// If assets could not name that.
    pub fn folder(&self, path: &str) -> Result<Self> {
        let base = self.locate(&Key::file(path), true).map_err(|error| Error::invalid(format!("{path}: {error}")))?;
        Ok(Self { base, ..self.clone() })
    }

    /// What it has done so far.
    pub fn counters(&self) -> HttpCounters {
        self.client.counters()
    }

    fn locate(&self, key: &Key, is_folder: bool) -> io::Result<Url> {
        let url =
            self.base.of_key(key).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error.to_string()))?;
        let url = if is_folder { url.into_folder() } else { url };
        let settings = &self.client.settings;
        let is_home = url.origin() == self.base.origin();
        let climbs = key.path().split('/').next() == Some("..");
        if (url.is_under(&self.base) && !climbs)
            || (is_home && !self.is_confined)
            || settings.other_origins.contains(&url.origin())
        {
            return Ok(url);
        }
        let cause = if is_home {
            format!("it is outside {}", self.base)
        } else {
            format!("the origin {} is not allowed", url.origin())
        };
        Err(io::Error::new(io::ErrorKind::PermissionDenied, cause))
    }
}

/// Keeps the headers under the base, wherever a key or a redirect leads.
pub fn confine_headers(http: Http) -> Http {
    let folder = http.base.clone();
    http.with(|settings| settings.folder = Some(folder))
}

/// Whether a key names a file of the base's origin that is not under the base.
pub fn leaves_base(http: &Http, key: &Key) -> bool {
    http.base.of_key(key).is_ok_and(|url| url.origin() == http.base.origin() && !url.is_under(&http.base))
}

impl Source for Http {
    fn stack_packs(&self, _: &mut crate::source::PackStack) -> Result<()> {
        Ok(())
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let chunk = self.client.read(self.locate(key, false)?, range).await?;
        Ok(Chunk { provenance: Some(Provenance::of(self.base.to_string())), ..chunk })
    }

    fn watch(&self, _: &Key, changes: &crate::watch::Changes) {
        changes.warn("files behind a URL are not watched");
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Http({})", self.base)
    }
}
