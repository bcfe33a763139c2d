use std::collections::HashSet;
use std::process::Command;

use resident::{Bytes, DerivedCache, Http, Pack};

use crate::sources::{FILES, read, suite};
use crate::support::encode::{noise, png};
use crate::support::gltf::Gltf;
use crate::support::nginx::Nginx;
use crate::support::{Workshop, psnr};

fn stocked() -> Workshop {
    let workshop = Workshop::new();
    for &(name, bytes) in FILES.iter() {
        _ = workshop.put(name, bytes);
    }
    workshop
}

#[test]
fn the_suite_passes_for_loose_files_a_cache_and_a_pack() {
    for has_cache in [false, true] {
        let workshop = stocked();
        let nginx = Nginx::serve_with(&workshop.path(""), "", "gzip on; gzip_types *; gzip_min_length 1;");
        let http = Http::new(&nginx.url("assets")).unwrap();
        let http =
            if has_cache { http.cache(DerivedCache::new(workshop.path("downloads"), Bytes::mib(8))) } else { http };
        suite(http, Some(&|| _ = workshop.put("digits.txt", "9")));
        let log = nginx.take_log();
        assert!(log.iter().map(|it| it.connection).collect::<HashSet<_>>().len() <= 6 && log.len() > 12);

        workshop.put("digits.txt", FILES[0].1).cooker().keep_going().cook(workshop.path("a.pack")).unwrap();
        let (http, key) = Http::of_file(&nginx.url("a.pack")).unwrap();
        suite(pollster::block_on(Pack::open_from(http, key)).unwrap(), None);
    }
}

#[test]
fn the_cache_is_revalidated_and_capped() {
    let workshop = Workshop::new();
    let file = noise(1 << 20, 1);
    let nginx = Nginx::serve(&workshop.put("a", file.clone()).path("assets"));
    let run = |range| {
        // A file of this very second would be asked for twice.
        let written = std::fs::File::options().write(true).open(workshop.path("assets/a")).unwrap();
        written.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1)).unwrap();
        let http =
            Http::new(&nginx.url("")).unwrap().cache(DerivedCache::new(workshop.path("downloads"), Bytes::kib(600)));
        let bytes = read(&http, "a", range).unwrap().bytes().to_vec();
        (bytes, nginx.take_log().iter().map(|it| it.status).collect::<Vec<_>>(), http.counters().cached_bytes.get())
    };
    assert!(run(70_000..300_000) == (file[70_000..300_000].into(), vec![206], 0));
    assert!(run(100_000..200_001) == (file[100_000..200_001].into(), vec![304], 100_001));
    let file = noise(1 << 21, 2);
    workshop.put("a", file.clone());
    assert!(run(100_000..200_001) == (file[100_000..200_001].into(), vec![206, 206], 0));
    assert!(run(0..u64::MAX).0 == file);
    let kept = std::fs::read_dir(workshop.path("downloads")).unwrap().map(|it| it.unwrap().metadata().unwrap());
    assert!((300 << 10..=600 << 10).contains(&kept.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>()));
}

#[test]
fn a_file_that_is_written_twice_within_a_second_gets_another_revision() {
    let workshop = Workshop::new();
    let nginx = Nginx::serve(&workshop.path(""));
    let http = Http::new(&nginx.url("assets")).unwrap();
    let revisions = ["one", "two", "six"].map(|text| {
        workshop.put("a", text);
        read(&http, "a", 0..2).unwrap().revision()
    });
    assert_eq!(HashSet::from(revisions).len(), 3);
}

#[test]
fn the_commands_take_urls() {
    let workshop = Workshop::new();
    workshop.put("a b.png", png(256, [9, 99, 199, 255])).put("in/m.glb", Gltf::squares([("../a%20b.png", [0.0; 3])]));
    workshop.cook("a.pack", |cooker| cooker);
    let nginx = Nginx::serve_with(&workshop.path(""), "", "if ($http_x_key != 7) { return 403; }");
    let run = |command: &str, path: &str| workshop.run(&format!("{command} {} --header X-Key:7", nginx.url(path)));
    let fly = "fly --frames 1 --warm --resolution 64x64 --screenshot a.png";
    workshop.run(&format!("{fly} assets/in/m.glb")).exits(0);
    let picture = || image::open(workshop.path("a.png")).unwrap().into_rgba8();
    let local = picture();
    for scene in ["assets/in/m.glb", "a.pack", "a.pack:in/m.glb"] {
        run(&format!("{fly} --root {}", nginx.url("")), scene).exits(0);
        assert!(psnr(&picture(), &local) > 45.0, "{scene}");
    }
    for (command, path) in
        [("check", "assets/a%20b.png"), ("check", "a.pack"), ("inspect", "a.pack:in/m.glb"), ("verify", "a.pack")]
    {
        run(command, path).exits(0);
    }
    run("fly --frames 1", "missing.glb").exits(1).complains("missing.glb: the server answers 404");
    workshop.run(&format!("verify {}", nginx.url("a.pack"))).exits(1).complains("answers 403");
}

#[test]
#[cfg(target_os = "linux")]
fn https_needs_a_certificate_that_the_system_trusts() {
    let workshop = Workshop::new();
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    assert!(
        Command::new("openssl")
            .args(words.split_whitespace())
            .current_dir(workshop.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );
    let keys =
        format!("ssl_certificate {:?}; ssl_certificate_key {:?};", workshop.path("cert.pem"), workshop.path("key.pem"));
    let nginx = Nginx::serve_with(&workshop.put("a.png", png(4, [1; 4])).path("assets"), "ssl", &keys);
    let url = nginx.url("a.png").replace("http:", "https:");
    assert!(workshop.run(&format!("check {url}")).exits(1).stdout.contains("certificate"));
    let mut trusting = Command::new(env!("CARGO_BIN_EXE_resident"));
    assert!(
        trusting
            .args(["inspect", &url])
            .env("SSL_CERT_FILE", workshop.path("cert.pem"))
            .output()
            .unwrap()
            .status
            .success()
    );
}
