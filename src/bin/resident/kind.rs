//! Which type of asset a file is loaded as.

use std::io;
use std::path::Path;

use resident::internal::formats::sniff::{is_pattern, type_by_content, type_by_name};
use resident::{Key, Source};
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};

/// No atlas is longer.
const JSON_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Texture,
    Model,
    Audio,
    Font,
    Atlas,
    Shader,
}

/// A file of a source.
pub struct Specimen<'a, S>(pub &'a S, pub &'a Key);

impl<S: Source> Specimen<'_, S> {
    fn start(&self, len: u64) -> io::Result<Vec<u8>> {
        Ok(pollster::block_on(self.0.read(self.1, 0..len))?.bytes().to_vec())
    }
}

impl Kind {
    fn called(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
    }

    fn by_name(key: &Key) -> Option<Self> {
        let path = Path::new(key.path());
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            // No loader takes these, and a check should say so.
            "opus" | "m4a" | "aif" | "aiff" => Some(Self::Audio),
            "woff" | "woff2" => Some(Self::Font),
            "json" => Some(Self::Atlas),
            _ => Self::called(type_by_name(path)),
        }
    }

    fn by_content(file: &Specimen<impl Source>) -> io::Result<Option<Self>> {
        let head = file.start(64)?;
        let may_be_json = head.iter().find(|byte| byte.is_ascii_graphic()).is_none_or(|&byte| byte == b'{');
        match type_by_content(&head).and_then(Self::called) {
            None if may_be_json => Ok(Self::of_json(file.start(JSON_BYTES)?)),
            kind => Ok(kind),
        }
    }

    fn of_json(mut text: Vec<u8>) -> Option<Self> {
        // Without its zeros, UTF-16 has the same words.
        text.retain(|&byte| byte != 0);
        let has = |word: &str| text.windows(word.len()).any(|window| window == word.as_bytes());
        match () {
            () if has("\"frames\"") && has("\"frame\"") && !has("\"accessors\"") => Some(Self::Atlas),
            () if has("\"asset\"") && has("\"version\"") => Some(Self::Model),
            () => None,
        }
    }

    pub fn of(file: &Specimen<impl Source>) -> io::Result<Self> {
        if is_pattern(file.1.path()) {
            return Ok(Self::Texture);
        }
        Ok(Self::by_content(file)?.unwrap_or_else(|| Self::guess(file.1)))
    }

    /// Whether its name says that it is an image, or a set of tiles.
    pub fn is_image(key: &Key) -> bool {
        is_pattern(key.path())
            || Self::by_name(key) == Some(Self::Texture)
            || key.label().is_some_and(|label| label.starts_with("image/"))
    }

    /// For a file whose content does not tell, or cannot be read.
    pub fn guess(key: &Key) -> Self {
        Self::by_name(key).unwrap_or(Self::Texture)
    }

    /// Whether a file that is found in a folder or a pack is checked. Much JSON is no asset.
    pub fn is_asset(file: &Specimen<impl Source>) -> bool {
        Self::by_name(file.1).is_some_and(|kind| kind != Self::Atlas || matches!(Self::by_content(file), Ok(Some(_))))
    }
}
