//! The resources that a settings menu changes.

use bevy::prelude::*;
use resident::{Budget, Bytes};

use crate::Streaming;
use crate::plugin::Stage;

/// The most GPU memory that streamed textures may take. It can change at any time.
///
/// A budget that cannot hold the coarsest mips of what is loaded is refused, with an error in the log that names one that can.
#[derive(Resource, Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
#[reflect(Resource, Default)]
pub enum TextureBudget {
    /// Follows what the driver says is free.
    #[default]
    Auto,
    /// So many bytes.
    Bytes(u64),
}

impl TextureBudget {
    /// A budget of so many MiB.
    pub const fn mib(count: u64) -> Self {
        Self::Bytes(Bytes::mib(count).get())
    }

    pub(crate) fn to_budget(self) -> Budget {
        match self {
            Self::Auto => Budget::auto(),
            Self::Bytes(count) => Budget::device(Bytes::new(count)),
        }
    }
}

/// A quality setting for streamed textures. A change takes a few frames, and frees the memory.
#[derive(Resource, Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
#[reflect(Resource, Default)]
pub struct TextureQuality {
    /// No mip that is wider or higher than this is on the GPU. There is no limit by default.
    pub max_size: Option<u32>,
}

pub(crate) fn plugin(app: &mut App) {
    app.add_systems(
        Last,
        apply
            .run_if(resource_changed::<TextureBudget>.or_eager(resource_changed::<TextureQuality>))
            .in_set(Stage::Demand),
    );
}

fn apply(streaming: Res<Streaming>, budget: Res<TextureBudget>, quality: Res<TextureQuality>) {
    let resources = streaming.resources();
    if budget.is_changed()
        && let Err(error) = resources.set_budget(budget.to_budget())
    {
        error!("TextureBudget is refused: {error}");
    }
    if quality.is_changed() {
        resources.set_max_texture_size(quality.max_size);
    }
}
