//! `resident.toml`: what people set for some of the assets.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_formats::compress::Kind;
use resident_formats::purpose::{Content, Purpose};
use resident_io::disk::At as _;
use resident_io::manifest::RULES_FILE;
use resident_io::pack::Compression;
use serde::Deserialize;

const VERSION: u32 = 1;

/// Lossy formats are named as on a desktop, and stand for their nearest on the other targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    #[default]
    Auto,
    Bc1,
    Bc4,
    Bc5,
    Bc6h,
    Bc7,
    Lossless,
    /// The file as it is, whatever its type.
    Copy,
}

impl Format {
    /// `None` where the rules of compression are to choose.
    pub fn kind(self) -> Option<Kind> {
        Some(match self {
            Self::Auto => return None,
            Self::Bc1 => Kind::Bc1,
            Self::Bc4 => Kind::Bc4,
            Self::Bc5 => Kind::Bc5,
            Self::Bc6h => Kind::Bc6h,
            Self::Bc7 => Kind::Bc7,
            Self::Lossless | Self::Copy => Kind::Lossless,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Alpha {
    Opacity,
    Data,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    fn all(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "match")]
    patterns: Strings,
    format: Option<Format>,
    role: Option<Content>,
    alpha: Option<Alpha>,
    alpha_cutoff: Option<f32>,
    resize: Option<bool>,
    #[serde(alias = "tiled")]
    tiles: Option<bool>,
    #[serde(alias = "optimise")]
    optimize: Option<bool>,
    #[serde(alias = "lod", alias = "lods")]
    levels: Option<bool>,
    compression: Option<Compression>,
    exclude: Option<bool>,
    ships_with: Option<Strings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    coarse_side: Option<u32>,
    #[serde(default)]
    rule: Vec<Written>,
}

/// What all the rules together say of one asset.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    pub format: Format,
    pub purpose: Option<Purpose>,
    pub resizes: bool,
    /// `None` leaves that to the size.
    pub has_tiles: Option<bool>,
    pub optimizes: bool,
    /// Of detail, for meshes.
    pub has_levels: bool,
    pub compression: Option<Compression>,
    pub is_excluded: bool,
    pub ships_with: Vec<Key>,
    /// The longest side of a level in the coarse tier.
    pub coarse_side: u32,
}

impl Rule {
    /// What of it decides the cooked bytes.
    pub fn settings(&self) -> String {
        let Self { format, purpose, resizes, has_tiles, optimizes, has_levels, compression, coarse_side, .. } = self;
        format!("{:?}", (format, purpose, resizes, has_tiles, optimizes, has_levels, compression, coarse_side))
    }
}

pub(super) struct Rules {
    coarse_side: u32,
    all: Vec<(Vec<GlobMatcher>, Written)>,
    /// For each pattern that names parts, its files.
    with_parts: Vec<GlobMatcher>,
}

/// As in `.gitignore`: without a `/` it matches in any folder, and a folder stands for all that is in it.
fn globs(pattern: &str) -> Result<[GlobMatcher; 2]> {
    if pattern.trim().starts_with('!') {
        return Err(Error::invalid(format!("`{pattern}` cannot negate. Add a later rule for those files")));
    }
    let own = pattern.trim().replace('\\', "/");
    let own = own.trim_end_matches('/');
    let anywhere = if own.split('#').next().is_some_and(|path| path.contains('/')) { "" } else { "**/" };
    let glob = |end| {
        let text = format!("{anywhere}{}{end}", own.trim_start_matches("./").trim_start_matches('/'));
        let glob = GlobBuilder::new(&text).literal_separator(true).case_insensitive(true).build();
        glob.map(|it| it.compile_matcher())
            .map_err(|it| Error::invalid(format!("`{pattern}` is no glob: {}", it.kind())))
    };
    Ok([glob("")?, glob("/**")?])
}

impl Rules {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(RULES_FILE);
        Self::parse(if path.is_file() { std::fs::read(&path).at(&path)? } else { Vec::new() }).at(&path)
    }

    fn parse(bytes: Vec<u8>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }
        let text = resident_formats::text::decode(bytes)?;
        let invalid = |error: toml::de::Error| {
            let line = 1 + text.bytes().take(error.span().unwrap_or_default().start).filter(|&it| it == b'\n').count();
            let hint = if error.message().contains("map, expected a sequence") { ". Write [[rule]]" } else { "" };
            Error::invalid(format!("line {line}: {}{hint}", error.message().trim()))
        };
        if let Some(version) = toml::from_str::<Versioned>(&text).map_err(invalid)?.version.filter(|&it| it > VERSION) {
            return Err(Error::unsupported(format!(
                "it is of version {version}, and this program reads up to {VERSION}"
            )));
        }
        let File { coarse_side, rule, .. } = toml::from_str(&text).map_err(invalid)?;
        if let Some(cutoff) = rule.iter().filter_map(|it| it.alpha_cutoff).find(|it| !(0.0..=1.0).contains(it)) {
            return Err(Error::invalid(format!("an alpha_cutoff is {cutoff}, and must be from 0 to 1")));
        }
        let patterns = rule.iter().flat_map(|it| it.patterns.all());
        let with_parts = patterns
            .filter_map(|it| Some(globs(it.rsplit_once('#')?.0).map(|[files, _]| files)))
            .collect::<Result<_>>()?;
        let compile = |rule: Written| {
            let globs = rule.patterns.all().iter().map(|pattern| globs(pattern)).collect::<Result<Vec<_>>>()?;
            Ok((globs.into_flattened(), rule))
        };
        let all = rule.into_iter().map(compile).collect::<Result<_>>()?;
        Ok(Self { coarse_side: coarse_side.unwrap_or(256), all, with_parts })
    }

    /// A later rule goes before an earlier one. Those for a file are also for its parts.
    pub fn of(&self, key: &Key) -> Rule {
        let matches = |glob: &GlobMatcher| {
            glob.is_match(key.path())
                || (key.label().is_some() && glob.glob().glob().contains('#') && glob.is_match(key.as_str()))
        };
        let rules: Vec<_> =
            self.all.iter().rev().filter(|(globs, _)| globs.iter().any(matches)).map(|it| &it.1).collect();
        let role = rules.iter().find_map(|it| it.role);
        let cutoff = rules.iter().find_map(|it| it.alpha_cutoff);
        let alpha_cutoff = cutoff.filter(|&cutoff| cutoff > 0.0).map(f32::to_bits);
        let alpha = rules.iter().find_map(|it| it.alpha);
        let content = role.or((alpha.is_some() || alpha_cutoff.is_some()).then_some(Content::Color));
        let alpha_is_data = alpha == Some(Alpha::Data) && alpha_cutoff.is_none() && content == Some(Content::Color);
        Rule {
            format: rules.iter().find_map(|it| it.format).unwrap_or_default(),
            purpose: content.map(|content| Purpose { alpha_is_data, ..Purpose::new(content, alpha_cutoff) }),
            resizes: rules.iter().find_map(|it| it.resize).unwrap_or(false),
            has_tiles: rules.iter().find_map(|it| it.tiles),
            optimizes: rules.iter().find_map(|it| it.optimize).unwrap_or(true),
            has_levels: rules.iter().find_map(|it| it.levels).unwrap_or(true),
            compression: rules.iter().find_map(|it| it.compression),
            is_excluded: rules.iter().find_map(|it| it.exclude).unwrap_or(false),
            ships_with: rules
                .iter()
                .flat_map(|it| &it.ships_with)
                .flat_map(Strings::all)
                .map(|it| Key::file(it))
                .collect(),
            coarse_side: self.coarse_side,
        }
    }

    /// Stands for the rules of a file's parts, which are not known before it is opened.
    pub fn for_parts(&self, key: &Key) -> String {
        let is_named = self.with_parts.iter().any(|glob| glob.is_match(key.path()));
        self.all.iter().filter(|_| is_named).map(|(_, rule)| format!("{rule:?}")).collect()
    }

    /// A warning for each pattern of whole files that matches none.
    pub fn idle<'a>(&self, keys: impl Iterator<Item = &'a Key> + Clone) -> impl Iterator<Item = Error> {
        let patterns = self.all.iter().flat_map(|(globs, rule)| rule.patterns.all().iter().zip(globs.chunks(2)));
        let is_idle = move |(pattern, globs): &(&String, &[GlobMatcher])| {
            !pattern.contains('#') && !keys.clone().any(|key| globs.iter().any(|glob| glob.is_match(key.path())))
        };
        patterns
            .filter(is_idle)
            .map(|(it, _)| Error::invalid(format!("`{it}` matches no file")).of(&Key::file(RULES_FILE)))
    }
}
