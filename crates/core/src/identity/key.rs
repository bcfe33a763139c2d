use std::fmt;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization as _;

/// Where an asset is found: a normalised relative path, with `#label` for a part of a file.
///
/// Spellings of the same path give the same key. A key that climbs out of its root is kept as it is, and the source
/// decides whether to serve it. The same goes for an `http` or `https` URL.
///
/// ```
/// # mod resident { pub use resident_core::{*, budget::*, error::Error, identity::*, units::*}; }
/// # use resident::Key;
/// let key = Key::new("./levels\\old/../city.glb#image/3");
/// assert_eq!((key.path(), key.label()), ("levels/city.glb", Some("image/3")));
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    text: Arc<str>,
    path_len: usize,
}

impl Key {
    /// Parses a key. The label starts at the first `#` that follows a file extension, so `C#/logo#2.png` is a plain
    /// path.
    pub fn new(text: &str) -> Self {
        let ends_in_extension = |path: &str| {
            path.rsplit_once('.').is_some_and(|(_, end)| {
                end.starts_with(|c: char| c.is_ascii_alphabetic()) && end.chars().all(|c| c.is_ascii_alphanumeric())
            })
        };
        match text.match_indices('#').find(|&(at, _)| ends_in_extension(&text[..at])) {
            Some((at, _)) => Self::file(&text[..at]).part(&text[at + 1..]),
            None => Self::file(text),
        }
    }

    /// The key of a whole file, whatever characters its path has.
    pub fn file(path: &str) -> Self {
        if is_url(path) {
            return Self { path_len: path.len(), text: path.into() };
        }
        let mut names: Vec<&str> = Vec::new();
        for name in path.split(['/', '\\']) {
            match name {
                "" | "." => {}
                ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
                _ => names.push(name),
            }
        }
        let root = if path.starts_with(['/', '\\']) { "/" } else { "" };
        let text = format!("{root}{}", names.join("/"));
        Self { path_len: text.len(), text: text.into() }
    }

    /// The key of a part of this key's file.
    pub fn part(&self, label: &str) -> Self {
        Self { text: format!("{}#{label}", self.path()).into(), path_len: self.path_len }
    }

    /// The key of this key's file.
    #[doc(hidden)]
    pub fn whole(&self) -> Self {
        if self.label().is_some() { Self::file(self.path()) } else { self.clone() }
    }

    /// The key of the file at `path`, as seen from this key's folder.
    pub fn sibling(&self, path: &str) -> Self {
        if self.is_url() && !is_url(path) {
            let own = self.path().split('?').next().unwrap_or_default();
            // The first two slashes are those of the scheme.
            let mut slashes = own.match_indices('/').skip(2).map(|(at, _)| at);
            let end = if path.starts_with('/') { slashes.next() } else { slashes.last() }.unwrap_or(own.len());
            return Self::file(&format!(
                "{}/{}",
                &own[..end],
                escape_path(Self::file(path).path().trim_start_matches('/'))
            ));
        }
        match self.path().rsplit_once('/').filter(|_| !is_url(path)) {
            Some((folder, _)) if !is_absolute(path) => Self::file(&format!("{folder}/{path}")),
            _ => Self::file(path),
        }
    }

    #[doc(hidden)]
    pub fn is_url(&self) -> bool {
        is_url(self.path())
    }

    #[doc(hidden)]
    pub fn is_absolute(&self) -> bool {
        is_absolute(self.path())
    }

    /// The file, with `/` between folders.
    pub fn path(&self) -> &str {
        &self.text[..self.path_len]
    }

    /// The part of the file, if the key names one.
    pub fn label(&self) -> Option<&str> {
        self.text.get(self.path_len + 1..)
    }

    /// The path and the label.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// On any system, since files are written on one and read on another.
fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..])
}

pub fn is_url(text: &str) -> bool {
    ["http://", "https://"]
        .iter()
        .any(|scheme| text.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme)))
}

/// As a part of a URL.
pub fn escape_path(path: &str) -> impl fmt::Display {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(path, ESCAPED)
}

/// What the spellings of a name have in common.
pub fn folded(name: &std::ffi::OsStr) -> String {
    let name = name.to_string_lossy();
    percent_encoding::percent_decode_str(&name).decode_utf8_lossy().to_lowercase().nfc().collect()
}

impl<S: AsRef<str> + ?Sized> From<&S> for Key {
    fn from(text: &S) -> Self {
        Self::new(text.as_ref())
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl From<&Key> for Key {
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

/// Control characters are written as escapes, so that a name cannot steer a terminal. [`Key::as_str`] has them as they are.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.text.contains(char::is_control) {
            return f.pad(&self.text);
        }
        let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
        f.pad(&self.text.chars().map(shown).collect::<String>())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({:?})", self.text)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Key {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_path_are_one_key() {
        for text in ["a/b.png", "./a//b.png", "a\\b.png", "a/c/../b.png", "a/./b.png/"] {
            assert_eq!(Key::new(text).as_str(), "a/b.png");
        }
    }

    #[test]
    fn a_way_out_of_the_root_stays_visible() {
        assert_eq!(Key::new("a/../../../b.png").path(), "../../b.png");
        assert_eq!(Key::new("a/m.gltf").sibling("../../t.png").path(), "../t.png");
        assert_eq!(Key::new("a/m.gltf").sibling("/etc/t.png").path(), "/etc/t.png");
    }

    #[test]
    fn a_hash_in_a_name_is_no_label() {
        for text in ["C#/logo#2.png", "v1.2#3/a.png"] {
            assert_eq!((Key::new(text).path(), Key::new(text).label()), (text, None));
        }
        assert_eq!(Key::new("C#/a.glb#mesh/Cube.001").label(), Some("mesh/Cube.001"));
    }
}
