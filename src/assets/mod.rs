//! What the asset types are, apart from how they are loaded.

mod bounds;
mod layout;
mod mesh;
mod model;
mod sampler;
mod texture;

pub use bounds::Bounds;
pub(crate) use bounds::matrix;
pub use layout::{Attribute, VertexLayout};
pub(crate) use mesh::Surface;
pub use mesh::{Mesh, MeshData};
pub use model::{AlphaMode, Instance, Material, MaterialTexture, Model, ModelMesh, Node, Primitive};
pub use sampler::Sampler;
pub use texture::{ColorSpace, Mips, Role, Texture, TextureInfo, TextureSettings};
