//! Ids, and the commands that look after them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use resident::{Id, Ids};
use serde_json::json;
use tempfile::TempDir;

use crate::support::gltf::Gltf;
use crate::support::resident;

pub fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

pub fn ids(folder: &Path, command: &str) -> BTreeMap<String, String> {
    let lines = resident(folder, &format!("id {command} --json")).exits(0).lines();
    lines.iter().map(|line| ["key", "id"].map(|field| line[field].as_str().unwrap().to_owned()).into()).collect()
}

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
    files
        .map(|it| (it.path().strip_prefix(folder).unwrap().display().to_string(), fs::read(it.path()).unwrap()))
        .collect()
}

#[test]
fn an_id_has_one_text_and_sixteen_bytes_and_is_never_nil() {
    let id = Id::from_entropy([0xFF; 16]);
    let text = "ffffffff-ffff-4fff-bfff-ffffffffffff";
    assert_eq!((id.to_string().as_str(), text.parse(), Id::from_bytes(id.to_bytes())), (text, Ok(id), Some(id)));
    assert_eq!((Id::from_entropy([0; 16]).to_bytes()[6], Id::from_bytes([0; 16])), (0x40, None));
    let nil = text.replace(char::is_alphanumeric, "0");
    for other in [text.to_uppercase(), text.replace('-', ""), format!("{{{text}}}"), format!("{text} "), nil] {
        assert!(other.parse::<Id>().is_err() && serde_json::from_value::<Id>(json!(other)).is_err(), "{other}");
    }
}

#[test]
fn ids_come_from_the_given_entropy_and_are_assigned_once() {
    let folder = folder(&[("a", b""), ("in/b", b""), (".git/c", b""), ("resident.toml", b"")]);
    let mut count = 0;
    let mut tool = Ids::new(|| {
        count += 1;
        [count; 16]
    });
    for _ in 0..2 {
        assert_eq!(
            tool.assign(folder.path()).unwrap().ids,
            [("a", 1), ("in/b", 2)].map(|(key, it)| (key.into(), Id::from_entropy([it; 16])))
        );
    }
}

#[test]
fn a_move_keeps_the_id_and_overwrites_nothing() {
    let folder = folder(&[("a.png", b"a"), ("b.png", b"b")]);
    let (folder, before) = (folder.path(), ids(folder.path(), "assign ."));
    resident(folder, "id move a.png b.png").exits(1).complains("b.png: it is there already");
    resident(folder, "id move none.png c.png").exits(1).complains("none.png: no such file");
    for command in ["move a.png new/c.png", "move b.png new", "move new renamed"] {
        ids(folder, command);
    }
    let expected =
        [("renamed/b.png", "b.png"), ("renamed/c.png", "a.png")].map(|(new, old)| (new.into(), before[old].clone()));
    assert_eq!((ids(folder, "check ."), contents(folder).len()), (expected.into(), 4));
}

/// A door that names its model's mesh and a sound.
fn prefab() -> (TempDir, BTreeMap<String, String>) {
    let folder =
        folder(&[("door/door.glb", &model(&[("Door", 1.0)])), ("door/door.json", b""), ("creak.wav", b"sound")]);
    let ids = ids(folder.path(), "assign .");
    fs::write(
        folder.path().join("door/door.json"),
        json!([ids["door/door.glb#mesh/Door"], ids["creak.wav"]]).to_string(),
    )
    .unwrap();
    (folder, ids)
}

/// Meshes by their names, which may be empty, and their sizes.
fn model(meshes: &[(&str, f32)]) -> Vec<u8> {
    let mut gltf = Gltf::new();
    for &(name, size) in meshes {
        let positions = gltf.floats(&[[0.0; 3], [size, 0.0, 0.0], [0.0, size, 0.0]]);
        gltf.add("meshes", json!({"name": name, "primitives": [{"attributes": {"POSITION": positions}}]}));
    }
    gltf.into()
}

#[test]
fn a_copy_gets_new_ids_and_refers_to_its_own_parts() {
    let (folder, before) = prefab();
    let copied = ids(folder.path(), "copy door/door.json door/door.glb gate");
    assert!(copied.values().all(|id| !before.values().any(|old| old == id)));
    assert_eq!(ids(folder.path(), "check ."), before.clone().into_iter().chain(copied.clone()).collect());
    let text = fs::read_to_string(folder.path().join("gate/door.json")).unwrap();
    assert_eq!(text, json!([copied["gate/door.glb#mesh/Door"], before["creak.wav"]]).to_string());

    let untouched = contents(folder.path());
    resident(folder.path(), "id copy creak.wav door/door.json gate")
        .exits(1)
        .complains("gate/door.json: it is there already");
    assert_eq!(contents(folder.path()), untouched);
}

#[test]
fn duplicate_and_broken_ids_are_named_and_never_overwritten() {
    let folder = folder(&[("a", b""), ("b", b""), ("c", b"")]);
    let folder = folder.path();
    ids(folder, "assign .");
    fs::copy(folder.join("a.id"), folder.join("b.id")).unwrap();
    let untouched = contents(folder);
    for command in ["id check .", "id assign .", "id copy a b new", "manifest build . --out m.json"] {
        resident(folder, command).exits(1).complains("a and b have the same id");
        assert_eq!(contents(folder), untouched);
    }
    fs::remove_file(folder.join("b")).unwrap();
    resident(folder, "id check .").exits(1).complains("b.id: its asset is gone");
    for (text, cause) in
        [("<<<<<<< HEAD", "c.id: the file is an HTML"), (r#"{"version": 2}"#, "c.id: the id file is of version 2")]
    {
        fs::write(folder.join("c.id"), text).unwrap();
        resident(folder, "id assign .").exits(1).complains(cause);
        assert_eq!(fs::read_to_string(folder.join("c.id")).unwrap(), text);
    }
}

#[test]
fn parts_keep_their_ids_through_exports_that_reorder_rename_change_and_drop_them() {
    let folder = folder(&[("a.glb", &model(&[("Door", 1.0), ("", 2.0), ("", 3.0), ("Knob", 4.0), ("Mat", 5.0)]))]);
    let (folder, before) = (folder.path(), ids(folder.path(), "assign ."));
    let id = |ids: &BTreeMap<String, String>, mesh: &str| ids[&format!("a.glb#mesh/{mesh}")].clone();
    fs::write(folder.join("a.glb"), model(&[("", 3.0), ("Handle", 4.0), ("New", 7.0), ("", 2.0), ("Door", 9.0)]))
        .unwrap();
    resident(folder, "id check .").exits(1).complains("a.glb: its parts have changed");
    let after = ids(folder, "assign .");
    assert_eq!(
        ["Door", "3", "0", "Handle"].map(|it| id(&after, it)),
        ["Door", "1", "2", "Knob"].map(|it| id(&before, it))
    );
    assert!(!before.values().any(|old| *old == id(&after, "New")) && ids(folder, "check .") == after);
    fs::write(folder.join("a.glb"), model(&[("Mat", 6.0)])).unwrap();
    assert_eq!(id(&ids(folder, "assign ."), "Mat"), id(&before, "Mat"));
}

/// strace kills the command at each call in turn that can change a file.
#[test]
#[cfg(target_os = "linux")]
fn a_move_or_copy_that_is_killed_at_any_step_leaves_the_old_state_or_the_new() {
    let (original, ids_before) = prefab();
    let old = contents(original.path());
    let files: Vec<_> = old.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect();
    for command in ["move door/door.glb new/gate.glb", "copy door creak.wav new/gate"] {
        let mut outcomes = [0; 2];
        for calls in [
            "openat",
            "write",
            "fsync",
            "copy_file_range",
            "?mkdir,mkdirat",
            "?rename,renameat,renameat2",
            "?unlink,?rmdir",
            "unlinkat",
        ] {
            for step in 1.. {
                let folder = folder(&files);
                let mut strace = Command::new("strace");
                strace.current_dir(&folder).args([
                    "-o",
                    "/dev/null",
                    "-e",
                    &format!("inject={calls}:signal=KILL:when={step}"),
                ]);
                // Searching the test runner's library path would be hundreds of steps.
                strace
                    .env_remove("LD_LIBRARY_PATH")
                    .arg(env!("CARGO_BIN_EXE_resident"))
                    .arg("id")
                    .args(command.split(' '));
                let run = strace.output().expect("scripts/test installs strace");
                assert!(run.status.code().is_none_or(|code| code == 0), "{}", String::from_utf8_lossy(&run.stderr));

                let report = Ids::check(folder.path()).unwrap();
                let now = contents(folder.path());
                let id = |key: &str| report.ids.iter().find(|it| it.0.as_str() == key).map(|it| it.1.to_string());
                let is_new = match command.starts_with("move") {
                    true => now.len() == old.len() && id("new/gate.glb").as_ref() == Some(&ids_before["door/door.glb"]),
                    false => {
                        let door =
                            json!([id("new/gate/door/door.glb#mesh/Door"), id("new/gate/creak.wav")]).to_string();
                        now.len() == 2 * old.len()
                            && now["new/gate/door/door.json"] == door.as_bytes()
                            && old.iter().all(|(name, bytes)| now[name] == *bytes)
                    }
                };
                assert!(
                    report.errors.is_empty() && report.warnings.is_empty(),
                    "{command} at {calls} {step}: {report:?}"
                );
                assert!(
                    is_new || (now == old && !run.status.success()),
                    "{command} at {calls} {step}: {:?}",
                    now.keys()
                );
                if run.status.success() {
                    break;
                }
                outcomes[usize::from(is_new)] += 1;
            }
        }
        assert!(outcomes[0] > 5 && outcomes[1] > 5, "{outcomes:?}");
    }
}
