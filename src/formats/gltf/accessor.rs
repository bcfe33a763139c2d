use std::ops::Range;

use gltf::json::accessor::ComponentType;
use gltf::json::validation::Checked::Valid;

use super::Document;
use super::document::item;
use crate::error::{Error, Result};

/// Bytes of one of the file's buffers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub buffer: usize,
    pub bytes: Range<u64>,
}

/// Gives the bytes of the slices that were asked for.
pub(super) type Fetched<'a, 'b> = &'a dyn Fn(&Slice) -> &'b [u8];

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
    width: usize,
    normalized: bool,
    /// Without it, every element is zero.
    dense: Option<Run>,
    /// The places of the elements that differ, and their values.
    sparse: Option<(Run, Run)>,
}

impl Document {
    /// An accessor of scalars or vectors.
    pub(super) fn accessor(&self, index: usize) -> Result<Accessor> {
        let json = item(&self.root.accessors, index, "accessor")?;
        let invalid = |cause: &str| Error::invalid(format!("accessor {index} {cause}"));
        let (Valid(component), Valid(kind)) = (json.component_type, json.type_) else {
            return Err(invalid("has an unknown type"));
        };
        let width = kind.multiplicity();
        if width > 4 {
            return Err(invalid("holds matrices, where scalars or vectors are needed"));
        }
        let count = u32::try_from(json.count.0).map_err(|_| invalid("has over 2^32 elements"))?;
        let run = |view: usize, offset: u64, count: u64, component: ComponentType, width: usize| {
            let (Slice { buffer, bytes }, stride) = self.view(view)?;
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
            let (places, values, count) = (&sparse.indices, &sparse.values, sparse.count.0);
            let Valid(place_type) = places.component_type else { return Err(invalid("has an unknown sparse type")) };
            let places = run(places.buffer_view.value(), places.byte_offset.0, count, place_type.0, 1)?;
            Ok((places, run(values.buffer_view.value(), values.byte_offset.0, count, component.0, width)?))
        });
        Ok(Accessor { count, width, normalized: json.normalized, dense, sparse: sparse.transpose()? })
    }
}

impl Run {
    fn elements<'a>(&self, fetched: Fetched<'_, 'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        fetched(&self.slice).chunks(self.stride)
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

    fn read<T: Clone>(&self, fetched: Fetched<'_, '_>, zero: T, decode: impl Fn(&Run, &[u8]) -> T) -> Result<Vec<T>> {
        let mut values = match &self.dense {
            Some(run) => run.elements(fetched).map(|element| decode(run, element)).collect(),
            None => vec![zero; self.count as usize],
        };
        if let Some((places, replacements)) = &self.sparse {
            for (place, element) in places.elements(fetched).zip(replacements.elements(fetched)) {
                let place = places.number(place, 0);
                let beyond = || Error::invalid(format!("sparse index {place} is beyond its {} elements", self.count));
                *values.get_mut(place as usize).ok_or_else(beyond)? = decode(replacements, element);
            }
        }
        Ok(values)
    }

    /// Components that the accessor lacks come from `default`.
    pub fn vectors(&self, fetched: Fetched<'_, '_>, default: [f32; 4]) -> Result<Vec<[f32; 4]>> {
        let widen =
            |get: &dyn Fn(usize) -> f32| std::array::from_fn(|i| if i < self.width { get(i) } else { default[i] });
        self.read(fetched, widen(&|_| 0.0), |run, element| {
            let one = match run.component {
                _ if !self.normalized => return widen(&|index| run.number(element, index) as f32),
                ComponentType::I8 => i8::MAX.into(),
                ComponentType::U8 => u8::MAX.into(),
                ComponentType::I16 => i16::MAX.into(),
                ComponentType::U16 => u16::MAX.into(),
                ComponentType::U32 => u32::MAX.into(),
                ComponentType::F32 => return widen(&|index| run.number(element, index) as f32),
            };
            widen(&|index| f64::max(run.number(element, index) / f64::max(one, 1.0), -1.0) as f32)
        })
    }

    pub fn integers(&self, fetched: Fetched<'_, '_>) -> Result<Vec<u32>> {
        self.read(fetched, 0, |run, element| run.number(element, 0) as u32)
    }
}
