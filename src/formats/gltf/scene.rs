use glam::{DMat4, Mat4, Quat, Vec3, Vec4};

use super::Document;
use super::document::item;
use crate::assets::{Bounds, Instance, ModelMesh, Node, matrix};
use crate::error::{Error, Result};

/// A small file can ask for any number of draws, by giving a mesh of many primitives to many nodes.
const MAX_INSTANCES: usize = 1 << 22;

impl Document {
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let node = |json: &gltf::json::Node| {
            let rotation =
                Vec4::from(json.rotation.unwrap_or_default().0).try_normalize().map_or(Quat::IDENTITY, Quat::from_vec4);
            let (scale, translation) = (json.scale.map_or(Vec3::ONE, Vec3::from), json.translation.unwrap_or_default());
            let from_parts = Mat4::from_scale_rotation_translation(scale, rotation, translation.into());
            let transform = json.matrix.as_ref().map_or(from_parts, Mat4::from_cols_array).to_cols_array_2d();
            let mesh = json.mesh.map(|mesh| item(&self.root.meshes, mesh.value(), "mesh").map(|_| mesh.value()));
            Ok(Node { name: json.name.clone(), parent: None, transform, mesh: mesh.transpose()? })
        };
        let mut nodes = self.root.nodes.iter().map(node).collect::<Result<Vec<_>>>()?;
        for (parent, json) in self.root.nodes.iter().enumerate() {
            for child in json.children.iter().flatten().map(|child| child.value()) {
                item(&nodes, child, "node")?;
                if nodes[child].parent.replace(parent).is_some_and(|other| other != parent) {
                    return Err(Error::invalid(format!("node {child} has two parents")));
                }
            }
        }
        Ok(nodes)
    }

    /// The draws of the default scene, or of every node in a file without scenes. Their bounds are left to fill in.
    pub fn instances(&self, nodes: &[Node], meshes: &[ModelMesh]) -> Result<Vec<Instance>> {
        let mut listed = vec![self.root.scenes.is_empty(); nodes.len()];
        if !self.root.scenes.is_empty() {
            let scene = item(&self.root.scenes, self.root.scene.map_or(0, |scene| scene.value()), "scene")?;
            for node in scene.nodes.iter().map(|node| node.value()) {
                item(nodes, node, "node")?;
                listed[node] = true;
            }
        }
        // For each node, its place in the model and whether it or an ancestor is in the scene.
        let mut placed: Vec<Option<(DMat4, bool)>> = vec![None; nodes.len()];
        let mut instances = Vec::new();
        for start in 0..nodes.len() {
            let ancestors = std::iter::successors(Some(start), |&node| nodes[node].parent);
            let unplaced: Vec<_> = ancestors.take_while(|&node| placed[node].is_none()).take(nodes.len() + 1).collect();
            if unplaced.len() > nodes.len() {
                return Err(Error::invalid(format!("node {} is its own ancestor", unplaced[nodes.len()])));
            }
            for &node in unplaced.iter().rev() {
                let (above, shown) =
                    nodes[node].parent.and_then(|parent| placed[parent]).unwrap_or((DMat4::IDENTITY, false));
                placed[node] = Some((above * matrix(nodes[node].transform), shown || listed[node]));
            }
            let (Some((transform, true)), Some(mesh)) = (placed[start], nodes[start].mesh) else { continue };
            if !transform.as_mat4().is_finite() {
                return Err(Error::invalid(format!("the transform of node {start} is not finite")));
            }
            if instances.len() + meshes[mesh].primitives.len() > MAX_INSTANCES {
                return Err(Error::unsupported(format!("its scene has over {MAX_INSTANCES} draws")));
            }
            let transform = transform.as_mat4().to_cols_array_2d();
            let drawn = meshes[mesh].primitives.iter().filter(|primitive| !primitive.mesh.is_null());
            instances.extend(drawn.map(|primitive| Instance {
                node: start,
                mesh: primitive.mesh,
                material: primitive.material,
                transform,
                bounds: Bounds::default(),
            }));
        }
        Ok(instances)
    }
}
