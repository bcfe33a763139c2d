//! The part of an image that some rectangles cover together.

/// The columns and rows of tiles that it spans, from the first to the last.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tiles {
    pub min: [u8; 2],
    pub max: [u8; 2],
}

pub(super) const SIDE: usize = u128::BITS as usize;

pub(super) struct Outline {
    rows: [u128; SIDE],
    /// Of the whole image.
    pixels: f64,
}

impl Outline {
    pub fn new(pixels: f64) -> Self {
        Self { rows: [0; SIDE], pixels }
    }

    pub fn add(&mut self, Tiles { min, max }: Tiles) {
        let columns = (u128::MAX << min[0]) & (u128::MAX >> (SIDE as u8 - 1 - max[0]));
        for row in &mut self.rows[min[1].into()..=max[1].into()] {
            *row |= columns;
        }
    }

    pub fn area(&self) -> f64 {
        f64::from(self.rows.iter().map(|row| row.count_ones()).sum::<u32>()) / (SIDE * SIDE) as f64 * self.pixels
    }
}
