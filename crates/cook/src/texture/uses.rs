//! What models, steps and rules say of a texture.

use std::collections::BTreeSet;

use resident_formats::assets::{Scalar, TextureSettings};
use resident_formats::purpose::Purpose;
use serde::{Deserialize, Serialize};

/// The default is a load with the default settings, as is no use at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Use {
    /// `None` for whatever its file says.
    pub purpose: Option<Purpose>,
    /// Its sampler shows each texel as a square.
    pub is_nearest: bool,
    pub reads_integers: bool,
}

pub(crate) type Uses = BTreeSet<Use>;

impl Use {
    pub fn of(settings: &TextureSettings) -> Self {
        let purpose = Purpose::of(settings, true);
        let says_something =
            settings.wanted_color_space().is_some() || purpose != Purpose::of(&TextureSettings::default(), true);
        Self {
            purpose: says_something.then_some(purpose),
            is_nearest: settings.is_nearest(),
            reads_integers: settings.scalar().is_some_and(|scalar| scalar != Scalar::Float),
        }
    }
}
