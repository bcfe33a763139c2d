//! OpenEXR. The `image` crate reads only files that have red, green and blue.

use std::io::Cursor;

use exr::meta::MetaData;
use exr::prelude::{ReadChannels as _, ReadLayers as _, Text};
use glam::Vec4;
use wgpu::TextureFormat;

use super::texels::Codec;
use crate::error::{Error, Result};

pub(crate) struct Exr {
    pub size: [u32; 2],
    /// What [`decode`](Self::decode) needs for itself.
    pub scratch_bytes: u64,
}

fn damaged(error: exr::error::Error) -> Error {
    match error {
        exr::error::Error::NotSupported(what) => Error::unsupported(format!("the EXR image is not supported: {what}")),
        error => Error::invalid(format!("the EXR image is damaged or cut short: {error}")),
    }
}

impl Exr {
    /// The first layer that is not deep is the image.
    pub fn parse(head: &[u8]) -> Result<Self> {
        let metadata = MetaData::read_from_buffered(Cursor::new(head), false).map_err(damaged)?;
        let header = metadata.headers.iter().find(|header| !header.deep);
        let header = header.ok_or_else(|| Error::unsupported("the EXR image has only deep data"))?;
        let size = [header.layer_size.0, header.layer_size.1].map(|side| u32::try_from(side).unwrap_or(u32::MAX));
        let block = header.max_block_byte_size() as u64;
        let samples = (u64::from(size[0]) * u64::from(size[1])).saturating_mul(header.channels.bytes_per_pixel as u64);
        Ok(Self { size, scratch_bytes: samples.saturating_add(block.saturating_mul(4)) })
    }

    /// `format` has four floats.
    pub fn decode(&self, file: &[u8], format: TextureFormat) -> Result<Vec<u8>> {
        let reader = exr::prelude::read().no_deep_data().largest_resolution_level().all_channels().first_valid_layer();
        let layer =
            reader.all_attributes().non_parallel().from_buffered(Cursor::new(file)).map_err(damaged)?.layer_data;
        let [width, height] = self.size.map(|side| side as usize);
        if (layer.size.0, layer.size.1) != (width, height) {
            return Err(Error::invalid("the image has another size than its header had"));
        }
        let channels = &layer.channel_data.list;
        // Channels of the main image have no prefix. Those of render passes are like `diffuse.R`.
        let find = |letter: &str| {
            let names =
                |name: &Text| name.to_string().rsplit('.').next().is_some_and(|it| it.eq_ignore_ascii_case(letter));
            channels
                .iter()
                .filter(|it| names(&it.name))
                .min_by_key(|it| it.name.as_slice().len())
                .map(|it| &it.sample_data)
        };
        let mut sources = ["R", "G", "B", "A"].map(find);
        if sources[..3].iter().all(Option::is_none) {
            sources[..3].fill(find("Y").or(channels.first().map(|it| &it.sample_data)));
        }
        let codec = Codec::of(format).expect("it has floats");
        let (mut texels, mut row) = (vec![0; width * height * codec.texel_bytes()], vec![Vec4::W; width]);
        for (y, target) in texels.chunks_mut(width * codec.texel_bytes()).enumerate() {
            for (channel, samples) in sources.iter().enumerate().filter_map(|(at, samples)| Some((at, (*samples)?))) {
                row.iter_mut()
                    .enumerate()
                    .for_each(|(x, texel)| texel[channel] = samples.value_by_flat_index(y * width + x).to_f32());
            }
            codec.write(&row, target);
        }
        Ok(texels)
    }
}
