//! Sharing, priorities, deadlines, caps, futures and reservations.

use std::time::Duration;

use resident::{
    Asset, Budget, Bytes, Config, Domain, ErrorKind, Event, Priority, Request, State, Texture, TextureData,
};

use crate::support::encode::Ktx2;
use crate::support::{Clock, Gpu, PATIENCE, Rig, Script, config, each_rig};

fn text(rig: &Rig, name: &str, priority: Priority) -> Asset<String> {
    rig.files.put(name, name);
    rig.resources.request(Request::new(name).priority(priority))
}

#[test]
fn a_thousand_callers_on_eight_threads_cause_one_read() {
    each_rig(config(8), |rig| {
        rig.files.put("a.txt", "shared");
        let ask = || {
            let assets: Vec<Asset<String>> = (0..125).map(|_| rig.resources.load("a.txt")).collect();
            rig.resources.wait(&assets[0], PATIENCE).map(|()| assets).unwrap()
        };
        let all = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap())).concat();
        assert!(all.len() == 1000 && all.iter().all(|asset| asset.handle() == all[0].handle()));
        assert_eq!(rig.files.reads_of("a.txt").len(), 1);
        assert_eq!((rig.resources.counters().hits, rig.resources.counters().misses), (999, 1));
    });
}

#[test]
fn an_urgent_request_overtakes_ten_thousand_however_long_they_have_waited() {
    let clock = Clock::default();
    let rig = Rig::new(&Gpu::noop(), clock.drive(config(64)));
    rig.files.hold_only("queued");
    let _queued: Vec<_> = (0..10_000).map(|index| text(&rig, &format!("queued{index}"), Priority::Normal)).collect();
    clock.advance(20_000);
    rig.steps(2);
    rig.files.put("level", "texture a.ktx2");
    rig.files.put("a.ktx2", Ktx2::numbered(256, 0));
    let urgent: Asset<Script> = rig.resources.request(Request::new("level").priority(Priority::Urgent));
    rig.resources.wait(&urgent, PATIENCE).unwrap();
    assert_eq!(rig.files.order(), ["level", "a.ktx2"]);
    assert_eq!(rig.resources.counters().queued + rig.resources.counters().opening, 10_000);
}

#[test]
fn priorities_order_the_reads_and_can_be_raised_with_the_dependencies() {
    let rig = Rig::new(&Gpu::noop(), Clock::default().drive(config(8).concurrent_loads(1)));
    let _first = text(&rig, "first", Priority::Low);
    rig.files.put("prefetched", "");
    rig.resources.prefetch::<String>("prefetched");
    let _others = [("low", Priority::Low), ("normal", Priority::Normal), ("high", Priority::High)]
        .map(|(name, it)| text(&rig, name, it));
    rig.files.put("raised", "require child");
    rig.files.put("child", "");
    let raised: Asset<Script> = rig.resources.request(Request::new("raised").priority(Priority::Low));
    rig.resources.raise(&raised, Priority::Urgent);
    drop(rig.settle(&[]));
    assert_eq!(rig.files.order(), ["first", "raised", "child", "high", "normal", "low", "prefetched"]);
}

#[test]
fn priorities_order_the_uploads_of_what_has_been_read() {
    let budget = Budget::device(Bytes::mib(64)).with(Domain::Staging, Bytes::kib(512));
    let rig = Rig::new(&Gpu::noop(), Config::new(budget).workers(0));
    let texture = |name: String| {
        rig.files.put(&name, Ktx2::numbered(256, 0));
        rig.resources.load::<Texture>(name)
    };
    let textures: Vec<_> = (0..16).map(|index| texture(format!("{index}.ktx2"))).collect();
    rig.steps(3);
    assert_eq!(
        rig.resources.counters().filling
            + textures.iter().filter(|it| rig.resources.state(*it) == State::Ready).count(),
        16
    );
    rig.resources.raise(&textures[15], Priority::Urgent);
    rig.resources.wait(&textures[15], PATIENCE).unwrap();
    assert!(textures.iter().filter(|it| rig.resources.state(*it) == State::Ready).count() <= 5);
}

#[test]
fn nothing_starves_under_a_flood_of_urgent_requests() {
    let clock = Clock::default();
    let rig = Rig::new(&Gpu::noop(), clock.drive(config(8).concurrent_loads(2)));
    let mut flood: Vec<_> = (0..10).map(|index| text(&rig, &format!("early{index}"), Priority::Urgent)).collect();
    let low = text(&rig, "low", Priority::Low);
    while rig.resources.state(&low) == State::Loading {
        flood.extend([0, 1, 2].map(|index| text(&rig, &format!("{:?} {index}", clock.now()), Priority::Urgent)));
        clock.advance(10);
        rig.steps(1);
        assert!(clock.now() < Duration::from_secs(2) && rig.resources.counters().opening <= 2);
    }
    assert!(clock.now() >= Duration::from_secs(1));
}

#[test]
fn a_deadline_makes_a_request_urgent_and_is_reported_when_it_is_missed() {
    let clock = Clock::default();
    let rig = Rig::new(&Gpu::noop(), clock.drive(config(8).concurrent_loads(1)));
    rig.files.hold_only("late");
    let _backlog: Vec<_> = (0..100).map(|index| text(&rig, &format!("{index}"), Priority::High)).collect();
    let _timed = [("soon", 100), ("late", 200)].map(|(name, millis)| {
        rig.files.put(name, "");
        rig.resources.request::<String>(Request::new(name).deadline(Duration::from_millis(millis)))
    });
    for _ in 0..30 {
        clock.advance(10);
        rig.steps(1);
    }
    assert_eq!(rig.files.order().iter().position(|name| name == "soon"), Some(5));
    assert_eq!(
        (rig.resources.take_events(), rig.resources.counters().missed_deadlines),
        (vec![Event::Late("late".into())], 1)
    );
}

#[test]
fn a_full_queue_refuses_requests_and_still_takes_cancels_and_releases() {
    each_rig(config(8).concurrent_loads(1).queue_limit(4), |rig| {
        let loaded = rig.load::<String>("loaded", "text");
        rig.files.hold();
        let mut waiting: Vec<_> = (0..5).map(|index| text(rig, &format!("{index}"), Priority::Normal)).collect();
        let refused = text(rig, "refused", Priority::Urgent);
        assert_eq!(rig.resources.wait(&refused, PATIENCE).unwrap_err().kind(), ErrorKind::QueueFull);

        let gone = [loaded.handle(), waiting[4].handle()];
        drop((loaded, waiting.pop()));
        rig.steps(1);
        assert!(gone.iter().all(|&handle| rig.resources.explain(handle).state.is_none()));
        rig.resources.retry(&refused);
        rig.files.release();
        rig.resources.wait(&refused, PATIENCE).unwrap();
        assert_eq!(rig.files.reads_of("4"), []);
    });
}

#[test]
fn futures_resolve_on_another_thread_with_the_asset_its_error_or_the_end_of_the_manager() {
    let rig = Rig::new(&Gpu::noop(), config(8));
    rig.files.hold_only("never");
    let assets =
        [text(&rig, "a", Priority::Normal), rig.resources.load("missing"), text(&rig, "never", Priority::Normal)];
    let [good, bad, never] = assets
        .each_ref()
        .map(|asset| rig.resources.loaded(asset))
        .map(|it| std::thread::spawn(|| pollster::block_on(it)));
    drop(rig.until(&[], |_| good.is_finished() && bad.is_finished()));
    drop(rig);
    let kinds = [good, bad, never].map(|thread| thread.join().unwrap().map_err(|error| error.kind()));
    assert_eq!(kinds, [Ok(()), Err(ErrorKind::NotFound), Err(ErrorKind::Cancelled)]);
}

#[test]
fn finding_a_key_loads_nothing() {
    each_rig(config(8), |rig| {
        rig.files.put("a", "");
        assert_eq!(rig.resources.find::<String>("a"), None);
        let asset = rig.resources.load::<String>("./a");
        assert_eq!((rig.resources.find("a"), rig.resources.find::<Vec<u8>>("a")), (Some(asset.handle()), None));
        assert_eq!(rig.resources.counters().misses, 1);
    });
}

#[test]
fn a_reserved_handle_is_published_or_rolled_back_for_all_who_wait() {
    each_rig(config(8), |rig| {
        let kept = rig.resources.reserve::<Texture>("kept");
        let dropped = rig.resources.reserve::<Texture>("dropped");
        rig.files.put("a", "texture kept");
        rig.files.put("b", "texture dropped");
        let [a, b] = ["a", "b"].map(|name| rig.resources.load::<Script>(name));
        drop(rig.settle(&[]));
        assert_eq!([&a, &b].map(|it| rig.resources.state(it)), [State::Loading, State::Loading]);

        let handle = kept.handle();
        let _texture =
            rig.resources.publish(kept, TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [1, 2, 3, 4]));
        drop(dropped);
        let frame = rig.ready(&a);
        assert_eq!(frame.get(&a).unwrap().textures, [handle]);
        assert_eq!(rig.gpu.first_texels(frame.texture(handle).view()), [[1, 2, 3, 4]]);
        assert_eq!(rig.refusal(&b), "b: requires dropped: it was reserved, and never published");
        rig.files.put("dropped", Ktx2::numbered(4, 0));
        rig.resources.wait(&rig.resources.load::<Texture>("dropped"), PATIENCE).unwrap();
    });
}

#[test]
fn a_handle_of_another_manager_reaches_nothing() {
    let rigs = [(); 2].map(|()| Rig::new(&Gpu::noop(), config(8)));
    let [_own, foreign] = rigs.each_ref().map(|rig| rig.load::<String>("a", "text"));
    let resources = &rigs[0].resources;
    assert!(resources.begin_frame(&[]).get(&foreign).is_none() && resources.lease(&foreign).is_none());
    assert!(resources.wait(&foreign, PATIENCE).is_err() && pollster::block_on(resources.loaded(&foreign)).is_err());
    resources.pin(&foreign);
    resources.update(&foreign, String::from("other"));
    assert_eq!(resources.explain(&foreign).key, None);
    assert_eq!(resources.explain_key("a")[0].keepers, [resident::Keeper::Callers(1)]);
}
