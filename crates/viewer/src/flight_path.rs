use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use glam::DVec3;
use resident::internal::io::manifest::UnknownKey;
use resident::{Bounds, JsonText};
use serde::{Deserialize, Serialize};

use crate::Camera;

const VERSION: f64 = 1.0;
const KEYS: &[&str] = &["version", "fov_y_degrees", "keys"];
const KEYS_OF_A_KEY: &[&str] = &["seconds", "eye", "target", "cut"];

/// A camera's way, linear between its keys, with +Y up.
#[derive(Serialize, Deserialize)]
pub struct FlightPath {
    #[serde(default = "first_version", serialize_with = "whole_number")]
    version: f64,
    #[serde(default = "usual_fov")]
    fov_y_degrees: f32,
    keys: Vec<PathKey>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PathKey {
    pub seconds: f64,
    pub eye: [f64; 3],
    pub target: [f64; 3],
    /// The camera waits at the key before, and jumps here at `seconds`.
    #[serde(default)]
    pub cut: bool,
}

fn first_version() -> f64 {
    1.0
}

fn usual_fov() -> f32 {
    60.0
}

fn whole_number<S: serde::Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(*number as u64)
}

/// A misspelt key would fly another path than was meant. Any other is taken for a remark, and named once.
fn check_keys(path: &serde_json::Value, warn: impl Fn(String)) -> Result<()> {
    let keys = path["keys"].as_array().into_iter().flatten().enumerate();
    let objects = keys.map(|(index, key)| (format!("keys[{index}]: "), key, KEYS_OF_A_KEY));
    let mut named = std::collections::HashSet::new();
    for (place, object, known) in [(String::new(), path, KEYS)].into_iter().chain(objects) {
        for unknown in UnknownKey::all_in(object, known) {
            ensure!(unknown.nearest().is_none_or(|meant| object.get(meant).is_some()), "{place}{unknown}");
            if named.insert(unknown.to_string()) {
                warn(format!("{place}{unknown}"));
            }
        }
    }
    Ok(())
}

impl FlightPath {
    pub fn new(keys: Vec<PathKey>) -> Self {
        Self { version: VERSION, fov_y_degrees: usual_fov(), keys }
    }

    pub fn with_fov(self, fov_y: f32) -> Self {
        Self { fov_y_degrees: fov_y.to_degrees(), ..self }
    }

    pub fn read(file: &Path, warn: impl Fn(String)) -> Result<Self> {
        let parse = || Self::parse(std::fs::read(file)?, |warning| warn(format!("{}: {warning}", file.display())));
        parse().with_context(|| file.display().to_string())
    }

    pub fn parse(bytes: Vec<u8>, warn: impl Fn(String)) -> Result<Self> {
        let text = JsonText::from_bytes(bytes)?;
        let json: serde_json::Value = text.parse().context("it is not a flight path")?;
        if let Some(version) = json["version"].as_f64().filter(|&version| version != VERSION) {
            bail!("it is a flight path of version {version}, and this program reads {VERSION}");
        }
        check_keys(&json, warn)?;
        let path: Self = text.parse().context("it is not a flight path")?;
        ensure!(!path.keys.is_empty(), "it has no keys");
        let fov = path.fov_y_degrees;
        ensure!(fov > 0.0 && fov < 180.0, "fov_y_degrees is {fov}, and must be between 0 and 180");
        let mut before = 0.0;
        for (index, key) in path.keys.iter().enumerate() {
            if key.seconds < before {
                bail!("keys[{index}] is at {} seconds, which is before {before}", key.seconds);
            }
            ensure!(key.eye != key.target, "keys[{index}] looks at its own eye");
            before = key.seconds;
        }
        Ok(path)
    }

    /// One turn around `bounds`, from where they fill a third of the picture to where they overfill it.
    pub fn orbit(bounds: Option<Bounds>) -> Self {
        const KEYS: u32 = 120;
        const SECONDS: f64 = 10.0;
        let (center, radius) = crate::sphere(bounds);
        let key = |index: u32| {
            let progress = f64::from(index) / f64::from(KEYS);
            let (sin, cos) = (0.6 + progress * std::f64::consts::TAU).sin_cos();
            let eye = center + DVec3::new(sin, 0.35, cos).normalize() * radius * (4.0 - 2.6 * progress);
            PathKey { seconds: progress * SECONDS, eye: eye.into(), target: center.into(), cut: false }
        };
        Self::new((0..=KEYS).map(key).collect())
    }

    /// Over an image on its quad: from seeing all of it down to one texel for each pixel, and then sideways.
    pub fn dive(texels_across: u32, pixels_down: u32) -> Self {
        const KEYS: u32 = 90;
        let to_distance = 0.5 / f64::from(usual_fov().to_radians() / 2.0).tan();
        let screen = (2.0 * f64::from(pixels_down) / f64::from(texels_across)).min(2.0);
        let key = |seconds: f64, x: f64, height: f64| PathKey {
            seconds,
            eye: [x, 0.0, height * to_distance],
            target: [x, 0.0, 0.0],
            cut: false,
        };
        let down = (0..=KEYS).map(|at| f64::from(at) / f64::from(KEYS));
        let down = down.map(|share| key(6.0 * share, 0.0, 2.0 * (screen / 2.0).powf(share)));
        Self::new(down.chain([key(10.0, (2.0 * screen).min(1.0 - screen / 2.0), screen)]).collect())
    }

    pub fn seconds(&self) -> f64 {
        self.keys.last().map_or(0.0, |key| key.seconds)
    }

    /// The first key that is still to come at `seconds`.
    fn next(&self, seconds: f64) -> usize {
        self.keys.partition_point(|key| key.seconds <= seconds)
    }

    pub fn camera(&self, seconds: f64) -> Camera {
        let next = self.next(seconds);
        let from = &self.keys[next.saturating_sub(1)];
        let to = self.keys.get(next).filter(|key| !key.cut && next > 0);
        let (to, share) = to.map_or((from, 0.0), |to| (to, (seconds - from.seconds) / (to.seconds - from.seconds)));
        let between = |a: [f64; 3], b: [f64; 3]| DVec3::from(a).lerp(b.into(), share);
        Camera {
            eye: between(from.eye, to.eye),
            target: between(from.target, to.target),
            fov_y: self.fov_y_degrees.to_radians(),
        }
    }

    /// The time of the first cut after `from`, up to and including `to`.
    fn cut_between(&self, from: f64, to: f64) -> Option<f64> {
        self.keys[self.next(from)..]
            .iter()
            .take_while(|key| key.seconds <= to)
            .find(|key| key.cut)
            .map(|key| key.seconds)
    }

    /// The view at `seconds`, and that of a cut within the next second. `before` is the time of the last frame.
    pub fn views(&self, before: f64, seconds: f64, viewport: [u32; 2]) -> Vec<resident::View> {
        let view = self.camera(seconds).view(viewport).cut(self.cut_between(before, seconds).is_some());
        let upcoming = self.cut_between(seconds, seconds + 1.0).map(|cut| self.camera(cut).view(viewport).upcoming());
        std::iter::once(view).chain(upcoming).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: &str = r#"{"keys": [{"seconds": 0, "eye": [0, 0, 8], "target": [0, 0, 0]},
        {"seconds": 2, "eye": [0, 0, 4], "target": [0, 0, 0]},
        {"seconds": 4, "eye": [9, 0, 4], "target": [0, 0, 0], "cut": true}]}"#;

    #[test]
    fn the_camera_glides_between_keys_and_jumps_to_a_cut() {
        let path = FlightPath::parse(format!("\u{feff}{PATH}").into(), drop).unwrap();
        let eyes = [0.5, 3.9, 4.0, 9.0].map(|seconds| path.camera(seconds).eye.to_array());
        assert_eq!(eyes, [[0.0, 0.0, 7.0], [0.0, 0.0, 4.0], [9.0, 0.0, 4.0], [9.0, 0.0, 4.0]]);
        assert_eq!([2.5, 3.5, 4.0].map(|seconds| path.views(seconds - 0.1, seconds, [4, 4]).len()), [1, 2, 1]);
        assert_eq!(path.views(3.9, 4.0, [4, 4]), [path.camera(4.0).view([4, 4]).cut(true)]);
    }

    #[test]
    fn a_bad_path_is_refused_with_the_place_and_the_cause() {
        for (from, to, cause) in [
            ("\"seconds\": 4", "\"seconds\": 1", "keys[2] is at 1 seconds, which is before 2"),
            ("[0, 0, 4]", "[0, 0]", "keys[1].eye"),
            ("[0, 0, 8]", "[0, 0, 0]", "keys[0] looks at its own eye"),
            ("{\"keys\"", "{\"version\": 2, \"keys\"", "version 2"),
            ("{\"keys\"", "{\"fov_y_degrees\": 180, \"keys\"", "between 0 and 180"),
        ] {
            let error = FlightPath::parse(PATH.replace(from, to).into(), drop).err().unwrap();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
    }
}
