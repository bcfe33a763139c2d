//! Text as editors save it: UTF-8, or UTF-16 with a byte-order mark.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use resident_core::error::{Error, Result};

/// What [`decode`] takes besides the bytes.
pub fn scratch_bytes(bytes: &[u8]) -> u64 {
    Encoding::for_bom(bytes).map_or(0, |_| 3 * bytes.len() as u64)
}

/// With whether some of it was no text, and has been replaced.
fn to_text(bytes: Vec<u8>) -> (String, bool) {
    match UTF_8.decode(&bytes) {
        (Cow::Borrowed(text), ..) if text.len() == bytes.len() => {
            (String::from_utf8(bytes).expect("it is UTF-8"), false)
        }
        (text, _, is_damaged) => (text.into_owned(), is_damaged),
    }
}

pub fn decode(bytes: Vec<u8>) -> Result<String> {
    match to_text(bytes) {
        (text, false) => Ok(text),
        (text, true) => {
            let line = 1 + text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().matches('\n').count();
            Err(Error::invalid(format!("line {line} is not UTF-8. Save the file as UTF-8")))
        }
    }
}

/// For files in which exporters copy names byte for byte.
pub fn decode_lossily(bytes: Vec<u8>, warn: impl FnOnce()) -> String {
    let (text, is_damaged) = to_text(bytes);
    if is_damaged {
        warn();
    }
    text
}

/// The start of a file as text, however it ends, and without the space before it.
pub fn start(head: &[u8]) -> String {
    UTF_8.decode(&head[..head.len().min(1024)]).0.trim_start().to_owned()
}
