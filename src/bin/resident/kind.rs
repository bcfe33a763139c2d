//! Which type of asset a file is loaded as.

use std::path::Path;

use resident::for_the_command::{type_by_content, type_by_name};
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
    /// A file that cannot be read gets its error from the load.
    fn start(&self, len: u64) -> Vec<u8> {
        pollster::block_on(self.0.read(self.1, 0..len)).map(|chunk| chunk.bytes().to_vec()).unwrap_or_default()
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

    fn by_content(file: &Specimen<impl Source>) -> Option<Self> {
        let head = file.start(64);
        let may_be_json = head.iter().find(|byte| byte.is_ascii_graphic()).is_none_or(|&byte| byte == b'{');
        type_by_content(&head).and_then(Self::called).or_else(|| may_be_json.then(|| Self::of_json(file))?)
    }

    fn of_json(file: &Specimen<impl Source>) -> Option<Self> {
        // Without its zeros, UTF-16 has the same words.
        let text: Vec<_> = file.start(JSON_BYTES).into_iter().filter(|&byte| byte != 0).collect();
        let has = |word: &str| text.windows(word.len()).any(|window| window == word.as_bytes());
        match () {
            () if has("\"frames\"") && has("\"frame\"") && !has("\"accessors\"") => Some(Self::Atlas),
            () if has("\"asset\"") && has("\"version\"") => Some(Self::Model),
            () => None,
        }
    }

    pub fn of(file: &Specimen<impl Source>) -> Self {
        Self::by_content(file).or_else(|| Self::by_name(file.1)).unwrap_or(Self::Texture)
    }

    /// Whether a file that is found in a folder or a pack is checked. Much JSON is no asset.
    pub fn is_asset(file: &Specimen<impl Source>) -> bool {
        Self::by_name(file.1).is_some_and(|kind| kind != Self::Atlas || Self::by_content(file).is_some())
    }
}
