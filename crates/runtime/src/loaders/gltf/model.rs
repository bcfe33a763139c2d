//! A whole model, or one scene, node or mesh of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resident_core::budget::Domain;
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{Handle, Key};
use resident_core::units::Bytes;
use resident_formats::assets::{
    Instance, Material, Mesh, MeshSettings, Model, ModelParts, ModelSettings, Node, NodePose, Residence, Scene,
};
use resident_formats::gltf::{Part, PrimitivePlan, Weights, ignored_features};

use super::Gltf;
use super::parts::{Planned, options, wrong_part};
use crate::jobs::{Dependency, LoadContext, Loader, merged};

pub(in crate::loaders) struct ModelLoader;

impl Loader for ModelLoader {
    type Asset = Model;

    async fn load(&self, context: &LoadContext, settings: &ModelSettings) -> Result<Model> {
        #[cfg_attr(not(feature = "cache"), expect(unused_variables))]
        let (mut gltf, text) = Gltf::open_with_text(context).await?;
        context.reserve(Domain::Decoded, Bytes::new(gltf.document.pose_bytes())).await?;
        resident_formats::slices::pause().await;
        let mut parts = gltf.document.model_parts()?;
        parts.meshes = gltf.document.meshes(&mut |message| context.warn(message));
        if let Some(warning) = ignored_features(&gltf.document) {
            context.warn(warning);
        }
        gltf.read_copies(&mut parts).await?;
        if context.label().is_some() {
            show_only(&mut parts, gltf.part("scene")?)?;
        }
        apply_variant(&mut parts, settings)?;
        context.limits().check_count(parts.draw_count(), "draws")?;
        let bytes = size_of_val(&parts.nodes[..]) as u64 + size_of::<Instance>() as u64 * parts.draw_count() as u64;
        context.reserve(Domain::Decoded, Bytes::new(bytes)).await?;

        let meshes = if context.label().is_some() { shown_meshes(&parts) } else { (0..parts.meshes.len()).collect() };
        let primitives = || meshes.iter().flat_map(|&mesh| &parts.meshes[mesh].primitives);
        let used: HashSet<_> =
            primitives().flat_map(|it| it.variants.iter().map(|&(_, other)| other).chain([it.material])).collect();
        let in_file = gltf.document.material_count();
        parts.materials.clear();
        for index in 0..in_file {
            resident_formats::slices::pause().await;
            let is_used = context.label().is_none() || used.contains(&index);
            parts.materials.push(gltf.material(index, Some(settings).filter(|_| is_used)));
        }
        if parts.meshes.iter().flat_map(|mesh| &mesh.primitives).any(|primitive| primitive.material == in_file) {
            parts.materials.push(Material::default());
        }
        #[cfg(feature = "cache")]
        let with_levels = Box::pin(super::levels::find(&gltf, &text, settings.for_meshes())).await;
        #[cfg(not(feature = "cache"))]
        let with_levels = None;
        with_levels.as_ref().unwrap_or(&gltf).request_meshes(&mut parts, &meshes, settings).await;
        gltf.request_animations(&mut parts);
        Model::new(parts, context.limits())
    }
}

/// Makes the model's scene the one that a label names, or adds one for that.
fn show_only(parts: &mut ModelParts, part: Part) -> Result<()> {
    let node = match part {
        Part::Scene(scene) => {
            parts.scene = Some(scene);
            return Ok(());
        }
        Part::Node(node) => {
            // It is asked for by itself, whatever hides it in its scene.
            let line = std::iter::successors(Some(node), |&node| parts.nodes[node].parent).take(parts.nodes.len());
            for node in line.collect::<Vec<_>>() {
                parts.nodes[node].visible = true;
                parts.rest_pose.nodes[node].visible = true;
            }
            node
        }
        Part::Mesh(mesh) => {
            let mut node = Node::default();
            node.mesh = Some(mesh);
            parts.nodes.push(node);
            parts.rest_pose.nodes.push(NodePose::default());
            parts.nodes.len() - 1
        }
        _ => return Err(wrong_part("#scene/0, #node/0 and #mesh/0")),
    };
    parts.scene = Some(parts.scenes.len());
    let mut scene = Scene::default();
    scene.nodes.push(node);
    parts.scenes.push(scene);
    Ok(())
}

/// In order.
fn shown_meshes(parts: &ModelParts) -> Vec<usize> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for (index, node) in parts.nodes.iter().enumerate() {
        children.entry(node.parent).or_default().push(index);
    }
    let mut next = parts.scene.map(|scene| parts.scenes[scene].nodes.clone()).unwrap_or_default();
    let mut meshes = Vec::new();
    while let Some(node) = next.pop() {
        meshes.extend(parts.nodes.get(node).and_then(|node| node.mesh).filter(|&mesh| mesh < parts.meshes.len()));
        next.extend(children.remove(&Some(node)).unwrap_or_default());
    }
    meshes.sort_unstable();
    meshes.dedup();
    meshes
}

fn apply_variant(parts: &mut ModelParts, settings: &ModelSettings) -> Result<()> {
    let Some(wanted) = settings.wanted_variant() else { return Ok(()) };
    let missing = || {
        let names = resident_formats::names::listed(parts.variants.iter().map(String::as_str));
        Error::new(ErrorKind::NotFound, format!("it has no variant `{wanted}`. It has {names}"))
    };
    let variant = parts.variants.iter().position(|name| name == wanted).ok_or_else(missing)?;
    for primitive in parts.meshes.iter_mut().flat_map(|mesh| &mut mesh.primitives) {
        primitive.material = primitive.variants.iter().find(|it| it.0 == variant).map_or(primitive.material, |it| it.1);
    }
    Ok(())
}

#[doc(hidden)]
impl Gltf<'_> {
    async fn read_copies(&self, parts: &mut ModelParts) -> Result<()> {
        let context = self.context;
        let all = self.document.copies()?;
        let count = all.iter().map(|(_, copies)| copies.count()).fold(0, usize::saturating_add);
        context.limits().check_count(count, "draws")?;
        context
            .reserve(Domain::Scratch, Bytes::new(all.iter().map(|(_, it)| it.scratch_bytes()).max().unwrap_or(0)))
            .await?;
        context.reserve(Domain::Decoded, Bytes::new(64 * count as u64)).await?;
        let slices = all.iter().flat_map(|(_, copies)| copies.slices()).cloned().collect();
        let fetched = self.buffers.fetch(context, slices).await?;
        all.iter()
            .try_for_each(|(node, copies)| copies.build(&fetched).map(|copies| parts.nodes[*node].copies = copies))
    }

    fn settings_of(&self, mesh: usize, settings: &ModelSettings) -> MeshSettings {
        let mut own = settings.for_meshes().clone();
        if settings.keeps_deformed_meshes && own.residence == Residence::Device && self.document.is_deformed(mesh) {
            own.residence = Residence::Both;
        }
        own
    }

    async fn request_meshes(&self, parts: &mut ModelParts, meshes: &[usize], settings: &ModelSettings) {
        let mut known = HashMap::new();
        let mut request = |label: String, [mesh, primitive]: [usize; 2], weights: &Weights, settings: &MeshSettings| {
            let geometry = format!("{} {weights:?} {settings:?}", self.document.geometry(mesh, primitive));
            *known.entry(geometry).or_insert_with(|| self.request_mesh(&label, [mesh, primitive], weights, settings))
        };
        for &mesh in meshes {
            resident_formats::slices::pause().await;
            let settings = self.settings_of(mesh, settings);
            let weights = Weights::of_mesh(&self.document, mesh, options(self.context, &settings));
            for (index, primitive) in parts.meshes[mesh].primitives.iter_mut().enumerate() {
                primitive.mesh = request(format!("mesh/{mesh}/{index}"), [mesh, index], &weights, &settings);
            }
        }
        for (number, node) in parts.nodes.iter_mut().enumerate() {
            let Some(mesh) = node.mesh.filter(|mesh| meshes.binary_search(mesh).is_ok()) else { continue };
            let settings = self.settings_of(mesh, settings);
            let Some(weights) = Weights::of_node(&self.document, number, options(self.context, &settings)) else {
                continue;
            };
            resident_formats::slices::pause().await;
            let morphed =
                |index| request(format!("node/{number}/primitive/{index}"), [mesh, index], &weights, &settings);
            node.morphed = (0..parts.meshes[mesh].primitives.len()).map(morphed).collect();
        }
    }

    fn request_mesh(
        &self,
        label: &str,
        [mesh, primitive]: [usize; 2],
        weights: &Weights,
        settings: &MeshSettings,
    ) -> Handle<Mesh> {
        let options = options(self.context, settings);
        let Some(plan) = self.document.plan(mesh, primitive, weights, options).transpose() else {
            return Handle::null();
        };
        let key = self.context.key().part(label);
        // Levels of detail are of the shape before it is morphed.
        let levels = self.document.levels(mesh, primitive, options).into_iter().filter(|_| weights.is_empty());
        let whole = self.planned(&key, plan).settings(settings.clone()).awaited();
        self.context.depend(levels.fold(whole, |mesh, (error, plan)| {
            let mut level = self.planned(&key, Ok(plan));
            level.changed = Some(error.changed).filter(|it| (0.0..=2.0).contains(it));
            mesh.coarser(level, error.distance)
        }))
    }

    fn planned(&self, key: &Key, plan: Result<PrimitivePlan>) -> Dependency<Mesh> {
        let mut dependency = Dependency::<Mesh>::new(key);
        // A size that is absurd is left for the loader to refuse, before the GPU is asked for it.
        let sane =
            plan.as_ref().ok().filter(|plan| Bytes::new(plan.scratch_bytes()) <= self.context.limits().decoded_bytes);
        if let Some(((vertices, indices), topology)) = sane.and_then(|plan| Some((plan.counts()?, plan.topology()))) {
            dependency = dependency.size(vertices, indices, topology);
        }
        dependency.read_bytes =
            sane.map(|plan| merged(plan.slices().map(|it| it.bytes.clone())).iter().map(|it| it.end - it.start).sum());
        dependency.loader(Planned(plan, self.buffers.clone()))
    }

    fn request_animations(&self, parts: &mut ModelParts) {
        let context = self.context;
        let mut pose = None;
        for (index, plan) in self.document.skins().enumerate() {
            let pose = pose.get_or_insert_with(|| Arc::new(parts.rest_pose.clone())).clone();
            let loader = Planned(plan.map(|plan| (plan, pose)), self.buffers.clone());
            parts.skins.push(
                context.depend(Dependency::new(context.key().part(&format!("skin/{index}"))).awaited().loader(loader)),
            );
        }
        for (index, plan) in self.document.animations().enumerate() {
            let dependency = Dependency::new(context.key().part(&format!("animation/{index}"))).awaited();
            parts.animations.push(context.depend(dependency.loader(Planned(plan, self.buffers.clone()))));
        }
    }
}
