//! `EXT_meshopt_compression` and `KHR_meshopt_compression`. The decoder asserts what is checked here.

use gltf_json as json;
use resident_core::error::{Error, Result};

use super::Slice;
use super::values::{index, plain};

#[derive(Clone, Debug)]
pub struct CompressedView {
    pub source: Slice,
    stride: usize,
    count: usize,
    mode: String,
    filter: String,
}

#[derive(Clone, Copy)]
struct Vertex<const N: usize>([u32; N]);

impl<const N: usize> Default for Vertex<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

fn vertices<const N: usize>(encoded: &[u8], count: usize) -> meshopt::Result<Vec<u32>> {
    Ok(meshopt::decode_vertex_buffer::<Vertex<N>>(encoded, count)?.into_iter().flat_map(|vertex| vertex.0).collect())
}

/// The decoder takes the stride as a type, so there is one for each that the format allows.
macro_rules! by_words {
    ($($words:literal)*) => { [$(vertices::<$words> as fn(&[u8], usize) -> meshopt::Result<Vec<u32>>),*] };
}

impl CompressedView {
    pub(super) fn of(view: &json::buffer::View, root: &json::Root) -> Option<Result<Self>> {
        let extensions = plain(view.extensions.as_ref()?);
        let json = extensions.get("EXT_meshopt_compression").or(extensions.get("KHR_meshopt_compression"))?;
        let [buffer, start, len, stride, count] =
            ["buffer", "byteOffset", "byteLength", "byteStride", "count"].map(|it| index(&json[it]).unwrap_or(0));
        let [mode, filter] = ["mode", "filter"].map(|it| json[it].as_str().unwrap_or("NONE").to_owned());
        let is_possible = match (mode.as_str(), filter.as_str()) {
            ("ATTRIBUTES", "NONE" | "EXPONENTIAL") => stride % 4 == 0 && (4..=256).contains(&stride),
            ("ATTRIBUTES", "OCTAHEDRAL" | "COLOR") => stride == 4 || stride == 8,
            ("ATTRIBUTES", "QUATERNION") => stride == 8,
            ("TRIANGLES", "NONE") => (stride == 2 || stride == 4) && count % 3 == 0,
            ("INDICES", "NONE") => stride == 2 || stride == 4,
            _ => false,
        };
        if !is_possible || (count as u64).saturating_mul(stride as u64) != view.byte_length.0 {
            let cause = format!(
                "{count} elements of {stride} bytes as {mode} with filter {filter} are no meshopt view of its length"
            );
            return Some(Err(Error::invalid(cause)));
        }
        Some(super::document::slice(root, buffer, start as u64, len as u64).map(|source| Self {
            source,
            stride,
            count,
            mode,
            filter,
        }))
    }

    pub fn decoded_bytes(&self) -> u64 {
        self.count as u64 * self.stride as u64
    }

    pub fn decode(&self, encoded: &[u8]) -> Result<Vec<u8>> {
        let damaged = |error| Error::invalid(format!("its meshopt data is damaged: {error}"));
        if self.mode != "ATTRIBUTES" {
            let decode = if self.mode == "TRIANGLES" {
                meshopt::decode_index_buffer::<u32>
            } else {
                meshopt::decode_index_sequence
            };
            let indices = decode(encoded, self.count).map_err(damaged)?;
            return Ok(indices
                .into_iter()
                .flat_map(|index| index.to_le_bytes().into_iter().take(self.stride))
                .collect());
        }
        #[rustfmt::skip]
        let decoders = by_words!(
            1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
            33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64
        );
        let mut words = decoders[self.stride / 4 - 1](encoded, self.count).map_err(damaged)?;
        match (self.filter.as_str(), self.stride) {
            ("OCTAHEDRAL", 4) => meshopt::decode_filter_oct::<i8>(bytemuck::cast_slice_mut(&mut words)),
            ("OCTAHEDRAL", _) => meshopt::decode_filter_oct::<i16>(bytemuck::cast_slice_mut(&mut words)),
            ("COLOR", 4) => meshopt::decode_filter_color::<u8>(bytemuck::cast_slice_mut(&mut words)),
            ("COLOR", _) => meshopt::decode_filter_color::<u16>(bytemuck::cast_slice_mut(&mut words)),
            ("QUATERNION", _) => meshopt::decode_filter_quat(bytemuck::cast_slice_mut(&mut words)),
            ("EXPONENTIAL", _) => meshopt::decode_filter_exp::<1>(bytemuck::cast_slice_mut(&mut words)),
            _ => {}
        }
        Ok(bytemuck::cast_slice(&words).to_vec())
    }
}
