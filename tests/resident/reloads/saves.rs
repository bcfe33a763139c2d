//! Each way in which a file is saved, with real files and the system's watcher.

use std::fs;
use std::io::Write as _;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use resident::{Asset, Dir, Texture};

use super::{reloaded, tag};
use crate::support::encode::Ktx2;
use crate::support::{Gpu, Rig, Workshop, config};

const FILE: &str = "assets/art/a.ktx2";

fn put(path: impl AsRef<Path>, bytes: &[u8]) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Saves three times, since a watcher may survive the first only in part. `start` makes the first file.
fn follows_in(dir: impl Fn(Dir) -> Dir, start: impl Fn(&Path, &[u8]), save: impl Fn(&Path, &[u8]) + Sync) {
    let folder = tempfile::tempdir().unwrap();
    start(folder.path(), &Ktx2::numbered(128, 0).bytes());
    let rig = Rig::over(&Gpu::new(), dir(Dir::new(folder.path().join("assets"))), config(16).watch(true));
    let texture: Asset<Texture> = rig.resources.load("art/a.ktx2");
    drop(rig.ready(&texture));
    for number in 1..=3 {
        let file = Ktx2::numbered(128, number);
        let frame = std::thread::scope(|scope| {
            scope.spawn(|| save(folder.path(), &file.bytes()));
            rig.until(&[], |frame| tag(&rig, frame, &texture).expect("a frame has a fallback") == number)
        });
        assert!(rig.gpu.level(frame.texture(&texture).texture(), 0) == file.levels[0]);
    }
    assert_eq!(reloaded(&rig).len(), 3);
    drop(texture);
    rig.finish();
}

fn in_place(folder: &Path, bytes: &[u8]) {
    put(folder.join(FILE), bytes);
}

fn follows(save: impl Fn(&Path, &[u8]) + Sync) {
    follows_in(|dir| dir, in_place, save);
}

#[test]
fn writing_in_place() {
    follows(|folder, bytes| fs::File::options().write(true).open(folder.join(FILE)).unwrap().write_all(bytes).unwrap());
}

#[test]
fn truncating_and_writing_slowly() {
    follows(|folder, bytes| {
        let mut file = fs::File::create(folder.join(FILE)).unwrap();
        for piece in bytes.chunks(30_000) {
            std::thread::sleep(Duration::from_millis(90));
            file.write_all(piece).unwrap();
        }
    });
}

#[test]
fn renaming_a_temporary_file() {
    follows(|folder, bytes| {
        put(folder.join("assets/art/.a.tmp"), bytes);
        fs::rename(folder.join("assets/art/.a.tmp"), folder.join(FILE)).unwrap();
    });
}

#[test]
fn deleting_and_creating() {
    follows(|folder, bytes| {
        fs::remove_file(folder.join(FILE)).unwrap();
        std::thread::sleep(Duration::from_millis(120));
        in_place(folder, bytes);
    });
}

#[test]
fn replacing_the_whole_folder() {
    follows(|folder, bytes| {
        put(folder.join("new/art/a.ktx2"), bytes);
        fs::rename(folder.join("assets"), folder.join("old")).unwrap();
        fs::rename(folder.join("new"), folder.join("assets")).unwrap();
        fs::remove_dir_all(folder.join("old")).unwrap();
    });
    follows(|folder, bytes| {
        fs::remove_dir_all(folder.join("assets")).unwrap();
        std::thread::sleep(Duration::from_millis(120));
        in_place(folder, bytes);
    });
}

#[test]
fn switching_a_git_branch() {
    let git = |folder: &Path, line: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]);
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        assert!(git.args(line.split(' ')).current_dir(folder).output().unwrap().status.success(), "{line}");
    };
    let branches = |folder: &Path, _: &[u8]| {
        git(folder, "init");
        for number in (0..=3).rev() {
            in_place(folder, &Ktx2::numbered(128, number).bytes());
            [&format!("checkout -b b{number}"), "add .", "commit -m saved"].iter().for_each(|line| git(folder, line));
        }
    };
    // The file ends with a texel of level 0.
    follows_in(|dir| dir, branches, |folder, bytes| git(folder, &format!("checkout b{}", bytes[bytes.len() - 3])));
}

#[test]
#[cfg(unix)]
fn files_behind_symbolic_links() {
    let point = |link: &Path, target: &str| {
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, link.with_extension("new")).unwrap();
        fs::rename(link.with_extension("new"), link).unwrap();
    };
    let behind = |folder: &Path, bytes: &[u8]| put(folder.join("store/a.ktx2"), bytes);
    for (link, target) in [(FILE, "../../store/a.ktx2"), ("assets/art", "../store"), ("assets/art", "./../store")] {
        let start = |folder: &Path, bytes: &[u8]| (behind(folder, bytes), point(&folder.join(link), target)).1;
        follows_in(Dir::unconfined, start, behind);
    }
    let beside = |folder: &Path, bytes: &[u8]| put(folder.join("assets/art/b.ktx2"), bytes);
    follows_in(|dir| dir, |folder, bytes| (beside(folder, bytes), point(&folder.join(FILE), "./b.ktx2")).1, beside);
    let repoint = |folder: &Path, bytes: &[u8]| {
        let store = format!("store{}", bytes[bytes.len() - 3]);
        put(folder.join(&store).join("a.ktx2"), bytes);
        point(&folder.join("assets/art"), &format!("../{store}"));
    };
    follows_in(Dir::unconfined, repoint, repoint);
}

#[test]
fn a_polled_folder() {
    follows_in(Dir::polled, in_place, in_place);
}

#[test]
fn cooking_a_pack_again_reloads_only_what_differs() {
    for watches in [true, false] {
        let workshop = Workshop::new();
        let cook = |number| {
            workshop
                .put("a.ktx2", Ktx2::numbered(128, number))
                .cook("a.pack", |it| it.target(resident::Target::Lossless))
        };
        workshop.put("b.ktx2", Ktx2::numbered(512, 7));
        cook(0);
        let rig = Rig::over(&Gpu::new(), workshop.open("a.pack"), config(16).watch(watches));
        let [a, b] = ["a.ktx2", "b.ktx2"].map(|key| rig.resources.stream::<Texture>(key));
        drop((rig.ready(&a), rig.ready(&b)));
        for number in 1..=2 {
            cook(number);
            (!watches).then(|| rig.resources.reload("a.ktx2"));
            drop(rig.until(&[], |frame| tag(&rig, frame, &a) == Some(number)));
        }
        assert_eq!(rig.levels("b.ktx2", resident::Role::Any).1, Ktx2::numbered(512, 7).levels);
        assert_eq!(reloaded(&rig), ["a.ktx2"; 2]);
    }
}
