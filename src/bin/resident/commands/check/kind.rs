//! Which type of asset a file is loaded as.

use std::io::Read as _;
use std::path::Path;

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

/// A file that cannot be read gets its error from the load.
fn start(path: &Path, len: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(len).read_to_end(&mut bytes));
    }
    bytes
}

impl Kind {
    fn by_name(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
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

    fn by_content(path: &Path) -> Option<Self> {
        let head = start(path, 64);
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
                Self::of_json(path)
            }
            () => None,
        }
    }

    fn of_json(path: &Path) -> Option<Self> {
        // Without its zeros, UTF-16 has the same words.
        let text: Vec<_> = start(path, JSON_BYTES).into_iter().filter(|&byte| byte != 0).collect();
        let has = |word: &str| text.windows(word.len()).any(|window| window == word.as_bytes());
        match () {
            () if has("\"frames\"") && has("\"frame\"") && !has("\"accessors\"") => Some(Self::Atlas),
            () if has("\"asset\"") && has("\"version\"") => Some(Self::Model),
            () => None,
        }
    }

    pub fn of(path: &Path) -> Self {
        Self::by_content(path).or_else(|| Self::by_name(path)).unwrap_or(Self::Texture)
    }

    /// Whether a file that is found in a folder is checked. Much JSON is no asset.
    pub fn is_asset(path: &Path) -> bool {
        Self::by_name(path).is_some_and(|kind| kind != Self::Atlas || Self::by_content(path).is_some())
    }
}
