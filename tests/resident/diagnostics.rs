//! Explanations, counters, the report and spans.

use std::sync::Arc;

use parking_lot::Mutex;
use resident::{Bytes, Texture};
use serde_json::{Value, json};
use tracing_subscriber::layer::SubscriberExt as _;

use crate::support::encode::{Ktx2, png};
use crate::support::{Clock, Gpu, PATIENCE, Rig, Script, config};

#[test]
fn an_explanation_follows_an_asset_from_the_queue_to_its_end() {
    let clock = Clock::default();
    let rig = Rig::new(&Gpu::noop(), clock.drive(config(8).concurrent_loads(1)));
    let explain = |key: &str| rig.resources.explain_key(key)[0].to_string();
    rig.files.put("level", "texture a.ktx2");
    rig.files.put("a.ktx2", Ktx2::numbered(256, 0));
    rig.files.hold();
    let blocker = rig.resources.load::<String>("blocker");
    let scope = rig.resources.scope("town");
    let level = scope.add::<Script>("level");
    clock.advance(30);
    rig.steps(1);
    assert_eq!(
        explain("level"),
        "level (Script) waits for its turn, with priority Normal; kept by the scope `town`; queued 30.0ms"
    );

    drop(blocker);
    rig.files.hold_only("a.");
    rig.steps(3);
    clock.advance(5);
    rig.steps(1);
    assert_eq!(explain("blocker"), "blocker (String) is gone: it was released before it had loaded");
    assert_eq!(
        explain("level"),
        "level (Script) waits for a.ktx2; kept by the scope `town`; queued 30.0ms, dependencies 5.0ms"
    );
    assert_eq!(explain("a.ktx2"), "a.ktx2 (Texture) is being opened; kept by level; opening 5.0ms");

    rig.files.release();
    scope.wait(PATIENCE).unwrap();
    let _own = rig.resources.load::<Texture>("a.ktx2");
    let _lease = rig.resources.lease(level);
    assert!(explain("a.ktx2").contains("KiB on the GPU and 0 B on the host; kept by 1 caller, 1 lease, level;"));
}

#[test]
fn the_report_agrees_with_the_ledger_and_the_allocator() {
    let rig = Rig::new(&Gpu::new(), config(8));
    let before = rig.gpu.allocated_on_device();
    let _held = (rig.load::<Texture>("a.ktx2", Ktx2::numbered(512, 0)), rig.load::<Vec<u8>>("b", [0; 999]));
    drop(rig.load::<String>("c", ""));
    drop(rig.settle(&[]));
    let types = rig.resources.usage_by_type();
    let of = |name: &str| types.iter().find(|it| it.asset_type == name).unwrap();
    assert!(of("Texture").device_bytes.get().abs_diff(rig.gpu.allocated_on_device() - before) < 128 << 10);
    assert_eq!((of("Vec<u8>").host_bytes, of("String").assets), (Bytes::new(999), 0));

    let report: Value = rig.resources.report().parse().unwrap();
    assert_eq!(report["device"]["resident"], rig.resources.usage().device().resident.get());
    assert_eq!(
        [&report["version"], &report["counters"]["misses"], &report["domains"]["decoded"]["resident"]],
        [1, 3, 999]
    );
    assert_eq!(report["assets"][1]["keepers"], json!([{"kind": "callers", "count": 1}]));
    assert_eq!(report["gone"], json!([{"key": "c", "type": "String", "reason": "released"}]));
}

#[test]
fn every_stage_has_a_span() {
    struct Names(Arc<Mutex<Vec<&'static str>>>);
    impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Names {
        fn on_new_span(
            &self,
            span: &tracing::span::Attributes,
            _: &tracing::Id,
            _: tracing_subscriber::layer::Context<S>,
        ) {
            self.0.lock().push(span.metadata().name());
        }
    }
    let names = Arc::default();
    // With only one subscriber, a span that another thread reaches first is switched off for this one too.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    tracing::subscriber::with_default(tracing_subscriber::registry().with(Names(Arc::clone(&names))), || {
        let rig = Rig::new(&Gpu::noop(), config(8).workers(0));
        drop(rig.ready(&rig.load::<Texture>("a.png", png(4, [0; 4]))));
    });
    for name in ["begin_frame", "plan", "open", "read", "fill", "decode", "upload"] {
        assert!(names.lock().contains(&name), "{name}");
    }
}
