//! JSON, as an asset and as a part of one.

use std::sync::Arc;

/// A JSON file as any type that serde can read. It dereferences to that.
#[cfg(feature = "json")]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json<T>(pub T);

#[cfg(feature = "json")]
impl<T> std::ops::Deref for Json<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}

/// A piece of JSON that only the application knows the meaning of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JsonText(Arc<str>);

impl JsonText {
    /// It is not checked until it is parsed.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// From a file's bytes: UTF-8, or UTF-16 with a byte-order mark.
    ///
    /// # Errors
    /// If they are neither.
    pub fn from_bytes(bytes: Vec<u8>) -> resident_core::error::Result<Self> {
        Ok(Self(crate::text::decode(bytes)?.into()))
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads it as any type that serde can.
    ///
    /// # Errors
    /// If it is not of that type, with the place.
    #[cfg(feature = "json")]
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> resident_core::error::Result<T> {
        crate::json::parse(&self.0, "JSON")
    }
}
