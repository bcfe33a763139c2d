//! Line charts as inline SVG.

use std::fmt::Write as _;

use super::html::{Html, escape};

const SIZE: [f64; 2] = [900.0, 110.0];
/// From Okabe and Ito's palette.
const COLORS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];

pub struct Chart {
    pub title: &'static str,
    pub x_unit: &'static str,
    pub lines: Vec<(String, Vec<[f64; 2]>)>,
}

/// A round step that divides `most` into no more than `parts`.
fn step(most: f64, parts: f64) -> f64 {
    let least = most.max(1e-3) / parts;
    let decade = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 2.5, 5.0].map(|it| it * decade).into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade)
}

impl Chart {
    pub fn write(&self, html: &mut Html) -> std::fmt::Result {
        let most =
            [0, 1].map(|axis| self.lines.iter().flat_map(|it| &it.1).map(|point| point[axis]).fold(1e-3, f64::max));
        let steps = [step(most[0], 10.0), step(most[1], 4.0)];
        let [width, height] = SIZE;
        let top = (most[1] / steps[1] - 1e-6).ceil().max(1.0) * steps[1];
        let x = |value: f64| value / most[0] * width;
        let y = |value: f64| height - value / top * height;
        let ticks = |step: f64, end: f64| {
            (0..=(end / step + 1e-6) as u32).map(move |it| (f64::from(it) * step * 1e6).round() / 1e6)
        };

        html.raw("<figure><figcaption>").element("b", self.title);
        let svg = &mut html.0;
        for ((name, _), color) in self.lines.iter().zip(COLORS.iter().cycle()) {
            write!(svg, r#"<i style="background:{color}"></i>{}"#, escape(name))?;
        }
        write!(
            svg,
            r#"</figcaption><svg role="img" aria-label="{}" viewBox="-50 -8 {} {}">"#,
            self.title,
            width + 90.0,
            height + 28.0
        )?;
        for value in ticks(steps[1], top) {
            write!(
                svg,
                r#"<path class="grid" d="M0 {0:.1}h{width}"/><text x="-6" y="{0:.1}" dy="4" text-anchor="end">{value}</text>"#,
                y(value)
            )?;
        }
        for value in ticks(steps[0], most[0]) {
            write!(
                svg,
                r#"<text x="{:.1}" y="{}" text-anchor="middle">{value} {}</text>"#,
                x(value),
                height + 16.0,
                self.x_unit
            )?;
        }
        for (at, (_, points)) in self.lines.iter().enumerate().rev() {
            let dots = points.iter().filter(|_| points.len() < 20);
            let color = COLORS[at % COLORS.len()];
            for point in dots {
                write!(svg, r#"<circle cx="{:.1}" cy="{:.1}" r="3" fill="{color}"/>"#, x(point[0]), y(point[1]))?;
            }
            write!(svg, r#"<polyline stroke="{color}" points=""#)?;
            points.iter().try_for_each(|point| write!(svg, "{:.1},{:.1} ", x(point[0]), y(point[1])))?;
            write!(svg, r#""/>"#)?;
        }
        writeln!(svg, "</svg></figure>")
    }
}
