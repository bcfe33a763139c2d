//! Turns what a loader returns into an opened entry.

use std::fmt;
use std::sync::Arc;

use resident_core::error::Result;
use resident_core::platform::{BoxFuture, MaybeSend, MaybeSync};
use resident_formats::assets::{Mesh, MeshData, Texture, TextureSettings};

use super::{AssetType, Dependency, LoadContext, MeshSource, Opened, TextureData, TextureSource, Value, tiles};

/// What a loader of `A` may return: an `A`, a [`TextureData`] for a texture, or a [`MeshData`] for a mesh.
pub trait Loaded<A: AssetType>: MaybeSend + 'static {
    #[doc(hidden)]
    fn open(request: Dependency<A>, context: LoadContext) -> OpenFuture;

    /// Makes settings that give the same asset equal, and returns the code of the fallbacks that suited them.
    #[doc(hidden)]
    fn identify(_: &mut A::Settings) -> u8 {
        0
    }
}

/// Nobody outside can make one, or so implement [`Loaded`].
#[expect(unnameable_types, reason = "that is what seals the trait")]
pub struct OpenFuture(pub(super) BoxFuture<'static, Result<Opened>>);

impl fmt::Debug for OpenFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Opening").finish_non_exhaustive()
    }
}

async fn load<A: AssetType>(request: &Dependency<A>, context: &mut LoadContext) -> Result<A::Loaded> {
    loop {
        match request.load(context).await {
            Err(error) => context.start_again(error).await?,
            loaded => return loaded,
        }
    }
}

impl<A: AssetType<Loaded = A> + MaybeSync> Loaded<A> for A {
    fn open(request: Dependency<A>, mut context: LoadContext) -> OpenFuture {
        OpenFuture(Box::pin(async move {
            let value = Box::new(load(&request, &mut context).await?);
            Ok(Opened::Value(Arc::new(Value::new(value, context.kept(), Some(context.digest_so_far())))))
        }))
    }
}

impl Loaded<Texture> for TextureData {
    fn open(request: Dependency<Texture>, mut context: LoadContext) -> OpenFuture {
        OpenFuture(Box::pin(async move {
            let mut data = load(&request, &mut context).await?;
            // A loader of its own may have been told what to make of the bytes.
            let digest = (!request.has_own_loader()).then(|| context.digest_so_far());
            data.settings.get_or_insert_with(|| request.settings.clone());
            if let Some(file) = data.file() {
                context.note_file(file);
            }
            let head = data.file().and_then(|file| context.head_of(file));
            let stamp = data.file().filter(|_| data.decoder_name.is_some()).and_then(|file| context.stamp_of(file));
            let job = context.job();
            let mut warn = |message| job.parent.warn(message);
            let kept = context.kept();
            let origin = data.is_to_be_tiled().then(|| tiles::Origin::of(&data, &context)).flatten();
            // A job that holds memory must not wait for more.
            drop(context);
            if data.is_to_be_tiled() {
                // Boxed, so that it does not enlarge the job of every other texture.
                data = Box::pin(tiles::to_pyramid(data, &job, origin)).await?;
            }
            let mut source = TextureSource::new(&job.environment, data, &mut warn)?;
            source.adopt(head, kept, digest);
            if source.tiles.is_some() {
                Box::pin(source.check_tiles(&job)).await;
            }
            let wish = source.wish(&request.settings, &job);
            if let Some(of) = source.share(&request.settings, wish, &job).await {
                return Ok(Opened::Alias { of, sampler: source.info.sampler });
            }
            if source.has_first_use() {
                Box::pin(source.first_use(&job, wish, stamp)).await?;
            }
            source.is_lossy_unasked =
                wish.is_some() && request.settings.compresses.is_none() && source.info.format.is_compressed();
            Ok(Opened::Texture(Arc::new(source)))
        }))
    }

    fn identify(settings: &mut TextureSettings) -> u8 {
        let code = settings.expectation().code();
        *settings = settings.clone().canonical();
        code
    }
}

impl Loaded<Mesh> for MeshData {
    fn open(request: Dependency<Mesh>, context: LoadContext) -> OpenFuture {
        OpenFuture(Box::pin(async move { Ok(Opened::Mesh(Arc::new(MeshSource::open(request, context.job()).await?))) }))
    }
}
