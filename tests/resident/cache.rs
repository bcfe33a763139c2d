//! What becomes of assets that nobody holds.

use resident::{Budget, Bytes, Cache, Config, Domain, Event, Eviction, Keeper, Mesh, MeshData, Texture};

use crate::support::encode::Ktx2;
use crate::support::{PATIENCE, Rig, Script, config, each_rig};

/// Loads and drops textures of 1.4 MiB.
fn visit(rig: &Rig, names: &str) {
    for name in names.split(' ') {
        drop(rig.load::<Texture>(name, Ktx2::numbered(512, 0)));
        rig.steps(1);
    }
}

fn cached(rig: &Rig) -> String {
    drop(rig.settle(&[]));
    rig.resources.explain_all().into_iter().map(|it| it.key.unwrap().to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_least_recently_used_goes_when_the_cache_is_full() {
    each_rig(config(64).cache(Cache::LeastRecent(Bytes::mib(5))), |rig| {
        visit(rig, "a b c");
        let reads = rig.files.reads_of("a");
        visit(rig, "a d");
        assert_eq!((cached(rig).as_str(), rig.files.reads_of("a")), ("a c d", reads));
        assert_eq!(rig.resources.explain_key("b")[0].eviction, Some(Eviction::CacheFull));
        let counters = rig.resources.counters();
        assert_eq!((counters.hits, counters.evictions, counters.idle), (1, 1, 3));
        assert!(rig.gpu.allocated_on_device().abs_diff(counters.idle_bytes.get()) < 200 << 10);
    });
}

#[test]
fn idle_assets_give_way_to_a_request_to_demand_and_to_a_lowered_budget() {
    each_rig(config(5).cache(Cache::default()), |rig| {
        visit(rig, "a b c d");
        assert_eq!(cached(rig), "b c d");
        assert_eq!(rig.resources.explain_key("a")[0].eviction, Some(Eviction::Pressure));

        let streamed = rig.stream::<Texture>("streamed", Ktx2::numbered(512, 0));
        rig.resources.demand(&streamed, resident::Demand::pixels(512.0));
        drop(rig.until(&[], |frame| {
            rig.resources.demand(&streamed, resident::Demand::pixels(512.0));
            frame.texture(&streamed).texture().width() == 512
        }));
        assert!(rig.resources.find::<Texture>("b").is_none() && rig.resources.find::<Texture>("d").is_some());

        let change = rig.resources.set_budget(Budget::device(Bytes::mib(1))).unwrap();
        assert!(!change.holds() && rig.resources.wait_until(PATIENCE, || change.holds()));
        assert!(rig.gpu.allocated_on_device() <= 1 << 20);
        assert_eq!((cached(rig).as_str(), rig.resources.take_events()), ("streamed", vec![Event::BudgetHolds]));
    });
}

#[test]
fn idle_assets_give_way_in_host_memory_and_what_is_made_is_not_cached() {
    each_rig(Config::new(Budget::device(Bytes::mib(8)).with(Domain::Decoded, Bytes::mib(3))), |rig| {
        drop(rig.resources.create::<MeshData>("made", MeshData::new([], [])) as resident::Asset<Mesh>);
        for name in ["a", "b", "c"] {
            drop(rig.load::<Script>(name, "keep 2MiB"));
            assert_eq!(cached(rig), name);
        }
    });
}

#[test]
fn a_prefetch_is_a_hit_later_and_is_on_probation_until_then() {
    each_rig(config(5).cache(Cache::default()), |rig| {
        visit(rig, "used");
        let prefetch = |name: &str| {
            rig.files.put(name, Ktx2::numbered(512, 0));
            rig.resources.prefetch::<Texture>(name);
            cached(rig)
        };
        assert_eq!(["p", "q", "r"].map(prefetch)[2], "p q used", "it must not evict, or be refused aloud");
        assert_eq!(
            (rig.resources.explain_key("p")[0].keepers.clone(), rig.resources.take_events()),
            (vec![Keeper::Prefetch], vec![])
        );
        let reads = rig.files.reads_of("p");
        visit(rig, "p new");
        assert_eq!((cached(rig).as_str(), rig.files.reads_of("p")), ("new p used", reads));
    });
}

#[test]
fn a_manual_cache_keeps_everything_until_it_is_told_and_a_pin_outlasts_that() {
    each_rig(config(6).cache(Cache::Manual), |rig| {
        visit(rig, "a b c d");
        assert!(rig.try_load::<Texture>("e", Ktx2::numbered(512, 0)).is_err());
        let [a, d] = ["a", "d"].map(|key| rig.resources.find::<Texture>(key).unwrap());
        rig.resources.pin(a);
        rig.resources.trim(Bytes::mib(3));
        assert_eq!(cached(rig), "a c d");
        assert!(rig.resources.unload(d) && !rig.resources.unload(a));
        rig.resources.unload_all();
        assert_eq!(cached(rig), "a");
        rig.resources.unpin(a);
        assert!(rig.resources.unload(a));
    });
}

#[test]
fn the_presets_release_at_once_and_keep() {
    let budget = Budget::device(Bytes::mib(8));
    for (config, kept) in [(Config::development(budget), ""), (Config::shipping(budget), "a")] {
        each_rig(config, |rig| {
            visit(rig, "a");
            assert_eq!(cached(rig), kept);
        });
    }
}
