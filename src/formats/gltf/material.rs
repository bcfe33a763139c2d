//! Materials are read as plain JSON, since the `gltf` crate's types for extensions come and go with cargo features
//! that the host may set too.

use gltf::json::texture::{MagFilter, MinFilter, WrappingMode};
use gltf::json::validation::Checked::{self, Valid};
use serde_json::Value;
use wgpu::{AddressMode, FilterMode, MipmapFilterMode};

use super::Document;
use super::document::item;
use crate::assets::{AlphaMode, Material, MaterialTexture, Role, Sampler, Texture};
use crate::error::{Error, Result};
use crate::identity::Handle;

/// Extensions that give a texture another image.
pub(super) const IMAGE_EXTENSIONS: [&str; 3] = ["KHR_texture_basisu", "EXT_texture_webp", "MSFT_texture_dds"];

/// Asks for an image by its index, or for a texture that has failed already.
type RequestImage<'a> = dyn FnMut(Result<usize>, Role) -> Handle<Texture> + 'a;

fn number(json: &Value, default: f32) -> f32 {
    json.as_f64().map_or(default, |number| number as f32)
}

fn numbers<const N: usize>(json: &Value, default: [f32; N]) -> [f32; N] {
    std::array::from_fn(|index| number(&json[index], default[index]))
}

fn index(json: &Value) -> Option<usize> {
    json.as_f64().filter(|number| *number >= 0.0).map(|number| number as usize)
}

impl Document {
    pub fn materials(&self, request: &mut RequestImage) -> Vec<Material> {
        let as_json = |material| serde_json::to_value(material).unwrap_or_default();
        self.root.materials.iter().map(|material| self.material(&as_json(material), request)).collect()
    }

    fn material(&self, json: &Value, request: &mut RequestImage) -> Material {
        let (pbr, extensions) = (&json["pbrMetallicRoughness"], &json["extensions"]);
        let mut texture = |json: &Value, role, absent| self.texture(json, role, request).unwrap_or(absent);
        let usual = Material::default();
        let glow = number(&extensions["KHR_materials_emissive_strength"]["emissiveStrength"], 1.0);
        Material {
            name: json["name"].as_str().map(str::to_owned),
            base_color: texture(&pbr["baseColorTexture"], Role::BaseColor, usual.base_color),
            normal: texture(&json["normalTexture"], Role::Normal, usual.normal),
            metallic_roughness: texture(
                &pbr["metallicRoughnessTexture"],
                Role::MetallicRoughness,
                usual.metallic_roughness,
            ),
            occlusion: texture(&json["occlusionTexture"], Role::Occlusion, usual.occlusion),
            emissive: texture(&json["emissiveTexture"], Role::Emissive, usual.emissive),
            base_color_factor: numbers(&pbr["baseColorFactor"], usual.base_color_factor),
            normal_scale: number(&json["normalTexture"]["scale"], usual.normal_scale),
            metallic_factor: number(&pbr["metallicFactor"], usual.metallic_factor),
            roughness_factor: number(&pbr["roughnessFactor"], usual.roughness_factor),
            occlusion_strength: number(&json["occlusionTexture"]["strength"], usual.occlusion_strength),
            emissive_factor: numbers(&json["emissiveFactor"], usual.emissive_factor).map(|part| part * glow),
            transmission_factor: number(&extensions["KHR_materials_transmission"]["transmissionFactor"], 0.0),
            alpha_mode: match json["alphaMode"].as_str() {
                Some("MASK") => AlphaMode::Mask(number(&json["alphaCutoff"], 0.5)),
                Some("BLEND") => AlphaMode::Blend,
                _ => AlphaMode::Opaque,
            },
            double_sided: json["doubleSided"] == true,
            unlit: extensions["KHR_materials_unlit"].is_object(),
        }
    }

    fn texture(&self, json: &Value, role: Role, request: &mut RequestImage) -> Option<MaterialTexture> {
        let texture = item(&self.root.textures, index(&json["index"])?, "texture");
        let sampler = texture.as_ref().ok().and_then(|texture| self.root.samplers.get(texture.sampler?.value()));
        let image = texture.and_then(|texture| {
            let json = serde_json::to_value(texture).unwrap_or_default();
            let others = IMAGE_EXTENSIONS.iter().map(|name| &json["extensions"][name]);
            let image = std::iter::once(&json).chain(others).find_map(|json| index(&json["source"]));
            let image = image.ok_or_else(|| Error::invalid("a texture names no image"))?;
            item(&self.root.images, image, "image").map(|_| image)
        });
        let transform = &json["extensions"]["KHR_texture_transform"];
        let (sin, cos) = number(&transform["rotation"], 0.0).sin_cos();
        let [u, v] = numbers(&transform["scale"], [1.0; 2]);
        let uv_set = index(&transform["texCoord"]).or(index(&json["texCoord"])).unwrap_or(0);
        Some(MaterialTexture {
            texture: request(image, role),
            sampler: sampler.map(sampler_of).unwrap_or_default(),
            uv_set: uv_set.try_into().unwrap_or(u8::MAX),
            uv_transform: [[cos * u, -sin * u], [sin * v, cos * v], numbers(&transform["offset"], [0.0; 2])],
        })
    }
}

/// A minifying filter without mips gets them all the same: a streamed texture may have nothing finer.
fn sampler_of(json: &gltf::json::texture::Sampler) -> Sampler {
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
    Sampler::default().wrap(wrap(json.wrap_s), wrap(json.wrap_t)).filter(mag, min, mip)
}
