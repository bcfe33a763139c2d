use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use crate::error::{Error, Result};

/// Who an asset is for good: a UUID that survives renames and moves. The nil UUID is no id.
///
/// Its text is 36 characters, in lower case and with hyphens, and no other spelling is accepted. Serde gets that text,
/// or for a binary format the 16 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Uuid);

impl Id {
    /// The length of its text.
    #[doc(hidden)]
    pub const TEXT_LEN: usize = 36;

    /// A UUID of version 4, from 16 random bytes. The library has no source of entropy of its own.
    pub fn from_entropy(random: [u8; 16]) -> Self {
        Self(uuid::Builder::from_random_bytes(random).into_uuid())
    }

    /// From the bytes in the order of its text. `None` if all are zero.
    pub fn from_bytes(bytes: [u8; 16]) -> Option<Self> {
        Uuid::from_bytes(bytes).try_into().ok()
    }

    /// Those bytes.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0.into_bytes()
    }

    #[doc(hidden)]
    pub fn from_text(text: &[u8]) -> Option<Self> {
        let is_canonical = text.len() == Self::TEXT_LEN && text[8] == b'-' && !text.iter().any(u8::is_ascii_uppercase);
        is_canonical.then(|| Uuid::try_parse_ascii(text).ok()?.try_into().ok()).flatten()
    }
}

impl TryFrom<Uuid> for Id {
    type Error = Error;

    fn try_from(uuid: Uuid) -> Result<Self> {
        if uuid.is_nil() { Err(Error::invalid("the nil UUID is no id")) } else { Ok(Self(uuid)) }
    }
}

impl From<Id> for Uuid {
    fn from(id: Id) -> Self {
        id.0
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_text(text.as_bytes()).ok_or_else(|| {
            Error::invalid(format!("`{text}` is no id: that is a UUID other than nil, in lower case and with hyphens"))
        })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.hyphenated().fmt(f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.to_bytes().serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse()
        } else {
            Uuid::from_bytes(Deserialize::deserialize(deserializer)?).try_into()
        };
        id.map_err(serde::de::Error::custom)
    }
}
