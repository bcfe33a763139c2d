use std::fmt;
use std::sync::Arc;

/// A font file that has been checked, for a text library to shape and draw with.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Font {
    /// The whole file.
    pub data: Arc<[u8]>,
    /// One, or those of a collection by their index.
    pub faces: Vec<FontFace>,
}

impl Font {
    #[doc(hidden)]
    pub fn new(data: Arc<[u8]>, faces: Vec<FontFace>) -> Self {
        Self { data, faces }
    }
}

/// One face of a [`Font`]. Lengths are in the font's units.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FontFace {
    /// Such as `Fira Mono`.
    pub family: String,
    /// Such as `Medium`.
    pub style: String,
    /// How many glyphs it has.
    pub glyphs: u32,
    /// The font's size in its units.
    pub units_per_em: u16,
    /// From the baseline up to the top of a line.
    pub ascent: f32,
    /// From the baseline to the bottom of a line, and so below zero.
    pub descent: f32,
    /// Between two lines.
    pub line_gap: f32,
}

impl fmt::Debug for Font {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Font").field(&self.faces).finish()
    }
}
