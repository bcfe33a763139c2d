use std::io::ErrorKind;
use std::time::Duration;

use resident::{Bytes, Demand, Http, Retry, Texture};

use super::hasty;
use crate::sources::{FILES, read, suite};
use crate::support::encode::{Ktx2, noise};
use crate::support::server::{Fault, Server};
use crate::support::{Gpu, Rig, config};

fn status(status: u16, head: &str) -> Fault {
    Fault::Status(status, head.into())
}

#[test]
fn the_suite_passes_whatever_the_server_makes_of_ranges() {
    use Fault::*;
    for fault in [None, IgnoreRanges, Gzip, GzipRange, HiddenGzipRange, NoValidators, AtMost(7), WrongRange] {
        println!("{fault:?}");
        let server = Server::new(&FILES);
        server.state().always = Some(fault);
        suite(hasty(&server), Some(&|| drop(server.state().files.insert("digits.txt".into(), "9876543210".into()))));
    }
}

#[test]
fn the_suite_passes_when_every_other_request_fails() {
    for fault in [Fault::Stall, Fault::StallInBody, Fault::CutShort, status(429, ""), status(503, "")] {
        println!("{fault:?}");
        let server = Server::new(&FILES);
        server.state().faults = [fault, Fault::None].into_iter().cycle().take(12).collect();
        let http =
            hasty(&server).retry(Retry::default().times(6).delay(Duration::ZERO).timeout(Duration::from_millis(300)));
        suite(http.clone(), None);
        assert!(http.counters().retries >= 4 && http.counters().pending_bytes == Bytes::ZERO, "{:?}", http.counters());
    }
}

#[test]
fn a_503_is_tried_four_times_in_all_and_a_404_once() {
    let server = Server::new(&[]);
    let rig = Rig::over(&Gpu::noop(), hasty(&server), config(8));
    for (code, tries) in [(404, 1), (403, 1), (503, 4), (429, 4)] {
        server.state().always = Some(status(code, ""));
        let refusal = rig.refusal(&rig.resources.load::<Texture>(format!("{code}.png")));
        assert!(refusal.contains(&format!("{}{code}.png: the server answers {code}", server.url)), "{refusal}");
        assert_eq!(std::mem::take(&mut server.state().requests).len(), tries);
    }
}

#[test]
fn it_waits_a_second_and_then_two_or_as_long_as_the_server_says() {
    let date = "Date: Sat, 01 Jan 2000 00:00:00 GMT\r\nRetry-After: Sat, 01 Jan 2000 00:00:01 GMT\r\n";
    let gaps = |http: fn(&Server) -> Http, faults: [Fault; 2]| {
        let server = Server::new(&FILES);
        server.state().faults = faults.into();
        // The manager's own timeout does not cut the waits short.
        let rig = Rig::over(
            &Gpu::noop(),
            http(&server),
            config(8).retry(Retry::default().timeout(Duration::from_millis(50))),
        );
        drop(rig.ready(&rig.resources.load::<String>("digits.txt")));
        server.state().requests.windows(2).map(|pair| (pair[1].time - pair[0].time).as_secs_f64()).collect::<Vec<_>>()
    };
    let usual = gaps(|server| Http::new(&server.url).unwrap(), [status(503, ""), status(500, "")]);
    let told = gaps(hasty, [status(429, "Retry-After: 1\r\n"), status(503, date)]);
    assert!(usual[0] >= 0.75 && usual[1] >= 1.5 && told[0] >= 1.0 && told[1] >= 1.0, "{usual:?} {told:?}");

    let server = Server::new(&FILES);
    server.state().always = Some(status(503, "Retry-After: 86400\r\n"));
    assert!(read(&hasty(&server), "digits.txt", 0..1).unwrap_err().to_string().contains("asks for a wait of 86400s"));
}

#[test]
fn a_server_that_ignores_ranges_costs_one_download_and_gives_one_warning() {
    let file = Ktx2::numbered(512, 7).bytes();
    let server = Server::new(&[("a.ktx2", &file), ("b.ktx2", &file)]);
    server.state().always = Some(Fault::IgnoreRanges);
    let rig = Rig::over(&Gpu::new(), hasty(&server), config(8));
    let textures = ["a.ktx2", "b.ktx2"].map(|key| rig.resources.stream::<Texture>(key));
    let frame = rig.until(&[], |frame| {
        for texture in textures.iter() {
            rig.resources.demand(texture, Demand::pixels(512.0));
        }
        textures.iter().all(|texture| frame.texture(texture).presence() == resident::Presence::Whole)
    });
    assert_eq!(rig.gpu.first_texels(frame.texture(&textures[0]).view())[..2], [[0, 7, 0, 255], [1, 7, 0, 255]]);
    let warnings: Vec<_> = textures.iter().flat_map(|texture| rig.resources.warnings(texture)).collect();
    assert!(warnings.len() == 1 && warnings[0].contains("ignores ranges"), "{warnings:?}");
    assert_eq!(server.state().requests.len(), 2);
}

#[test]
fn a_whole_file_over_the_limit_is_refused_also_when_it_is_compressed() {
    for (fault, limit, is_read) in
        [(Fault::IgnoreRanges, 9999, false), (Fault::Gzip, 9999, false), (Fault::Gzip, 10_000, true)]
    {
        let server = Server::new(&[("zeros", &[0; 10_000])]);
        server.state().always = Some(fault);
        let outcome = read(&hasty(&server).whole_files(Bytes::new(limit)), "zeros", 5..9);
        assert_eq!(
            outcome.map(|it| it.bytes().len()).map_err(|it| it.kind()),
            if is_read { Ok(4) } else { Err(ErrorKind::OutOfMemory) }
        );
    }
}

#[test]
fn a_file_that_is_swapped_is_never_mixed() {
    let old = noise(100, 1);
    let new = noise(100, 2);
    let server = Server::new(&[("a", &old), ("a.ktx2", &Ktx2::numbered(512, 1).bytes())]);
    server.state().faults = [Fault::AtMost(50), Fault::Swap(new.clone())].into();
    assert_eq!(read(&hasty(&server), "a", 0..100).unwrap().bytes(), new);

    let rig = Rig::over(&Gpu::new(), hasty(&server), config(8));
    let texture = rig.resources.stream::<Texture>("a.ktx2");
    drop(rig.ready(&texture));
    server.state().faults = [Fault::Swap(Ktx2::numbered(512, 2).bytes())].into();
    let is_new = || server.state().faults.is_empty();
    let frame = rig.until(&[], |frame| {
        rig.resources.demand(&texture, Demand::pixels(512.0));
        is_new() && frame.is_settled()
    });
    let tags: Vec<_> = rig.gpu.first_texels(frame.texture(&texture).view()).iter().map(|texel| texel[1]).collect();
    let told = format!("{:?} {:?}", rig.resources.failures(), rig.resources.warnings(&texture));
    assert!(tags == [2; 10] || (tags == [1; 7] && told.contains("changed")), "{tags:?} {told}");
}

#[test]
fn a_pack_that_came_whole_is_followed_when_it_is_reloaded() {
    let workshop = crate::support::Workshop::new();
    let server = Server::new(&[]);
    let publish = |text: &str| {
        workshop.put("a.txt", text).cook("a.pack", |it| it);
        server.state().files.insert("a.pack".into(), workshop.bytes("a.pack"));
    };
    server.state().always = Some(Fault::IgnoreRanges);
    publish("old");
    let rig = Rig::over(
        &Gpu::noop(),
        pollster::block_on(resident::Pack::open_from(hasty(&server), "a.pack")).unwrap(),
        config(8),
    );
    let text = rig.resources.load::<String>("a.txt");
    assert_eq!(rig.ready(&text).get(&text).unwrap(), "old");
    publish("newer");
    rig.resources.reload("a.txt");
    drop(rig.until(&[], |frame| frame.get(&text).unwrap() == "newer"));
}

#[test]
fn the_longest_retry_after_holds() {
    let server = Server::new(&FILES);
    let http = hasty(&server);
    let keys = ["digits.txt", "crates.bin"];
    server.state().is_held = true;
    server.state().faults = ["Retry-After: 2\r\n", "Retry-After: 0\r\n"].map(|head| status(429, head)).into();
    std::thread::scope(|scope| {
        for key in keys.iter() {
            drop(scope.spawn(|| read(&http, key, 0..1).unwrap()));
        }
        server.until(|state| state.requests.len() == 2);
        server.state().is_held = false;
    });
    let requests = &server.state().requests;
    assert!(requests[3].time - requests[1].time >= Duration::from_secs(2));
}

#[test]
fn the_disk_cache_follows_a_return_to_an_older_file_and_any_line_that_says_no_store() {
    let server = Server::new(&[]);
    let folder = tempfile::tempdir().unwrap();
    let run = |head, text: &str| {
        server.state().always = Some(Fault::Headers(head));
        server.state().files.insert("a".into(), text.into());
        let http = hasty(&server).cache(resident::DerivedCache::new(folder.path(), Bytes::mib(1)));
        assert_eq!(read(&http, "a", 0..9).unwrap().bytes(), text.as_bytes());
        std::fs::read_dir(&folder).unwrap().count()
    };
    assert_eq!(run("ETag: \"1\"\r\nCache-Control: no-cache\r\nCache-Control: no-store\r\n", "secret"), 0);
    assert!(run("Last-Modified: Sun, 02 Jan 2000 00:00:00 GMT\r\n", "newer") > 0);
    run("Last-Modified: Sat, 01 Jan 2000 00:00:00 GMT\r\n", "older");
}
