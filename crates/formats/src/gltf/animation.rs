//! How to build skins and animations from the file's buffers, without the JSON.

use std::sync::Arc;

use glam::Mat4;
use gltf_json::animation as json;
use gltf_json::validation::Checked::Valid;
use resident_core::error::{Error, Result};

use super::Document;
use super::accessor::{Accessor, Fetched, Slice};
use super::document::item;
use crate::assets::{Animation, Channel, Interpolation, Joint, PointerChannel, Pose, Property, Skeleton};

#[derive(Clone)]
pub struct SkinPlan {
    name: Option<String>,
    joints: Vec<Joint>,
    inverse_binds: Option<Accessor>,
}

#[derive(Clone)]
pub struct AnimationPlan {
    name: Option<String>,
    /// Each with its times and values.
    channels: Vec<(Target, Interpolation, [Accessor; 2])>,
}

#[derive(Clone)]
enum Target {
    Node(usize, Property),
    /// Anything that is not in a pose.
    Pointer(String),
}

impl Target {
    fn of_pointer(pointer: &str) -> Self {
        let of_node = || {
            let (node, rest) = pointer.strip_prefix("/nodes/")?.split_once('/')?;
            let property = match rest {
                "translation" => Property::Translation,
                "rotation" => Property::Rotation,
                "scale" => Property::Scale,
                "weights" => Property::Weights,
                "extensions/KHR_node_visibility/visible" => Property::Visibility,
                _ => Property::Weight(rest.strip_prefix("weights/")?.parse().ok()?),
            };
            Some(Self::Node(node.parse().ok()?, property))
        };
        of_node().unwrap_or_else(|| Self::Pointer(pointer.into()))
    }
}

impl Document {
    pub fn skins(&self) -> impl Iterator<Item = Result<SkinPlan>> {
        self.root.skins.iter().map(|skin| {
            let inverse_binds =
                skin.inverse_bind_matrices.map(|index| Accessor::new(self, index.value())).transpose()?;
            if inverse_binds.as_ref().is_some_and(|it| it.width != 16 || (it.count as usize) < skin.joints.len()) {
                return Err(Error::invalid(format!(
                    "it does not have a matrix for each of its {} joints",
                    skin.joints.len()
                )));
            }
            let joint = |node: usize| {
                let name = item(&self.root.nodes, node, "node")?.name.clone();
                Ok(Joint { name, node, inverse_bind: Mat4::IDENTITY.to_cols_array_2d() })
            };
            let joints = skin.joints.iter().map(|node| joint(node.value())).collect::<Result<_>>()?;
            Ok(SkinPlan { name: skin.name.clone(), joints, inverse_binds })
        })
    }

    pub fn animations(&self) -> impl Iterator<Item = Result<AnimationPlan>> {
        self.root.animations.iter().enumerate().map(|(number, animation)| {
            let mut channels = Vec::new();
            for (index, channel) in animation.channels.iter().enumerate() {
                let sampler = item(&animation.samplers, channel.sampler.value(), "sampler")?;
                let of_node = |property| Target::Node(channel.target.node.value(), property);
                let target = match (self.pointers.get(&(number, index)), channel.target.path) {
                    (Some(pointer), _) => Target::of_pointer(pointer),
                    (_, Valid(json::Property::Translation)) => of_node(Property::Translation),
                    (_, Valid(json::Property::Rotation)) => of_node(Property::Rotation),
                    (_, Valid(json::Property::Scale)) => of_node(Property::Scale),
                    (_, Valid(json::Property::MorphTargetWeights)) => of_node(Property::Weights),
                    _ => continue,
                };
                if let Target::Node(node, _) = target {
                    item(&self.root.nodes, node, "node")?;
                }
                let interpolation = match sampler.interpolation {
                    Valid(json::Interpolation::Step) => Interpolation::Step,
                    Valid(json::Interpolation::Linear) => Interpolation::Linear,
                    Valid(json::Interpolation::CubicSpline) => Interpolation::Cubic,
                    _ => return Err(Error::invalid("it has an unknown interpolation")),
                };
                channels.push((
                    target,
                    interpolation,
                    [Accessor::new(self, sampler.input.value())?, Accessor::new(self, sampler.output.value())?],
                ));
            }
            Ok(AnimationPlan { name: animation.name.clone(), channels })
        })
    }
}

impl SkinPlan {
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.inverse_binds.iter().flat_map(Accessor::slices)
    }

    /// What [`build`](Self::build) takes, without the pose.
    pub fn bytes(&self) -> u64 {
        size_of_val(&self.joints[..]) as u64 + self.inverse_binds.as_ref().map_or(0, Accessor::float_bytes)
    }

    pub fn build(&self, fetched: &Fetched, rest_pose: Arc<Pose>) -> Result<Skeleton> {
        let mut joints = self.joints.clone();
        let matrices = self.inverse_binds.as_ref().map(|it| it.floats(fetched)).transpose()?;
        for (joint, matrix) in joints.iter_mut().zip(matrices.unwrap_or_default().as_chunks().0) {
            joint.inverse_bind = Mat4::from_cols_array(matrix).to_cols_array_2d();
        }
        Ok(Skeleton { name: self.name.clone(), joints, rest_pose })
    }
}

impl AnimationPlan {
    fn accessors(&self) -> impl Iterator<Item = &Accessor> {
        self.channels.iter().flat_map(|(.., accessors)| accessors)
    }

    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.accessors().flat_map(Accessor::slices)
    }

    /// What [`build`](Self::build) takes.
    pub fn bytes(&self) -> u64 {
        self.accessors().map(Accessor::float_bytes).fold(0, u64::saturating_add)
    }

    pub fn build(&self, fetched: &Fetched) -> Result<Animation> {
        let mut animation = Animation { name: self.name.clone(), ..Animation::default() };
        for (target, interpolation, [times, values]) in &self.channels {
            let times = times.floats(fetched)?;
            let values = values.floats(fetched)?;
            match target {
                Target::Node(node, property) => {
                    animation.channels.push(Channel::new(*node, *property, *interpolation, times, values)?);
                }
                Target::Pointer(pointer) => {
                    animation.pointers.push(PointerChannel::new(pointer.clone(), *interpolation, times, values)?);
                }
            }
        }
        Ok(animation)
    }
}
