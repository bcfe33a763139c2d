//! Lets the library read images through Bevy's asset sources, be they files or parts of a glTF.

use std::io::{self, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Weak};

use bevy::asset::io::{AssetReaderError, ErasedAssetReader};
use bevy::asset::{AssetPath, AssetServerMode};
use bevy::platform::collections::HashMap;
use bevy::prelude::*;
use bevy::tasks::futures_lite::{AsyncReadExt as _, AsyncSeekExt as _};
use imagesize::ImageType;
use parking_lot::Mutex;
use resident::{Chunk, Key, Layers, Source};

/// How much is read to find an image's size. A JPEG has its thumbnail and its colour profile before that.
const HEADER_LENGTHS: [u64; 3] = [4 << 10, 128 << 10, 4 << 20];

#[derive(Clone)]
pub(crate) enum Location {
    File(AssetPath<'static>),
    Part(AssetPath<'static>, Range<u64>),
    /// A data URI has no place in a file that could be read as it is.
    Memory(Arc<[u8]>),
}

/// An image that the library can read by its key while this lives.
pub(crate) struct ImageFile {
    pub key: Key,
    /// With a number that grows when the content may have changed.
    location: Mutex<(Location, u64)>,
    registry: Weak<Registry>,
}

impl ImageFile {
    pub fn note_change(&self) {
        self.location.lock().1 += 1;
    }
}

impl Drop for ImageFile {
    fn drop(&mut self) {
        if let Some(registry) = self.registry.upgrade() {
            let mut files = registry.files.lock();
            if files.get(&self.key).is_some_and(|file| file.strong_count() == 0) {
                files.remove(&self.key);
            }
        }
    }
}

struct Registry {
    server: AssetServer,
    files: Mutex<HashMap<Key, Weak<ImageFile>>>,
    /// Those of tiled images, which may be in many files. Each has the start of their keys.
    folders: Mutex<HashMap<String, AssetPath<'static>>>,
}

impl Registry {
    fn reader(&self, path: &AssetPath<'static>) -> io::Result<&dyn ErasedAssetReader> {
        let source = self.server.get_source(path.source()).map_err(io::Error::other)?;
        match self.server.mode() {
            AssetServerMode::Unprocessed => Ok(source.reader()),
            AssetServerMode::Processed => source.processed_reader().map_err(io::Error::other),
        }
    }

    fn in_folder(&self, key: &Key) -> Option<AssetPath<'static>> {
        self.folders.lock().iter().find_map(|(start, folder)| {
            let rest = key.path().strip_prefix(start).filter(|rest| !rest.starts_with("../"))?;
            Some(AssetPath::from(folder.path().join(rest)).with_source(folder.source().clone_owned()))
        })
    }

    /// Returns the length of the file too.
    async fn read_file(&self, path: &AssetPath<'static>, range: Range<u64>) -> io::Result<(Vec<u8>, u64)> {
        let mut file = self.reader(path)?.read(path.path()).await.map_err(|error| match error {
            AssetReaderError::NotFound(_) => not_found(),
            AssetReaderError::Io(error) => io::Error::new(error.kind(), error),
            AssetReaderError::HttpError(_) => io::Error::other(error),
        })?;
        let mut bytes = Vec::new();
        let Ok(seekable) = file.seekable() else {
            file.read_to_end(&mut bytes).await?;
            return Ok(slice(&bytes, range));
        };
        let len = seekable.seek(SeekFrom::End(0)).await?;
        let range = within(range, len);
        seekable.seek(SeekFrom::Start(range.start)).await?;
        bytes.resize((range.end - range.start) as usize, 0);
        seekable.read_exact(&mut bytes).await?;
        Ok((bytes, len))
    }
}

fn within(range: Range<u64>, len: u64) -> Range<u64> {
    range.start.min(len)..range.end.min(len)
}

fn slice(bytes: &[u8], range: Range<u64>) -> (Vec<u8>, u64) {
    let range = within(range, bytes.len() as u64);
    (bytes[range.start as usize..range.end as usize].to_vec(), bytes.len() as u64)
}

fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "Bevy's asset source has no such file")
}

impl Source for Registry {
    async fn read(&self, key: &Key, range: Range<u64>) -> io::Result<Chunk> {
        let file = self.files.lock().get(key).cloned();
        let file = file.and_then(|file| file.upgrade()).map(|file| file.location.lock().clone());
        let in_folder = || Some((Location::File(self.in_folder(key)?), 0));
        let (location, revision) = file.or_else(in_folder).ok_or_else(not_found)?;
        let (bytes, len) = match location {
            Location::File(path) => self.read_file(&path, range).await?,
            Location::Memory(bytes) => slice(&bytes, range),
            Location::Part(path, part) => {
                let len = part.end - part.start;
                let range = within(range, len);
                (self.read_file(&path, part.start + range.start..part.start + range.end).await?.0, len)
            }
        };
        Ok(Chunk::new(bytes, len, revision))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub size: UVec2,
    pub extension: &'static str,
    pub file_len: u64,
}

/// Bevy's asset sources, under those that the plugin was given.
#[derive(Clone)]
pub(crate) struct Files {
    registry: Arc<Registry>,
    layers: Arc<Layers>,
    pub has_other_sources: bool,
}

impl Files {
    pub fn new(server: AssetServer, others: impl ExactSizeIterator<Item = impl FnOnce(Layers) -> Layers>) -> Self {
        let registry = Arc::new(Registry { server, files: default(), folders: default() });
        let has_other_sources = others.len() > 0;
        let layers = others.fold(Layers::new().with(registry.clone()), |layers, add| add(layers));
        Self { registry, layers: Arc::new(layers), has_other_sources }
    }

    pub fn source(&self) -> impl Source {
        self.layers.clone()
    }

    pub fn server(&self) -> &AssetServer {
        &self.registry.server
    }

    /// An image of that name that is open already is moved to `location`.
    pub fn open(&self, name: &str, location: Location) -> Arc<ImageFile> {
        let key = Key::file(name);
        let mut files = self.registry.files.lock();
        if let Some(file) = files.get(&key).and_then(Weak::upgrade) {
            file.location.lock().0 = location;
            return file;
        }
        let registry = Arc::downgrade(&self.registry);
        let file = Arc::new(ImageFile { key: key.clone(), location: Mutex::new((location, 0)), registry });
        files.insert(key, Arc::downgrade(&file));
        file
    }

    /// Lets the library read an image, and the files beside and below it. Returns its key.
    pub fn open_folder_of(&self, path: &AssetPath<'static>) -> Key {
        let key = Key::file(&path.without_label().to_string());
        let name = path.path().to_string_lossy().replace('\\', "/");
        let (folder, rest) =
            name.split_at(name[..name.find('{').unwrap_or(name.len())].rfind('/').map_or(0, |at| at + 1));
        let folder = AssetPath::from(std::path::PathBuf::from(folder)).with_source(path.source().clone_owned());
        self.registry.folders.lock().insert(key.path().strip_suffix(rest).unwrap_or_default().into(), folder);
        path.label().map_or(key.clone(), |label| Key::new(&format!("{key}#{label}")))
    }

    pub async fn has_meta(&self, path: &AssetPath<'static>) -> bool {
        let Ok(reader) = self.registry.reader(path) else { return false };
        reader.read_meta(path.path()).await.is_ok()
    }

    /// Fails for a format that the library does not stream.
    pub async fn header(&self, file: &ImageFile) -> io::Result<Header> {
        for len in HEADER_LENGTHS {
            let start = self.layers.read(&file.key, 0..len).await?;
            let Ok(size) = imagesize::blob_size(start.bytes()) else { continue };
            let extension = match imagesize::image_type(start.bytes()) {
                Ok(ImageType::Png) => "png",
                Ok(ImageType::Jpeg) => "jpeg",
                Ok(ImageType::Webp) => "webp",
                Ok(ImageType::Ktx2) => "ktx2",
                Ok(ImageType::Dds) => "dds",
                Ok(ImageType::Bmp) => "bmp",
                Ok(ImageType::Tga) => "tga",
                _ => break,
            };
            let size = UVec2::new(size.width as u32, size.height as u32);
            return Ok(Header { size, extension, file_len: start.file_len() });
        }
        Err(io::Error::new(io::ErrorKind::InvalidData, "it is not an image of a known format"))
    }

    pub async fn read_whole(&self, file: &ImageFile) -> io::Result<(Header, Chunk)> {
        let header = self.header(file).await?;
        Ok((header, self.layers.read(&file.key, 0..header.file_len).await?))
    }
}
