//! What a scene from the network may name, and who gets the user's headers.

use std::io::ErrorKind;

use resident::{Http, Manifest, Model};

use super::hasty;
use crate::sources::read;
use crate::support::encode::png;
use crate::support::gltf::Gltf;
use crate::support::server::{Fault, Server};
use crate::support::{Gpu, Rig, Workshop, config};

#[test]
fn a_redirect_is_followed_and_another_origin_gets_no_header() {
    let [home, other] = [b"home", b"else"].map(|text| Server::new(&[("b c", text)]));
    let http = Http::new(&format!("{}?sign=1", home.url)).unwrap().header("X-Key", "secret").unwrap();
    let to = |url: &str| Fault::Status(302, format!("Location: {url}\r\n"));
    home.state().faults = [to("/b%20c"), Fault::None, to(&format!("{}b%20c", other.url))].into();
    assert_eq!(["a", "z"].map(|key| read(&http, key, 1..4).unwrap().bytes().to_vec()), [b"ome", b"lse"]);
    let keys =
        |server: &Server| server.state().requests.iter().map(|it| it.headers.contains_key("x-key")).collect::<Vec<_>>();
    assert_eq!([keys(&home), keys(&other)], [vec![true; 3], vec![false]]);
    assert_eq!(home.state().requests[0].path, "a?sign=1");

    for (location, cause) in [("a", "more than 10 times"), ("file:///a", "no http or https URL")] {
        home.state().always = Some(to(location));
        let error = read(&http, "a", 0..1).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("sign"), "{error}");
    }
    assert!(http.clone().header("X-Key", "a\r\nHost: b").is_err() && http.header("Range", "bytes=0-").is_err());
}

#[test]
fn a_key_stays_under_the_base() {
    let server = Server::new(&[("secret", b"1"), ("assets/%2e%2e/a:b?#", b"2")]);
    let http = Http::new(&format!("{}assets", server.url)).unwrap();
    let urls =
        ["secret", "assets/../secret", "assets/%2e%2E/secret", "assets/..%2fsecret", "assets/..\\secret", "assets2/a"];
    for key in ["../secret", "/secret", "a/../../secret", "..\\secret"]
        .map(String::from)
        .into_iter()
        .chain(urls.map(|it| server.url.clone() + it))
    {
        assert_eq!(read(&http, &key, 0..1).unwrap_err().kind(), ErrorKind::PermissionDenied, "{key}");
    }
    assert!(server.state().requests.is_empty());
    _ = read(&http, "%2e%2e/a:b#", 0..1);
    assert_eq!(server.state().requests[0].path, "assets/%2e%2e/a:b#");
    assert_eq!(read(&http.unconfined(), "../secret", 0..1).unwrap().bytes(), b"1");
    assert!(["ftp://a/", "a/b", "http://", "http://a:99999/"].iter().all(|url| Http::new(url).is_err()));
}

#[test]
fn a_scene_names_no_local_file_and_another_origin_only_if_that_is_allowed() {
    let picture = png(4, [1; 4]);
    let workshop = Workshop::new();
    let other = Server::new(&[("a b.png", &picture)]);
    let local = workshop.file("local.png", picture.clone());
    let names = [format!("{}a%20b.png", other.url), format!("file://{}", local.display()), local.display().to_string()];
    let home = Server::new(&[("m.glb", &Gltf::squares(names.iter().map(|name| (name, [0.0; 3]))).glb())]);
    for (http, failed) in
        [(hasty(&home), 3), (hasty(&home).header("X-Key", "1").unwrap().allow_origin(&other.url).unwrap(), 2)]
    {
        let rig = Rig::over(&Gpu::noop(), http.unconfined(), config(8));
        let model = rig.resources.load::<Model>("m.glb");
        drop(rig.ready(&model));
        assert_eq!((rig.resources.failures().len(), other.state().requests.is_empty()), (failed, failed == 3));
    }
    assert!(other.state().requests.iter().all(|request| !request.headers.contains_key("x-key")));
    workshop.run(&format!("check {}m.glb", home.url)).exits(1).stdout.find("is not allowed").unwrap();
}

#[test]
fn a_manifest_leads_to_its_assets() {
    let workshop = Workshop::new();
    workshop.put("a.txt", "listed").run("manifest build assets --out list.json --base ../assets").exits(0);
    let server = Server::new(&[("lists/list.json", &workshop.bytes("list.json")), ("assets/a.txt", b"listed")]);
    let http = hasty(&server);
    let manifest = pollster::block_on(Manifest::read_from(&http, "lists/list.json")).unwrap();
    let rig = Rig::over(&Gpu::noop(), http.folder(manifest.base()).unwrap(), config(8).manifest(manifest));
    let text = rig.resources.load::<String>("a.txt");
    assert_eq!(rig.ready(&text).get(&text).unwrap(), "listed");
    assert!(http.folder("http://127.0.0.1:1/assets").is_err());
    assert!(workshop.run(&format!("inspect {}lists/list.json", server.url)).exits(0).stdout.contains("a.txt"));
}

#[test]
fn the_command_keeps_a_signature_whole_and_shows_it_to_nobody() {
    let workshop = Workshop::new();
    workshop
        .put("a b.png", png(4, [1; 4]))
        .put("m.glb", Gltf::squares([("a b.png", [0.0; 3])]))
        .cook("a.pack", |it| it);
    let [home, other] = [(); 2].map(|()| Server::new(&[("100%[1].pack", &workshop.bytes("a.pack"))]));
    let url = |rest: &str| format!("{}{rest}?until=00:00&f[a]=secret", home.url.replace("//", "//me:secret@"));
    let layer = format!("--header X-Key:1 --layer {}100%[1].pack", other.url);
    for (command, rest, status) in [
        ("check", "100%[1].pack:a%20b.png", 0),
        ("check", "gone.png", 1),
        ("verify", "100%[1].pack", 0),
        ("inspect", "100%[1].pack:gone.png", 1),
        ("fly --frames 1 --resolution 8x8 --report a.html", "100%[1].pack", 0),
    ] {
        let layer = if command == "verify" { "--header X-Key:1" } else { &layer };
        let run = workshop.run(&format!("{command} {} {layer}", url(rest))).exits(status);
        assert!(!(run.stdout + &run.stderr).contains("secret"), "{command} {rest}");
    }
    assert!(!String::from_utf8(workshop.bytes("a.html")).unwrap().contains("secret"));
    let requests = home.state().requests.clone();
    assert!(
        requests.iter().all(|it| it.path.ends_with("?until=00:00&f[a]=secret") && it.headers.contains_key("x-key"))
    );
    assert_eq!(requests.iter().filter(|it| it.path.starts_with("gone")).count(), 1);
    assert!(other.state().requests.iter().map(|it| it.headers.contains_key("x-key")).max() == Some(false));
}

#[test]
fn the_commands_headers_and_signature_stay_under_the_scenes_folder() {
    let picture = png(4, [1; 4]);
    let server = Server::new(&[("site/in/a.png", &picture), ("site/textures/b.png", &picture), ("admin/c", &picture)]);
    let check = |images: &[&str], options: &str| {
        let model = Gltf::squares(images.iter().map(|name| (name, [0.0; 3])));
        server.state().files.insert("site/in/m.glb".into(), model.glb());
        server.state().requests.clear();
        let run = Workshop::new().run(&format!("check {}site/in/m.glb?sig=1 --header X-Key:1 {options}", server.url));
        let requests = std::mem::take(&mut server.state().requests);
        let trusted = requests.iter().filter(|it| it.headers.contains_key("x-key") || it.path.contains("sig"));
        (run, trusted.filter(|it| !it.path.starts_with("site/in/")).count())
    };
    let (run, leaks) = check(&["a.png", "../textures/b.png"], "");
    run.exits(0).complains("textures/b.png");
    assert_eq!(leaks, 0);
    for image in ["../../admin/c", "/admin/c", "/site/textures/b.png", &format!("{}admin/c", server.url)] {
        let (run, leaks) = check(&[image], "");
        assert_eq!((run.status, leaks), (1, 0), "{image}");
    }
    let own_origin = format!("--allow-origin {}", server.url);
    for way in ["site/in/../textures/b.png", "site/in/%2e%2e%2ftextures%2fb.png"] {
        assert_eq!(check(&[&format!("{}{way}", server.url)], &own_origin).1, 0, "{way}");
    }
    let (run, _) = check(&["../in/a.png"], "");
    assert!(run.status == 0 && !run.stderr.contains("outside"), "{}", run.stderr);
    server.state().faults = [Fault::Status(302, "Location: /admin/c\r\n".into())].into();
    assert_eq!(check(&[], "").1, 0);
    let root = format!("--root {}site", server.url);
    let (run, trusted) = check(&["../textures/b.png", "/site/in/a.png"], &root);
    assert!(run.status == 0 && trusted > 0, "{}", run.stdout);
    let (run, leaks) = check(&["../../admin/c"], &root);
    assert_eq!((run.status, leaks), (1, 0));
}
