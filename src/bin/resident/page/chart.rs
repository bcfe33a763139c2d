//! Line charts as inline SVG.

use std::fmt::Write as _;

use super::html::{Html, escape};

/// From Okabe and Ito's palette.
const COLORS: [&str; 5] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#999999"];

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
    /// Positions are percentages, so that it fills any width and its text keeps its size.
    pub fn write(&self, html: &mut Html) -> std::fmt::Result {
        let most =
            [0, 1].map(|axis| self.lines.iter().flat_map(|it| &it.1).map(|point| point[axis]).fold(1e-3, f64::max));
        let steps = [step(most[0], 5.0), step(most[1], 4.0)];
        let top = (most[1] / steps[1] - 1e-6).ceil().max(1.0) * steps[1];
        let x = |value: f64| value / most[0] * 100.0;
        let y = |value: f64| 100.0 - value / top * 100.0;
        let ticks = |step: f64, end: f64| {
            (0..=(end / step + 1e-6) as u32).map(move |it| (f64::from(it) * step * 1e6).round() / 1e6)
        };

        html.raw("<figure><figcaption>").element("b", self.title);
        let svg = &mut html.0;
        for ((name, _), color) in self.lines.iter().zip(COLORS.iter().cycle()) {
            write!(svg, r#" <span><i style="background:{color}"></i>{}</span>"#, escape(name))?;
        }
        write!(svg, r#"</figcaption><svg class="chart" role="img" aria-label="{}">"#, self.title)?;
        for value in ticks(steps[1], top) {
            let y = y(value);
            write!(
                svg,
                r#"<line x2="100%" y1="{y:.1}%" y2="{y:.1}%"/><text x="-6" y="{y:.1}%" dy="4" text-anchor="end">{value}</text>"#
            )?;
        }
        for value in ticks(steps[0], most[0]) {
            write!(
                svg,
                r#"<text x="{:.1}%" y="100%" dy="17" text-anchor="middle">{value} {}</text>"#,
                x(value),
                self.x_unit
            )?;
        }
        for (at, (_, points)) in self.lines.iter().enumerate().rev() {
            let color = COLORS[at % COLORS.len()];
            for point in points.iter().filter(|_| points.len() < 20) {
                write!(svg, r#"<circle cx="{:.1}%" cy="{:.1}%" r="3" fill="{color}"/>"#, x(point[0]), y(point[1]))?;
            }
            write!(
                svg,
                r#"<svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline stroke="{color}" points=""#
            )?;
            points.iter().try_for_each(|point| write!(svg, "{:.2},{:.1} ", x(point[0]), y(point[1])))?;
            write!(svg, r#""/></svg>"#)?;
        }
        writeln!(svg, "</svg></figure>")
    }
}
