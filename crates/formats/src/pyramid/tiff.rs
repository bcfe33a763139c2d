//! The directories of a TIFF or BigTIFF file, read by range.
//!
//! The `tiff` crate reads a directory's every offset at once, through a reader that blocks. So directories are parsed here, and each
//! chunk is wrapped in a small TIFF of its own for [`Tiff`] to decode.

use std::collections::BTreeMap;
use std::ops::Range;

use resident_core::error::{Error, Result};
use resident_core::tiling::Fit;

use super::{Level, level_size};
use crate::tiff::Tiff;

const WIDTH: u16 = 256;
const HEIGHT: u16 = 257;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const STRIP_OFFSETS: u16 = 273;
const ORIENTATION: u16 = 274;
const SAMPLES: u16 = 277;
const ROWS_PER_STRIP: u16 = 278;
const STRIP_LENGTHS: u16 = 279;
const PLANAR: u16 = 284;
const TILE_WIDTH: u16 = 322;
const TILE_HEIGHT: u16 = 323;
const TILE_OFFSETS: u16 = 324;
const TILE_LENGTHS: u16 = 325;
const SUB_DIRECTORIES: u16 = 330;
const JPEG_TABLES: u16 = 347;
/// The tags that say how samples are stored and what they mean.
const CODING: [u16; 13] =
    [258, COMPRESSION, PHOTOMETRIC, 266, SAMPLES, PLANAR, 292, 317, 320, 338, 339, JPEG_TABLES, 530];

const LONG: u16 = 4;
/// A file's further directories are not looked at.
const MOST_DIRECTORIES: usize = 64;
const MOST_ENTRIES: u64 = 4096;
/// A palette of 16 bits is the longest value that is needed.
const LONGEST_VALUE: u64 = 6 << 16;
const MOST_PLANES: u64 = 16;

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the TIFF image is damaged or cut short: {cause}"))
}

#[derive(Clone, Copy)]
struct Encoding {
    is_little: bool,
    /// 4, or 8 in BigTIFF.
    offset_len: usize,
}

impl Encoding {
    fn number(self, bytes: &[u8]) -> u64 {
        let digit = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
        if self.is_little { bytes.iter().rfold(0, digit) } else { bytes.iter().fold(0, digit) }
    }

    fn bytes<const N: usize>(self, number: u64) -> [u8; N] {
        std::array::from_fn(|at| (number >> (8 * if self.is_little { at } else { N - 1 - at })) as u8)
    }
}

#[derive(Clone, PartialEq)]
struct Entry {
    kind: u16,
    count: u64,
    /// Where its value is in the file, be that in the entry itself.
    start: u64,
    /// Unless it is a list with an item for each chunk.
    value: Vec<u8>,
}

impl Entry {
    fn item_len(&self) -> u64 {
        match self.kind {
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            _ => 1,
        }
    }

    fn len(&self) -> u64 {
        self.count.saturating_mul(self.item_len())
    }
}

/// Where a file has a number for each chunk.
pub struct List {
    encoding: Encoding,
    pub start: u64,
    pub count: u64,
    item_len: u64,
}

impl List {
    pub fn range_of(&self, items: Range<u64>) -> Range<u64> {
        self.start + items.start * self.item_len..self.start + items.end.min(self.count) * self.item_len
    }

    /// One of the items in `bytes`.
    pub fn item(&self, bytes: &[u8], at: u64) -> u64 {
        self.encoding.number(&bytes[(at * self.item_len) as usize..][..self.item_len as usize])
    }
}

/// One image of a file.
pub struct Directory {
    encoding: Encoding,
    entries: BTreeMap<u16, Entry>,
}

impl Directory {
    /// Returns the places of the directories that it leads to as well.
    async fn read<F: Future<Output = Result<Vec<u8>>>>(
        encoding: Encoding,
        start: u64,
        read: &impl Fn(Range<u64>) -> F,
    ) -> Result<(Self, Vec<u64>)> {
        let offset_len = encoding.offset_len;
        let count_len = if offset_len == 4 { 2 } else { 8 };
        let entry_len = 4 + 2 * offset_len;
        let first = start.saturating_add(count_len);
        let count = encoding.number(&read(start..first).await?);
        if count > MOST_ENTRIES {
            return Err(damaged(format_args!("a directory has {count} entries")));
        }
        let bytes = read(first..first.saturating_add(count * entry_len as u64 + offset_len as u64)).await?;
        let mut entries = BTreeMap::new();
        for (at, entry) in (first..).step_by(entry_len).zip(bytes.chunks_exact(entry_len)) {
            let tag = encoding.number(&entry[..2]) as u16;
            let (count, value) = entry[4..].split_at(offset_len);
            let kind = encoding.number(&entry[2..4]) as u16;
            let mut own =
                Entry { kind, count: encoding.number(count), start: encoding.number(value), value: Vec::new() };
            let is_short = [WIDTH, HEIGHT, ORIENTATION, ROWS_PER_STRIP, TILE_WIDTH, TILE_HEIGHT].contains(&tag);
            if own.len() <= offset_len as u64 {
                own.start = at + 4 + offset_len as u64;
                own.value = value[..own.len() as usize].into();
            } else if (is_short || tag == SUB_DIRECTORIES || CODING.contains(&tag)) && !entries.contains_key(&tag) {
                if own.len() > LONGEST_VALUE {
                    return Err(damaged(format_args!("tag {tag} has {} values", own.count)));
                }
                own.value = read(own.start..own.start.saturating_add(own.len())).await?;
            }
            entries.entry(tag).or_insert(own);
        }
        let directory = Self { encoding, entries };
        let next = encoding.number(&bytes[bytes.len() - offset_len..]);
        let others = directory.numbers(SUB_DIRECTORIES).take(MOST_DIRECTORIES).chain([next]).collect();
        Ok((directory, others))
    }

    fn numbers(&self, tag: u16) -> impl Iterator<Item = u64> {
        let items = self.entries.get(&tag).into_iter().flat_map(|it| it.value.chunks_exact(it.item_len() as usize));
        items.map(|item| self.encoding.number(item))
    }

    fn number(&self, tag: u16) -> Option<u32> {
        self.numbers(tag).next().map(|it| it.try_into().unwrap_or(u32::MAX))
    }

    fn is_in_tiles(&self) -> bool {
        self.entries.contains_key(&TILE_WIDTH)
    }

    pub fn is_upright(&self) -> bool {
        self.number(ORIENTATION).is_none_or(|it| !(2..=8).contains(&it))
    }

    pub fn level(&self) -> Result<Level> {
        let side = |tag| {
            self.number(tag).filter(|&it| it > 0).ok_or_else(|| damaged(format_args!("tag {tag} is missing or 0")))
        };
        let size = [side(WIDTH)?, side(HEIGHT)?];
        let chunk = match self.is_in_tiles() {
            true => [side(TILE_WIDTH)?, side(TILE_HEIGHT)?],
            false => [size[0], side(ROWS_PER_STRIP).unwrap_or(u32::MAX).min(size[1])],
        };
        Ok(Level { size, chunk })
    }

    /// Each has all the chunks of one sample.
    pub fn planes(&self) -> u64 {
        if self.number(PLANAR) == Some(2) { self.number(SAMPLES).unwrap_or(1).into() } else { 1 }
    }

    /// The offsets of its chunks and their lengths, by plane and then row by row.
    pub fn lists(&self, file_len: u64) -> Result<[List; 2]> {
        let chunks = self.level()?.grid().into_iter().map(u64::from).product::<u64>().saturating_mul(self.planes());
        let list = |tag| {
            let is_sound = |it: &&Entry| it.count >= chunks && it.start.saturating_add(it.len()) <= file_len;
            let entry = self.entries.get(&tag).filter(is_sound).filter(|_| (1..=MOST_PLANES).contains(&self.planes()));
            let entry = entry.ok_or_else(|| damaged("it does not say where all its tiles are"))?;
            Ok::<_, Error>(List {
                encoding: self.encoding,
                start: entry.start,
                count: entry.count,
                item_len: entry.item_len(),
            })
        };
        let tags = if self.is_in_tiles() { [TILE_OFFSETS, TILE_LENGTHS] } else { [STRIP_OFFSETS, STRIP_LENGTHS] };
        Ok([list(tags[0])?, list(tags[1])?])
    }

    /// The size at which a chunk is stored. A tile at an edge is padded, and a strip is not.
    pub fn stored_size(&self, level: &Level, place: [u32; 2]) -> [u32; 2] {
        if self.is_in_tiles() { level.chunk } else { level.chunk_rect(place).size }
    }

    /// A TIFF file of one chunk, given its bytes in each plane.
    pub fn wrap(&self, [width, height]: [u32; 2], planes: &[Vec<u8>]) -> Vec<u8> {
        let encoding = self.encoding;
        let longs = |numbers: &[u64]| Entry {
            kind: LONG,
            count: numbers.len() as u64,
            start: 0,
            value: numbers.iter().flat_map(|&it| encoding.bytes::<4>(it)).collect(),
        };
        let mut file =
            [&if encoding.is_little { *b"II" } else { *b"MM" }[..], &encoding.bytes::<2>(42), &[0; 4]].concat();
        let mut append = |bytes: &[u8]| {
            file.resize(file.len().next_multiple_of(2), 0);
            file.extend_from_slice(bytes);
            (file.len() - bytes.len()) as u64
        };
        let offsets: Vec<_> = planes.iter().map(|plane| append(plane)).collect();
        let lengths: Vec<_> = planes.iter().map(|plane| plane.len() as u64).collect();
        let mut entries: BTreeMap<_, _> =
            CODING.iter().filter_map(|tag| Some((*tag, self.entries.get(tag)?.clone()))).collect();
        entries.extend(
            [(WIDTH, width), (HEIGHT, height), (ROWS_PER_STRIP, height)].map(|(tag, it)| (tag, longs(&[it.into()]))),
        );
        entries.extend([(STRIP_OFFSETS, longs(&offsets)), (STRIP_LENGTHS, longs(&lengths))]);
        let mut directory = encoding.bytes::<2>(entries.len() as u64).to_vec();
        for (tag, Entry { kind, count, mut value, .. }) in entries {
            if value.len() > 4 {
                value = encoding.bytes::<4>(append(&value)).into();
            }
            value.resize(4, 0);
            directory.extend([tag, kind].into_iter().flat_map(|it| encoding.bytes::<2>(it.into())));
            directory.extend(encoding.bytes::<4>(count).into_iter().chain(value));
        }
        directory.extend([0; 4]);
        let start = append(&directory);
        file[4..8].copy_from_slice(&encoding.bytes::<4>(start));
        file
    }

    /// What its samples mean.
    pub fn describe(&self) -> Result<Tiff> {
        Tiff::parse(&self.wrap([1, 1], &vec![Vec::new(); self.planes().min(MOST_PLANES) as usize]))
    }

    /// The JPEG file of a chunk, if that is all there is to it. That decodes several times faster.
    pub fn as_jpeg(&self, planes: &[Vec<u8>]) -> Option<Vec<u8>> {
        const JPEG: u32 = 7;
        const YCBCR: u32 = 6;
        let ([chunk], Some(JPEG), Some(YCBCR)) = (planes, self.number(COMPRESSION), self.number(PHOTOMETRIC)) else {
            return None;
        };
        // Each has the markers of a whole file around it.
        let tables = self.entries.get(&JPEG_TABLES).and_then(|it| it.value.strip_suffix(&[0xFF, 0xD9]));
        Some(match tables {
            Some(tables) => [tables, chunk.get(2..)?].concat(),
            None => chunk.clone(),
        })
    }
}

/// The first image of a file, and its reduced copies.
pub struct TiffPyramid {
    /// Finest first.
    pub levels: Vec<Option<(Directory, Level)>>,
    pub fit: Fit,
    /// Why the later directories could not be read.
    pub warning: Option<Error>,
}

impl TiffPyramid {
    /// `read` gives all of a range, or fails. Only the first directory is read unless `is_wanted` says so of its size.
    pub async fn read<F: Future<Output = Result<Vec<u8>>>>(
        head: &[u8],
        is_wanted: impl Fn([u32; 2]) -> bool,
        read: impl Fn(Range<u64>) -> F,
    ) -> Result<Option<Self>> {
        let header = head.get(..16).ok_or_else(|| damaged("it has no header"))?;
        let is_little = header[0] == b'I';
        let encoding = Encoding { is_little, offset_len: if header[2..4].contains(&43) { 8 } else { 4 } };
        let start = encoding.number(&header[encoding.offset_len..2 * encoding.offset_len]);
        let (first, mut places) = Directory::read(encoding, start, &read).await?;
        let level = first.level()?;
        if !is_wanted(level.size) || !first.is_upright() {
            return Ok(None);
        }
        let mut pyramid = Self { levels: vec![Some((first, level))], fit: Fit::Exact, warning: None };
        let mut seen = vec![0, start];
        while let Some(place) = places.pop().filter(|_| seen.len() < MOST_DIRECTORIES) {
            if seen.contains(&place) {
                continue;
            }
            seen.push(place);
            match Directory::read(encoding, place, &read).await {
                Ok((directory, others)) => {
                    places.extend(others);
                    pyramid.adopt(directory);
                }
                Err(error) if error.transient().is_some() => return Err(error),
                Err(error) => pyramid.warning = Some(error),
            }
        }
        Ok(Some(pyramid))
    }

    /// Takes an image as a level, unless it is something else: a mask, a label, a thumbnail or another page.
    fn adopt(&mut self, directory: Directory) {
        let (Some((first, full)), Ok(level)) = (&self.levels[0], directory.level()) else { return };
        let has_samples = |other: &Directory| (other.number(SAMPLES), other.number(258), other.is_in_tiles());
        let sizes = |number: u32| [Fit::Down, Fit::Up].map(|fit| level_size(full.size, number, fit));
        let is_halved =
            |&number: &u32| (0..2).all(|axis| sizes(number).iter().any(|size| size[axis] == level.size[axis]));
        let Some(number) = (1..super::level_count(full.size)).find(is_halved) else { return };
        if has_samples(first) != has_samples(&directory) {
            return;
        }
        if level.size != sizes(number)[0] {
            self.fit = Fit::Up;
        }
        let number = number as usize;
        self.levels.resize_with(self.levels.len().max(number + 1), || None);
        self.levels[number].get_or_insert((directory, level));
    }
}
