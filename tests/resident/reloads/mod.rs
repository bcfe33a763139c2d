//! Files that change while their assets are in use.

mod coherence;
mod commands;
mod saves;

use std::time::Duration;

use resident::{
    Asset, Bytes, Config, Demand, ErrorKind, Event, Frame, Memory, MipLevel, Model, Shader, State, Texture,
};

use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Clock, Gpu, PATIENCE, Rig, config, each_rig, facing};

/// That of a [numbered](Ktx2::numbered) texture, as the GPU has it.
fn tag(rig: &Rig, frame: &Frame, texture: impl Into<resident::Handle<Texture>>) -> Option<u8> {
    let texture = frame.texture(texture);
    (!texture.presence().is_fallback()).then(|| rig.gpu.level(texture.texture(), 0)[1])
}

fn watching(config: Config) -> (Memory, Rig) {
    let files = Memory::new();
    (files.clone(), Rig::over(&Gpu::new(), files, config.watch(true).debounce(Duration::from_millis(2))))
}

fn reloaded(rig: &Rig) -> Vec<String> {
    let key = |event| if let Event::Reloaded(key) = event { Some(key.to_string()) } else { None };
    rig.resources.take_events().into_iter().filter_map(key).collect()
}

#[test]
fn a_streamed_texture_comes_back_at_its_levels_without_a_blurred_frame() {
    each_rig(config(16), |rig| {
        let texture = rig.stream::<Texture>("a.ktx2", Ktx2::numbered(1024, 1));
        let demand = || rig.resources.demand(&texture, Demand::level(MipLevel::new(1)));
        drop(rig.until(&[], |frame| (demand(), frame.texture(&texture).texture().width() == 512).1));
        let uploaded = rig.resources.counters().uploaded_bytes;
        rig.files.put("a.ktx2", Ktx2::numbered(1024, 2));
        rig.resources.reload("a.ktx2");
        drop(rig.until(&[], |frame| {
            demand();
            assert_eq!(frame.texture(&texture).texture().width(), 512);
            tag(rig, frame, &texture) == Some(2)
        }));
        assert!(rig.resources.counters().uploaded_bytes - uploaded < Bytes::kib(1400), "level 0 was uploaded");
        assert_eq!(reloaded(rig), ["a.ktx2"]);
    });
}

#[test]
fn an_asset_can_be_dropped_at_any_step_of_its_reload() {
    for (steps, tag) in (0..5).flat_map(|steps| [(steps, 1), (steps, 2)]) {
        let rig = Rig::new(&Gpu::noop(), config(16).workers(0));
        let texture = rig.load::<Texture>("a", Ktx2::numbered(4, 1));
        let text = rig.load::<String>("b", "1");
        rig.files.put("a", Ktx2::numbered(4, tag));
        rig.files.put("b", tag.to_string());
        ["a", "b"].into_iter().for_each(|file| rig.resources.reload(file));
        rig.steps(steps);
        drop((texture, text));
        drop(rig.settle(&[]));
        assert_eq!(rig.resources.assets(), []);
        rig.finish();
    }
}

#[test]
fn a_scope_retries_a_reload_that_has_failed() {
    each_rig(config(16), |rig| {
        rig.files.put("a.ktx2", Ktx2::numbered(4, 1));
        let scope = rig.resources.scope("level");
        let texture = scope.add::<Texture>("a.ktx2");
        assert_eq!(tag(rig, &rig.settle(&[]), texture), Some(1));
        rig.files.put("a.ktx2", "half saved");
        rig.resources.reload("a.ktx2");
        drop(rig.until(&[], |_| !rig.resources.failures().is_empty()));
        rig.files.put("a.ktx2", Ktx2::numbered(4, 2));
        scope.retry();
        drop(rig.until(&[], |frame| tag(rig, frame, texture) == Some(2)));
    });
}

#[test]
fn the_same_content_uploads_nothing_and_streams_on_from_the_new_file() {
    each_rig(config(16), |rig| {
        let mut file = Ktx2::numbered(1024, 1);
        let texture = rig.stream::<Texture>("a.ktx2", file.clone());
        let version = rig.ready(&texture).texture(&texture).version();
        let uploaded = rig.resources.counters().uploaded_bytes;
        // No level that is resident changes.
        file.levels[0][1] = 9;
        rig.files.put("a.ktx2", file.clone());
        rig.resources.reload("a.ktx2");
        assert_eq!(rig.ready(&texture).texture(&texture).version(), version);
        assert_eq!((rig.resources.counters().uploaded_bytes, reloaded(rig)), (uploaded, vec![]));

        let whole: Asset<Texture> = rig.resources.load("a.ktx2");
        assert_eq!(tag(rig, &rig.ready(&whole), &whole), Some(9));
        // Now one does, and the file's first bytes are the same.
        file.levels[0][1] = 7;
        rig.files.put("a.ktx2", file);
        rig.resources.reload("a.ktx2");
        assert_eq!(tag(rig, &rig.ready(&whole), &whole), Some(7));
    });
}

#[test]
fn the_last_good_version_stays_and_the_error_shows_until_a_good_save() {
    let (files, rig) = watching(config(16));
    let texture: Asset<Texture> = rig.resources.load("a.ktx2");
    assert!(rig.refusal(&texture).contains("no such file"));
    files.insert("a.ktx2", Ktx2::numbered(128, 1));
    drop(rig.until(&[], |frame| tag(&rig, frame, &texture) == Some(1)));
    let half = Ktx2::numbered(128, 99).bytes()[..50_000].to_vec();
    // The last good save is the same as the one before.
    for (bad, good) in [(Some(half), 2), (Some(b"text".into()), 3), (None, 4), (Some(Vec::new()), 4)] {
        let before = tag(&rig, &rig.resources.begin_frame(&[]), &texture);
        bad.map_or_else(|| _ = files.remove("a.ktx2"), |bad| files.insert("a.ktx2", bad));
        drop(rig.until(&[], |_| matches!(rig.resources.state(&texture), State::Failed(_))));
        assert_eq!(tag(&rig, &rig.settle(&[]), &texture), before);
        assert!(matches!(&rig.resources.failures()[..], [only] if only.to_string().starts_with("a.ktx2: ")));
        files.insert("a.ktx2", Ktx2::numbered(128, good));
        drop(rig.until(&[], |_| rig.resources.state(&texture) == State::Ready));
        assert_eq!((tag(&rig, &rig.settle(&[]), &texture), rig.resources.failures()), (Some(good), vec![]));
    }
    drop(texture);
    rig.finish();
}

#[test]
fn a_shader_that_does_not_compile_keeps_the_old_one() {
    each_rig(config(16), |rig| {
        let shader = rig.load::<Shader>("a.wgsl", "const A = 1;");
        let save = |text: &str| {
            rig.files.put("a.wgsl", text);
            rig.resources.reload("a.wgsl");
            let outcome = rig.resources.wait(&shader, PATIENCE);
            let frame = rig.resources.begin_frame(&[]);
            (outcome.is_ok(), frame.get(&shader).unwrap().source.trim().to_owned(), frame.version(&shader).unwrap())
        };
        let [same, broken, new] = ["const A = 1;", "const A = ;", "const A = 2;"].map(save);
        assert_eq!((same.0, broken), (true, (false, same.1, same.2)));
        assert!(new.0 && new.1.contains('2') && new.2 != same.2);
    });
}

#[test]
fn saves_are_coalesced_and_only_the_newest_is_published() {
    let files = Memory::new();
    let clock = Clock::default();
    let config = clock.drive(config(16)).watch(true).debounce(Duration::from_millis(50));
    let rig = Rig::over(&Gpu::new(), files.clone(), config);
    files.insert("a.ktx2", Ktx2::numbered(128, 0));
    let texture: Asset<Texture> = rig.resources.load("a.ktx2");
    drop(rig.ready(&texture));
    let read = rig.resources.counters().read_bytes;
    for save in 1..10 {
        files.insert("a.ktx2", Ktx2::numbered(128, save));
        clock.advance(40);
        rig.steps(3);
    }
    assert_eq!(rig.resources.counters().read_bytes, read);
    // Each of these is overtaken after one step more than the last.
    for steps in 1..3 {
        clock.advance(60);
        rig.steps(steps);
        files.insert("a.ktx2", Ktx2::numbered(128, 20 + steps as u8));
        rig.steps(10);
        assert_eq!(tag(&rig, &rig.resources.begin_frame(&[]), &texture), Some(0));
    }
    clock.advance(60);
    assert_eq!((tag(&rig, &rig.settle(&[]), &texture), reloaded(&rig).len()), (Some(22), 1));
}

#[test]
fn a_revision_that_does_not_fit_beside_the_old_one_waits_for_a_larger_budget() {
    each_rig(config(8), |rig| {
        let texture = rig.load::<Texture>("a.ktx2", Ktx2::numbered(1024, 1));
        rig.files.put("a.ktx2", Ktx2::numbered(1024, 2));
        rig.resources.reload("a.ktx2");
        let error = rig.resources.wait(&texture, PATIENCE).unwrap_err();
        assert!(error.kind() == ErrorKind::OverBudget && error.to_string().contains("of 8.0 MiB"), "{error}");
        assert_eq!(tag(rig, &rig.settle(&[]), &texture), Some(1));
        rig.resources.set_budget(resident::Budget::device(error.sufficient_limit().unwrap())).unwrap();
        drop(rig.until(&[], |frame| tag(rig, frame, &texture) == Some(2)));
    });
}

#[test]
fn a_preview_is_private_and_can_be_discarded() {
    each_rig(config(16), |rig| {
        let texture = rig.load::<Texture>("a.ktx2", Ktx2::numbered(128, 1));
        let preview = rig.resources.preview("a.ktx2", Ktx2::numbered(256, 2));
        assert_eq!(tag(rig, &rig.ready(&texture), &texture), Some(2));
        let other = Rig::over(&rig.gpu, rig.files.clone(), config(16));
        assert_eq!(other.levels("a.ktx2", resident::Role::Any).1[0][1], 1);
        drop(preview);
        assert_eq!(tag(rig, &rig.ready(&texture), &texture), Some(1));
    });
}

#[test]
fn a_texture_that_is_overwritten_a_thousand_times_in_a_flight_is_always_there() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let names = ["a.ktx2", "b.ktx2", "c.ktx2"];
    for name in names.iter() {
        save(name, &Ktx2::numbered(256, 0).bytes());
    }
    save("m.glb", &Gltf::squares(names.map(|name| (name, [0.0; 3]))).glb());
    let gpu = Gpu::new();
    let config = config(1).watch(true).debounce(Duration::from_millis(1));
    let rig = Rig::over(&gpu, resident::Dir::new(folder.path()), config);
    let model: Asset<Model> = rig.resources.stream("m.glb");
    let placed = rig.resources.place(&model, resident::IDENTITY);
    let texture = rig.ready(&model).get(&model).unwrap().materials()[0].base_color.texture;
    let mut seen = std::collections::BTreeSet::new();
    let mut tick = 0.0f32;
    std::thread::scope(|scope| {
        let artist = scope.spawn(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            for count in 1..=1000 {
                let good = Ktx2::numbered(256, (count % 199) as u8).bytes();
                match rng.u8(..if count < 1000 { 10 } else { 1 }) {
                    7 => save("a.ktx2", &Ktx2::numbered(256, 255).bytes()[..rng.usize(..good.len())]),
                    8 => save("a.ktx2", b"nonsense"),
                    9 => drop(std::fs::remove_file(folder.path().join("a.ktx2"))),
                    _ => save("a.ktx2", &good),
                }
                std::thread::sleep(Duration::from_micros(rng.u64(..12_000)));
            }
        });
        while !artist.is_finished() {
            tick += 0.01;
            let frame = rig.resources.begin_frame(&[facing(170.0 + 130.0 * tick.sin())]);
            seen.insert(tag(&rig, &frame, texture).expect("a frame has a fallback"));
            assert!(gpu.allocated_on_device() <= 1 << 20 && rig.resources.usage().device().peak <= Bytes::mib(1));
        }
    });
    drop(
        rig.until(&[facing(300.0)], |frame| {
            frame.is_settled() && tag(&rig, frame, texture) == Some((1000 % 199) as u8)
        }),
    );
    assert!(seen.len() > 3 && !seen.contains(&255), "{seen:?}");
    drop((model, placed));
    rig.finish();
    gpu.wait();
    assert_eq!(gpu.allocated_on_device(), 0);
}
