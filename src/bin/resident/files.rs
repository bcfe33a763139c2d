//! What a command reads and writes, so that an output which would destroy an input is refused before any work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use resident::internal::io::manifest::parts::named_files;
use resident::internal::io::source::file_of;
use resident::{JsonText, Key};
use serde_json::Value;

use crate::address::Address;
use crate::commands::check::is_asset;

#[derive(Default)]
pub struct Files<'a> {
    /// Files, and folders of which every file is read.
    inputs: Vec<PathBuf>,
    /// Those of them that lie over the scene's folder, and may name files in that.
    layers: Vec<&'a Path>,
    /// Assets, or folders of them. The files that they name are read too.
    scenes: Vec<&'a Path>,
    /// Each with what it is called in a message.
    outputs: Vec<(&'static str, &'a Path)>,
}

impl<'a> Files<'a> {
    pub fn reads(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.inputs.extend(paths.into_iter().map(Into::into));
        self
    }

    pub fn lays(mut self, layers: &'a [PathBuf]) -> Self {
        self.layers.extend(layers.iter().map(PathBuf::as_path));
        self.reads(layers)
    }

    pub fn loads(mut self, scenes: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.scenes.extend(scenes.into_iter().map(PathBuf::as_path));
        self
    }

    pub fn writes(mut self, what: &'static str, file: &'a Option<PathBuf>) -> Self {
        self.outputs.extend(file.as_deref().map(|file| (what, file)));
        self
    }

    pub fn check(&self, root: Option<&Path>) -> Result<()> {
        let mut places = Vec::new();
        for &(what, file) in &self.outputs {
            ensure!(!file.is_dir(), "{}: it is a folder, and the {what} needs the name of a file", file.display());
            let folder = folder_of(file);
            ensure!(folder.is_dir(), "{}: there is no such folder for the {what}", folder.display());
            // Any number of outputs can go to a device.
            if file.exists() && !file.is_file() {
                continue;
            }
            let name = file.file_name().unwrap_or_default();
            let place = file.canonicalize().or_else(|_| folder.canonicalize().map(|folder| folder.join(name)))?;
            if let Some((other, _)) = places.iter().find(|(_, known)| *known == place) {
                bail!("{}: the {other} and the {what} would not both fit in it. Give each a file", file.display());
            }
            places.push((what, place));
        }
        let replaced: Vec<_> = self.outputs.iter().filter(|(_, file)| file.is_file()).collect();
        if replaced.is_empty() {
            return Ok(());
        }
        for input in self.all_inputs(root) {
            let is_input = |file: &Path| same_file::is_same_file(&input, file).unwrap_or(false);
            if let Some((what, file)) = replaced.iter().find(|(_, file)| is_input(file)) {
                bail!("{}: it is an input of this command, so the {what} is not written over it", file.display());
            }
        }
        Ok(())
    }

    /// Only regular files, since opening a pipe would wait.
    fn all_inputs(&self, root: Option<&Path>) -> Vec<PathBuf> {
        let mut reached = Vec::new();
        for scene in &self.scenes {
            match Address::of(scene) {
                Address::File(folder) if folder.is_dir() => {
                    reached.extend(files_under(&folder).filter(|it| is_asset(it)))
                }
                Address::File(file) | Address::Pack(file, _) => {
                    let name = Key::file(&file.file_name().unwrap_or_default().to_string_lossy());
                    reached.extend(file_of(folder_of(&file), &name));
                }
            }
        }
        let scene_folders = self.scenes.iter().flat_map(|scene| [*scene, folder_of(scene)]);
        let below: Vec<_> = scene_folders.chain(root).filter(|folder| folder.is_dir()).collect();
        for layer in &self.layers {
            for file in files_under(layer) {
                let way = folder_of(file.strip_prefix(layer).unwrap_or(&file)).to_string_lossy();
                for name in named_by(&file) {
                    let key = Key::file(&format!("{way}/{}", name.path()));
                    reached.extend(below.iter().filter_map(|folder| file_of(folder, &key)));
                }
            }
        }
        let mut inputs: Vec<_> = self.inputs.iter().flat_map(|path| files_under(path)).collect();
        let mut seen = HashSet::new();
        while let Some(file) = reached.pop() {
            if file.is_file() && seen.insert(file.canonicalize().ok()) {
                reached.extend(named_by(&file).iter().filter_map(|key| file_of(folder_of(&file), key)));
                inputs.push(file);
            }
        }
        let id_files: Vec<_> = inputs.iter().map(|file| file.with_added_extension("id")).collect();
        inputs.extend(id_files.into_iter().filter(|file| file.is_file()));
        inputs
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file stands for itself.
fn files_under(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// The files of a model, an atlas or a list of regions, from its folder.
fn named_by(file: &Path) -> Vec<Key> {
    let (buffers, images) = named_files(file);
    let mut keys: Vec<_> = buffers.iter().chain(&images).map(|path| Key::file(path)).collect();
    if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
        && let Ok(bytes) = std::fs::read(file)
        && let Ok(list) = JsonText::from_bytes(bytes).and_then(|text| text.parse::<Value>())
    {
        let regions = list["regions"].as_array().into_iter().flatten();
        let assets = regions.filter_map(|region| region["assets"].as_array()).flatten();
        keys.extend(assets.filter_map(|asset| asset.as_str().or(asset["key"].as_str())).map(Key::new));
    }
    keys
}
