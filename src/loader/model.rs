//! Opens a glTF file. Only its JSON is read here: each mesh and image is an entry that reads its own ranges.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::mesh::Build;
use super::region::Region;
use super::{Context, Fetch, MeshSupply, Opened, Request};
use crate::assets::{
    Material, Mesh, MeshData, MeshSettings, Model, ModelMesh, ModelSettings, Primitive, Residence, VertexLayout,
};
use crate::budget::{Grant, Needs};
use crate::error::{Error, Result};
use crate::formats::gltf::{Container, Document, Location, PrimitivePlan, Slice};
use crate::identity::Handle;
use crate::platform::BoxFuture;
use crate::residency::Progress;
use crate::units::Bytes;

/// Two ranges of a buffer that are closer than this are read as one.
const READ_GAP: u64 = 4 << 10;

type Buffers = Arc<[Result<Region>]>;

pub(super) async fn open(context: Context, settings: ModelSettings) -> Result<Opened> {
    let environment = &*context.environment;
    let file = Region::of_key(&context.key)?;
    let head = file.head(environment).await?;
    let Container { json, binary } = Container::parse(head.bytes(), head.len)?;
    let cached_head = environment.memory.cached();
    cached_head.put(&head.held);
    drop(head);

    let len = Bytes::new(json.end - json.start);
    let scratch = Bytes::new(Document::scratch_bytes(len.get()));
    let grant = environment.memory.admit(Needs { encoded: len, decoded: len, scratch }).await?;
    let text =
        cached_head.get().and_then(|head| Some(head.blob.bytes.get(json.start as usize..json.end as usize)?.to_vec()));
    let document = Document::parse(&match text {
        Some(text) => text,
        None => file.read(environment, json).await?,
    })?;

    let mut inline = Vec::new();
    let [buffers, images] = document.locate(&mut inline);
    inline.shrink_to_fit();
    let inline = Region::memory(grant.keep_decoded(inline).blob);
    let region = |location: &Result<Location>, buffers: &[Result<Region>]| match location.clone()? {
        Location::File(path) => Ok(Region::file(context.key.sibling(&path))),
        Location::Inline(range) => inline.part(range),
        Location::Binary => {
            file.part(binary.clone().ok_or_else(|| Error::invalid("a buffer has no URI and no GLB chunk"))?)
        }
        Location::Buffer(slice) => buffers[slice.buffer].clone()?.part(slice.bytes),
    };
    let buffers: Buffers = buffers.iter().map(|location| region(location, &[])).collect();

    let nodes = document.nodes()?;
    let mut broken = 0;
    let mut materials = document.materials(&mut |image, role| {
        let Some(settings) = settings.texture(role) else { return Handle::null().with_role(role) };
        let (key, region) = match image.map(|index| (index, &images[index])) {
            Ok((_, location @ Ok(Location::File(path)))) => (context.key.sibling(path), region(location, &buffers)),
            Ok((index, location)) => (context.key.part(&format!("image/{index}")), region(location, &buffers)),
            Err(error) => {
                broken += 1;
                (context.key.part(&format!("broken-texture/{broken}")), Err(error))
            }
        };
        context.depend(Request::texture_in(region, key, settings), false)
    });
    let meshes = request_meshes(&context, &settings.meshes, &document, &buffers, &mut materials);
    let instances = document.instances(&nodes, &meshes)?;
    Ok(Opened::Model(Model { nodes, meshes, materials, instances, image_count: document.image_count(), bounds: None }))
}

fn request_meshes(
    context: &Context,
    settings: &MeshSettings,
    document: &Document,
    buffers: &Buffers,
    materials: &mut Vec<Material>,
) -> Vec<ModelMesh> {
    let (in_file, residence, layout) = (materials.len(), settings.residence, &context.environment.layout);
    let layout = Arc::new(if residence == Residence::Host { layout.without_generation() } else { layout.clone() });
    let mut meshes = Vec::new();
    let mut known = HashMap::new();
    for (mesh_index, (name, json_primitives)) in document.meshes().enumerate() {
        let mut primitives = Vec::new();
        for (index, json) in json_primitives.enumerate() {
            let label = format!("mesh/{mesh_index}/{index}");
            let material = json.material().filter(|&material| material < in_file).unwrap_or(in_file);
            if let Some(missing) = json.material().filter(|&named| named != material) {
                context.parent.warn(format!("{label} names material {missing} of {in_file}, and gets the default"));
            }
            if material == materials.len() {
                materials.push(Material::default());
            }
            let normal = &materials[material].normal;
            let (normal_uvs, topology) = ((!normal.texture.is_null()).then_some(normal.uv_set), json.topology());
            let mesh = *known.entry((json.geometry(), normal_uvs)).or_insert_with(|| {
                let Some(plan) = document.plan(&json, &layout, normal_uvs).transpose() else {
                    return Handle::null();
                };
                let builder =
                    plan.map(|plan| PrimitiveBuilder { plan, buffers: buffers.clone(), layout: layout.clone() });
                let open = move |context| open_mesh(context, builder.clone(), topology, residence);
                context.depend(Request::new::<Mesh>(context.key.part(&label), settings.clone(), open), true)
            });
            primitives.push(Primitive { mesh, material, topology });
        }
        meshes.push(ModelMesh { name, primitives });
    }
    meshes
}

async fn open_mesh(
    context: Context,
    builder: Result<PrimitiveBuilder>,
    topology: wgpu::PrimitiveTopology,
    residence: Residence,
) -> Result<Opened> {
    let builder = builder?;
    let counts = builder.plan.counts(&builder.layout);
    let supply = MeshSupply::open(&context.environment, Box::new(builder), topology, counts, residence).await?;
    Ok(Opened::Mesh(Arc::new(supply)))
}

#[derive(Clone)]
struct PrimitiveBuilder {
    plan: PrimitivePlan,
    buffers: Buffers,
    layout: Arc<VertexLayout>,
}

impl PrimitiveBuilder {
    fn reads(&self) -> Vec<Slice> {
        let mut slices: Vec<Slice> = self.plan.slices().cloned().collect();
        slices.sort_unstable_by_key(|slice| (slice.buffer, slice.bytes.start));
        slices.dedup_by(|next, read| {
            let near = next.buffer == read.buffer && next.bytes.start <= read.bytes.end.saturating_add(READ_GAP);
            if near {
                read.bytes.end = read.bytes.end.max(next.bytes.end);
            }
            near
        });
        slices
    }
}

impl Build for PrimitiveBuilder {
    fn build<'a>(&'a self, fetch: Fetch<'a>, kept: bool) -> BoxFuture<'a, Result<(MeshData, Grant)>> {
        Box::pin(async move {
            let (environment, layout, reads) = (fetch.environment, &*self.layout, self.reads());
            let packed: u64 = self.plan.counts(layout).0.bytes(layout).into_iter().sum();
            let needs = Needs {
                encoded: reads.iter().map(|read| Bytes::new(read.bytes.end - read.bytes.start)).sum(),
                decoded: Bytes::new(packed + if kept { self.plan.host_bytes(layout) } else { 0 }),
                scratch: Bytes::new(self.plan.scratch_bytes(layout)),
            };
            let grant = fetch.admit(needs).await?;
            let read =
                |read: Slice| async move { self.buffers[read.buffer].clone()?.read(environment, read.bytes).await };
            let bytes = try_join_all(reads.iter().cloned().map(read).collect::<Vec<_>>()).await?;
            (fetch.report)(Progress::Decoding);

            let fetched = |slice: &Slice| {
                let starts_before = |read: &Slice| (read.buffer, read.bytes.start) <= (slice.buffer, slice.bytes.start);
                let at = reads.partition_point(starts_before) - 1;
                let offset = reads[at].bytes.start;
                &bytes[at][(slice.bytes.start - offset) as usize..(slice.bytes.end - offset) as usize]
            };
            Ok((self.plan.build(&fetched, layout)?, grant))
        })
    }
}
