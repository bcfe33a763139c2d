use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::ops::Range;
use std::{fmt, io};

use resident_core::identity::Key;

use super::{AnySource, Chunk, Deleted, PackStack, Provenance, Source, error_from, origin_of};
use crate::watch::Changes;

/// Sources on top of each other, such as mods over a game. A file comes from the highest that has it.
///
/// One that has exactly that name goes before a higher one that has only a look-alike. A failure to read is no reason to
/// look lower, and nor is a file that a patch deletes.
///
/// ```
/// # mod resident { pub use {resident_core::{error::Error, identity::Key}, resident_io::source::*}; }
/// # use resident::*;
/// let source = Layers::new().with(Dir::new("assets")).with(Dir::new("mods"));
/// ```
#[derive(Default)]
#[must_use]
pub struct Layers(Vec<Box<dyn AnySource>>);

impl Layers {
    /// One without layers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a layer on top.
    pub fn with(mut self, source: impl Source) -> Self {
        self.0.push(Box::new(source));
        self
    }

    /// With what a patch borrows from the layers below it.
    async fn read_layer(&self, index: usize, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let result = self.0[index].read_boxed(key, range).await;
        #[cfg(feature = "pack")]
        let result = match result.map_err(io::Error::downcast::<crate::pack::borrowed::Incomplete>) {
            Ok(chunk) => Ok(chunk),
            Err(Ok(incomplete)) => Box::pin(incomplete.complete(&self.0[..index])).await,
            Err(Err(error)) => Err(error),
        };
        result
    }
}

impl Source for Layers {
    fn stack_packs(&self, stack: &mut PackStack) -> resident_core::error::Result<()> {
        self.0.iter().try_for_each(|layer| layer.stack_own_packs(stack))
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        for layer in self.0.iter() {
            layer.watch_file(key, changes);
        }
    }

    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let mut look_alike = None;
        let mut misses = Vec::new();
        let mut origin = None;
        let is_exact = |error: &io::Error| Some(error.get_ref()?.downcast_ref::<Deleted>()?.is_exact);
        for index in (0..self.0.len()).rev() {
            let mut chunk = match self.read_layer(index, key, range.clone()).await {
                Err(error) if is_exact(&error) == Some(true) => return look_alike.and_then(Result::ok).ok_or(error),
                Err(error) if is_exact(&error).is_some() => {
                    look_alike.get_or_insert(Err(error));
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    misses.push(error.to_string());
                    origin = origin_of(&error).or(origin);
                    continue;
                }
                result => result?,
            };
            let mut hasher = DefaultHasher::new();
            (index, chunk.revision).hash(&mut hasher);
            chunk.revision = hasher.finish();
            chunk.provenance.get_or_insert_with(|| Provenance::of(format!("layer {index}")));
            if !chunk.is_look_alike {
                return Ok(chunk);
            }
            look_alike.get_or_insert(Ok(chunk));
        }
        let cause = if misses.is_empty() { "there are no layers".into() } else { misses.join("; ") };
        look_alike.unwrap_or_else(|| Err(error_from(origin, io::ErrorKind::NotFound, cause)))
    }
}

impl fmt::Debug for Layers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layers({})", self.0.len())
    }
}
