//! What the picture shows: the scene, or a diagram of its residency.

use resident::{Fallback, Frame, Instance, Material, Presence};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Mode {
    /// The scene
    #[default]
    Shaded,
    /// The finest level that is resident
    Level,
    /// How many levels each pixel lacks
    Shortfall,
    /// How many resident levels are finer than each pixel needs
    Waste,
    /// What is a stand-in
    Fallbacks,
    /// The tiles that are sampled, by their level
    Tiles,
}

type Swatch = (&'static str, [u8; 3]);

/// A ramp gets lighter or darker with each step, so that it can be read without telling hues apart.
const GREY: [u8; 3] = [0x70, 0x70, 0x70];
const UNTEXTURED: Swatch = ("no texture", [0x30, 0x30, 0x30]);

impl Mode {
    pub const ALL: [Self; 6] = [Self::Shaded, Self::Level, Self::Shortfall, Self::Waste, Self::Fallbacks, Self::Tiles];

    pub fn title(self) -> &'static str {
        ["Shaded", "Resident level", "Shortfall", "Waste", "Fallbacks", "Tiles"][self as usize]
    }

    /// The shader counts up to the last but one, and gives the last to a surface without textures.
    pub fn legend(self) -> &'static [Swatch] {
        match self {
            Self::Shaded => &[],
            Self::Level => &[
                ("0: whole", [0xfd, 0xe7, 0x25]),
                ("1", [0x7a, 0xd1, 0x51]),
                ("2", [0x22, 0xa8, 0x84]),
                ("3", [0x2a, 0x78, 0x8e]),
                ("4", [0x41, 0x44, 0x87]),
                ("5 or coarser", [0x44, 0x01, 0x54]),
                UNTEXTURED,
            ],
            Self::Shortfall => &[
                ("covered", GREY),
                ("lacks 1 level", [0xff, 0xe9, 0x8a]),
                ("lacks 2", [0xf5, 0xa0, 0x20]),
                ("lacks 3 or more", [0xb0, 0x18, 0x00]),
                UNTEXTURED,
            ],
            Self::Waste => &[
                ("none to spare", GREY),
                ("1 level too fine", [0xd8, 0xf0, 0xff]),
                ("2 too fine", [0x56, 0xb4, 0xe9]),
                ("3 or more", [0x10, 0x30, 0xc8]),
                UNTEXTURED,
            ],
            Self::Tiles => &[
                ("level 0", [0xfd, 0xe7, 0x25]),
                ("1", [0x7a, 0xd1, 0x51]),
                ("2", [0x22, 0xa8, 0x84]),
                ("3", [0x2a, 0x78, 0x8e]),
                ("4", [0x41, 0x44, 0x87]),
                ("5 or coarser", [0x44, 0x01, 0x54]),
                ("no tile", GREY),
            ],
            Self::Fallbacks => &[("real", GREY), ("loading", [0x56, 0xb4, 0xe9]), ("failed", [0xff, 0xb0, 0x00])],
        }
    }

    /// The legend for the shader, in sRGB, with the place of the last swatch in every fourth component.
    pub(super) fn palette(self) -> [[f32; 4]; 8] {
        let legend = self.legend();
        std::array::from_fn(|at| {
            let [red, green, blue] = legend.get(at).map_or([0; 3], |it| it.1).map(|value| f32::from(value) / 255.0);
            [red, green, blue, legend.len() as f32 - 1.0]
        })
    }
}

/// What `shaders/viewer_modes.wgsl` is told of a draw. For each texture, four bits of the first word have its finest resident
/// level, and a bit of the second says that it is shown. The third is 1 if something is loading, and 2 if something has failed.
/// Five bits of the fourth have the number of its levels that are in tiles.
pub(super) fn status(frame: &Frame, instance: &Instance, material: &Material) -> [u32; 4] {
    let trouble = |presence| match presence {
        Presence::Fallback(Fallback::Loading) => 1,
        Presence::Fallback(Fallback::Failed) => 2,
        _ => 0,
    };
    let mut status = [0, 0, trouble(frame.mesh(instance.mesh).presence()), 0];
    for (at, handle) in super::materials::shown(material) {
        let texture = frame.texture(handle);
        let level = if texture.presence().is_fallback() { 15 } else { texture.finest_level().get() };
        let info = texture.info();
        let [whole, base] = [info.stored_size, info.size].map(|size| size.width.max(size.height).ilog2());
        status[0] |= level << (4 * at);
        status[1] |= 1 << at;
        status[2] = status[2].max(trouble(texture.presence()));
        status[3] |= if info.is_tiled() { whole - base } else { 0 } << (5 * at);
    }
    status
}

#[cfg(test)]
mod tests {
    use glam::{Mat3, Vec3};

    use super::*;

    /// With the matrices of Machado, Oliveira and Fernandes (2009) for full protanopia, deuteranopia and tritanopia.
    #[test]
    fn the_colours_of_a_legend_stay_apart_for_the_colour_blind() {
        let rows = [
            [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
            [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
            [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
        ];
        for (mode, eye) in
            Mode::ALL.into_iter().flat_map(|mode| rows.map(|rows| (mode, Mat3::from_cols_array_2d(&rows).transpose())))
        {
            let seen = |color: [u8; 3]| {
                (eye * (Vec3::from(color.map(f32::from)) / 255.0).powf(2.2)).max(Vec3::ZERO).powf(1.0 / 2.2)
            };
            for (at, (name, color)) in mode.legend().iter().enumerate() {
                for (other, its) in &mode.legend()[..at] {
                    assert!(seen(*color).distance(seen(*its)) > 0.1, "{mode:?}: {name} looks like {other}");
                }
            }
        }
    }
}
