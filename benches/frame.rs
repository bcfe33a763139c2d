//! What the render thread pays in a frame that uploads nothing, each time beside its baseline. It needs no adapter.

use std::hint::black_box;
use std::time::Duration;

use cpu_time::ThreadTime;
use criterion::{Criterion, criterion_group, criterion_main};
use glam::{Mat4, Vec3, Vec3A, Vec4};
use resident::{Asset, Budget, Bytes, Config, Memory, Mesh, MeshData, Placement, Resources, Texture, View};

/// The objects are 2 m wide, in a square of 316 rows that are 4 m apart.
const OBJECTS: usize = 100_000;
const ROW: usize = 316;
/// With this far plane, a tenth of them are in view.
const FAR: f32 = 406.0;

fn manager(side: u32, count: usize) -> (Resources, Vec<Asset<Texture>>) {
    let (device, queue) = wgpu::Device::noop(&Default::default());
    let files = Memory::new();
    let mut png = Vec::new();
    image::RgbaImage::new(side, side).write_to(&mut std::io::Cursor::new(&mut png), image::ImageFormat::Png).unwrap();
    for index in 0..count {
        files.insert(&index.to_string(), png.clone());
    }
    let resources = Resources::new(&device, &queue, files, Config::new(Budget::device(Bytes::gib(1)))).unwrap();
    let textures: Vec<Asset<Texture>> = (0..count).map(|index| resources.stream(index.to_string())).collect();
    for texture in textures.iter() {
        resources.wait(texture, Duration::MAX).unwrap();
    }
    (resources, textures)
}

/// The view matrix and the projection of a camera that walks to and fro at 0.1 m a frame.
fn camera(step: usize) -> [Mat4; 2] {
    let eye = Vec3::new((step % 2000).abs_diff(1000) as f32 / 10.0, 3.0, 2.0);
    let focal = 1.0 / 0.5f32.tan();
    let near = 0.1;
    let depth = FAR / (near - FAR);
    let columns = [Vec4::X * focal * 9.0 / 16.0, Vec4::Y * focal, Vec4::Z * depth - Vec4::W, Vec4::Z * depth * near];
    [Mat4::from_translation(-eye), Mat4::from_cols_array_2d(&columns.map(Into::into))]
}

fn view(step: usize) -> [View; 1] {
    let [view, projection] = camera(step).map(|matrix| matrix.to_cols_array_2d());
    [View::from_matrices(view, projection, [1920, 1080])]
}

fn center(index: usize) -> Vec3 {
    (Vec3::new((index % ROW) as f32, 0.0, (index / ROW) as f32) - Vec3::new(0.5, 0.0, 0.5) * ROW as f32) * 4.0
}

/// A pyramid for each object, with one of the textures over each side.
fn place(resources: &Resources, textures: &[Asset<Texture>], count: usize) -> (Asset<Mesh>, Vec<Placement>) {
    let positions = [[-1.0, -1.0, -1.0], [1.0, -1.0, -1.0], [1.0, -1.0, 1.0], [-1.0, -1.0, 1.0], [0.0, 1.0, 0.0]];
    let uvs = [[0.0, 1.0], [1.0, 1.0], [0.0, 1.0], [1.0, 1.0], [0.5, 0.0]];
    let data =
        MeshData::new(positions, [0, 4, 1, 1, 4, 2, 2, 4, 3, 3, 4, 0]).with(resident::Attribute::TexCoord(0), uvs);
    let mesh = resources.create_now("pyramid", data);
    let place = |index| {
        let transform = Mat4::from_translation(center(index)).to_cols_array_2d();
        resources.place_mesh(&mesh, [&textures[index % textures.len()]], transform)
    };
    let placed = (0..count).map(place).collect();
    while !resources.begin_frame(&view(0)).is_settled() {}
    (mesh, placed)
}

fn still(criterion: &mut Criterion) {
    for count in [100, OBJECTS] {
        let (resources, textures) = manager(4, count);
        let _placed = place(&resources, &textures, count);
        let views = view(0);
        criterion.bench_function(&format!("still camera/{count} assets"), |b| b.iter(|| resources.begin_frame(&views)));
    }
}

fn moving(criterion: &mut Criterion) {
    let boxes: Vec<(Vec3A, Vec3A)> = (0..OBJECTS).map(|index| (center(index).into(), Vec3A::ONE)).collect();
    let cull = |step| {
        let [view, projection] = camera(step);
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| (projection * view).row(row));
        let planes = [w + x, w - x, w + y, w - y, z, w - z].map(|plane| (Vec3A::from_vec4(plane), plane.w));
        let is_in_view = |&&(center, half): &&(Vec3A, Vec3A)| {
            planes.iter().all(|&(normal, offset)| normal.dot(center) + normal.abs().dot(half) + offset >= 0.0)
        };
        black_box(&boxes).iter().filter(is_in_view).count()
    };
    assert_eq!(cull(0) / 1000, OBJECTS / 10_000);
    let (resources, textures) = manager(512, 256);
    let (_mesh, placed) = place(&resources, &textures, OBJECTS);
    let mut steps = 0..;
    let mut step = || steps.next().unwrap();
    criterion.bench_function("moving camera/baseline: frustum loop", |b| b.iter(|| cull(step())));
    paced("moving camera/begin_frame", || drop(resources.begin_frame(&view(step()))));
    paced("moving camera/with 1,000 moving placements", || {
        let step = step();
        let moved = placed.iter().enumerate().step_by(OBJECTS / 1000);
        let at = |index| Mat4::from_translation(center(index) + Vec3::Y * (step % 2) as f32).to_cols_array_2d();
        resources.set_transforms(moved.map(|(index, placement)| (placement, at(index))));
        drop(resources.begin_frame(&view(step)));
    });
}

/// Prints the mean processor time of frames that come 120 times a second. Without the pauses, hardly any would hear from a survey.
fn paced(name: &str, mut frame: impl FnMut()) {
    let time = |_| {
        std::thread::sleep(Duration::from_secs(1) / 120);
        let started = ThreadTime::now();
        frame();
        started.elapsed()
    };
    let times: Vec<_> = (0..900).map(time).skip(300).collect();
    println!("{name}\n{:24}time:   {:.1?}", "", times.iter().sum::<Duration>() / times.len() as u32);
}

/// Each takes the views of 1,024 textures, in a shuffled order.
fn lookups(criterion: &mut Criterion) {
    let (resources, textures) = manager(4, 1024);
    let frame = resources.begin_frame(&[]);
    let mut views = slotmap::SlotMap::new();
    let mut pairs: Vec<_> =
        textures.iter().map(|it| (it.handle(), views.insert(frame.texture(it).view().clone()))).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut pairs);
    let (handles, keys): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    criterion.bench_function("1,024 lookups/baseline: slotmap", |b| {
        b.iter(|| keys.iter().for_each(|&key| _ = black_box(&views[key])));
    });
    criterion.bench_function("1,024 lookups/Frame::texture", |b| {
        b.iter(|| handles.iter().for_each(|&handle| _ = black_box(frame.texture(handle).view())));
    });
}

criterion_group!(benches, still, moving, lookups);
criterion_main!(benches);
