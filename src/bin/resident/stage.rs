//! What is flown through: one model, an image, or a list of regions.

use anyhow::{Context as _, Result};
use glam::DMat4;
use resident::{Bounds, Error, Frame, JsonText, Key, Model, Region, Regions, Resources, Source, State};
use resident_viewer::{self, Loading, Placed};

use crate::flight::FlightPath;
use crate::kind::Kind;
use crate::scene::{Scene, Storage};

pub enum Script {
    Model(Key),
    Image(Key),
    Regions(Vec<Region>),
}

impl Script {
    /// It goes by the name. A file whose name ends in `.json` is a list of regions.
    pub fn read(scene: &Scene, storage: &impl Storage) -> Result<Self> {
        let key = scene.model(storage)?;
        if Kind::is_image(&key) {
            return Ok(Self::Image(key));
        }
        if !key.as_str().to_lowercase().ends_with(".json") {
            return Ok(Self::Model(key));
        }
        let chunk = storage.wait(scene.source.read(&key, 0..u64::MAX)).with_context(|| key.to_string())?;
        let text = JsonText::from_bytes(chunk.bytes().into()).with_context(|| key.to_string())?;
        Ok(Self::Regions(Region::parse_list(key, &text)?))
    }
}

pub enum Stage {
    One(resident_viewer::Scene),
    Regions { regions: Regions, bounds: Option<Bounds> },
}

impl Stage {
    /// Regions are always streamed.
    pub fn new(resources: &Resources, script: Script, loading: Loading) -> Result<Self> {
        Ok(match script {
            Script::Model(key) => Self::One(resident_viewer::Scene::of_model(resources, key, loading)),
            Script::Image(key) => Self::One(resident_viewer::Scene::of_image(resources, key, loading)),
            Script::Regions(regions) => Self::Regions {
                bounds: regions.iter().filter_map(Region::extent).reduce(Bounds::union),
                regions: resources.regions(regions)?,
            },
        })
    }

    /// Call it with each frame. Returns whether later frames will show other models.
    pub fn update(&mut self, resources: &Resources, frame: &Frame) -> bool {
        if let Self::One(scene) = self { scene.update(resources, frame) } else { false }
    }

    pub fn models(&self) -> Vec<Placed> {
        match self {
            Self::One(scene) => scene.models(),
            Self::Regions { regions, .. } => {
                regions.models().iter().map(|(it, at)| (*it, DMat4::from_cols_array_2d(at))).collect()
            }
        }
    }

    /// `None` until it has appeared.
    pub fn bounds(&self, frame: &Frame) -> Option<Option<Bounds>> {
        match self {
            Self::One(scene) => scene.model(frame).map(Model::bounds),
            Self::Regions { bounds, .. } => Some(*bounds),
        }
    }

    /// `None` until it has appeared.
    pub fn usual_path(&self, frame: &Frame, viewport: [u32; 2]) -> Option<FlightPath> {
        match self {
            Self::One(scene) => scene.usual_path(frame, viewport),
            Self::Regions { bounds, .. } => Some(FlightPath::orbit(*bounds)),
        }
    }

    /// Makes demand follow the model's animation. Returns whether it has one. Regions stand still.
    pub fn pose(&self, frame: &Frame, seconds: f64) -> bool {
        matches!(self, Self::One(scene) if scene.pose(frame, seconds))
    }

    pub fn is_loading(&self, resources: &Resources) -> bool {
        match self {
            Self::One(scene) => scene.state(resources) == State::Loading,
            Self::Regions { regions, .. } => !regions.progress().is_finished(),
        }
    }

    /// Why there is nothing to fly through. One region that fails leaves the others.
    pub fn failure(&self, resources: &Resources) -> Option<Error> {
        if let Self::One(scene) = self { scene.failure(resources) } else { None }
    }

    pub fn warnings(&self, resources: &Resources) -> impl Iterator<Item = String> {
        let warnings = match self {
            Self::One(scene) => scene.warnings(resources),
            Self::Regions { .. } => {
                self.models().into_iter().flat_map(|(model, _)| resources.warnings(model)).collect()
            }
        };
        warnings.into_iter().map(|warning| format!("warning: {warning}"))
    }
}

/// Gives the renderer feedback, or warns that the device cannot have it. Returns whether it has.
pub fn try_feedback(renderer: &mut resident_viewer::Renderer, resources: &Resources) -> bool {
    let added = renderer.add_feedback(resources);
    if let Err(error) = &added {
        crate::output::note(format_args!("warning: {error}, so demand is estimated"));
    }
    added.is_ok()
}
