//! A budget that follows the machine.

use resident::{Budget, Bytes, Config, Demand, Event, MipLevel, Texture};

use super::Layer;
use crate::support::encode::Ktx2;
use crate::support::{Clock, Gpu, PATIENCE, Rig, Workshop};

#[test]
fn it_follows_other_programs_and_the_host() {
    let Some(layer) = Layer::for_this_test(&[("budget", &(200 << 20).to_string())]) else { return };
    let clock = Clock::default();
    let gpu = Gpu::with_hints(Budget::device(Bytes::mib(64)).memory_hints());
    let rig = Rig::new(&gpu, clock.drive(Config::new(Budget::auto())));
    let file = Ktx2::numbered(1024, 0).bytes();
    let textures: Vec<_> = (0..40).map(|index| rig.stream::<Texture>(&format!("{index}.ktx2"), file.clone())).collect();
    // Returns the limit, and what the driver says is used, in MiB.
    let run = || {
        for _ in 0..150 {
            for texture in &textures {
                rig.resources.demand(texture, Demand::level(MipLevel::FINEST));
            }
            clock.advance(100);
            drop(rig.resources.begin_frame(&[]));
            gpu.wait();
        }
        let figures = [rig.resources.usage().device().limit, rig.resources.driver_memory().used.unwrap()];
        println!("{figures:?}");
        assert!(rig.resources.usage().is_within_limits() && rig.resources.failures().is_empty());
        figures.map(|bytes| bytes.get() >> 20)
    };
    let [limit, used] = run();
    assert!((135..=160).contains(&limit) && (130..=170).contains(&used));

    layer.set("budget", 80 << 20);
    let [limit, used] = run();
    assert!((35..=64).contains(&limit) && used <= 80);
    assert!(
        rig.resources
            .take_events()
            .iter()
            .any(|event| matches!(event, Event::DeviceLimit(it) if it.get() >> 20 == limit))
    );

    layer.set("budget", 200 << 20);
    let _hosts = gpu.buffer(64 << 20, wgpu::BufferUsages::VERTEX);
    let [limit, used] = run();
    assert!((65..=96).contains(&limit) && used <= 175);

    // It keeps a little, though the machine has no room for that.
    layer.set("budget", 1 << 20);
    assert!(run()[0] == 16 && rig.resources.budget().is_auto());

    rig.resources.set_budget(rig.resources.budget().with_device(Bytes::mib(20))).unwrap();
    assert_eq!(run()[0], 20);
}

#[test]
fn without_a_figure_from_the_driver_it_is_a_guess() {
    let limit = |gpu: &Gpu| Rig::new(gpu, Config::new(Budget::auto())).resources.budget().device_limit();
    assert_eq!(limit(&Gpu::noop()), Bytes::mib(256));
    let workshop = Workshop::new();
    workshop.run("demo --size 1MiB --write world").exits(0);
    let flight = "fly world/world.gltf --frames 1 --no-draw --budget Auto --json";
    let report = Layer::new(&[]).resident(&workshop.path(""), flight).exits(0).json();
    assert_eq!(report["budget_bytes"], 1 << 30);
    assert!(report["peak_driver_bytes"].as_u64() > report["peak_device_bytes"].as_u64());
}

#[test]
fn preallocated_blocks_are_not_taken_for_the_hosts_and_a_sleeping_host_hears_of_more_room() {
    let Some(layer) = Layer::for_this_test(&[("budget", &(100 << 20).to_string())]) else { return };
    let (wake, woken) = std::sync::mpsc::channel();
    let config = Config::new(Budget::auto()).wake(move || wake.send(()).unwrap_or_default());
    let rig = Rig::new(&Gpu::with_hints(Budget::device(Bytes::mib(64)).memory_hints()), config);
    let _blocks = rig.resources.preallocate(Bytes::mib(80)).unwrap();
    rig.resources.set_budget(Budget::auto()).unwrap();
    assert!(rig.resources.budget().device_limit() > Bytes::mib(45), "{:?}", rig.resources.budget());

    let large = rig.try_load::<Texture>("large.ktx2", Ktx2::numbered(4096, 0));
    assert_eq!(large.unwrap_err().kind(), resident::ErrorKind::OverBudget);
    let large = rig.resources.load::<Texture>("large.ktx2");
    drop(rig.settle(&[]));
    woken.try_iter().count();
    layer.set("budget", 400 << 20);
    loop {
        woken.recv_timeout(PATIENCE).expect("the host is woken");
        if !rig.resources.begin_frame(&[]).texture(&large).presence().is_fallback() {
            break;
        }
    }
}
