//! Where the files of a scene are, and how far a scene that may come from anybody can reach.
//!
//! With `--root` it may name any file under that, and no other. Without, it may name any file in its own folder. Exporters
//! also write `../textures/a.png`, so outside that folder it may name what is plainly an asset, by a relative path.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context as _, Result, bail};
use parking_lot::Mutex;
use resident::for_the_command::{file_of, named_files, type_by_content, type_by_name};
use resident::{Changes, Chunk, Dir, Http, Key, Source};

use crate::files::folder_of;

pub struct Home {
    reach: Reach,
    /// The files outside the scene's folder that have been named to the user.
    told: Mutex<HashSet<Key>>,
}

enum Reach {
    /// With the spellings that an absolute path under it may start with.
    Root(Dir, Vec<PathBuf>),
    Folder(Folder),
    RootUrl(Http),
    /// Only the first has the user's headers and signature.
    FolderUrl {
        inside: Http,
        outside: Http,
        folder: String,
    },
}

struct Folder {
    path: PathBuf,
    inside: Dir,
    outside: Dir,
    scene: Key,
    buffers: OnceLock<Vec<Key>>,
}

fn refusal(cause: &str) -> io::Error {
    let advice = "If you trust it, name a folder that has both with --root";
    io::Error::new(io::ErrorKind::PermissionDenied, format!("it is outside the scene's folder, and {cause}. {advice}"))
}

fn is_absolute(key: &Key) -> bool {
    matches!(key.path().as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
}

fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

/// For a file outside the scene's folder.
fn check_name(key: &Key) -> io::Result<()> {
    let name = Path::new(key.path().split('?').next().unwrap_or_default());
    if is_absolute(key) {
        Err(refusal("its path is absolute"))
    } else if has_extension(name, "bin") || ["texture", "model", "audio", "font"].contains(&type_by_name(name)) {
        Ok(())
    } else {
        Err(refusal("is neither an image nor a .bin file"))
    }
}

impl Folder {
    /// Fails unless a file outside the folder is what the scene says.
    async fn check(&self, key: &Key) -> io::Result<()> {
        check_name(key)?;
        let head = self.outside.read(key, 0..64).await?;
        let buffers = self.buffers.get_or_init(|| {
            named_files(&self.path.join(self.scene.path())).0.iter().map(|path| Key::file(path)).collect()
        });
        let target = file_of(&self.path, key).map(std::fs::canonicalize).transpose()?.unwrap_or_default();
        if has_extension(key.path(), "bin") || buffers.contains(key) {
            return has_extension(target, "bin").then_some(()).ok_or_else(|| refusal("is no .bin file"));
        }
        let is_asset = has_extension(target, "gltf") || type_by_content(head.bytes()).is_some();
        is_asset.then_some(()).ok_or_else(|| refusal("its content is not what its name says"))
    }
}

impl Home {
    fn new(reach: Reach) -> Self {
        Self { reach, told: Mutex::default() }
    }

    /// With the file's key.
    pub fn of_file(path: &Path, root: Option<&Path>) -> Result<(Self, Key)> {
        let key = |path: &Path| {
            path.to_str().map(Key::file).with_context(|| format!("{}: the name is not UTF-8", path.display()))
        };
        let folder = folder_of(path);
        let Some(name) = path.file_name().filter(|_| !path.is_dir()) else {
            bail!("{}: it is a folder, and a file is needed here", path.display());
        };
        if let Some(root) = root {
            let key = key(&within(folder, root, path)?.join(name))?;
            let spellings = vec![root.canonicalize()?, std::path::absolute(root)?];
            return Ok((Self::new(Reach::Root(Dir::new(root), spellings)), key));
        }
        let scene = key(name.as_ref())?;
        let folder = Folder {
            path: folder.into(),
            inside: Dir::new(folder),
            outside: Dir::new(folder).unconfined(),
            scene: scene.clone(),
            buffers: OnceLock::new(),
        };
        Ok((Self::new(Reach::Folder(folder)), scene))
    }

    pub fn of_layer(folder: &Path) -> Self {
        Self::new(Reach::Root(Dir::new(folder), Vec::new()))
    }

    pub fn of_root_url(http: Http) -> Self {
        Self::new(Reach::RootUrl(http))
    }

    /// `folder` is the URL of both, and ends in `/`.
    pub fn of_folder_url(inside: Http, outside: Http, folder: String) -> Self {
        Self::new(Reach::FolderUrl { inside, outside: outside.unconfined(), folder })
    }

    fn tell(&self, key: &Key) {
        if self.told.lock().insert(key.clone()) {
            let name = crate::address::shown(key.path().as_ref());
            crate::output::note(format_args!("note: {name} is read from outside the scene's folder"));
        }
    }
}

/// Whether a key names a file of the same server that is not under `folder`.
fn leaves(folder: &str, key: &Key) -> bool {
    let origin = |url| crate::address::parts(url)[0];
    match crate::address::url(key.path().as_ref()) {
        Some(url) => origin(url).eq_ignore_ascii_case(origin(folder)) && !url.starts_with(folder),
        None => is_absolute(key) || key.path().starts_with("../"),
    }
}

impl Source for Home {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        match &self.reach {
            Reach::Root(dir, spellings) => {
                let relative =
                    spellings.iter().find_map(|root| Path::new(key.path()).strip_prefix(root).ok()?.to_str());
                dir.read(&relative.map_or_else(|| key.clone(), Key::file), range).await
            }
            // What the user has named may be a link to anywhere.
            Reach::Folder(folder) if key.path() == folder.scene.path() => folder.outside.read(key, range).await,
            Reach::Folder(folder) => match folder.inside.read(key, range.clone()).await {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none() => {
                    folder.check(key).await?;
                    self.tell(key);
                    folder.outside.read(key, range).await
                }
                result => result,
            },
            Reach::FolderUrl { outside, folder, .. } if leaves(folder, key) => {
                check_name(key)?;
                self.tell(key);
                outside.read(key, range).await
            }
            Reach::RootUrl(http) | Reach::FolderUrl { inside: http, .. } => http.read(key, range).await,
        }
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        match &self.reach {
            Reach::Root(dir, _) | Reach::Folder(Folder { outside: dir, .. }) => dir.watch(key, changes),
            Reach::RootUrl(http) | Reach::FolderUrl { inside: http, .. } => http.watch(key, changes),
        }
    }
}

/// The way from `root` to `folder`. `named` is for the error.
pub fn within(folder: &Path, root: &Path, named: &Path) -> Result<PathBuf> {
    let real = |path: &Path| path.canonicalize().with_context(|| path.display().to_string());
    match real(folder)?.strip_prefix(real(root)?) {
        Ok(way) => Ok(way.into()),
        Err(_) => bail!("{}: it is outside the root {}", named.display(), root.display()),
    }
}
