//! Cooks a model into one GLB: its JSON, then each mesh and each image that it embeds, in chunks of their own.

use std::collections::BTreeMap;

use pollster::block_on;
use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::{MaterialTexture, MeshData, TextureSettings};
use resident_formats::gltf::rewrite::{self, Built, Geometry, Rewrite};
use resident_formats::gltf::{Container, Document, LevelError, ignored_features};
use resident_formats::{json, simplify};
use resident_io::pack::derived::name_of;
use resident_io::pack::{Compression, DependencyKind, PackChunk};
use resident_runtime::internal::{Buffers, Detached, File, Gltf, HEAD_BYTES};
use resident_runtime::wgpu;

use super::artifact::{Artifact, Cooked, Notes, Shelf};
use super::pool::Need;
use super::rules::Rule;
use super::state::Job;
use super::texture::{self, Use, Uses};

struct Model<'a> {
    job: &'a Job<'a>,
    key: &'a Key,
    buffers: Buffers,
}

/// An image that is no file of its own.
struct Embedded {
    index: usize,
    key: Key,
    file: Result<File>,
    uses: Uses,
}

/// By the image's number.
fn uses_of(document: &Document) -> Result<BTreeMap<usize, Uses>> {
    let mut all = Vec::new();
    for material in 0..document.material_count() {
        document.material(material, &mut |image, usage| {
            let settings = usage.settings(TextureSettings::new(usage.role).ignore_exif());
            all.push(image.map(|image| (image, Use::of(&settings))));
            MaterialTexture::absent(usage.role)
        });
    }
    let mut uses = BTreeMap::<_, Uses>::new();
    for (image, used) in all.into_iter().collect::<Result<Vec<_>>>()? {
        document.image(image)?;
        uses.entry(image).or_default().insert(used);
    }
    Ok(uses)
}

/// How a model that is copied uses the images in other files.
pub(super) fn textures(job: &Job, key: &Key) -> Result<Vec<(Key, Use)>> {
    let opener = Detached::new(job.inputs.clone(), key, None, wgpu::Features::all());
    let (mut gltf, _) = block_on(Gltf::open_with_text(&opener.context))?;
    let images = uses_of(&gltf.document)?.into_iter().map(|(index, uses)| (gltf.image(index).0, uses));
    let files = images.filter(|(key, _)| key.label().is_none());
    Ok(files.flat_map(|(key, uses)| uses.into_iter().map(move |used| (key.clone(), used))).collect())
}

pub(super) fn cook(job: &Job, key: &Key, rule: &Rule) -> Result<Cooked> {
    let pool = &job.state.pool;
    let opener = Detached::new(job.inputs.clone(), key, None, wgpu::Features::all());
    let head = block_on(opener.context.head(opener.context.file()))?;
    let text = Container::parse(head.bytes(), head.file_len())?.json;
    let _open = pool.reserve(Need::Container, 2 * json::scratch_bytes((text.end - text.start) as usize));
    let (mut gltf, text) = block_on(Gltf::open_with_text(&opener.context))?;
    let mut uses = uses_of(&gltf.document)?;
    let mut notes = Notes::default();
    let mut embedded = Vec::new();
    for index in 0..gltf.document.image_count() {
        let (key, file) = gltf.image(index);
        let uses = uses.remove(&index).unwrap_or_default();
        if key.label().is_some() {
            embedded.push(Embedded { index, key, file, uses });
        } else if !uses.is_empty() {
            notes.textures.extend(uses.into_iter().map(|used| (key.clone(), used)));
            notes.dependencies.push((key, DependencyKind::Runtime));
        }
    }
    let document = &gltf.document;
    let model = Model { job, key, buffers: gltf.buffers.clone() };
    document.model_parts()?;
    document.skins().try_for_each(|plan| plan.map(drop))?;
    document.animations().try_for_each(|plan| plan.map(drop))?;

    // A loader's first read of the file is then only JSON.
    let mut rewrite = Rewrite::new(document, &text, HEAD_BYTES)?;
    let others = rewrite::other_accessors(document)?;
    let geometries = rewrite::geometries(document);
    let mut chunks = {
        Limits::default().check_bytes(Bytes::new(others.bytes()))?;
        let _room = pool.reserve(Need::Part, 4 * others.bytes());
        let arrays = others.write(&block_on(model.buffers.fetch(&model.reader().context, others.slices()))?)?;
        job.add(&arrays.bytes, &PackChunk::starting_at(rewrite.add_others(&others, &arrays)))?
    };
    let mut place = |part: Vec<PackChunk>, start: u64| chunks.extend(part.into_iter().map(|it| it.moved_by(start)));
    let mut with_levels = 0;
    for (geometry, cooked) in geometries.iter().zip(pool.map(&geometries, |it| model.mesh(it, rule))) {
        let levels = cooked?;
        with_levels += usize::from(levels.len() > 1);
        let starts =
            rewrite.add_geometry(geometry, &levels.iter().map(|it| (it.0, &it.1, it.2.len())).collect::<Vec<_>>());
        for ((.., cooked), start) in levels.into_iter().rev().zip(starts) {
            place(cooked.chunks, start);
        }
    }
    for (image, artifact) in embedded.iter().zip(pool.map(&embedded, |image| model.image(image))) {
        let label = image.key.label().unwrap_or_default();
        let cooked = match artifact {
            Ok(artifact) => Some(model.take_over(artifact, label)?),
            Err(error) if !image.uses.is_empty() => return Err(of_part(&error, label)),
            Err(error) => {
                notes.warnings.push(format!("{label}, which no material uses, is left out: {}", error.reason()));
                None
            }
        };
        let start = rewrite.add_image(image.index, cooked.as_ref().map(Cooked::len));
        let cooked = cooked.unwrap_or_default();
        notes.warnings.extend(cooked.notes.warnings.iter().map(|warning| format!("{label}: {warning}")));
        place(cooked.chunks, start);
    }

    let front = rewrite.finish();
    for chunk in chunks.iter_mut() {
        chunk.start += front.len() as u64;
    }
    chunks.splice(..0, job.add(&front, &PackChunk::default())?);
    notes.warnings.extend(opener.warnings().into_iter().chain(ignored_features(document)));
    let how = if rule.optimizes { "optimised" } else { "in their own order" };
    let levels = if with_levels > 0 { format!(", {with_levels} with levels of detail") } else { String::new() };
    notes.summary = format!("{} meshes {how}{levels}, {} embedded images", geometries.len(), embedded.len());
    Ok(Cooked { chunks, notes })
}

fn of_part(error: &Error, label: &str) -> Error {
    let file = error.key().filter(|key| key.label().is_none()).map(|key| format!("{key}: ")).unwrap_or_default();
    Error::new(error.kind(), format!("{label}: {file}{}", error.reason()))
}

impl Model<'_> {
    /// What is read through one stays charged to it, so each part has its own.
    fn reader(&self) -> Detached {
        Detached::new(self.job.inputs.clone(), self.key, None, wgpu::Features::all())
    }

    /// Its levels, finest first, each with its error.
    fn mesh(&self, geometry: &Geometry, rule: &Rule) -> Result<Vec<(LevelError, Built, Cooked)>> {
        let label = format!("mesh/{}/{}", geometry.users[0].0, geometry.users[0].1);
        let cook = || {
            let Some(plan) = geometry.plan.as_ref().map_err(Clone::clone)? else { return Ok(Vec::new()) };
            Limits::default().check_bytes(Bytes::new(plan.scratch_bytes()))?;
            let _room =
                self.job.state.pool.reserve(Need::Part, if rule.has_levels { 8 } else { 3 } * plan.scratch_bytes());
            let mut mesh =
                plan.build(&block_on(self.buffers.fetch(&self.reader().context, plan.slices().cloned().collect()))?)?;
            if rule.optimizes {
                simplify::optimize(&mut mesh, geometry.is_blended);
            }
            let coarser =
                if rule.has_levels { simplify::coarser_levels(&mesh, geometry.is_blended) } else { Vec::new() };
            let write = |(level, (error, mesh)): (usize, (LevelError, &MeshData))| {
                let mut built = geometry.write(mesh);
                let mut first = PackChunk::default();
                first.label.clone_from(&label);
                first.level = (level < coarser.len()).then(|| MipLevel::new(level as u32));
                let chunks = self.job.add(&std::mem::take(&mut built.arrays.bytes), &first)?;
                Ok((error, built, Cooked { chunks, ..Cooked::default() }))
            };
            [(LevelError::default(), &mesh)]
                .into_iter()
                .chain(coarser.iter().map(|(error, mesh)| (*error, mesh)))
                .enumerate()
                .map(write)
                .collect()
        };
        cook().map_err(|error| of_part(&error, &label))
    }

    /// It is cached by itself, so that a change to the rest of the model does not encode it again.
    fn image(&self, Embedded { key, file, uses, .. }: &Embedded) -> Result<Artifact> {
        let state = self.job.state;
        let file = file.as_ref().map_err(Clone::clone)?;
        let len = block_on(self.reader().context.head(file))?.file_len();
        let read = || {
            let _room = state.pool.reserve(Need::Part, len);
            block_on(self.reader().context.read_range(file, 0..len))
        };
        let rule = state.rules.of(key);
        let settings = texture::settings(key, state.target, &rule, uses);
        let recipe = name_of(&[settings.as_bytes(), blake3::hash(&read()?).as_bytes()]);
        state.derive(key, recipe, rule.compression.unwrap_or(Compression::Zstd), |job| {
            // Its bytes are in the recipe, so the files that hold them are the model's inputs and not its own.
            let copy = || Ok(Cooked { chunks: job.add(&read()?, &PackChunk::default())?, ..Cooked::default() });
            texture::cook(job, (&self.job.inputs, key, Some(file)), &rule, uses, copy)
        })
    }

    /// Copies an artifact's chunks into the model's.
    fn take_over(&self, Artifact { name, mut cooked }: Artifact, label: &str) -> Result<Cooked> {
        let state = self.job.state;
        let mut shelf = Shelf::new(self.job.state.cache);
        for chunk in &mut cooked.chunks {
            let stored = shelf.read(&name, chunk.offset, chunk).ok_or_else(|| state.found_damage())?;
            chunk.offset = self.job.spool.add_stored(stored).map_err(|error| state.cannot_write(&error))?;
            chunk.label = label.into();
        }
        Ok(cooked)
    }
}
