use std::path::Path;

use image::{ImageFormat, RgbaImage};
use serde_json::json;
use tempfile::TempDir;

use crate::support::encode::{Ktx2, encode, noise, png};
use crate::support::gltf::Gltf;
use crate::support::resident;

const TEAL: [u8; 4] = [20, 130, 140, 255];
const FLY: &str = "fly scenes/square.glb --path path.json --resolution 64x64";

/// An unlit square, whose image is outside its folder, and a path that faces it.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut square = Gltf::squares([("../teal.png", [0.0; 3])]);
    square.json["materials"][0]["extensions"] = json!({"KHR_materials_unlit": {}});
    let key = |seconds: f64, z: f64| json!({"seconds": seconds, "eye": [0, 0, z], "target": [0, 0, 0]});
    std::fs::create_dir(folder.path().join("scenes")).unwrap();
    write(folder.path(), "scenes/square.glb", square.glb());
    write(folder.path(), "teal.png", png(256, TEAL));
    write(folder.path(), "path.json", json!({"keys": [key(0.0, 4.0), key(0.1, 2.0)]}).to_string());
    folder
}

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::write(folder.join(name), bytes).unwrap();
}

fn picture(folder: &TempDir, name: &str) -> RgbaImage {
    image::open(folder.path().join(name)).unwrap().into_rgba8()
}

#[test]
fn fly_reports_every_key_and_shows_an_unlit_colour_exactly() {
    let folder = folder();
    let report = resident(folder.path(), &format!("{FLY} --budget 1.5m --screenshot a.png --json")).exits(0).json();
    assert_eq!(picture(&folder, "a.png").get_pixel(32, 32).0, TEAL);
    assert_eq!([&report["frames"], &report["budget_bytes"], &report["fallback_frames"]], [7, 3 << 19, 0]);
    let numbers = "content_bytes texture_bytes peak_device_bytes demand_bytes/p50 demand_bytes/max first_frame_ms \
        update_ms/p50 update_ms/p99 update_ms/max coverage/mean coverage/worst coverage/last read_bytes \
        uploaded_bytes reloads backward_reads validation_errors leaked_bytes";
    for key in numbers.split_whitespace() {
        assert!(report.pointer(&format!("/{key}")).is_some_and(|value| value.is_number()), "{key}");
    }
    assert!(report["adapter"].is_string() && report["failed_assets"] == json!([]));
}

#[test]
fn a_scene_with_a_failed_part_is_drawn_and_exits_with_1() {
    let folder = folder();
    let run = resident(folder.path(), &format!("{FLY} --root scenes --screenshot a.png --json")).exits(1);
    assert_eq!(run.complains("outside").json()["failed_assets"][0]["key"], "../teal.png");
    assert!(picture(&folder, "a.png").pixels().any(|pixel| pixel[0] > 200 && pixel[1] < 50), "there is no magenta");
}

#[test]
fn a_refused_budget_is_answered_with_one_that_works() {
    let folder = folder();
    let run = resident(folder.path(), &format!("{FLY} --budget 30KiB")).exits(1);
    let advice = run.stderr.split("the budget to ").nth(1).expect(&run.stderr).split(',').next().unwrap();
    let flight = format!("{FLY} --budget {} --resolution 512x512", advice.replace(' ', "")).replacen(
        "--resolution 64x64",
        "",
        1,
    );
    resident(folder.path(), &flight).exits(0);
    resident(folder.path(), &format!("{flight} --min-coverage 0.9")).exits(1).complains("below 0.9");
}

#[test]
fn check_goes_on_after_a_bad_file_and_keeps_the_order() {
    let folder = folder();
    write(folder.path(), "bad.png", &png(64, TEAL)[..60]);
    let lines = resident(folder.path(), "check --json bad.png scenes missing.glb teal.png").exits(1).lines();
    assert_eq!(lines.iter().map(|line| line["ok"].as_bool().unwrap()).collect::<Vec<_>>(), [false, true, false, true]);
    assert!(lines[0]["error"].as_str().unwrap().contains("cut short"));
    assert_eq!(
        [&lines[1]["triangles"], &lines[3]["width"], &lines[3]["stored_mips"], &lines[3]["mips"]],
        [2, 256, 1, 9]
    );
    assert_eq!(lines[1]["bounds"], json!([[-1.0, -1.0, 0.0], [1.0, 1.0, 0.0]]));
}

#[test]
fn check_reads_a_level_back_with_the_values_that_went_in() {
    let folder = folder();
    let image = RgbaImage::from_raw(37, 21, noise(37 * 21 * 4, 5)).unwrap();
    write(folder.path(), "noise.png", encode(image.clone(), ImageFormat::Png));
    write(folder.path(), "levels.ktx2", Ktx2::numbered(16, 9).bytes());
    resident(folder.path(), "check noise.png --png a.png").exits(0);
    assert!(picture(&folder, "a.png") == image);
    resident(folder.path(), "check levels.ktx2 --png b.png --level 2").exits(0);
    assert_eq!(picture(&folder, "b.png").into_raw(), [2, 9, 0, 255].repeat(16));
    resident(folder.path(), "check levels.ktx2 --png b.png --level 5").exits(1);
}

#[test]
fn wrong_usage_exits_with_2_and_every_command_has_an_example() {
    let folder = folder();
    for wrong in ["", "fly", "fly a.glb --budget lots", "fly a.glb --latency 5", "fly a.glb --fps 0", "bench speed"] {
        resident(folder.path(), wrong).exits(2);
    }
    for command in [
        "",
        "demo",
        "view",
        "fly",
        "replay",
        "occupancy",
        "check",
        "id",
        "manifest",
        "cook",
        "inspect",
        "verify",
        "bench",
        "completions",
    ] {
        assert!(resident(folder.path(), &format!("{command} --help")).exits(0).stdout.contains("Example"));
    }
    resident(folder.path(), "view scenes/square.glb").exits(1).complains("no display");
}

#[test]
fn bench_gives_a_figure_beside_its_baseline() {
    let line = resident(Path::new(env!("CARGO_TARGET_TMPDIR")), "bench upload_cost --json").exits(0).json();
    assert_eq!([&line["name"], &line["unit"], &line["baseline"]], ["upload_cost", "us/MiB", "write_texture"]);
    assert!(["value", "baseline_value"].iter().all(|key| line[key].as_f64().unwrap() > 0.0));
}

#[test]
fn bench_names_its_adapter_suggests_settings_and_writes_a_table() {
    let folder = folder();
    let names = "request_latency idle_frame suggested_allowance suggested_belt";
    let said = resident(folder.path(), &format!("bench {names} --json --markdown table.md")).exits(0).stdout;
    let rows: Vec<serde_json::Value> = said.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(rows.iter().map(|row| row["name"].as_str().unwrap()).eq(names.split(' ')));
    let values: Vec<_> = rows.iter().map(|row| row["value"].as_f64().unwrap()).collect();
    assert!(
        values.iter().all(|&it| it > 0.0) && values[3] >= 3.0 * values[2] && rows[0]["spread"].as_f64() > Some(0.0)
    );
    let table = std::fs::read_to_string(folder.path().join("table.md")).unwrap();
    assert!(
        table.starts_with(rows[0]["adapter"].as_str().unwrap())
            && table.contains("\n| idle_frame          | us/frame | ")
    );
    assert_eq!(table.contains("a software adapter"), rows[0]["software"] == true);
    resident(folder.path(), "bench --markdown nowhere/table.md").exits(1);
}

#[test]
fn bench_checks_charges_and_pixels_and_ends_in_a_verdict() {
    let folder = folder();
    for row in resident(folder.path(), "bench charges swapped_pixels --json").exits(0).lines() {
        assert!(row["value"] == row["baseline_value"] && row["value"].as_f64() > Some(30.0), "{row}");
    }
    // SwiftShader keeps a decoded copy of a compressed texture.
    let run = crate::support::resident_on_swiftshader(folder.path(), "bench charges");
    run.exits(0).says("| charges ").says("**Verdict:** the promises hold.");
}

#[test]
#[ignore = "it takes minutes: scripts/test --all"]
fn takes_long_every_check_of_bench_passes() {
    let checks = "charges reserved reserved_default format_pixels swapped_pixels tile_pixels flight gl_pixels gl_tiles gl_flight";
    resident(folder().path(), &format!("bench {checks}")).exits(0).says("the promises hold. Checks that were run: 10.");
    crate::support::resident_on_swiftshader(folder().path(), "bench format_pixels").exits(0);
}

#[test]
#[cfg(all(target_os = "linux", feature = "wgpu-30"))]
fn bench_fails_where_a_driver_takes_more_than_it_has_said() {
    let layer = crate::drivers::Layer::new(&[("padding", "fickle")]);
    layer
        .resident(folder().path(), "bench charges")
        .exits(1)
        .says("**Verdict:** a promise is broken")
        .complains("is charged");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let folder = folder();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = resident(folder.path(), &format!("completions {shell}")).exits(0).stdout;
        assert!(["occupancy", "min-coverage"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[test]
fn the_timeline_for_perfetto_has_each_stage_with_its_asset() {
    let folder = folder();
    resident(folder.path(), &format!("{FLY} --perfetto times.json")).exits(0);
    let events: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(folder.path().join("times.json")).unwrap()).unwrap();
    for stage in ["begin_frame", "open", "read", "decode", "fill"] {
        let [begun, ended] =
            ["b", "e"].map(|phase| events.iter().filter(|it| it["name"] == stage && it["ph"] == phase).count());
        assert!(begun > 0 && begun == ended, "{stage}: {begun}, {ended}");
    }
    assert!(events.iter().any(|event| event["args"]["key"] == "../teal.png"));
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let folder = folder();
    let name = "a\x1b[2J\u{9b}1m\u{202e}.png";
    write(folder.path(), "odd.glb", Gltf::squares([(name, [0.0; 3])]).glb());
    for command in
        ["check odd.glb", "inspect odd.glb", "fly odd.glb --frames 1 --resolution 8x8", &format!("check {name}")]
    {
        let run = resident(folder.path(), command).exits(1);
        let printed = run.stdout + &run.stderr;
        assert!(printed.contains("[2J") && !printed.contains(['\x1b', '\u{9b}', '\u{202e}']), "{printed:?}");
    }
    let report = resident(folder.path(), "fly odd.glb --frames 1 --resolution 8x8 --json").exits(1).json();
    assert_eq!(report["failed_assets"][0]["key"], name);
}
