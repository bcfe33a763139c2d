//! What a shipped game meets, from a real nginx, under default settings.

use std::time::{Duration, Instant};

use resident::{Asset, Budget, Bytes, Config, Http, IDENTITY, Model, Pack, Placement, Target, View};

use crate::support::encode::{Ktx2, RGBA8};
use crate::support::gltf::Gltf;
use crate::support::nginx::Nginx;
use crate::support::{Clock, Gpu, PORTAL, Rig, Workshop, facing};

const TEXTURES: usize = 12;
/// Each fault lasts while a file of its name is beside the assets.
const FAULTS: &str = r#"
    if (-f $document_root/503) { return 503; }
    if (-f $document_root/404) { return 404; }
    if (-f $document_root/portal) { rewrite ^ /portal.html last; }
    set $turn "";
    if (-f $document_root/mirrors) { set $turn $request_id; }
    if ($turn ~ "^[0-7]") { rewrite ^/assets/(.*) /mirror/$1 last; }"#;

struct Site {
    workshop: Workshop,
    nginx: Nginx,
}

impl Site {
    fn new() -> Self {
        let workshop = Workshop::new();
        let names: Vec<_> = (0..TEXTURES).map(|index| format!("{index}.ktx2")).collect();
        for (index, name) in names.iter().enumerate() {
            let mut texture = Ktx2::noise(RGBA8, 512, 512);
            texture.levels[0][0] = index as u8;
            workshop.put(name, texture);
        }
        let place = |index: usize| [(index % 4) as f32 * 2.0 - 3.0, (index / 4) as f32 * 2.0 - 2.0, 0.0];
        let gltf = Gltf::squares(names.iter().enumerate().map(|(index, name)| (name, place(index))));
        workshop.put("m.gltf", gltf.text("m.bin")).put("m.bin", gltf.buffer).put("../portal.html", PORTAL);
        workshop.cook("assets/a.pack", |it| it.target(Target::Lossless));
        let nginx = Nginx::serve_with(&workshop.path(""), "", FAULTS);
        Self { workshop, nginx }
    }

    /// Copies the assets, which gives each another ETag.
    fn deploy(&self, folder: &str) {
        for file in std::fs::read_dir(self.workshop.path("assets")).unwrap().map(Result::unwrap) {
            let copy = self.workshop.file("../draft", std::fs::read(file.path()).unwrap());
            std::fs::File::open(&copy).unwrap().set_modified(std::time::UNIX_EPOCH + Duration::from_secs(9)).unwrap();
            std::fs::create_dir_all(self.workshop.path(folder)).unwrap();
            std::fs::rename(copy, self.workshop.path(folder).join(file.file_name())).unwrap();
        }
    }

    fn begin(&self, fault: &str) {
        self.workshop.put(&format!("../{fault}"), "");
    }

    fn end(&self, fault: &str) {
        std::fs::remove_file(self.workshop.path(fault)).unwrap();
    }

    /// A manager for the loose files, and one for the pack.
    fn rigs(&self, config: &Config) -> [Rig; 2] {
        let http = || Http::new(&self.nginx.url("assets")).unwrap();
        let pack = pollster::block_on(Pack::open_from(http(), "a.pack")).unwrap();
        [Rig::over(&Gpu::noop(), http(), config.clone()), Rig::over(&Gpu::noop(), pack, config.clone())]
    }
}

struct Player {
    rig: Rig,
    model: Asset<Model>,
    _placed: Placement,
}

impl Player {
    fn new(rig: Rig) -> Self {
        let model = rig.resources.stream("m.gltf");
        Self { _placed: rig.resources.place(&model, IDENTITY), model, rig }
    }

    /// One that has the tails.
    fn ready(rig: Rig) -> Self {
        let player = Self::new(rig);
        drop(player.rig.ready(&player.model));
        player
    }

    fn has_the_picture(&self) -> bool {
        let views: [View; 1] = [facing(400.0)];
        let frame = self.rig.resources.begin_frame(&views);
        let finest = |it: &resident::Material| frame.texture(it.base_color.texture).texture().width() == 512;
        frame.get(&self.model).is_some_and(|it| it.materials().iter().all(finest))
            && frame.coverage().ratio() >= 0.99
            && self.rig.resources.failures().is_empty()
    }
}

fn defaults() -> Config {
    Config::new(Budget::device(Bytes::mib(64)))
}

/// Draws for that long, or until all have the picture. Returns which have.
fn play(players: &[Player], time: Duration) -> Vec<bool> {
    let started = Instant::now();
    loop {
        let results: Vec<_> = players.iter().map(Player::has_the_picture).collect();
        if started.elapsed() >= time || !results.contains(&false) {
            println!("{results:?} after {:.1?}", started.elapsed());
            return results;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Two players are in flight when it begins, and two more ask for their scene during it.
fn heals_after(fault: &str, seconds: u64) {
    let site = Site::new();
    let mut players = Vec::from(site.rigs(&defaults()).map(Player::ready));
    let latecomers = site.rigs(&defaults());
    site.begin(fault);
    players.extend(latecomers.map(Player::new));
    assert_eq!(play(&players, Duration::from_secs(seconds)), [false; 4]);
    site.end(fault);
    assert_eq!(play(&players, Duration::from_secs(10)), [true; 4]);
}

#[test]
fn the_picture_is_back_after_twelve_seconds_of_503() {
    heals_after("503", 12);
}

#[test]
fn the_picture_is_back_after_a_second_of_404() {
    heals_after("404", 1);
}

#[test]
fn the_picture_is_back_after_a_captive_portal() {
    heals_after("portal", 2);
}

#[test]
fn streaming_goes_on_after_a_redeploy() {
    let site = Site::new();
    let players = site.rigs(&defaults()).map(Player::ready);
    site.deploy("assets");
    assert_eq!(play(&players, Duration::from_secs(10)), [true; 2]);
    assert!(players.iter().all(|it| it.rig.resources.take_events().is_empty()));
}

#[test]
fn streaming_goes_on_after_a_deploy_of_other_content() {
    let site = Site::new();
    let players = site.rigs(&defaults()).map(Player::ready);
    for index in 0..TEXTURES {
        site.workshop.put(&format!("{index}.ktx2"), Ktx2::numbered(512, index as u8));
    }
    site.workshop.cook("assets/a.pack", |it| it.target(Target::Lossless));
    site.deploy("assets");
    assert_eq!(play(&players, Duration::from_secs(10)), [true; 2]);
    for player in players {
        assert!(player.rig.resources.take_events().contains(&resident::Event::Reloaded("0.ktx2".into())));
    }
}

#[test]
fn two_mirrors_with_different_etags_are_one_site() {
    let site = Site::new();
    site.deploy("mirror");
    site.begin("mirrors");
    assert_eq!(play(&site.rigs(&defaults()).map(Player::new), Duration::from_secs(10)), [true; 2]);
}

#[test]
fn ten_minutes_of_outage_cost_a_few_requests_a_minute() {
    let outage = |fault| {
        let site = Site::new();
        let clock = Clock::default();
        let players = site.rigs(&clock.drive(defaults())).map(Player::ready);
        site.begin(fault);
        for player in &players {
            while player.rig.resources.failures().len() < TEXTURES {
                play(std::slice::from_ref(player), Duration::from_millis(20));
            }
        }
        let minutes = |count: u64| {
            site.nginx.take_log();
            for _ in 0..count * 120 {
                clock.advance(500);
                assert!(!players.iter().any(Player::has_the_picture));
                std::thread::sleep(Duration::from_millis(2));
            }
            site.nginx.take_log().len() as u64
        };
        minutes(2);
        let requests = minutes(8);
        println!("{fault}: {:.1} requests a minute from each player", requests as f64 / 16.0);
        assert!((16..=16 * 6).contains(&requests), "{requests} requests in eight minutes of {fault}");
        site.end(fault);
        // A probe that was refused just before may be heard of only after the clock has jumped, and then needs a second jump.
        let is_back = |seconds| {
            clock.advance(20_000);
            play(&players, Duration::from_secs(seconds)) == [true; 2]
        };
        assert!(is_back(3) || is_back(10), "{fault}");
    };
    std::thread::scope(|scope| {
        for fault in ["503", "404", "portal"] {
            scope.spawn(move || outage(fault));
        }
    });
}
