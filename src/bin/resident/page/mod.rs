//! A flight as one HTML page that needs no other file and runs no script.

mod advice;
mod chart;
mod chronicle;
mod html;

use std::path::Path;

use anyhow::{Context as _, Result};
use resident::{AssetSummary, Bytes, MipLevel, ReplayReport, State};
use resident_viewer::Mode;

pub use self::advice::Forecast;
use self::chart::Chart;
use self::chronicle::Totals;
pub use self::chronicle::{Chronicle, Dip, Sample};
use self::html::Html;

/// The most points of a line, and rows of a table.
const POINTS: usize = 450;
const ROWS: usize = 12;

const TERMS: [(&str, &str); 9] = [
    ("coverage", "The share of the textured pixels that have every mip level which they need. 1 is perfect."),
    (
        "missing levels",
        "By how many levels the mean pixel is too coarse. At 1, textures have half the resolution that they should.",
    ),
    (
        "shortfall",
        "The share of the pixels that lack a level, by the reason: the budget, reading, decoding, the upload, or a failure.",
    ),
    ("geometry", "Meshes. Their coverage is the share of the pixels whose level of detail is fine enough."),
    ("content", "What the scene would take on the GPU with every level."),
    ("demand", "What the levels that the view needs take on the GPU."),
    (
        "charged",
        "The GPU memory that counts against the budget. It includes levels that are fetched ahead, or kept from before.",
    ),
    ("level", "A mip level. 0 is the full size, and each further one has half the resolution."),
    ("fallback", "A plain stand-in, which is drawn while nothing of an asset is there."),
];

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em }
h1, td, .good, .bad { overflow-wrap: anywhere }
h1 { font-size: 1.5em }
.figure, figcaption span, .facts td:first-child { white-space: nowrap }
.good, .bad { font-size: 1.2em; padding: .6em 1em; border-left: 6px solid #0072b2; background: #8882 }
.bad { border-color: #d55e00 }
table { border-collapse: collapse; margin: .5em 0 }
th, td { text-align: left; vertical-align: top; padding: .1em min(1.5em, 2.5vw) .1em 0; border-bottom: 1px solid #8883; font-variant-numeric: tabular-nums }
figure { margin: .8em 0 }
i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 .6em }
img { width: 49% }
@media (max-width: 600px) { img { width: 100% } table { font-size: 13px } }
svg { overflow: visible }
.chart { display: block; width: calc(100% - 70px); height: 110px; margin: 10px 0 26px 42px }
text { font-size: 12px; fill: currentColor }
polyline { fill: none; stroke-width: 1.5; vector-effect: non-scaling-stroke }
line { stroke: #8884 }
</style>
"#;

pub struct Page {
    pub title: String,
    pub facts: Vec<(&'static str, String)>,
    /// `Bytes::MAX` for none.
    pub budget: Bytes,
    pub failures: Vec<String>,
    pub chronicle: Chronicle,
    /// `None` if no frame was flown.
    pub forecast: Option<Forecast>,
    /// For a real flight: the coverage that a replay gives in its budget.
    pub replayed: Option<f64>,
}

fn mib(bytes: Bytes) -> f64 {
    bytes.get() as f64 / Bytes::mib(1).get() as f64
}

impl Page {
    pub fn write(&self, file: &Path) -> Result<()> {
        let mut html = Html::default();
        let samples = &self.chronicle.samples;
        let forecast = self.forecast.as_ref().filter(|_| !samples.is_empty());
        let (is_good, verdict) = match forecast {
            Some(forecast) => forecast.verdict(self.budget, samples, !self.failures.is_empty()),
            None => (false, "No frame was flown, because the scene did not load.".into()),
        };
        html.raw(HEAD).element("title", &self.title).element("h1", &self.title);
        html.element(if is_good { r#"p class="good""# } else { r#"p class="bad""# }, verdict);
        html.raw("<div class=facts>")
            .table(["", ""], self.facts.iter().map(|(name, value)| [name.to_string(), value.clone()]));
        html.raw("</div>");
        if !self.failures.is_empty() {
            html.element("h2", "Failed assets");
            let more =
                self.failures.len().checked_sub(4 * ROWS).filter(|&it| it > 0).map(|it| format!("and {it} more"));
            html.table([""], self.failures.iter().take(4 * ROWS).cloned().chain(more).map(|line| [line]));
        }
        if let Some(forecast) = forecast {
            self.write_curves(&mut html, forecast)?;
            self.write_timeline(&mut html)?;
            self.write_dips(&mut html)?;
            self.write_assets(&mut html);
            html.element("h2", "Terms")
                .raw("<div class=facts>")
                .table(["", ""], TERMS.map(|(term, meaning)| [term.into(), meaning.into()]));
            html.raw("</div>");
        }
        std::fs::write(file, html.0).with_context(|| format!("{} could not be written", file.display()))
    }

    fn write_timeline(&self, html: &mut Html) -> Result<()> {
        let samples = &self.chronicle.samples;
        let parts = || samples.chunks(samples.len().div_ceil(POINTS));
        let line = |name: &str, worst: fn(f64, f64) -> f64, of: &dyn Fn(&Sample) -> f64| {
            (
                name.into(),
                parts().map(|part| [part[0].seconds, part.iter().map(of).reduce(worst).unwrap_or(0.0)]).collect(),
            )
        };
        let coverage = [("textures", 0), ("geometry", 1)]
            .map(|(name, at)| line(name, f64::min, &|it| it.coverage[at].ratio().into()));
        let mut memory = vec![
            line("charged", f64::max, &|it| mib(it.charged)),
            line("textures", f64::max, &|it| mib(it.charged - it.geometry)),
            line("geometry", f64::max, &|it| mib(it.geometry)),
            line("demand", f64::max, &|it| mib(it.coverage[0].demand() + it.coverage[1].demand())),
        ];
        let is_near = samples.iter().any(|it| it.charged.get() > self.budget.get() / 4);
        memory.extend(is_near.then(|| line("budget", f64::max, &|_| mib(self.budget))));
        let levels = line("of the mean pixel", f64::max, &|it| it.coverage[0].missing_levels().into());
        let mut charts =
            vec![("Coverage", coverage.into()), ("Missing levels", vec![levels]), ("GPU memory, MiB", memory)];
        charts.push(("Read, MiB", vec![line("so far", f64::max, &|it| mib(it.read))]));
        let update = line("the library's time", f64::max, &|it| it.update_ms.unwrap_or(0.0));
        charts.extend(samples[0].update_ms.map(|_| ("Render thread, ms", vec![update])));
        html.element("h2", "Timeline")
            .element("p", "Where a point stands for several frames, it has the worst of them.");
        Ok(charts.into_iter().try_for_each(|(title, lines)| Chart { title, x_unit: "s", lines }.write(html))?)
    }

    fn write_dips(&self, html: &mut Html) -> Result<()> {
        let mut dips: Vec<_> = self.chronicle.dips.iter().collect();
        dips.sort_by(|a, b| a.sample.worse().ratio().total_cmp(&b.sample.worse().ratio()));
        html.element("h2", "The worst frames");
        match dips.first() {
            None => _ = html.element("p", "Every frame was covered."),
            Some(dip) if dip.shots.is_empty() => {
                html.element("p", "For screenshots, give the replay its scene with --scene.");
            }
            Some(_) => {
                html.raw("<p>Each as it was drawn, and with its shortfall:");
                for (name, [red, green, blue]) in Mode::Shortfall.legend() {
                    html.0 += &format!(
                        r#" <span class="figure"><i style="background:rgb({red} {green} {blue})"></i>{name}</span>"#
                    );
                }
            }
        }
        for Dip { frame, sample, view, assets, shots } in dips {
            html.element("h3", format_args!("Frame {frame}, at {:.2} s", sample.seconds));
            html.element(
                "p",
                format_args!("Textures are {}, and geometry is {}.", sample.coverage[0], sample.coverage[1]),
            );
            for view in view.iter() {
                _ = html.element("p", format_args!("The camera is at {:.2?}.", view.eye()));
            }
            shots.iter().zip(["the frame", "its shortfall"]).try_for_each(|(shot, name)| html.picture(shot, name))?;
            let level = |level: Option<MipLevel>, none: &str| level.map_or(none.into(), |it| it.get().to_string());
            let row = |it: &AssetSummary| {
                let none = if matches!(it.state, State::Failed(_)) { "failed" } else { "loading" };
                [
                    it.key.to_string(),
                    level(it.finest_level, none),
                    level(it.demanded_level, ""),
                    format!("{:.0}", it.pixels),
                ]
            };
            let at_fault = assets.iter().filter(|it| it.missing_levels() > 0 || it.state != State::Ready);
            html.table(["Asset at fault", "Resident level", "Demanded", "Pixels"], at_fault.take(ROWS / 2).map(row));
        }
        Ok(())
    }

    fn write_assets(&self, html: &mut Html) {
        let Chronicle { totals_by_key, censuses, .. } = &self.chronicle;
        let mut write = |title, meaning, of: &dyn Fn(&Totals) -> Bytes| {
            let mut all: Vec<_> = totals_by_key.iter().filter(|(_, totals)| of(totals) > Bytes::ZERO).collect();
            all.sort_by_key(|&(key, totals)| (std::cmp::Reverse(of(totals)), key));
            let rows =
                all.iter().take(ROWS).map(|(key, it)| [key.to_string(), it.asset_type.clone(), of(it).to_string()]);
            html.element("h2", title).table(["Asset", "Type", meaning], rows);
        };
        write("The largest assets", "At most, on the GPU", &|it| it.peak);
        write("The most wasteful assets", "Finer than the view needed, on average", &|it| {
            Bytes::new(it.spare / censuses)
        });
    }

    fn write_curves(&self, html: &mut Html, Forecast { curves, .. }: &Forecast) -> Result<()> {
        let line = |reports: &Vec<ReplayReport>| {
            let points = reports.iter().filter(|it| it.fits).map(|it| [mib(it.budget), it.coverage_mean]);
            Some((reports.first()?.policy.to_string(), points.collect()))
        };
        html.element("h2", "Coverage against budget")
            .element("p", "These are predicted by replaying the flight in other budgets.");
        if let Some(replayed) = self.replayed {
            let error = (replayed - advice::mean_coverage(&self.chronicle.samples)).abs();
            html.element("p", format_args!("The row of {} is as measured. A replay was off by {error:.4} there, and the other rows are corrected for that.", self.budget));
        }
        Chart { title: "Mean coverage", x_unit: "MiB", lines: curves.iter().filter_map(line).collect() }.write(html)?;
        let row = |it: &ReplayReport| {
            let coverage = if it.fits { format!("{:.4}", it.coverage_mean) } else { "some assets do not fit".into() };
            [it.budget.to_string(), it.policy.to_string(), coverage]
        };
        html.table(["Budget", "Policy", "Mean coverage"], curves.iter().flatten().map(row));
        Ok(())
    }
}
