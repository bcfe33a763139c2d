//! A flight as `resident fly --no-draw --settle` makes it. It logs one line of JSON, with the last picture.

use anyhow::Result;
use resident::{Frame, View};
use resident_viewer::flight_path::FlightPath;
use wasm_bindgen::JsCast as _;

use crate::{Viewer, page};

const SIZE: [u32; 2] = [640, 360];

struct Flight<'a> {
    viewer: &'a mut Viewer,
    /// What each `begin_frame` has taken, in milliseconds.
    slices: Vec<f64>,
}

impl Flight<'_> {
    /// The next frame that is `done`, and that the scene stays the same after.
    async fn until(&mut self, views: &[View], done: impl Fn(&Viewer, &Frame) -> bool) -> Result<Frame> {
        loop {
            page::next_frame().await;
            let Viewer { resources, scene, .. } = self.viewer;
            let started = page::milliseconds();
            let frame = resources.begin_frame(views);
            self.slices.push(page::milliseconds() - started);
            scene.failure(resources).map_or(Ok(()), Err)?;
            if !scene.update(resources, &frame) && done(self.viewer, &frame) {
                return Ok(frame);
            }
        }
    }
}

pub async fn fly(viewer: &mut Viewer, path: Option<FlightPath>, seconds: f64) -> Result<()> {
    let mut flight = Flight { viewer, slices: Vec::new() };
    let start = path.as_ref().map(|path| path.views(0.0, 0.0, SIZE)).unwrap_or_default();
    let frame = flight.until(&start, |viewer, frame| viewer.scene.model(frame).is_some()).await?;
    let path = path.or(flight.viewer.scene.usual_path(&frame, SIZE)).expect("it has appeared");
    drop(frame);
    drop(flight.until(&path.views(0.0, 0.0, SIZE), |_, frame| !frame.coverage().is_loading()).await?);
    let first_frame_bytes = flight.viewer.http.counters().received_bytes;
    let started = page::milliseconds();
    let mut ratios = Vec::new();
    let mut time = 0.0;
    while time < seconds {
        let before = std::mem::replace(&mut time, seconds.min((page::milliseconds() - started) / 1e3));
        ratios.push(flight.until(&path.views(before, time, SIZE), |_, _| true).await?.coverage().ratio());
    }
    let frame = flight.until(&[path.camera(seconds).view(SIZE)], |_, frame| frame.is_settled()).await?;
    let Flight { viewer, mut slices } = flight;
    viewer.draw(&frame, &path.camera(seconds), SIZE, SIZE, |_| {});
    slices.sort_by(f64::total_cmp);
    let [p50, p99, max] = [50, 99, 100].map(|share| slices[(slices.len() - 1) * share / 100]);
    let report = serde_json::json!({
        "backend": viewer.gpu.backend.to_str(),
        "frames": slices.len(),
        "slice_ms": {"p50": p50, "p99": p99, "max": max},
        "coverage": {"mean": ratios.iter().sum::<f32>() / ratios.len() as f32, "last": frame.coverage().ratio()},
        "peak_device_bytes": viewer.resources.usage().device().peak.get(),
        "first_frame_bytes": first_frame_bytes.get(),
        "received_bytes": viewer.http.counters().received_bytes.get(),
        "failed_assets": viewer.resources.failures().len(),
        "picture": page::element("picture").unchecked_into::<web_sys::HtmlCanvasElement>().to_data_url().ok(),
    });
    web_sys::console::log_1(&format!("report {report}").into());
    Ok(())
}
