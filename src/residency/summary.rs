//! One row of a table of assets.

use super::{Residency, State};
use crate::assets::Texture;
use crate::budget::Domain;
use crate::identity::{EntryId, Handle, Key};
use crate::units::{Bytes, MipLevel};

/// What an asset has, against what is demanded of it. It costs much less than an [`Explanation`](crate::Explanation).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AssetSummary {
    /// For the calls that take a handle of any type, such as [`explain`](crate::Resources::explain). Null in a replay.
    pub handle: Handle<()>,
    /// The same, if it is a texture.
    pub texture: Option<Handle<Texture>>,
    /// Where it is found.
    pub key: Key,
    /// The type's name, without its modules.
    pub asset_type: String,
    /// Where its request stands.
    pub state: State,
    /// Its own memory on the GPU.
    pub device_bytes: Bytes,
    /// Its own memory on the host.
    pub host_bytes: Bytes,
    /// Of a texture or a mesh with levels of detail, the finest level that is resident.
    pub finest_level: Option<MipLevel>,
    /// The finest that the views need, if they see it.
    pub demanded_level: Option<MipLevel>,
    /// The pixels that it covers: counted by feedback, or else estimated from bounds.
    pub pixels: f32,
    /// What its levels take that are finer than the views need: lead, what is kept for later, and what is held whole.
    pub spare_bytes: Bytes,
}

impl AssetSummary {
    /// How many of the levels that the views need it lacks. One that shows a fallback lacks 16.
    pub fn missing_levels(&self) -> u32 {
        let has = self.finest_level.map(MipLevel::get);
        self.demanded_level.map_or(0, |level| has.map_or(MipLevel::COUNT as u32, |has| has.saturating_sub(level.get())))
    }
}

impl Residency {
    /// Its handles are null, and its type is known only if it is on the GPU.
    pub fn asset_summary(&mut self, id: EntryId) -> Option<AssetSummary> {
        self.survey_closely();
        let (state, entry) = (self.state(id)?, &self.entries[id]);
        let (weight, ladder) = (super::stock::weight(entry), entry.ladder());
        let finest_level = ladder.and_then(|it| Some(it.published()?.top));
        let demanded_level = ladder.and_then(|it| it.want.finest_visible());
        let spare_bytes = ladder.zip(finest_level).map(|(ladder, top)| {
            let shape = &ladder.shape;
            shape.charge(top) - shape.charge(shape.top_for(demanded_level.unwrap_or(shape.tail)))
        });
        let asset_type = match ladder.map(|it| it.shape.domain()) {
            Some(Domain::Textures) => "Texture",
            domain if domain.is_some() || entry.mesh().is_some() => "Mesh",
            _ => "",
        };
        Some(AssetSummary {
            handle: Handle::null(),
            texture: None,
            key: entry.key.clone(),
            asset_type: asset_type.into(),
            state,
            device_bytes: weight.device(),
            host_bytes: weight.host,
            finest_level,
            demanded_level,
            pixels: ladder.map_or(0.0, |it| it.want.visible.area),
            spare_bytes: spare_bytes.unwrap_or_default(),
        })
    }
}
