//! The parts of a model. Each is loaded from a plan that its model has made, or on its own by a label.

use std::marker::PhantomData;
use std::sync::Arc;

use resident_core::budget::Domain;
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use resident_formats::assets::{
    Animation, Material, Mesh, MeshData, MeshSettings, ModelSettings, Pose, Residence, Skeleton,
};
use resident_formats::gltf::{AnimationPlan, Options, Part, PrimitivePlan, SkinPlan, Weights};

use super::{Buffers, Gltf};
use crate::jobs::{AssetType, File, LoadContext, Loader};

/// Fails with what the model has found.
pub(super) struct Broken<A>(Error, PhantomData<fn() -> A>);

impl<A> Broken<A> {
    pub fn new(error: Error) -> Self {
        Self(error, PhantomData)
    }
}

impl<A: AssetType> Loader for Broken<A> {
    type Asset = A;

    async fn load(&self, _: &LoadContext, _: &A::Settings) -> Result<A::Loaded> {
        Err(self.0.clone())
    }
}

pub(super) struct Planned<P>(pub Result<P>, pub Buffers);

impl Loader for Planned<PrimitivePlan> {
    type Asset = Mesh;

    async fn load(&self, context: &LoadContext, settings: &MeshSettings) -> Result<MeshData> {
        let plan = self.0.as_ref().map_err(Clone::clone)?;
        let layout = context.vertex_layout();
        let ready = plan.ready_counts().filter(|_| settings.wanted_residence() == Residence::Device);
        let scratch = ready.map_or(plan.scratch_bytes(), |counts| plan.bytes_to_pack(counts, layout));
        context.reserve(Domain::Scratch, Bytes::new(scratch)).await?;
        let fetched = self.1.fetch(context, plan.slices().cloned().collect()).await?;
        ready.map_or_else(|| plan.build(&fetched), |counts| plan.pack(&fetched, counts, layout))
    }
}

impl Loader for Planned<(SkinPlan, Arc<Pose>)> {
    type Asset = Skeleton;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<Skeleton> {
        let (plan, pose) = self.0.as_ref().map_err(Clone::clone)?;
        context.reserve(Domain::Decoded, Bytes::new(plan.bytes())).await?;
        plan.build(&self.1.fetch(context, plan.slices().cloned().collect()).await?, pose.clone())
    }
}

impl Loader for Planned<AnimationPlan> {
    type Asset = Animation;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<Animation> {
        let plan = self.0.as_ref().map_err(Clone::clone)?;
        context.reserve(Domain::Decoded, Bytes::new(plan.bytes())).await?;
        plan.build(&self.1.fetch(context, plan.slices().cloned().collect()).await?)
    }
}

pub(super) fn options<'a>(context: &'a LoadContext, settings: &'a MeshSettings) -> Options<'a> {
    let residence = settings.wanted_residence();
    Options {
        layout: settings.layout.as_deref().unwrap_or(context.vertex_layout()),
        drawn: residence != Residence::Host,
        kept: residence != Residence::Device,
        unnamed: false,
    }
}

pub(super) fn wrong_part(example: &str) -> Error {
    Error::invalid(format!("that part is of another type. This one has labels like {example}"))
}

pub(in crate::loaders) async fn image(context: &LoadContext) -> Result<File> {
    let mut gltf = Gltf::open(context).await?;
    let Part::Image(index) = gltf.part("image")? else { return Err(wrong_part("#image/0")) };
    gltf.image(index).1
}

pub(in crate::loaders) struct MeshLoader;

impl Loader for MeshLoader {
    type Asset = Mesh;

    async fn load(&self, context: &LoadContext, settings: &MeshSettings) -> Result<MeshData> {
        let gltf = Gltf::open(context).await?;
        let (mesh, primitive) = match gltf.part("mesh")? {
            Part::Primitive(mesh, primitive) => (mesh, primitive),
            Part::Mesh(mesh) => match gltf.document.primitive_count(mesh) {
                1 => (mesh, 0),
                count => {
                    let advice = format!("Load it as a Model, or name one, as in #mesh/{mesh}/0");
                    return Err(Error::invalid(format!("that mesh has {count} primitives. {advice}")));
                }
            },
            _ => return Err(wrong_part("#mesh/0")),
        };
        let options = options(context, settings);
        match gltf.document.plan(mesh, primitive, &Weights::of_mesh(&gltf.document, mesh, options), options).transpose()
        {
            Some(plan) => Planned(plan, gltf.buffers).load(context, settings).await,
            None => Ok(MeshData::new([], [])),
        }
    }
}

pub(in crate::loaders) struct MaterialLoader;

impl Loader for MaterialLoader {
    type Asset = Material;

    async fn load(&self, context: &LoadContext, settings: &ModelSettings) -> Result<Material> {
        let mut gltf = Gltf::open(context).await?;
        let Part::Material(index) = gltf.part("material")? else { return Err(wrong_part("#material/0")) };
        Ok(gltf.material(index, Some(settings)))
    }
}

pub(in crate::loaders) struct SkeletonLoader;

impl Loader for SkeletonLoader {
    type Asset = Skeleton;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<Skeleton> {
        let gltf = Gltf::open(context).await?;
        let (Part::Skin(index), pose_bytes) = (gltf.part("skin")?, gltf.document.pose_bytes()) else {
            return Err(wrong_part("#skin/0"));
        };
        context.reserve(Domain::Decoded, Bytes::new(pose_bytes)).await?;
        let plan = gltf.document.skins().nth(index).expect("it was found");
        let pose = Arc::new(gltf.document.rest_pose()?);
        Planned(plan.map(|plan| (plan, pose)), gltf.buffers).load(context, &()).await
    }
}

pub(in crate::loaders) struct AnimationLoader;

impl Loader for AnimationLoader {
    type Asset = Animation;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<Animation> {
        let gltf = Gltf::open(context).await?;
        let Part::Animation(index) = gltf.part("animation")? else { return Err(wrong_part("#animation/0")) };
        let plan = gltf.document.animations().nth(index).expect("it was found");
        Planned(plan, gltf.buffers).load(context, &()).await
    }
}
