//! What the asset types are, apart from how they are loaded.

mod animation;
mod atlas;
mod audio;
mod bounds;
mod font;
mod hierarchy;
mod host;
mod json;
mod layout;
mod material;
mod mesh;
mod model;
mod sampler;
mod scene;
mod settings;
mod shader;
mod texture;

pub use animation::{Animation, Channel, Interpolation, Joint, NodePose, PointerChannel, Pose, Property, Skeleton};
pub use atlas::{Atlas, Sprite, SpriteAnimation};
pub use audio::{AudioClip, AudioFormat};
pub use bounds::Bounds;
pub(crate) use bounds::matrix;
pub use font::{Font, FontFace};
pub(crate) use host::HostMesh;
pub use host::Texels;
#[cfg(feature = "json")]
pub use json::Json;
pub use json::JsonText;
pub use layout::{Attribute, VertexLayout};
pub use material::{AlphaMode, Material, MaterialExtension, MaterialTexture};
pub(crate) use mesh::Surface;
pub use mesh::{Mesh, MeshData};
pub use model::{Instance, Model, ModelParts};
pub use sampler::Sampler;
pub use scene::{Camera, Light, LightKind, ModelMesh, Node, Primitive, Scene};
pub use settings::{
    AlphaUse, AudioSettings, ColorSpace, MeshSettings, Mips, ModelSettings, Residence, ShaderSettings, TextureSettings,
};
pub use shader::Shader;
pub(crate) use texture::{Expectation, Geometry, Scalar};
pub use texture::{Role, Texture, TextureInfo};
