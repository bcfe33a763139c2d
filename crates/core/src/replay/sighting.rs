//! What a survey has found, as a trace has it. A replay has no triangles, and casts no rays.

use serde::{Deserialize, Serialize};

use super::script::{Camera, finite};
use crate::budget::Domain;
use crate::demand;
use crate::identity::EntryId;
use crate::tiling::Tile;

/// Footprints are whole numbers of these parts of an octave, rounded down, which keeps a trace short.
const PARTS: f32 = 64.0;

/// Whether it is of geometry, its pixels and its weight, and each asset with its footprint.
type Area = (u8, u32, u32, Vec<(u32, i32)>);
/// An asset, its footprint, the pixels, and whether it is in view.
type Bound = (u32, i32, u32, u8);

/// The place of a visible area, an asset, and its tile there unless that may be any.
type Spot = (usize, u32, Option<[u32; 3]>);

/// An asset, the level, column and row of a tile, the level that is sampled there, and the weight.
type TileArea = (u32, [u32; 3], i32, u32);

fn numbers(tile: Tile) -> [u32; 3] {
    [tile.level, tile.x, tile.y]
}

fn tile_of([level, x, y]: [u32; 3]) -> Tile {
    Tile { level, x, y }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Sighting {
    view: Camera,
    depth: f32,
    visible: Vec<Area>,
    near: Vec<Area>,
    ahead: Vec<Area>,
    bounds: Vec<Bound>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spots: Vec<Spot>,
    /// Of what is visible, near and ahead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tiles: Option<[Vec<TileArea>; 3]>,
}

fn in_parts(footprint: f32) -> i32 {
    (footprint.max(-99.0) * PARTS).floor() as i32
}

impl Sighting {
    pub fn of(own: &demand::Sighting, mut number: impl FnMut(EntryId) -> Option<u32>) -> Self {
        let [visible, near, ahead] = [&own.visible, &own.near, &own.ahead].map(|areas| {
            let area = |it: &demand::Area| {
                let needs = it.needs.iter().filter_map(|&(id, footprint)| Some((number(id)?, in_parts(footprint))));
                (
                    (it.domain == Domain::Geometry).into(),
                    it.pixels.round() as u32,
                    it.weight.ceil() as u32,
                    needs.collect(),
                )
            };
            areas.iter().map(area).collect()
        });
        let bound = |it: &demand::Bound| {
            Some((number(it.entry)?, in_parts(it.footprint), it.pixels.ceil() as u32, it.is_in_view.into()))
        };
        let bounds = own.bounds.iter().filter_map(bound).collect();
        let spots = own.visible.iter().enumerate().flat_map(|(at, area)| area.spots.iter().map(move |spot| (at, spot)));
        let spots = spots.filter_map(|(at, &(id, spot))| {
            Some((at, number(id)?, if let demand::Spot::In(tile) = spot { Some(numbers(tile)) } else { None }))
        });
        let spots = spots.collect();
        let mut tile = |it: &demand::TileArea| {
            Some((number(it.entry)?, numbers(it.tile), in_parts(it.level), it.weight.ceil() as u32))
        };
        let tiles = own.tiles.each_ref().map(|areas| areas.iter().filter_map(&mut tile).collect::<Vec<_>>());
        Self {
            spots,
            tiles: tiles.iter().any(|it| !it.is_empty()).then_some(tiles),
            view: Camera::of(&own.view, glam::DVec3::ZERO),
            depth: finite(own.typical_depth),
            visible,
            near,
            ahead,
            bounds,
        }
    }

    pub fn with_entries(&self, entry: impl Fn(u32) -> Option<EntryId>) -> demand::Sighting {
        let area = |(is_geometry, pixels, weight, needs): &Area| demand::Area {
            subject: None,
            domain: if *is_geometry == 0 { Domain::Textures } else { Domain::Geometry },
            pixels: *pixels as f32,
            weight: *weight as f32,
            needs: needs.iter().filter_map(|&(number, parts)| Some((entry(number)?, parts as f32 / PARTS))).collect(),
            spots: Box::default(),
        };
        let [mut visible, near, ahead]: [Vec<_>; 3] =
            [&self.visible, &self.near, &self.ahead].map(|areas| areas.iter().map(area).collect());
        for spots in self.spots.chunk_by(|a, b| a.0 == b.0) {
            let spot = |&(_, number, tile): &Spot| {
                Some((entry(number)?, tile.map_or(demand::Spot::Anywhere, |it| demand::Spot::In(tile_of(it)))))
            };
            if let Some(area) = visible.get_mut(spots[0].0) {
                area.spots = spots.iter().filter_map(spot).collect();
            }
        }
        let tile = |&(number, tile, parts, weight): &TileArea| {
            let level = parts as f32 / PARTS;
            Some(demand::TileArea { entry: entry(number)?, tile: tile_of(tile), level, weight: weight as f32 })
        };
        let tiles = self.tiles.as_ref().map(|all| all.each_ref().map(|it| it.iter().filter_map(tile).collect()));
        let bound = |&(number, parts, pixels, is_in_view): &Bound| {
            Some(demand::Bound {
                entry: entry(number)?,
                footprint: parts as f32 / PARTS,
                pixels: pixels as f32,
                is_in_view: is_in_view != 0,
            })
        };
        let typical_depth = if self.depth == f32::MAX { f32::INFINITY } else { self.depth };
        let bounds = self.bounds.iter().filter_map(bound).collect();
        demand::Sighting {
            view: self.view.view(),
            typical_depth,
            visible,
            near,
            ahead,
            tiles: tiles.unwrap_or_default(),
            bounds,
        }
    }
}
