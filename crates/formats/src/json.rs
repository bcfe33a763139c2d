//! JSON, with errors that say where.

use resident_core::budget::Limits;
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::sniff::FileType;

/// What parsing this much JSON may take. Beyond a few megabytes, most of a file is strings.
pub fn scratch_bytes(len: usize) -> u64 {
    len as u64 * 2 + len.min(16 << 20) as u64 * 24
}

/// About what an object takes once it is parsed, though its text may have two bytes.
const OBJECT_BYTES: u64 = 512;

/// Refuses what is plainly something else, nests too deep or would take too much. Returns the number of its objects.
pub fn check(text: &str, limits: &Limits) -> Result<usize> {
    if let found @ FileType::Other(_) = FileType::of(text.as_bytes()) {
        return Err(found.instead_of("JSON"));
    }
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut in_string = false;
    let mut escaped = false;
    let mut objects = 0;
    for byte in text.bytes() {
        objects += usize::from(byte == b'{' && !in_string);
        match byte {
            _ if std::mem::take(&mut escaped) => {}
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    limits.check_nesting(deepest)?;
    limits.check_bytes(Bytes::new(objects as u64 * OBJECT_BYTES)).map(|()| objects)
}

pub fn syntax_error(error: &serde_json::Error) -> Error {
    Error::invalid(format!("the JSON is {}: {error}", if error.is_eof() { "cut short" } else { "damaged" }))
}

/// The slow way, which takes `3.0` and `3e0` for `3`, since JSON knows one kind of number.
pub fn lenient(text: &str) -> Result<Value> {
    fn mend(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(mend),
            Value::Object(fields) => fields.values_mut().for_each(mend),
            Value::Number(number) if number.is_f64() => {
                if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 9e15) {
                    *number = (whole as i64).into();
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::from_str(text).map_err(|error| syntax_error(&error))?;
    mend(&mut value);
    Ok(value)
}

/// `what` is the name of the type in errors.
pub fn convert<T: DeserializeOwned>(value: Value, what: &str) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().len() {
        0 => Error::invalid(format!("the {what} is invalid: {error}")),
        _ => Error::invalid(format!("the {what} is invalid at {error}")),
    })
}

pub fn parse<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    serde_json::from_str(text).or_else(|_| convert(lenient(text)?, what))
}
