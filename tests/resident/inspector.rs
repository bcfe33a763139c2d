//! The inspector's widgets, as a user would work them.

use std::sync::Arc;
use std::time::Instant;

use egui::Role as Widget;
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT as _, Queryable as _};
use parking_lot::Mutex;
use resident::{Asset, Bytes, Cache, Demand, Inspector, MipLevel, Model, Texture, TextureInspector};

use crate::support::encode::{Ktx2, png};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, config};

fn inspect(rig: &Rig) -> Harness<'_> {
    let mut inspector = Inspector::default();
    let show = move |ui: &mut egui::Ui| inspector.show(ui, &rig.resources, &rig.resources.begin_frame(&[]));
    Harness::builder().with_size([600.0, 800.0]).with_max_steps(1000).build_ui(show)
}

#[track_caller]
fn until(harness: &mut Harness, done: impl Fn(&Harness) -> bool) {
    let started = Instant::now();
    while !done(harness) {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        harness.step();
    }
}

#[track_caller]
fn until_shown(harness: &mut Harness, text: &str) {
    until(harness, |it| it.query_all_by_label_contains(text).next().is_some());
}

/// The keys in the table, from the top.
fn rows(harness: &Harness) -> Vec<String> {
    let labels = harness.query_all_by_role(Widget::Row).map(|row| row.accesskit_node().label().unwrap());
    labels.map(|label| label.split(", ").next().unwrap().into()).collect()
}

fn click(harness: &mut Harness, label: &str) {
    harness.get_by_label(label).click();
    harness.run_steps(2);
}

fn filter(harness: &mut Harness, text: &str) {
    harness.get_by_role(Widget::TextInput).focus();
    harness.get_by_role(Widget::TextInput).type_text(text);
}

#[test]
fn the_slider_sets_the_budget_and_the_bars_follow() {
    let rig = Rig::new(&Gpu::new(), config(64));
    let _held: Asset<Texture> = rig.load("a.png", png(1024, [1; 4]));
    let mut harness = inspect(&rig);
    until_shown(&mut harness, "GPU memory: 5.4 MiB of 64.0 MiB");
    for label in ["texture: ", "staging: ", "Coverage, %", "MiB a second", "Render thread, ms"] {
        until_shown(&mut harness, label);
    }
    harness.get_by_role(Widget::Slider).set_value_accesskit(f64::from(16 << 20));
    until_shown(&mut harness, "GPU memory: 5.4 MiB of 16.0 MiB");
    assert_eq!(rig.resources.budget().device_limit(), Bytes::mib(16));
}

#[test]
fn the_table_sorts_and_filters_and_explains_an_asset() {
    let rig = Rig::new(&Gpu::new(), config(64).cache(Cache::Manual));
    rig.files.put("<b>.png", png(256, [2; 4]));
    let model: Asset<Model> = rig.load("m.glb", Gltf::squares([("<b>.png", [0.0; 3]), ("gone.png", [0.0; 3])]));
    let idle = rig.load::<Texture>("z.png", png(512, [1; 4])).handle();
    let mut harness = inspect(&rig);
    click(&mut harness, "Assets");
    filter(&mut harness, "PNG");
    until(&mut harness, |it| rows(it) == ["z.png", "<b>.png", "gone.png"]);
    for (column, order) in [
        ("Asset", ["<b>.png", "gone.png", "z.png"]),
        ("Asset", ["z.png", "gone.png", "<b>.png"]),
        ("State", ["gone.png", "<b>.png", "z.png"]),
    ] {
        click(&mut harness, column);
        until(&mut harness, |it| rows(it) == order);
    }

    harness.get_by_label_contains("gone.png, failed").click();
    ["m.glb", "not found"].into_iter().for_each(|text| until_shown(&mut harness, text));
    rig.files.put("gone.png", png(4, [3; 4]));
    click(&mut harness, "Reload");
    until_shown(&mut harness, "gone.png, ready");

    harness.get_by_label_contains("z.png, ready").click();
    ["the cache", "decoding"].into_iter().for_each(|text| until_shown(&mut harness, text));
    click(&mut harness, "Evict");
    until(&mut harness, |it| rows(it).len() == 2);
    assert!(rig.resources.begin_frame(&[]).texture(idle).presence().is_fallback());
    drop(model);
}

#[test]
fn of_100_000_rows_a_frame_handles_few() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0));
    let held: Vec<Asset<String>> = (0..100_000).map(|at| rig.stream(&format!("{at:05}.txt"), "a")).collect();
    drop(rig.ready(&held[held.len() - 1]));
    let mut harness = inspect(&rig);
    click(&mut harness, "Assets");
    click(&mut harness, "Asset");
    let is_done = |harness: &Harness| rows(harness).starts_with(&["00000.txt".into(), "00001.txt".into()]);
    let mut most = 0;
    for _ in 0..200 {
        most = most.max(allocation_counter::measure(|| harness.step()).count_total);
    }
    assert!(
        is_done(&harness) && rows(&harness).len() < 40 && most < 20_000,
        "{most} allocations, {:?}",
        rows(&harness)
    );
    filter(&mut harness, "9999.");
    until(&mut harness, |it| rows(it) == (0..10).map(|at| format!("{at}9999.txt")).collect::<Vec<_>>());
}

/// Keeps the first pixel of the last picture that egui was given.
struct Pixel(Arc<Mutex<[u8; 4]>>);

impl egui_kittest::TestRenderer for Pixel {
    fn handle_delta(&mut self, delta: &mut egui::TexturesDelta) {
        for (_, deltas) in delta.set.drain().filter(|&(id, _)| id != egui::TextureId::default()) {
            let egui::ImageData::Color(image) = &deltas[deltas.len() - 1].image;
            *self.0.lock() = image[(0, 0)].to_array();
        }
        delta.free.clear();
    }
}

#[test]
fn a_texture_is_shown_by_level_channel_and_exposure() {
    let rig = Rig::new(&Gpu::new(), config(64));
    // Red is the level, and green is 100.
    let texture: Asset<Texture> = rig.stream("a.ktx2", Ktx2::numbered(1024, 100).bytes());
    let mut inspector = TextureInspector::default();
    let pixel = Arc::<Mutex<[u8; 4]>>::default();
    let mut harness =
        Harness::builder().with_size([600.0, 300.0]).with_max_steps(10_000).renderer(Pixel(pixel.clone())).build_ui(
            |ui| {
                let demand = inspector.show(ui, &rig.resources, &rig.resources.begin_frame(&[]), &texture);
                rig.resources.demand(&texture, demand.unwrap_or(Demand::level(MipLevel::new(10))));
            },
        );
    let shows = |harness: &mut Harness, color| until(harness, |_| *pixel.lock() == color);
    for level in [3, 0] {
        until_shown(&mut harness, "Showing level");
        harness.get_by_role_and_label(Widget::Slider, "level").set_value_accesskit(level.into());
        shows(&mut harness, [level, 100, 0, 255]);
    }
    click(&mut harness, "G");
    shows(&mut harness, [100, 100, 100, 255]);
    harness.get_by_role_and_label(Widget::Slider, "exposure").set_value_accesskit(16.0);
    shows(&mut harness, [255; 4]);
}
