use std::sync::Arc;

use bevy::diagnostic::{Diagnostic, DiagnosticPath, Diagnostics, RegisterDiagnostic as _};
use bevy::prelude::*;
use resident::{Bytes, Coverage, Event, Frame, Resources, Shortfall, Texture};

use crate::images::Images;
use crate::plugin::Stage;
use crate::tiled::TiledImages;

/// A share of the pixels.
const NEGLIGIBLE: f32 = 0.01;

/// Whether pixels lack mips that are on their way.
pub(crate) fn is_loading(coverage: Coverage) -> bool {
    let reasons = [Shortfall::Reading, Shortfall::Decoding, Shortfall::Upload];
    coverage.is_loading() || reasons.map(|reason| coverage.share(reason)).iter().sum::<f32>() > NEGLIGIBLE
}

/// How streaming stands. This resource exists if the app has a renderer.
#[derive(Resource)]
pub struct Streaming {
    resources: Arc<Resources>,
    pub(crate) images: Images,
    pub(crate) tiled: TiledImages,
    coverage: Coverage,
    is_settled: bool,
    /// How many frames on end have had none in view.
    frames_without_fallbacks: u8,
}

impl Streaming {
    /// The diagnostic for the percentage of textured pixels that have every mip which they need.
    pub const COVERAGE: DiagnosticPath = DiagnosticPath::const_new("resident/coverage");
    /// The diagnostic for the number of mips by which the mean pixel is too coarse.
    pub const MISSING_LEVELS: DiagnosticPath = DiagnosticPath::const_new("resident/missing_levels");
    /// The diagnostic for [`memory`](Self::memory), in MiB.
    pub const MEMORY: DiagnosticPath = DiagnosticPath::const_new("resident/memory");
    /// The diagnostic for the budget in force, in MiB.
    pub const BUDGET: DiagnosticPath = DiagnosticPath::const_new("resident/budget");

    pub(crate) fn new(resources: Arc<Resources>, images: Images, tiled: TiledImages) -> Self {
        Self { resources, images, tiled, coverage: default(), is_settled: false, frames_without_fallbacks: 0 }
    }

    /// How many of the pixels with streamed textures have every mip that they need, and why the others have not.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// Whether an entity in view may be drawn with a plain colour, since not even the coarsest mips of its texture have loaded.
    pub fn has_fallbacks(&self) -> bool {
        // A frame is drawn in the update after it is begun.
        self.frames_without_fallbacks < 2
    }

    /// The GPU memory that counts against the budget now.
    pub fn memory(&self) -> Bytes {
        self.resources.usage().device().total()
    }

    /// The library's handle for an image that is streamed, to use with [`resources`](Self::resources). `None` if Bevy has it whole.
    pub fn texture(&self, image: impl Into<AssetId<Image>>) -> Option<resident::Handle<Texture>> {
        let id = image.into();
        self.images.texture(id).or_else(|| self.tiled.texture(id))
    }

    /// Streams an image although your code holds a handle to it, as a collection of assets does. Use such an image only in
    /// `StandardMaterial` and in materials that you have registered. A sprite or a UI node would never show it.
    pub fn allow(&mut self, image: impl Into<AssetId<Image>>) {
        self.images.allow(image.into());
    }

    /// The library's manager, for what the plugin does not wrap, such as [`explain`](Resources::explain). The plugin begins its frames and
    /// takes its events.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Whether streaming has caught up, so that the textures stay as they are until something moves or loads. For a loading screen,
    /// [`ready_to_show`](crate::ready_to_show) is better, since it does not wait for an animation to end.
    pub fn is_settled(&self) -> bool {
        self.is_settled && self.images.is_steady()
    }

    /// Whether what is in view is nearly as sharp as it will get.
    pub(crate) fn is_sharp(&self) -> bool {
        let is_making_room = || {
            let device = self.resources.usage().device();
            self.coverage.share(Shortfall::Budget) > NEGLIGIBLE && device.total() > device.resident
        };
        let is_catching_up = || self.has_fallbacks() || is_loading(self.coverage) || is_making_room();
        self.images.is_steady() && (self.is_settled || !is_catching_up())
    }

    pub(crate) fn note_frame(&mut self, frame: &Frame, has_swaps: bool, is_placing: bool) {
        self.coverage = frame.coverage();
        let is_loading = self.images.has_fallbacks() && (self.coverage.is_loading() || is_placing);
        self.frames_without_fallbacks = if is_loading { 0 } else { self.frames_without_fallbacks.saturating_add(1) };
        self.is_settled = frame.is_settled() && !has_swaps && !is_placing;
    }
}

pub(crate) fn plugin(app: &mut App) {
    app.register_diagnostic(Diagnostic::new(Streaming::COVERAGE).with_suffix("%"))
        .register_diagnostic(Diagnostic::new(Streaming::MISSING_LEVELS))
        .register_diagnostic(Diagnostic::new(Streaming::MEMORY).with_suffix("MiB"))
        .register_diagnostic(Diagnostic::new(Streaming::BUDGET).with_suffix("MiB"))
        .add_systems(Last, report.in_set(Stage::Demand));
}

fn report(streaming: Res<Streaming>, mut diagnostics: Diagnostics) {
    let mib = |bytes: Bytes| bytes.get() as f64 / Bytes::mib(1).get() as f64;
    let device = streaming.resources.usage().device();
    diagnostics.add_measurement(&Streaming::COVERAGE, || 100.0 * f64::from(streaming.coverage.ratio()));
    diagnostics.add_measurement(&Streaming::MISSING_LEVELS, || streaming.coverage.missing_levels().into());
    diagnostics.add_measurement(&Streaming::MEMORY, || mib(device.total()));
    diagnostics.add_measurement(&Streaming::BUDGET, || mib(device.limit));
    for event in streaming.resources.take_events() {
        match event {
            Event::Failed(error) | Event::DoesNotFit(error) => error!("{error}"),
            Event::Warning(warning) => warn!("{warning}"),
            Event::DeviceLimit(limit) => info!("the driver leaves {limit} for textures"),
            _ => {}
        }
    }
}
