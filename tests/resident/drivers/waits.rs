//! What the render thread does not wait for. Nothing here is timed: the other thread is held until the frames are over.

use std::sync::atomic::{AtomicBool, Ordering};

use resident::{Asset, Budget, Bytes, Domain, Model, Texture};

use super::Layer;
use crate::fences::Gate;
use crate::support::encode::{BC7, Ktx2};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, config};

/// Loads 32 MiB of textures, and meshes for several arenas, and unloads them, with frames alone.
fn load_and_unload(rig: &Rig) {
    let file = Ktx2::noise(BC7, 2048, 2048).bytes();
    let empty = rig.resources.usage().device().total();
    let textures: Vec<Asset<Texture>> = (0..6)
        .map(|index| format!("{index}.ktx2"))
        .map(|name| (rig.files.put(&name, file.clone()), rig.resources.load(name.as_str())).1)
        .collect();
    let positions = (0..120_000).map(|at| [at as f32, (at % 3) as f32, (at % 2) as f32]);
    let mesh = resident::MeshData::new(positions, Vec::from_iter(0..120_000));
    let meshes: Vec<_> =
        (0..3).map(|index| rig.resources.create(format!("mesh {index}").as_str(), mesh.clone())).collect();
    let model = rig.stream::<Model>("a.glb", Gltf::squares([("0.ktx2", [0.0; 3])]));
    drop(rig.until(&[], resident::Frame::is_settled));
    assert_eq!(rig.resources.failures(), []);
    assert!(rig.resources.usage().domain(Domain::Geometry).total() > Bytes::mib(8));
    drop((textures, meshes, model));
    drop(rig.until(&[], |_| rig.resources.usage().device().total() <= empty + Bytes::kib(64)));
}

#[test]
fn memory_is_neither_allocated_nor_freed_on_the_render_thread() {
    let Some(layer) = Layer::for_this_test(&[("delay", "4")]) else { return };
    let rig = Rig::new(&Gpu::with_hints(Budget::device(Bytes::mib(64)).memory_hints()), config(128));
    drop(rig.settle(&[]));
    layer.take_calls();
    load_and_unload(&rig);
    drop(rig.until(&[], |_| rig.resources.usage().domain(Domain::Staging).total() == Bytes::ZERO));
    let calls = layer.take_calls();
    for kind in ["allocate", "free"] {
        assert!(calls.iter().filter(|[call, _]| call == kind).count() >= 6, "{calls:?}");
    }
    // The test's own thread is named after it.
    assert!(calls.iter().all(|[_, thread]| thread.starts_with("resident-")), "{calls:?}");
}

#[test]
fn after_a_preallocation_the_driver_is_not_called_at_all() {
    let Some(layer) = Layer::for_this_test(&[]) else { return };
    let blocks = wgpu::MemoryHints::Manual { suballocated_device_memory_block_size: 16 << 20..16 << 20 };
    let rig = Rig::new(&Gpu::with_hints(blocks), config(128));
    rig.resources.set_budget(rig.resources.budget().with(Domain::Staging, Bytes::mib(4))).unwrap();
    drop(rig.settle(&[]));
    let preallocation = rig.resources.preallocate(Bytes::mib(128)).unwrap();
    assert!(rig.resources.driver_memory().slack.unwrap() > Bytes::mib(128));
    layer.take_calls();
    load_and_unload(&rig);
    assert_eq!(layer.take_calls(), Vec::<[String; 2]>::new());
    drop(preallocation);
    assert!(rig.resources.driver_memory().held.unwrap() < Bytes::mib(48));
    assert!(rig.resources.preallocate(Bytes::MAX).unwrap_err().to_string().contains("the driver has 8.0 GiB"));
}

/// A submission that is held has the lock of wgpu's that a `present` has.
#[test]
fn a_frame_with_nothing_outstanding_does_not_wait_for_a_present() {
    let Some(layer) = Layer::for_this_test(&[]) else { return };
    let rig = Rig::new(&Gpu::new(), config(8));
    let _texture = rig.load::<Texture>("a.ktx2", Ktx2::numbered(256, 0));
    drop(rig.settle(&[]));
    rig.gpu.wait();
    rig.steps(2);
    layer.set("hold", "");
    let are_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let presenter = std::thread::Builder::new().name("presenter".into());
        presenter.spawn_scoped(scope, || rig.gpu.queue.submit([])).unwrap();
        while !layer.path("held").exists() {
            std::thread::yield_now();
        }
        let keeper = scope.spawn(|| {
            let started = std::time::Instant::now();
            while !are_over.load(Ordering::SeqCst) && started.elapsed() < PATIENCE {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            std::fs::remove_file(layer.path("held")).unwrap();
            started.elapsed() < PATIENCE
        });
        rig.steps(100);
        are_over.store(true, Ordering::SeqCst);
        assert!(keeper.join().unwrap(), "the frames waited");
    });
}

/// lavapipe would make every submission wait for the one that is held back.
#[test]
fn frames_go_on_while_another_thread_waits_for_the_gpu_and_a_texture_waits_to_be_destroyed() {
    let rig = Rig::new(&Gpu::swiftshader(), config(8));
    let old = rig.load::<Texture>("old.ktx2", Ktx2::numbered(512, 0));
    drop((rig.settle(&[]), old));
    // This one sets the fence, which has completed before the GPU is held back.
    rig.steps(1);
    rig.gpu.wait();
    let gate = Gate::before_next_submission(&rig.gpu);
    rig.gpu.queue.submit([]);
    let has_waited = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| (rig.gpu.wait(), has_waited.store(true, Ordering::SeqCst)));
        std::thread::sleep(std::time::Duration::from_millis(200));
        let new = rig.stream::<Texture>("new.ktx2", Ktx2::numbered(512, 1));
        for _ in 0..100 {
            rig.steps(1);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert!(!has_waited.load(Ordering::SeqCst), "the frames waited");
        assert!(rig.resources.usage().device().retiring > Bytes::mib(1), "nothing was held up");
        drop(gate);
        drop(rig.ready(&new));
    });
    drop(rig.until(&[], |_| rig.resources.usage().device().retiring == Bytes::ZERO));
}
