use glam::DMat4;
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use resident_core::identity::Handle;

use super::hierarchy::inherit;
use super::{
    Animation, Bounds, Camera, JsonText, Light, Material, Mesh, ModelMesh, Node, Pose, Scene, Skeleton, matrix,
};

/// A scene: nodes, and the handles of their meshes and textures. [`Frame::get`](struct.Frame.html#method.get) looks one up.
///
/// A model appears once its meshes, skins and animations are there, and its textures follow. Matrices are column-major.
///
/// ```
/// # mod resident { pub use {resident_formats::assets::*, wgpu}; }
/// # use resident::*;
/// # fn run(model: &Model) {
/// for instance in model.instances() {
///     let material = &model.materials()[instance.material];
///     println!("draw {:?} at {:?} with {:?}", instance.mesh, instance.transform, material.base_color.texture);
/// }
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Model {
    #[doc(hidden)]
    pub parts: ModelParts,
    #[doc(hidden)]
    pub instances: Vec<Instance>,
    #[doc(hidden)]
    pub bounds: Option<Bounds>,
    /// How many meshes and skins were missing when the bounds were worked out.
    #[doc(hidden)]
    pub stand_ins: usize,
}

/// What a loader makes a [`Model`] of. Each field is as the model's method of that name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the model's methods say what each is")]
pub struct ModelParts {
    pub nodes: Vec<Node>,
    pub scenes: Vec<Scene>,
    pub scene: Option<usize>,
    pub meshes: Vec<ModelMesh>,
    pub materials: Vec<Material>,
    pub variants: Vec<String>,
    pub cameras: Vec<Camera>,
    pub lights: Vec<Light>,
    pub skins: Vec<Handle<Skeleton>>,
    pub animations: Vec<Handle<Animation>>,
    pub rest_pose: Pose,
    pub image_count: usize,
    pub extras: Option<JsonText>,
}

/// One draw of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instance {
    /// An index into [`Model::nodes`].
    pub node: usize,
    /// An index into the primitives of that node's mesh.
    pub primitive: usize,
    /// The geometry.
    pub mesh: Handle<Mesh>,
    /// An index into [`Model::materials`].
    pub material: usize,
    /// From the mesh's space to the model's. For a skinned mesh it stands in for the joint matrices at rest.
    pub transform: [[f32; 4]; 4],
    /// A box around it, in the model's space, with its mesh's default morph weights and in the rest pose.
    pub bounds: Bounds,
}

fn check_index(index: Option<usize>, len: usize, what: &str) -> Result<()> {
    match index {
        Some(index) if index >= len => Err(Error::invalid(format!("it refers to {what} {index}, and there are {len}"))),
        _ => Ok(()),
    }
}

impl ModelParts {
    fn check_indices(&self) -> Result<()> {
        check_index(self.scene, self.scenes.len(), "scene")?;
        self.scenes
            .iter()
            .flat_map(|scene| &scene.nodes)
            .try_for_each(|&it| check_index(Some(it), self.nodes.len(), "node"))?;
        for node in &self.nodes {
            check_index(node.parent, self.nodes.len(), "node")?;
            check_index(node.mesh, self.meshes.len(), "mesh")?;
            check_index(node.skin, self.skins.len(), "skin")?;
            check_index(node.camera, self.cameras.len(), "camera")?;
            check_index(node.light, self.lights.len(), "light")?;
        }
        let primitives = self.meshes.iter().flat_map(|mesh| &mesh.primitives);
        let mut materials =
            primitives.flat_map(|it| it.variants.iter().map(|&(_, material)| material).chain([it.material]));
        materials.try_for_each(|material| check_index(Some(material), self.materials.len(), "material"))
    }

    /// For each node, its place in the model if it is visible, and in the scene that is drawn.
    fn places(&self) -> Result<Vec<Option<DMat4>>> {
        let mut listed = vec![self.scene.is_none(); self.nodes.len()];
        for &node in self.scene.iter().flat_map(|&scene| &self.scenes[scene].nodes) {
            listed[node] = true;
        }
        let place = |node: usize, above: Option<&(DMat4, bool, bool)>| {
            let (transform, in_scene, visible) = above.copied().unwrap_or((DMat4::IDENTITY, false, true));
            (
                transform * matrix(self.nodes[node].transform),
                in_scene || listed[node],
                visible && self.nodes[node].visible,
            )
        };
        let places = inherit(self.nodes.len(), |node| self.nodes[node].parent, place);
        let places = places.map_err(|node| Error::invalid(format!("node {node} is its own ancestor")))?;
        Ok(places
            .into_iter()
            .map(|(transform, in_scene, visible)| (in_scene && visible).then_some(transform))
            .collect())
    }

    /// The most draws that [`Model::new`] will make.
    pub fn draw_count(&self) -> usize {
        let draws =
            |node: &Node| Some(self.meshes.get(node.mesh?)?.primitives.len().saturating_mul(node.copies.len().max(1)));
        self.nodes.iter().filter_map(draws).fold(0, usize::saturating_add)
    }
}

impl Model {
    /// For loaders: checks the parts, and works out the draws.
    ///
    /// # Errors
    /// If an index is out of range, the nodes are no tree, or the draws are too many.
    pub fn new(parts: ModelParts, limits: &Limits) -> Result<Self> {
        parts.check_indices()?;
        limits.check_count(parts.draw_count(), "draws")?;
        let mut instances = Vec::new();
        for (index, (node, place)) in parts.nodes.iter().zip(parts.places()?).enumerate() {
            let (Some(place), Some(mesh)) = (place, node.mesh) else { continue };
            for transform in
                node.copies.iter().map(|&copy| place * matrix(copy)).chain(node.copies.is_empty().then_some(place))
            {
                if !transform.as_mat4().is_finite() {
                    return Err(Error::invalid(format!("the transform of node {index} is not finite")));
                }
                let drawn = parts.meshes[mesh].primitives.iter().enumerate().filter(|(_, it)| !it.mesh.is_null());
                instances.extend(drawn.map(|(primitive, it)| Instance {
                    node: index,
                    primitive,
                    mesh: node.morphed.get(primitive).copied().unwrap_or(it.mesh),
                    material: it.material,
                    transform: transform.as_mat4().to_cols_array_2d(),
                    bounds: Bounds::default(),
                }));
            }
        }
        Ok(Self { parts, instances, bounds: None, stand_ins: 0 })
    }

    /// What to draw: every visible primitive of its [`scene`](Self::scene), where it stands.
    pub fn instances(&self) -> &[Instance] {
        &self.instances
    }

    /// A box around the instances, if there are any.
    pub fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    /// The file's materials, and then the default one if some primitive names none.
    pub fn materials(&self) -> &[Material] {
        &self.parts.materials
    }

    /// The names of its sets of materials (`KHR_materials_variants`).
    pub fn variants(&self) -> &[String] {
        &self.parts.variants
    }

    /// The file's nodes.
    pub fn nodes(&self) -> &[Node] {
        &self.parts.nodes
    }

    /// The file's scenes. A key like `city.glb#scene/1` draws another than the default.
    pub fn scenes(&self) -> &[Scene] {
        &self.parts.scenes
    }

    /// The index of the scene that is drawn. Without one, every node is.
    pub fn scene(&self) -> Option<usize> {
        self.parts.scene
    }

    /// The file's meshes.
    pub fn meshes(&self) -> &[ModelMesh] {
        &self.parts.meshes
    }

    /// The file's cameras, which nodes place.
    pub fn cameras(&self) -> &[Camera] {
        &self.parts.cameras
    }

    /// The file's lights (`KHR_lights_punctual`), which nodes place.
    pub fn lights(&self) -> &[Light] {
        &self.parts.lights
    }

    /// The file's skins.
    pub fn skins(&self) -> &[Handle<Skeleton>] {
        &self.parts.skins
    }

    /// The file's animations.
    pub fn animations(&self) -> &[Handle<Animation>] {
        &self.parts.animations
    }

    /// Its nodes as the file has them. Clone it, and let an [`Animation`] change that.
    pub fn rest_pose(&self) -> &Pose {
        &self.parts.rest_pose
    }

    /// The number of images in the file, used or not.
    pub fn image_count(&self) -> usize {
        self.parts.image_count
    }

    /// What the file adds for applications.
    pub fn extras(&self) -> Option<&JsonText> {
        self.parts.extras.as_ref()
    }
}
