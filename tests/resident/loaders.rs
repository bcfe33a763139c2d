//! Loaders that users write.

use resident::internal::compat::Format as _;
use resident::{
    Asset, Budget, Bytes, Config, Dependency, Domain, Error, Key, LoadContext, Loader, Mesh, MeshData, MeshSettings,
    Model, ModelMesh, ModelParts, ModelSettings, Node, Primitive, Texture, TextureData, TextureSettings,
};

use crate::streaming::Squares;
use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::{PATIENCE, Script, config, each_rig, facing};

#[test]
fn a_panic_or_a_wgpu_error_fails_only_its_asset() {
    each_rig(config(8), |rig| {
        rig.files.put("panics", "panic oops");
        rig.files.put("misuses", "buffer 0");
        let parent = rig.load::<Script>("parent", "await panics\nawait misuses");
        assert_eq!(rig.ready(&parent).get(&parent).unwrap().others.len(), 2);
        let [misuses, panics] = &rig.resources.failures()[..] else { panic!("{:?}", rig.resources.failures()) };
        assert!(
            misuses.to_string().starts_with("misuses: wgpu refused it")
                && panics.to_string() == "panics: its loader panicked: oops"
        );
    });
}

#[test]
fn gpu_memory_of_a_loader_takes_its_room_from_detail_and_goes_with_its_asset() {
    each_rig(config(8), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        assert_eq!(squares.levels(&rig.settle(&[facing(900.0)])), [0]);
        let script = rig.load::<Script>("large", "buffer 5MiB");
        assert_eq!(squares.levels(&rig.settle(&[facing(900.0)])), [1]);
        assert_eq!(rig.ready(&script).get(&script).unwrap().buffer.as_ref().unwrap().size(), 5 << 20);
        let error = rig.try_load::<Script>("larger", "buffer 4MiB").map(drop).unwrap_err();
        assert!(error.to_string().starts_with("larger: needs 4.0 MiB of geometry memory"), "{error}");
        drop(script);
        assert_eq!(
            (squares.levels(&rig.settle(&[facing(900.0)])), rig.gpu.allocated(|name| name == "script")),
            (vec![0], 0)
        );
    });
}

#[test]
fn loads_that_fit_one_at_a_time_all_end_and_one_that_never_fits_is_refused() {
    each_rig(Config::new(Budget::device(Bytes::mib(8)).with(Domain::Scratch, Bytes::mib(10))), |rig| {
        rig.files.put("slow", "x");
        rig.files.hold_only("slow");
        let scripts: Vec<Asset<Script>> =
            (0..6).map(|it| rig.stream(&it.to_string(), "scratch 4MiB\nread slow\nscratch 4MiB\nread slow")).collect();
        drop(rig.until(&[], |_| rig.resources.usage().domain(Domain::Scratch).total() == Bytes::mib(8)));
        rig.files.release();
        for script in scripts.iter() {
            rig.resources.wait(script, PATIENCE).unwrap();
        }
        let error = rig.try_load::<Script>("greedy", "scratch 6MiB\nscratch 6MiB").map(drop).unwrap_err();
        assert!(error.reason().starts_with("needs 12.0 MiB of scratch memory"), "{error}");
        assert!(rig.resources.usage().domain(Domain::Scratch).peak <= Bytes::mib(10));
    });
}

/// Takes the PNG files that are called `special`, and makes them one texel.
struct Special;

impl Loader for Special {
    type Asset = Texture;

    fn accepts(&self, key: &Key, head: &[u8]) -> bool {
        key.path().starts_with("special") && head.starts_with(b"\x89PNG")
    }

    async fn load(&self, _: &LoadContext, _: &TextureSettings) -> Result<TextureData, Error> {
        Ok(TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [128; 4]))
    }
}

#[test]
fn a_loader_replaces_a_built_in_one_for_what_it_accepts_also_inside_models() {
    each_rig(config(8).loader(Special), |rig| {
        ["special.png", "plain.png"].into_iter().for_each(|name| rig.files.put(name, png(4, [0; 4])));
        let model = rig.load::<Model>("a.glb", Gltf::squares([("special.png", [0.0; 3]), ("plain.png", [0.0; 3])]));
        let frame = rig.ready(&model);
        let infos = frame.get(&model).unwrap().materials().iter().map(|it| frame.texture(it.base_color.texture).info());
        assert!(infos.map(|info| (info.size.width, info.format.in_srgb())).eq([(1, true), (4, true)]));
    });
}

/// A model format whose file is the height of its one triangle.
struct Spikes;
struct Spike(f32);

impl Loader for Spike {
    type Asset = Mesh;

    async fn load(&self, _: &LoadContext, _: &MeshSettings) -> Result<MeshData, Error> {
        Ok(MeshData::new([[0.0; 3], [1.0, 0.0, 0.0], [0.0, self.0, 0.0]], [0, 1, 2]))
    }
}

impl Loader for Spikes {
    type Asset = Model;

    async fn load(&self, context: &LoadContext, _: &ModelSettings) -> Result<Model, Error> {
        let height = context.read_text().await?.parse().map_err(|_| Error::invalid("it is no number"))?;
        let mut primitive = Primitive::default();
        let mut mesh = ModelMesh::default();
        let mut node = Node::default();
        let mut parts = ModelParts::default();
        primitive.mesh = context.depend(Dependency::new(context.key().part("mesh")).loader(Spike(height)).awaited());
        mesh.primitives = vec![primitive];
        node.mesh = Some(0);
        parts.meshes = vec![mesh];
        parts.nodes = vec![node];
        parts.materials = vec![Default::default()];
        Model::new(parts, context.limits())
    }
}

#[test]
fn a_model_of_another_format_is_made_from_public_parts() {
    each_rig(config(8).loader(Spikes), |rig| {
        let model = rig.load::<Model>("a.spike", "7");
        assert_eq!(rig.ready(&model).get(&model).unwrap().bounds().unwrap().max(), [1.0, 7.0, 0.0]);
    });
}
