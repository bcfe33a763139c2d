//! What messages call wgpu's values.

use wgpu::{TextureFormat, TextureUsages};

/// As wgpu spells it, and ASTC like the others: `Astc6x6UnormSrgb`.
pub fn format_name(format: TextureFormat) -> String {
    match format {
        TextureFormat::Astc { channel, .. } => {
            let (width, height) = format.block_dimensions();
            format!("Astc{width}x{height}{channel:?}")
        }
        _ => format!("{format:?}"),
    }
}

pub fn usage_names(usages: TextureUsages) -> String {
    usages.iter_names().map(|(name, _)| name).collect::<Vec<_>>().join(" and ")
}

/// For a sentence that says what a file has.
#[cfg(any(feature = "gltf", feature = "atlas"))]
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
