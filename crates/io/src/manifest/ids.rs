//! Gives, checks, moves and copies the ids of files on disk.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use resident_core::error::{Error, ErrorKind, Result};
use resident_core::identity::{Id, Key};

use super::sidecar::{self, Sidecar};
use super::transactions::{self, Staging};
use super::{RULES_FILE, parts};
use crate::disk::{self, At as _};

/// Looks after the id files of a folder: `rock.png.id` beside `rock.png`. Files and folders whose names start with a dot
/// have none, nor has the `resident.toml` at its top.
///
/// Every call first finishes or undoes a move or copy that was stopped there.
pub struct Ids<'a> {
    entropy: Box<dyn FnMut() -> [u8; 16] + 'a>,
}

/// What [`Ids`] has found or done.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IdReport {
    /// Of files and their parts. Keys are from the folder, or for a move or copy the paths of the targets.
    pub ids: Vec<(Key, Id)>,
    /// Duplicate and broken ids.
    pub errors: Vec<Error>,
    /// Files that have no id, or whose parts could not be read.
    pub warnings: Vec<Error>,
}

pub(super) fn duplicate(id: Id, first: &Key, second: &Key) -> Error {
    Error::invalid(format!(
        "{first} and {second} have the same id, {id}. Delete the id file of the copy, and assign again"
    ))
}

/// An asset, and its id file if that can be read.
pub(super) struct Found {
    pub key: Key,
    pub path: PathBuf,
    pub sidecar: Option<Sidecar>,
    pub is_broken: bool,
}

/// The assets under a folder, and whether two have the same id.
pub(super) fn scan(folder: &Path, errors: &mut Vec<Error>) -> Result<(Vec<Found>, bool)> {
    transactions::recover(folder)?;
    let mut all = Vec::new();
    let mut owners = HashMap::new();
    let mut has_duplicates = false;
    for relative in disk::files(folder, false)?.into_iter().filter(|it| *it != Path::new(RULES_FILE)) {
        let path = folder.join(&relative);
        if let Some(asset) = sidecar::asset_of(&path) {
            let cause = "its asset is gone. Move it to where that is now, or delete it";
            errors.extend((!asset.is_file()).then(|| Error::new(ErrorKind::NotFound, cause).of(&disk::name(&path))));
            continue;
        }
        let Ok(key) = disk::key_of(&relative).map_err(|error| errors.push(error)) else { continue };
        let read = Sidecar::read(&path);
        let is_broken = read.is_err();
        let sidecar = read.map_err(|error| errors.push(error)).unwrap_or_default();
        // A copied file repeats the ids of all its parts too, and one error is enough for that.
        let mut repeated = sidecar
            .iter()
            .flat_map(|it| it.ids(&key))
            .filter_map(|(key, id)| Some(duplicate(id, &owners.insert(id, key.clone())?, &key)));
        has_duplicates |= repeated.next().map(|error| errors.push(error)).is_some();
        drop(repeated);
        all.push(Found { key, path, sidecar, is_broken });
    }
    Ok((all, has_duplicates))
}

/// Where `from` goes, as for `mv` and `cp`.
fn target(from: &Path, to: &Path, into: bool) -> Result<PathBuf> {
    fs::symlink_metadata(from).at(from)?;
    if sidecar::asset_of(from).is_some_and(|asset| asset.is_file()) {
        return Err(Error::invalid("it is an id file, which goes with its asset")).at(from);
    }
    let into = into
        || to.is_dir()
        || to.as_os_str().as_encoded_bytes().last().is_some_and(|&it| std::path::is_separator(it.into()));
    let name = || from.file_name().ok_or_else(|| Error::invalid("name the folder itself")).at(from);
    let target = if into { to.join(name()?) } else { to.to_owned() };
    match [sidecar::path_of(&target), target.clone()].iter().rfind(|path| disk::exists(path)) {
        Some(path) => Err(Error::invalid("it is there already, and is not overwritten")).at(path),
        None if !from.is_dir() && sidecar::asset_of(&target).is_some() => {
            Err(Error::invalid("that is the name of an id file")).at(&target)
        }
        None => Ok(target),
    }
}

/// The files that `from` stands for, each with where it goes.
fn pairs(from: &Path, target: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    if !from.is_dir() {
        return Ok(vec![(from.to_owned(), target.to_owned())]);
    }
    let files = disk::files(from, false)?.into_iter().filter(|path| sidecar::asset_of(path).is_none());
    Ok(files.map(|relative| (from.join(&relative), target.join(relative))).collect())
}

/// Replaces the text of ids, in UTF-8 and in UTF-16. No length changes, so binary files stay sound.
fn remap(bytes: &mut [u8], new_ids: &HashMap<Id, Id>) {
    for width in [1, 2] {
        for start in 0..bytes.len().saturating_sub((Id::TEXT_LEN - 1) * width) {
            let letters = &mut bytes[start..];
            if letters[8 * width] == b'-'
                && let Some(old) =
                    Id::from_text(&std::array::from_fn::<_, { Id::TEXT_LEN }, _>(|at| letters[at * width]))
                && let Some(new) = new_ids.get(&old)
            {
                for (letter, new) in letters.iter_mut().step_by(width).zip(new.to_string().bytes()) {
                    *letter = new;
                }
            }
        }
    }
}

fn copy_file(from: &Path, to: &Path, new_ids: &HashMap<Id, Id>) -> Result<()> {
    // Those have checksums, and refer to nothing.
    if matches!(parts::type_of(from, &parts::head(from).at(from)?), "texture" | "audio" | "font") {
        return fs::File::open(from)
            .and_then(|mut source| {
                let mut copy = fs::File::create(to)?;
                std::io::copy(&mut source, &mut copy).and_then(|_| copy.sync_all())
            })
            .at(from);
    }
    let mut bytes = fs::read(from).at(from)?;
    remap(&mut bytes, new_ids);
    disk::write_through(to, &bytes).at(from)
}

impl<'a> Ids<'a> {
    /// `entropy` gives 16 random bytes for each new id.
    pub fn new(entropy: impl FnMut() -> [u8; 16] + 'a) -> Self {
        Self { entropy: Box::new(entropy) }
    }

    fn new_id(&mut self) -> Id {
        Id::from_entropy((self.entropy)())
    }

    /// Gives an id to each file under `folder` that has none, and to the parts of models and atlases. A part keeps its id
    /// if a re-export leaves its name or its content as it was. With a duplicate, nothing is written.
    ///
    /// # Errors
    /// If the folder cannot be read, or an id file cannot be written.
    pub fn assign(&mut self, folder: impl AsRef<Path>) -> Result<IdReport> {
        let mut report = IdReport::default();
        let (found, has_duplicates) = scan(folder.as_ref(), &mut report.errors)?;
        for Found { key, path, sidecar: old, .. } in found.into_iter().filter(|it| !it.is_broken && !has_duplicates) {
            let mut new = old.clone().unwrap_or_else(|| Sidecar::new(self.new_id()));
            match parts::survey(&path, true) {
                Ok(survey) => new.follow(&survey.parts, || Some(self.new_id())),
                Err(error) => report.warnings.push(error.of(&key)),
            }
            if old.as_ref() != Some(&new) {
                disk::replace(&sidecar::path_of(&path), &new.to_json())?;
            }
            report.ids.extend(new.ids(&key));
        }
        Ok(report)
    }

    /// Lists the ids under `folder`, and what is wrong with them.
    ///
    /// # Errors
    /// If the folder cannot be read.
    pub fn check(folder: impl AsRef<Path>) -> Result<IdReport> {
        let mut report = IdReport::default();
        for Found { key, path, sidecar, is_broken } in scan(folder.as_ref(), &mut report.errors)?.0 {
            let Some(stored) = sidecar else {
                report.warnings.extend((!is_broken).then(|| Error::new(ErrorKind::NotFound, "it has no id").of(&key)));
                continue;
            };
            let mut present = stored.clone();
            match (!stored.parts.is_empty()).then(|| parts::survey(&path, true)) {
                Some(Ok(survey)) => present.follow(&survey.parts, || None),
                Some(Err(error)) => report.warnings.push(error.of(&key)),
                None => {}
            }
            if stored.ids(&key).collect::<BTreeMap<_, _>>() != present.ids(&key).collect() {
                report.errors.push(Error::invalid("its parts have changed. Assign the ids again").of(&key));
            }
            report.ids.extend(present.ids(&key));
        }
        Ok(report)
    }

    /// Moves a file with its id, or a folder, to `to`, or into that if it is a folder.
    ///
    /// # Errors
    /// If something is in the way, or it cannot be renamed, as to another drive. Nothing has changed then.
    pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<IdReport> {
        let from = from.as_ref();
        let to = to.as_ref();
        let mut report = IdReport::default();
        [from, to].into_iter().try_for_each(transactions::recover)?;
        let target = target(from, to, false)?;
        for (from, to) in pairs(from, &target)? {
            match Sidecar::read(&from)? {
                Some(sidecar) => report.ids.extend(sidecar.ids(&disk::name(&to))),
                None => report.warnings.push(Error::new(ErrorKind::NotFound, "it has no id").of(&disk::name(&to))),
            }
        }
        fs::create_dir_all(disk::parent(&target)).at(&target)?;
        if from.is_file() && !report.ids.is_empty() {
            transactions::rename(from, &target)?
        } else {
            fs::rename(from, &target).at(from)?
        };
        Ok(report)
    }

    /// Copies files and folders to `to`, or into that if it is a folder or they are several. The copies get new ids, and
    /// where one has the id of another that is copied, or of its part, it gets the new one. Paths in them stay as they are.
    ///
    /// # Errors
    /// If something is in the way, an id is duplicate or broken, or a file cannot be copied. Nothing has changed then.
    pub fn copy(&mut self, from: &[impl AsRef<Path>], to: impl AsRef<Path>) -> Result<IdReport> {
        let sources = from.iter().map(AsRef::as_ref);
        let to = to.as_ref();
        sources.clone().chain([to]).try_for_each(transactions::recover)?;
        let mut plan = BTreeMap::new();
        let mut new_ids = HashMap::new();
        let mut owners = HashMap::new();
        for source in sources {
            for (from, to) in pairs(source, &target(source, to, from.len() > 1)?)? {
                let key = disk::name(&from);
                let stored = Sidecar::read(&from)?;
                let mut sidecar = stored.unwrap_or_else(|| Sidecar::new(self.new_id()));
                for id in sidecar.parts.iter_mut().map(|part| &mut part.id).chain([&mut sidecar.id]) {
                    if let Some(other) = owners.insert(*id, key.clone()).filter(|other| *other != key) {
                        return Err(duplicate(*id, &other, &key));
                    }
                    *id = *new_ids.entry(*id).or_insert_with(|| self.new_id());
                }
                if let Some((other, _)) = plan.insert(to.clone(), (from, sidecar)) {
                    return Err(Error::invalid(format!("both {} and {key} would be copied there", other.display())))
                        .at(&to);
                }
            }
        }
        let anchor = to.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
        let staging = Staging::new(&Path::new(".").join(anchor))?;
        let mut report = IdReport::default();
        let staged = plan.iter().try_for_each(|(to, (from, sidecar))| {
            let within = to.strip_prefix(anchor).ok().filter(|it| it.components().all(|part| part.as_os_str() != ".."));
            let place = staging
                .place(within.ok_or_else(|| Error::invalid("`..` follows a folder that is not there")).at(to)?)?;
            copy_file(from, &place, &new_ids)?;
            report.ids.extend(sidecar.ids(&disk::name(to)));
            disk::write_through(&sidecar::path_of(&place), &sidecar.to_json()).at(to)
        });
        let committed = staged.and_then(|()| staging.commit());
        committed.and(staging.end()).map(|()| report)
    }
}

impl fmt::Debug for Ids<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ids").finish_non_exhaustive()
    }
}
