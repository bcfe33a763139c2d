//! Encodes the alpha half of an ETC2 block: a base, and steps from it that a table gives.

use super::quick::Block;
use crate::blocks::eac_step;

pub(super) fn encode_alpha(block: &Block) -> [u8; 8] {
    // The block runs down its columns.
    let values: [i32; 16] = std::array::from_fn(|at| block[at % 4 * 4 + at / 4][3].into());
    let least = values.into_iter().fold(255, i32::min);
    let most = values.into_iter().fold(0, i32::max);
    let with_table = |table: usize| {
        let steps: [i32; 8] = std::array::from_fn(|index| eac_step(table, index));
        let span = steps[7] - steps[3];
        // Rounding up lets the ends pass 0 and 255, so that a cut-out stays exact.
        let multiplier = ((most - least + span - 1) / span).clamp(1, 15);
        let base = ((least + most + multiplier + 1) / 2).clamp(0, 255);
        let mut bits = (base << 8 | multiplier << 4 | table as i32) as u64;
        let mut error = 0;
        for value in values {
            let distance = |index: usize| ((base + steps[index] * multiplier).clamp(0, 255) - value).pow(2);
            let index = (0..8).min_by_key(|&index| distance(index)).expect("there are eight");
            error += distance(index);
            bits = bits << 3 | index as u64;
        }
        (error, bits)
    };
    /// It has every step from -3 to 2, and so holds what is flat.
    const FINE_TABLE: usize = 13;
    let tables = if least == most { FINE_TABLE..FINE_TABLE + 1 } else { 0..16 };
    tables.map(with_table).min().expect("there is a table").1.to_be_bytes()
}
