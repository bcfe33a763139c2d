//! The order in which a run first needs its assets.

use std::path::Path;
use std::time::Duration;

use resident_core::error::{Error, Result};
use resident_core::identity::Key;
use resident_core::units::MipLevel;
use resident_formats::sniff::FileType;
use resident_formats::text;
use serde::{Deserialize, Serialize};

use crate::disk::{self, At as _};

const VERSION: u64 = 1;

/// Assets in the order of their first use: a recording from [`Resources::trace`](struct.Resources.html#method.trace), or a list of
/// keys. The cooker lays a pack out by one, and a recording can be [played again](Self::replay). `docs/packs.md` has both
/// formats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    #[doc(hidden)]
    pub uses: Vec<Use>,
    /// The lines without a key, which a replay reads.
    #[doc(hidden)]
    pub script: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub at: Duration,
    pub key: Key,
    pub extent: Extent,
}

/// How much of an asset is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Without the levels above a tail.
    Base,
    /// Of the source file, with the coarser ones.
    Level(MipLevel),
    /// With its parts and dependencies.
    Everything,
}

#[derive(Deserialize)]
struct FirstLine {
    trace: u64,
}

#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(default)]
    ms: u64,
    key: Option<Key>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    level: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    all: bool,
}

impl Trace {
    /// Makes it ready to be played again.
    ///
    /// # Errors
    /// If it is only a list, is damaged, or is of a later version.
    pub fn replay(&self) -> Result<resident_core::Replay> {
        resident_core::Replay::parse(&self.script)
    }

    /// From the bytes of a trace, or of a list with one key on each line.
    ///
    /// # Errors
    /// If they are neither, or a trace of a later version.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let bytes = bytes.into();
        let found = FileType::of(&bytes);
        let expected = "a trace or a list of keys";
        let text = text::decode(bytes)
            .map_err(|error| if found == FileType::Unknown { error } else { found.instead_of(expected) })?;
        let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
        let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).peekable();
        let Some((_, first)) = lines.next_if(|(_, line)| line.starts_with('{')) else {
            return Ok(lines.map(|(_, line)| line).collect());
        };
        match serde_json::from_str(first).map_err(|_| FileType::Json.instead_of(expected))? {
            FirstLine { trace: 1..=VERSION } => {}
            FirstLine { trace } => {
                let cause = format!("the trace is of version {trace}, and this program reads up to {VERSION}");
                return Err(Error::unsupported(cause));
            }
        }
        let mut script = Vec::new();
        let parse = |(number, line): (usize, &str)| {
            let damaged = |error: serde_json::Error| {
                let cause = if error.is_eof() { "cut short" } else { "damaged" };
                Error::invalid(format!("line {number} of the trace is {cause}, at column {}", error.column()))
            };
            let Line { ms, key, level, all } = serde_json::from_str(line).map_err(damaged)?;
            let extent = level
                .map_or(if all { Extent::Everything } else { Extent::Base }, |it| Extent::Level(MipLevel::new(it)));
            script.extend(key.is_none().then(|| line.to_owned()));
            Ok(key.map(|key| Use { at: Duration::from_millis(ms), key, extent }))
        };
        let uses = lines.map(parse).filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(Self { uses, script })
    }

    /// From a file.
    ///
    /// # Errors
    /// If it cannot be read, or is no valid trace.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        Self::parse(std::fs::read(&file).at(file.as_ref())?).at(file.as_ref())
    }

    /// Its file's text: one JSON object on each line.
    pub fn to_json(&self) -> String {
        let line = |Use { at, key, extent }: &Use| {
            let level = if let Extent::Level(level) = extent { Some(level.get()) } else { None };
            let line =
                Line { ms: at.as_millis() as u64, key: Some(key.clone()), level, all: *extent == Extent::Everything };
            serde_json::to_string(&line).expect("it has no map") + "\n"
        };
        let lines = self.uses.iter().map(line).chain(self.script.iter().map(|line| format!("{line}\n")));
        format!("{{\"trace\":{VERSION}}}\n{}", lines.collect::<String>())
    }

    /// Writes that beside `file`, and then renames it.
    ///
    /// # Errors
    /// If it cannot be written. An older file is then as it was.
    pub fn write(&self, file: impl AsRef<Path>) -> Result<()> {
        disk::replace(file.as_ref(), self.to_json().as_bytes())
    }

    /// Each key once, in the order of first use.
    pub fn keys(&self) -> Vec<&Key> {
        let mut seen = std::collections::HashSet::new();
        self.uses.iter().map(|used| &used.key).filter(|&key| seen.insert(key)).collect()
    }
}

/// A list: each key stands for all of its asset, and for what that needs.
impl<K: Into<Key>> FromIterator<K> for Trace {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let used = |key: K| Use { at: Duration::ZERO, key: key.into(), extent: Extent::Everything };
        Self { uses: keys.into_iter().map(used).collect(), script: Vec::new() }
    }
}
