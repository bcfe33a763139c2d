//! OpenEXR. The `image` crate reads only files that have red, green and blue.

use std::io::Cursor;

use exr::meta::MetaData;
use exr::prelude::{ReadChannels as _, ReadLayers as _};
use glam::Vec4;
use resident_core::error::{Error, Result};
use wgpu::TextureFormat;

use super::texels::Codec;

pub struct Exr {
    pub size: [u32; 2],
    /// What [`decode`](Self::decode) needs for itself.
    pub scratch_bytes: u64,
}

pub(crate) fn damaged(error: exr::error::Error) -> Error {
    match error {
        exr::error::Error::NotSupported(what) => Error::unsupported(format!("the EXR image is not supported: {what}")),
        error => Error::invalid(format!("the EXR image is damaged, cut short or of a rare kind: {error}")),
    }
}

/// Which channels are red, green, blue and alpha. X, Y and Z keep their values, since they may be vectors.
pub(crate) fn choose(names: &[String]) -> [Option<usize>; 4] {
    let find = |pass: &str, letter| {
        names.iter().position(|name| name.strip_prefix(pass).is_some_and(|it| it.eq_ignore_ascii_case(letter)))
    };
    // The main image has no prefix, or from Blender one like `ViewLayer.Combined.`. The others are render passes.
    let passes = names.iter().map(|name| &name[..name.rfind('.').map_or(0, |dot| dot + 1)]);
    let rank = |&pass: &&str| {
        let is_picture = ["R", "G", "B"].iter().any(|letter| find(pass, letter).is_some())
            || (pass.is_empty() && find(pass, "Y").is_some());
        (!is_picture, !pass.is_empty(), !pass.ends_with("Combined."), pass.len())
    };
    let pass = passes.min_by_key(rank).unwrap_or_default();
    match ["R", "G", "B", "A", "X", "Y", "Z"].map(|letter| find(pass, letter)) {
        [None, None, None, alpha, x @ Some(_), y @ Some(_), z @ Some(_)] => [x, y, z, alpha],
        [None, None, None, alpha, _, luminance, _] => {
            let grey = luminance.or(names.iter().position(|name| name.starts_with(pass)));
            [grey, grey, grey, alpha]
        }
        [red, green, blue, alpha, ..] => [red, green, blue, alpha],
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
        let names: Vec<_> = channels.iter().map(|channel| channel.name.to_string()).collect();
        let sources = choose(&names).map(|source| source.map(|at| &channels[at].sample_data));
        let codec = Codec::of(format).expect("it has floats");
        let mut texels = vec![0; width * height * codec.texel_bytes()];
        let mut row = vec![Vec4::W; width];
        for (y, target) in texels.chunks_mut(width * codec.texel_bytes()).enumerate() {
            for (channel, samples) in sources.iter().enumerate().filter_map(|(at, samples)| Some((at, (*samples)?))) {
                for (x, texel) in row.iter_mut().enumerate() {
                    texel[channel] = samples.value_by_flat_index(y * width + x).to_f32();
                }
            }
            codec.write(&row, target);
        }
        Ok(texels)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn all_channels_come_from_the_main_image() {
        let choose = |names: &str| super::choose(&names.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(choose("B G R mask.A"), [Some(2), Some(1), Some(0), None]);
        assert_eq!(choose("V.AO.R V.Combined.A V.Combined.R Z"), [Some(2), None, None, Some(1)]);
        assert_eq!(choose("X Y Z"), [Some(0), Some(1), Some(2), None]);
        assert_eq!(choose("depth"), [Some(0), Some(0), Some(0), None]);
    }
}
