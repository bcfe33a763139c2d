use std::time::Duration;

use resident_core::identity::Handle;

use super::Texture;

/// Sprites on one texture. Its settings are that texture's.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Atlas {
    /// The sheet, which may arrive later.
    pub texture: Handle<Texture>,
    /// In the file's order, or for a hash by name, with numbers in order of their value.
    pub sprites: Vec<Sprite>,
    /// Aseprite's tags and TexturePacker's animations. A sheet with times and neither of those has one called `all`.
    pub animations: Vec<SpriteAnimation>,
}

impl Atlas {
    #[doc(hidden)]
    pub fn new(texture: Handle<Texture>, sprites: Vec<Sprite>, animations: Vec<SpriteAnimation>) -> Self {
        Self { texture, sprites, animations }
    }
}

impl Atlas {
    /// A sprite by its name.
    pub fn sprite(&self, name: &str) -> Option<&Sprite> {
        self.sprites.iter().find(|sprite| sprite.name == name)
    }

    /// An animation by its name.
    pub fn animation(&self, name: &str) -> Option<&SpriteAnimation> {
        self.animations.iter().find(|animation| animation.name == name)
    }
}

/// One picture of an [`Atlas`]. All is in texels, from the top left.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sprite {
    /// Its name in the file.
    pub name: String,
    /// Where its rectangle starts on the sheet.
    pub position: [u32; 2],
    /// Upright, and without the edges that were trimmed.
    pub size: [u32; 2],
    /// Whether it lies on the sheet turned a quarter clockwise.
    pub rotated: bool,
    /// Where it starts in the picture that it was trimmed from.
    pub offset: [i32; 2],
    /// The size of that picture.
    pub source_size: [u32; 2],
    /// Its pivot, as a share of that size.
    pub pivot: Option<[f32; 2]>,
    /// How long animations show it.
    pub duration: Option<Duration>,
}

impl Sprite {
    /// Where its top left, top right, bottom right and bottom left corners are on the sheet, however it lies. Divide by
    /// the sheet's size for texture coordinates.
    pub fn corners(&self) -> [[f32; 2]; 4] {
        let [left, top] = self.position.map(|it| it as f32);
        let [width, height] = self.size.map(|it| it as f32);
        let [right, bottom] = if self.rotated { [left + height, top + width] } else { [left + width, top + height] };
        let mut corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
        corners.rotate_left(self.rotated.into());
        corners
    }
}

/// Sprites in turn. It loads by a key like `hero.json#animation/run`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SpriteAnimation {
    /// Its name in the file.
    pub name: String,
    /// Indices into [`Atlas::sprites`] as they are played, each with its time: 100 ms where the file has none.
    pub frames: Vec<(usize, Duration)>,
    /// Whether it then starts again. Otherwise it rests at its last frame.
    pub loops: bool,
}

impl SpriteAnimation {
    /// The time of all its frames.
    pub fn duration(&self) -> Duration {
        self.frames.iter().map(|&(_, time)| time).sum()
    }

    /// The index of the sprite that is shown at a time, if it has any.
    pub fn sprite_at(&self, time: Duration) -> Option<usize> {
        let time = time.as_nanos();
        let whole = self.duration().as_nanos();
        let mut left = if self.loops { time.checked_rem(whole).unwrap_or(0) } else { time };
        let is_shown =
            |(_, time): &&(usize, Duration)| left.checked_sub(time.as_nanos()).map(|rest| left = rest).is_none();
        self.frames.iter().find(is_shown).or(self.frames.last()).map(|&(sprite, _)| sprite)
    }
}
