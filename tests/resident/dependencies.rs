//! Assets that hold others.

use resident::{Asset, Bytes, Domain, ErrorKind, State};

use crate::support::{Gpu, PATIENCE, Rig, Script, config, each_rig};

fn load(rig: &Rig, files: &[(&str, &str)]) -> Asset<Script> {
    for &(name, text) in files.iter() {
        rig.files.put(name, text);
    }
    rig.resources.load(files[0].0)
}

#[test]
fn a_chain_of_ten_thousand_loads_with_one_worker_and_passes_a_failure_up() {
    let rig = Rig::new(&Gpu::noop(), config(8).workers(1));
    for index in 0..10_000 {
        rig.files.put(&index.to_string(), format!("require {}", index + 1));
    }
    let first = rig.resources.load::<Script>("0");
    // Each link wakes two threads, which takes long on a busy machine.
    let error = rig.resources.wait(&first, 4 * PATIENCE).unwrap_err();
    assert_eq!(error.to_string(), "0: requires 1, and through 9998 more, 10000: entity not found");
    assert!(error.causes().map(|cause| cause.key().unwrap().as_str().parse::<u32>().unwrap()).eq(0..=10_000));

    rig.files.put("10000", "");
    rig.resources.retry(&first);
    let frame = rig.ready(&first);
    assert_eq!(std::iter::successors(frame.get(&first), |script| frame.get(script.others.first()?)).count(), 10_001);
    assert_eq!(rig.files.reads_of("5000").len(), 1);
    drop((frame, first));
    rig.finish();
}

#[test]
fn only_a_required_dependency_takes_its_dependants_with_it() {
    each_rig(config(8), |rig| {
        let level = load(rig, &[("level", "require prefab"), ("prefab", "texture collision.png")]);
        let error = rig.resources.wait(&level, PATIENCE).unwrap_err();
        assert_eq!(error.to_string(), "level: requires prefab: requires collision.png: entity not found");
        assert!(error.causes().map(resident::Error::kind).eq([
            ErrorKind::Dependency,
            ErrorKind::Dependency,
            ErrorKind::NotFound
        ]));
        assert!(rig.settle(&[]).get(&level).is_none());
        let lenient = load(rig, &[("lenient", "await prefab\nuse missing")]);
        assert!(rig.ready(&lenient).get(&lenient).is_some());
    });
}

#[test]
fn an_asset_appears_after_what_it_awaits_and_before_what_is_optional() {
    each_rig(config(8), |rig| {
        rig.files.hold_only("slow");
        let patient = load(rig, &[("patient", "await slow"), ("slow", "")]);
        let hasty = load(rig, &[("hasty", "use slow")]);
        let frame = rig.until(&[], |frame| frame.get(&hasty).is_some());
        assert!(frame.get(&patient).is_none() && rig.resources.state(&hasty) == State::Loading);
        rig.files.release();
        assert!(rig.ready(&patient).get(&patient).is_some());
    });
}

#[test]
fn a_cycle_is_reported_with_its_path() {
    each_rig(config(8), |rig| {
        let a = load(rig, &[("a", "require b"), ("b", "require c"), ("c", "require a")]);
        assert_eq!(rig.refusal(&a), "a: requires b: requires c: its dependencies form a cycle: c -> a -> b -> c");
        let own = load(rig, &[("own", "use own")]);
        assert!(rig.ready(&own).get(&own).unwrap().others[0].is_null());
        assert_eq!(rig.resources.warnings(&own), ["own: a handle is null: its dependencies form a cycle: own -> own"]);
    });
}

#[test]
fn a_shared_dependency_is_read_and_charged_once_and_goes_with_its_last_dependant() {
    each_rig(config(8), |rig| {
        let a = load(rig, &[("a", "require shared\nuse shared"), ("shared", "keep 1MiB")]);
        let b = load(rig, &[("b", "require shared")]);
        let charged = || {
            drop(rig.settle(&[]));
            rig.resources.usage().domain(Domain::Decoded).total()
        };
        assert_eq!((charged(), rig.files.reads_of("shared").len()), (Bytes::mib(1), 1));
        drop(a);
        assert_eq!(charged(), Bytes::mib(1));
        drop(b);
        assert!(rig.resources.wait_until(PATIENCE, || charged() == Bytes::ZERO));
    });
}
