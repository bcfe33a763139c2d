//! Cooks a texture: a variant for each way in which it is used, and for each family of formats that the target has.

mod chain;
mod encode;
mod file;

use std::collections::BTreeSet;

use pollster::block_on;
use wgpu::{Features, TextureFormat, TextureSampleType};

use self::chain::{Chain, Wish};
use super::artifact::{Cooked, Notes};
use super::crew::Need;
use super::inventory::Inputs;
use super::kitchen::Job;
use super::rules::{Format, Rule};
use crate::assets::{ColorSpace, TextureSettings};
use crate::compat::Format as _;
use crate::error::Result;
use crate::formats::cooked::{Content, Family, Note, Purpose};
use crate::formats::texels::Codec;
use crate::identity::Key;
use crate::loader::detached::Detached;
use crate::loader::{File, TextureSupply};
use crate::pack::Target;

/// `None` is a load with the default settings, as is no use at all.
pub(super) type Uses = BTreeSet<Option<Purpose>>;

/// Where the texture is read from: a key, or bytes inside a model.
pub(super) type Origin<'a> = (&'a Inputs, &'a Key, Option<&'a File>);

/// All that its cooked bytes depend on, besides its file.
pub(super) fn settings(target: Target, rule: &Rule, uses: &Uses) -> String {
    format!("texture {target} {} {uses:?}", rule.settings())
}

fn features_with(family: Family) -> Features {
    let compression = Family::Bc.feature() | Family::Astc.feature() | Family::Etc2.feature();
    (Features::all() - compression - Features::TEXTURE_COMPRESSION_ASTC_HDR) | family.feature()
}

struct Opened(Detached, TextureSupply);

impl Opened {
    fn new((inputs, key, file): Origin, settings: &TextureSettings, features: Features) -> Result<Self> {
        let loader = Detached::new(inputs.clone(), key, file.cloned(), features);
        block_on(loader.texture(settings)).map(|supply| Self(loader, supply))
    }

    fn stored_format(&self) -> TextureFormat {
        self.1.stored().format.remove_srgb_suffix()
    }

    /// What decoding it and encoding one variant take.
    fn memory(&self, rule: &Rule) -> u64 {
        let (needs, size) = (self.1.needs(0..self.1.stored().mips), self.1.info.size);
        let for_each_texel = if rule.resizes { 64 } else { 6 };
        let texels = u64::from(size.width) * u64::from(size.height) * u64::from(size.depth_or_array_layers);
        needs.encoded.get() + 2 * needs.decoded.get() + needs.scratch.get() + for_each_texel * texels
    }

    fn chain(&self) -> Result<Chain> {
        Ok(Chain { info: self.1.info, levels: block_on(self.0.levels(&self.1))?.levels().map(Vec::from).collect() })
    }
}

/// Where cooking would lose something that a load may ask for, the file is given to `copy`.
pub(super) fn cook(
    job: &Job,
    origin: Origin,
    rule: &Rule,
    uses: &Uses,
    copy: impl Fn() -> Result<Cooked>,
) -> Result<Cooked> {
    if rule.format == Format::Copy {
        return copy();
    }
    let mut uses: Vec<_> = rule.purpose.map(Some).into_iter().chain(uses.iter().rev().copied()).collect();
    // These have no sRGB form, so as colour their values would be converted.
    let is_data = matches!(rule.format, Format::Bc4 | Format::Bc5);
    uses.extend(uses.is_empty().then_some(is_data.then_some(Purpose { content: Content::Data, alpha_cutoff: None })));
    let settings = |purpose: &Option<Purpose>| purpose.map(Purpose::settings).unwrap_or_default();
    let open = |settings: &TextureSettings, features| Opened::new(origin, settings, features);
    let own = open(&TextureSettings::default(), Features::all())?;
    let exact = TextureSettings::default()
        .color_space(ColorSpace::Linear)
        .sample_type(TextureSampleType::Float { filterable: false });
    let plain = open(&TextureSettings::default(), features_with(Family::None));
    let others: Vec<_> =
        uses.iter().map(settings).chain([exact]).filter_map(|it| open(&it, Features::all()).ok()).collect();
    let memory = others.iter().chain(&plain).chain([&own]).map(|it| it.memory(rule)).max().unwrap_or_default();

    let families = match job.kitchen.target {
        _ if rule.format == Format::Lossless => &[Family::None][..],
        Target::Lossless => &[Family::None],
        Target::Bc => &[Family::Bc],
        Target::Astc => &[Family::Astc],
        Target::Etc2 => &[Family::Etc2],
        Target::Universal => &[Family::Bc, Family::Astc],
    };
    let room = job.kitchen.crew.reserve(Need::Part, memory.saturating_mul(1 + uses.len() as u64) / 2);
    let is_deep = others
        .iter()
        .any(|it| it.stored_format() == TextureFormat::Rgba16Unorm && own.stored_format() != it.stored_format());
    let is_unclear = is_deep && uses == [None] && rule.format == Format::Auto && families != [Family::None];
    let varies = others.iter().chain(&plain).any(|it| it.stored_format() != own.stored_format())
        || others.iter().any(|it| {
            (it.1.info.mips, it.1.info.format.is_compressed()) != (own.1.info.mips, own.1.info.format.is_compressed())
        });
    if is_unclear || (varies && families == [Family::None]) {
        own.chain()?;
        drop(room);
        let mut cooked = copy()?;
        cooked
            .notes
            .warnings
            .extend(is_unclear.then(|| "it has 16 bits and no known use, so it is copied. Give it a role".into()));
        return Ok(cooked);
    }

    let (source, mut notes, mut chains) = (own.1.info, Notes::default(), Vec::<(Option<Purpose>, Chain)>::new());
    drop((own, plain, others));
    for (&family, used) in families.iter().flat_map(|family| uses.iter().map(move |used| (family, used))) {
        let features = match rule.format {
            _ if family == Family::None => Features::all(),
            Format::Auto => features_with(family),
            _ => features_with(Family::None),
        };
        // What cannot be decoded stays as it is.
        let opened = open(&settings(used), features).or_else(|_| open(&settings(used), Features::all()))?;
        let (info, stored) = (opened.1.info, *opened.1.stored());
        let is_filtered_by_use =
            info.mips > stored.mips && Codec::of(info.format).is_some_and(|codec| !codec.is_float());
        let purpose = is_filtered_by_use.then(|| Purpose::of(&settings(used), source.format.in_srgb()));
        let serves = |(own, chain): &(_, Chain)| {
            *own == purpose && [family, Family::None].contains(&Family::of(chain.info.format))
        };
        if chains.iter().any(|known| serves(known) && known.1.info.mips >= info.mips) {
            continue;
        }
        let mut chain = opened.chain()?;
        notes.warnings.extend(opened.0.warnings());
        chain = rule.resizes.then(|| chain.resized(&settings(used))).flatten().unwrap_or(chain);
        let wish = Wish {
            format: rule.format,
            family,
            content: used.map(|it| it.content),
            was_compressed: stored.format.is_compressed(),
        };
        chains.push((purpose, chain.compressed(wish, &job.kitchen.crew, &mut notes.warnings)?.unwrap_or(chain)));
    }
    let describe = |(purpose, Chain { info, .. }): &(Option<Purpose>, Chain)| {
        let format = match info.format.remove_srgb_suffix() {
            TextureFormat::Astc { block, .. } => format!("Astc{block:?}").replace('B', ""),
            format => format!("{format:?}"),
        };
        format!(
            "{format} {}x{}{}",
            info.size.width,
            info.size.height,
            purpose.map(|it| format!(" as {it}")).unwrap_or_default()
        )
    };
    notes.summary = chains.iter().map(describe).collect::<Vec<_>>().join(", ");
    notes.warnings.sort();
    notes.warnings.dedup();
    let (source_size, source_levels, is_srgb) = (source.stored_size, source.stored_mips, source.format.in_srgb());
    let note = Note { source_size, source_levels, is_srgb, variants: Vec::new() };
    Ok(Cooked { chunks: file::write(job, note, &chains, rule.coarse_side)?, notes })
}
