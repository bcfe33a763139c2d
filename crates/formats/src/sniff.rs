//! Tells a file's type from its first bytes, since names lie.

use resident_core::error::{Error, Fault, Transient};

/// What a file is, by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    Ktx1,
    Ktx2,
    Basis,
    Dds,
    Exr,
    /// The library's own pyramid.
    Tiles,
    DeepZoom,
    /// With the name of its feature, which is also an extension of such files.
    Image(&'static str),
    Glb,
    Json,
    Audio,
    Font,
    /// Something that no loader takes, as a message calls it.
    Other(&'static str),
    Unknown,
}

const SIGNATURES: &[(&[u8], FileType)] = &[
    (b"\xABKTX 20", FileType::Ktx2),
    (b"\xABKTX 11", FileType::Ktx1),
    (b"sB\x13\0", FileType::Basis),
    (b"DDS ", FileType::Dds),
    (b"v/1\x01", FileType::Exr),
    (crate::pyramid::tile_file::MAGIC, FileType::Tiles),
    (b"\x89PNG", FileType::Image("png")),
    (b"\xFF\xD8\xFF", FileType::Image("jpeg")),
    (b"GIF8", FileType::Image("gif")),
    (b"II*\0", FileType::Image("tiff")),
    (b"MM\0*", FileType::Image("tiff")),
    (b"II+\0", FileType::Image("tiff")),
    (b"MM\0+", FileType::Image("tiff")),
    (b"#?R", FileType::Image("hdr")),
    (b"glTF", FileType::Glb),
    (b"OggS", FileType::Audio),
    (b"fLaC", FileType::Audio),
    (b"RF64", FileType::Audio),
    (b"ID3", FileType::Audio),
    (b"\0\x01\0\0\0", FileType::Font),
    (b"OTTO", FileType::Font),
    (b"true\0", FileType::Font),
    (b"ttcf", FileType::Font),
    (b"wOF", FileType::Other("a WOFF font")),
    (b"FORM", FileType::Other("AIFF or another kind of IFF")),
    (b"8BPS", FileType::Other("a Photoshop document")),
    (b"Kaydara FBX", FileType::Other("an FBX model")),
    (b"\x89RPK", FileType::Other("a pack")),
    (b"PK\x03\x04", FileType::Other("a ZIP archive")),
    (b"\x1F\x8B\x08", FileType::Other("compressed with gzip")),
];

impl FileType {
    pub const PAGE: Self = Self::Other("an HTML or XML page");

    pub fn of(head: &[u8]) -> Self {
        if let Some(&(_, found)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
            return found;
        }
        let text = super::text::start(head);
        match head {
            [] => Self::Other("empty"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Image("webp"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Audio,
            [0, 0, 0, _, b'f', b't', b'y', b'p', ..] => Self::Other("MP4, M4A, AVIF or HEIC"),
            [b'B', b'M', _, _, _, _, _, _, _, _, _, _, _, _, 12..=255, 0, 0, 0, ..] => Self::Image("bmp"),
            // TGA has no signature. These are its kinds of image, and their depths.
            [_, 0 | 1, 1..=3 | 9..=11, _, _, _, _, _, _, _, _, _, _, _, _, _, 8 | 15 | 16 | 24 | 32, _, ..] => {
                Self::Image("tga")
            }
            [0xFF, 0xE2..=0xFD, ..] => Self::Audio,
            _ if text.starts_with("version https://git-lfs") => {
                Self::Other("a Git LFS pointer (`git lfs pull` fetches the file)")
            }
            _ if text.starts_with('{') => Self::Json,
            _ if text.starts_with('<') && is_deep_zoom(head) => Self::DeepZoom,
            _ if text.starts_with('<') => Self::PAGE,
            _ => Self::Unknown,
        }
    }

    /// The error for finding this type where `expected` should be.
    pub fn instead_of(self, expected: &str) -> Error {
        let found = match self {
            Self::Ktx2 => "a KTX2 texture",
            Self::Ktx1 => "a KTX 1 texture",
            Self::Basis => "a Basis Universal texture",
            Self::Dds => "a DDS texture",
            Self::Exr => "an EXR image",
            Self::Tiles => "an image in tiles",
            Self::DeepZoom => "a Deep Zoom image",
            Self::Image(name) => &format!("a {} image", name.to_uppercase()),
            Self::Glb => "a glTF model",
            Self::Json => "JSON text",
            Self::Audio => "audio",
            Self::Font => "a font",
            Self::Other(name) => name,
            Self::Unknown => return Error::invalid(format!("the file is not {expected}")),
        };
        let error = Error::invalid(format!("the file is {found}, not {expected}"));
        if self == Self::PAGE { error.with_transient(Transient::new(Fault::Damaged)) } else { error }
    }
}

/// For the start of an XML file.
fn is_deep_zoom(head: &[u8]) -> bool {
    super::text::decode_lossily(head[..head.len().min(1024)].to_vec(), || {}).contains("TileSize")
}

/// The type of asset that a file's extension suggests, as a manifest calls it.
pub fn type_by_name(path: &std::path::Path) -> &'static str {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str().unwrap_or_default() {
        "gltf" | "glb" | "vrm" => "model",
        "ktx" | "ktx2" | "basis" | "dds" | "dzi" => "texture",
        "png" | "jpg" | "jpeg" | "webp" | "bmp" | "tga" | "gif" | "tif" | "tiff" | "hdr" | "exr" => "texture",
        // Aperio's slides, and names for BigTIFF.
        "svs" | "btf" | "tf8" => "texture",
        "wav" | "ogg" | "oga" | "flac" | "mp3" => "audio",
        "ttf" | "otf" | "ttc" | "otc" => "font",
        "wgsl" => "shader",
        "json" | "txt" | "md" | "csv" | "toml" | "ron" | "yaml" | "yml" | "xml" => "text",
        _ => "bytes",
    }
}

/// Whether a key names a folder of tiles by its pattern.
pub fn is_pattern(path: &str) -> bool {
    path.contains("{z}") && path.contains("{x}") && (path.contains("{y}") || path.contains("{-y}"))
}

/// A file's type, if its first bytes tell.
pub fn type_by_content(head: &[u8]) -> Option<&'static str> {
    match FileType::of(head) {
        FileType::Glb => Some("model"),
        FileType::Ktx1 | FileType::Ktx2 | FileType::Basis | FileType::Dds => Some("texture"),
        FileType::Exr | FileType::Tiles | FileType::DeepZoom | FileType::Image(_) => Some("texture"),
        FileType::Audio => Some("audio"),
        FileType::Font => Some("font"),
        _ => None,
    }
}

/// The error for a file whose format this build leaves out.
pub fn feature_is_off(feature: &str) -> Error {
    Error::unsupported(format!("reading it needs the `{feature}` feature of the resident crate"))
}
