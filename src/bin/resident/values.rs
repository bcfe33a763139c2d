//! Reads the values of flags as people type them.

use std::time::Duration;

use anyhow::{Result, ensure};
use resident::{Budget, Bytes};

pub fn frame_rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|fps| (0.01..=1e6).contains(fps)).ok_or("write a number of frames a second, like 60")
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("write a number from 0 to 1, like 0.99")
}

pub fn resolution(text: &str) -> Result<[u32; 2], &'static str> {
    let side = |text: &str| text.trim().parse().ok().filter(|&side| side > 0);
    text.split_once(['x', 'X', '×'])
        .and_then(|(width, height)| Some([side(width)?, side(height)?]))
        .ok_or("write it like 1280x720")
}

pub fn time(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| "write it with a unit, like 50ms or 2s")
}

pub fn throughput(text: &str) -> Result<Bytes> {
    let rate: Bytes = text.trim().trim_end_matches("/s").parse()?;
    ensure!(rate > Bytes::ZERO, "nothing would ever be read");
    Ok(rate)
}

pub fn levels(text: &str) -> Result<f32, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|levels| (-16.0..=16.0).contains(levels))
        .ok_or("write a number from -16 to 16, like 0.5")
}

pub fn distance(text: &str) -> Result<f32, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|length| (0.0..=f32::MAX).contains(length))
        .ok_or("write a number that is not negative")
}

pub fn budget(text: &str) -> Result<Budget> {
    Ok(if text.trim().eq_ignore_ascii_case("auto") { Budget::auto() } else { Budget::device(text.parse()?) })
}
