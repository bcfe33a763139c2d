//! A list of regions as JSON. `docs/regions.md` has the format.

use glam::{DMat4, DQuat, DVec3};
use serde::Deserialize;

use super::Region;
use crate::assets::{Bounds, JsonText};
use crate::error::{Error, Result};
use crate::identity::Key;
use crate::manifest::parts::type_of;
use crate::residency::Interest;
use crate::resources::requests::Terms;
use crate::resources::shared::Shared;

const VERSION: f64 = 1.0;

#[derive(Deserialize)]
struct Versioned {
    version: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<f64>,
    regions: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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
#[serde(
    untagged,
    expecting = "expected a key, or an object with a key and any of type, translation, rotation and scale"
)]
enum Entry {
    Key(String),
    Full(Full),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Full {
    key: String,
    #[serde(rename = "type")]
    asset_type: Option<String>,
    translation: Option<[f64; 3]>,
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
}

impl Full {
    fn add_to(self, region: Region, file: &Key) -> Region {
        let own = Key::new(&self.key);
        let key = own.label().into_iter().fold(file.sibling(own.path()), |key, label| key.part(label));
        let asset_type = self.asset_type.unwrap_or_else(|| type_of(key.path().as_ref(), &[]).into());
        let rotation = self.rotation.map_or(DQuat::IDENTITY, |it| DQuat::from_array(it).normalize());
        let (scale, translation) =
            (self.scale.map_or(DVec3::ONE, DVec3::from), self.translation.unwrap_or_default().into());
        let transform =
            (asset_type == "model").then(|| DMat4::from_scale_rotation_translation(scale, rotation, translation));
        let terms = Terms::new(if transform.is_some() { Interest::Streamed } else { Interest::Whole });
        region.with(asset_type == "audio", transform, move |shared: &Shared| {
            Ok((shared.listing.order(&key, &asset_type)?, terms))
        })
    }
}

impl Region {
    /// The regions of a file that has this key and this text. The keys in it start at its folder.
    ///
    /// # Errors
    /// If it is no list of regions, or one of a later version.
    pub fn parse_list(file: impl Into<Key>, text: &JsonText) -> Result<Vec<Self>> {
        let file = file.into();
        if let Some(version) = text.parse::<Versioned>().ok().and_then(|it| it.version).filter(|&it| it != VERSION) {
            return Err(
                Error::unsupported(format!("it is of version {version}, and this program reads {VERSION}")).of(&file)
            );
        }
        let region = |Written { name, bounds, reach, earshot, global, needs, assets }| {
            let region = bounds.into_iter().fold(Self::new(name), |it, [a, b]| it.bounds(Bounds::new(a, b), reach));
            let region = needs.into_iter().fold(earshot.into_iter().fold(region, Self::earshot), Self::needs);
            assets.into_iter().fold(if global { region.global() } else { region }, |region, entry| match entry {
                Entry::Key(key) => Full { key, ..Full::default() }.add_to(region, &file),
                Entry::Full(full) => full.add_to(region, &file),
            })
        };
        Ok(text.parse::<File>().map_err(|error| error.of(&file))?.regions.into_iter().map(region).collect())
    }
}
