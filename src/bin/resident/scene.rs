//! Turns a path on the command line into a source and a key.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use resident::{Dir, Key};

pub fn locate(path: &Path, root: Option<&Path>) -> Result<(Dir, Key)> {
    let key = |path: &Path| {
        path.to_str().map(Key::file).with_context(|| format!("{}: the name is not UTF-8", path.display()))
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let Some(name) = path.file_name().filter(|_| !path.is_dir()) else {
        bail!("{}: it is a folder, and a file is needed here", path.display());
    };
    let Some(root) = root else { return Ok((Dir::new(folder).unconfined(), key(name.as_ref())?)) };
    let real = |path: &Path| path.canonicalize().with_context(|| path.display().to_string());
    match real(folder)?.strip_prefix(real(root)?) {
        Ok(within) => Ok((Dir::new(root), key(&within.join(name))?)),
        Err(_) => bail!("{}: it is outside the root {}", path.display(), root.display()),
    }
}
