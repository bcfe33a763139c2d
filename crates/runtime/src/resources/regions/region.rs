//! What the host says of a region.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use glam::{DMat4, Vec3};
use resident_core::error::{Error, ErrorKind, Result};
use resident_core::platform::MaybeSync;
use resident_core::{Place, Space, Zone, Zones};
use resident_formats::assets::{Bounds, Model, matrix};

use crate::jobs::{AssetType, LoadRequest};
use crate::resources::Request;
use crate::resources::requests::Terms;
use crate::resources::shared::Shared;

pub(super) trait Ask: Fn(&Shared) -> Result<(LoadRequest, Terms)> + MaybeSync {}

impl<F: Fn(&Shared) -> Result<(LoadRequest, Terms)> + MaybeSync> Ask for F {}

#[derive(Clone)]
pub(super) struct RegionMember {
    pub ask: Arc<dyn Ask>,
    /// Of a model that is placed.
    pub transform: Option<DMat4>,
}

/// A part of a world that is loaded and released as one. [`Resources::regions`](crate::Resources::regions) takes a list.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::{AudioClip, Bounds, IDENTITY, Region};
/// let harbour = Region::new("harbour")
///     .bounds(Bounds::new([0.0, -5.0, 0.0], [200.0, 40.0, 200.0]), 150.0)
///     .model("harbour.glb", IDENTITY)
///     .sound::<AudioClip>("gulls.ogg")
///     .earshot(30.0)
///     .needs("boats");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Region {
    pub(super) name: String,
    pub(super) bounds: Option<(Bounds, f32)>,
    earshot: Option<f32>,
    pub(super) is_global: bool,
    needs: Vec<String>,
    /// Those that are seen, and those that are heard.
    pub(super) members: [Vec<RegionMember>; 2],
}

impl Region {
    /// An empty one. Without [`bounds`](Self::bounds) it must be global, or is held only for the regions that need it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            bounds: None,
            earshot: None,
            is_global: false,
            needs: Vec::new(),
            members: Default::default(),
        }
    }

    /// Says where it is, and that a camera needs it up to `reach` beyond each side of that.
    pub fn bounds(mut self, bounds: Bounds, reach: f32) -> Self {
        self.bounds = Some((bounds, reach));
        self
    }

    /// How far beyond its bounds the listener needs its sounds. By default that is its reach.
    pub fn earshot(mut self, distance: f32) -> Self {
        self.earshot = Some(distance);
        self
    }

    /// Holds it wherever the camera is, as for music or the player. Reports count it apart.
    pub fn global(mut self) -> Self {
        self.is_global = true;
        self
    }

    /// Holds another region whenever this one is held, without its sounds if it has bounds of its own.
    pub fn needs(mut self, name: impl Into<String>) -> Self {
        self.needs.push(name.into());
        self
    }

    pub(super) fn with(mut self, is_heard: bool, transform: Option<DMat4>, ask: impl Ask + 'static) -> Self {
        self.members[usize::from(is_heard)].push(RegionMember { ask: Arc::new(ask), transform });
        self
    }

    /// Adds a model, which is streamed and placed.
    pub fn model<T: Into<f64>>(self, request: impl Into<Request<Model>>, transform: [[T; 4]; 4]) -> Self {
        let request = request.into().streamed();
        self.with(false, Some(matrix(transform)), move |_: &Shared| Ok(request.to_parts()))
    }

    /// Adds an asset of any type. [`Resources::find`](crate::Resources::find) gives its handle.
    pub fn asset<T: AssetType>(self, request: impl Into<Request<T>>) -> Self {
        let request = request.into();
        self.with(false, None, move |_: &Shared| Ok(request.to_parts()))
    }

    /// Adds an asset that follows the [listener](crate::Resources::set_listener), and not the views.
    pub fn sound<T: AssetType>(self, request: impl Into<Request<T>>) -> Self {
        let request = request.into();
        self.with(true, None, move |_: &Shared| Ok(request.to_parts()))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The box that it has been given.
    pub fn extent(&self) -> Option<Bounds> {
        self.bounds.map(|(bounds, _)| bounds)
    }

    /// Its two zones' places.
    fn places(&self) -> Result<[Place; 2]> {
        let Some((bounds, reach)) = self.bounds.filter(|_| !self.is_global) else {
            return Ok([if self.is_global { Place::Everywhere } else { Place::Nowhere }; 2]);
        };
        let [min, max] = [bounds.min(), bounds.max()].map(|it| Vec3::from(it).as_dvec3());
        let earshot = self.earshot.unwrap_or(reach);
        if !(min + max).is_finite() || [reach, earshot].iter().any(|it| !(0.0..=f32::MAX).contains(it)) {
            let cause = "its bounds, reach and earshot must be finite, and the last two not negative";
            return Err(Error::invalid(format!("the region `{}`: {cause}", self.name)));
        }
        let heard =
            if self.members[1].is_empty() { Place::Nowhere } else { Place::Heard(Space { min, max }, earshot.into()) };
        Ok([Place::Seen(Space { min, max }, reach.into()), heard])
    }
}

/// Region `n` is the zones `2n`, which is seen, and `2n + 1`, which is heard.
pub(super) fn zones(shared: &Shared, regions: &[Region]) -> Result<Zones> {
    let mut places = HashMap::new();
    if let Some((_, twice)) = regions.iter().enumerate().find(|&(at, region)| places.insert(&region.name, at).is_some())
    {
        return Err(Error::invalid(format!("two regions are called `{}`", twice.name)));
    }
    let mut zones = Vec::new();
    for (at, region) in regions.iter().enumerate() {
        region.members.iter().flatten().try_for_each(|member| (member.ask)(shared).map(drop))?;
        let unknown = |name| {
            Error::new(ErrorKind::NotFound, format!("the region `{}` needs `{name}`, and there is none", region.name))
        };
        let needs =
            region.needs.iter().map(|name| places.get(name).map(|other| 2 * other).ok_or_else(|| unknown(name)));
        let needs = needs.chain(region.bounds.is_none().then_some(Ok(2 * at + 1))).collect::<Result<_>>()?;
        let [seen, heard] = region.places()?;
        zones.extend([Zone { place: seen, needs }, Zone { place: heard, needs: Vec::new() }]);
    }
    check_reachable(regions, &places)?;
    Ok(Zones::new(zones))
}

/// Fails for a region that nothing would ever hold.
fn check_reachable(regions: &[Region], places: &HashMap<&String, usize>) -> Result<()> {
    let mut is_held: Vec<_> = regions.iter().map(|region| region.is_global || region.bounds.is_some()).collect();
    let mut reached: Vec<_> = (0..regions.len()).filter(|&at| is_held[at]).collect();
    while let Some(at) = reached.pop() {
        let needed = regions[at].needs.iter().map(|name| places[name]);
        reached.extend(needed.filter(|&other| !std::mem::replace(&mut is_held[other], true)));
    }
    let Some(at) = is_held.iter().position(|held| !held) else { return Ok(()) };
    let advice = "Give it bounds, make it global, or let a region that can load need it";
    Err(Error::invalid(format!("the region `{}` can never load. {advice}", regions[at].name)))
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region").field("name", &self.name).field("bounds", &self.bounds).finish_non_exhaustive()
    }
}
