//! What a model consists of. Loaders start from the `Default` of each.

use resident_core::identity::Handle;
use wgpu::PrimitiveTopology;

use super::{JsonText, Mesh};

/// Nodes that are shown together.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scene {
    /// Its name in the file.
    pub name: Option<String>,
    /// Indices into [`Model::nodes`](struct.Model.html#method.nodes). Their descendants are in it too.
    pub nodes: Vec<usize>,
    /// What the file adds for applications.
    pub extras: Option<JsonText>,
}

/// A node of a model's hierarchy. Its indices are into the model's lists.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// Its name in the file.
    pub name: Option<String>,
    /// The node above it.
    pub parent: Option<usize>,
    /// From this node's space to its parent's.
    pub transform: [[f32; 4]; 4],
    /// What it shows.
    pub mesh: Option<usize>,
    /// If there are any, they are drawn in place of its primitives' meshes: the node has its own morph weights in them.
    pub morphed: Vec<Handle<Mesh>>,
    /// Whether it and the nodes below it show their meshes and lights (`KHR_node_visibility`).
    pub visible: bool,
    /// If there are any, the mesh is drawn at each of these in the node's space (`EXT_mesh_gpu_instancing`).
    pub copies: Vec<[[f32; 4]; 4]>,
    /// What bends its mesh.
    pub skin: Option<usize>,
    /// A camera that looks along its -z.
    pub camera: Option<usize>,
    /// A light that shines along its -z.
    pub light: Option<usize>,
    /// What the file adds for applications.
    pub extras: Option<JsonText>,
}

impl Default for Node {
    fn default() -> Self {
        Self {
            name: None,
            parent: None,
            transform: glam::Mat4::IDENTITY.to_cols_array_2d(),
            mesh: None,
            morphed: Vec::new(),
            visible: true,
            copies: Vec::new(),
            skin: None,
            camera: None,
            light: None,
            extras: None,
        }
    }
}

/// What glTF calls a mesh: primitives that a node shows together.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ModelMesh {
    /// Its name in the file.
    pub name: Option<String>,
    /// Its parts.
    pub primitives: Vec<Primitive>,
    /// What the file adds for applications. Exporters put the names of morph targets here.
    pub extras: Option<JsonText>,
}

/// Geometry with one material.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Primitive {
    /// The geometry. It is null where the primitive has nothing to draw.
    pub mesh: Handle<Mesh>,
    /// An index into [`Model::materials`](struct.Model.html#method.materials).
    pub material: usize,
    /// Pairs of a [variant](struct.Model.html#method.variants) and the material that it gives this.
    pub variants: Vec<(usize, usize)>,
    /// Always a list: strips, fans and loops are converted.
    pub topology: PrimitiveTopology,
    /// How many it has of [`Attribute::MorphPosition`](enum.Attribute.html#variant.MorphPosition) and its like.
    pub morph_targets: usize,
    /// What the file adds for applications.
    pub extras: Option<JsonText>,
}

/// A lens.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Camera {
    /// Its name in the file.
    pub name: Option<String>,
    /// The vertical field of view in radians. Without one, the projection is parallel.
    pub fov_y: Option<f32>,
    /// The height that a parallel projection shows.
    pub height: Option<f32>,
    /// Width over height. Without one, that of the viewport.
    pub aspect: Option<f32>,
    /// The distance to the near plane.
    pub near: f32,
    /// The distance to the far plane, unless that is infinite.
    pub far: Option<f32>,
    /// What the file adds for applications.
    pub extras: Option<JsonText>,
}

/// A light without size.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Light {
    /// Its name in the file.
    pub name: Option<String>,
    /// Where it shines.
    pub kind: LightKind,
    /// Linear.
    pub color: [f32; 3],
    /// In candela, or for a directional light in lux.
    pub intensity: f32,
    /// The distance at which it has faded out, if it does.
    pub range: Option<f32>,
    /// What the file adds for applications.
    pub extras: Option<JsonText>,
}

/// Where a [`Light`] shines.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum LightKind {
    /// Everywhere, from its node.
    #[default]
    Point,
    /// One way, from infinitely far.
    Directional,
    /// In a cone, which fades between two angles from its axis, in radians.
    Spot(f32, f32),
}
