//! One survey: all the rays for the views of one frame. It runs on a worker, a tile at a time.

use std::fmt;

use glam::Vec2;
use rustc_hash::FxHashMap;

use super::caster;
use super::grid::Grid;
use super::histogram::Histogram;
use super::sighting::{Bound, Sighting};
use super::world::{PlacementChanges, World};
use crate::demand::View;
use crate::demand::frustum::{self, Frustum};
use crate::demand::tree::{Content, Extent, Node};
use crate::demand::want::HIDDEN_LEVELS;

/// A margin, and each place ahead, gets one ray for this many of the view's.
const SPARSENESS: u32 = 4;

/// A view to survey, in the placements' coordinates.
pub(super) struct Outlook {
    pub view: View,
    /// Where it will be while the result is in use.
    pub soon: View,
    /// The places along its way.
    pub ahead: Vec<View>,
    pub rays: u32,
    /// So many times as many are cast for the view itself.
    pub fineness: u32,
}

/// The grids of one outlook that are still to be cast, each with the place of its histogram.
struct Progress {
    outlook: Outlook,
    grids: Vec<(Grid, usize)>,
    /// Of what is visible, near and ahead.
    histograms: [Histogram; 3],
}

pub struct Survey {
    world: Box<World>,
    changes: Option<PlacementChanges>,
    outlooks: Vec<Outlook>,
    progress: Option<Progress>,
    found: Found,
}

#[derive(Clone, Debug, Default)]
pub struct Found {
    pub(crate) sightings: Vec<Sighting>,
    /// More rays might find more.
    pub(crate) has_missed: bool,
    pub(crate) rays: u64,
}

impl Survey {
    pub(super) fn new(world: Box<World>, changes: PlacementChanges, outlooks: Vec<Outlook>) -> Self {
        Self { world, changes: Some(changes), outlooks, progress: None, found: Found::default() }
    }

    /// Does about a millisecond of the work. Returns whether there is more.
    pub fn advance(&mut self) -> bool {
        if let Some(changes) = self.changes.take() {
            self.world.change_placements(changes);
        } else if let Some(progress) = &mut self.progress
            && let Some((grid, histogram)) = progress.grids.pop()
        {
            let hits = caster::cast(&self.world, &grid);
            progress.histograms[histogram].add(&self.world, &grid, &hits);
            self.found.has_missed |= hits.has_missed && histogram == 0;
            self.found.rays += u64::from(grid.size.element_product());
        } else if let Some(progress) = self.progress.take() {
            self.found.sightings.push(progress.finish(&self.world));
        } else if let Some(outlook) = self.outlooks.pop() {
            self.progress = Some(Progress::new(&self.world, outlook));
        } else {
            return false;
        }
        true
    }

    pub(super) fn end(self) -> (Box<World>, Found) {
        (self.world, self.found)
    }
}

impl Progress {
    fn new(world: &World, outlook: Outlook) -> Self {
        let mut grids = Vec::new();
        let mut add = |view: View, image: [Vec2; 2], rays: u32, histogram: usize| {
            if world.tree().count > 0 {
                grids.extend(
                    Grid::tiles(view, image, &world.tree().extent, rays.max(1)).into_iter().map(|it| (it, histogram)),
                );
            }
        };
        let Outlook { soon, rays, fineness, .. } = outlook;
        add(soon, [soon.lens.min, soon.lens.max], rays * fineness, 0);
        if !soon.geometry_only {
            add(soon, frustum::with_margin(&soon.lens), rays / SPARSENESS, 1);
        }
        for &view in &outlook.ahead {
            add(view, frustum::with_margin(&view.lens), rays / SPARSENESS, 2);
        }
        Self { outlook, grids, histograms: [true, false, false].map(Histogram::new) }
    }

    fn finish(self, world: &World) -> Sighting {
        let Outlook { view, soon, ahead, .. } = self.outlook;
        let typical_depth = self.histograms[0].typical_depth();
        let [(visible, visible_tiles), (near, near_tiles), (mut areas_ahead, tiles_ahead)] =
            self.histograms.map(Histogram::finish);
        let tiles = [visible_tiles, near_tiles, tiles_ahead];
        for area in &mut areas_ahead {
            area.weight /= ahead.len() as f32;
        }
        let mut bounds = Bounds { world, view: &view, all: FxHashMap::default() };
        bounds.add(world.tree(), &Frustum::new(&view, view.pose, false), true);
        bounds.add(world.tree(), &Frustum::new(&view, ahead.last().unwrap_or(&soon).pose, true), false);
        Sighting {
            view,
            typical_depth,
            visible,
            near,
            ahead: areas_ahead,
            tiles,
            bounds: bounds.all.into_values().collect(),
        }
    }
}

struct Bounds<'a> {
    world: &'a World,
    view: &'a View,
    all: FxHashMap<crate::identity::EntryId, Bound>,
}

impl Bounds<'_> {
    /// Whether tails will do for all that is in a box, so that a survey need not look at every object of a large world.
    fn is_too_far(&self, extent: &Extent, least_offsets: Vec2, frustum: &Frustum) -> bool {
        let offset = (least_offsets + Vec2::new(self.view.mip_bias, self.view.geometry_error.log2())).min_element();
        frustum
            .pixel_size(extent)
            .is_some_and(|size| size.log2() + offset + HIDDEN_LEVELS > self.world.tail_footprint())
    }

    /// It leaves out the assets whose tails will do.
    fn add(&mut self, node: &Node, frustum: &Frustum, is_in_view: bool) {
        let objects = match &node.content {
            _ if node.count == 0 || !frustum.may_see(&node.extent) => return,
            _ if self.is_too_far(&node.extent, node.least_offsets, frustum) => return,
            Content::Leaf(cluster) => &cluster.objects,
            Content::Split { halves, .. } => {
                self.add(&halves[0], frustum, is_in_view);
                return self.add(&halves[1], frustum, is_in_view);
            }
        };
        for object in objects {
            let Some(pixel_log2) = frustum.pixel_size(&object.extent).map(f32::log2) else { continue };
            let (.., part) = self.world.part(object.name);
            if !part.is_in(self.view.layers) {
                continue;
            }
            let textures = part.textures.iter().filter(|_| !self.view.geometry_only);
            let textures = textures.map(|&(id, density)| (id, density - object.scale_log2 + self.view.mip_bias));
            let mesh = part.mesh.map(|(id, _)| (id, self.view.geometry_error.log2() - object.size_log2));
            for (entry, offset) in textures.chain(mesh) {
                let footprint = (pixel_log2 + offset).max(f32::MIN);
                if self.world.asset(entry).is_none_or(|it| footprint + HIDDEN_LEVELS >= it.tail_footprint) {
                    continue;
                }
                let pixels = frustum.sight(&object.extent, object.area).map_or(0.0, |it| it.area);
                let bound = self.all.entry(entry).or_insert(Bound { entry, footprint, pixels, is_in_view });
                bound.footprint = bound.footprint.min(footprint);
                bound.pixels = bound.pixels.max(pixels);
            }
        }
    }
}

impl fmt::Debug for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Survey").field("views", &self.outlooks.len()).finish_non_exhaustive()
    }
}
