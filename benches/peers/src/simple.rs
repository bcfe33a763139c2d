//! `assets_manager` on threads with `write_texture` in each frame, and a plain loop that does all in one frame.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use anyhow::Result;
use assets_manager::{AssetCache, BoxedError, FileAsset};

use crate::content::{Content, Picture, Piece, Uploaded, pieces};
use crate::device::{Gpu, bytes_of};
use crate::trial::{Contender, Job, Program, Reach};

/// The plain loop submits after this much, so that wgpu's staging memory is used again.
const BATCH: usize = 16 << 20;

struct Ktx2(Picture);
struct Image<const IS_SRGB: bool>(Picture);
struct Buffer(Vec<u8>);

impl FileAsset for Ktx2 {
    const EXTENSION: &'static str = "ktx2";

    fn from_bytes(bytes: Cow<[u8]>) -> Result<Self, BoxedError> {
        Ok(Self(Picture::decode(bytes.into_owned(), false)?))
    }
}

impl<const IS_SRGB: bool> FileAsset for Image<IS_SRGB> {
    const EXTENSIONS: &'static [&'static str] = &["png", "jpg"];

    fn from_bytes(bytes: Cow<[u8]>) -> Result<Self, BoxedError> {
        Ok(Self(Picture::decode(bytes.into_owned(), IS_SRGB)?))
    }
}

impl FileAsset for Buffer {
    const EXTENSION: &'static str = "bin";

    fn from_bytes(bytes: Cow<[u8]>) -> Result<Self, BoxedError> {
        Ok(Self(bytes.into_owned()))
    }
}

/// It keeps no copy in the cache, which is quicker and takes less memory.
fn load(cache: &AssetCache, piece: &Piece) -> Result<Content> {
    let id = |file: &str| file.rsplit_once('.').map_or(file, |(stem, _)| stem).replace('/', ".");
    Ok(Content::Picture(match piece {
        Piece::Picture { file, .. } if file.ends_with(".ktx2") => cache.load_owned::<Ktx2>(&id(file))?.0,
        Piece::Picture { file, is_srgb: true } => cache.load_owned::<Image<true>>(&id(file))?.0,
        Piece::Picture { file, is_srgb: false } => cache.load_owned::<Image<false>>(&id(file))?.0,
        Piece::Geometry { buffer, document } => {
            return Content::meshes(document, &cache.load_owned::<Buffer>(&id(buffer))?.0);
        }
    }))
}

pub struct Simple {
    gpu: Gpu,
    folder: PathBuf,
    threads: usize,
    cache: Option<AssetCache>,
    /// For the plain loop.
    to_read: Vec<Piece>,
    loaded: (mpsc::Sender<Result<Content>>, mpsc::Receiver<Result<Content>>),
    missing: usize,
    uploaded: Uploaded,
}

impl Simple {
    pub fn new(gpu: Gpu, job: &Job) -> Result<Self> {
        let source = assets_manager::source::FileSystem::new(&job.folder)?;
        let cache = (job.contender == Contender::AssetsManager).then(|| AssetCache::without_hot_reloading(source));
        let (to_read, missing, uploaded) = Default::default();
        Ok(Self {
            gpu,
            folder: job.folder.clone(),
            threads: job.threads,
            cache,
            to_read,
            loaded: mpsc::channel(),
            missing,
            uploaded,
        })
    }
}

impl Program for Simple {
    fn ask(&mut self, files: &[String]) -> Result<()> {
        self.to_read = pieces(&self.folder, files)?;
        self.missing = self.to_read.len();
        let Some(cache) = &self.cache else { return Ok(()) };
        let queue = Arc::new(Mutex::new(std::mem::take(&mut self.to_read).into_iter()));
        for _ in 0..self.threads {
            let cache = cache.clone();
            let queue = queue.clone();
            let loaded = self.loaded.0.clone();
            let next = move || queue.lock().ok()?.next();
            std::thread::spawn(move || {
                std::iter::from_fn(next).try_for_each(|piece| loaded.send(load(&cache, &piece)).ok())
            });
        }
        Ok(())
    }

    fn frame(&mut self) -> Result<()> {
        let read = std::mem::take(&mut self.to_read).into_iter().map(|piece| match piece {
            Piece::Picture { file, is_srgb } => {
                Picture::decode(std::fs::read(self.folder.join(file))?, is_srgb).map(Content::Picture)
            }
            Piece::Geometry { buffer, document } => {
                Content::meshes(&document, &std::fs::read(self.folder.join(buffer))?)
            }
        });
        let mut written = 0;
        for content in read.chain(self.loaded.1.try_iter()) {
            let content = content?;
            self.uploaded.add(&self.gpu, &content);
            self.missing -= 1;
            written += if let Content::Picture(picture) = &content { picture.bytes.len() } else { 0 };
            if written >= BATCH {
                written = 0;
                self.gpu.end_frame()?;
                if self.cache.is_some() {
                    return Ok(());
                }
            }
        }
        self.gpu.end_frame()
    }

    fn reach(&mut self) -> Result<Reach> {
        Ok(if self.missing == 0 { Reach::Whole } else { Reach::Loading })
    }

    fn wait_for_gpu(&mut self) -> Result<()> {
        self.gpu.wait()
    }

    fn texture_bytes(&mut self) -> u64 {
        self.uploaded.textures.iter().map(|view| bytes_of(view.texture())).sum()
    }

    fn unload(&mut self) {
        self.uploaded = Uploaded::default();
    }
}
