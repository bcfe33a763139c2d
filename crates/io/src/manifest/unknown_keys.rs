//! Names a key that a typed JSON file should not have, with the one that was probably meant.

use std::fmt;

/// A key of a JSON object that means nothing there.
#[derive(Clone, Debug)]
pub struct UnknownKey {
    key: String,
    known: &'static [&'static str],
}

impl UnknownKey {
    pub fn new(key: &str, known: &'static [&'static str]) -> Self {
        Self { key: key.into(), known }
    }

    /// Those of `object`, if it is one.
    pub fn all_in(object: &serde_json::Value, known: &'static [&'static str]) -> Vec<Self> {
        let keys = object.as_object().into_iter().flat_map(serde_json::Map::keys);
        keys.filter(|key| !known.contains(&key.as_str())).map(|key| Self::new(key, known)).collect()
    }

    /// The key that it looks like a misspelling of.
    pub fn nearest(&self) -> Option<&'static str> {
        let key = self.key.to_lowercase();
        let likenesses = self.known.iter().map(|&known| (strsim::jaro_winkler(&key, known), known));
        likenesses.filter(|&(likeness, _)| likeness >= 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
    }
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the key `{}` is unknown. ", self.key.escape_debug())?;
        match self.nearest() {
            Some(nearest) => write!(f, "Did you mean `{nearest}`?"),
            None => write!(f, "The keys are {}", self.known.join(", ")),
        }
    }
}
