//! Cooks a texture: a variant for each way in which it is used, and for each family of formats that the target has.

mod chain;
mod encode;
mod file;
mod tiles;
mod uses;

use pollster::block_on;
use resident_core::error::Result;
use resident_core::identity::Key;
use resident_formats::assets::{ColorSpace, TextureSettings};
use resident_formats::compat::Format as _;
use resident_formats::compress::Wish;
use resident_formats::cooked::{Findings, Note};
use resident_formats::names::format_name;
use resident_formats::purpose::{Content, Family, Purpose};
use resident_formats::texels::Codec;
use resident_io::pack::Target;
use resident_runtime::internal::{Detached, File, TextureSource};
use resident_runtime::wgpu::{Features, TextureFormat, TextureSampleType};

use self::chain::Chain;
pub(super) use self::uses::{Use, Uses};
use super::artifact::{Cooked, Notes};
use super::inventory::Inputs;
use super::pool::Need;
use super::rules::{Format, Rule};
use super::state::Job;

/// Where the texture is read from: a key, or bytes inside a model.
pub(super) type Location<'a> = (&'a Inputs, &'a Key, Option<&'a File>);

/// All that its cooked bytes depend on, besides its file.
pub(super) fn settings(key: &Key, target: Target, rule: &Rule, uses: &Uses) -> String {
    // The EXIF of an embedded image is ignored.
    let kind = if key.label().is_some() { "embedded texture" } else { "texture" };
    let kind = if tiles::is_of_a_pyramid(key.path()) { "tile" } else { kind };
    format!("{kind} {target} {} {uses:?}", rule.settings())
}

fn features_with(family: Family) -> Features {
    let compression = Family::Bc.feature() | Family::Astc.feature() | Family::Etc2.feature();
    (Features::all() - compression - Features::TEXTURE_COMPRESSION_ASTC_HDR) | family.feature()
}

struct Opened(Detached, TextureSource);

impl Opened {
    fn new((inputs, key, file): Location, settings: &TextureSettings, features: Features) -> Result<Self> {
        let loader = Detached::new(inputs.clone(), key, file.cloned(), features);
        block_on(loader.texture(settings)).map(|source| Self(loader, source))
    }

    fn stored_format(&self) -> TextureFormat {
        self.1.stored().format.remove_srgb_suffix()
    }

    /// What decoding it and encoding one variant take.
    fn memory(&self, rule: &Rule) -> u64 {
        let needs = self.1.needs(0..self.1.stored().mips);
        let size = self.1.info.size;
        let for_each_texel = if rule.resizes { 64 } else { 6 };
        let texels = u64::from(size.width) * u64::from(size.height) * u64::from(size.depth_or_array_layers);
        needs.encoded.get() + 2 * needs.decoded.get() + needs.scratch.get() + for_each_texel * texels
    }

    fn chain(&self) -> Result<Chain> {
        Ok(Chain { info: self.1.info, levels: block_on(self.0.levels(&self.1))?.levels().map(Vec::from).collect() })
    }
}

fn settings_for(purpose: Option<Purpose>) -> TextureSettings {
    purpose.map(Purpose::settings).unwrap_or_default()
}

/// What the headers of a file say, when it is opened in each way that matters.
struct Survey {
    /// With the default settings.
    own: Opened,
    findings: Findings,
    /// The most that one variant takes.
    memory: u64,
    /// Its format or its levels depend on the load or the device.
    varies: bool,
}

impl Survey {
    fn of(origin: Location, rule: &Rule, purposes: &[Option<Purpose>]) -> Result<Self> {
        let open = |settings: &TextureSettings| Opened::new(origin, settings, Features::all());
        let usual = TextureSettings::default;
        let own = open(&usual())?;
        let color = open(&usual().color_space(ColorSpace::Srgb))?;
        let exact =
            open(&usual().color_space(ColorSpace::Linear).sample_type(TextureSampleType::Float { filterable: false }));
        let has_srgb = color.1.stored().format.in_srgb();
        let findings = Findings {
            is_opaque: None,
            is_turned: own.1.traits.is_turned,
            is_deep: has_srgb
                && exact.as_ref().is_ok_and(|it| {
                    it.stored_format() != color.stored_format()
                        && !it.stored_format().is_compressed()
                        && !color.stored_format().is_compressed()
                }),
            is_linear: !has_srgb,
        };
        let plain = Opened::new(origin, &usual(), features_with(Family::None));
        let used = purposes.iter().filter_map(|&purpose| open(&settings_for(purpose)).ok());
        let others: Vec<_> = used.chain(exact).chain([color]).collect();
        let memory = others.iter().chain(&plain).chain([&own]).map(|it| it.memory(rule)).max().unwrap_or_default();
        let levels = |it: &Opened| (it.1.info.mips, it.1.info.format.is_compressed());
        let varies = others.iter().chain(&plain).any(|it| it.stored_format() != own.stored_format())
            || others.iter().any(|it| levels(it) != levels(&own));
        Ok(Self { own, findings, memory, varies })
    }
}

fn families(target: Target, format: Format) -> &'static [Family] {
    match target {
        _ if format == Format::Lossless => &[Family::None],
        Target::Bc => &[Family::Bc],
        Target::Astc => &[Family::Astc],
        Target::Etc2 => &[Family::Etc2],
        Target::Universal => &[Family::Bc, Family::Astc],
        _ => &[Family::None],
    }
}

/// Where cooking would lose something that a load may ask for, the file is given to `copy`.
pub(super) fn cook(
    job: &Job,
    origin: Location,
    rule: &Rule,
    uses: &Uses,
    copy: impl Fn() -> Result<Cooked>,
) -> Result<Cooked> {
    let has_no_use = uses.is_empty() && rule.purpose.is_none() && rule.format == Format::Auto;
    if rule.format == Format::Copy || (has_no_use && tiles::is_of_a_pyramid(origin.1.path())) {
        return copy();
    }
    let format = if uses.iter().any(|it| it.reads_integers) { Format::Lossless } else { rule.format };
    let mut purposes: Vec<_> =
        rule.purpose.map(Some).into_iter().chain(uses.iter().rev().map(|it| it.purpose)).collect();
    if purposes.is_empty() {
        // These have no sRGB form, so as colour their values would be converted.
        purposes.push(matches!(format, Format::Bc4 | Format::Bc5).then_some(Purpose::new(Content::Data, None)));
    }
    let is_nearest = uses.iter().any(|it| it.is_nearest);
    let why_exact = is_nearest.then_some("a nearest sampler").or(purposes.contains(&None).then_some("no known use"));
    let family = if why_exact.is_some() && format == Format::Auto {
        Family::None
    } else {
        families(job.state.target, format)[0]
    };
    if let Some(cooked) = tiles::cook(job, origin, rule, (purposes[0], family))? {
        return Ok(cooked);
    }
    let Survey { own, mut findings, memory, varies } = Survey::of(origin, rule, &purposes)?;
    // It may be loaded by itself too, and is then another picture than its model's.
    if findings.is_turned && purposes.iter().all(|it| it.is_some_and(|it| it.ignores_exif)) {
        purposes.push(None);
    }

    let families = families(job.state.target, format);
    let room = job.state.pool.reserve(Need::Part, memory.saturating_mul(1 + purposes.len() as u64) / 2);
    let is_unclear = findings.is_deep && purposes == [None] && format == Format::Auto && families != [Family::None];
    if is_unclear || own.1.traits.is_premultiplied || (varies && families == [Family::None]) {
        own.chain()?;
        drop(room);
        let mut cooked = copy()?;
        if is_unclear {
            cooked.notes.warnings.push("it has 16 bits and no known use, so it is copied. Give it a role".into());
        }
        return Ok(cooked);
    }

    let source = own.1.info;
    let is_srgb = source.format.in_srgb();
    drop(own);
    let mut notes = Notes::default();
    let mut chains = Vec::<(Option<Purpose>, Chain)>::new();
    for (&family, &used) in families.iter().flat_map(|family| purposes.iter().map(move |used| (family, used))) {
        let features = match format {
            _ if family == Family::None => Features::all(),
            Format::Auto => features_with(family),
            _ => features_with(Family::None),
        };
        let settings = settings_for(used);
        // What cannot be decoded stays as it is.
        let opened =
            Opened::new(origin, &settings, features).or_else(|_| Opened::new(origin, &settings, Features::all()))?;
        let info = opened.1.info;
        let stored = *opened.1.stored();
        let is_filtered_by_use =
            info.mips > stored.mips && Codec::of(info.format).is_some_and(|codec| !codec.is_float());
        let purpose = is_filtered_by_use.then(|| Purpose::of(&settings, is_srgb));
        let serves = |(own, chain): &(_, Chain)| {
            *own == purpose.map(|it| findings.reduce(it))
                && [family, Family::None].contains(&Family::of(chain.info.format))
                && chain.info.mips >= info.mips
        };
        if chains.iter().any(serves) {
            continue;
        }
        let mut chain = opened.chain()?;
        notes.warnings.extend(opened.0.warnings());
        if !chain.info.format.is_compressed() {
            findings.is_opaque.get_or_insert_with(|| chain.is_opaque());
        }
        chain = rule.resizes.then(|| chain.resized(&settings)).flatten().unwrap_or(chain);
        let wish = Wish {
            kind: format.kind(),
            family,
            purpose: used,
            is_linear: findings.is_linear,
            why_exact,
            was_compressed: stored.format.is_compressed(),
        };
        let chain = chain.compressed(wish, &job.state.pool, &mut notes.warnings)?.unwrap_or(chain);
        chains.push((purpose.map(|it| findings.reduce(it)), chain));
    }
    notes.summary = chains.iter().map(describe).collect::<Vec<_>>().join(", ");
    notes.warnings.sort();
    notes.warnings.dedup();
    let source_size = source.stored_size;
    let note = Note { source_size, source_levels: source.stored_mips, is_srgb, findings, variants: Vec::new() };
    Ok(Cooked { chunks: file::write(job, note, &chains, rule.coarse_side)?, notes })
}

fn describe((purpose, Chain { info, .. }): &(Option<Purpose>, Chain)) -> String {
    let purpose = purpose.map(|it| format!(" as {it}")).unwrap_or_default();
    format!("{} {}x{}{purpose}", format_name(info.format.remove_srgb_suffix()), info.size.width, info.size.height)
}
