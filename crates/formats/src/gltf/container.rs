use std::ops::Range;

use resident_core::error::{Error, Result};

use crate::sniff::FileType;

/// Where the parts of a `.gltf` or `.glb` file are.
pub struct Container {
    pub json: Range<u64>,
    /// What follows the header of a GLB's second chunk. The JSON says how much of it is the buffer.
    pub binary: Option<Range<u64>>,
}

impl Container {
    pub fn parse(head: &[u8], file_len: u64) -> Result<Self> {
        const JSON_START: u64 = 20;
        const CHUNK_HEADER: u64 = 8;
        match FileType::of(head) {
            FileType::Glb => {}
            // Any amount of space may come before the JSON.
            FileType::Unknown if head.trim_ascii().is_empty() => return Ok(Self { json: 0..file_len, binary: None }),
            FileType::Json => return Ok(Self { json: 0..file_len, binary: None }),
            other => return Err(other.instead_of("a glTF model")),
        }
        let cut_short =
            |needed| Error::invalid(format!("the GLB file is cut short: it has {file_len} bytes of {needed}"));
        let &[_, version, _, json_len, json_type, ..] = head.as_chunks::<4>().0 else {
            return Err(cut_short(JSON_START));
        };
        match u32::from_le_bytes(version) {
            2 if &json_type == b"JSON" => {}
            2 => return Err(Error::invalid("the GLB file does not begin with a JSON chunk")),
            version => {
                return Err(Error::unsupported(format!("it is glTF version {version}, and only 2 is supported")));
            }
        }
        let json_end = JSON_START + u64::from(u32::from_le_bytes(json_len));
        if json_end > file_len {
            return Err(cut_short(json_end));
        }
        let binary = (json_end + CHUNK_HEADER <= file_len).then_some(json_end + CHUNK_HEADER..file_len);
        Ok(Self { json: JSON_START..json_end, binary })
    }
}
