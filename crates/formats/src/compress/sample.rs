//! Chooses a format from a few squares of the finest levels, in milliseconds for an image of any size.

use wgpu::{Extent3d, TextureFormat};

use super::damage::TILE;
use super::quick::{self, QUICK_FORMATS};
use super::{Candidate, Damage, MEASURED_MIPS, Picture, Wish, candidates};
use crate::assets::TextureInfo;
use crate::names::format_name;
use crate::slices;

/// So many squares of level 0 are spread evenly. Each coarser level has half as many.
const EVEN_TILES: usize = 128;
/// So many more are where level 0 is hardest to compress, to find the damage that a mean would hide.
const BUSY_TILES: usize = 64;

/// One level, as squares that are numbered row by row. What is left over at its edges is in none.
struct Tiles<'a> {
    info: TextureInfo,
    texels: &'a [u8],
}

impl Tiles<'_> {
    fn across(&self) -> usize {
        self.info.size.width as usize / TILE
    }

    fn count(&self) -> usize {
        self.across() * (self.info.size.height as usize / TILE)
    }

    fn row(&self, tile: usize, y: usize) -> &[u8] {
        let pitch = self.info.geometry(0).row_bytes as usize;
        let len = pitch / self.info.size.width as usize * TILE;
        &self.texels[(tile / self.across() * TILE + y) * pitch + tile % self.across() * len..][..len]
    }

    /// Steps of the golden ratio fall in with no pattern of the image.
    fn evenly(&self, count: usize) -> Vec<usize> {
        let down = self.count() / self.across();
        let column = |number: usize| ((number as f64 * 0.618_033_988_75).fract() * self.across() as f64) as usize;
        (0..count).map(|number| number * down / count * self.across() + column(number)).collect()
    }

    /// Blocks keep changes of brightness well, and changes of hue badly. One row of each square is searched for those.
    fn busiest(&self) -> Vec<usize> {
        let change_of_hue = |tile: usize| -> u32 {
            let row = self.row(tile, tile % TILE);
            let channel_bytes = row.len() / TILE / 4;
            let value = |x: usize, channel: usize| i32::from(row[(4 * x + channel + 1) * channel_bytes - 1]);
            let change = |x: usize| {
                let [red, green, blue, alpha] = [0, 1, 2, 3].map(|channel| value(x, channel) - value(x - 1, channel));
                red.abs_diff(green) + blue.abs_diff(green) + alpha.unsigned_abs()
            };
            (1..TILE).map(change).sum()
        };
        let mut scores: Vec<_> = (0..self.count()).map(|tile| (std::cmp::Reverse(change_of_hue(tile)), tile)).collect();
        scores.select_nth_unstable(BUSY_TILES);
        scores[..BUSY_TILES].iter().map(|&(_, tile)| tile).collect()
    }

    /// Of those squares, one below the other.
    fn damage_of(&self, tiles: &[usize], level: usize, candidate: Candidate) -> Damage {
        let rows: Vec<_> = tiles.iter().flat_map(|&tile| (0..TILE).map(move |y| self.row(tile, y))).collect();
        let mut info = self.info;
        info.size = Extent3d { width: TILE as u32, height: rows.len() as u32, depth_or_array_layers: 1 };
        Tiles { info, texels: &rows.concat() }.whole_damage(level, candidate)
    }

    fn whole_damage(&self, level: usize, candidate: Candidate) -> Damage {
        let encoded = quick::encode(&self.info, self.texels, candidate.format);
        Damage::of((&self.info, self.texels), (candidate.format, &encoded), level, candidate.alpha, |count, measure| {
            (0..count).map(measure).collect()
        })
    }

    async fn damage(&self, level: usize, candidate: Candidate) -> Damage {
        let wanted = EVEN_TILES >> level;
        slices::pause().await;
        if self.count() <= wanted {
            return self.whole_damage(level, candidate);
        }
        let damage = self.damage_of(&self.evenly(wanted), level, candidate);
        if level > 0 {
            return damage;
        }
        slices::pause().await;
        damage.and_worst_of(self.damage_of(&self.busiest(), level, candidate))
    }
}

/// The format that the quick encoders should give a picture. Fails with the reasons, if any are worth telling, why it stays as it is.
pub async fn choose(picture: &Picture<'_>, wish: Wish) -> Result<TextureFormat, Vec<String>> {
    let mut reasons = Vec::new();
    let is_quick = |it: &Candidate| QUICK_FORMATS.contains(&it.format.remove_srgb_suffix());
    let Some(candidate) = candidates(picture, wish, &mut reasons).into_iter().find(is_quick) else {
        return Err(reasons);
    };
    for (level, texels) in picture.levels.iter().enumerate().take(MEASURED_MIPS + 1) {
        let damage = Tiles { info: picture.info.from_level(level as u32), texels }.damage(level, candidate).await;
        if !candidate.bears(damage) {
            return Err(vec![format!("it stays lossless: {} would keep {damage}", format_name(candidate.format))]);
        }
    }
    Ok(candidate.format)
}
