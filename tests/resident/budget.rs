use resident::{Budget, Bytes, Config, Domain, ErrorKind, Model, Resources, Texture, View};

use crate::streaming::Squares;
use crate::support::encode::{BC1, BC7, Ktx2, RGBA8};
use crate::support::gltf::Gltf;
use crate::support::{Files, Gpu, PATIENCE, Rig, config, each_rig, facing};

#[test]
fn the_ledger_agrees_with_the_allocators_report() {
    each_rig(config(32), |rig| {
        let fallbacks = rig.resources.usage().device().total().get();
        let shapes = [(RGBA8, 1024, 1024), (RGBA8, 333, 77), (BC1, 2048, 512), (BC7, 1000, 1000), (BC7, 4, 4)];
        let name = |(format, width, _)| format!("{format}-{width}.ktx2");
        for shape in shapes {
            rig.files.put(&name(shape), Ktx2::noise(shape.0, shape.1, shape.2));
        }
        let model = rig.load::<Model>("all.glb", Gltf::squares(shapes.map(|shape| (name(shape), [0.0; 3]))));
        let compare = |tolerance: f64| {
            drop(rig.settle(&[]));
            rig.gpu.wait();
            let usage = rig.resources.usage();
            let allocated = rig.gpu.allocated_on_device();
            let charged = usage.device().total().get();
            assert!(
                allocated <= charged && charged as f64 <= allocated as f64 * tolerance,
                "{allocated} for {charged}"
            );
            // The allocator adds to a buffer the gap that aligns it.
            let staging = rig.gpu.allocated(|name| name == "resident staging");
            assert!(staging.checked_sub(usage.domain(Domain::Staging).total().get()).is_some_and(|gaps| gaps < 16384));
            charged
        };
        assert!(compare(1.03) > 7 << 20);
        drop(model);
        assert!(compare(f64::INFINITY) <= fallbacks + 8192, "more than the fallbacks is left");
    });
}

#[test]
fn the_allocator_never_holds_more_than_the_budget() {
    each_rig(config(9), |rig| {
        let squares = Squares::at(rig, &[0.0, 4.0, 8.0, 12.0, 16.0, 20.0].map(|x| [x, 0.0, 0.0]));
        let mut most = 0;
        for (index, x) in [0, 3, 1, 5, 4, 2, 0].map(|index| (index, 4.0 * index as f32)) {
            let view = View::perspective([x, 0.0, 1.5], [x, 0.0, 0.0], [0.0, 1.0, 0.0], 1.2, [1024; 2]);
            let frame = rig.until(&[view], |frame| {
                most = most.max(rig.gpu.allocated_on_device());
                frame.is_settled()
            });
            assert_eq!(squares.levels(&frame)[index], 0);
        }
        let peak = rig.resources.usage().device().peak.get();
        assert!(5 << 20 < most && most <= peak && peak <= 9 << 20, "{most} allocated, {peak} charged");
    });
}

#[test]
fn a_lowered_budget_is_reached_and_a_raised_one_brings_the_detail_back() {
    each_rig(config(16), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        drop(rig.settle(&[]));
        let tails = (rig.resources.usage().device().total().get() >> 10) + 40;
        for (kib, level) in [(16384, 0), (2048, 1), (tails, 4), (8192, 0)] {
            rig.resources.set_budget(Budget::device(Bytes::kib(kib))).unwrap();
            assert_eq!(squares.levels(&rig.settle(&[facing(900.0)])), [level]);
            rig.gpu.wait();
            assert!(rig.gpu.allocated_on_device() <= kib << 10);
        }
        let error = rig.resources.set_budget(Budget::device(Bytes::kib(20))).unwrap_err();
        rig.resources.set_budget(Budget::device(error.sufficient_limit().unwrap())).unwrap();
    });
}

#[test]
fn a_budget_too_small_for_the_tails_is_refused_with_one_that_will_do() {
    each_rig(config(1), |rig| {
        let fallbacks = rig.resources.usage().device().total();
        rig.resources.set_budget(Budget::device(fallbacks + Bytes::kib(75))).unwrap();
        let names: Vec<_> = (0..20).map(|index| format!("{index}.ktx2")).collect();
        for name in names.iter() {
            rig.files.put(name, Ktx2::numbered(128, 0));
        }
        let model = rig.stream::<Model>("many.glb", Gltf::squares(names.iter().map(|name| (name, [0.0; 3]))));
        let error = rig.resources.wait(&model, PATIENCE).unwrap_err();
        let enough = error.sufficient_limit().unwrap();
        assert!(error.kind() == ErrorKind::OverBudget && error.to_string().contains(&enough.to_string()), "{error}");
        rig.resources.set_budget(Budget::device(enough)).unwrap();
        rig.resources.wait(&model, PATIENCE).unwrap();
        assert!(rig.resources.usage().device().total() + Bytes::kib(8) > enough, "the advice is more than is needed");
    });
}

#[test]
fn a_whole_texture_takes_its_room_from_streamed_detail_or_is_refused_with_the_numbers() {
    each_rig(config(8), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        assert_eq!(squares.levels(&rig.settle(&[facing(900.0)])), [0]);
        let _whole = rig.load::<Texture>("whole.ktx2", Ktx2::numbered(1024, 0));
        assert_eq!(squares.levels(&rig.settle(&[facing(900.0)])), [1]);
        let error = rig.try_load::<Texture>("more.ktx2", Ktx2::numbered(1024, 0)).unwrap_err().to_string();
        // The last digits depend on the driver.
        let says = |[needed, free]: [f32; 2]| {
            format!("more.ktx2: needs {needed} MiB of texture memory; {free} MiB of 8.0 MiB can be freed. Stream it")
        };
        assert!([[5.3, 2.6], [5.3, 2.5], [5.4, 2.6]].into_iter().any(|it| error.starts_with(&says(it))), "{error}");
    });
}

#[test]
fn a_file_that_cannot_be_decoded_within_the_host_limits_fails() {
    each_rig(Config::new(Budget::device(Bytes::mib(64)).with(Domain::Decoded, Bytes::mib(1))), |rig| {
        let error = rig.try_load::<Texture>("large.png", crate::support::encode::png(1024, [0; 4])).unwrap_err();
        assert!(error.to_string().contains("needs 5.3 MiB of decoded memory"), "{error}");
        assert!(rig.resources.usage().domain(Domain::Decoded).peak <= Bytes::mib(1));
    });
}

#[test]
fn a_budget_too_small_for_the_fallbacks_is_refused() {
    let gpu = Gpu::new();
    let open = |bytes| Resources::new(&gpu.device, &gpu.queue, Files::default(), Config::new(Budget::device(bytes)));
    open(open(Bytes::new(100)).unwrap_err().sufficient_limit().unwrap()).unwrap();
}

#[test]
fn an_upload_that_waits_goes_on_in_bands_when_staging_is_lowered() {
    let rig = Rig::new(&Gpu::noop(), config(256).workers(0));
    let file = Ktx2::numbered(2048, 1).bytes();
    let textures =
        ["a", "b", "c", "d"].map(|name| (rig.files.put(name, file.clone()), rig.resources.load::<Texture>(name)).1);
    drop(rig.until(&[], |_| rig.resources.usage().domain(Domain::Staging).total() >= Bytes::mib(16)));
    drop(rig.resources.set_budget(Budget::device(Bytes::mib(256)).with(Domain::Staging, Bytes::mib(2))).unwrap());
    for texture in textures.iter() {
        drop(rig.ready(texture));
    }
}
