//! How an entry keeps its data in GPU memory. Only a storage knows what a mip or a mesh level is.
//!
//! Each has a *required set*, which it cannot do without: a mesh, the tail of a texture, or all of one that is held whole.
//! One that is [`Streamed`] also offers the planner units of optional detail.

mod arenas;
mod chain;
mod charge;
mod effects;
mod mesh;
mod ranges;
mod shape;
mod table;
mod tiled;

use std::any::Any;
use std::time::Duration;

pub(crate) use self::arenas::Arenas;
pub use self::arenas::{ArenaId, Pool, Pools, Span};
#[cfg(feature = "replay")]
pub(crate) use self::chain::ChainStorage;
pub(crate) use self::charge::ChargeStorage;
pub use self::effects::Effects;
pub(crate) use self::mesh::MeshStorage;
pub use self::ranges::Ranges;
pub use self::shape::{ChainShape, MeshShape, Shape};
pub(crate) use self::table::{Requirement, Storages};
pub use self::tiled::{PoolSize, TileShape};
pub(crate) use self::tiled::{TiledStorage, Tiles};
use crate::budget::{Charge, Domain};
use crate::demand::{LevelScale, TileClaims, Want};
use crate::error::Error;
use crate::importance::Importance;
use crate::lifetime::VersionId;
use crate::planner::Offer;
use crate::units::{Bytes, MipLevel};

pub trait Storage: Any + Send + Sync {
    fn domain(&self) -> Domain;

    /// The bytes of the versions that it has.
    fn resident_bytes(&self) -> Bytes;

    /// Whether frames have something of it to see.
    fn is_published(&self) -> bool;

    fn is_uploading(&self) -> bool;

    /// The bytes of its required set, and those with all its detail. `whole` says that a holder needs everything.
    fn sizes(&self, whole: bool) -> [Bytes; 2];

    /// What it lacks of its required set, unless that has failed. What is being uploaded still lacks.
    fn missing(&self, whole: bool) -> Option<Bytes>;

    /// Whether its holders wait for that. They do not for a version that only takes the place of a better one.
    fn is_awaited(&self, whole: bool) -> bool {
        self.missing(whole).is_some() && (whole || !self.is_published())
    }

    /// Starts on what is missing, for which `charge` has been reserved.
    fn start_missing(&mut self, whole: bool, charge: Charge, effects: &mut Effects<'_>);

    /// Takes in a version that is complete.
    fn uploaded(&mut self, version: VersionId, effects: &mut Effects<'_>);

    /// Retires a version whose upload has ended badly. With an error it is not tried again until [`retry`](Self::retry).
    fn upload_failed(&mut self, version: VersionId, error: Option<&Error>, effects: &mut Effects<'_>);

    fn retry(&mut self);

    fn cancel_uploads(&mut self, effects: &mut Effects<'_>);

    /// Publishes what it has again, because it has come to another entry.
    fn republish(&self, effects: &mut Effects<'_>);

    /// Retires every version. It has no upload, and is dropped next.
    fn retire(&mut self, effects: &mut Effects<'_>);

    fn streamed(&self) -> Option<&dyn Streamed> {
        None
    }

    fn streamed_mut(&mut self) -> Option<&mut dyn Streamed> {
        None
    }
}

/// What is asked of a streamed storage.
pub struct Asked<'a> {
    pub want: &'a Want,
    pub tiles: Option<&'a TileClaims>,
    /// Of the views that are drawn.
    pub pixels: f32,
    /// What there is for the detail of all textures, and what must stay free besides.
    pub room: Bytes,
    pub headroom: Bytes,
    pub importance: Importance,
    /// A holder needs everything.
    pub whole: bool,
    /// What it has, and nothing wants, stays while there is room.
    pub keeps_spare: bool,
    pub now: Duration,
}

/// The finest level that a streamed storage has, that the budget allows it, and that it can still read.
#[derive(Clone, Copy)]
pub struct Detail {
    pub resident: Option<MipLevel>,
    pub allowed: MipLevel,
    pub readable: MipLevel,
}

/// A storage whose detail the planner decides.
pub trait Streamed {
    /// How demand is put into levels.
    fn scale(&self) -> &LevelScale;

    fn detail(&self) -> Detail;

    /// The finest level that it would have for a demand for `level`, and what it would then take.
    fn fit(&self, level: MipLevel) -> (MipLevel, Bytes);

    /// What [`evict`](Self::evict) would free. It is `None` while everything that it has or is uploading counts as required.
    fn optional_bytes(&self, whole: bool) -> Option<Bytes>;

    /// Offers each unit that it has or that is wanted, and forgets which were chosen before.
    fn offer(&mut self, asked: &Asked<'_>, offer: &mut Offer<'_>);

    /// The level that a unit belongs to.
    fn level_of(&self, unit: u32) -> MipLevel;

    /// The plan has taken this unit. It comes after the unit that it was offered to follow.
    fn choose(&mut self, unit: u32, now: Duration);

    /// Whether it has, or is uploading, something that was not chosen.
    fn has_excess(&self) -> bool;

    /// Gives that up. Fails with the bytes of a smaller version for which there is no room yet.
    fn trim(&mut self, effects: &mut Effects<'_>) -> Result<(), Bytes>;

    /// What must be reserved for a chosen unit, if it lacks that and can start on it now.
    fn growth(&self, unit: u32) -> Option<Bytes>;

    fn grow(&mut self, unit: u32, charge: Charge, effects: &mut Effects<'_>);

    /// Cancels the uploads that would add detail.
    fn stop_growing(&mut self, effects: &mut Effects<'_>);

    /// Falls back to its required set, which needs neither I/O nor memory.
    fn evict(&mut self, effects: &mut Effects<'_>);

    /// Gives up the levels that are finer than this one, even if it is held whole. Returns whether that is news.
    fn set_finest(&mut self, _: MipLevel) -> bool {
        false
    }

    /// Says how much detail each level has, from 0 to 1.
    fn set_contrasts(&mut self, _: Box<[f32]>) {}

    /// If it has levels that are finer than those of its scale, and are tiles.
    fn tiles(&self) -> Option<&Tiles> {
        None
    }

    fn tiles_mut(&mut self) -> Option<&mut Tiles> {
        None
    }
}
