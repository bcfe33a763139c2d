//! Works out the levels that each hit needs, and adds up the pixels that need about the same.

use std::hash::{Hash as _, Hasher as _};

use glam::{Mat2, Vec2, Vec3, Vec4, Vec4Swizzles as _};
use rustc_hash::{FxHashMap, FxHasher};

use super::caster::{Hit, Hits, Target, Triangle};
use super::grid::Grid;
use super::sighting::{Area, TileArea};
use super::tile_tally::TileTally;
use super::world::World;
use crate::budget::Domain;
use crate::demand::{Cover, LevelScale, Metric, Spot};
use crate::identity::EntryId;
use crate::tiling::Tiling;
use crate::units::MipLevel;

/// Added to each footprint. It covers a proxy's rounding, and a GPU blends so little of a finer level in that it cannot be seen.
pub(in crate::demand) const TOLERANCE: f32 = 0.03;
/// What is behind something that hides nothing counts for at least this share of its pixels in demand.
const LEAST_WEIGHT: f32 = 0.25;
/// The footprints that are told apart, while a texture's size is not known.
const FOOTPRINTS: [f32; 2] = [-(MipLevel::COUNT as f32), 0.0];

/// A texture on the triangle that is being shaded.
struct Mapped<'a> {
    texture: EntryId,
    /// From steps along the triangle's plane to shares of the side of a square texture with as many texels.
    from_plane: Mat2,
    scale: Option<&'a LevelScale>,
    tiled: Option<Tiled<'a>>,
}

/// What a tiled texture needs besides.
struct Tiled<'a> {
    tiling: &'a Tiling,
    uv_from_plane: Mat2,
    /// The texture coordinates of the triangle's corners, if its proxy has those.
    corners: Option<[Vec2; 3]>,
}

/// The most anisotropy that `tiles.wgsl` samples with.
const TILE_ANISOTROPY: f32 = 8.0;

/// What is the same for every hit on a triangle.
#[derive(Default)]
struct Facet<'a> {
    triangle: Option<Triangle>,
    /// In clip space, the two axes of its plane.
    axes: [Vec4; 2],
    /// In clip space, if some texture is tiled.
    corners: [Vec4; 3],
    textures: Vec<Mapped<'a>>,
}

impl<'a> Facet<'a> {
    fn set(&mut self, world: &'a World, target: &Target<'_>, triangle: Triangle) {
        if self.triangle.replace(triangle) == Some(triangle) {
            return;
        }
        let cluster = target.proxy.node(triangle.cluster);
        self.axes = target.proxy.plane(cluster, triangle.number).map(|axis| target.clip_from_mesh * axis.extend(0.0));
        self.textures.clear();
        self.textures.extend(target.shading.textures.iter().map(|used| {
            let known = world.asset(used.texture);
            let aspect = known.map_or(1.0, |it| it.sampling.aspect.sqrt());
            let uv_from_plane = used.uv_matrix * target.proxy.uv_from_plane(cluster, triangle.number, used.uv_set);
            let tiled = known.and_then(|it| it.tiling.as_ref()).map(|tiling| {
                let corners = target.proxy.uvs(cluster, triangle.number, used.uv_set);
                let corners = corners.map(|uvs| uvs.map(|uv| used.uv_matrix * uv + used.uv_offset));
                Tiled { tiling, uv_from_plane, corners }
            });
            Mapped {
                tiled,
                texture: used.texture,
                from_plane: Mat2::from_diagonal(Vec2::new(aspect, aspect.recip())) * uv_from_plane,
                scale: known.and_then(|it| it.scale.as_ref()),
            }
        }));
        if self.textures.iter().any(|it| it.tiled.is_some()) {
            self.corners =
                target.proxy.corners(cluster, triangle.number).map(|it| target.clip_from_mesh * it.extend(1.0));
        }
    }

    /// The weights of the triangle's corners at a hit.
    fn weights(&self, grid: &Grid, hit: &Hit) -> Vec3 {
        let [a, b, c] = self.corners.map(|it| it.xy() - grid.place_of(hit.ray) * it.w);
        let weights = Vec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
        weights / weights.element_sum()
    }

    /// From a step of one pixel, across or up, to steps along the plane.
    fn plane_from_pixel(&self, grid: &Grid, hit: &Hit) -> Mat2 {
        let ray = grid.place_of(hit.ray);
        let to_pixels = grid.pixels_between_rays() / if grid.view.lens.perspective { hit.depth } else { 1.0 };
        let [a, b] = self.axes.map(|axis| (axis.xy() - ray * axis.w) * to_pixels);
        Mat2::from_cols(Vec2::new(b.y, -a.y), Vec2::new(-b.x, a.x)) / a.perp_dot(b)
    }
}

/// The footprint that a sampler chooses its level by, given the steps in the texture for a pixel across and a pixel up.
fn footprint(steps: Mat2, anisotropy: f32) -> f32 {
    let major = steps.x_axis.length_squared().max(steps.y_axis.length_squared());
    let minor = if major > 0.0 { steps.determinant().powi(2) / major } else { 0.0 };
    minor.max(major / (anisotropy * anisotropy)).log2() / 2.0
}

/// The footprint within those that a texture has, and the number of its half of a level. The tail is one such bin.
fn bin(footprint: f32, texture: &Mapped<'_>) -> (f32, i32) {
    let [finest, coarsest] = match texture.scale {
        Some(scale @ LevelScale { metric: Metric::Texels { .. }, .. }) => {
            [MipLevel::FINEST, scale.tail].map(|level| scale.footprint_of(level))
        }
        _ => FOOTPRINTS,
    };
    let finest = texture.tiled.as_ref().map_or(finest, |it| -it.tiling.side_log2());
    // A triangle that is seen along its edge has no number, and needs nothing.
    let footprint = footprint.min(FOOTPRINTS[1].max(coarsest) + 0.25).max(finest);
    (footprint, (2.0 * (footprint.min(coarsest) - finest)) as i32)
}

pub(super) struct Histogram {
    areas: Vec<Area>,
    places: FxHashMap<u64, usize>,
    /// Of the hit that is being added, each with its bin.
    needs: Vec<(EntryId, (f32, i32))>,
    spots: Vec<(EntryId, Spot)>,
    tiles: TileTally,
    /// Areas are told apart by what they belong to, and by their tiles.
    by_subject: bool,
    inverse_depths: f64,
    hits: u64,
}

impl Histogram {
    pub fn new(by_subject: bool) -> Self {
        Self {
            areas: Vec::new(),
            places: FxHashMap::default(),
            needs: Vec::new(),
            spots: Vec::new(),
            tiles: TileTally::default(),
            by_subject,
            inverse_depths: 0.0,
            hits: 0,
        }
    }

    pub fn add(&mut self, world: &World, grid: &Grid, hits: &Hits<'_>) {
        let view = &grid.view;
        let pixels = grid.pixels_between_rays().element_product();
        let pixel_size = view.geometry_error / view.pixels_per_unit().max_element();
        let mut facet = Facet::default();
        for layers in hits.all.chunk_by(|a, b| a.ray == b.ray) {
            self.inverse_depths += f64::from(layers[0].depth.recip());
            self.hits += 1;
            let mut left = 1.0;
            for (at, hit) in layers.iter().enumerate() {
                let target = &hits.targets[hit.triangle.target as usize];
                let opacity = match target.shading.cover {
                    Cover::SeeThrough(..) if target.shading.textures.is_empty() => 0.0,
                    Cover::SeeThrough(factor, texture) => {
                        factor * texture.and_then(|id| world.asset(id)).map_or(1.0, |it| it.sampling.opacity)
                    }
                    // It is the far side of the same thing, or the edge between two of its triangles.
                    _ if at > 0 && layers[at - 1].triangle.target == hit.triangle.target => continue,
                    _ if layers[at..].iter().all(|it| it.triangle.target == hit.triangle.target) => 1.0,
                    _ => 0.5,
                };
                let share = left * opacity;
                left -= share;
                let area = [share * pixels, share.max(LEAST_WEIGHT) * pixels];
                if !view.geometry_only && !target.shading.textures.is_empty() {
                    facet.set(world, target, hit.triangle);
                    self.sample(&facet, grid, hit, area[1]);
                    self.add_needs(target.subject, Domain::Textures, area);
                }
                if let Some((mesh, _)) = target.part.mesh {
                    let depth = if view.lens.perspective { hit.depth } else { 1.0 };
                    let footprint = ((depth * pixel_size).log2() - target.object.size_log2).clamp(-40.0, 8.0);
                    let level = world.asset(mesh).and_then(|it| it.scale.as_ref()).map(|it| it.level_for(footprint));
                    self.needs.push((mesh, (footprint, footprint as i32 * 64 + level.map_or(0, MipLevel::get) as i32)));
                    self.add_needs(target.subject, Domain::Geometry, area);
                }
            }
        }
    }

    /// Notes what a hit needs of each texture.
    fn sample(&mut self, facet: &Facet<'_>, grid: &Grid, hit: &Hit, weight: f32) {
        let view = &grid.view;
        let plane_from_pixel = facet.plane_from_pixel(grid, hit);
        for texture in &facet.textures {
            let anisotropy =
                if texture.tiled.is_some() { view.anisotropy.min(TILE_ANISOTROPY) } else { view.anisotropy };
            let footprint = footprint(texture.from_plane * plane_from_pixel, anisotropy) + view.mip_bias + TOLERANCE;
            self.needs.push((texture.texture, bin(footprint, texture)));
            let Some(Tiled { tiling, uv_from_plane, corners }) = texture.tiled else { continue };
            let Some(level) = tiling.level_for(footprint) else { continue };
            let Some([a, b, c]) = corners else {
                self.spots.push((texture.texture, Spot::Anywhere));
                continue;
            };
            let weights = facet.weights(grid, hit);
            let uv = a + (b - a) * weights.y + (c - a) * weights.z;
            let cell = uv_from_plane * plane_from_pixel * Mat2::from_diagonal(grid.pixels_between_rays());
            let tile = self.tiles.add((texture.texture, tiling), uv, cell, [level, weight]);
            if self.by_subject {
                self.spots.push((texture.texture, Spot::In(tile)));
            }
        }
    }

    fn add_needs(&mut self, subject: EntryId, domain: Domain, [pixels, weight]: [f32; 2]) {
        let subject = self.by_subject.then_some(subject);
        let mut hasher = FxHasher::default();
        subject.hash(&mut hasher);
        for (id, (_, bin)) in &self.needs {
            (id, bin).hash(&mut hasher);
        }
        self.spots.hash(&mut hasher);
        let place = *self.places.entry(hasher.finish()).or_insert_with(|| {
            let needs = self.needs.iter().map(|&(id, _)| (id, 0.0)).collect();
            self.areas.push(Area { subject, domain, pixels: 0.0, weight: 0.0, needs, spots: self.spots[..].into() });
            self.areas.len() - 1
        });
        self.spots.clear();
        let area = &mut self.areas[place];
        area.pixels += pixels;
        area.weight += weight;
        // A running mean stays exact where all are the same, as at the edge of a bin.
        for ((_, mean), (_, (footprint, _))) in area.needs.iter_mut().zip(self.needs.drain(..)) {
            *mean += (footprint - *mean) * (weight / area.weight);
        }
    }

    /// The harmonic mean of the depths that rays have met something at.
    pub fn typical_depth(&self) -> f32 {
        if self.hits == 0 { f32::INFINITY } else { (self.hits as f64 / self.inverse_depths) as f32 }
    }

    pub fn finish(self) -> (Vec<Area>, Vec<TileArea>) {
        (self.areas, self.tiles.finish())
    }
}
