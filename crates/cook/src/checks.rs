//! Finds the bad ones among the files that go into a pack as they are.

use pollster::block_on;
use resident_core::error::{Error, ErrorKind, Result};
use resident_formats::assets::{AudioClip, Font};
use resident_formats::json;
use resident_io::manifest::ManifestEntry;
use resident_runtime::internal::Detached;
use resident_runtime::wgpu;
use resident_runtime::wgpu::naga;

use super::state::Job;

/// What it is checked as.
pub(super) fn kind_of(listed: &ManifestEntry) -> &str {
    let is_json = listed.asset_type == "text" && listed.key.path().to_lowercase().ends_with(".json");
    if is_json { "json" } else { &listed.asset_type }
}

/// Returns a warning, if there is one. `room` reserves the memory for a check.
pub(super) fn check<R>(job: &Job, listed: &ManifestEntry, room: impl Fn() -> R) -> Result<Option<String>> {
    let kind = kind_of(listed);
    if !["audio", "font", "shader", "json"].contains(&kind) {
        return Ok(None);
    }
    let _room = room();
    let loader = Detached::new(job.inputs.clone(), &listed.key, None, wgpu::Features::empty());
    let text = || block_on(loader.load::<String>(&()));
    let result = match kind {
        "audio" => block_on(loader.load::<AudioClip>(&Default::default())).map(drop),
        "font" => block_on(loader.load::<Font>(&())).map(drop),
        "shader" => check_wgsl(&text()?),
        // A program may read it with a parser that takes more, such as comments.
        _ => return Ok(text().and_then(|text| check_json(&text)).err().map(|error| error.reason().into())),
    };
    match result {
        // A sound that is too long to load whole can still be streamed.
        Err(error) if kind == "audio" && error.kind() == ErrorKind::OverLimit => Ok(None),
        result => result.map(|()| None),
    }
}

fn check_json(text: &str) -> Result<()> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).map(drop).map_err(|error| json::syntax_error(&error))
}

/// For a device with every feature.
fn check_wgsl(text: &str) -> Result<()> {
    let invalid = |place: Option<naga::SourceLocation>, cause: String| {
        let line = place.map(|place| format!(" in line {}", place.line_number)).unwrap_or_default();
        Error::invalid(format!("the WGSL is invalid{line}: {cause}"))
    };
    let module =
        naga::front::wgsl::parse_str(text).map_err(|error| invalid(error.location(text), error.message().into()))?;
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    validator.validate(&module).map(drop).map_err(|error| {
        let causes = std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |it| it.source());
        invalid(error.location(text), causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    })
}
