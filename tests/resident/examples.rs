//! Runs the examples, which `cargo test` has built, and looks at their pictures.

use std::path::Path;
use std::process::Command;

use image::RgbaImage;

use crate::support::psnr;

/// The picture, and what it printed.
fn run(example: &str, arguments: &[&str]) -> (RgbaImage, String) {
    let folder = tempfile::tempdir().unwrap();
    let program = Path::new(env!("CARGO_BIN_EXE_resident")).with_file_name("examples").join(example);
    let mut command = Command::new(program);
    if example != "bindless" {
        command.env_remove("VK_ADD_DRIVER_FILES");
    }
    let output = command.args(arguments).current_dir(&folder).output();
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

#[test]
fn embed_shows_the_inspector_beside_the_same_picture() {
    let [plain, inspected] = [&["8MiB"][..], &["8MiB", "inspect"]].map(|arguments| run("embed", arguments).0);
    let left = |picture| image::imageops::crop_imm(picture, 0, 0, 300, 360).to_image();
    assert!(psnr(&left(&plain), &left(&inspected)) > 40.0);
    let of_bars = inspected.enumerate_pixels().filter(|&(x, _, pixel)| x > 320 && pixel.0 == [0x56, 0xb4, 0xe9, 255]);
    assert!(of_bars.count() > 500);
}

#[test]
fn bindless_draws_the_crates_with_shadows_in_its_budget() {
    let (picture, report) = run("bindless", &[]);
    assert!(report.contains("of 12.0 MiB"), "{report}");
    assert!(psnr(&picture, &run("bindless", &["64MiB"]).0) > 40.0);
    assert!(psnr(&picture, &run("bindless", &["1500KiB"]).0) < 40.0, "the tails alone look as good");
    // The same view by vertex buffers and bind groups differs only in its light, so the hues must agree.
    let hue = |pixel: &image::Rgba<u8>| glam::Vec3::from([0, 1, 2].map(|at| f32::from(pixel[at]))).normalize_or_zero();
    let plain = run("embed", &[]).0;
    let pairs = || picture.pixels().zip(plain.pixels());
    let share = |count: usize| count as f32 / pairs().count() as f32;
    assert!(share(pairs().filter(|(a, b)| hue(a).distance(hue(b)) > 0.06).count()) < 0.02);
    let in_shadow = share(pairs().filter(|(a, b)| u32::from(a[1]) * 10 < u32::from(b[1]) * 7).count());
    assert!((0.02..0.4).contains(&in_shadow), "{in_shadow}");
}

#[test]
fn tiles_comes_to_rest_sharp_after_each_input() {
    let (picture, report) = run("tiles", &[]);
    assert_eq!(
        report.lines().filter(|it| it.starts_with("100.0% covered") && it.contains("of 32.0 MiB")).count(),
        5,
        "{report}"
    );
    // Only level 0 has white streets that are one texel wide.
    let row: Vec<_> = (0..640).map(|x| picture.get_pixel(x, 100).0).collect();
    assert!(row.iter().enumerate().all(|(x, pixel)| (pixel[2] > 240) == (x % 32 == 0)), "{row:?}");
}

#[test]
fn shipping_loads_until_it_can_be_shown_and_follows_its_setting() {
    let (picture, report) = run("shipping", &[]);
    assert!(report.contains("100% loaded\nthe first frame is 100.0% covered"), "{report}");
    let (small, small_report) = run("shipping", &["64"]);
    let bytes = |report: &str| report.split(' ').rev().nth(1).unwrap().parse::<u64>().unwrap();
    assert!(4 * bytes(&small_report) < bytes(&report), "{report}{small_report}");
    assert!((15.0..35.0).contains(&psnr(&picture, &small)));

    let mean_x = |is_it: fn([u8; 4]) -> bool, rows: std::ops::Range<u32>| {
        let found = picture.enumerate_pixels().filter(|&(_, y, pixel)| rows.contains(&y) && is_it(pixel.0));
        let columns: Vec<_> = found.map(|(x, ..)| x).collect();
        (columns.len(), columns.iter().sum::<u32>() / columns.len().max(1) as u32)
    };
    let is_scarecrow = |[red, green, blue, _]: [u8; 4]| blue > red.saturating_add(40) && green < 130;
    let [head, post] = [90..130, 240..280].map(|rows| mean_x(is_scarecrow, rows).1);
    assert!(head > 200 && head + 15 < post, "it does not lean: {head}, {post}");
    let leaves = mean_x(|[red, green, ..]| green > red.saturating_add(30) && red < 90, 0..360).0;
    assert!((8000..25_000).contains(&leaves), "the bushes are not cut out: {leaves}");
}

fn printed(example: &str, arguments: &[&str]) -> String {
    let program = Path::new(env!("CARGO_BIN_EXE_resident")).with_file_name("examples").join(example);
    let output = Command::new(program).args(arguments).env_remove("VK_ADD_DRIVER_FILES").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn custom_loader_loads_its_level() {
    assert_eq!(printed("custom_loader", &[]), "7 draws at x = 0\n7 draws at x = 25\n");
}

#[test]
fn levels_changes_level_with_room_for_both_and_without() {
    let [tight, ample] = ["24MiB", "64MiB"].map(|budget| printed("levels", &[budget]));
    assert!(
        tight.contains("`harbour` does not fit beside `yard`") && tight.contains("is gone: it was unloaded"),
        "{tight}"
    );
    assert!(!ample.contains("does not fit") && ample.contains("kept by the cache"), "{ample}");
    assert!([tight, ample].iter().all(|it| it.matches("% ").count() == 8 && it.contains("2 of the assets were there")));
}

#[test]
fn ecs_draws_what_resolves_and_saves_the_rest_unchanged() {
    let printed = printed("ecs", &[]);
    let lacking = "d3a07c41-95be-4e12-b6f8-71c0e4a2d539";
    assert!(printed.starts_with(&format!("the manifest has no id {lacking}\n14 draws\n")), "{printed}");
    assert!(printed.ends_with(&format!("{{\"model\":\"{lacking}\",\"x\":50.0}}]\n")), "{printed}");
}

#[test]
fn device_loss_draws_the_same_on_its_new_device() {
    let (picture, report) = run("device_loss", &[]);
    assert_eq!(report, "0 pixels differ on the new device, and 0 assets have failed\n");
    assert_eq!([8, 520].map(|x| picture.get_pixel(x, 8).0), [[200, 60, 50, 255], [200, 34, 5, 255]]);
}

#[test]
#[cfg(all(feature = "cli", target_os = "linux"))]
fn window_shows_the_crates_and_their_coverage() {
    let mut program = Command::new(Path::new(env!("CARGO_BIN_EXE_resident")).with_file_name("examples").join("window"));
    program.args([concat!(env!("CARGO_MANIFEST_DIR"), "/assets/crates.gltf"), "8MiB"]);
    let mut window = crate::support::Window::of(program, "covered");
    window.until_title(&["100.0% covered", "of 8.0 MiB"]);
    let is_red = |pixel: &&image::Rgba<u8>| pixel[0] > pixel[1].saturating_add(20) && pixel[1].abs_diff(pixel[2]) < 12;
    window.until_screen("the red crate", |screen| screen.pixels().filter(is_red).count() > 300);
}
