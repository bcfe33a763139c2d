//! The lines of a trace that a replay reads. `docs/replay.md` has the format.
//!
//! They say what the host did, and not what was decided, so they hold for any budget. Assets have numbers, which stay the
//! same when one is loaded again.

use std::collections::BTreeMap;

use glam::{DQuat, DVec3};
use serde::{Deserialize, Serialize};

use super::sighting::Sighting;
use super::tiles::{TileForm, Window};
use crate::budget::{Domain, Padding};
use crate::demand::{Demand, Detail, FeedbackId, Lens, Metric, Pose, View};
use crate::storage::{ChainShape, MeshShape, Shape};
use crate::units::{Bytes, MipLevel};

/// No number of bytes in a trace is larger, so that no sum of them overflows.
pub(super) const MOST_BYTES: u64 = 1 << 44;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    Setup(Setup),
    /// What an asset has turned out to be.
    Asset {
        number: u32,
        name: String,
        form: Form,
        cached: bool,
    },
    /// A texture has turned out to be that of another asset.
    Alias {
        number: u32,
        of: u32,
    },
    /// `whole` is absent once nobody uses it.
    Hold {
        number: u32,
        whole: Option<bool>,
        bias: f32,
        floor: f32,
        /// The side of the finest level that the host allows, as if the texture were square.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        side: Option<u32>,
    },
    /// How much detail each level of a texture has.
    Contrasts {
        number: u32,
        levels: Vec<f32>,
    },
    /// The parts of a model. They are numbered in the order of their lines.
    Parts(Vec<Part>),
    Place {
        placement: u64,
        parts: usize,
        transform: [f64; 16],
    },
    Unplace(u64),
    /// Without textures, its rows are free.
    Surface {
        meter: u64,
        row: u32,
        textures: Vec<Option<u32>>,
    },
    /// `age` is in frames.
    Reading {
        meter: u64,
        age: u64,
        counts: Vec<(u32, u32)>,
    },
    /// Detail that was asked for at `start`, and was there by some time in `end`, unless it was cancelled.
    Fill {
        start: u64,
        bytes: u64,
        end: Option<[u64; 2]>,
    },
    /// What the latest survey has found.
    Survey(Vec<Sighting>),
    Step(Step),
    /// All that the source was asked for: the part that is not in levels, all of it, and what that took in storage.
    Read {
        other: u64,
        bytes: u64,
        stored: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    pub version: u32,
    pub budget: u64,
    /// The fallback textures.
    pub fixed: u64,
    pub headroom: u64,
    pub lead: bool,
    pub policy: String,
    pub loads: usize,
    /// Absent if it is manual.
    pub cache: Option<u64>,
    pub units: [u64; 2],
    pub arena_size: u64,
    pub granule: u64,
    #[serde(default)]
    pub extra: u64,
    pub single_arena: Option<[u64; 2]>,
    /// `fixed`, `granule` and `extra` with each [`Padding`], by its name.
    #[serde(default)]
    pub paddings: BTreeMap<String, [u64; 3]>,
}

impl Setup {
    pub const VERSION: u32 = 2;

    pub fn is_sound(&self) -> bool {
        let sizes = [self.fixed, self.headroom].into_iter().chain(self.single_arena.into_iter().flatten());
        let units = self.units.into_iter().chain([self.granule]);
        sizes.max() <= Some(MOST_BYTES)
            && units.clone().all(|it| (1..=1 << 20).contains(&it))
            && self.extra <= 1 << 20
            && self.arena_size > 0
            && self.loads > 0
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form {
    Levels {
        /// For a texture, as [`Metric::Texels`] has them.
        texels: Option<(f32, u32)>,
        errors: Vec<f32>,
        charges: Vec<Option<u64>>,
        /// What is read for each level.
        reads: Vec<u64>,
        tail: u32,
        copies: bool,
        weight: f32,
        /// `charges`, `tail` and `copies` with each [`Padding`], by its name.
        #[serde(default)]
        paddings: BTreeMap<String, (Vec<Option<u64>>, u32, bool)>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tiles: Option<TileForm>,
    },
    Mesh([u64; 2]),
    Textures(u64),
    Geometry(u64),
}

/// What only the runtime knows of an asset with levels.
#[derive(Default)]
pub struct LevelFacts {
    /// What is read for each level.
    pub reads: Vec<u64>,
    pub paddings: Vec<(Padding, ChainShape)>,
}

impl Form {
    /// `None` for what is not on the GPU.
    pub fn of(shape: &Shape, facts: impl FnOnce() -> LevelFacts) -> Option<Self> {
        let numbers = |charges: &[Option<Bytes>]| charges.iter().map(|charge| charge.map(Bytes::get)).collect();
        Some(match shape {
            Shape::Chain(chain) | Shape::Tiled(chain, _) => {
                let ChainShape { metric, charges, tail, copies, weight } = chain;
                let (texels, errors) = match metric {
                    &Metric::Texels { side_log2, octave } => (Some((side_log2, octave)), Vec::new()),
                    Metric::Errors(errors) => (None, errors.to_vec()),
                };
                let LevelFacts { reads, paddings } = facts();
                let paddings = paddings
                    .into_iter()
                    .map(|(padding, it)| (padding.to_string(), (numbers(&it.charges), it.tail.get(), it.copies)));
                Self::Levels {
                    texels,
                    errors,
                    charges: numbers(charges),
                    reads,
                    paddings: paddings.collect(),
                    tail: tail.get(),
                    copies: *copies,
                    weight: *weight,
                    tiles: if let Shape::Tiled(_, tiles) = shape { Some(TileForm::of(tiles)) } else { None },
                }
            }
            Shape::Mesh(shape) => Self::Mesh(shape.0.map(Bytes::get)),
            Shape::Charge(Domain::Textures, bytes) => Self::Textures(bytes.get()),
            Shape::Charge(Domain::Geometry, bytes) => Self::Geometry(bytes.get()),
            _ => return None,
        })
    }

    /// With the charges of a padding. `None` if those were not recorded.
    pub fn padded(&self, padding: Padding) -> Option<Self> {
        let mut form = self.clone();
        if let Self::Levels { charges, tail, copies, paddings, .. } = &mut form {
            (*charges, *tail, *copies) = paddings.get(&padding.to_string())?.clone();
        }
        Some(form)
    }

    pub fn is_sound(&self, setup: &Setup) -> bool {
        match self {
            Self::Levels { texels, errors, charges, reads, tail, tiles, .. } => {
                let starts = |level| charges.get(level).is_some_and(Option::is_some);
                texels.map_or(errors.len() + 1 == charges.len(), |(_, octave)| octave < MipLevel::COUNT as u32)
                    && (charges.len() <= MipLevel::COUNT && charges.len() == reads.len())
                    && tiles.as_ref().is_none_or(|tiles| texels.is_some() && tiles.is_sound())
                    && (starts(0) && starts(*tail as usize))
                    && charges.iter().flatten().chain(reads).all(|&bytes| bytes <= MOST_BYTES)
            }
            Self::Mesh(sizes) => {
                (0..2).all(|at| (1..=MOST_BYTES).contains(&sizes[at]) && sizes[at] % setup.units[at] == 0)
            }
            Self::Textures(bytes) | Self::Geometry(bytes) => *bytes <= MOST_BYTES,
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Levels { texels, errors, charges, tail, copies, weight, tiles, .. } => {
                let chain = ChainShape {
                    metric: texels.map_or_else(
                        || Metric::Errors(errors[..].into()),
                        |(side_log2, octave)| Metric::Texels { side_log2, octave },
                    ),
                    charges: charges.iter().map(|charge| charge.map(Bytes::new)).collect(),
                    tail: MipLevel::new(*tail),
                    copies: *copies,
                    weight: *weight,
                };
                match tiles {
                    Some(tiles) => Shape::Tiled(chain, tiles.shape()),
                    None => Shape::Chain(chain),
                }
            }
            Self::Mesh(sizes) => Shape::Mesh(MeshShape(sizes.map(Bytes::new))),
            Self::Textures(bytes) => Shape::Charge(Domain::Textures, Bytes::new(*bytes)),
            Self::Geometry(bytes) => Shape::Charge(Domain::Geometry, Bytes::new(*bytes)),
        }
    }

    /// What is read for a version with these levels from the source.
    pub fn read_for(&self, levels: std::ops::Range<u32>) -> u64 {
        let Self::Levels { texels, reads, .. } = self else { return 0 };
        reads.iter().skip(levels.start as usize).take(if texels.is_some() { levels.len() } else { 1 }).sum()
    }
}

/// JSON has no infinities, so these are the largest numbers instead.
pub(super) fn finite(number: f32) -> f32 {
    if number.is_nan() { 0.0 } else { number.clamp(f32::MIN, f32::MAX) }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub transform: [f64; 16],
    pub bounds: [[f32; 3]; 2],
    pub area: f32,
    pub textures: Vec<(u32, f32)>,
    pub mesh: Option<u32>,
    /// What its mesh's errors are shares of, unless that is the diagonal of its bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagonal: Option<f32>,
    /// Surveys see it.
    #[serde(default)]
    pub traced: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Step {
    /// In microseconds, as every time is.
    pub time: u64,
    /// Absent for a step that begins no frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub views: Option<Vec<Camera>>,
    /// Those that are fetched ahead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ahead: Vec<Camera>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub demands: Vec<Stated>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<Window>,
    /// For a frame that does not count: whether it had no fallback, and whether it was settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loading: Option<[bool; 2]>,
    /// A survey has begun.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub surveys: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stated {
    pub number: u32,
    level: Option<u32>,
    footprint: f32,
    area: Option<f32>,
    upcoming: bool,
}

impl Stated {
    pub fn of(number: u32, Demand { detail, area, upcoming }: Demand) -> Self {
        let (level, footprint) = match detail {
            Detail::Level(level) => (Some(level.get()), 0.0),
            Detail::Footprint(footprint) => (None, finite(footprint)),
        };
        Self { number, level, footprint, area, upcoming }
    }

    pub fn demand(&self) -> Demand {
        let detail = self.level.map_or(Detail::Footprint(self.footprint), |level| Detail::Level(MipLevel::new(level)));
        Demand { detail, area: self.area, upcoming: self.upcoming }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Camera {
    eye: [f64; 3],
    rotation: [f64; 4],
    /// The corners of the image, and the depths.
    lens: [[f32; 2]; 3],
    viewport: [u32; 2],
    /// That of textures, and the error of geometry.
    biases: [f32; 2],
    anisotropy: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    meter: Option<u64>,
    /// Any of `parallel`, `cut`, `upcoming`, `geometry` and `unoccluded`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flags: Vec<String>,
}

const FLAGS: [&str; 5] = ["parallel", "cut", "upcoming", "geometry", "unoccluded"];

impl Camera {
    /// `offset` takes the placements' coordinates, which a trace has, to those of the view.
    pub fn of(view: &View, offset: DVec3) -> Self {
        let lens = view.lens;
        let set = [!lens.perspective, view.cut, view.upcoming, view.geometry_only, !view.has_occlusion];
        Self {
            eye: (view.pose.eye - offset).into(),
            rotation: view.pose.rotation.to_array(),
            lens: [lens.min.into(), lens.max.into(), lens.depths.map(finite)],
            viewport: view.viewport.to_array().map(|side| side as u32),
            biases: [view.mip_bias, view.geometry_error],
            anisotropy: view.anisotropy as u16,
            id: view.id,
            meter: view.feedback.map(|feedback| feedback.0),
            flags: FLAGS.into_iter().zip(set).filter(|&(_, is_set)| is_set).map(|(name, _)| name.into()).collect(),
        }
    }

    pub fn view(&self) -> View {
        let [parallel, cut, upcoming, geometry_only, unoccluded] =
            FLAGS.map(|name| self.flags.iter().any(|flag| flag == name));
        let pose = Pose { eye: DVec3::from(self.eye), rotation: DQuat::from_array(self.rotation) };
        let lens =
            Lens { perspective: !parallel, min: self.lens[0].into(), max: self.lens[1].into(), depths: self.lens[2] };
        let view = View::new(pose, lens, self.viewport).mip_bias(self.biases[0]).geometry_error(self.biases[1]);
        View {
            id: self.id,
            feedback: self.meter.map(FeedbackId),
            cut,
            upcoming,
            geometry_only,
            has_occlusion: !unoccluded,
            ..view.anisotropy(self.anisotropy)
        }
    }
}
