//! What the render thread pays in a frame that uploads nothing, each time beside the least that it could be.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use resident::{Asset, Budget, Bytes, Config, Dir, Model, Resources, View};

fn frame(criterion: &mut Criterion) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let assets = Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"));
    let resources = Resources::new(&device, &queue, assets, Config::new(Budget::device(Bytes::mib(64)))).unwrap();
    let crates: Asset<Model> = resources.load("crates.gltf");
    resources.wait(&crates, Duration::MAX).unwrap();
    let at = |index: u32| glam::vec3((index % 32) as f32 - 16.0, 0.0, (index / 32) as f32 - 16.0) * 25.0;
    let transforms = (0..1024).map(|index| glam::Mat4::from_translation(at(index)).to_cols_array_2d());
    let placed: Vec<_> = transforms.map(|transform| resources.place(&crates, transform)).collect();
    let view = |x: f32| View::perspective([x, 2.0, 9.0], [x, 1.0, 0.0], [0.0, 1.0, 0.0], 1.0, [1920, 1080]);

    let mut group = criterion.benchmark_group("begin_frame with 7,168 instances");
    group.bench_function("baseline: Device::poll", |b| b.iter(|| device.poll(wgpu::PollType::Poll)));
    group.bench_function("still camera", |b| b.iter(|| resources.begin_frame(&[view(0.0)])));
    let mut xs = (0..1000).map(|step| step as f32 * 1e-5).cycle();
    group.bench_function("moving camera", |b| b.iter(|| resources.begin_frame(&[view(xs.next().unwrap())])));
    let mut lifts = (0..1000).map(|step| step as f32 * 1e-5).cycle();
    group.bench_function("1,024 moving placements", |b| {
        b.iter(|| {
            let lift = glam::Vec3::Y * lifts.next().unwrap();
            for (index, placement) in (0..).zip(&placed) {
                placement.set_transform(glam::Mat4::from_translation(at(index) + lift).to_cols_array_2d());
            }
            resources.begin_frame(&[view(0.0)])
        });
    });
    group.finish();

    let frame = resources.begin_frame(&[]);
    let handle = frame.get(&crates).unwrap().materials()[0].base_color.texture;
    let views = std::collections::HashMap::from([(handle, frame.texture(handle).view().clone())]);
    let mut group = criterion.benchmark_group("texture lookup");
    group.bench_function("baseline: HashMap", |b| b.iter(|| &views[&black_box(handle)]));
    group.bench_function("Frame::texture", |b| b.iter(|| frame.texture(black_box(handle)).view()));
    group.finish();
}

criterion_group!(benches, frame);
criterion_main!(benches);
