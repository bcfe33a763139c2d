//! An asset whose file says what its loader does, an order on each line.

use resident::{AssetType, Bytes, Dependency, Domain, Error, Handle, Key, LoadContext, Loader, Texture};

#[derive(Default)]
pub struct Script {
    pub others: Vec<Handle<Script>>,
    pub textures: Vec<Handle<Texture>>,
    pub buffer: Option<wgpu::Buffer>,
}

impl AssetType for Script {
    type Settings = ();
    type Loaded = Self;

    fn loader() -> impl Loader<Asset = Self> {
        ScriptLoader
    }
}

struct ScriptLoader;

impl Loader for ScriptLoader {
    type Asset = Script;

    async fn load(&self, context: &LoadContext, (): &()) -> Result<Script, Error> {
        let mut script = Script::default();
        for (order, argument) in context.read_text().await?.lines().filter_map(|line| line.split_once(' ')) {
            let bytes = argument.parse().unwrap_or(Bytes::ZERO);
            match order {
                "require" => script.others.push(context.depend(Dependency::new(argument).required())),
                "await" => script.others.push(context.depend(Dependency::new(argument).awaited())),
                "use" => script.others.push(context.depend(argument)),
                "texture" => script.textures.push(context.depend(Dependency::new(argument).required())),
                "keep" => context.reserve(Domain::Decoded, bytes).await?,
                "scratch" => context.reserve(Domain::Scratch, bytes).await?,
                "read" => drop(context.read_range(&resident::File::new(&Key::new(argument)), 0..1).await?),
                "buffer" => {
                    context.reserve(Domain::Geometry, bytes).await?;
                    let usage =
                        if bytes == Bytes::ZERO { wgpu::BufferUsages::empty() } else { wgpu::BufferUsages::STORAGE };
                    let descriptor = wgpu::BufferDescriptor {
                        label: Some("script"),
                        size: bytes.get(),
                        usage,
                        mapped_at_creation: false,
                    };
                    script.buffer = Some(context.create(|device, _| device.create_buffer(&descriptor)).await?);
                }
                "panic" => panic!("{argument}"),
                _ => return Err(Error::invalid(format!("`{order}` is no order"))),
            }
        }
        Ok(script)
    }
}
