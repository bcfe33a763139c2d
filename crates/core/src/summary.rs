//! One row of a table of assets.

use crate::identity::{Handle, Key};
use crate::registry::State;
use crate::texture::Texture;
use crate::units::{Bytes, MipLevel};

/// What an asset has, against what is demanded of it. It costs much less than an [`Explanation`](struct.Explanation.html).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AssetSummary {
    /// For the calls that take a handle of any type, such as [`explain`](struct.Resources.html#method.explain). Null in a replay.
    pub handle: Handle<()>,
    /// Its handle, if it is a texture.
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
