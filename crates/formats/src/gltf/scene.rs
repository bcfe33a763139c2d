//! Nodes, and what they place besides meshes.

use glam::{Mat4, Quat, Vec3, Vec4};
use gltf_json as json;
use resident_core::error::{Error, Result};
use serde_json::Value;

use super::Document;
use super::accessor::{Accessor, Fetched, Slice};
use super::document::item;
use super::values::{extras, index, items, name, number, numbers, plain, text};
use crate::assets::{Camera, Light, LightKind, ModelParts, Node, NodePose, Pose, Scene};

/// The translations, rotations and scales of `EXT_mesh_gpu_instancing`.
pub struct Copies([Option<Accessor>; 3]);

impl Copies {
    pub fn count(&self) -> usize {
        self.0.iter().flatten().map(|accessor| accessor.count as usize).min().unwrap_or(0)
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.0.iter().flatten().flat_map(Accessor::slices)
    }

    /// What [`build`](Self::build) needs besides its result.
    pub fn scratch_bytes(&self) -> u64 {
        self.0.iter().flatten().map(|accessor| 16 * u64::from(accessor.count)).sum()
    }

    pub fn build(&self, fetched: &Fetched) -> Result<Vec<[[f32; 4]; 4]>> {
        let read =
            |at: usize| self.0[at].as_ref().map_or(Ok(Vec::new()), |accessor| accessor.vectors(fetched, [0.0; 4]));
        let translations = read(0)?;
        let rotations = read(1)?;
        let scales = read(2)?;
        let copy = |index: usize| {
            let rotation = rotations
                .get(index)
                .and_then(|&it| Vec4::from(it).try_normalize())
                .map_or(Quat::IDENTITY, Quat::from_vec4);
            let [translation, scale] = [(&translations, Vec3::ZERO), (&scales, Vec3::ONE)]
                .map(|(all, usual)| all.get(index).map_or(usual, |it| Vec3::from_slice(it)));
            Mat4::from_scale_rotation_translation(scale, rotation, translation).to_cols_array_2d()
        };
        Ok((0..self.count()).map(copy).collect())
    }
}

impl Document {
    pub fn rest_pose(&self) -> Result<Pose> {
        let node = |json: &json::Node| {
            let (scale, rotation, translation) = match json.matrix.as_ref().map(Mat4::from_cols_array) {
                Some(matrix) => matrix.to_scale_rotation_translation(),
                None => (
                    json.scale.map_or(Vec3::ONE, Vec3::from),
                    Quat::from_array(json.rotation.unwrap_or_default().0),
                    json.translation.unwrap_or_default().into(),
                ),
            };
            let mesh = json.mesh.and_then(|mesh| self.root.meshes.get(mesh.value()));
            let targets = mesh.and_then(|mesh| mesh.primitives.first()?.targets.as_ref()).map_or(0, Vec::len);
            let stated =
                json.weights.as_ref().or(mesh.and_then(|mesh| mesh.weights.as_ref())).into_iter().flatten().copied();
            let weights = stated.chain(std::iter::repeat(0.0)).take(targets).collect();
            NodePose {
                parent: None,
                translation: translation.into(),
                rotation: rotation.into(),
                scale: scale.into(),
                weights,
                visible: plain(&json.extensions)["KHR_node_visibility"]["visible"] != false,
            }
        };
        let mut nodes: Vec<_> = self.root.nodes.iter().map(node).collect();
        for (parent, json) in self.root.nodes.iter().enumerate() {
            for child in json.children.iter().flatten().map(|child| child.value()) {
                item(&nodes, child, "node")?;
                if nodes[child].parent.replace(parent).is_some_and(|other| other != parent) {
                    return Err(Error::invalid(format!("node {child} has two parents")));
                }
            }
        }
        Ok(Pose { nodes })
    }

    /// What [`rest_pose`](Self::rest_pose) takes. A small file can give many nodes a mesh with many morph targets.
    pub fn pose_bytes(&self) -> u64 {
        let targets = |node: &json::Node| {
            Some(self.root.meshes.get(node.mesh?.value())?.primitives.first()?.targets.as_ref()?.len())
        };
        self.root.nodes.iter().map(|node| (size_of::<NodePose>() + 4 * targets(node).unwrap_or(0)) as u64).sum()
    }

    /// All of a model but its meshes, materials, copies and handles.
    pub fn model_parts(&self) -> Result<ModelParts> {
        let rest_pose = self.rest_pose()?;
        let extensions = plain(&self.root.extensions);
        let node = |(json, pose): (&json::Node, &NodePose)| Node {
            name: json.name.clone(),
            parent: pose.parent,
            transform: json
                .matrix
                .as_ref()
                .map_or_else(|| pose.transform(), |it| Mat4::from_cols_array(it).to_cols_array_2d()),
            mesh: json.mesh.map(|it| it.value()),
            morphed: Vec::new(),
            visible: pose.visible,
            copies: Vec::new(),
            skin: json.skin.map(|it| it.value()),
            camera: json.camera.map(|it| it.value()),
            light: index(&plain(&json.extensions)["KHR_lights_punctual"]["light"]),
            extras: extras(&json.extras),
        };
        let scene = |json: &json::Scene| Scene {
            name: json.name.clone(),
            nodes: json.nodes.iter().map(|node| node.value()).collect(),
            extras: extras(&json.extras),
        };
        Ok(ModelParts {
            nodes: self.root.nodes.iter().zip(&rest_pose.nodes).map(node).collect(),
            scenes: self.root.scenes.iter().map(scene).collect(),
            scene: (!self.root.scenes.is_empty()).then(|| self.root.scene.map_or(0, |scene| scene.value())),
            variants: items(&extensions["KHR_materials_variants"]["variants"])
                .iter()
                .map(|it| name(it).unwrap_or_default())
                .collect(),
            cameras: self.root.cameras.iter().map(camera).collect(),
            lights: items(&extensions["KHR_lights_punctual"]["lights"]).iter().map(light).collect(),
            rest_pose,
            image_count: self.image_count(),
            extras: extras(&self.root.extras),
            ..ModelParts::default()
        })
    }

    /// The nodes that draw their mesh several times.
    pub fn copies(&self) -> Result<Vec<(usize, Copies)>> {
        let mut all = Vec::new();
        for (node, json) in self.root.nodes.iter().enumerate().filter(|(_, json)| json.extensions.is_some()) {
            let attributes = &plain(&json.extensions)["EXT_mesh_gpu_instancing"]["attributes"];
            let accessor = |name: &str| index(&attributes[name]).map(|index| Accessor::new(self, index)).transpose();
            let copies = Copies([accessor("TRANSLATION")?, accessor("ROTATION")?, accessor("SCALE")?]);
            if copies.0.iter().flatten().any(|accessor| accessor.count as usize != copies.count()) {
                return Err(Error::invalid(format!("the instance attributes of node {node} differ in length")));
            }
            all.extend((copies.count() > 0).then_some((node, copies)));
        }
        Ok(all)
    }
}

fn camera(json: &json::Camera) -> Camera {
    let camera = Camera { name: json.name.clone(), extras: extras(&json.extras), ..Camera::default() };
    match (&json.perspective, &json.orthographic) {
        (Some(lens), _) => {
            Camera { fov_y: Some(lens.yfov), aspect: lens.aspect_ratio, near: lens.znear, far: lens.zfar, ..camera }
        }
        (None, Some(lens)) => Camera {
            height: Some(2.0 * lens.ymag),
            aspect: Some(lens.xmag / lens.ymag),
            near: lens.znear,
            far: Some(lens.zfar),
            ..camera
        },
        (None, None) => camera,
    }
}

fn light(json: &Value) -> Light {
    let angle = |name: &str, usual| number(&json["spot"][name], usual);
    Light {
        name: name(json),
        kind: match json["type"].as_str() {
            Some("directional") => LightKind::Directional,
            Some("spot") => {
                LightKind::Spot(angle("innerConeAngle", 0.0), angle("outerConeAngle", std::f32::consts::FRAC_PI_4))
            }
            _ => LightKind::Point,
        },
        color: numbers(&json["color"], [1.0; 3]),
        intensity: number(&json["intensity"], 1.0),
        range: json["range"].as_f64().map(|range| range as f32),
        extras: text(&json["extras"]),
    }
}
