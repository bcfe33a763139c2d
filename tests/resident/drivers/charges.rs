//! The ledger against the allocator, whatever the driver pads.

use resident::{Budget, Bytes, Config, Padding, Texture};
use resident_test_layer::MEASURED;
use wgpu::TextureFormat::*;

use super::Layer;
use crate::support::encode::{BC1, Ktx2, RGBA8};
use crate::support::{Gpu, Rig, Workshop, config};

/// With what each took on an H100.
fn measured_shapes() -> impl Iterator<Item = (wgpu::TextureDescriptor<'static>, u64)> {
    MEASURED.into_iter().flat_map(|([width, height], sizes)| {
        let size = wgpu::Extent3d { width, height, depth_or_array_layers: 1 };
        let mip_level_count = width.max(height).ilog2() + 1;
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        let formats = [Rgba8UnormSrgb, Bc1RgbaUnormSrgb, Bc7RgbaUnormSrgb, Rgba16Float, R8Unorm];
        formats
            .map(|format| wgpu::TextureDescriptor { size, mip_level_count, format, ..Gpu::descriptor(1, usage) })
            .into_iter()
            .zip(sizes)
    })
}

/// Returns what each took.
fn check_each_shape(gpu: &Gpu) -> Vec<u64> {
    let rig = Rig::new(gpu, config(8));
    drop(rig.settle(&[]));
    let check = |(descriptor, _): (wgpu::TextureDescriptor, _)| {
        let _texture = gpu.device.create_texture(&descriptor);
        let taken = gpu.allocated(|name| name == "host texture");
        let charge = rig.resources.texture_bytes(&descriptor).get();
        assert!(
            taken <= charge && (taken <= 64 << 10 || charge * 100 <= taken * 115),
            "{charge} for {taken}: {descriptor:?}"
        );
        taken
    };
    measured_shapes().map(check).collect()
}

#[test]
fn each_shape_is_charged_what_it_takes_on_lavapipe_and_swiftshader() {
    let bc = wgpu::Features::TEXTURE_COMPRESSION_BC;
    for gpu in [Gpu::open(wgpu::Backends::VULKAN, bc, |limits| limits), Gpu::swiftshader_with(bc)] {
        check_each_shape(&gpu);
    }
}

#[test]
fn so_it_is_with_a_layer_that_takes_what_an_h100_does() {
    let Some(_layer) = Layer::for_this_test(&[("padding", "nvidia")]) else { return };
    for (taken, (descriptor, on_the_card)) in check_each_shape(&Gpu::new()).into_iter().zip(measured_shapes()) {
        assert!(taken.abs_diff(on_the_card) <= 1024, "{taken} against {on_the_card}: {descriptor:?}");
    }
}

#[test]
fn the_formula_for_nvidia_covers_what_an_h100_takes_and_little_more() {
    let rig = Rig::new(&Gpu::noop(), config(8).padding(Padding::Nvidia));
    for (descriptor, taken) in measured_shapes() {
        let charge = rig.resources.texture_bytes(&descriptor).get();
        assert!((taken..=taken + (taken / 16).max(5 << 10)).contains(&charge), "{charge} for {taken}: {descriptor:?}");
    }
}

#[test]
fn a_descriptor_that_no_device_takes_gets_a_figure_all_the_same() {
    let rig = Rig::new(&Gpu::new(), config(8));
    let usual = Gpu::descriptor(64, wgpu::TextureUsages::empty());
    let sized = |width, depth_or_array_layers| wgpu::Extent3d { width, height: 64, depth_or_array_layers };
    for descriptor in [
        usual.clone(),
        wgpu::TextureDescriptor { size: sized(0, 1), ..usual.clone() },
        wgpu::TextureDescriptor { size: sized(64, 0), ..usual.clone() },
        wgpu::TextureDescriptor { size: sized(1 << 20, 1), ..usual.clone() },
        wgpu::TextureDescriptor { mip_level_count: 20, ..usual.clone() },
        wgpu::TextureDescriptor { sample_count: 3, ..usual.clone() },
        wgpu::TextureDescriptor { format: Etc2Rgb8Unorm, ..usual.clone() },
        wgpu::TextureDescriptor { format: Depth24PlusStencil8, dimension: wgpu::TextureDimension::D3, ..usual.clone() },
    ] {
        assert!(rig.resources.texture_bytes(&descriptor) > Bytes::ZERO, "{descriptor:?}");
    }
}

#[test]
fn render_targets_are_charged_what_they_take() {
    let gpu = Gpu::open(wgpu::Backends::VULKAN, wgpu::Features::empty(), |limits| limits);
    let rig = Rig::new(&gpu, config(8));
    for format in [Rgba16Float, Depth24Plus, Depth24PlusStencil8, Depth32Float] {
        for sample_count in [1, 4] {
            let descriptor = wgpu::TextureDescriptor {
                format,
                sample_count,
                ..Gpu::descriptor(520, wgpu::TextureUsages::RENDER_ATTACHMENT)
            };
            let _texture = gpu.device.create_texture(&descriptor);
            let taken = gpu.allocated(|name| name == "host texture");
            let charge = rig.resources.texture_bytes(&descriptor).get();
            assert!((taken..taken + 8192).contains(&charge), "{charge} for {taken}: {descriptor:?}");
        }
    }
}

/// Demands all levels of more odd textures than fit, and asks the allocator.
fn fill_the_budget() {
    let rig = Rig::new(&Gpu::new(), Config::new(Budget::device(Bytes::mib(16))));
    let textures: Vec<_> = (0..40)
        .map(|index| rig.stream::<Texture>(&format!("{index}.ktx2"), Ktx2::noise(RGBA8, 260, 260 + 4 * index)))
        .collect();
    let mut most = 0;
    drop(rig.until(&[], |frame| {
        for texture in &textures {
            rig.resources.demand(texture, resident::Demand::level(resident::MipLevel::FINEST));
        }
        most = most.max(rig.gpu.allocated_on_device());
        frame.is_settled() && frame.texture(&textures[0]).version() > 1 << 32 && most > 8 << 20
    }));
    assert!((14 << 20..=16 << 20).contains(&most), "{most}");
}

#[test]
fn a_full_budget_holds_with_nvidias_padding() {
    if let Some(_layer) = Layer::for_this_test(&[("padding", "nvidia")]) {
        fill_the_budget();
    }
}

#[test]
fn where_all_is_placed_on_64_kib_the_budget_holds_and_a_tail_fills_its_room() {
    let Some(_layer) = Layer::for_this_test(&[("padding", "dx12")]) else { return };
    fill_the_budget();
    let rig = Rig::new(&Gpu::new(), config(8));
    let before = rig.resources.usage().device().total();
    let texture = rig.stream::<Texture>("a.ktx2", Ktx2::noise(BC1, 1024, 1024));
    assert_eq!(rig.ready(&texture).texture(&texture).texture().width(), 256);
    assert!(rig.resources.usage().device().total() - before <= Bytes::kib(68));
}

#[test]
fn a_replay_and_a_flight_agree_on_what_another_driver_takes() {
    let workshop = Workshop::new();
    workshop.run("demo --size 8MiB --write world").exits(0);
    let flight = "fly world/world.gltf --path world/tour.json --frames 2 --warm --no-draw --resolution 64x64 --json";
    let here = workshop.run(&format!("{flight} --trace a.trace")).exits(0).json();
    let there = Layer::new(&[("padding", "dx12")]).resident(&workshop.path(""), flight).exits(0).json();
    let planned = workshop.run("replay a.trace --policy age-cost --padding dx12 --json").exits(0).json();
    let [here, there, planned] = [&here["peak_device_bytes"], &there["peak_device_bytes"], &planned["peak_bytes"]]
        .map(|it| it.as_f64().unwrap());
    assert!(
        there > 1.5 * here && (planned / there - 1.0).abs() < 0.25,
        "{here} here, {there} there, {planned} planned"
    );
    workshop.run("replay a.trace --padding amd").exits(2).complains("there are plain, nvidia and dx12");

    workshop
        .put("regions.json", r#"{"regions": [{"name": "all", "global": true, "assets": ["../world/world.gltf"]}]}"#);
    let least = |flag: &str| {
        let report = workshop.run(&format!("occupancy assets/regions.json --root . --json {flag}")).exits(0).json();
        report["global"]["device_bytes"].as_f64().unwrap()
    };
    assert!(least("--padding dx12") > 1.5 * least(""));
}

#[test]
#[ignore = "it takes minutes, and needs RESIDENT_LARGE: scripts/test --all"]
fn takes_long_the_demo_and_bistro_keep_their_budgets() {
    let workshop = Workshop::new();
    workshop.run("demo --write world").exits(0);
    let bistro = crate::corpus::bistro();
    workshop.run(&format!("cook {} --out bistro.pack --cache cache", bistro.display())).exits(0);
    let street = format!("bistro.pack --path {}", bistro.join("street.json").display());
    for padding in ["nvidia", "dx12"] {
        for flight in ["world/world.gltf --path world/tour.json", &street] {
            let layer = Layer::new(&[("padding", padding)]);
            let report = layer
                .resident(&workshop.path(""), &format!("fly {flight} --budget 64MiB --no-draw --json"))
                .exits(0)
                .json();
            let [charged, held] = ["peak_device_bytes", "peak_driver_bytes"]
                .map(|key| report[key].as_f64().unwrap() / f64::from(1 << 20));
            println!(
                "{padding} {flight}: {charged:.1} MiB charged, {held:.1} held, coverage {}",
                report["coverage"]["mean"]
            );
            assert!(charged <= 64.0 && held <= 1.15 * (64.0 + 32.0) && report["coverage"]["mean"].as_f64() > Some(0.9));
        }
    }
}
