//! Validators, variants, and servers that never finish.

use std::io::ErrorKind;
use std::time::Duration;

use resident::{Bytes, Demand, DerivedCache, Pack, Presence, Retry, State, Texture};

use super::hasty;
use crate::sources::read;
use crate::support::encode::{Ktx2, noise};
use crate::support::server::{Fault, Server};
use crate::support::{Gpu, PORTAL, Rig, Workshop, config};

const SAME_SECOND: &str = "Last-Modified: Sat, 01 Jan 2000 00:00:00 GMT\r\nDate: Sat, 01 Jan 2000 00:00:00 GMT\r\n";

#[test]
fn ranges_are_not_joined_under_a_weak_validator() {
    for head in ["ETag: W/\"1\"\r\n", SAME_SECOND] {
        let server = Server::new(&[("a", &noise(1000, 1))]);
        server.state().always = Some(Fault::Headers(head));
        let http = hasty(&server);
        let first = read(&http, "a", 0..500).unwrap();
        server.state().files.insert("a".into(), noise(1000, 2));
        let second = read(&http, "a", 500..1000).unwrap();
        assert!(first.revision() != second.revision() || [first.bytes(), second.bytes()].concat() == noise(1000, 1));
    }
}

#[test]
fn a_pack_is_read_by_range_without_a_strong_validator() {
    let workshop = Workshop::new();
    workshop.put("a.txt", "text").put("large/b.bin", noise(8 << 20, 1)).cook("a.pack", |it| it);
    for fault in [Fault::Headers("ETag: W/\"1\"\r\n"), Fault::NoValidators] {
        let server = Server::new(&[("a.pack", &workshop.bytes("a.pack"))]);
        server.state().always = Some(fault);
        let http = hasty(&server);
        let pack = pollster::block_on(Pack::open_from(http.clone(), "a.pack")).unwrap();
        assert_eq!(read(&pack, "a.txt", 0..9).unwrap().bytes(), b"text");
        assert!(http.counters().received_bytes < Bytes::mib(1));
    }
}

#[test]
fn the_disk_cache_keeps_variants_apart() {
    let server = Server::new(&[]);
    let folder = tempfile::tempdir().unwrap();
    let run = |head, language, text: &str| {
        server.state().always = Some(Fault::Headers(head));
        server.state().files.insert("a".into(), text.into());
        let http = hasty(&server).cache(DerivedCache::new(folder.path(), Bytes::mib(1)));
        let http = http.header("Accept-Language", language).unwrap();
        assert_eq!(read(&http, "a", 0..9).unwrap().bytes(), text.as_bytes());
        http.counters().cached_bytes.get()
    };
    let by_language = "ETag: \"1\"\r\nVary: Accept-Language\r\n";
    assert_eq!(
        [run(by_language, "en", "red"), run(by_language, "de", "rot"), run(by_language, "en", "red")],
        [0, 0, 3]
    );
    let by_anything = "ETag: \"2\"\r\nVary: Accept\r\nVary: *\r\n";
    assert_eq!([run(by_anything, "fr", "one"), run(by_anything, "fr", "two")], [0, 0]);
}

#[test]
fn a_page_in_the_place_of_a_file_is_never_its_content() {
    let server = Server::new(&[("a.bin", PORTAL.as_bytes()), ("b.bin", b"bytes"), ("a.html", PORTAL.as_bytes())]);
    server.state().always = Some(Fault::Headers("ETag: \"1\"\r\nContent-Type: text/html; charset=utf-8\r\n"));
    for range in [0..0, 0..9, 5..9, 900..909] {
        let error = read(&hasty(&server), "a.bin", range).unwrap_err();
        assert!(error.to_string().contains("HTML page"), "{error}");
    }
    assert!(read(&hasty(&server), "b.bin", 1..3).is_ok() && read(&hasty(&server), "a.html", 0..9).is_ok());
}

#[test]
fn a_server_that_drips_is_given_up() {
    for fault in [Fault::DripBody, Fault::DripHead] {
        let server = Server::new(&[("a", &noise(100_000, 1))]);
        server.state().always = Some(fault);
        let http = hasty(&server).retry(Retry::default().times(1).timeout(Duration::from_millis(300)));
        let rig = Rig::over(&Gpu::noop(), http, config(8));
        let refusal = rig.refusal(&rig.resources.load::<Vec<u8>>("a"));
        assert!(refusal.contains("300ms") && refusal.contains("2 tries"), "{refusal}");
    }
}

#[test]
fn a_dead_server_is_not_asked_for_each_file_in_turn() {
    let server = Server::new(&[]);
    server.state().always = Some(Fault::Stall);
    let retry = Retry::default().delay(Duration::from_millis(20)).timeout(Duration::from_millis(200));
    let rig = Rig::over(&Gpu::noop(), hasty(&server).retry(retry), config(8));
    let assets: Vec<_> = (0..100).map(|index| rig.resources.load::<String>(format!("{index}"))).collect();
    drop(rig.until(&[], |_| assets.iter().all(|it| rig.resources.state(it) != State::Loading)));
    assert!(server.state().requests.len() <= 30, "{}", server.state().requests.len());
}

#[test]
fn a_few_bad_files_fail_no_good_one() {
    let server = Server::new(&[("good", b"text")]);
    let http = hasty(&server);
    server.state().always = Some(Fault::Status(500, String::new()));
    for name in ["a", "b", "c", "d"] {
        assert_eq!(read(&http, name, 0..4).unwrap_err().kind(), ErrorKind::Other);
    }
    server.state().always = None;
    assert_eq!(read(&http, "good", 0..4).unwrap().bytes(), b"text");
}

#[test]
fn a_server_that_gives_its_front_page_for_what_it_lacks_is_not_down() {
    let server = Server::new(&[("good.txt", b"text")]);
    server.state().always = Some(Fault::FrontPage);
    let rig = Rig::over(&Gpu::noop(), hasty(&server).connections(1), config(8).workers(0));
    let missing: Vec<_> = (0..40).map(|index| rig.resources.load::<String>(format!("{index}.txt"))).collect();
    let good = rig.resources.load::<String>("good.txt");
    drop(rig.until(&[], |_| missing.iter().chain([&good]).all(|it| rig.resources.state(it) != State::Loading)));
    assert_eq!(rig.resources.failures().len(), missing.len());
}

#[test]
fn a_texture_streams_from_a_server_that_has_a_new_tag_for_each_answer() {
    let server = Server::new(&[]);
    let rig = Rig::over(&Gpu::noop(), hasty(&server), config(8));
    server.state().files.insert("a.ktx2".into(), Ktx2::numbered(512, 1).into());
    server.state().always = Some(Fault::NewTags);
    let texture = rig.resources.stream::<Texture>("a.ktx2");
    drop(rig.until(&[], |frame| {
        rig.resources.demand(&texture, Demand::pixels(512.0));
        frame.texture(&texture).presence() == Presence::Whole
    }));
    assert!(server.state().requests.len() <= 20, "{}", server.state().requests.len());
}

#[test]
fn check_goes_through_the_tries_once_when_a_server_fails_after_its_first_answer() {
    let server = Server::new(&[("a.png", &crate::support::encode::png(4, [1; 4]))]);
    server.state().faults = [Fault::None].into();
    server.state().always = Some(Fault::Status(503, "Retry-After: 0\r\n".into()));
    Workshop::new().run(&format!("check {}a.png", server.url)).exits(1).says("answers 503");
    assert_eq!(server.state().requests.len(), 5);
}
