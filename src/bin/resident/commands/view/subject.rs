//! Finds out what a name on the command line or a dropped file is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use resident::internal::Detached;
use resident::internal::formats::sniff::is_pattern;
use resident::{Key, Layers};
use resident_viewer::Loading;

use crate::flight::{PathClock, SlowStorage, Speed};
use crate::kind::{Kind, Specimen};
use crate::scene::{Options, Storage as _};
use crate::stage::Script;

pub enum Content {
    Scene(Script),
    Texture,
}

pub struct Subject {
    pub key: Key,
    pub content: Content,
    pub source: Arc<Layers>,
    pub storage: SlowStorage,
    pub clock: PathClock,
    /// The models and textures of its pack, each with the name that opens it.
    pub siblings: Vec<(Key, PathBuf)>,
}

impl Subject {
    /// A whole pack stands for its first model, or else its first texture.
    pub fn find(path: &Path, options: &Options, root: Option<&Path>) -> Result<Self> {
        let clock = PathClock::default();
        let storage = SlowStorage::new(clock.clone(), Speed::default());
        let mut scene = options.open(path, root, &storage)?;
        let mut siblings = Vec::new();
        if let Some((pack, file)) = scene.packs.first().zip(scene.pack_name.as_ref()) {
            let mut entries = storage.wait(pack.entries())?;
            entries.retain(|entry| ["model", "texture"].contains(&&*entry.asset_type));
            entries.sort_by(|a, b| (&a.asset_type, &a.key).cmp(&(&b.asset_type, &b.key)));
            siblings
                .extend(entries.into_iter().map(|it| (it.key.clone(), crate::address::within(file, it.key.as_str()))));
        }
        let key = scene.key.clone().or(siblings.first().map(|(key, _)| key.clone()));
        let key = scene
            .key
            .insert(key.with_context(|| format!("{}: it has no model and no texture", crate::address::shown(path)))?)
            .clone();

        let file = Key::file(key.path());
        let content = match Kind::of(&Specimen(&*scene.source, &file)).with_context(|| crate::address::shown(path))? {
            kind if kind == Kind::Texture || key.label().is_some_and(|label| label.starts_with("image/")) => {
                let loader = Detached::new(scene.source.clone(), &key, None, wgpu::Features::all());
                let is_large = storage.wait(loader.size_if_tiled(&Loading::Streamed.image_settings())).is_some();
                if is_large || is_pattern(key.path()) {
                    Content::Scene(Script::Image(key.clone()))
                } else {
                    Content::Texture
                }
            }
            Kind::Model if !key.path().to_lowercase().ends_with(".json") => Content::Scene(Script::Model(key.clone())),
            Kind::Model | Kind::Atlas => Content::Scene(Script::read(&scene, &storage)?),
            _ => bail!("{key}: the viewer shows scenes and textures. `resident check` tells of other assets"),
        };
        Ok(Self { key, content, source: scene.source, storage, clock, siblings })
    }
}
