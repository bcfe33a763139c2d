//! Checks that each patch lies on the pack that it was made for.

use resident_core::error::{Error, Result};
use resident_core::identity::Key;

type Identity = [u8; 16];

/// The packs of a source, from the lowest up.
#[derive(Clone, Debug, Default)]
pub struct PackStack {
    /// Those on which no patch lies yet.
    unpatched: Vec<(Identity, Key)>,
    /// The bases of the patches that have had nothing below them, each with the patch's key.
    missing: Vec<(Identity, Key)>,
    /// A user's source may wrap any pack.
    has_unknown: bool,
}

impl PackStack {
    pub fn add_unknown(&mut self) -> Result<()> {
        self.has_unknown = true;
        Ok(())
    }

    pub fn add(&mut self, key: &Key, identity: Identity, base: Option<Identity>) -> Result<()> {
        if let Some((_, patch)) = self.missing.iter().find(|(wanted, _)| *wanted == identity) {
            return Err(Error::invalid(format!("{patch} is a patch for {key}, and must lie above it")));
        }
        if let Some(base) = base {
            match (self.unpatched.iter().rposition(|(below, _)| *below == base), self.unpatched.last()) {
                (Some(at), _) => drop(self.unpatched.remove(at)),
                (None, Some((_, other))) if !self.has_unknown => {
                    let advice = "Give it the packs that it was cooked against, in their order";
                    return Err(Error::invalid(format!("{key} is a patch for another pack than {other}. {advice}")));
                }
                (None, _) => self.missing.push((base, key.clone())),
            }
        }
        self.unpatched.push((identity, key.clone()));
        Ok(())
    }
}
