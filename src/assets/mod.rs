//! What the asset types are, apart from how they are loaded.

mod bounds;
mod host;
mod layout;
mod mesh;
mod model;
mod sampler;
mod settings;
mod texture;

pub use bounds::Bounds;
pub(crate) use bounds::matrix;
pub(crate) use host::HostMesh;
pub use host::Texels;
pub use layout::{Attribute, VertexLayout};
pub(crate) use mesh::Surface;
pub use mesh::{Mesh, MeshData};
pub use model::{AlphaMode, Instance, Material, MaterialTexture, Model, ModelMesh, Node, Primitive};
pub use sampler::Sampler;
pub use settings::{ColorSpace, MeshSettings, Mips, ModelSettings, Residence, TextureSettings};
pub(crate) use texture::{Expectation, Scalar};
pub use texture::{Role, Texture, TextureInfo};
