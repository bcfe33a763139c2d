//! What opening an entry finds out about its memory.

use super::chain::ChainStorage;
use super::{ChargeStorage, MeshStorage, Storage, TileShape, TiledStorage};
use crate::budget::Domain;
use crate::demand::{LevelScale, Metric};
use crate::units::{Bytes, MipLevel};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Chain(ChainShape),
    /// The coarse levels of a texture, and its tiles.
    Tiled(ChainShape, TileShape),
    Mesh(MeshShape),
    /// Memory of any domain that the host fills itself.
    Charge(Domain, Bytes),
}

impl Shape {
    pub fn storage(self) -> Box<dyn Storage> {
        match self {
            Self::Chain(shape) => Box::new(ChainStorage::new(shape)),
            Self::Tiled(base, tiles) => Box::new(TiledStorage::new(base, tiles)),
            Self::Mesh(shape) => Box::new(MeshStorage::new(shape)),
            Self::Charge(domain, bytes) => Box::new(ChargeStorage::new(domain, bytes)),
        }
    }
}

/// Of a mip chain, or of a mesh's chain of levels of detail. Each version of one has memory of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct ChainShape {
    pub metric: Metric,
    /// For each level, the charge for a version that starts there, if one can.
    pub charges: Vec<Option<Bytes>>,
    /// The first level of the version that is always kept. It has a charge, as level 0 has.
    pub tail: MipLevel,
    /// Whether the GPU can copy levels from one version to the next.
    pub copies: bool,
    /// How much a missing level shows, against one of a colour texture.
    pub weight: f32,
}

impl ChainShape {
    pub fn levels(&self) -> u32 {
        self.charges.len() as u32
    }

    pub(crate) fn scale(&self) -> LevelScale {
        LevelScale { metric: self.metric.clone(), levels: self.levels(), tail: self.tail, finest: MipLevel::FINEST }
    }

    pub fn charge(&self, top: MipLevel) -> Bytes {
        self.charges[top.index()].expect("versions start only where they can")
    }

    /// Lets the tail start at the finest level that takes no more memory. DX12 spends 64 KiB on a tail of 3 KiB, or of 43.
    pub fn fill_tail(&mut self) {
        // Below this, a tail that reads more saves nothing worth having.
        const WORTH_FILLING: Bytes = Bytes::kib(16);
        let room = self.charge(self.tail);
        let finest = self.tops_above(self.tail).take_while(|&top| self.charge(top) <= room).last();
        self.tail = finest.filter(|_| room >= WORTH_FILLING).unwrap_or(self.tail);
    }

    /// The levels finer than `level` at which a version can start, coarsest first.
    pub fn tops_above(&self, level: MipLevel) -> impl Iterator<Item = MipLevel> + '_ {
        (0..level.get()).rev().map(MipLevel::new).filter(|top| self.charges[top.index()].is_some())
    }

    /// The coarsest top that includes `level`, and is no coarser than the tail.
    pub fn top_for(&self, level: MipLevel) -> MipLevel {
        self.tops_above(MipLevel::new(level.min(self.tail).get() + 1)).next().unwrap_or(MipLevel::FINEST)
    }
}

/// The bytes that a mesh takes in each [`Pool`](super::Pool): whole units of it, and not none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeshShape(pub [Bytes; 2]);

impl MeshShape {
    pub fn bytes(&self) -> Bytes {
        self.0[0] + self.0[1]
    }

    pub(crate) fn plus(&self, sizes: [Bytes; 2]) -> [Bytes; 2] {
        [self.0[0] + sizes[0], self.0[1] + sizes[1]]
    }
}
