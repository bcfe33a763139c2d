//! The numbers, strings and lists that an index is made of.

use std::io;

/// The first half of a BLAKE3 hash.
pub type Digest = [u8; 16];

pub fn digest(bytes: &[u8]) -> Digest {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("it has 32 bytes")
}

/// A fuzzer could guess no hash, so there every one is right.
pub(super) fn has_digest(bytes: &[u8], hash: Digest) -> bool {
    cfg!(fuzzing) || digest(bytes) == hash
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).filter_map(|it| char::from_digit(it.into(), 16)).collect()
}

pub(super) fn damaged(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

/// What is left to parse. Each method gives `None` where that is too short, or makes no sense.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let len = self.u32()?;
        str::from_utf8(self.0.split_off(..len as usize)?).ok()
    }

    /// One of `all`, by its place there.
    pub fn choice<T: Copy>(&mut self, all: &[T]) -> Option<T> {
        all.get(usize::from(self.u8()?)).copied()
    }

    /// It grows with what is really there, whatever the count says.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }
}

/// The other way.
#[derive(Default)]
pub(super) struct Record(pub Vec<u8>);

impl Record {
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u8(&mut self, number: u8) -> &mut Self {
        self.bytes(&[number])
    }

    pub fn u32(&mut self, number: u32) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    pub fn u64(&mut self, number: u64) -> &mut Self {
        self.bytes(&number.to_le_bytes())
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.u32(text.len() as u32).bytes(text.as_bytes())
    }

    pub fn choice<T: PartialEq>(&mut self, all: &[T], one: T) -> &mut Self {
        self.u8(all.iter().position(|it| *it == one).expect("every value is listed") as u8)
    }

    pub fn list<T>(&mut self, items: &[T], item: impl for<'r> Fn(&'r mut Self, &T) -> &'r mut Self) -> &mut Self {
        items.iter().fold(self.u32(items.len() as u32), item)
    }
}
