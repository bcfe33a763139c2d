use std::ops::Range;

use gltf_json::accessor::{ComponentType, Type};
use gltf_json::validation::Checked::Valid;
use resident_core::error::{Error, Result};

use super::Document;
use super::document::item;

/// Bytes of one of the file's buffers. After those come the buffer views, for the ones that are compressed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub buffer: usize,
    pub bytes: Range<u64>,
}

/// Reads that cover the slices which were asked for, in order, each with its buffer and its start.
pub struct Fetched(pub Vec<((usize, u64), Vec<u8>)>);

impl std::ops::Index<&Slice> for Fetched {
    type Output = [u8];

    fn index(&self, Slice { buffer, bytes }: &Slice) -> &[u8] {
        let ((_, start), read) = &self.0[self.0.partition_point(|(place, _)| *place <= (*buffer, bytes.start)) - 1];
        &read[(bytes.start - start) as usize..(bytes.end - start) as usize]
    }
}

/// Evenly spaced elements, checked to lie within their buffer view.
#[derive(Clone, Debug)]
struct Run {
    slice: Slice,
    stride: usize,
    component: ComponentType,
}

#[derive(Clone, Debug)]
pub(super) struct Accessor {
    pub count: u32,
    pub width: usize,
    /// What stands for 1, if it holds normalised integers.
    one: Option<f32>,
    /// Without it, every element is zero.
    dense: Option<Run>,
    /// The places of the elements that differ, and their values.
    sparse: Option<(Run, Run)>,
}

impl Accessor {
    pub(super) fn new(document: &Document, index: usize) -> Result<Self> {
        let json = item(&document.root.accessors, index, "accessor")?;
        let invalid = |cause: &str| Error::invalid(format!("accessor {index} {cause}"));
        let (Valid(component), Valid(kind)) = (json.component_type, json.type_) else {
            return Err(invalid("has an unknown type"));
        };
        let width = kind.multiplicity();
        // The columns of these are padded, and nothing in a file that is read here may have them.
        if matches!(kind, Type::Mat2 | Type::Mat3) && component.0.size() < 4 {
            return Err(invalid("holds matrices of small integers, where vectors or floats are needed"));
        }
        let one = match component.0 {
            _ if !json.normalized => None,
            ComponentType::I8 => Some(127.0),
            ComponentType::U8 => Some(255.0),
            ComponentType::I16 => Some(32767.0),
            ComponentType::U16 => Some(65535.0),
            ComponentType::U32 => Some(u32::MAX as f32),
            ComponentType::F32 => None,
        };
        let count = u32::try_from(json.count.0).map_err(|_| invalid("has over 2^32 elements"))?;
        let run = |view: usize, offset: u64, count: u64, component: ComponentType, width: usize| {
            let (Slice { buffer, bytes }, stride) = document.view(view)?;
            let size = (component.size() * width) as u64;
            let stride = stride.unwrap_or(size);
            let start = bytes.start.saturating_add(offset);
            let end = start.saturating_add(
                count.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(size)),
            );
            if end > bytes.end || stride < size {
                return Err(invalid(&format!("does not fit in buffer view {view}")));
            }
            Ok(Run { slice: Slice { buffer, bytes: start..end }, stride: stride as usize, component })
        };
        let offset = json.byte_offset.map_or(0, |offset| offset.0);
        let dense =
            json.buffer_view.map(|view| run(view.value(), offset, count.into(), component.0, width)).transpose()?;
        let sparse = json.sparse.as_ref().map(|sparse| {
            let places = &sparse.indices;
            let values = &sparse.values;
            let count = sparse.count.0;
            let Valid(place_type) = places.component_type else { return Err(invalid("has an unknown sparse type")) };
            let places = run(places.buffer_view.value(), places.byte_offset.0, count, place_type.0, 1)?;
            Ok((places, run(values.buffer_view.value(), values.byte_offset.0, count, component.0, width)?))
        });
        Ok(Self { count, width, one, dense, sparse: sparse.transpose()? })
    }
}

impl Run {
    fn elements<'a>(&self, fetched: &'a Fetched) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        fetched[&self.slice].chunks(self.stride)
    }

    /// Every type of component is exact as an `f64`.
    #[inline]
    fn number(&self, element: &[u8], index: usize) -> f64 {
        fn nth<const N: usize>(element: &[u8], index: usize) -> [u8; N] {
            element.as_chunks().0[index]
        }
        match self.component {
            ComponentType::I8 => i8::from_le_bytes(nth(element, index)).into(),
            ComponentType::U8 => element[index].into(),
            ComponentType::I16 => i16::from_le_bytes(nth(element, index)).into(),
            ComponentType::U16 => u16::from_le_bytes(nth(element, index)).into(),
            ComponentType::U32 => u32::from_le_bytes(nth(element, index)).into(),
            ComponentType::F32 => f32::from_le_bytes(nth(element, index)).into(),
        }
    }
}

impl Accessor {
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.dense.iter().chain(self.sparse.iter().flat_map(|(places, values)| [places, values])).map(|run| &run.slice)
    }

    /// Whether each element is in one run. Most accessors are like that, and can be read in part, and much faster.
    pub fn is_plain(&self) -> bool {
        self.dense.is_some() && self.sparse.is_none()
    }

    fn some_elements<'a>(&'a self, fetched: &'a Fetched, range: Range<usize>) -> (&'a Run, std::slice::Chunks<'a, u8>) {
        let run = self.dense.as_ref().expect("it is plain");
        let bytes = &fetched[&run.slice];
        (run, bytes[range.start * run.stride..bytes.len().min(range.end * run.stride)].chunks(run.stride))
    }

    /// Of a plain one.
    pub fn some_vectors(&self, fetched: &Fetched, default: [f32; 4], range: Range<usize>) -> Vec<[f32; 4]> {
        fn widen<const N: usize>(default: [f32; 4]) -> impl Fn(&[u8]) -> [f32; 4] {
            move |element| {
                let own: &[[u8; 4]; N] = element.as_chunks().0.first_chunk().expect("it lies within its view");
                std::array::from_fn(|at| own.get(at).map_or(default[at], |&it| f32::from_le_bytes(it)))
            }
        }
        let (run, elements) = self.some_elements(fetched, range);
        let number =
            |element, at| if at < self.width { self.normalize(run.number(element, at) as f32) } else { default[at] };
        match (run.component, self.width) {
            (ComponentType::F32, 2) => elements.map(widen::<2>(default)).collect(),
            (ComponentType::F32, 3) => elements.map(widen::<3>(default)).collect(),
            (ComponentType::F32, 4) => elements.map(widen::<4>(default)).collect(),
            _ => elements.map(|element| std::array::from_fn(|at| number(element, at))).collect(),
        }
    }

    /// A range of its elements, as integers.
    pub fn some_integers(&self, fetched: &Fetched, range: Range<usize>) -> Vec<u32> {
        let (run, elements) = self.some_elements(fetched, range);
        match run.component {
            ComponentType::U16 => elements.map(|it| u16::from_le_bytes([it[0], it[1]]).into()).collect(),
            _ => elements.map(|element| run.number(element, 0) as u32).collect(),
        }
    }

    /// `decode` is given each element's index, its run and its bytes. A sparse element follows the one that it replaces.
    fn visit(&self, fetched: &Fetched, mut decode: impl FnMut(usize, &Run, &[u8])) -> Result<()> {
        if let Some(run) = &self.dense {
            for (index, element) in run.elements(fetched).enumerate() {
                decode(index, run, element);
            }
        }
        if let Some((places, replacements)) = &self.sparse {
            for (place, element) in places.elements(fetched).zip(replacements.elements(fetched)) {
                let place = places.number(place, 0);
                if !(0.0..f64::from(self.count)).contains(&place) {
                    return Err(Error::invalid(format!("sparse index {place} is beyond its {} elements", self.count)));
                }
                decode(place as usize, replacements, element);
            }
        }
        Ok(())
    }

    pub fn normalize(&self, stored: f32) -> f32 {
        self.one.map_or(stored, |one| (stored / one).max(-1.0))
    }

    /// What [`floats`](Self::floats) takes.
    pub fn float_bytes(&self) -> u64 {
        u64::from(self.count) * self.width as u64 * 4
    }

    /// The numbers of each element in turn.
    pub fn floats(&self, fetched: &Fetched) -> Result<Vec<f32>> {
        let mut floats = vec![0.0; self.count as usize * self.width];
        self.visit(fetched, |index, run, element| {
            let numbers = floats[index * self.width..][..self.width].iter_mut().enumerate();
            for (at, number) in numbers {
                *number = self.normalize(run.number(element, at) as f32);
            }
        })?;
        Ok(floats)
    }

    /// Components that the accessor lacks come from `default`.
    pub fn vectors(&self, fetched: &Fetched, default: [f32; 4]) -> Result<Vec<[f32; 4]>> {
        if self.is_plain() {
            return Ok(self.some_vectors(fetched, default, 0..self.count as usize));
        }
        let mut vectors =
            vec![std::array::from_fn(|at| if at < self.width { 0.0 } else { default[at] }); self.count as usize];
        self.visit(fetched, |index, run, element| {
            let numbers = vectors[index].iter_mut().take(self.width).enumerate();
            for (at, number) in numbers {
                *number = self.normalize(run.number(element, at) as f32);
            }
        })?;
        Ok(vectors)
    }

    pub fn integers(&self, fetched: &Fetched) -> Result<Vec<u32>> {
        if self.is_plain() {
            return Ok(self.some_integers(fetched, 0..self.count as usize));
        }
        let mut integers = vec![0; self.count as usize];
        self.visit(fetched, |index, run, element| integers[index] = run.number(element, 0) as u32)?;
        Ok(integers)
    }
}
