//! `resident`, with its defaults.

use std::collections::HashSet;

use anyhow::{Result, bail};
use resident::{
    Asset, Budget, Bytes, Cache, Config, Demand, Dir, Frame, Handle, MipLevel, Model, Pack, Presence, Resources, State,
    Texture,
};

use crate::device::{Gpu, bytes_of};
use crate::trial::{Contender, Job, Program, Reach};

pub struct Ours {
    gpu: Gpu,
    resources: Resources,
    streams: bool,
    textures: Vec<Asset<Texture>>,
    models: Vec<Asset<Model>>,
    frame: Option<Frame>,
    /// How many of the textures are known to be drawable, and to be whole.
    reached: [usize; 2],
}

impl Ours {
    pub fn new(gpu: Gpu, job: &Job) -> Result<Self> {
        let config = Config::new(Budget::device(Bytes::gib(16))).workers(job.threads).cache(Cache::Off);
        let resources = match job.contender {
            Contender::Cooked => {
                Resources::new(&gpu.device, &gpu.queue, Pack::open(job.folder.with_extension("pack"))?, config)?
            }
            _ => Resources::new(&gpu.device, &gpu.queue, Dir::new(&job.folder), config)?,
        };
        let streams = job.contender == Contender::Streamed;
        let textures = Vec::new();
        let models = Vec::new();
        Ok(Self { gpu, resources, streams, textures, models, frame: None, reached: [0; 2] })
    }
}

impl Program for Ours {
    fn ask(&mut self, files: &[String]) -> Result<()> {
        for file in files.iter().map(String::as_str) {
            match () {
                () if file.ends_with(".gltf") => self.models.push(self.resources.load(file)),
                () if self.streams => self.textures.push(self.resources.stream(file)),
                () => self.textures.push(self.resources.load(file)),
            }
        }
        Ok(())
    }

    fn frame(&mut self) -> Result<()> {
        self.frame = None;
        for texture in self.textures.iter().filter(|_| self.streams) {
            self.resources.demand(texture, Demand::level(MipLevel::FINEST));
        }
        self.frame = Some(self.resources.begin_frame(&[]));
        self.gpu.end_frame()
    }

    fn reach(&mut self) -> Result<Reach> {
        let frame = self.frame.as_ref().expect("a frame has begun");
        let [drawable, whole] = &mut self.reached;
        *drawable +=
            self.textures[*drawable..].iter().take_while(|it| !frame.texture(*it).presence().is_fallback()).count();
        *whole +=
            self.textures[*whole..].iter().take_while(|it| frame.texture(*it).presence() == Presence::Whole).count();
        if !frame.is_settled() {
            let is_drawable = self.models.is_empty() && *drawable == self.textures.len();
            return Ok(if is_drawable { Reach::Drawable } else { Reach::Loading });
        }
        if *whole < self.textures.len() || self.models.iter().any(|it| self.resources.state(it) != State::Ready) {
            bail!("it has settled without all assets: {:?}", self.resources.failures());
        }
        Ok(Reach::Whole)
    }

    fn wait_for_gpu(&mut self) -> Result<()> {
        self.gpu.wait()
    }

    fn texture_bytes(&mut self) -> u64 {
        let mut all: HashSet<Handle<Texture>> = self.textures.iter().map(Asset::handle).collect();
        if !self.models.is_empty() {
            all.extend(
                self.resources.summaries(&self.resources.assets()).into_iter().filter_map(|asset| asset.texture),
            );
        }
        let frame = self.frame.as_ref().expect("a frame has begun");
        all.into_iter().map(|texture| bytes_of(frame.texture(texture).texture())).sum()
    }

    fn unload(&mut self) {
        (self.textures, self.models) = Default::default();
    }
}
