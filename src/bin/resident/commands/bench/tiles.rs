//! A produced map in tiles, at 1920x1080 in 32 MiB.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use glam::DVec3;
use resident::internal::formats::compress::encode;
use resident::internal::formats::pyramid::{CHUNK_SIDE, Level, Rect};
use resident::internal::tiling::{BORDER, SLOT_SIDE, TILE_SIDE};
use resident::{Asset, Budget, Bytes, Config, Frame, Memory, Resources, Texture, TextureData};
use resident_viewer::{Camera, Loading, Renderer, SHOT_FORMAT, Scene, map};

use super::measuring::{Measurement, Stopwatch, compare};
use crate::adapter::Gpu;
use crate::flight::FlightPath;

const SIZE: [u32; 2] = [1920, 1080];
const BUDGET: Bytes = Bytes::mib(32);
/// The map is 2 to this power a side: 262,144.
const DEPTH: u32 = 18;
const FRAME_TIME: Duration = Duration::from_micros(16_667);
const PATIENCE: Duration = Duration::from_secs(60);
/// The upper left texels of some views, far from each other.
const PLACES: [[u32; 2]; 3] = [[0, 0], [131_001, 77_777], [260_224, 261_064]];

struct Map<'a> {
    gpu: &'a Gpu,
    resources: Resources,
    texture: Asset<Texture>,
    scene: Scene,
    depth: u32,
    renderer: Renderer,
    target: wgpu::TextureView,
}

impl<'a> Map<'a> {
    fn new(gpu: &'a Gpu, depth: u32) -> Result<Self> {
        Self::of(gpu, depth, map::produced(depth).settings(Loading::Streamed.image_settings()))
    }

    fn of(gpu: &'a Gpu, depth: u32, data: TextureData) -> Result<Self> {
        let config = Config::new(Budget::device(BUDGET)).vertex_layout(resident_viewer::vertex_layout());
        let resources = Resources::new(&gpu.device, &gpu.queue, Memory::new(), config)?;
        let texture = resources.create("map", data);
        resources.wait(&texture, PATIENCE)?;
        let renderer = Renderer::new(&gpu.device, &gpu.queue, SHOT_FORMAT);
        let target = resident_viewer::target(&gpu.device, SHOT_FORMAT, SIZE);
        Ok(Self { gpu, scene: Scene::of_texture(texture.clone()), resources, texture, depth, renderer, target })
    }

    /// It sees one texel in each pixel, from this one on.
    fn camera(&self, [left, top]: [u32; 2]) -> Camera {
        let texel = 2.0 / f64::from(1 << self.depth);
        let target =
            DVec3::new(f64::from(left + SIZE[0] / 2) * texel - 1.0, 1.0 - f64::from(top + SIZE[1] / 2) * texel, 0.0);
        Camera { eye: target + DVec3::Z * f64::from(SIZE[1] / 2) * texel, target, fov_y: std::f32::consts::FRAC_PI_2 }
    }

    /// Cuts to a camera, and runs frames until one is `done`.
    fn jump(&mut self, camera: Camera, done: impl Fn(&Frame) -> bool) -> Result<Frame> {
        let started = Instant::now();
        let mut is_cut = true;
        loop {
            let frame = self.resources.begin_frame(&[camera.view(SIZE).cut(is_cut)]);
            if !self.scene.update(&self.resources, &frame) && !std::mem::take(&mut is_cut) && done(&frame) {
                return Ok(frame);
            }
            ensure!(started.elapsed() < PATIENCE, "the tiles have not come in {PATIENCE:?}");
            drop(frame);
            std::thread::sleep(FRAME_TIME / 4);
        }
    }

    fn draw(&mut self, frame: &Frame, camera: &Camera) -> Result<()> {
        self.renderer.adopt(&self.resources, frame, &self.scene.models());
        self.renderer.draw(frame, &self.scene.models(), camera, &self.target, SIZE);
        self.gpu.wait()
    }
}

/// How many views of the map show the producer's texels.
pub(super) fn check(gpu: &Gpu, faults: &mut Vec<String>) -> Result<Measurement> {
    const LEAST_DECIBELS: f64 = 36.0;
    let mut map = Map::new(gpu, DEPTH)?;
    let mut right = 0.0;
    for place in PLACES {
        let camera = map.camera(place);
        let frame = map.jump(camera, Frame::is_settled)?;
        map.draw(&frame, &camera)?;
        let found = crate::readback::pixels(gpu, &map.target)?;
        let errors = found.iter().zip(map::texels(DEPTH, place, SIZE)).map(|(a, b)| f64::from(a.abs_diff(b)).powi(2));
        let decibels = 10.0 * (255.0 * 255.0 * found.len() as f64 / errors.sum::<f64>()).log10();
        if decibels >= LEAST_DECIBELS {
            right += 1.0;
        } else {
            faults.push(format!("the tiles at {place:?} are {decibels:.1} dB from their source"));
        }
    }
    let peak = map.resources.usage().device().peak;
    faults.extend((peak > BUDGET).then(|| format!("tiles have taken {peak} of {BUDGET}")));
    Ok(Measurement::exact("views", right, "all_that_were_drawn", PLACES.len() as f64))
}

/// A screen full of tiles between two levels, against the same of an ordinary texture.
pub(super) fn shader_cost(gpu: &Gpu) -> Result<Measurement> {
    const DEPTH: u32 = 12;
    const FRAMES: u32 = 4;
    let side = |tiled_above| -> Result<_> {
        let settings = Loading::Streamed.image_settings().tiled_above(tiled_above).compress(false);
        let mut map = Map::of(gpu, DEPTH, map::produced(DEPTH).settings(settings))?;
        map.resources.set_budget(Budget::device(Bytes::mib(256)))?;
        let mut camera = map.camera([1000, 1500]);
        camera.eye.z *= 1.4;
        let frame = map.jump(camera, Frame::is_settled)?;
        Ok(move || {
            let mut watch = Stopwatch::default();
            (0..FRAMES).try_for_each(|_| watch.time(|| map.draw(&frame, &camera)))?;
            Ok([watch.per(FRAMES.into())[1]; 2])
        })
    };
    compare("us/frame", side(0)?, "texture_sample", side(u32::MAX)?)
}

/// The render thread's time during a pan at full zoom, against that for an image with 1/256 of the texels.
pub(super) fn frame_cost(gpu: &Gpu) -> Result<Measurement> {
    const FRAMES: u32 = 40;
    let side = |depth: u32| -> Result<_> {
        let mut map = Map::new(gpu, depth)?;
        let path = FlightPath::dive(1 << depth, SIZE[1]);
        let mut seconds = 6.0;
        drop(map.jump(path.camera(seconds), Frame::is_settled)?);
        Ok(move || {
            let mut watch = Stopwatch::default();
            for _ in 0..FRAMES {
                seconds += FRAME_TIME.as_secs_f64() / 2.0;
                watch.time(|| drop(map.resources.begin_frame(&[path.camera(seconds).view(SIZE)])));
                std::thread::sleep(FRAME_TIME);
            }
            Ok(watch.per(FRAMES.into()))
        })
    };
    compare("us/frame", side(DEPTH)?, "image_of_16384", side(14)?)
}

/// Produces the chunks under the tiles of one view, and encodes those tiles, on as many threads as a manager has workers.
fn make_tiles_alone([left, top]: [u32; 2], format: wgpu::TextureFormat) {
    let grid = Level { size: [1 << DEPTH; 2], chunk: [TILE_SIDE; 2] };
    let tiles: Vec<_> = grid.chunks_under(Rect { origin: [left, top], size: SIZE }).collect();
    let with_border = |tile: &[u32; 2]| Rect { origin: tile.map(|at| at * TILE_SIDE - BORDER), size: [SLOT_SIDE; 2] };
    let chunks: HashSet<_> =
        tiles.iter().flat_map(|tile| Level::in_squares(grid.size).chunks_under(with_border(tile))).collect();
    let chunks: Vec<_> = chunks.into_iter().enumerate().collect();
    let info = Rect::of_size([SLOT_SIDE; 2]).info(wgpu::TextureFormat::Rgba8UnormSrgb);
    let make = |&(number, place): &(usize, [u32; 2])| {
        let texels = map::texels(DEPTH, place.map(|at| at * CHUNK_SIDE), [CHUNK_SIDE; 2]);
        std::hint::black_box(if number < tiles.len() && format.is_compressed() {
            encode(&info, &texels, format)
        } else {
            texels
        });
    };
    let threads = Config::usual_workers();
    std::thread::scope(|scope| {
        for first in 0..threads {
            let own = chunks.iter().skip(first).step_by(threads);
            scope.spawn(|| own.for_each(&make));
        }
    });
}

/// From a cut to a place that has never been seen until the picture is sharp.
pub(super) fn jump(gpu: &Gpu) -> Result<Measurement> {
    let mut map = Map::new(gpu, DEPTH)?;
    let frame = map.jump(map.camera(PLACES[0]), Frame::is_settled)?;
    let format = frame.texture(&map.texture).info().tile_format.expect("it is tiled");
    drop(frame);
    let places = || (1..).map(|round: u32| [round * 29_003, round * 21_017]);
    let in_milliseconds = |started: Instant| Ok([started.elapsed().as_secs_f64() * 1e3; 2]);
    let mut own_places = places();
    let own = || {
        let camera = map.camera(own_places.next().expect("they never end"));
        let started = Instant::now();
        drop(map.jump(camera, |frame| !frame.coverage().is_provisional() && frame.coverage().ratio() > 0.999)?);
        let time = in_milliseconds(started);
        map.jump(camera, Frame::is_settled).and(time)
    };
    let mut other_places = places();
    let alone = || {
        let started = Instant::now();
        make_tiles_alone(other_places.next().expect("they never end"), format);
        in_milliseconds(started)
    };
    compare("ms", own, "making_its_tiles_alone", alone)
}
