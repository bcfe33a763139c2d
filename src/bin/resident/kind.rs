//! Which type of asset a file is loaded as.

use std::path::Path;

use resident::{Key, Source};
use serde::Serialize;

/// No atlas is longer.
const JSON_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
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
    fn by_name(key: &Key) -> Option<Self> {
        Some(match Path::new(key.path()).extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gltf" | "glb" | "vrm" => Self::Model,
            "ktx2" | "dds" | "png" | "jpg" | "jpeg" | "webp" | "bmp" | "tga" | "gif" | "tif" | "tiff" | "hdr"
            | "exr" => Self::Texture,
            "wav" | "ogg" | "oga" | "flac" | "mp3" | "opus" | "m4a" | "aif" | "aiff" => Self::Audio,
            "ttf" | "otf" | "ttc" | "otc" | "woff" | "woff2" => Self::Font,
            "json" => Self::Atlas,
            "wgsl" => Self::Shader,
            _ => return None,
        })
    }

    fn by_content(file: &Specimen<impl Source>) -> Option<Self> {
        let head = file.start(64);
        let starts = |signatures: &[&[u8]]| signatures.iter().any(|signature| head.starts_with(signature));
        let is_wave = head.get(8..12) == Some(b"WAVE");
        match () {
            () if starts(&[b"glTF"]) => Some(Self::Model),
            () if is_wave || starts(&[b"OggS", b"fLaC", b"ID3", b"\xFF\xFB", b"\xFF\xF3"]) => Some(Self::Audio),
            () if starts(&[b"\0\x01\0\0\0", b"OTTO", b"ttcf"]) => Some(Self::Font),
            () if starts(&[
                b"\x89PNG",
                b"\xABKTX",
                b"\xFF\xD8",
                b"DDS ",
                b"RIFF",
                b"GIF8",
                b"II*",
                b"MM\0",
                b"v/1",
                b"#?R",
                b"BM",
            ]) =>
            {
                Some(Self::Texture)
            }
            () if head.iter().find(|byte| byte.is_ascii_graphic()).is_none_or(|&byte| byte == b'{') => {
                Self::of_json(file)
            }
            () => None,
        }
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
