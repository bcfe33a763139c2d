//! Who gets the detail when there is not room for all.

use resident::{Budget, Bytes, Config, Importance, Model, Request};
use serde_json::json;

use crate::streaming::Squares;
use crate::support::encode::{Ktx2, RGBA8};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, facing};

#[test]
fn a_bias_decides_between_equals_and_a_floor_holds_unseen() {
    let rig = Rig::new(&Gpu::new(), config(10).workers(0));
    let squares = Squares::at(&rig, &[[0.0; 3], [0.0; 3], [0.0, 0.0, 9e3]]);
    let views = [facing(900.0)];
    for favourite in [0, 1, 0] {
        rig.resources.set_importance(squares.textures[favourite], Importance::default().bias(1.0));
        rig.resources.set_importance(squares.textures[1 - favourite], None);
        let levels = squares.levels(&rig.settle(&views));
        assert_eq!([levels[favourite], levels[1 - favourite], levels[2]], [0, 1, 4]);
    }
    rig.resources.set_importance(squares.textures[2], Importance::default().floor(1000.0));
    assert_eq!(squares.levels(&rig.settle(&views)), [1, 1, 0]);
    drop(squares);
    rig.finish();
}

#[test]
fn a_scopes_importance_reaches_the_textures_of_its_models_unless_they_have_their_own() {
    let rig = Rig::new(&Gpu::new(), config(32).workers(0));
    let scope = rig.resources.scope("faces");
    let squares = Squares::at(&rig, &[[0.0; 3]; 2]);
    scope.set_importance(Importance::default().floor(512.0));
    rig.resources.set_importance(squares.textures[1], Importance::default().floor(128.0));
    scope.add::<Model>(Request::new("squares.glb").streamed());
    assert_eq!(squares.levels(&rig.settle(&[])), [1, 3]);
    drop(scope);
    drop(rig.resources.set_budget(Budget::device(Bytes::kib(400))).unwrap());
    assert_eq!(squares.levels(&rig.settle(&[]))[1], 3);
}

#[test]
fn a_scope_that_ends_leaves_the_importance_of_another() {
    let rig = Rig::new(&Gpu::new(), config(32).workers(0));
    let old = rig.resources.scope("old");
    let new = rig.resources.scope("new");
    let squares = Squares::at(&rig, &[[0.0; 3]]);
    for (scope, floor) in [(&new, 512.0), (&old, 128.0)] {
        scope.set_importance(Importance::default().floor(floor));
        scope.add::<Model>(Request::new("squares.glb").streamed());
    }
    assert_eq!(squares.levels(&rig.settle(&[])), [3]);
    drop(old);
    assert_eq!(squares.levels(&rig.settle(&[])), [1]);
}

#[test]
fn more_objects_than_a_frame_looks_at_are_all_seen_in_a_few() {
    let rig = Rig::new(&Gpu::noop(), Config::new(Budget::device(Bytes::mib(512))).workers(0).lead(false));
    let squares = Squares::at(&rig, &[[0.0; 3]]);
    let at = |place: [f32; 3]| glam::Mat4::from_translation(place.into()).to_cols_array_2d();
    // Each of the crowd needs more than the tail, so none is seen as part of a cluster.
    let spot = |index: u32| at([(index % 300) as f32 / 300.0, (index / 300) as f32 / 300.0, 0.0]);
    let _crowd: Vec<_> = (0..50_000).map(|index| rig.resources.place(&squares.model, spot(index))).collect();
    let demand = |pixels| rig.resources.begin_frame(&[facing(pixels)]).coverage().demand();
    let [small, large] = [200.0, 1000.0].map(|pixels| [pixels; 10].map(&demand)[9]);
    assert!(small < large);
    // Those that wait for their turn keep the demand that they had.
    let demands = [(); 10].map(|()| demand(200.0));
    assert_eq!((demands[0], demands[9]), (large, small), "{demands:?}");
}

/// Twelve squares at all distances around a level's boundary, in half of what they demand.
#[test]
fn a_camera_that_is_still_or_sways_reads_nothing_once_it_has_settled() {
    let workshop = Workshop::new();
    let places = (0..12).map(|at| [(at % 4) as f32 * 2.1 - 3.15, (at / 4) as f32 * 2.1 - 2.1, at as f32 * -0.04]);
    let names: Vec<_> = (0..12).map(|at| format!("{at}.ktx2")).collect();
    for name in names.iter() {
        _ = workshop.put(name, Ktx2::noise(RGBA8, 512, 512));
    }
    workshop.put("m.glb", Gltf::squares(names.iter().zip(places)));
    for (sway, options) in [(0.0, ""), (0.0, "--feedback"), (0.25, ""), (0.25, "--feedback")] {
        let key = |at: u32| {
            let side = sway * f64::from(at % 2 * 2) - sway;
            json!({"seconds": f64::from(at) / 4.0, "eye": [side / 2.0, 0.0, 4.65 + side], "target": [side / 2.0, 0.0, 0.0]})
        };
        workshop.put("path.json", json!({"keys": (0..13).map(key).collect::<Vec<_>>()}).to_string());
        let flight = format!(
            "fly assets/m.glb --path assets/path.json --no-draw --json --warm --budget 5MiB --trace a.trace {options}"
        );
        let report = workshop.run(&flight).exits(0).json();
        assert!(
            report["demand_bytes"]["max"].as_u64().unwrap() > 8 << 20
                && report["coverage"]["mean"].as_f64().unwrap() < 1.0,
            "{report}"
        );
        let trace = String::from_utf8(workshop.bytes("a.trace")).unwrap();
        let lines: Vec<serde_json::Value> = trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let start = lines.iter().find(|it| it["step"]["views"].is_array() && it["step"]["loading"].is_null()).unwrap();
        let settled = start["step"]["time"].as_u64().unwrap() + if sway > 0.0 { 1_200_000 } else { 0 };
        let fills: Vec<_> = lines.iter().filter_map(|line| line["fill"]["start"].as_u64()).collect();
        assert!(
            fills.len() >= 12 && fills.iter().all(|&start| start < settled),
            "{sway} {options}: {fills:?} after {settled}"
        );
    }
}
