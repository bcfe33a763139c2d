//! glTF and GLB. Opening a file reads only its JSON: each part is an asset that reads its own ranges.

#[cfg(feature = "cache")]
mod levels;
mod model;
mod parts;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
pub(super) use model::ModelLoader;
pub(super) use parts::{AnimationLoader, MaterialLoader, MeshLoader, SkeletonLoader, image};
use resident_core::budget::Domain;
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::Bytes;
use resident_formats::assets::{Material, MaterialTexture, ModelSettings, Texture};
use resident_formats::gltf::{Container, Document, Fetched, Location, Part, Slice, TextureUse};
use resident_formats::{json, text};

use crate::jobs::{Dependency, File, LoadContext, merged};

/// What [`Slice::buffer`] counts. One that is broken fails only what uses it.
#[derive(Clone)]
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct Buffers(Arc<[Result<File>]>);

#[doc(hidden)]
impl Buffers {
    fn file(&self, slice: &Slice) -> Result<File> {
        self.0[slice.buffer].clone()?.part(slice.bytes.clone())
    }

    pub async fn fetch(&self, context: &LoadContext, slices: Vec<Slice>) -> Result<Fetched> {
        let mut by_buffer = BTreeMap::<_, Vec<_>>::new();
        for slice in slices {
            by_buffer.entry(slice.buffer).or_default().push(slice.bytes);
        }
        let reads = by_buffer
            .into_iter()
            .flat_map(|(buffer, all)| merged(all.into_iter()).into_iter().map(move |it| (buffer, it)));
        let read = |(buffer, range): (usize, std::ops::Range<u64>)| async move {
            let file = self.0[buffer].as_ref().map_err(Clone::clone)?;
            Ok::<_, Error>(((buffer, range.start), context.read_range(file, range).await?))
        };
        try_join_all(reads.map(read).collect::<Vec<_>>()).await.map(Fetched)
    }
}

/// A file whose JSON has been read.
#[doc(hidden)]
#[allow(missing_debug_implementations)]
pub struct Gltf<'a> {
    context: &'a LoadContext,
    pub document: Document,
    pub buffers: Buffers,
    /// Those that have been located.
    images: BTreeMap<usize, (Key, Result<File>)>,
    broken_textures: usize,
}

#[doc(hidden)]
impl<'a> Gltf<'a> {
    async fn open(context: &'a LoadContext) -> Result<Self> {
        Ok(Self::open_with_text(context).await?.0)
    }

    pub async fn open_with_text(context: &'a LoadContext) -> Result<(Self, String)> {
        Self::open_file(context, context.file()).await
    }

    async fn open_file(context: &'a LoadContext, file: &File) -> Result<(Self, String)> {
        let head = context.head(file).await?;
        let Container { json, binary } = Container::parse(head.bytes(), head.file_len())?;
        let bytes = context.read_range(file, json).await?;
        context
            .reserve(Domain::Scratch, Bytes::new(json::scratch_bytes(bytes.len()) + text::scratch_bytes(&bytes)))
            .await?;
        let text = text::decode_lossily(bytes, || context.warn("some of its text is not UTF-8, and is replaced"));
        let document = Document::parse(&text, context.limits())?;
        let buffer = |location: Result<Location>| match location? {
            Location::File(path) => Ok(File::new(&context.key().sibling(&path))),
            Location::Inline(bytes) => context.file_in_memory(bytes),
            _ => file.part(binary.clone().ok_or_else(|| Error::invalid("a buffer has no URI and no GLB chunk"))?),
        };
        let buffers = Buffers(document.buffers().map(buffer).collect());
        #[cfg(feature = "meshopt")]
        let buffers = decompress(context, &document, buffers).await?;
        Ok((Self { context, document, buffers, images: BTreeMap::new(), broken_textures: 0 }, text))
    }

    fn part(&self, usual: &str) -> Result<Part> {
        Part::named(&self.document, self.context.label().unwrap_or(usual))
    }

    /// Its key is a part of the model's unless it is a file of its own.
    pub fn image(&mut self, index: usize) -> (Key, Result<File>) {
        let context = self.context;
        let own = self.context.key().part(&format!("image/{index}"));
        let locate = || match self.document.image(index) {
            Ok(Location::File(path)) => (context.key().sibling(&path), Ok(File::new(&context.key().sibling(&path)))),
            Ok(Location::Inline(bytes)) => (own, context.file_in_memory(bytes)),
            Ok(Location::Buffer(slice)) => (own, self.buffers.file(&slice)),
            other => (own, other.and_then(|_| Err(Error::invalid("the image is nowhere")))),
        };
        self.images.entry(index).or_insert_with(locate).clone()
    }

    /// Its textures are asked for if there are settings.
    fn material(&mut self, index: usize, settings: Option<&ModelSettings>) -> Material {
        let mut uses = Vec::new();
        self.document.material(index, &mut |image, usage| {
            uses.push((image, usage));
            MaterialTexture::absent(usage.role)
        });
        let textures: Vec<_> = uses.into_iter().map(|(image, usage)| self.texture(image, usage, settings)).collect();
        let mut textures = textures.into_iter();
        self.document.material(index, &mut |_, _| textures.next().expect("it asks for the same again"))
    }

    /// With its handle and its sampler.
    fn texture(
        &mut self,
        image: Result<usize>,
        mut usage: TextureUse,
        settings: Option<&ModelSettings>,
    ) -> MaterialTexture {
        if settings.is_some_and(|settings| settings.always_uses_mips) {
            usage.sampler = usage.sampler.mips(true);
        }
        let mut slot = MaterialTexture::absent(usage.role);
        slot.sampler = usage.sampler;
        let Some(settings) = settings.and_then(|settings| settings.for_texture(usage.role, usage.of_extension)) else {
            return slot;
        };
        let (key, file) = image.map(|index| self.image(index)).unwrap_or_else(|error| {
            self.broken_textures += 1;
            (self.context.key().part(&format!("broken-texture/{}", self.broken_textures)), Err(error))
        });
        let settings = usage.settings(settings);
        slot.sampler = settings.sampler.unwrap_or_default();
        let texture = Dependency::<Texture>::new(key).settings(settings);
        slot.texture = self.context.depend(match file {
            Ok(file) => texture.file(file),
            Err(error) => texture.loader(parts::Broken::new(error)),
        });
        slot
    }
}

/// Adds the views to the buffers, and decodes those that are compressed: many meshes may share one.
#[cfg(feature = "meshopt")]
async fn decompress(context: &LoadContext, document: &Document, buffers: Buffers) -> Result<Buffers> {
    let views = document
        .compressed
        .iter()
        .flatten()
        .map(|view| view.as_ref().map_err(Clone::clone))
        .collect::<Result<Vec<_>>>()?;
    if views.is_empty() {
        return Ok(buffers);
    }
    context
        .reserve(Domain::Scratch, views.iter().map(|view| Bytes::new(view.decoded_bytes().saturating_mul(2))).sum())
        .await?;
    let fetched = buffers.fetch(context, views.iter().map(|view| view.source.clone()).collect()).await?;
    let decoded = document.compressed.iter().map(|view| match view {
        Some(Ok(view)) => context.file_in_memory(view.decode(&fetched[&view.source])?),
        _ => Err(Error::invalid("a buffer view is not compressed")),
    });
    Ok(Buffers(buffers.0.iter().cloned().chain(decoded).collect()))
}
