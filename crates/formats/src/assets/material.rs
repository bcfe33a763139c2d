use resident_core::identity::Handle;

use super::{JsonText, Role, Sampler, Texture};

/// A metallic-roughness material. Each factor multiplies its texture, and colours are linear.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Material {
    /// Its name in the file.
    pub name: Option<String>,
    /// Colour and alpha.
    pub base_color: MaterialTexture,
    /// Tangent-space normals.
    pub normal: MaterialTexture,
    /// Roughness in green, metalness in blue.
    pub metallic_roughness: MaterialTexture,
    /// Ambient occlusion in red.
    pub occlusion: MaterialTexture,
    /// Emitted light.
    pub emissive: MaterialTexture,
    /// Multiplies `base_color`.
    pub base_color_factor: [f32; 4],
    /// Multiplies the `x` and `y` of `normal`.
    pub normal_scale: f32,
    /// Multiplies the blue of `metallic_roughness`.
    pub metallic_factor: f32,
    /// Multiplies the green of `metallic_roughness`.
    pub roughness_factor: f32,
    /// How much of `occlusion` applies.
    pub occlusion_strength: f32,
    /// Multiplies `emissive`; `KHR_materials_emissive_strength` is included.
    pub emissive_factor: [f32; 3],
    /// The share of light that passes through, from `KHR_materials_transmission`.
    pub transmission_factor: f32,
    /// What alpha means.
    pub alpha_mode: AlphaMode,
    /// Whether back faces are drawn.
    pub double_sided: bool,
    /// Whether the base colour is shown as it is (`KHR_materials_unlit`).
    pub unlit: bool,
    /// Every extension that the file gives it, those above included.
    pub extensions: Vec<MaterialExtension>,
    /// What the file adds for applications.
    pub extras: Option<JsonText>,
}

/// An extension of a material, as data.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MaterialExtension {
    /// Such as `KHR_materials_clearcoat`.
    pub name: String,
    /// Its object in the file.
    pub json: JsonText,
    /// Its textures, each with its field's name, such as `clearcoatTexture`.
    pub textures: Vec<(String, MaterialTexture)>,
}

impl Material {
    /// Base colour, normal, metallic-roughness, occlusion and emissive, in that order.
    pub fn textures(&self) -> [&MaterialTexture; 5] {
        [&self.base_color, &self.normal, &self.metallic_roughness, &self.occlusion, &self.emissive]
    }

    /// One of its extensions, by name.
    pub fn extension(&self, name: &str) -> Option<&MaterialExtension> {
        self.extensions.iter().find(|extension| extension.name == name)
    }
}

impl Default for Material {
    fn default() -> Self {
        Self {
            name: None,
            base_color: MaterialTexture::absent(Role::BaseColor),
            normal: MaterialTexture::absent(Role::Normal),
            metallic_roughness: MaterialTexture::absent(Role::MetallicRoughness),
            occlusion: MaterialTexture::absent(Role::Occlusion),
            emissive: MaterialTexture::absent(Role::Emissive),
            base_color_factor: [1.0; 4],
            normal_scale: 1.0,
            metallic_factor: 1.0,
            roughness_factor: 1.0,
            occlusion_strength: 1.0,
            emissive_factor: [0.0; 3],
            transmission_factor: 0.0,
            alpha_mode: AlphaMode::Opaque,
            double_sided: false,
            unlit: false,
            extensions: Vec::new(),
            extras: None,
        }
    }
}

/// One texture of a material, and how it is sampled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MaterialTexture {
    /// Null where the material has none. It can be bound all the same: its fallback leaves the factor as it is.
    pub texture: Handle<Texture>,
    /// Filters and wrapping.
    pub sampler: Sampler,
    /// The `n` of the [`Attribute::TexCoord`](enum.Attribute.html#variant.TexCoord) to sample with.
    pub uv_set: u8,
    /// The three columns of `KHR_texture_transform`: sample at `t[0] * u + t[1] * v + t[2]`.
    pub uv_transform: [[f32; 2]; 3],
}

impl MaterialTexture {
    /// No texture, with the fallback of `role`.
    pub fn absent(role: Role) -> Self {
        let uv_transform = [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]];
        Self { texture: Handle::null().with_role(role), sampler: Sampler::default(), uv_set: 0, uv_transform }
    }
}

/// What a material's alpha means.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum AlphaMode {
    /// Nothing.
    Opaque,
    /// Fragments with less alpha than this are discarded.
    Mask(f32),
    /// It blends the surface with what is behind.
    Blend,
}
