//! Where the files of a scene are, and how far a scene that may come from anybody can reach.
//!
//! With `--root` it may name any file under that, and no other. Without, it may name any file in its own folder. Exporters
//! also write `../textures/a.png`, so outside that folder it may name what is plainly an asset, by a relative path.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use parking_lot::Mutex;
use resident::internal::formats::sniff::{type_by_content, type_by_name};
use resident::internal::io::http::{confine_headers, leaves_base};
use resident::internal::io::manifest::parts::named_files;
use resident::internal::io::source::file_of;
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
    Layer(Dir),
    RootUrl(Http),
    /// Only the first has the user's headers and signature.
    FolderUrl {
        inside: Http,
        outside: Http,
    },
}

struct Folder {
    path: PathBuf,
    inside: Dir,
    outside: Dir,
    scene: Key,
    buffers: Mutex<Buffers>,
}

/// What the models that have been read name as their buffers.
#[derive(Default)]
struct Buffers {
    known: HashSet<Key>,
    /// They are looked into only if a file outside is asked for.
    new_models: HashSet<Key>,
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
    fn note_read(&self, key: &Key) {
        if key.path() == self.scene.path() || type_by_name(key.path().as_ref()) == "model" {
            self.buffers.lock().new_models.insert(Key::file(key.path()));
        }
    }

    fn is_buffer(&self, key: &Key) -> bool {
        let Buffers { known, new_models } = &mut *self.buffers.lock();
        for model in new_models.drain() {
            let way = folder_of(model.path().as_ref()).to_string_lossy();
            let (buffers, _) = file_of(&self.path, &model).map(|file| named_files(&file)).unwrap_or_default();
            known.extend(buffers.iter().map(|path| Key::file(&format!("{way}/{path}"))));
        }
        known.contains(key)
    }

    /// Fails unless a file outside the folder is what the scene says.
    async fn check(&self, key: &Key) -> io::Result<()> {
        check_name(key)?;
        let head = self.outside.read(key, 0..64).await?;
        let target = file_of(&self.path, key).map(std::fs::canonicalize).transpose()?.unwrap_or_default();
        if has_extension(key.path(), "bin") || self.is_buffer(key) {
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
            buffers: Mutex::default(),
        };
        Ok((Self::new(Reach::Folder(folder)), scene))
    }

    pub fn of_layer(folder: &Path) -> Self {
        Self::new(Reach::Layer(Dir::new(folder)))
    }

    pub fn of_root_url(http: Http) -> Self {
        Self::new(Reach::RootUrl(confine_headers(http)))
    }

    /// Both have the URL of the scene's folder.
    pub fn of_folder_url(inside: Http, outside: Http) -> Self {
        Self::new(Reach::FolderUrl { inside: confine_headers(inside).unconfined(), outside: outside.unconfined() })
    }

    fn tell(&self, key: &Key) {
        if self.told.lock().insert(key.clone()) {
            let name = crate::address::shown(key.path().as_ref());
            crate::output::note(format_args!("note: {name} is read from outside the scene's folder"));
        }
    }
}

impl Source for Home {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        if let Reach::Folder(folder) = &self.reach {
            folder.note_read(key);
        }
        match &self.reach {
            // What lies below decides on those.
            Reach::Layer(_)
                if is_absolute(key)
                    || crate::address::url(key.path().as_ref()).is_some()
                    || key.path().starts_with("../") =>
            {
                Err(io::ErrorKind::NotFound.into())
            }
            Reach::Layer(dir) => dir.read(key, range).await,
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
            Reach::FolderUrl { inside, outside } if is_absolute(key) || leaves_base(inside, key) => {
                check_name(key)?;
                self.tell(key);
                outside.read(key, range).await
            }
            Reach::RootUrl(http) | Reach::FolderUrl { inside: http, .. } => http.read(key, range).await,
        }
    }

    fn watch(&self, key: &Key, changes: &Changes) {
        match &self.reach {
            Reach::Root(dir, _) | Reach::Layer(dir) | Reach::Folder(Folder { outside: dir, .. }) => {
                dir.watch(key, changes)
            }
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
