//! Runs the examples, which `cargo test` has built, and looks at their pictures.

use std::path::Path;
use std::process::Command;

use image::RgbaImage;

use crate::support::psnr;

/// The picture, and what it printed.
fn run(example: &str, arguments: &[&str]) -> (RgbaImage, String) {
    let folder = tempfile::tempdir().unwrap();
    let program = Path::new(env!("CARGO_BIN_EXE_resident")).with_file_name("examples").join(example);
    let output = Command::new(program).args(arguments).current_dir(&folder).output();
    let output = output.expect("the examples are built by `cargo test` without `--test`, as scripts/test runs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let picture = image::open(folder.path().join(example).with_extension("png")).unwrap().into_rgba8();
    (picture, String::from_utf8(output.stdout).unwrap())
}

#[test]
fn embed_draws_in_its_budget_what_it_draws_with_room_for_everything() {
    let (picture, report) = run("embed", &[]);
    assert!(report.contains("of 8.0 MiB"), "{report}");
    assert!(psnr(&picture, &run("embed", &["64MiB"]).0) > 40.0);
    assert!(psnr(&picture, &run("embed", &["300KiB"]).0) < 40.0, "the tails alone look as good");
    let [red, green, blue, _] = picture.get_pixel(65, 225).0;
    assert!(red > green + 20 && green.abs_diff(blue) < 12, "the red crate is not there");
}
