//! Coverage against the pixels. Each level of a texture has a flat colour of its own, so a screenshot shows what every pixel really got.

mod real;
mod slanted;

use image::{Rgba, RgbaImage};
use serde_json::Value;

use crate::support::Workshop;

/// A tinted texture has less blue than this. The sky has more.
const MOST_BLUE: u8 = 80;

/// Red alternates, so that the least blend of another level shows. Green is a twelfth of the light for each level.
fn tint(level: u32, blue: u8) -> [u8; 4] {
    let green = ((1.055 * ((level + 1) as f32 / 12.0).min(1.0).powf(1.0 / 2.4) - 0.055) * 255.0).round() as u8;
    [[90, 255][level as usize % 2], green, blue, 255]
}

fn level_of(pixel: &Rgba<u8>) -> f64 {
    ((f64::from(pixel[1]) / 255.0 + 0.055) / 1.055).powf(2.4) * 12.0 - 1.0
}

fn is_textured(pixel: &Rgba<u8>) -> bool {
    pixel[2] < MOST_BLUE
}

#[derive(Clone, Copy, Debug)]
struct Figures {
    coverage: f64,
    missing_levels: f64,
}

impl Figures {
    /// `reference` is the same picture without a budget.
    fn of_pixels(picture: &RgbaImage, reference: &RgbaImage) -> Self {
        let pairs: Vec<_> =
            picture.pixels().zip(reference.pixels()).filter(|(_, wanted)| is_textured(wanted)).collect();
        let is_same = |(got, wanted): &&(&Rgba<u8>, &Rgba<u8>)| (0..3).all(|at| got[at].abs_diff(wanted[at]) <= 3);
        let missing = pairs.iter().map(|(got, wanted)| (level_of(got) - level_of(wanted)).max(0.0));
        Self {
            coverage: pairs.iter().filter(is_same).count() as f64 / pairs.len() as f64,
            missing_levels: missing.sum::<f64>() / pairs.len() as f64,
        }
    }

    fn of_report(report: &Value) -> Self {
        let [coverage, missing_levels] =
            ["coverage", "missing_levels"].map(|key| report[key]["last"].as_f64().unwrap());
        Self { coverage, missing_levels }
    }

    #[track_caller]
    fn assert_near(self, truth: Self, what: &str) {
        println!(
            "{what}: coverage {:.3}, truly {:.3}; missing levels {:.3}, truly {:.3}",
            self.coverage, truth.coverage, self.missing_levels, truth.missing_levels
        );
        assert!((self.coverage - truth.coverage).abs() <= 0.05, "{what}");
        assert!((self.missing_levels - truth.missing_levels).abs() <= 0.1 + truth.missing_levels / 5.0, "{what}");
    }
}

/// The report and the last picture of a flight along `assets/path.json`.
fn shoot(workshop: &Workshop, scene: &str, options: &str) -> (Value, RgbaImage) {
    let flight =
        format!("fly {scene} --path assets/path.json --no-cache --no-draw --screenshot a.png --json {options}");
    (workshop.run(&flight).exits(0).json(), image::open(workshop.path("a.png")).unwrap().into_rgba8())
}
