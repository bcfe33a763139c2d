//! Absolute `http` and `https` URLs, in normal form.

use std::fmt;

use fluent_uri::{Uri, UriRef};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use resident_core::error::{Error, Result};
use resident_core::identity::{Key, escape_path};

/// What people type, and a URL cannot have.
const STRAYS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Url(Uri<String>);

fn tidy(text: &str) -> String {
    let text = utf8_percent_encode(text.trim().split('#').next().unwrap_or_default(), STRAYS).to_string();
    // Brackets belong only around a host.
    let host = text.find("//").filter(|&at| !text[..at].contains(['/', '?'])).map(|at| at + 2);
    let path = host.map_or(0, |at| text[at..].find(['/', '?']).map_or(text.len(), |len| at + len));
    let escaped = |(at, c): (usize, char)| match c {
        '[' | ']' if at >= path => format!("%{:X}", c as u8),
        '%' if !text.get(at + 1..at + 3).is_some_and(|it| it.bytes().all(|it| it.is_ascii_hexdigit())) => "%25".into(),
        c => c.into(),
    };
    text.char_indices().map(escaped).collect()
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let uri = Uri::parse(&*tidy(text)).map(|uri| uri.normalize()).ok();
        let has_host =
            |uri: &Uri<String>| uri.authority().is_some_and(|it| !it.host().is_empty() && it.port_to_u16().is_ok());
        let uri = uri.filter(|uri| ["http", "https"].contains(&uri.scheme().as_str()) && has_host(uri));
        let shown = text.split('?').next().and_then(|it| it.rsplit('@').next()).unwrap_or_default();
        uri.map(Self).ok_or_else(|| Error::invalid(format!("`{shown}` is no http or https URL")))
    }

    pub fn join(&self, reference: &str) -> Result<Self> {
        let joined = UriRef::parse(&*tidy(reference)).ok().and_then(|it| it.resolve_against(&self.0).ok());
        Self::parse(joined.as_ref().map_or(reference, Uri::as_str))
    }

    /// Of a file of this folder, or of one that the key names by its URL.
    pub fn of_key(&self, key: &Key) -> Result<Self> {
        if key.is_url() {
            return Self::parse(key.path());
        }
        let start = if key.path().starts_with('/') { "" } else { "./" };
        self.join(&format!("{start}{}{}", escape_path(key.path()), self.query()))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// With its `?`.
    fn query(&self) -> &str {
        self.as_str().find('?').map_or("", |at| &self.as_str()[at..])
    }

    fn without_query(&self) -> &str {
        &self.as_str()[..self.as_str().len() - self.query().len()]
    }

    pub fn origin(&self) -> String {
        let authority = self.0.authority().map_or("", |it| it.as_str());
        format!("{}://{}", self.0.scheme(), authority.rsplit('@').next().unwrap_or_default())
    }

    pub fn into_folder(self) -> Self {
        let text = format!("{}/{}", self.without_query().trim_end_matches('/'), self.query());
        Uri::parse(text).map_or(self, Self)
    }

    /// Its folder and its name, unless it has none.
    pub fn split(&self) -> Option<(Self, String)> {
        let name = self.0.path().as_str().rsplit('/').next().filter(|name| !name.is_empty())?;
        let folder = self.join(&format!("./{}", self.query())).ok()?;
        Some((folder, percent_decode_str(name).decode_utf8_lossy().into()))
    }

    /// Servers decode an escaped separator, and would then follow a `..` before it.
    pub fn is_under(&self, folder: &Self) -> bool {
        let rest = self.0.path().as_str().strip_prefix(folder.0.path().as_str());
        self.origin() == folder.origin() && rest.is_some_and(|rest| !rest.contains("%2F") && !rest.contains("%5C"))
    }
}

/// Without the parts that may be secret.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.0.path())
    }
}
