//! Tells a file's type from its first bytes, since names lie.

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileType {
    Ktx2,
    Png,
    Jpeg,
    Glb,
    Json,
    /// Something that no loader takes, as a message calls it.
    Other(&'static str),
    Unknown,
}

const SIGNATURES: &[(&[u8], FileType)] = &[
    (b"\xABKTX 20", FileType::Ktx2),
    (b"\x89PNG", FileType::Png),
    (b"\xFF\xD8\xFF", FileType::Jpeg),
    (b"glTF", FileType::Glb),
    (b"\xABKTX 11", FileType::Other("a KTX 1 texture")),
    (b"DDS ", FileType::Other("a DDS texture")),
    (b"GIF8", FileType::Other("a GIF image")),
    (b"RIFF", FileType::Other("a RIFF file, such as WebP or WAV")),
    (b"PK\x03\x04", FileType::Other("a ZIP archive")),
    (b"version https://git-lfs", FileType::Other("a Git LFS pointer (`git lfs pull` fetches the file)")),
];

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text)
}

impl FileType {
    pub fn of(head: &[u8]) -> Self {
        if let Some(&(_, found)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
            return found;
        }
        match without_bom(head).trim_ascii_start() {
            _ if head.is_empty() => Self::Other("empty"),
            [b'{', ..] => Self::Json,
            [b'<', ..] => Self::Other("an HTML or XML page"),
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Self::Other("UTF-16 text (save it as UTF-8)"),
            _ => Self::Unknown,
        }
    }

    /// The error for finding this type where `expected` should be.
    pub fn instead_of(self, expected: &str) -> Error {
        let found = match self {
            Self::Ktx2 => "a KTX2 texture",
            Self::Png => "a PNG image",
            Self::Jpeg => "a JPEG image",
            Self::Glb => "a glTF model",
            Self::Json => "JSON text",
            Self::Other(name) => name,
            Self::Unknown => return Error::invalid(format!("the file is not {expected}")),
        };
        Error::invalid(format!("the file is {found}, not {expected}"))
    }
}

/// The error for a file whose format this build leaves out.
#[allow(dead_code, reason = "with every feature on, nothing is left out")]
pub(crate) fn feature_is_off(feature: &str) -> Error {
    Error::unsupported(format!("reading it needs the `{feature}` feature of the resident crate"))
}
