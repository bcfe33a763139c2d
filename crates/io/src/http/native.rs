//! Requests by `ureq`. Each lane has a thread, which these futures block.

use std::io::{self, ErrorKind, Read as _};
use std::sync::Arc;
use std::time::Duration;

use resident_core::error::Result;
use ureq::tls::{RootCerts, TlsConfig};

use super::url::Url;

/// A clock cannot count much further.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(1 << 20);

pub(super) fn absolute(text: &str) -> Result<Url> {
    Url::parse(text)
}

pub(super) fn spawn<F: Future>(lane: impl FnOnce() -> F + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name("resident-http".into()).spawn(|| drop(pollster::block_on(lane()))).map(drop)
}

pub(super) async fn sleep(time: Duration) {
    std::thread::sleep(time);
}

/// Keeps its connections between requests.
#[derive(Clone)]
pub(super) struct Line(ureq::Agent, Duration);

pub(super) struct Response {
    head: ureq::http::response::Parts,
    body: ureq::BodyReader<'static>,
    timeout: Duration,
}

fn error_of(error: ureq::Error, timeout: Duration) -> io::Error {
    let is_of_tls = |error: &io::Error| error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>());
    match error {
        ureq::Error::Timeout(_) => io::Error::new(ErrorKind::TimedOut, format!("no answer in {timeout:?}")),
        ureq::Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            io::Error::other("the answer is cut short")
        }
        ureq::Error::Io(error) if !is_of_tls(&error) => io::Error::other(error),
        ureq::Error::Io(error) => {
            io::Error::new(ErrorKind::PermissionDenied, format!("there is no secure connection to it: {error}"))
        }
        ureq::Error::Rustls(_) | ureq::Error::Tls(_) | ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            io::Error::new(ErrorKind::InvalidInput, error)
        }
        error => io::Error::other(error),
    }
}

impl Line {
    pub fn new(timeout: Duration) -> Self {
        #[allow(
            deprecated,
            reason = "the other provider is a large C library. A host that wants it installs it as rustls's default"
        )]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = rustls::crypto::CryptoProvider::get_default().cloned().unwrap_or_else(ring);
        let limit = Some(timeout.min(LONGEST_WAIT));
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0);
        let config = config.user_agent(concat!("resident/", env!("CARGO_PKG_VERSION"))).accept_encoding("identity");
        let config = config.timeout_resolve(limit).timeout_connect(limit).timeout_recv_response(limit);
        Self(config.timeout_per_read(limit).timeout_per_write(limit).build().new_agent(), timeout)
    }

    pub async fn get(&self, url: &Url, headers: &[(&str, &str)], own: &[(&str, &str)]) -> io::Result<Response> {
        let request =
            headers.iter().chain(own).fold(self.0.get(url.as_str()), |it, &(name, value)| it.header(name, value));
        let (head, body) = request.call().map_err(|error| error_of(error, self.1))?.into_parts();
        Ok(Response { head, body: body.into_reader(), timeout: self.1 })
    }

    /// Ends the request of its clone.
    pub fn cancel(self) {
        self.0.shutdown();
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.head.status.as_u16()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        // A list may come on several lines.
        let lines = self.head.headers.get_all(name).iter().take(if matches!(name, "cache-control" | "vary") {
            usize::MAX
        } else {
            1
        });
        lines.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).reduce(|all, line| all + ", " + &line)
    }

    /// Appends some of the body, and returns how much. That is 0 at its end.
    pub async fn read(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let mut piece = [0; 32 << 10];
        let len = self.body.read(&mut piece).map_err(|error| error_of(error.into(), self.timeout))?;
        bytes.try_reserve(len)?;
        bytes.extend(&piece[..len]);
        Ok(len)
    }
}
