//! Cooks that could go wrong without anyone seeing it.

use image::{ImageFormat, RgbaImage};
use resident::{Cooker, Role, Target, Trace};
use serde_json::json;

use super::photo;
use crate::support::encode::encode;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Workshop};

fn refusal(workshop: &Workshop, out: &str, options: impl FnOnce(Cooker) -> Cooker) -> String {
    options(workshop.cooker()).cook(workshop.path(out)).unwrap_err().to_string()
}

#[test]
fn one_and_two_channel_formats_keep_the_values_of_an_image_without_a_role() {
    for format in ["bc4", "bc5"] {
        let workshop = Workshop::new();
        workshop
            .put("flat.png", encode(RgbaImage::from_pixel(128, 128, [128, 128, 255, 255].into()), ImageFormat::Png));
        workshop
            .put("resident.toml", format!("[[rule]]\nmatch = '*.png'\nformat = '{format}'"))
            .cook("a.pack", |it| it);
        let gpu = Gpu::with(wgpu::Features::empty());
        let (_, levels) = workshop.cooked(&gpu, "a.pack").levels("flat.png", Role::Occlusion);
        assert_eq!(levels[0][0], 128, "{format}");
    }
}

#[test]
fn a_trace_that_fits_two_folders_is_refused() {
    let workshop = Workshop::new();
    workshop.put("one/a.txt", "1").put("two/a.txt", "2").put("one/b.txt", "3");
    for options in [Cooker::only, Cooker::order] {
        let error = refusal(&workshop, "a.pack", |it| options(it, Trace::from_iter(["a.txt"])));
        assert!(error.contains("in one/ or in two/"), "{error}");
    }
    workshop.cook("a.pack", |it| it.only(Trace::from_iter(["a.txt", "b.txt"])));
    assert_eq!(workshop.keys("a.pack"), ["one/a.txt", "one/b.txt"]);
}

#[test]
fn a_glob_for_files_does_not_match_embedded_images() {
    let workshop = Workshop::new();
    let mut gltf = Gltf::new();
    let view = gltf.view(&photo(64, 1));
    let texture = gltf.texture(json!({"bufferView": view}));
    gltf.show_square(json!({"emissiveTexture": texture}), [0.0; 3]);
    workshop.put("m.glb", gltf).cook("before.pack", |it| it);
    workshop.put("resident.toml", "[[rule]]\nmatch = ['[0-9]*', '*image*']\nformat = 'lossless'");
    std::fs::remove_dir_all(workshop.path("cache")).unwrap();
    workshop.cook("after.pack", |it| it);
    assert!(workshop.bytes("before.pack") == workshop.bytes("after.pack"));
}

#[test]
fn a_patch_needs_its_layers_in_order_and_of_its_kind() {
    let workshop = Workshop::new();
    workshop.put("a.txt", "1").cook("base.pack", |it| it);
    workshop.put("b.txt", "2").cook("patch.pack", |it| it.patch_against(workshop.open("base.pack")));
    let against = |cooker, names: &[&str]| names.iter().map(|it| workshop.open(it)).fold(cooker, Cooker::patch_against);
    for names in [&["patch.pack"][..], &["patch.pack", "base.pack"], &["base.pack", "base.pack"]] {
        assert!(refusal(&workshop, "new.pack", |it| against(it, names)).contains("does not lie on"));
    }
    assert!(
        refusal(&workshop, "new.pack", |it| against(it, &["base.pack"]).target(Target::Astc)).contains("target bc")
    );
    assert!(refusal(&workshop, "new.pack", |it| against(it, &["base.pack"]).coarse_only()).contains("full tier"));
    assert_eq!(workshop.cook("new.pack", |it| against(it, &["base.pack", "patch.pack"])).written, 0);
}

#[test]
fn a_copied_model_still_says_how_its_textures_are_used() {
    let workshop = Workshop::new();
    let mut gltf = Gltf::new();
    let texture = gltf.texture(json!({"uri": "n.png"}));
    gltf.show_square(json!({"normalTexture": texture}), [0.0; 3]);
    workshop.put("m.glb", gltf).put("n.png", photo(64, 1));
    workshop.put("resident.toml", "[[rule]]\nmatch = 'm.glb'\nformat = 'copy'").cook("a.pack", |it| it);
    let pack = workshop.open("a.pack");
    let settings = &pollster::block_on(pack.entries()).unwrap()[1].settings;
    assert!(settings.ends_with("as normal"), "{settings}");
}

#[test]
fn a_file_that_is_no_pack_is_not_replaced() {
    let workshop = Workshop::new();
    assert!(refusal(workshop.put("a.txt", "mine"), "assets/a.txt", |it| it).contains("no pack"));
    assert_eq!(workshop.bytes("assets/a.txt"), b"mine");
}

#[test]
#[cfg(unix)]
fn odd_links_and_names_are_reported() {
    use std::os::unix::ffi::OsStrExt as _;
    let workshop = Workshop::new();
    workshop.put("ui/resident.toml", "").put("m.glb", Gltf::squares([("linked/a.png", [0.0; 3])]));
    std::os::unix::fs::symlink("ui", workshop.path("assets/linked")).unwrap();
    std::fs::write(workshop.path("assets").join(std::ffi::OsStr::from_bytes(b"\xff.txt")), "").unwrap();
    let report = workshop.cooker().cook(workshop.path("a.pack")).unwrap();
    let said: String = report.failures.iter().chain(&report.warnings).map(|it| format!("{it}\n")).collect();
    for part in ["not UTF-8", "linked is a link", "linked: it is a link", "ui/resident.toml: rules are read only"] {
        assert!(said.contains(part), "{said}");
    }
}

#[test]
#[cfg(unix)]
fn a_list_can_come_from_a_pipe() {
    let workshop = Workshop::new();
    workshop.put("a.txt", "1").put("b.txt", "2");
    let line = "echo a.txt | \"$0\" cook assets --out a.pack --cache cache --only /dev/stdin";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", line, env!("CARGO_BIN_EXE_resident")]).current_dir(workshop.path(""));
    assert!(shell.output().unwrap().status.success());
    assert_eq!(workshop.keys("a.pack"), ["a.txt"]);
}
