//! The cooked demo world through nginx: natively against the same flight from disk, and in Chromium against work that is not cut
//! into slices, which needs `scripts/web --build` first. `cargo bench --features cli --bench network -- [http|browser]`

#[path = "../tests/resident/support/browser.rs"]
#[expect(dead_code)]
mod browser;
#[path = "../tests/resident/support/nginx.rs"]
#[expect(dead_code)]
mod nginx;

use std::io::Read as _;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

fn resident(folder: &Path, arguments: &str) -> Value {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_resident"));
    let output = command.args(arguments.split(' ')).arg("--json").current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let names = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect::<Vec<_>>();
    let folder = folder.path();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|it| it == name);
    resident(folder, "demo --write world");
    let pack = resident(folder, "cook world --out world.pack --cache cache")["pack_bytes"].as_f64().unwrap();
    let viewer = if is_wanted("browser") { browser::viewer_location() } else { String::new() };
    let nginx = nginx::Nginx::serve_with(folder, "", &viewer);

    if is_wanted("http") {
        let fly =
            |scene: &str| resident(folder, &format!("fly {scene} --path world/tour.json --budget 64MiB --no-draw"));
        let local = fly("world.pack --latency 50ms");
        let remote = fly(&nginx.distant_url("world.pack", Duration::from_millis(50)));
        let served = nginx.take_bytes() as f64;
        let first = remote["first_frame_bytes"].as_f64().unwrap();
        println!("mean coverage: {} over HTTP, {} from disk", remote["coverage"]["mean"], local["coverage"]["mean"]);
        println!(
            "bytes in the server's log: {served}, {:.3} times those from disk",
            served / local["read_bytes"].as_f64().unwrap()
        );
        println!(
            "first frame: {first} bytes, {:.2}% of the pack, after {} ms",
            100.0 * first / pack,
            remote["first_frame_ms"]
        );
    }
    if is_wanted("browser") {
        for (name, option) in [("in slices", ""), ("without slices", "&allowance=100000")] {
            let url =
                nginx.url(&format!("viewer/?scene=/world.pack:world.gltf&path=/world/tour.json&measure=20{option}"));
            let (report, ..) = browser::fly(&url);
            println!(
                "begin_frame {name}: {} ms in {} frames, coverage {}",
                report["slice_ms"], report["frames"], report["coverage"]["mean"]
            );
        }
        let wasm = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/target/web/viewer_bg.wasm")).unwrap();
        let packed =
            flate2::read::GzEncoder::new(&wasm[..], flate2::Compression::best()).read_to_end(&mut Vec::new()).unwrap();
        println!("the wasm file: {} bytes, {packed} with gzip", wasm.len());
    }
}
