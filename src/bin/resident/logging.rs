//! Where the library's spans and events go: to standard error, and to a timeline for Perfetto.

use std::path::Path;

use anyhow::{Context as _, Result};
use tracing_chrome::{ChromeLayerBuilder, FlushGuard, TraceStyle};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::prelude::*;

/// The timeline is whole once the guard is dropped.
pub fn start(timeline: Option<&Path>) -> Result<Option<FlushGuard>> {
    let create =
        |file: &Path| std::fs::File::create(file).with_context(|| format!("{} could not be written", file.display()));
    // A load waits for its reads and moves between threads, so its spans are drawn from start to end, and not by thread.
    let style = || ChromeLayerBuilder::new().trace_style(TraceStyle::Async).include_args(true).include_locations(false);
    let (timeline, guard) =
        timeline.map(create).transpose()?.map(|file| style().writer(Lenient(Some(file))).build()).unzip();
    let logged = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("off"));
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_filter(logged);
    let timeline = timeline.map(|layer| layer.with_filter(EnvFilter::new("resident=debug")));
    tracing_subscriber::registry().with(timeline).with(log).init();
    Ok(guard)
}

/// A file that says once that it cannot be written, since the layer would panic.
struct Lenient(Option<std::fs::File>);

impl std::io::Write for Lenient {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if let Some(Err(error)) = self.0.as_mut().map(|file| file.write_all(bytes)) {
            crate::output::note(format_args!("warning: the timeline is cut short: {error}"));
            self.0 = None;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
