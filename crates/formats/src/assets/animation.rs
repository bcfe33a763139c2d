//! Poses, the animations that change them, and the skeletons that turn them into joint matrices.

use std::sync::Arc;

use glam::{Mat4, Quat, Vec4};
use resident_core::error::{Error, Result};

use super::hierarchy::inherit;

/// Where every node of a model is, relative to its parent.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// In the order of [`Model::nodes`](struct.Model.html#method.nodes).
    pub nodes: Vec<NodePose>,
}

/// One node of a [`Pose`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodePose {
    /// The node above it.
    pub parent: Option<usize>,
    /// Applied last.
    pub translation: [f32; 3],
    /// A unit quaternion: x, y, z, w.
    pub rotation: [f32; 4],
    /// Applied first.
    pub scale: [f32; 3],
    /// One for each morph target of its mesh.
    pub weights: Vec<f32>,
    /// As [`Node::visible`](struct.Node.html#structfield.visible).
    pub visible: bool,
}

impl Default for NodePose {
    fn default() -> Self {
        Self {
            parent: None,
            translation: [0.0; 3],
            rotation: Quat::IDENTITY.into(),
            scale: [1.0; 3],
            weights: Vec::new(),
            visible: true,
        }
    }
}

impl NodePose {
    /// From the node's space to its parent's.
    pub fn transform(&self) -> [[f32; 4]; 4] {
        Mat4::from_scale_rotation_translation(self.scale.into(), unit(self.rotation.into()), self.translation.into())
            .to_cols_array_2d()
    }
}

fn unit(quaternion: Vec4) -> Quat {
    quaternion.try_normalize().map_or(Quat::IDENTITY, Quat::from_vec4)
}

impl Pose {
    /// From each node's space to the model's. There are none if the parents make no tree.
    pub fn transforms(&self) -> Vec<[[f32; 4]; 4]> {
        let place = |node: usize, above: Option<&Mat4>| {
            *above.unwrap_or(&Mat4::IDENTITY) * Mat4::from_cols_array_2d(&self.nodes[node].transform())
        };
        let places = inherit(self.nodes.len(), |node| self.nodes[node].parent, place).unwrap_or_default();
        places.iter().map(Mat4::to_cols_array_2d).collect()
    }

    /// For each node, whether it and all above it are visible. There are none if the parents make no tree.
    pub fn visibility(&self) -> Vec<bool> {
        let is_shown = |node: usize, above: Option<&bool>| self.nodes[node].visible && above != Some(&false);
        inherit(self.nodes.len(), |node| self.nodes[node].parent, is_shown).unwrap_or_default()
    }
}

/// The joints that bend a mesh: a glTF skin. It loads by a key like `fox.glb#skin/0`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Skeleton {
    /// Its name in the file.
    pub name: Option<String>,
    /// In the order that [`Attribute::Joints`](enum.Attribute.html#variant.Joints) counts them.
    pub joints: Vec<Joint>,
    /// As its model's.
    pub rest_pose: Arc<Pose>,
}

/// One joint of a [`Skeleton`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Joint {
    /// Its node's name in the file.
    pub name: Option<String>,
    /// An index into [`Pose::nodes`].
    pub node: usize,
    /// From the mesh's space to the joint's.
    pub inverse_bind: [[f32; 4]; 4],
}

impl Skeleton {
    /// For each joint, the matrix from the mesh's space to the model's. A joint that the pose lacks stays as it is bound.
    pub fn joint_matrices(&self, pose: &Pose) -> Vec<[[f32; 4]; 4]> {
        let transforms = pose.transforms();
        let matrix = |joint: &Joint| {
            Some(Mat4::from_cols_array_2d(transforms.get(joint.node)?) * Mat4::from_cols_array_2d(&joint.inverse_bind))
        };
        self.joints.iter().map(|joint| matrix(joint).unwrap_or(Mat4::IDENTITY).to_cols_array_2d()).collect()
    }
}

/// Movements of a model's nodes. It loads by a key like `fox.glb#animation/Walk`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Animation {
    /// Its name in the file.
    pub name: Option<String>,
    /// What it moves.
    pub channels: Vec<Channel>,
    /// What else it changes, such as a material or a light. That is for the host to apply.
    pub pointers: Vec<PointerChannel>,
}

impl Animation {
    /// The time of its last key, in seconds.
    pub fn duration(&self) -> f32 {
        let channels = self.channels.iter().chain(self.pointers.iter().map(|pointer| &pointer.keys));
        channels.filter_map(|channel| channel.times.last().copied()).fold(0.0, f32::max)
    }

    /// Sets what it moves to where that is at a time. Before its first key and after its last, a channel rests there.
    pub fn sample(&self, seconds: f32, pose: &mut Pose) {
        for channel in &self.channels {
            let Some(node) = pose.nodes.get_mut(channel.node) else { continue };
            let target: &mut [f32] = match channel.property {
                Property::Translation => &mut node.translation,
                Property::Rotation => &mut node.rotation,
                Property::Scale => &mut node.scale,
                Property::Weights => {
                    node.weights.resize(channel.width(), 0.0);
                    &mut node.weights
                }
                Property::Weight(target) => match node.weights.get_mut(usize::from(target)) {
                    Some(weight) => std::slice::from_mut(weight),
                    None => continue,
                },
                Property::Visibility => {
                    let mut value = [0.0];
                    channel.sample(seconds, &mut value);
                    node.visible = value != [0.0];
                    continue;
                }
            };
            channel.sample(seconds, target);
        }
    }
}

/// What a [`Channel`] changes of a [`NodePose`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are the pose's fields")]
pub enum Property {
    Translation,
    Rotation,
    Scale,
    Weights,
    /// One of the weights.
    Weight(u16),
    /// Any value but 0 is visible.
    Visibility,
}

/// What lies between two keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The earlier key.
    Step,
    /// A line, or for rotations the shorter arc.
    Linear,
    /// A Hermite spline. Each key has a tangent in, a value, and a tangent out.
    Cubic,
}

/// The keys of one property of one node.
#[derive(Clone, Debug)]
pub struct Channel {
    node: usize,
    property: Property,
    interpolation: Interpolation,
    times: Vec<f32>,
    values: Vec<f32>,
}

impl Channel {
    /// `values` are the numbers of each key in turn.
    ///
    /// # Errors
    /// If there are no times, they are not in order, or the values do not go with them.
    pub fn new(
        node: usize,
        property: Property,
        interpolation: Interpolation,
        times: Vec<f32>,
        values: Vec<f32>,
    ) -> Result<Self> {
        if times.is_empty() || !times.is_sorted() || !times.iter().chain(&values).all(|number| number.is_finite()) {
            return Err(Error::invalid(format!("the keys of node {node} are missing, out of order or not finite")));
        }
        let channel = Self { node, property, interpolation, times, values };
        let width = match property {
            Property::Translation | Property::Scale => 3,
            Property::Rotation => 4,
            Property::Weight(_) | Property::Visibility => 1,
            Property::Weights => channel.width(),
        };
        match (channel.values.len(), channel.times.len()) {
            (numbers, keys) if numbers == keys * channel.values_in_a_key() * width => Ok(channel),
            (numbers, keys) => {
                Err(Error::invalid(format!("a channel of node {node} has {numbers} numbers for {keys} keys")))
            }
        }
    }

    /// An index into [`Pose::nodes`].
    pub fn node(&self) -> usize {
        self.node
    }

    /// What it changes.
    pub fn property(&self) -> Property {
        self.property
    }

    /// What lies between its keys.
    pub fn interpolation(&self) -> Interpolation {
        self.interpolation
    }

    /// The time of each key, in seconds.
    pub fn times(&self) -> &[f32] {
        &self.times
    }

    /// The numbers of each key in turn.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    fn values_in_a_key(&self) -> usize {
        if self.interpolation == Interpolation::Cubic { 3 } else { 1 }
    }

    fn width(&self) -> usize {
        self.values.len() / self.times.len() / self.values_in_a_key()
    }

    fn sample(&self, seconds: f32, target: &mut [f32]) {
        let width = self.width();
        let parts = self.values_in_a_key();
        let part = |key: usize, part: usize| &self.values[(key * parts + part) * width..][..width];
        let value = |key| part(key, parts / 2);
        let next = self.times.partition_point(|&time| time <= seconds);
        let key = next.saturating_sub(1);
        if next == 0 || next == self.times.len() || self.interpolation == Interpolation::Step {
            target.copy_from_slice(value(key));
        } else {
            let span = self.times[next] - self.times[key];
            let t = (seconds - self.times[key]) / span;
            let from = value(key);
            let to = value(next);
            if self.interpolation == Interpolation::Cubic {
                let blend = t * t * (3.0 - 2.0 * t);
                let leave = span * t * (1.0 - t) * (1.0 - t);
                let arrive = span * t * t * (t - 1.0);
                for (at, number) in target.iter_mut().enumerate() {
                    *number =
                        from[at] + (to[at] - from[at]) * blend + part(key, 2)[at] * leave + part(next, 0)[at] * arrive;
                }
            } else if self.property == Property::Rotation {
                unit(Vec4::from_slice(from)).slerp(unit(Vec4::from_slice(to)), t).write_to_slice(target);
            } else {
                for (at, number) in target.iter_mut().enumerate() {
                    *number = from[at] + (to[at] - from[at]) * t;
                }
            }
        }
        if self.property == Property::Rotation {
            unit(Vec4::from_slice(target)).write_to_slice(target);
        }
    }
}

/// The keys of a property that is not in a [`Pose`] (`KHR_animation_pointer`).
#[derive(Clone, Debug)]
pub struct PointerChannel {
    pointer: String,
    /// As those of weights, which may be any number.
    keys: Channel,
}

impl PointerChannel {
    /// `values` are the numbers of each key in turn.
    ///
    /// # Errors
    /// If there are no times, they are not in order, or the values do not go with them.
    pub fn new(pointer: String, interpolation: Interpolation, times: Vec<f32>, values: Vec<f32>) -> Result<Self> {
        match Channel::new(0, Property::Weights, interpolation, times, values) {
            Ok(keys) => Ok(Self { pointer, keys }),
            Err(_) => Err(Error::invalid(format!("the keys of {pointer} are missing, out of order or not finite"))),
        }
    }

    /// What it changes in the file's JSON, such as `/materials/0/emissiveFactor`.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// The numbers of that property at a time.
    pub fn sample(&self, seconds: f32) -> Vec<f32> {
        let mut value = vec![0.0; self.keys.width()];
        self.keys.sample(seconds, &mut value);
        value
    }
}
