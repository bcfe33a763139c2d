use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use resident::{Bytes, Coverage, Frame, Model, Shortfall};
use resident_viewer::Placed;
use serde::Serialize;

use crate::output::percentile;

/// What a flight measured. The field names are the JSON keys.
#[derive(Default, Serialize)]
pub struct Report {
    pub adapter: String,
    pub frames: usize,
    pub budget_bytes: u64,
    pub content_bytes: u64,
    pub texture_bytes: u64,
    pub geometry_bytes: u64,
    /// On the host.
    pub proxy_bytes: u64,
    pub peak_device_bytes: u64,
    pub peak_driver_bytes: Option<u64>,
    pub arena_bytes: u64,
    pub arena_slack_bytes: u64,
    pub demand_bytes: DemandBytes,
    pub first_frame_ms: f64,
    pub first_frame_bytes: u64,
    pub update_ms: UpdateMs,
    pub coverage: CoverageSummary,
    pub missing_levels: CoverageSummary,
    pub geometry_coverage: CoverageSummary,
    pub rays: u64,
    /// The mean share of the area that each reason left uncovered.
    pub shortfall: std::collections::BTreeMap<String, f64>,
    pub fallback_frames: usize,
    pub source_busy_ms: f64,
    pub reads: u64,
    pub read_bytes: u64,
    pub uploaded_bytes: u64,
    pub reloads: u64,
    pub backward_reads: u64,
    pub repeated_reads: u64,
    pub failed_assets: Vec<serde_json::Value>,
    pub validation_errors: u64,
    pub leaked_bytes: u64,
}

#[derive(Default, Serialize)]
pub struct DemandBytes {
    p50: u64,
    max: u64,
}

#[derive(Default, Serialize)]
pub struct UpdateMs {
    p50: f64,
    p99: f64,
    max: f64,
}

#[derive(Default, Serialize)]
pub struct CoverageSummary {
    pub mean: f64,
    worst: f64,
    pub last: f64,
}

impl fmt::Display for CoverageSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mean {:.4}, worst {:.4}, last {:.4}", self.mean, self.worst, self.last)
    }
}

/// The frames of a flight, from frame 0 on.
#[derive(Default)]
pub struct Recorder(Vec<([Coverage; 2], Duration)>);

impl Recorder {
    /// With the coverage of textures and that of geometry.
    pub fn frame(&mut self, coverage: [Coverage; 2], update: Duration) {
        self.0.push((coverage, update));
    }

    pub fn summarise(&self, report: &mut Report) {
        let samples = |of: &dyn Fn(&[Coverage; 2]) -> f64| self.0.iter().map(|(both, _)| of(both)).collect::<Vec<_>>();
        let mean = |samples: &[f64]| samples.iter().sum::<f64>() / samples.len().max(1) as f64;
        let demands = samples(&|[textures, geometry]| (textures.demand() + geometry.demand()).get() as f64);
        let updates: Vec<_> = self.0.iter().map(|(_, update)| update.as_secs_f64() * 1e3).collect();
        let share = |&reason: &Shortfall| (reason.to_string(), mean(&samples(&|both| both[0].share(reason).into())));

        report.frames = self.0.len();
        report.demand_bytes =
            DemandBytes { p50: percentile(&demands, 0.5) as u64, max: percentile(&demands, 1.0) as u64 };
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| percentile(&updates, share));
        report.update_ms = UpdateMs { p50, p99, max };
        [report.coverage, report.geometry_coverage] = [0, 1].map(|at| {
            let ratios = samples(&|both| both[at].ratio().into());
            CoverageSummary {
                mean: mean(&ratios),
                worst: percentile(&ratios, 0.0),
                last: ratios.last().copied().unwrap_or(0.0),
            }
        });
        let levels = samples(&|both| both[0].missing_levels().into());
        let last = levels.last().copied().unwrap_or(0.0);
        report.missing_levels = CoverageSummary { mean: mean(&levels), worst: percentile(&levels, 1.0), last };
        report.shortfall = Shortfall::ALL.iter().map(share).collect();
        report.fallback_frames = self.0.iter().filter(|(both, _)| both.iter().any(Coverage::has_fallbacks)).count();
    }
}

/// With every level, in tiles or not.
fn whole_bytes(info: &resident::TextureInfo) -> u64 {
    let texels = |size: wgpu::Extent3d| u64::from(size.width) * u64::from(size.height);
    let in_tiles = |format: wgpu::TextureFormat| {
        let (width, height) = format.block_dimensions();
        let blocks = (texels(info.stored_size) - texels(info.size)) / u64::from(width * height);
        (blocks / 3 * 4).saturating_mul(format.block_copy_size(None).unwrap_or(0).into())
    };
    info.device_bytes.get().saturating_add(info.tile_format.map_or(0, in_tiles))
}

impl Report {
    /// Adds up what the models would take with every level.
    pub fn weigh(&mut self, models: &[Placed], frame: &Frame) {
        let models = || models.iter().filter_map(|&(model, _)| frame.get(model));
        let textures: HashSet<_> =
            models().flat_map(Model::materials).flat_map(|m| m.textures()).map(|used| used.texture).collect();
        let textures = textures.into_iter().map(|handle| frame.texture(handle)).filter(|t| !t.presence().is_fallback());
        // Two handles may show one texture.
        let sizes: HashSet<_> = textures.map(|texture| (texture.version(), whole_bytes(texture.info()))).collect();
        self.texture_bytes = sizes.into_iter().map(|(_, bytes)| bytes).sum();
        let morphed = models().flat_map(Model::nodes).flat_map(|node| node.morphed.iter().copied());
        let primitives = models().flat_map(Model::meshes).flat_map(|mesh| &mesh.primitives);
        let meshes: HashSet<_> = primitives.map(|part| part.mesh).chain(morphed).collect();
        let meshes = meshes.into_iter().map(|handle| frame.mesh(handle)).filter(|mesh| !mesh.presence().is_fallback());
        self.geometry_bytes = meshes.map(|mesh| mesh.whole_bytes().get()).sum();
        self.content_bytes = self.texture_bytes + self.geometry_bytes;
    }

    /// For people, each with its name.
    pub fn rows(&self) -> [(&'static str, String); 13] {
        let size = Bytes::new;
        let Self { demand_bytes: demand, update_ms: update, .. } = self;
        let budget = if self.budget_bytes == 0 { "none".into() } else { size(self.budget_bytes).to_string() };
        let held = self.peak_driver_bytes.map(|it| format!(", or {} with staging and the allocator's slack", size(it)));
        let held = held.unwrap_or_default();
        let reasons = self.shortfall.iter().filter(|(_, share)| **share > 0.0);
        let reasons: Vec<_> = reasons.map(|(reason, share)| format!("{reason} {share:.4}")).collect();
        [
            ("adapter", self.adapter.clone()),
            ("frames", format!("{}, {} of them with a fallback", self.frames, self.fallback_frames)),
            (
                "content",
                format!(
                    "{}, of which textures {} and geometry {}",
                    size(self.content_bytes),
                    size(self.texture_bytes),
                    size(self.geometry_bytes)
                ),
            ),
            ("budget", format!("{budget}, peak {}{held}", size(self.peak_device_bytes))),
            ("demand", format!("median {}, most {}", size(demand.p50), size(demand.max))),
            ("coverage", self.coverage.to_string()),
            ("missing levels", self.missing_levels.to_string()),
            ("shortfall", if reasons.is_empty() { "none".into() } else { reasons.join(", ") }),
            ("of geometry", self.geometry_coverage.to_string()),
            ("first frame", format!("{:.0} ms", self.first_frame_ms)),
            (
                "render thread",
                format!("median {:.3} ms, p99 {:.3} ms, most {:.3} ms", update.p50, update.p99, update.max),
            ),
            (
                "moved",
                format!(
                    "read {} in {} reads ({} backward), uploaded {}, {} levels twice",
                    size(self.read_bytes),
                    self.reads,
                    self.backward_reads,
                    size(self.uploaded_bytes),
                    self.reloads
                ),
            ),
            (
                "faults",
                format!(
                    "{} failed assets, {} validation errors, {} leaked",
                    self.failed_assets.len(),
                    self.validation_errors,
                    size(self.leaked_bytes)
                ),
            ),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rows().map(|(name, value)| format!("{name:<15}{value}")).join("\n"))
    }
}
