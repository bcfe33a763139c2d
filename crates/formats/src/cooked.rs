//! A cooked texture: one or more KTX2 files in a row, the first with a note that lists them all.

use std::ops::Range;

use resident_core::error::{Error, Result};
use wgpu::{Extent3d, Features};

use crate::purpose::{CONTENTS, FAMILIES, Family, Purpose};

const NOTE_KEY: &str = "resident.cooked";
const FLAGS_KEY: &str = "resident.flags";

#[derive(Clone, Debug)]
pub struct Variant {
    /// What its mips were built for, if that made a difference.
    pub purpose: Option<Purpose>,
    pub family: Family,
    /// How many of its levels are in the full tier.
    pub fine_levels: u32,
    pub bytes: Range<u64>,
}

/// What the cooker has found of the source file. Nothing is known of one whose note has no flags.
#[derive(Clone, Copy, Default)]
pub struct Findings {
    /// Whether all of its alpha is 1.
    pub is_opaque: Option<bool>,
    /// It has an EXIF orientation.
    pub is_turned: bool,
    /// It has over 8 bits, and is narrowed for a load in sRGB.
    pub is_deep: bool,
    /// Its values are linear for any load, so a variant's format says how it holds them.
    pub is_linear: bool,
}

impl Findings {
    /// Without what makes no difference to this file.
    pub fn reduce(self, purpose: Purpose) -> Purpose {
        Purpose {
            content: purpose.content,
            alpha_cutoff: purpose.alpha_cutoff.filter(|_| self.is_opaque != Some(true)),
            alpha_is_data: purpose.alpha_is_data && self.is_opaque == Some(false),
            ignores_exif: purpose.ignores_exif && self.is_turned,
        }
    }
}

fn word_of<const N: usize>(bits: [bool; N]) -> u32 {
    bits.iter().rfold(0, |word, &bit| word << 1 | u32::from(bit))
}

fn bits_of<const N: usize>(word: u32) -> [bool; N] {
    std::array::from_fn(|at| word >> at & 1 == 1)
}

fn key_and_value(key: &str, words: impl Iterator<Item = u32>) -> Vec<u8> {
    let pair: Vec<_> = key.bytes().chain([0]).chain(words.flat_map(u32::to_le_bytes)).collect();
    let mut entry = [&(pair.len() as u32).to_le_bytes()[..], &pair].concat();
    entry.resize(entry.len().next_multiple_of(4), 0);
    entry
}

/// Two lists of 32-bit words, each under its key: five and then eight for each variant, and flags. Another layout would get
/// another key.
pub struct Note {
    pub source_size: Extent3d,
    pub source_levels: u32,
    /// Whether the source file says so.
    pub is_srgb: bool,
    pub findings: Findings,
    /// At least one.
    pub variants: Vec<Variant>,
}

impl Note {
    /// Among the keys and values of a KTX2 file.
    pub fn find(keys_and_values: &[u8]) -> Result<Option<Self>> {
        let words = |name| {
            let (_, value) = ktx2::KeyValueDataIterator::new(keys_and_values).find(|(key, _)| *key == name)?;
            let (words, rest) = value.as_chunks();
            Some(words.iter().copied().map(u32::from_le_bytes).filter(|_| rest.is_empty()).collect::<Vec<_>>())
        };
        let Some(own) = words(NOTE_KEY) else { return Ok(None) };
        let mut note = Self::parse(&own);
        if let Some(flags) = words(FLAGS_KEY) {
            note = note.and_then(|note| note.with_flags(&flags));
        }
        note.map(Some).ok_or_else(|| Error::invalid("its cooker's note is damaged"))
    }

    fn with_flags(mut self, flags: &[u32]) -> Option<Self> {
        let (&of_source, of_variants) = flags.split_first().filter(|(_, rest)| rest.len() == self.variants.len())?;
        let [is_opaque, is_turned, is_deep, is_linear] = bits_of(of_source);
        self.findings = Findings { is_opaque: Some(is_opaque), is_turned, is_deep, is_linear };
        for (variant, &word) in self.variants.iter_mut().zip(of_variants) {
            if let Some(purpose) = &mut variant.purpose {
                [purpose.alpha_is_data, purpose.ignores_exif] = bits_of(word);
            }
        }
        Some(self)
    }

    fn parse(words: &[u32]) -> Option<Self> {
        let (&[width, height, depth_or_array_layers, source_levels, is_srgb], rest) = words.split_first_chunk()?;
        let long = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let variant = |&[content, cutoff, family, fine_levels, a, b, c, d]: &[u32; 8]| {
            let content = content.checked_sub(1).map_or(Some(None), |at| CONTENTS.get(at as usize).map(Some))?;
            let purpose = content.map(|&content| Purpose::new(content, Some(cutoff).filter(|&it| it > 0)));
            Some(Variant {
                purpose,
                family: *FAMILIES.get(family as usize)?,
                fine_levels,
                bytes: long(a, b)..long(c, d),
            })
        };
        let variants = rest.as_chunks().0.iter().map(variant).collect::<Option<Vec<_>>>();
        let variants = variants.filter(|it| !it.is_empty() && words.len() == 5 + 8 * it.len())?;
        let source_size = Extent3d { width, height, depth_or_array_layers };
        Some(Self { source_size, source_levels, is_srgb: is_srgb != 0, findings: Findings::default(), variants })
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
        let Findings { is_opaque, is_turned, is_deep, is_linear } = self.findings;
        let of_source = word_of([is_opaque == Some(true), is_turned, is_deep, is_linear]);
        let of_variant = |it: &Variant| it.purpose.map_or(0, |it| word_of([it.alpha_is_data, it.ignores_exif]));
        let flags = [of_source].into_iter().chain(self.variants.iter().map(of_variant));
        [key_and_value(NOTE_KEY, words.chain(variants)), key_and_value(FLAGS_KEY, flags)].concat()
    }

    /// The first of those that suit best.
    pub fn best(&self, purpose: Purpose, features: Features) -> &Variant {
        let merit = |variant: &&Variant| {
            let own = variant.purpose.unwrap_or(purpose);
            let is_usable = features.contains(variant.family.feature());
            let is_exact = variant.purpose == Some(purpose);
            (own.ignores_exif == purpose.ignores_exif, is_usable, is_exact, own.content == purpose.content)
        };
        self.variants.iter().rev().max_by_key(merit).expect("there is one")
    }

    /// For a message.
    pub fn families(&self) -> String {
        let present = FAMILIES[1..].iter().filter(|&&family| self.variants.iter().any(|it| it.family == family));
        present.map(|family| format!("{family:?}").to_lowercase()).collect::<Vec<_>>().join(" and ")
    }
}
