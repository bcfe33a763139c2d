//! Levels: progress, events and changes.

use resident::{Budget, Bytes, Cache, Domain, ErrorKind, Event, Scope, Texture};

use crate::support::encode::Ktx2;
use crate::support::{PATIENCE, Rig, Script, config, each_rig};

/// Each texture takes 1.4 MiB.
fn level(rig: &Rig, name: &str, textures: &[&str]) -> Scope {
    let scope = rig.resources.scope(name);
    for &texture in textures {
        rig.files.put(texture, Ktx2::numbered(512, 0));
        scope.add::<Texture>(texture);
    }
    scope
}

fn is_there(rig: &Rig, key: &str) -> bool {
    rig.resources.find::<Texture>(key).is_some()
}

#[test]
fn progress_and_events_tell_of_each_asset_and_of_the_end() {
    each_rig(config(8), |rig| {
        rig.files.hold_only("slow");
        let scope = level(rig, "menu", &["a", "slow", "a"]);
        scope.add::<String>("missing");
        drop(rig.until(&[], |_| scope.progress().loaded + scope.progress().failed == 2));
        let progress = scope.progress();
        let size = Vec::from(Ktx2::numbered(512, 0)).len() as u64;
        assert_eq!((progress.total, progress.by_count(), progress.done_bytes.get()), (3, 2.0 / 3.0, size));
        let events = scope.take_events();
        let failures = scope.failures();
        assert!(events.contains(&Event::Loaded("a".into())) && events.contains(&Event::Failed(failures[0].clone())));
        assert_eq!(scope.wait(std::time::Duration::ZERO).unwrap_err().kind(), ErrorKind::TimedOut);

        rig.files.release();
        assert_eq!(scope.wait(PATIENCE), Err(failures[0].clone()));
        assert_eq!(scope.take_events(), [Event::Loaded("slow".into()), Event::Finished]);
        assert_eq!((scope.progress().total_bytes.get(), scope.progress().by_bytes()), (2 * size, 1.0));
        rig.files.put("missing", "");
        scope.retry();
        std::thread::scope(|threads| {
            let waiter = threads.spawn(|| pollster::block_on(scope.loaded()));
            drop(rig.until(&[], |_| waiter.is_finished()));
            waiter.join().unwrap().unwrap();
        });
        assert_eq!(scope.take_events(), [Event::Loaded("missing".into()), Event::Finished]);
        rig.resources.scope("empty").wait(PATIENCE).unwrap();
    });
}

#[test]
fn a_level_change_reads_no_shared_byte_again() {
    each_rig(config(8), |rig| {
        let first = level(rig, "first", &["shared", "old", "through"]);
        first.wait(PATIENCE).unwrap();
        let reads = ["shared", "through"].map(|name| rig.files.reads_of(name));
        rig.files.hold();
        let second = level(rig, "second", &["shared", "new"]);
        rig.files.put("prefab", "texture through");
        second.add::<Script>("prefab");
        second.replace(first);
        rig.steps(3);
        assert!(is_there(rig, "old"));
        rig.files.release();
        second.wait(PATIENCE).unwrap();
        assert_eq!(["old", "shared", "through", "new"].map(|key| is_there(rig, key)), [false, true, true, true]);
        assert_eq!(["shared", "through"].map(|name| rig.files.reads_of(name)), reads);
    });
}

#[test]
fn levels_that_do_not_fit_together_say_so_and_change_when_the_old_goes_first() {
    for cache in [Cache::default(), Cache::Manual] {
        each_rig(config(5).cache(cache), |rig| {
            let first = level(rig, "first", &["shared", "a", "b"]);
            first.wait(PATIENCE).unwrap();
            let reads = rig.files.reads_of("shared");
            let second = level(rig, "second", &["shared", "c", "d"]);
            second.replace(first);
            let error = second.wait(PATIENCE).unwrap_err();
            let text = error.to_string();
            assert!(
                text.starts_with("`second` does not fit beside `first`: ") && text.contains("budget to 6.7 MiB"),
                "{text}"
            );
            assert_eq!(second.take_events().last(), Some(&Event::DoesNotFit(error)));

            second.release_outgoing();
            second.wait(PATIENCE).unwrap();
            assert!(!is_there(rig, "a") && rig.files.reads_of("shared") == reads);
            assert!(rig.resources.usage().device().peak <= Bytes::mib(5));
        });
    }
}

#[test]
fn the_same_holds_for_host_memory() {
    each_rig(resident::Config::new(Budget::device(Bytes::mib(8)).with(Domain::Decoded, Bytes::mib(3))), |rig| {
        let scope = |name: &str| {
            let scope = rig.resources.scope(name);
            rig.files.put(name, "keep 2MiB");
            scope.add::<Script>(name);
            scope
        };
        let first = scope("first");
        first.wait(PATIENCE).unwrap();
        let second = scope("second");
        second.replace(first);
        assert!(
            second.wait(PATIENCE).unwrap_err().to_string().contains("beside `first`: second: needs 2.0 MiB of decoded")
        );
        second.release_outgoing();
        second.wait(PATIENCE).unwrap();
    });
}

#[test]
fn cancelling_a_change_gives_the_old_level_back_and_leaves_other_callers_alone() {
    each_rig(config(8), |rig| {
        let first = level(rig, "first", &["old"]);
        first.wait(PATIENCE).unwrap();
        rig.files.hold();
        let second = level(rig, "second", &["new", "wanted"]);
        let wanted = rig.resources.load::<Texture>("wanted");
        second.replace(first);
        let first = second.cancel().unwrap();
        assert_eq!(["old", "new", "wanted"].map(|key| is_there(rig, key)), [true, false, true]);
        rig.files.release();
        assert!(rig.resources.wait(&wanted, PATIENCE).is_ok() && first.progress().is_finished());
    });
}
