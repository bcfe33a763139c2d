//! A cooked texture: one or more KTX2 files in a row, the first with a note that lists them all.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use wgpu::{Extent3d, Features};

use crate::assets::{ColorSpace, Mips, Role, TextureSettings};
use crate::error::{Error, Result};

const NOTE_KEY: &str = "resident.cooked";

/// What a texture's values are, which decides how its mips are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Content {
    #[serde(alias = "colour")]
    Color,
    Data,
    Normal,
}

const CONTENTS: [Content; 3] = [Content::Color, Content::Data, Content::Normal];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Purpose {
    pub content: Content,
    /// As in the settings.
    pub alpha_cutoff: Option<u32>,
}

impl Purpose {
    /// `is_srgb` is what the file itself says.
    pub fn of(settings: &TextureSettings, is_srgb: bool) -> Self {
        let content = match settings.wanted_color_space().map_or(is_srgb, |it| it == ColorSpace::Srgb) {
            _ if settings.role == Role::Normal => Content::Normal,
            true => Content::Color,
            false => Content::Data,
        };
        Self { content, alpha_cutoff: settings.alpha_cutoff }
    }

    /// Those of a model, for a texture of any shape.
    pub fn settings(self) -> TextureSettings {
        let settings = match self.content {
            Content::Color => TextureSettings::default().color_space(ColorSpace::Srgb),
            Content::Data => TextureSettings::default().color_space(ColorSpace::Linear),
            Content::Normal => Role::Normal.into(),
        };
        settings.mips(Mips::Always).alpha_cutoff(self.alpha_cutoff.map_or(0.0, f32::from_bits))
    }

    fn role(self) -> &'static str {
        ["color", "data", "normal"][self.content as usize]
    }

    /// As `resident.toml` has it.
    pub fn rule(self) -> String {
        let cutoff = self.alpha_cutoff.map(|bits| format!(" and alpha_cutoff = {:?}", f32::from_bits(bits)));
        format!("role = \"{}\"{}", self.role(), cutoff.unwrap_or_default())
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.role())?;
        self.alpha_cutoff.map_or(Ok(()), |bits| write!(f, " cut at {}", f32::from_bits(bits)))
    }
}

/// The compression that a device must have to take a variant as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    None,
    Bc,
    Astc,
    Etc2,
}

const FAMILIES: [Family; 4] = [Family::None, Family::Bc, Family::Astc, Family::Etc2];

impl Family {
    pub fn of(format: wgpu::TextureFormat) -> Self {
        FAMILIES.into_iter().rfind(|it| format.required_features().contains(it.feature())).unwrap_or(Self::None)
    }

    pub fn feature(self) -> Features {
        match self {
            Self::None => Features::empty(),
            Self::Bc => Features::TEXTURE_COMPRESSION_BC,
            Self::Astc => Features::TEXTURE_COMPRESSION_ASTC,
            Self::Etc2 => Features::TEXTURE_COMPRESSION_ETC2,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    /// What its mips were built for, if that made a difference.
    pub purpose: Option<Purpose>,
    pub family: Family,
    /// How many of its levels are in the full tier.
    pub fine_levels: u32,
    pub bytes: Range<u64>,
}

/// It is a list of 32-bit words: five, and then eight for each variant. Another layout would get another key.
pub(crate) struct Note {
    pub source_size: Extent3d,
    pub source_levels: u32,
    /// Whether the source file says so.
    pub is_srgb: bool,
    /// At least one.
    pub variants: Vec<Variant>,
}

impl Note {
    /// Among the keys and values of a KTX2 file.
    pub fn find(keys_and_values: &[u8]) -> Result<Option<Self>> {
        let value = ktx2::KeyValueDataIterator::new(keys_and_values).find(|(key, _)| *key == NOTE_KEY);
        value.map(|(_, it)| Self::parse(it).ok_or_else(|| Error::invalid("its cooker's note is damaged"))).transpose()
    }

    fn parse(value: &[u8]) -> Option<Self> {
        let words: Vec<_> = value.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let (&[width, height, depth_or_array_layers, source_levels, is_srgb], rest) = words.split_first_chunk()?;
        let long = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let variant = |&[content, cutoff, family, fine_levels, a, b, c, d]: &[u32; 8]| {
            let content = content.checked_sub(1).map_or(Some(None), |at| CONTENTS.get(at as usize).map(Some))?;
            let purpose = content.map(|&content| Purpose { content, alpha_cutoff: Some(cutoff).filter(|&it| it > 0) });
            Some(Variant {
                purpose,
                family: *FAMILIES.get(family as usize)?,
                fine_levels,
                bytes: long(a, b)..long(c, d),
            })
        };
        let variants = rest.as_chunks().0.iter().map(variant).collect::<Option<Vec<_>>>();
        let variants = variants.filter(|it| !it.is_empty() && value.len() == 4 * (5 + 8 * it.len()))?;
        let source_size = Extent3d { width, height, depth_or_array_layers };
        Some(Self { source_size, source_levels, is_srgb: is_srgb != 0, variants })
    }

    /// As keys and values. Its length depends only on the number of variants.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Extent3d { width, height, depth_or_array_layers } = self.source_size;
        let variants = self.variants.iter().flat_map(|Variant { purpose, family, fine_levels, bytes }| {
            let [content, cutoff] = purpose.map_or([0; 2], |it| [it.content as u32 + 1, it.alpha_cutoff.unwrap_or(0)]);
            let [[a, b], [c, d]] = [bytes.start, bytes.end].map(|long| [long as u32, (long >> 32) as u32]);
            [content, cutoff, *family as u32, *fine_levels, a, b, c, d]
        });
        let words = [width, height, depth_or_array_layers, self.source_levels, self.is_srgb.into()].into_iter();
        let pair: Vec<_> =
            NOTE_KEY.bytes().chain([0]).chain(words.chain(variants).flat_map(u32::to_le_bytes)).collect();
        [&(pair.len() as u32).to_le_bytes()[..], &pair].concat()
    }

    /// The first of those that suit best.
    pub fn best(&self, purpose: Purpose, features: Features) -> &Variant {
        let content = |variant: &Variant| variant.purpose.is_none_or(|own| own.content == purpose.content);
        let merit = |it: &&Variant| (features.contains(it.family.feature()), it.purpose == Some(purpose), content(it));
        self.variants.iter().rev().max_by_key(merit).expect("there is one")
    }

    /// For a message.
    pub fn families(&self) -> String {
        let present = FAMILIES[1..].iter().filter(|&&family| self.variants.iter().any(|it| it.family == family));
        present.map(|family| format!("{family:?}").to_lowercase()).collect::<Vec<_>>().join(" and ")
    }
}
