//! An asset type of one's own: a level in a text file, which names the models that stand in it.
//!
//! `cargo run --example custom_loader`

#[allow(dead_code, reason = "only its device is needed here")]
mod offscreen;

use std::time::Duration;

use resident::{
    Asset, AssetType, Budget, Bytes, Config, Dependency, Dir, Domain, Error, Handle, LoadContext, Loader, Model,
    Resources,
};

struct Level {
    props: Vec<(Handle<Model>, f32)>,
}

impl AssetType for Level {
    /// Metres for each unit of the file, if that is not 1.
    type Settings = Option<f32>;
    type Loaded = Self;
}

struct LevelLoader;

impl Loader for LevelLoader {
    type Asset = Level;

    async fn load(&self, context: &LoadContext, scale: &Option<f32>) -> Result<Level, Error> {
        let text = context.read_text().await?;
        let size = text.lines().count() * size_of::<(Handle<Model>, f32)>();
        context.reserve(Domain::Decoded, Bytes::new(size as u64)).await?;
        let prop = |(number, line): (u32, &str)| {
            let parsed = line.split_once(" at ").and_then(|(file, x)| Some((file, x.parse::<f32>().ok()?)));
            let (file, x) = parsed.ok_or_else(|| Error::invalid(format!("line {number} is not `FILE at X`")))?;
            // The level holds its models, and appears only after them.
            Ok((context.depend(Dependency::new(context.key().sibling(file)).required()), x * scale.unwrap_or(1.0)))
        };
        Ok(Level { props: (1..).zip(text.lines()).map(prop).collect::<Result<_, Error>>()? })
    }
}

fn main() -> offscreen::Result<()> {
    let config = Config::new(Budget::device(Bytes::mib(16))).loader(LevelLoader);
    let offscreen::Screen { device, queue, .. } = offscreen::Screen::open(&config)?;
    let resources = Resources::new(&device, &queue, Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")), config)?;
    let level: Asset<Level> = resources.stream_with("yard.level", 2.0);
    resources.wait(&level, Duration::from_secs(60))?;
    let frame = resources.begin_frame(&[]);
    for (model, x) in &frame.get(&level).ok_or("no level")?.props {
        println!("{} draws at x = {x}", frame.get(model).ok_or("no model")?.instances().len());
    }
    Ok(())
}
