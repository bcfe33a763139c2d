//! A game from loose files: compression on first use, the derived cache, quality settings, the loading bar, patches and layouts.

mod compression;
mod decoding;
mod geometry;
mod patches;
mod progress;
mod quality;
mod real;

use resident::{Asset, Demand, Frame, MipLevel, Texture};

use crate::support::Rig;

/// A frame in which each texture has been given that level, or the nearest that it can start at.
#[track_caller]
fn with_level(rig: &Rig, textures: &[Asset<Texture>], level: u32) -> Frame {
    let level = MipLevel::new(level);
    let demand = || rig.resources.demand_all(textures.iter().map(|it| (it, Demand::level(level))));
    demand();
    rig.until(&[], |frame| {
        demand();
        textures.iter().map(|it| frame.texture(it)).all(|it| !it.presence().is_fallback() && it.finest_level() <= level)
    })
}
