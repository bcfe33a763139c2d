//! Material types of a game's own.

use bevy::pbr::{ExtendedMaterial, MaterialExtension};
use bevy::prelude::*;
use bevy::render::render_resource::AsBindGroup;
use bevy::shader::ShaderRef;
use bevy_resident::StreamMaterials as _;

use crate::content::{folder, level_at, tinted};
use crate::game::{Game, plugin};

pub const FLAT_SHADER: &[u8] = b"
import bevy_pbr::render::forward_io::VertexOutput;
@group(constants::MATERIAL_BIND_GROUP) @binding(0) var color: texture_2d<f32>;
@group(constants::MATERIAL_BIND_GROUP) @binding(1) var color_sampler: sampler;
@fragment
fn fragment(mesh: VertexOutput) -> @location(0) vec4<f32> {
    return textureSample(color, color_sampler, mesh.uv);
}";

#[derive(Asset, AsBindGroup, Reflect, Clone)]
pub struct Flat {
    #[texture(0)]
    #[sampler(1)]
    pub color: Handle<Image>,
}

impl Material for Flat {
    fn fragment_shader() -> ShaderRef {
        "flat.wesl".into()
    }
}

#[derive(Asset, AsBindGroup, Reflect, Clone, Default)]
pub struct Plain {}

impl MaterialExtension for Plain {}

pub type Extended = ExtendedMaterial<StandardMaterial, Plain>;

#[test]
fn one_line_streams_a_custom_material_and_an_extended_one() {
    let assets = folder(&[("flat.wesl", FLAT_SHADER), ("a.ktx2", &tinted()), ("b.ktx2", &tinted())]);
    let mut game = Game::with(assets.path(), Some(plugin()), |app| {
        app.add_plugins((MaterialPlugin::<Flat>::default(), MaterialPlugin::<Extended>::default()));
        app.stream_material::<Flat>().stream_material::<Extended>();
    });
    let color = game.load("a.ktx2");
    game.square_of(Flat { color }, Vec3::NEG_X);
    let base = StandardMaterial { base_color_texture: Some(game.load("b.ktx2")), unlit: true, ..default() };
    game.square_of(Extended { base, extension: default() }, Vec3::X);
    let camera = game.camera(2.0);
    for (distance, level) in [(2.0, 3), (0.5, 1)] {
        game.insert(camera, Transform::from_xyz(0.0, 0.0, distance));
        let picture = game.picture();
        assert_eq!([100, 156].map(|x| level_at(&picture, x, 128)), [Some(level); 2]);
        assert!(game.allocated()[0] > 0 && game.allocated()[1] < 4 << 20, "{:?}", game.allocated());
    }
}

#[test]
fn a_material_that_waits_for_another_image_spoils_no_other() {
    let assets = folder(&[("a.ktx2", &tinted())]);
    let mut game = Game::new(assets.path());
    let (waiting, _) = game.square("a.ktx2", Vec3::NEG_X);
    let (removed, _) = game.square("a.ktx2", Vec3::Y * 2.0);
    game.square("a.ktx2", Vec3::X);
    let camera = game.camera(2.0);
    game.settle();

    let never = game.world().resource::<Assets<Image>>().reserve_handle();
    let [waiting, removed] =
        [waiting, removed].map(|it| game.world().get::<MeshMaterial3d<StandardMaterial>>(it).unwrap().id());
    let mut materials = game.world().resource_mut::<Assets<StandardMaterial>>();
    materials.get_mut(waiting).unwrap().emissive_texture = Some(never);
    materials.remove(removed);
    game.insert(camera, Transform::from_xyz(0.0, 0.0, 0.5));
    assert_eq!(level_at(&game.picture(), 156, 128), Some(1));
}
