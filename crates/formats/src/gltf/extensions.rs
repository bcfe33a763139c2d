//! Which extensions are understood, and which need not be.

use resident_core::error::{Error, Result};

use super::Document;
use crate::sniff::feature_is_off;

/// Each with the feature that it needs, if that is off.
const OF_GEOMETRY: [(&str, Option<&str>); 3] = [
    ("KHR_draco_mesh_compression", if cfg!(feature = "draco") { None } else { Some("draco") }),
    ("EXT_meshopt_compression", if cfg!(feature = "meshopt") { None } else { Some("meshopt") }),
    ("KHR_meshopt_compression", if cfg!(feature = "meshopt") { None } else { Some("meshopt") }),
];

const OTHERS: [&str; 6] = [
    "EXT_mesh_gpu_instancing",
    "KHR_animation_pointer",
    "KHR_lights_punctual",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
];

/// After `KHR_materials_`. Those that are no fields of a material are passed to the host with their textures.
#[rustfmt::skip]
const OF_MATERIALS: [&str; 14] = [
    "anisotropy", "clearcoat", "diffuse_transmission", "dispersion", "emissive_strength", "ior", "iridescence",
    "pbrSpecularGlossiness", "sheen", "specular", "transmission", "unlit", "variants", "volume",
];

/// The starts of the names of those without which a model looks the same: metadata, sound, physics and optional detail.
#[rustfmt::skip]
const UNSEEN: [&str; 18] = [
    "AGI_", "CESIUM_primitive_outline", "EXT_instance_features", "EXT_mesh_features", "EXT_mesh_manifold",
    "EXT_structural_metadata", "GODOT_single_root", "KHR_audio", "KHR_implicit_shapes", "KHR_node_hoverability",
    "KHR_node_selectability", "KHR_physics", "KHR_xmp", "MSFT_audio", "MSFT_lod", "OMI_audio", "OMI_collider", "OMI_physics",
];

fn is_understood(name: &str) -> bool {
    OTHERS.contains(&name)
        || OF_GEOMETRY.iter().any(|&(known, _)| known == name)
        || super::material::IMAGE_EXTENSIONS.iter().any(|&(known, _)| known == name)
        || name.strip_prefix("KHR_materials_").is_some_and(|rest| OF_MATERIALS.contains(&rest))
}

/// Refuses a required extension that is not understood. The host may know any of a material.
pub(super) fn check_required(name: &str) -> Result<()> {
    match OF_GEOMETRY.iter().find(|&&(known, _)| known == name) {
        Some((_, Some(feature))) => Err(feature_is_off(feature)),
        _ if is_understood(name) || name.starts_with("KHR_materials_") || name.starts_with("KHR_xmp") => Ok(()),
        _ => Err(Error::unsupported(format!("it requires the extension {name}, which is not supported"))),
    }
}

/// A warning if it uses something that may change its picture, and that is not understood.
pub fn ignored_features(document: &Document) -> Option<String> {
    let is_ignored = |name: &&str| !is_understood(name) && !UNSEEN.iter().any(|start| name.starts_with(start));
    let names = document.root.extensions_used.iter().chain(&document.root.extensions_required).map(String::as_str);
    let extensions: std::collections::BTreeSet<_> = names.filter(is_ignored).map(String::from).collect();
    let morphs = document.ignored_morphs.iter().map(|name| format!("a morph target of {name}"));
    let names: Vec<_> = extensions.into_iter().chain(morphs).collect();
    let which = if names.len() == 1 { "which is" } else { "which are" };
    (!names.is_empty())
        .then(|| format!("it may not look as it should: it uses {}, {which} not supported", names.join(", ")))
}
