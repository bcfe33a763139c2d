//! Cooking for a user's own asset types.

use std::fmt;

use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_formats::assets::TextureSettings;
use resident_io::pack::{DependencyKind, PackChunk, Target};
use resident_io::source::Source as _;
use resident_runtime::internal::io::disk;

use super::artifact::{Cooked, Notes};
use super::inventory::Inputs;
use super::state::Job;
use super::texture::Use;

/// Turns files of your own type into what your [`Loader`](trait.Loader.html) gets from a pack.
///
/// ```
/// # mod resident { pub use {resident_cook::*, resident_runtime::*}; }
/// use resident::{CookContext, CookStep, Error, Key};
///
/// struct StripComments;
///
/// impl CookStep for StripComments {
///     fn name(&self) -> &str {
///         "strip comments 1"
///     }
///
///     fn accepts(&self, key: &Key) -> bool {
///         key.path().ends_with(".level")
///     }
///
///     fn cook(&self, context: &mut CookContext) -> Result<Vec<u8>, Error> {
///         let file = context.read(context.key())?;
///         let lines = file.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
///         Ok(lines.flatten().copied().collect())
///     }
/// }
/// ```
pub trait CookStep: Send + Sync + 'static {
    /// Its name with its version and settings. Results are cached under it, so it must change whenever they would.
    fn name(&self) -> &str;

    /// Whether it cooks this file.
    fn accepts(&self, key: &Key) -> bool;

    /// The bytes that the pack has under the file's key. They may depend only on what `context` gives. An error or a
    /// panic fails that asset alone.
    fn cook(&self, context: &mut CookContext) -> Result<Vec<u8>>;
}

/// A [`CookStep`]'s way to its files.
pub struct CookContext {
    key: Key,
    target: Target,
    inputs: Inputs,
    notes: Notes,
}

impl CookContext {
    /// The asset's key. [`Key::sibling`] gives those of the files that it names.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// What the pack is for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// A whole file of the source folder. Another than the asset's own becomes a dependency of the build, even if it is
    /// missing.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn read(&self, key: &Key) -> Result<Vec<u8>> {
        let failed = |error: std::io::Error| Error::new(disk::failed(error.kind().into()).kind(), error.to_string());
        pollster::block_on(self.inputs.read(key, 0..u64::MAX)).map(|chunk| chunk.bytes).map_err(|it| failed(it).of(key))
    }

    /// Names another file. One that is needed at run time or for packaging is in every product that this one is in.
    pub fn depend(&mut self, key: impl Into<Key>, kind: DependencyKind) {
        match kind {
            DependencyKind::Build => drop(pollster::block_on(self.inputs.read(&key.into(), 0..0))),
            _ => self.notes.dependencies.push((key.into().whole(), kind)),
        }
    }

    /// Names a texture that is needed at run time, with the settings that your loader will give it.
    pub fn depend_on_texture(&mut self, key: impl Into<Key>, settings: impl Into<TextureSettings>) {
        let key = key.into().whole();
        self.notes.textures.push((key.clone(), Use::of(&settings.into())));
        self.depend(&key, DependencyKind::Runtime);
    }

    /// Adds to the cook's warnings.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.notes.warnings.push(message.into());
    }
}

impl fmt::Debug for CookContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CookContext").field(&self.key).finish()
    }
}

pub(super) fn cook(job: &Job, step: &dyn CookStep, key: &Key) -> Result<Cooked> {
    let notes = Notes { summary: step.name().into(), ..Notes::default() };
    let mut context = CookContext { key: key.clone(), target: job.state.target, inputs: job.inputs.clone(), notes };
    let bytes = step.cook(&mut context)?;
    Ok(Cooked { chunks: job.add(&bytes, &PackChunk::default())?, notes: context.notes })
}
