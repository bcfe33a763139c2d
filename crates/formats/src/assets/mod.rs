//! What the asset types are, apart from how they are loaded.

mod animation;
mod atlas;
mod audio;
mod font;
mod hierarchy;
mod host;
mod json;
mod layout;
mod material;
mod mesh;
mod model;
mod model_settings;
mod sampler;
mod scene;
mod settings;
mod texture;

pub use animation::{Animation, Channel, Interpolation, Joint, NodePose, PointerChannel, Pose, Property, Skeleton};
pub use atlas::{Atlas, Sprite, SpriteAnimation};
pub use audio::{AudioClip, AudioFormat};
pub use font::{Font, FontFace};
pub use host::{HostMesh, Texels};
#[cfg(feature = "json")]
pub use json::Json;
pub use json::JsonText;
pub use layout::{Attribute, VertexLayout};
pub use material::{AlphaMode, Material, MaterialExtension, MaterialTexture};
pub use mesh::{Mesh, MeshData};
pub use model::{Instance, Model, ModelParts};
pub use model_settings::{MeshSettings, ModelSettings};
pub use resident_core::bounds::{Bounds, Surface, matrix};
pub use resident_core::texture::{Expectation, Role, Scalar, Texture};
pub use sampler::Sampler;
pub use scene::{Camera, Light, LightKind, ModelMesh, Node, Primitive, Scene};
pub use settings::{AlphaUse, AudioSettings, ColorSpace, Mips, Residence, ShaderSettings, TextureSettings};
pub use texture::{Geometry, TextureInfo};
