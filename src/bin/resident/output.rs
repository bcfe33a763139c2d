//! Results go to standard output and the rest to standard error. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::Write as _;

use resident::{Error, ErrorKind, Key};

/// With the characters that would steer a terminal as escapes, which JSON reads too.
fn harmless(text: impl Display) -> String {
    let text = text.to_string();
    let steers = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text;
    }
    text.chars().map(|c| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

pub fn result(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", harmless(text));
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    serde_json::to_string(value).map(result).map_err(Into::into)
}

pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", harmless(text));
}

pub fn warning(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub fn failed_assets(failures: &[Error]) -> Vec<serde_json::Value> {
    let key = |error: &Error| error.key().map_or("", Key::as_str).to_owned();
    failures.iter().map(|error| serde_json::json!({"key": key(error), "error": error.to_string()})).collect()
}

/// One line for each cause: a missing buffer fails every mesh in it, and a small budget every texture.
pub fn summarise(failures: &[Error]) -> Vec<String> {
    let mut groups: Vec<(&Error, usize)> = Vec::new();
    for error in failures {
        let same = |other: &Error| match (error.kind(), other.kind()) {
            (ErrorKind::OverBudget, ErrorKind::OverBudget) => error.sufficient_limit() == other.sufficient_limit(),
            _ => error.reason() == other.reason() && error.key().map(|k| k.path()) == other.key().map(|k| k.path()),
        };
        match groups.iter_mut().find(|(first, _)| same(first)) {
            Some((_, others)) => *others += 1,
            None => groups.push((error, 0)),
        }
    }
    let line =
        |(error, others)| if others == 0 { format!("{error}") } else { format!("{error} (and {others} more like it)") };
    groups.into_iter().map(line).collect()
}

/// The value that `share` of the samples are at or below; 0 for none.
pub fn percentile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(((sorted.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied().unwrap_or(0.0)
}

/// Says what has been reloaded, and what could not be, while files are watched.
pub fn events(resources: &resident::Resources) {
    let line = |event| match event {
        resident::Event::Reloaded(key) => Some(format!("reloaded {}", key.path())),
        resident::Event::Failed(error) => Some(format!("error: {error}")),
        resident::Event::Warning(message) => Some(format!("warning: {message}")),
        _ => None,
    };
    let mut told = std::collections::HashSet::new();
    for line in resources.take_events().into_iter().filter_map(line).filter(|line| told.insert(line.clone())) {
        note(line);
    }
}
