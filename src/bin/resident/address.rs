//! What a name on the command line stands for.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// A file, an asset in a pack, or a whole pack. Each may be a URL.
pub enum Address {
    File(PathBuf),
    Pack(PathBuf, Option<String>),
}

pub fn url(path: &Path) -> Option<&str> {
    path.to_str()
        .filter(|text| text.split_once("://").is_some_and(|(it, _)| ["http", "https"].contains(&&*it.to_lowercase())))
}

/// Its origin, its path, and its query with the `?`.
pub fn parts(url: &str) -> [&str; 3] {
    let (rest, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let (origin, path) = rest.split_at(rest.match_indices('/').nth(2).map_or(rest.len(), |(at, _)| at));
    [origin, path, query]
}

/// Without the parts of a URL that may be secret.
pub fn shown(path: &Path) -> String {
    let Some([origin, path, _]) = url(path).map(parts) else { return path.display().to_string() };
    let (scheme, host) = origin.split_once("://").unwrap_or_default();
    format!("{scheme}://{}{path}", host.rsplit('@').next().unwrap_or(host))
}

/// The name of an asset in a pack.
#[cfg(feature = "cli")]
pub fn within(pack: &Path, key: &str) -> PathBuf {
    match url(pack).map(parts) {
        Some([origin, path, query]) => format!(
            "{origin}{path}:{}{query}",
            percent_encoding::utf8_percent_encode(key, percent_encoding::NON_ALPHANUMERIC)
        )
        .into(),
        None => format!("{}:{key}", pack.display()).into(),
    }
}

/// Stands in for the pattern of a set of tiles, as the name of a file in their folder.
pub const PATTERN: &str = "-pattern-";

/// Parts `tiles/{z}/{x}/{y}.png` into `tiles/` with [`PATTERN`] after it, and the rest. A URL's query stays with the first.
pub fn split_pattern(path: &Path) -> Option<(PathBuf, String)> {
    let text = path.to_str().filter(|text| resident::internal::formats::sniff::is_pattern(text))?;
    let (text, label) = text.split_at(text.find("#zoom/").unwrap_or(text.len()));
    let query = url(text.as_ref()).map_or("", |url| parts(url)[2]);
    let text = &text[..text.len() - query.len()];
    let (folder, pattern) =
        text.split_at(text[..text.find('{')?].rfind(std::path::is_separator).map_or(0, |at| at + 1));
    Some((format!("{folder}{PATTERN}{query}").into(), format!("{pattern}{label}")))
}

/// A damaged one is still told by its name.
fn is_pack(path: &Path) -> bool {
    let mut head = [0; 4];
    let mut read = || std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head));
    path.extension().is_some_and(|it| it == "pack") && !path.is_dir()
        || path.is_file() && read().is_ok() && &head == b"\x89RPK"
}

impl Address {
    pub fn of(name: &Path) -> Self {
        let given = |key: &str| (!key.is_empty()).then(|| key.to_owned());
        if let Some([origin, path, query]) = url(name).map(parts) {
            let Some((stem, key)) = path.split_once(".pack:").or(path.strip_suffix(".pack").zip(Some(""))) else {
                return Self::File(name.into());
            };
            return Self::Pack(
                format!("{origin}{stem}.pack{query}").into(),
                given(&percent_decode_str(key).decode_utf8_lossy()),
            );
        }
        let text = name.to_str().filter(|_| !name.exists()).unwrap_or_default();
        match text.match_indices(':').map(|(at, _)| at).find(|&at| is_pack(text[..at].as_ref())) {
            Some(at) => Self::Pack(text[..at].into(), given(&text[at + 1..])),
            None if is_pack(name) => Self::Pack(name.into(), None),
            None => Self::File(name.into()),
        }
    }
}
