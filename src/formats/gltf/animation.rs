//! How to build skins and animations from the file's buffers, without the JSON.

use std::sync::Arc;

use glam::Mat4;
use gltf_json::animation as json;
use gltf_json::validation::Checked::Valid;

use super::Document;
use super::accessor::{Accessor, Fetched, Slice};
use super::document::item;
use crate::assets::{Animation, Channel, Interpolation, Joint, Pose, Property, Skeleton};
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct SkinPlan {
    name: Option<String>,
    joints: Vec<Joint>,
    inverse_binds: Option<Accessor>,
}

#[derive(Clone)]
pub(crate) struct AnimationPlan {
    name: Option<String>,
    /// Each with its node, and its times and values.
    channels: Vec<(usize, Property, Interpolation, [Accessor; 2])>,
}

impl Document {
    pub fn skins(&self) -> impl Iterator<Item = Result<SkinPlan>> {
        self.root.skins.iter().map(|skin| {
            let inverse_binds = skin.inverse_bind_matrices.map(|index| self.accessor(index.value())).transpose()?;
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
        self.root.animations.iter().map(|animation| {
            let mut channels = Vec::new();
            for channel in &animation.channels {
                let (node, sampler) =
                    (channel.target.node.value(), item(&animation.samplers, channel.sampler.value(), "sampler")?);
                item(&self.root.nodes, node, "node")?;
                let property = match channel.target.path {
                    Valid(json::Property::Translation) => Property::Translation,
                    Valid(json::Property::Rotation) => Property::Rotation,
                    Valid(json::Property::Scale) => Property::Scale,
                    Valid(json::Property::MorphTargetWeights) => Property::Weights,
                    _ => continue,
                };
                let interpolation = match sampler.interpolation {
                    Valid(json::Interpolation::Step) => Interpolation::Step,
                    Valid(json::Interpolation::Linear) => Interpolation::Linear,
                    Valid(json::Interpolation::CubicSpline) => Interpolation::Cubic,
                    _ => return Err(Error::invalid("it has an unknown interpolation")),
                };
                channels.push((
                    node,
                    property,
                    interpolation,
                    [self.accessor(sampler.input.value())?, self.accessor(sampler.output.value())?],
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
        let (mut joints, matrices) =
            (self.joints.clone(), self.inverse_binds.as_ref().map(|it| it.floats(fetched)).transpose()?);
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
        let channels = self.channels.iter().map(|(node, property, interpolation, [times, values])| {
            Channel::new(*node, *property, *interpolation, times.floats(fetched)?, values.floats(fetched)?)
        });
        Ok(Animation { name: self.name.clone(), channels: channels.collect::<Result<_>>()? })
    }
}
