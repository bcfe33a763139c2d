//! What belongs together changes in one frame.

use std::time::Duration;

use resident::{Asset, AssetType, Error, File, Frame, LoadContext, Loader, Memory, Model, State};
use serde_json::json;

use super::{reloaded, tag, watching};
use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Clock, Gpu, Rig, config, each_rig};

/// The number is in the JSON, in the buffer and in the texture.
fn revision(number: u8) -> [(&'static str, Vec<u8>); 3] {
    let mut gltf = Gltf::new();
    let texture = gltf.texture(json!({"uri": "t.ktx2"}));
    let material = gltf.add("materials", json!({"pbrMetallicRoughness": {"baseColorTexture": texture}}));
    let positions = gltf.floats(&[[number.into(), 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    gltf.show(json!({"attributes": {"POSITION": positions}, "material": material}), [0.0, number.into(), 0.0]);
    gltf.show_square(json!({}), [0.0; 3]);
    [("m.gltf", gltf.text("m.bin").into()), ("m.bin", gltf.buffer), ("t.ktx2", Ktx2::numbered(256, number).bytes())]
}

fn numbers(rig: &Rig, frame: &Frame, model: &Asset<Model>) -> [u8; 3] {
    let (model, instance) = frame.get(model).map(|model| (model, &model.instances()[0])).unwrap();
    let x = rig.gpu.read::<f32>(frame.mesh(instance.mesh).vertices(0))[0];
    assert_eq!(instance.bounds.max()[0], x, "the model has the bounds of another mesh");
    [instance.transform[3][1] as u8, x as u8, tag(rig, frame, model.materials()[0].base_color.texture).unwrap()]
}

#[test]
fn a_model_its_buffer_and_its_texture_are_never_seen_in_mixed_revisions() {
    for workers in [0, 2] {
        let files = Memory::new();
        let clock = Clock::default();
        let mut rng = fastrand::Rng::with_seed(3);
        let config = clock.drive(config(16)).workers(workers).watch(true).debounce(Duration::from_millis(50));
        let rig = Rig::over(&Gpu::new(), files.clone(), config);
        for (name, bytes) in revision(1) {
            files.insert(name, bytes);
        }
        let model: Asset<Model> = rig.resources.load("m.gltf");
        drop(rig.ready(&model));
        let check = |frame: &Frame| {
            let [json, buffer, texture] = numbers(&rig, frame, &model);
            assert_eq!([buffer, texture], [json; 2]);
            json
        };
        for number in 2..60 {
            let mut saves = revision(number);
            rng.shuffle(&mut saves);
            // The last save comes more than the debounce time after the first.
            for (name, bytes) in saves {
                files.insert(name, bytes);
                clock.advance(40);
                for _ in 0..rng.u8(..3) {
                    _ = check(&rig.resources.begin_frame(&[]));
                }
            }
            clock.advance(20);
            // The next export may overtake this one.
            let mut frames = if number < 59 && rng.bool() { rng.u32(..5) } else { u32::MAX };
            drop(rig.until(&[], |frame| {
                check(frame) == number || frames.checked_sub(1).map(|left| frames = left).is_none()
            }));
        }
        drop(model);
        rig.finish();
    }
}

#[test]
fn one_broken_file_holds_the_others_back_until_it_is_mended() {
    let files = Memory::new();
    let clock = Clock::default();
    let rig = Rig::over(&Gpu::new(), files.clone(), clock.drive(config(16)).watch(true));
    for (name, bytes) in revision(1) {
        files.insert(name, bytes);
    }
    let model: Asset<Model> = rig.resources.load("m.gltf");
    drop(rig.ready(&model));
    let run = |done: &dyn Fn(&Frame) -> bool| rig.until(&[], |frame| (clock.advance(10), done(frame)).1);
    for (number, broken) in [(2, "t.ktx2"), (3, "m.bin"), (4, "m.gltf")] {
        for (name, bytes) in revision(number) {
            files.insert(name, &bytes[..if name == broken { 9 } else { bytes.len() }]);
        }
        drop(run(&|_| !rig.resources.failures().is_empty()));
        assert_eq!(numbers(&rig, &rig.settle(&[]), &model), [number - 1; 3], "{broken}");
        assert!(rig.resources.failures().iter().any(|error| error.to_string().contains(broken)));
        for (name, bytes) in revision(number).into_iter().filter(|it| it.0 == broken) {
            files.insert(name, bytes);
        }
        let frame = run(&|frame| numbers(&rig, frame, &model) != [number - 1; 3]);
        assert_eq!((numbers(&rig, &frame, &model), rig.resources.failures()), ([number; 3], vec![]));
    }
}

#[test]
fn only_the_parts_that_differ_are_uploaded_and_a_lease_keeps_the_old_ones() {
    each_rig(config(16), |rig| {
        for (name, bytes) in revision(1) {
            rig.files.put(name, bytes);
        }
        let model: Asset<Model> = rig.resources.load("m.gltf");
        drop(rig.ready(&model));
        let lease = rig.resources.lease(&model).unwrap();
        let uploaded = rig.resources.counters().uploaded_bytes;
        rig.files.put("m.bin", revision(2)[1].1.clone());
        rig.resources.reload("m.bin");
        let frame = rig.ready(&model);
        assert_eq!(numbers(rig, &frame, &model), [1, 2, 1]);
        assert_eq!(reloaded(rig).len(), 2, "the triangle and the model");
        assert_eq!((rig.resources.counters().uploaded_bytes - uploaded).get(), 3 * 32 + 3 * 4);
        let old = frame.mesh(lease.handle_of(lease.instances()[0].mesh));
        assert_eq!((rig.gpu.read::<f32>(old.vertices(0))[0], lease.instances()[0].bounds.max()[0]), (1.0, 1.0));
    });
}

/// The text of the file that its own file names.
struct Quote(String);

struct QuoteLoader;

impl AssetType for Quote {
    type Settings = ();
    type Loaded = Self;

    fn loader() -> impl Loader<Asset = Self> {
        QuoteLoader
    }
}

impl Loader for QuoteLoader {
    type Asset = Quote;

    async fn load(&self, context: &LoadContext, _: &()) -> Result<Quote, Error> {
        let file = File::new(&context.key().sibling(&context.read_text().await?));
        Ok(Quote(String::from_utf8_lossy(context.head(&file).await?.bytes()).into()))
    }
}

#[test]
fn a_users_type_follows_every_file_that_its_loader_has_read_or_missed() {
    let (files, rig) = watching(config(16));
    files.insert("q", "one");
    files.insert("one", "first");
    let quote: Asset<Quote> = rig.resources.load("q");
    let shows = |text: &str| drop(rig.until(&[], |frame| frame.get(&quote).is_some_and(|it| it.0 == text)));
    shows("first");
    files.insert("one", "second");
    shows("second");
    files.insert("q", "two");
    drop(rig.until(&[], |_| matches!(rig.resources.state(&quote), State::Failed(_))));
    shows("second");
    files.insert("two", "third");
    shows("third");
}
