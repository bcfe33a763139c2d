//! Text as editors save it.

use std::borrow::Cow;

use crate::error::{Error, Result};

/// Whether it is UTF-16, and then whether big-endian. Without a byte-order mark, the first character must be ASCII.
fn utf16(bytes: &[u8]) -> Option<bool> {
    match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=255, 0, ..] => Some(false),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=255, ..] => Some(true),
        _ => None,
    }
}

fn units(bytes: &[u8], big_endian: bool) -> impl Iterator<Item = u16> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(move |&pair| if big_endian { u16::from_be_bytes(pair) } else { u16::from_le_bytes(pair) })
}

/// What [`decode`] takes besides the bytes.
pub(crate) fn scratch_bytes(bytes: &[u8]) -> u64 {
    utf16(bytes).map_or(0, |_| 3 * bytes.len() as u64)
}

pub(crate) fn decode(bytes: Vec<u8>) -> Result<String> {
    let mut text = match utf16(&bytes) {
        Some(big_endian) => char::decode_utf16(units(&bytes, big_endian))
            .collect::<Result<String, _>>()
            .map_err(|error| Error::invalid(format!("its UTF-16 text is damaged: {error}")))?,
        None => String::from_utf8(bytes).map_err(|error| {
            let line =
                1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|&&it| it == b'\n').count();
            Error::invalid(format!("line {line} is not UTF-8. Save the file as UTF-8"))
        })?,
    };
    if text.starts_with('\u{FEFF}') {
        text.remove(0);
    }
    Ok(text)
}

/// For files in which exporters copy names byte for byte.
pub(crate) fn decode_lossily(bytes: Vec<u8>, warn: impl FnOnce()) -> Result<String> {
    if utf16(&bytes).is_none()
        && let Cow::Owned(text) = String::from_utf8_lossy(&bytes)
    {
        warn();
        return decode(text.into_bytes());
    }
    decode(bytes)
}

/// The start of a file as text, however it ends, and without the space before it.
pub(crate) fn start(head: &[u8]) -> String {
    let head = &head[..head.len().min(1024)];
    let text = match utf16(head) {
        Some(big_endian) => Cow::Owned(String::from_utf16_lossy(&units(head, big_endian).collect::<Vec<_>>())),
        None => String::from_utf8_lossy(head),
    };
    text.trim_start_matches('\u{FEFF}').trim_start().to_owned()
}
