//! What is flown through: one model, or a list of regions.

use anyhow::{Context as _, Result};
use glam::DMat4;
use resident::{
    Asset, Bounds, Error, Frame, JsonText, Key, Model, Placement, Region, Regions, Resources, Source, State,
};
use resident_viewer::{self, Placed};

use crate::scene::{Scene, Storage};

pub enum Script {
    Model(Key),
    Regions(Vec<Region>),
}

impl Script {
    /// A file whose name ends in `.json` is a list of regions.
    pub fn read(scene: &Scene, storage: &impl Storage) -> Result<Self> {
        let key = scene.model(storage)?;
        if !key.as_str().to_lowercase().ends_with(".json") {
            return Ok(Self::Model(key));
        }
        let chunk = storage.wait(scene.source.read(&key, 0..u64::MAX)).with_context(|| key.to_string())?;
        let text = JsonText::from_bytes(chunk.bytes().into()).with_context(|| key.to_string())?;
        Ok(Self::Regions(Region::parse_list(key, &text)?))
    }
}

pub enum Stage {
    Model { model: Asset<Model>, placed: Placement },
    Regions { regions: Regions, bounds: Option<Bounds> },
}

impl Stage {
    /// A model is loaded `whole`, or streamed. Regions are always streamed.
    pub fn new(resources: &Resources, script: Script, whole: bool) -> Result<Self> {
        Ok(match script {
            Script::Model(key) => {
                let settings = resident_viewer::model_settings();
                let model =
                    if whole { resources.load_with(key, settings) } else { resources.stream_with(key, settings) };
                Self::Model { placed: resources.place(&model, resident::IDENTITY), model }
            }
            Script::Regions(regions) => Self::Regions {
                bounds: regions.iter().filter_map(Region::extent).reduce(Bounds::union),
                regions: resources.regions(regions)?,
            },
        })
    }

    pub fn models(&self) -> Vec<Placed> {
        match self {
            Self::Model { model, .. } => vec![(model.handle(), DMat4::IDENTITY)],
            Self::Regions { regions, .. } => {
                regions.models().iter().map(|(it, at)| (*it, DMat4::from_cols_array_2d(at))).collect()
            }
        }
    }

    /// `None` until it has appeared.
    pub fn bounds(&self, frame: &Frame) -> Option<Option<Bounds>> {
        match self {
            Self::Model { model, .. } => frame.get(model).map(Model::bounds),
            Self::Regions { bounds, .. } => Some(*bounds),
        }
    }

    /// Makes demand follow the model's animation. Returns whether it has one. Regions stand still.
    pub fn pose(&self, frame: &Frame, seconds: f64) -> bool {
        let Self::Model { model, placed } = self else { return false };
        let Some(model) = frame.get(model).filter(|model| !model.animations().is_empty()) else { return false };
        resident_viewer::pose_at(frame, model, seconds).map(|pose| placed.set_pose(&pose)).is_some()
    }

    pub fn is_loading(&self, resources: &Resources) -> bool {
        match self {
            Self::Model { model, .. } => resources.state(model) == State::Loading,
            Self::Regions { regions, .. } => !regions.progress().is_finished(),
        }
    }

    /// Why there is nothing to fly through. One region that fails leaves the others.
    pub fn failure(&self, resources: &Resources) -> Option<Error> {
        let Self::Model { model, .. } = self else { return None };
        if let State::Failed(error) = resources.state(model) { Some(error) } else { None }
    }

    pub fn warnings(&self, resources: &Resources) -> impl Iterator<Item = String> {
        self.models()
            .into_iter()
            .flat_map(|(model, _)| resources.warnings(model))
            .map(|warning| format!("warning: {warning}"))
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
