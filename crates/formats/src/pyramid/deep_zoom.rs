//! Deep Zoom: an XML file beside a folder with one folder of images for each level.

use resident_core::error::{Error, Result};
use resident_core::tiling::Fit;

use super::{Level, Rect, level_size};

/// No tile is larger, and none overlaps its neighbours by more.
const LARGEST_TILE: u32 = 8192;

#[derive(Debug)]
pub struct DeepZoom {
    pub size: [u32; 2],
    tile_side: u32,
    overlap: u32,
    pub extension: String,
}

impl DeepZoom {
    pub fn parse(text: &str) -> Result<Self> {
        let damaged = |cause: String| Error::invalid(format!("the Deep Zoom file is damaged: {cause}"));
        let document = roxmltree::Document::parse(text).map_err(|error| damaged(error.to_string()))?;
        let image = document.root_element();
        if image.tag_name().name() != "Image" {
            let name = image.tag_name().name();
            return Err(Error::unsupported(format!("it is a <{name}>, and only Deep Zoom's <Image> can be shown")));
        }
        let size = image.children().find(|it| it.tag_name().name() == "Size");
        let size = size.ok_or_else(|| damaged("it has no <Size>".into()))?;
        let attribute = |node: roxmltree::Node<'_, '_>, name: &str| {
            node.attribute(name).map(|it| it.trim().to_owned()).ok_or_else(|| damaged(format!("it has no {name}")))
        };
        let number = |node, name: &str, range: std::ops::RangeInclusive<u32>| {
            let text = attribute(node, name)?;
            text.parse().ok().filter(|it| range.contains(it)).ok_or_else(|| damaged(format!("its {name} is `{text}`")))
        };
        let extension = attribute(image, "Format")?;
        if !extension.chars().all(|it| it.is_ascii_alphanumeric()) {
            return Err(damaged(format!("its Format is `{extension}`")));
        }
        Ok(Self {
            size: [number(size, "Width", 1..=u32::MAX)?, number(size, "Height", 1..=u32::MAX)?],
            tile_side: number(image, "TileSize", 1..=LARGEST_TILE)?,
            overlap: number(image, "Overlap", 0..=LARGEST_TILE)?,
            extension,
        })
    }

    /// The number of the folder with the finest level. That with one texel has 0.
    fn finest_folder(&self) -> u32 {
        u64::from(self.size[0].max(self.size[1])).next_power_of_two().ilog2()
    }

    /// Finest first, down to the first that is one tile: some tools write no more.
    pub fn levels(&self) -> Vec<Option<Level>> {
        let level = |level| Level { size: level_size(self.size, level, Fit::Exact), chunk: [self.tile_side; 2] };
        let last = (0..self.finest_folder()).find(|&it| level(it).grid() == [1, 1]).unwrap_or(self.finest_folder());
        (0..=last).map(|it| Some(level(it))).collect()
    }

    /// The file of a chunk, from the folder of all levels.
    pub fn path_of(&self, level: u32, [x, y]: [u32; 2]) -> String {
        format!("{}/{x}_{y}.{}", self.finest_folder() - level, self.extension)
    }

    /// Where the image in that file starts.
    pub fn origin_of(&self, chunk: Rect) -> [u32; 2] {
        chunk.origin.map(|at| at.saturating_sub(self.overlap))
    }
}
