//! Whether a change costs what changed: each case runs at two sizes, one ten times the other. It needs no adapter.
//!
//! A frame's cost is its thread's processor time. An argument picks the cases that have it in their name.

use std::path::Path;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use glam::{Mat4, Vec3, Vec4};
use resident::{
    Asset, Attribute, Budget, Bytes, Cache, Config, Dir, Frame, Layers, Memory, Mesh, MeshData, Model, Placement,
    Resources, Source, State, Texture, View,
};
use serde_json::json;

const ROUNDS: usize = 3;
const POSITIONS: [[f32; 3]; 3] = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [0.0, 1.0, 0.0]];
const NO_TEXTURES: [&Asset<Texture>; 0] = [];

fn config() -> Config {
    Config::new(Budget::device(Bytes::gib(4))).cache(Cache::Off)
}

fn manager(source: impl Source, config: Config) -> Resources {
    let (device, queue) = wgpu::Device::noop(&Default::default());
    Resources::new(&device, &queue, source, config).unwrap()
}

fn triangle() -> MeshData {
    MeshData::new(POSITIONS, [0, 1, 2]).with(Attribute::TexCoord(0), [[0.0, 1.0], [1.0, 1.0], [0.5, 0.0]])
}

fn png(side: u32) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    image::RgbaImage::new(side, side).write_to(&mut file, image::ImageFormat::Png).unwrap();
    file.into_inner()
}

/// A camera that looks along -Z.
fn view(eye: Vec3, far: f32) -> [View; 1] {
    let focal = 1.0 / 0.5f32.tan();
    let near = 0.1;
    let depth = far / (near - far);
    let columns = [Vec4::X * focal * 9.0 / 16.0, Vec4::Y * focal, Vec4::Z * depth - Vec4::W, Vec4::Z * depth * near];
    [View::from_matrices(Mat4::from_translation(-eye).to_cols_array_2d(), columns.map(Into::into), [1920, 1080])]
}

/// The camera walks at 0.1 m a frame.
fn walk(step: usize) -> [View; 1] {
    view(Vec3::new(step as f32 / 10.0, 3.0, 2.0), 406.0)
}

/// In a square around the origin, 4 m apart.
fn on_the_ground(index: usize, count: usize) -> [[f32; 4]; 4] {
    let row = count.isqrt();
    let cell = Vec3::new((index % row) as f32, 0.0, (index / row) as f32);
    Mat4::from_translation((cell - Vec3::new(0.5, 0.0, 0.5) * row as f32) * 4.0).to_cols_array_2d()
}

fn processor_time(work: impl FnOnce()) -> Duration {
    let started = ThreadTime::now();
    work();
    started.elapsed()
}

fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

/// Runs frames, a millisecond apart, until `done`. Returns the cost of the longest.
fn longest_frame(resources: &Resources, views: impl Fn(usize) -> [View; 1], done: impl Fn(&Frame) -> bool) -> Duration {
    let mut longest = Duration::ZERO;
    for step in 0.. {
        let started = ThreadTime::now();
        let frame = resources.begin_frame(&views(step));
        longest = longest.max(started.elapsed());
        if done(&frame) {
            break;
        }
        drop(frame);
        std::thread::sleep(Duration::from_millis(1));
    }
    longest
}

fn settle(resources: &Resources, views: &[View]) {
    assert!(resources.wait_until(Duration::from_secs(600), || resources.begin_frame(views).is_settled()));
}

fn placed_mesh(resources: &Resources, index: usize, count: usize) -> (Asset<Mesh>, Placement) {
    let mesh = resources.create_now(format!("mesh {index}"), triangle());
    let placement = resources.place_mesh(&mesh, NO_TEXTURES, on_the_ground(index, count));
    (mesh, placement)
}

fn placed_meshes(count: usize) -> (Resources, Vec<(Asset<Mesh>, Placement)>) {
    let resources = manager(Memory::new(), config());
    let meshes = (0..count).map(|index| placed_mesh(&resources, index, count)).collect();
    settle(&resources, &walk(0));
    (resources, meshes)
}

fn add_a_mesh(count: usize) -> Duration {
    let (resources, mut meshes) = placed_meshes(count);
    meshes.reserve(200);
    median((0..200).map(|index| {
        processor_time(|| {
            meshes.push(placed_mesh(&resources, count + index, count));
            drop(resources.begin_frame(&walk(0)));
        })
    }))
}

fn drop_half(count: usize) -> Duration {
    let (resources, meshes) = placed_meshes(count);
    let walk_on = |step: usize| {
        std::thread::sleep(Duration::from_millis(1));
        processor_time(|| drop(resources.begin_frame(&walk(step))))
    };
    let ordinary = (1..=200).map(walk_on).sum::<Duration>() / 200;
    let left = resources.counters().assets - count / 2;
    let _kept: Vec<_> = meshes.into_iter().step_by(2).collect();
    let is_done = |_: &Frame| resources.counters().assets == left && resources.usage().device().retiring == Bytes::ZERO;
    let longest = longest_frame(&resources, |step| walk(200 + step), is_done);
    let ratio = longest.as_secs_f64() / ordinary.as_secs_f64();
    println!("    of {count}: {ratio:.1} times an ordinary frame that moves the camera, which takes {ordinary:.1?}");
    longest
}

fn write_files(folder: &Path, prefix: &str, count: usize, side: u32) -> Vec<String> {
    let file = png(side);
    let names: Vec<_> = (0..count).map(|index| format!("{prefix}{index}.png")).collect();
    for name in &names {
        std::fs::write(folder.join(name), &file).unwrap();
    }
    names
}

fn load_all(resources: &Resources, names: &[String]) -> Vec<Asset<Texture>> {
    let textures: Vec<_> = names.iter().map(|name| resources.load(&**name)).collect();
    settle(resources, &[]);
    assert!(textures.iter().all(|texture| matches!(resources.state(texture), State::Ready)));
    textures
}

fn files_come_back(count: usize) -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let names = write_files(folder.path(), "", count, 4);
    let resources = manager(Dir::new(folder.path()), config().watch(true));
    let textures = load_all(&resources, &names);
    std::thread::scope(|scope| {
        let saving = scope.spawn(|| {
            for name in &names {
                std::fs::remove_file(folder.path().join(name)).unwrap();
            }
            std::thread::sleep(Duration::from_secs(1));
            write_files(folder.path(), "", count, 2);
        });
        let is_new = |frame: &Frame, texture| frame.texture(texture).info().size.width == 2;
        let is_done = |frame: &Frame| saving.is_finished() && textures.iter().rev().all(|it| is_new(frame, it));
        longest_frame(&resources, |_| walk(0), is_done)
    })
}

/// Each mesh has a node, and a triangle of its own.
fn glb(count: usize) -> Vec<u8> {
    let data: Vec<u8> = bytemuck::cast_slice(&vec![POSITIONS; count]).into();
    let each = |item: &dyn Fn(usize) -> serde_json::Value| (0..count).map(item).collect::<Vec<_>>();
    let accessor = |index: usize| {
        json!({"bufferView": 0, "byteOffset": 36 * index, "componentType": 5126, "count": 3, "type": "VEC3",
            "min": [-1, -1, 0], "max": [1, 1, 0]})
    };
    let document = json!({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": each(&|index| json!(index))}],
        "nodes": each(&|index| json!({"mesh": index})),
        "meshes": each(&|index| json!({"primitives": [{"attributes": {"POSITION": index}}]})),
        "accessors": each(&accessor),
        "bufferViews": [{"buffer": 0, "byteLength": data.len()}],
        "buffers": [{"byteLength": data.len()}],
    });
    let mut text = document.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');
    let word = |value: usize| (value as u32).to_le_bytes();
    let length = word(28 + text.len() + data.len());
    [b"glTF", &word(2)[..], &length, &word(text.len()), b"JSON", &text, &word(data.len()), b"BIN\0", &data].concat()
}

fn reload_a_glb(count: usize) -> Duration {
    let files = Memory::new();
    files.insert("city.glb", glb(count));
    let resources = manager(files, config());
    let city: Asset<Model> = resources.load("city.glb");
    resources.wait(&city, Duration::MAX).unwrap();
    settle(&resources, &[]);
    let read_before = resources.counters().read_bytes;
    let started = Instant::now();
    resources.reload("city.glb");
    settle(&resources, &[]);
    assert!(resources.counters().read_bytes > read_before);
    started.elapsed()
}

fn load_under_mods(count: usize) -> Duration {
    let [base, mods] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let names = write_files(base.path(), "base ", count, 4);
    write_files(mods.path(), "mod ", count, 4);
    let resources = manager(Layers::new().with(Dir::new(base.path())).with(Dir::new(mods.path())), config());
    let started = Instant::now();
    let _textures = load_all(&resources, &names);
    started.elapsed()
}

/// A wall of objects that are all in view, each with a texture of its own. One in fifty sways by a centimetre.
fn sway(count: usize) -> Duration {
    let files = Memory::new();
    let file = png(128);
    for index in 0..count {
        files.insert(&index.to_string(), file.clone());
    }
    let resources = manager(files, config());
    let row = count.isqrt();
    // Each is a few pixels wide, so it takes a bias for them to need their levels.
    let views = view(Vec3::Z * row as f32 / 8.0, 1000.0).map(|it| it.mip_bias(-5.0));
    let transform = |index: usize, offset: f32| {
        let cell = Vec3::new((index % row) as f32, (index / row) as f32, 0.0) - Vec3::new(0.5, 0.5, 0.0) * row as f32;
        let size = Vec3::splat(1.0 / 16.0);
        (Mat4::from_translation(cell / 8.0 + Vec3::X * offset) * Mat4::from_scale(size)).to_cols_array_2d()
    };
    let mesh = resources.create_now("leaf", triangle());
    let textures: Vec<Asset<Texture>> = (0..count).map(|index| resources.stream(index.to_string())).collect();
    let place = |(index, texture)| resources.place_mesh(&mesh, [texture], transform(index, 0.0));
    let placed: Vec<_> = textures.iter().enumerate().map(place).collect();
    settle(&resources, &views);
    let has_detail = |texture: &&Asset<Texture>| resources.demanded_level(*texture).is_some_and(|it| it.get() == 0);
    assert!(10 * textures.iter().filter(has_detail).count() > 9 * count);
    let needed = resources.usage().device().resident;
    resources.set_budget(Budget::device(needed + needed)).unwrap();

    let uploaded_before = resources.counters().uploaded_bytes;
    let cost = median((0..200).map(|step| {
        std::thread::sleep(Duration::from_millis(5));
        let offset = 0.01 * (step as f32).sin();
        processor_time(|| {
            resources.set_transforms((0..count).step_by(50).map(|index| (&placed[index], transform(index, offset))));
            drop(resources.begin_frame(&views));
        })
    }));
    let uploaded = resources.counters().uploaded_bytes - uploaded_before;
    println!("    of {count}: {uploaded} uploaded in 200 frames, with {needed} resident");
    cost
}

fn compare(name: &str, count: usize, case: fn(usize) -> Duration) {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if filter.is_some_and(|filter| !name.contains(&filter)) {
        return;
    }
    println!("{name}");
    let [small, large] = [count, 10 * count].map(|count| median((0..ROUNDS).map(|_| case(count))));
    let ratio = large.as_secs_f64() / small.as_secs_f64();
    println!("    {small:.1?} with {count} and {large:.1?} with {}: {ratio:.1} times as much", 10 * count);
}

fn main() {
    compare("A frame that adds one mesh among placed ones", 10_000, add_a_mesh);
    compare("The longest frame when half of the placed meshes go", 10_000, drop_half);
    compare("The longest frame when watched files vanish and come back", 2_000, files_come_back);
    compare("Reloading an unchanged GLB of many meshes", 10_000, reload_a_glb);
    compare("Loading files from under a mods folder of as many", 1_000, load_under_mods);
    compare("A frame in which 2% of the objects in view sway", 1_200, sway);
}
