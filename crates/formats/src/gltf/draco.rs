//! `KHR_draco_mesh_compression`.

use draco_core::decode_limits::DecodeLimits;
use draco_core::{DecoderBuffer, Mesh, MeshDecoder};
use resident_core::error::{Error, Result};

use super::accessor::Accessor;

pub(super) struct Decoded(Mesh);

impl Decoded {
    /// The data may hold no more than the accessors have declared, since that is what memory was reserved for.
    pub fn new(bytes: &[u8], vertices: u32, indices: u32, scratch_bytes: u64) -> Result<Self> {
        let limits = DecodeLimits::permissive().with_max_points(vertices.into()).with_max_faces(u64::from(indices / 3));
        let mut buffer = DecoderBuffer::new(bytes).with_limits(limits.with_max_decoded_bytes(scratch_bytes));
        let mut mesh = Mesh::new();
        let decoded = MeshDecoder::new().decode(&mut buffer, &mut mesh);
        decoded.map(|()| Self(mesh)).map_err(|error| Error::invalid(format!("its Draco data is damaged: {error}")))
    }

    pub fn indices(&self) -> Vec<u32> {
        self.0.faces().iter().flatten().map(|point| point.0).collect()
    }

    pub fn vectors(&self, id: u32, accessor: &Accessor, default: [f32; 4]) -> Result<Vec<[f32; 4]>> {
        let attribute = self
            .0
            .attribute_by_unique_id(id)
            .ok_or_else(|| Error::invalid(format!("its Draco data has no attribute {id}")))?;
        let widen =
            |stored: &[f32]| std::array::from_fn(|at| stored.get(at).map_or(default[at], |&it| accessor.normalize(it)));
        let width = accessor.width.min(4);
        Ok(attribute.read_f32s(self.0.num_points(), width).chunks(width).map(widen).collect())
    }
}
