//! A list of regions as JSON. `docs/regions.md` has the format.

use glam::{DMat4, DQuat, DVec3};
use resident_core::Interest;
use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_formats::assets::{Bounds, JsonText};
use resident_formats::json;
use resident_io::manifest::UnknownKey;
use resident_io::manifest::parts::type_of;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Region;
use crate::resources::requests::Terms;
use crate::resources::shared::Shared;

const VERSION: f64 = 1.0;

const KEYS: &[&str] = &["version", "regions"];
const REGION_KEYS: &[&str] = &["name", "bounds", "reach", "earshot", "global", "needs", "assets"];
const ASSET_KEYS: &[&str] = &["key", "type", "translation", "rotation", "scale"];

#[derive(Deserialize)]
struct File {
    #[serde(rename = "version")]
    _version: Option<f64>,
    regions: Vec<Written>,
}

#[derive(Deserialize)]
struct Written {
    name: String,
    bounds: Option<[[f32; 3]; 2]>,
    #[serde(default)]
    reach: f32,
    earshot: Option<f32>,
    #[serde(default)]
    global: bool,
    #[serde(default)]
    needs: Vec<String>,
    #[serde(default)]
    assets: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    key: String,
    #[serde(rename = "type")]
    asset_type: Option<String>,
    translation: Option<[f64; 3]>,
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
}

impl Entry {
    fn add_to(self, region: Region, file: &Key) -> Region {
        let own = Key::new(&self.key);
        let key = own.label().into_iter().fold(file.sibling(own.path()), |key, label| key.part(label));
        let asset_type = self.asset_type.unwrap_or_else(|| type_of(key.path().as_ref(), &[]).into());
        let rotation = self.rotation.map_or(DQuat::IDENTITY, |it| DQuat::from_array(it).normalize());
        let scale = self.scale.map_or(DVec3::ONE, DVec3::from);
        let translation = self.translation.unwrap_or_default().into();
        let transform =
            (asset_type == "model").then(|| DMat4::from_scale_rotation_translation(scale, rotation, translation));
        let terms = Terms::new(if transform.is_some() { Interest::Streamed } else { Interest::Whole });
        region.with(asset_type == "audio", transform, move |shared: &Shared| {
            Ok((shared.listing.request(&key, &asset_type)?, terms))
        })
    }
}

fn check_keys(object: &Value, known: &'static [&'static str], place: &str) -> Result<()> {
    UnknownKey::all_in(object, known).first().map_or(Ok(()), |key| Err(Error::invalid(format!("{place}{key}"))))
}

fn items<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = (usize, &'a mut Value)> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().enumerate()
}

fn parse(text: &str) -> Result<File> {
    let mut file = json::lenient(text)?;
    if let Some(version) = file["version"].as_f64().filter(|&it| it != VERSION) {
        return Err(Error::unsupported(format!("it is of version {version}, and this program reads {VERSION}")));
    }
    check_keys(&file, KEYS, "")?;
    for (index, region) in items(&mut file, "regions") {
        check_keys(region, REGION_KEYS, &format!("regions[{index}]: "))?;
        for (at, asset) in items(region, "assets") {
            let place = format!("regions[{index}].assets[{at}]: ");
            check_keys(asset, ASSET_KEYS, &place)?;
            if asset.is_string() {
                *asset = json!({"key": asset.take()});
            }
            if asset["rotation"] == json!([0, 0, 0, 0]) {
                return Err(Error::invalid(format!(
                    "{place}its rotation is no quaternion. [0, 0, 0, 1] turns nothing"
                )));
            }
        }
    }
    json::convert(file, "list of regions")
}

impl Region {
    /// The regions of a file that has this key and this text. The keys in it start at its folder.
    ///
    /// # Errors
    /// If it is no list of regions, or one of a later version.
    pub fn parse_list(file: impl Into<Key>, text: &JsonText) -> Result<Vec<Self>> {
        let file = file.into();
        let region = |Written { name, bounds, reach, earshot, global, needs, assets }| {
            let region = bounds.into_iter().fold(Self::new(name), |it, [a, b]| it.bounds(Bounds::new(a, b), reach));
            let region = needs.into_iter().fold(earshot.into_iter().fold(region, Self::earshot), Self::needs);
            let region = if global { region.global() } else { region };
            assets.into_iter().fold(region, |region, entry: Entry| entry.add_to(region, &file))
        };
        Ok(parse(text.as_str()).map_err(|error| error.of(&file))?.regions.into_iter().map(region).collect())
    }
}
