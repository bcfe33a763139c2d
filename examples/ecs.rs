//! Components that refer to assets, in `hecs`: read from a save file, resolved by a system, and saved again.
//!
//! `cargo run --example ecs --features manifest`

#[allow(dead_code, reason = "only its device is needed here")]
mod offscreen;

use resident::{AssetRef, Budget, Bytes, Config, Dir, Manifest, Model, Placement, Resources};
use serde::{Deserialize, Serialize};

/// `resident id assign` and `resident manifest build` make such a list.
const MANIFEST: &str = r#"{"version": 1, "assets": [
    {"key": "crates.gltf", "id": "6f1c2b9e-40d7-4a58-8c31-2e7d9b5a0f64", "type": "model"}]}"#;

/// By id, by key, and by the id of an asset that this build lacks.
const SAVE: &str = r#"[{"model": "6f1c2b9e-40d7-4a58-8c31-2e7d9b5a0f64", "x": 0},
    {"model": "crates.gltf", "x": 25}, {"model": "d3a07c41-95be-4e12-b6f8-71c0e4a2d539", "x": 50}]"#;

#[derive(Serialize, Deserialize)]
struct Prop {
    model: AssetRef<Model>,
    x: f32,
}

/// Streams the model of each new prop, and stands it in the world.
fn resolve(world: &mut hecs::World, resources: &Resources) {
    let mut placed = hecs::CommandBuffer::new();
    for (entity, prop) in world.query_mut::<(hecs::Entity, &mut Prop)>().without::<&Placement>() {
        let mut transform = resident::IDENTITY;
        transform[3][0] = prop.x;
        match prop.model.stream(resources) {
            Ok(model) => placed.insert_one(entity, resources.place(model, transform)),
            Err(error) => println!("{error}"),
        }
    }
    placed.run_on(world);
}

fn main() -> offscreen::Result<()> {
    let config = Config::new(Budget::device(Bytes::mib(16))).manifest(Manifest::parse(MANIFEST)?);
    let offscreen::Screen { device, queue, .. } = offscreen::Screen::open(&config)?;
    let resources = Resources::new(&device, &queue, Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")), config)?;
    let mut world = hecs::World::new();
    for prop in serde_json::from_str::<Vec<Prop>>(SAVE)? {
        world.spawn((prop,));
    }

    resolve(&mut world, &resources);
    resources.wait_until(std::time::Duration::from_secs(60), || resources.begin_frame(&[]).is_settled());
    let frame = resources.begin_frame(&[]);
    let draws =
        world.query_mut::<&Prop>().into_iter().filter_map(|prop| frame.get(&prop.model)).flat_map(Model::instances);
    println!("{} draws", draws.count());

    let mut props: Vec<&Prop> = world.query_mut::<&Prop>().into_iter().collect();
    props.sort_by(|a, b| a.x.total_cmp(&b.x));
    println!("{}", serde_json::to_string(&props)?);
    Ok(())
}
