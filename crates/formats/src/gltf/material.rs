//! Materials, their extensions, and the textures of both.

use glam::Vec3;
use gltf_json::texture::{MagFilter, MinFilter, WrappingMode};
use gltf_json::validation::Checked::{self, Valid};
use resident_core::error::Result;
use serde_json::Value;
use wgpu::{AddressMode, FilterMode, MipmapFilterMode};

use super::Document;
use super::document::item;
use super::values::{extras, index, name, number, numbers, plain, text};
use crate::assets::{
    AlphaMode, AlphaUse, Material, MaterialExtension, MaterialTexture, Role, Sampler, TextureSettings,
};

/// Extensions that give a texture another image, the best first, and whether this build reads that.
pub(super) const IMAGE_EXTENSIONS: [(&str, bool); 3] = [
    ("KHR_texture_basisu", cfg!(feature = "basis")),
    ("MSFT_texture_dds", cfg!(feature = "dds")),
    ("EXT_texture_webp", cfg!(feature = "webp")),
];

const SPECULAR_GLOSSINESS: &str = "KHR_materials_pbrSpecularGlossiness";

/// What a material needs of an image.
#[derive(Clone, Copy)]
pub struct TextureUse {
    pub role: Role,
    pub of_extension: bool,
    alpha: Alpha,
    pub sampler: Sampler,
}

/// What a material makes of a texture's alpha, and the cutoff if it has one.
type Alpha = (AlphaUse, Option<f32>);

impl TextureUse {
    /// Adds what the file says to the settings of the load, which go first.
    pub fn settings(&self, mut settings: TextureSettings) -> TextureSettings {
        let (alpha, cutoff) = self.alpha;
        settings.sampler.get_or_insert(self.sampler);
        settings.alpha.get_or_insert(alpha);
        match cutoff {
            Some(cutoff) => settings.alpha_cutoff(cutoff),
            None => settings,
        }
    }
}

/// Asks for an image by its index, or for a texture that has failed already. It gives the handle and the sampler.
type RequestImage<'a> = dyn FnMut(Result<usize>, TextureUse) -> MaterialTexture + 'a;

pub(super) fn uv_set(texture: &Value) -> u8 {
    let set = index(&texture["extensions"]["KHR_texture_transform"]["texCoord"]).or(index(&texture["texCoord"]));
    set.unwrap_or(0).try_into().unwrap_or(u8::MAX)
}

/// Those of every texture in a material's JSON, its extensions included.
pub(super) fn add_uv_sets(json: &Value, sets: &mut Vec<u8>) {
    for (name, value) in json.as_object().into_iter().flatten().filter(|(name, _)| *name != "extras") {
        if name.ends_with("Texture") {
            sets.push(uv_set(value));
        } else {
            add_uv_sets(value, sets);
        }
    }
}

/// The best image that this build reads. A texture may name none.
pub(super) fn image_of(texture: &gltf_json::Texture) -> Option<usize> {
    let extensions = &plain(&texture.extensions);
    let others = |readable| {
        let names = IMAGE_EXTENSIONS.iter().filter(move |it| it.1 == readable);
        names.filter_map(|(name, _)| index(&extensions[name]["source"]))
    };
    // The crate's stand-in for none.
    let own = Some(texture.source.value()).filter(|&source| source != u32::MAX as usize);
    others(true).chain(own).chain(others(false)).next()
}

/// The extensions of Khronos name their colour textures in these ways. All the others hold data.
fn role_of(field: &str) -> Role {
    match field.to_lowercase() {
        field if field.contains("normal") => Role::Normal,
        field if field.contains("color") || field == "diffusetexture" || field == "specularglossinesstexture" => {
            Role::BaseColor
        }
        _ => Role::MetallicRoughness,
    }
}

impl Document {
    pub fn material_count(&self) -> usize {
        self.root.materials.len()
    }

    pub fn material(&self, index: usize, request: &mut RequestImage) -> Material {
        // What cannot become a `Value` would take the whole material with it.
        let mut typed = self.root.materials[index].clone();
        let extras = extras(&typed.extras.take());
        if typed.alpha_mode == Checked::Invalid {
            typed.alpha_mode = Checked::default();
        }
        typed.pbr_metallic_roughness.extras = None;
        let pbr = &mut typed.pbr_metallic_roughness;
        let infos = [&mut pbr.base_color_texture, &mut pbr.metallic_roughness_texture, &mut typed.emissive_texture];
        for it in infos.into_iter().flatten() {
            it.extras = None;
        }
        for it in typed.normal_texture.iter_mut() {
            it.extras = None;
        }
        for it in typed.occlusion_texture.iter_mut() {
            it.extras = None;
        }
        let json = plain(&typed);
        let extensions = &json["extensions"];
        let usual = Material::default();
        let approximation = approximation(&json);
        let pbr = approximation.as_ref().unwrap_or(&json["pbrMetallicRoughness"]);
        let base_color_factor = numbers(&pbr["baseColorFactor"], usual.base_color_factor);
        let alpha_mode = match json["alphaMode"].as_str() {
            Some("MASK") => AlphaMode::Mask(number(&json["alphaCutoff"], 0.5)),
            Some("BLEND") => AlphaMode::Blend,
            _ => AlphaMode::Opaque,
        };
        let alpha = match alpha_mode {
            AlphaMode::Mask(cutoff) if cutoff > 0.0 => (AlphaUse::Opacity, Some(cutoff / base_color_factor[3])),
            AlphaMode::Blend => (AlphaUse::Opacity, None),
            _ => (AlphaUse::Unused, None),
        };
        let mut texture = |json: &Value, role| {
            let alpha = if role == Role::BaseColor { alpha } else { (AlphaUse::Unused, None) };
            let usage = TextureUse { role, of_extension: false, alpha, sampler: Sampler::default() };
            self.texture(json, usage, request).unwrap_or(MaterialTexture::absent(role))
        };
        let glow = number(&extensions["KHR_materials_emissive_strength"]["emissiveStrength"], 1.0);
        Material {
            name: name(&json),
            base_color: texture(&pbr["baseColorTexture"], Role::BaseColor),
            normal: texture(&json["normalTexture"], Role::Normal),
            metallic_roughness: texture(&pbr["metallicRoughnessTexture"], Role::MetallicRoughness),
            occlusion: texture(&json["occlusionTexture"], Role::Occlusion),
            emissive: texture(&json["emissiveTexture"], Role::Emissive),
            base_color_factor,
            normal_scale: number(&json["normalTexture"]["scale"], usual.normal_scale),
            metallic_factor: number(&pbr["metallicFactor"], usual.metallic_factor),
            roughness_factor: number(&pbr["roughnessFactor"], usual.roughness_factor),
            occlusion_strength: number(&json["occlusionTexture"]["strength"], usual.occlusion_strength),
            emissive_factor: numbers(&json["emissiveFactor"], usual.emissive_factor).map(|part| part * glow),
            transmission_factor: number(&extensions["KHR_materials_transmission"]["transmissionFactor"], 0.0),
            alpha_mode,
            double_sided: json["doubleSided"] == true,
            unlit: extensions["KHR_materials_unlit"].is_object(),
            extensions: extensions
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, json)| self.extension(name, json, alpha, request))
                .collect(),
            extras,
        }
    }

    fn extension(&self, name: &str, json: &Value, base_alpha: Alpha, request: &mut RequestImage) -> MaterialExtension {
        let fields =
            json.as_object().into_iter().flatten().filter(|(field, _)| field.to_lowercase().contains("texture"));
        let textures = fields.filter_map(|(field, json)| {
            let alpha = if field == "diffuseTexture" { base_alpha } else { (AlphaUse::Data, None) };
            let usage = TextureUse { role: role_of(field), of_extension: true, alpha, sampler: Sampler::default() };
            Some((field.clone(), self.texture(json, usage, request)?))
        });
        MaterialExtension { name: name.into(), json: text(json).unwrap_or_default(), textures: textures.collect() }
    }

    fn texture(&self, json: &Value, usage: TextureUse, request: &mut RequestImage) -> Option<MaterialTexture> {
        let texture = item(&self.root.textures, index(&json["index"])?, "texture");
        let sampler = texture.as_ref().ok().and_then(|texture| self.root.samplers.get(texture.sampler?.value()));
        let image = texture.map(image_of).transpose()?;
        let transform = &json["extensions"]["KHR_texture_transform"];
        let (sin, cos) = number(&transform["rotation"], 0.0).sin_cos();
        let [u, v] = numbers(&transform["scale"], [1.0; 2]);
        Some(MaterialTexture {
            uv_set: uv_set(json),
            uv_transform: [[cos * u, -sin * u], [sin * v, cos * v], numbers(&transform["offset"], [0.0; 2])],
            ..request(image, TextureUse { sampler: sampler.map(sampler_of).unwrap_or_default(), ..usage })
        })
    }
}

/// A `pbrMetallicRoughness` for a specular-glossiness material, unless its author has given it one with a texture.
fn approximation(material: &Value) -> Option<Value> {
    /// What a surface that is no metal reflects.
    const DIELECTRIC: f32 = 0.04;
    let json = material["extensions"]
        .get(SPECULAR_GLOSSINESS)
        .filter(|_| material["pbrMetallicRoughness"]["baseColorTexture"].is_null())?;
    let [red, green, blue, alpha] = numbers(&json["diffuseFactor"], [1.0; 4]);
    let diffuse = Vec3::new(red, green, blue);
    let mut specular = Vec3::from(numbers(&json["specularFactor"], [1.0; 3]));
    let mut glossiness = number(&json["glossinessFactor"], 1.0);
    // The factors only scale a texture, whose texels are not known here. Most are of a half-rough dielectric.
    if json["specularGlossinessTexture"].is_object() {
        specular *= DIELECTRIC;
        glossiness *= 0.5;
    }
    // Metalness is where the two models reflect as much, diffusely and specularly.
    let brightness = |color: Vec3| (color * color).dot(Vec3::new(0.299, 0.587, 0.114)).sqrt();
    let diffuse_share = (1.0 - specular.max_element()) / (1.0 - DIELECTRIC);
    let b = brightness(diffuse) * diffuse_share + brightness(specular) - 2.0 * DIELECTRIC;
    let c = DIELECTRIC - brightness(specular);
    let metallic = if c >= -1e-4 {
        0.0
    } else {
        ((-b + (b * b - 4.0 * DIELECTRIC * c).sqrt()) / (2.0 * DIELECTRIC)).clamp(0.0, 1.0)
    };
    let as_dielectric = diffuse * diffuse_share.min(1.0) / (1.0 - metallic).max(1e-4);
    let as_metal = (specular - DIELECTRIC * (1.0 - metallic)) / metallic.max(1e-4);
    let color = as_dielectric.lerp(as_metal, metallic * metallic).saturate();
    Some(serde_json::json!({
        "baseColorFactor": color.extend(alpha).to_array(),
        "baseColorTexture": json["diffuseTexture"],
        "metallicFactor": metallic,
        "roughnessFactor": 1.0 - glossiness,
    }))
}

fn sampler_of(json: &gltf_json::texture::Sampler) -> Sampler {
    use FilterMode::{Linear, Nearest};
    let wrap = |mode: Checked<WrappingMode>| match mode {
        Valid(WrappingMode::ClampToEdge) => AddressMode::ClampToEdge,
        Valid(WrappingMode::MirroredRepeat) => AddressMode::MirrorRepeat,
        _ => AddressMode::Repeat,
    };
    let mag = if json.mag_filter == Some(Valid(MagFilter::Nearest)) { Nearest } else { Linear };
    let (min, mip) = match json.min_filter {
        Some(Valid(MinFilter::Nearest | MinFilter::NearestMipmapNearest)) => (Nearest, MipmapFilterMode::Nearest),
        Some(Valid(MinFilter::NearestMipmapLinear)) => (Nearest, MipmapFilterMode::Linear),
        Some(Valid(MinFilter::LinearMipmapNearest)) => (Linear, MipmapFilterMode::Nearest),
        _ => (Linear, MipmapFilterMode::Linear),
    };
    let uses_mips = !matches!(json.min_filter, Some(Valid(MinFilter::Nearest | MinFilter::Linear)));
    Sampler::default().wrap(wrap(json.wrap_s), wrap(json.wrap_t)).filter(mag, min, mip).mips(uses_mips)
}
