use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use resident::{Asset, Demand, Frame, Handle, MipLevel, Model, Placement, Presence, Shortfall, Texture, View};

use crate::support::encode::{Ktx2, png};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config, each_rig, facing};

/// Squares, each with a numbered texture of its own that is 1024 wide.
pub struct Squares {
    pub model: Asset<Model>,
    pub textures: Vec<Handle<Texture>>,
    _placed: Placement,
}

impl Squares {
    pub fn at(rig: &Rig, places: &[[f32; 3]]) -> Self {
        let names: Vec<_> = (0..places.len()).map(|index| format!("{index}.ktx2")).collect();
        for (tag, name) in (0..).zip(&names) {
            rig.files.put(name, Ktx2::numbered(1024, tag));
        }
        let model = rig.stream::<Model>("squares.glb", Gltf::squares(names.iter().zip(places.iter().copied())));
        let textures =
            rig.settle(&[]).get(&model).unwrap().materials().iter().map(|it| it.base_color.texture).collect();
        Self { _placed: rig.resources.place(&model, resident::IDENTITY), model, textures }
    }

    pub fn levels(&self, frame: &Frame) -> Vec<u32> {
        self.textures.iter().map(|texture| frame.texture(texture).finest_level().get()).collect()
    }
}

#[test]
fn the_tail_comes_first_and_then_only_the_levels_that_the_view_needs() {
    each_rig(config(16).lead(false), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        assert_eq!(squares.levels(&rig.settle(&[])), [4]);
        for (pixels, level) in [(100.0, 3), (200.0, 2), (400.0, 1), (900.0, 0)] {
            let frame = rig.settle(&[facing(pixels)]);
            assert_eq!(rig.resources.demanded_level(squares.textures[0]), Some(MipLevel::new(level)));
            assert_eq!((squares.levels(&frame), frame.coverage().ratio()), (vec![level], 1.0));
            let texture = frame.texture(squares.textures[0]).texture();
            for held in level..11 {
                assert!(rig.gpu.level(texture, held - level).chunks(4).all(|texel| texel == [held as u8, 0, 0, 255]));
            }
        }
        let chain: usize = Ktx2::numbered(1024, 0).levels.iter().map(Vec::len).sum();
        let read: u64 = rig.files.reads_of("0.ktx2").iter().map(|range| range.end - range.start).sum();
        assert!(read < chain as u64 + (32 << 10), "some level was read twice");
    });
}

#[test]
fn demand_is_the_finest_of_all_views_and_none_for_what_is_behind() {
    each_rig(config(16).lead(false), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3], [0.0, 0.0, 50.0]]);
        let frame = rig.settle(&[facing(100.0), facing(400.0), facing(200.0)]);
        assert_eq!(squares.levels(&frame), [1, 4]);
        assert_eq!(rig.resources.demanded_level(squares.textures[1]), None);
    });
}

#[test]
fn scaling_a_placement_and_tiling_a_texture_change_demand() {
    each_rig(config(16).lead(false), |rig| {
        rig.files.put("tile.ktx2", Ktx2::numbered(1024, 0));
        let mut gltf = Gltf::squares([("tile.ktx2", [0.0; 3])]);
        gltf.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] =
            serde_json::json!({"KHR_texture_transform": {"scale": [4, 4]}});
        let model = rig.stream::<Model>("tiled.glb", gltf);
        let placed = rig.resources.place(&model, resident::IDENTITY);
        let texture = rig.settle(&[facing(400.0)]).get(&model).unwrap().materials()[0].base_color.texture;
        assert_eq!(rig.resources.demanded_level(texture), Some(MipLevel::new(3)));
        placed.set_transform(glam::Mat4::from_scale(glam::Vec3::splat(2.0)).to_cols_array_2d());
        assert_eq!(rig.settle(&[facing(400.0)]).texture(texture).finest_level(), MipLevel::new(2));
    });
}

#[test]
fn under_pressure_what_covers_least_is_coarsened() {
    each_rig(config(8).lead(false), |rig| {
        // The second is all but outside the picture.
        let squares = Squares::at(rig, &[[0.0; 3], [3.2, 0.0, 0.0]]);
        let frame = rig.settle(&[facing(900.0)]);
        assert!(matches!(squares.levels(&frame)[..], [0, 1 | 2]), "{:?}", squares.levels(&frame));
        assert_eq!(frame.coverage().shortfall(), Some(Shortfall::Budget));
        assert!((0.9..1.0).contains(&frame.coverage().ratio()), "{}", frame.coverage());
        assert_eq!(
            squares.textures.iter().map(|it| rig.resources.coverage(it).ratio()).collect::<Vec<_>>(),
            [1.0, 0.0]
        );
        assert_eq!(rig.resources.coverage(&squares.model).ratio(), frame.coverage().ratio());
    });
}

#[test]
fn a_slow_read_is_named_as_the_reason() {
    each_rig(config(16), |rig| {
        let _squares = Squares::at(rig, &[[0.0; 3]]);
        rig.files.hold();
        let coverage = rig.resources.begin_frame(&[facing(900.0)]).coverage();
        assert_eq!((coverage.to_string(), coverage.has_fallbacks()), ("0.0% covered (reading 100.0%)".into(), false));
        rig.files.release();
    });
}

#[test]
fn a_camera_on_a_boundary_moves_no_bytes() {
    each_rig(config(8).lead(false), |rig| {
        let _squares = Squares::at(rig, &[[0.0; 3], [2.0, 0.0, 0.0], [-2.0, 0.0, 0.0]]);
        let sway = || [510.0, 530.0].map(|pixels| rig.settle(&[facing(pixels)]).coverage().demand());
        let moved = || Some(rig.resources.counters()).map(|it| (it.read_bytes, it.uploaded_bytes, it.reloads));
        let [far, near] = sway();
        let before = moved();
        assert!(near > far + far, "the two places are on the same side of the boundary");
        for _ in 0..10 {
            assert_eq!(sway(), [far, near]);
        }
        assert_eq!(moved(), before);
    });
}

#[test]
fn a_moving_camera_fetches_what_it_is_about_to_need() {
    for lead in [false, true] {
        let now = Arc::new(Mutex::new(Duration::ZERO));
        let clock = now.clone();
        let rig = Rig::new(&Gpu::new(), config(16).lead(lead).workers(0).clock(move || *clock.lock()));
        let squares = Squares::at(&rig, &[[0.0; 3]]);
        let mut least: f32 = 1.0;
        for step in 0..180 {
            *now.lock() += Duration::from_millis(16);
            let view = facing(2048.0 / (40.0 - step as f32 * 0.21));
            least = least.min(rig.resources.begin_frame(&[view]).coverage().ratio());
            rig.gpu.wait();
        }
        assert_eq!((least, squares.levels(&rig.resources.begin_frame(&[]))), (f32::from(lead), vec![0]));
    }
}

#[test]
fn an_announced_cut_lands_on_a_sharp_picture() {
    each_rig(config(16), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        let away = View::perspective([0.0, 0.0, 90.0], [0.0, 0.0, 99.0], [0.0, 1.0, 0.0], 1.0, [64, 64]);
        assert_eq!(rig.settle(&[away, facing(900.0).upcoming()]).coverage().demand().get(), 0);
        let frame = rig.resources.begin_frame(&[facing(900.0).cut(true)]);
        assert_eq!((squares.levels(&frame), frame.coverage().ratio()), (vec![0], 1.0));
    });
}

#[test]
fn stated_demand_streams_a_png_that_is_decoded_once() {
    each_rig(config(16), |rig| {
        let asset = rig.stream::<Texture>("a.png", png(512, [255, 0, 0, 255]));
        assert_eq!(rig.settle(&[]).texture(&asset).presence(), Presence::Coarser);
        let read = rig.resources.counters().read_bytes;
        for (demand, level) in [(Demand::pixels(100.0), 2), (Demand::level(MipLevel::FINEST), 0)] {
            rig.resources.demand(&asset, demand);
            let frame = rig.until(&[], |frame| {
                rig.resources.demand(&asset, demand);
                frame.is_settled()
            });
            assert_eq!(rig.gpu.first_texels(frame.texture(&asset).view()), [[255, 0, 0, 255]].repeat(10 - level));
        }
        assert_eq!(rig.resources.counters().read_bytes, read);
    });
}
