//! The egui widget, as a user would work it.

use egui_kittest::Harness;
use egui_kittest::kittest::Queryable as _;
use resident::ImageViewer;

use super::sources::{IMAGE, workshop};
use crate::support::{Gpu, PATIENCE, Rig, config, psnr};

fn open<'a>(rig: &'a Rig, key: &str) -> Harness<'a, ImageViewer> {
    let show = |ui: &mut egui::Ui, viewer: &mut ImageViewer| {
        viewer.show(ui, &rig.resources, &rig.resources.begin_frame(&[]));
    };
    let settings = ImageViewer::settings().tiled_above(0).compress(false);
    let viewer = ImageViewer::of_texture(rig.resources.stream_with(key, settings));
    let mut harness = Harness::builder()
        .with_size([416.0, 316.0])
        .with_max_steps(1_000_000)
        .renderer(Keeper)
        .build_ui_state(show, viewer);
    _ = rig.resources.wait(harness.state().texture(), PATIENCE);
    harness.run();
    harness
}

thread_local! {
    static LAST_PICTURE: std::cell::RefCell<image::RgbaImage> = Default::default();
}

/// Keeps the last picture that egui is given to paint.
struct Keeper;

impl egui_kittest::TestRenderer for Keeper {
    fn handle_delta(&mut self, delta: &mut egui::TexturesDelta) {
        for (_, deltas) in delta.set.drain().filter(|(id, _)| *id != egui::TextureId::default()) {
            let egui::ImageData::Color(image) = &deltas.last().unwrap().image;
            LAST_PICTURE.set(
                image::RgbaImage::from_raw(image.width() as u32, image.height() as u32, image.as_raw().into()).unwrap(),
            );
        }
        delta.free.clear();
    }
}

#[test]
fn it_fits_pans_and_zooms_and_repaints_until_it_is_sharp() {
    let workshop = workshop();
    let rig = Rig::over(&Gpu::new(), resident::Dir::new(workshop.path("assets")), config(32));
    let mut harness = open(&rig, "a.png");
    assert_eq!(harness.state().looks_at(), Some(([850.0, 650.5], 300.0 / 1301.0)));
    harness.state_mut().look_at([1000.0, 700.0], 1.0);
    harness.run();
    let shows = |left, top| {
        LAST_PICTURE.with_borrow(|it| psnr(it, &image::imageops::crop_imm(&*IMAGE, left, top, 400, 300).to_image()))
    };
    assert!(shows(800, 550) >= 50.0);

    harness.hover_at(egui::pos2(200.0, 150.0));
    harness.drag_at(egui::pos2(200.0, 150.0));
    harness.step();
    harness.hover_at(egui::pos2(150.0, 160.0));
    harness.step();
    // The last move comes in the frame of the release.
    let pos = egui::pos2(100.0, 170.0);
    let release = egui::Event::PointerButton {
        pos,
        button: egui::PointerButton::Primary,
        pressed: false,
        modifiers: Default::default(),
    };
    harness.input_mut().events.extend([egui::Event::PointerMoved(pos), release]);
    harness.run();
    assert!(shows(900, 530) >= 50.0, "{:?}", harness.state());

    harness.hover_at(egui::pos2(308.0, 158.0));
    harness.step();
    harness.event(egui::Event::Zoom(2.0));
    harness.run();
    assert_eq!(harness.state().looks_at(), Some(([1150.0, 680.0], 2.0)));
}

#[test]
fn it_says_why_an_image_has_failed() {
    let rig = Rig::new(&Gpu::new(), config(32));
    let harness = open(&rig, "none.tif");
    harness.get_by_label_contains("none.tif");
    assert_eq!(rig.resources.begin_frame(&[]).coverage().ratio(), 0.0);
}
