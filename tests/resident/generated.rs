//! Textures and meshes that the host makes.

use std::sync::Arc;

use parking_lot::Mutex;
use resident::{
    Asset, Attribute, Binding, Bytes, Demand, Domain, Fallback, Frame, MeshData, MipLevel, Presence, State, Texture,
    TextureData,
};
use wgpu::TextureFormat::{Bc7RgbaUnorm, Depth32Float, Rgba8Unorm};
use wgpu::TextureViewDimension;

use crate::streaming::Squares;
use crate::support::gltf::{CORNERS, UVS};
use crate::support::{Rig, config, each_rig, facing};

pub fn square() -> MeshData {
    MeshData::new(CORNERS, [0, 1, 2, 0, 2, 3]).with(Attribute::TexCoord(0), UVS)
}

pub fn flat(side: u32, tag: u8) -> TextureData {
    TextureData::new(Rgba8Unorm, [side; 2], [0, tag, 0, 255].repeat((side * side) as usize))
}

/// Every texel of a level is `[level, tag, 0, 255]`.
pub fn numbered(side: u32, tag: u8) -> TextureData {
    TextureData::produced(Rgba8Unorm, [side; 2], move |level, size| {
        Ok([level.get() as u8, tag, 0, 255].repeat((size.width * size.height) as usize))
    })
}

fn finest_texel(rig: &Rig, frame: &Frame, texture: &Asset<Texture>) -> [u8; 4] {
    rig.gpu.first_texels(frame.texture(texture).view())[0]
}

#[test]
fn a_texture_from_memory_gets_its_mips_is_found_by_its_key_and_frees_its_texels() {
    each_rig(config(8), |rig| {
        let made = rig.resources.create("made/a", flat(256, 9));
        let frame = rig.ready(&made);
        assert_eq!(rig.gpu.first_texels(frame.texture(&made).view()), [[0, 9, 0, 255]; 9]);
        assert_eq!(rig.resources.load::<Texture>("./made/a").handle(), made.handle());
        assert_eq!(rig.resources.usage().domain(Domain::Decoded).total(), Bytes::ZERO);

        let levels = [[1; 4].repeat(6 * 4), [2; 4].repeat(6)].concat();
        let cube = rig
            .resources
            .create("cube", TextureData::new(Rgba8Unorm, [2, 2], levels).layers(TextureViewDimension::Cube, 6));
        assert_eq!(frame.texture(&cube).info().dimension, TextureViewDimension::Cube, "its fallback has another shape");
        assert_eq!(rig.gpu.level(rig.ready(&cube).texture(&cube).texture(), 1), [2; 24]);
    });
}

#[test]
fn what_is_made_at_once_is_drawn_in_the_frame_that_has_begun_and_outlives_it() {
    each_rig(config(8), |rig| {
        let frame = rig.resources.begin_frame(&[]);
        let texture = rig.resources.create_now("texture", flat(4, 9));
        let mesh = rig.resources.create_now("mesh", square());
        let probe =
            rig.gpu.probe("@group(0) @binding(0) var t: texture_2d<f32>;", "round(255 * textureLoad(t, vec2u(0), 0))");
        let group = rig.resources.bind(&probe.get_bind_group_layout(0), [(0, Binding::texture(&texture))]);
        let handles = (texture.handle(), mesh.handle());
        drop((texture, mesh));
        drop(rig.settle(&[]));
        assert_eq!(rig.gpu.evaluate(&probe, frame.bind_group(&group), 1), [[0.0, 9.0, 0.0, 255.0]]);
        assert_eq!(
            rig.gpu.read::<[f32; 8]>(frame.mesh(handles.1).vertices(0))[1],
            [1.0, -1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0]
        );
        let wgpu_texture = frame.texture(handles.0).texture().clone();
        drop(frame);
        drop(rig.settle(&[]));
        assert!(rig.gpu.is_destroyed(&wgpu_texture));
    });
}

#[test]
fn without_room_it_comes_later_and_with_headroom_at_once() {
    for (headroom, presence) in [(0, Presence::Fallback(Fallback::Loading)), (2, Presence::Whole)] {
        each_rig(config(7).upload_allowance(Bytes::mib(8)).headroom(Bytes::mib(headroom)), |rig| {
            let _squares = Squares::at(rig, &[[0.0; 3]]);
            let frame = rig.settle(&[facing(900.0)]);
            let made = rig.resources.create_now("made", flat(600, 9));
            assert_eq!(frame.texture(&made).presence(), presence);
            drop(frame);
            assert_eq!(finest_texel(rig, &rig.settle(&[facing(900.0)]), &made), [0, 9, 0, 255]);
            assert!(rig.resources.usage().device().peak <= Bytes::mib(7));
        });
    }
}

#[test]
fn updates_keep_the_handle_never_show_a_fallback_and_end_with_the_newest() {
    each_rig(config(8), |rig| {
        let texture = rig.resources.create_now("texture", flat(4, 0));
        let mesh = rig.resources.create_now("mesh", square());
        let mut shown = vec![0];
        for tag in 1..=60 {
            rig.resources.update(&texture, flat(u32::from(tag), tag));
            assert_eq!(
                rig.resources.create("mesh", MeshData::new([[f32::from(tag); 3]; 3], [0, 1, 2])).handle(),
                mesh.handle()
            );
            assert_eq!(rig.resources.state(&texture), State::Loading);
            let frame = rig.resources.begin_frame(&[]);
            assert!(!frame.texture(&texture).presence().is_fallback() && !frame.mesh(&mesh).presence().is_fallback());
            let tag = finest_texel(rig, &frame, &texture)[1];
            assert!(shown.last() == Some(&tag) || frame.replaced_textures().contains(&texture.handle()));
            shown.push(tag);
        }
        assert!(shown.is_sorted() && shown.contains(&0) && shown[60] > 0, "{shown:?}");
        let frame = rig.settle(&[]);
        assert_eq!((finest_texel(rig, &frame, &texture)[1], frame.texture(&texture).info().size.width), (60, 60));
        assert_eq!(rig.gpu.read::<f32>(frame.mesh(&mesh).vertices(0))[..3], [60.0; 3]);
    });
}

#[test]
fn a_failed_update_leaves_the_old_content_until_a_good_one() {
    each_rig(config(2), |rig| {
        let texture = rig.resources.create_now("texture", flat(4, 1));
        for (bad, complaint) in
            [(TextureData::new(Rgba8Unorm, [4, 4], [0; 3]), "not whole levels"), (flat(1024, 2), "Raise the budget")]
        {
            rig.resources.update(&texture, bad);
            assert!(rig.refusal(&texture).contains(complaint));
            assert_eq!(finest_texel(rig, &rig.settle(&[]), &texture)[1], 1);
        }
        rig.resources.update(&texture, flat(4, 3));
        assert_eq!((finest_texel(rig, &rig.ready(&texture), &texture)[1], rig.resources.failures()), (3, Vec::new()));
    });
}

#[test]
fn what_is_made_at_once_takes_its_key_over() {
    each_rig(config(2), |rig| {
        let frame = rig.resources.begin_frame(&[]);
        let labels = [0, 1, 2].map(|tag| rig.resources.create_now("label", flat(4, tag)));
        assert_eq!(labels.each_ref().map(|label| finest_texel(rig, &frame, label)[1]), [0, 1, 2]);
        assert_eq!(rig.resources.load::<Texture>("label").handle(), labels[2].handle());
    });
}

#[test]
fn what_finds_no_host_memory_at_once_comes_later() {
    let budget = resident::Budget::device(Bytes::mib(32)).with(Domain::Scratch, Bytes::mib(4));
    each_rig(resident::Config::new(budget), |rig| {
        let textures: Vec<_> = (0..8).map(|tag| rig.resources.create_now(format!("{tag}"), flat(512, tag))).collect();
        assert!((0..).zip(&textures).all(|(tag, texture)| finest_texel(rig, &rig.ready(texture), texture)[1] == tag));
    });
}

#[test]
fn a_producer_is_asked_for_the_levels_in_demand_and_again_after_eviction() {
    each_rig(config(2).lead(false), |rig| {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        let logging = TextureData::produced(Rgba8Unorm, [512; 2], move |level, size| {
            log.lock().push(level.get());
            Ok([level.get() as u8, 1, 0, 255].repeat((size.width * size.height) as usize))
        });
        let textures = [rig.resources.create("logging", logging), rig.resources.create("rival", numbered(512, 2))];
        let sharpen = |index: usize| {
            let frame = rig.until(&[], |frame| {
                rig.resources.demand(&textures[index], Demand::level(MipLevel::FINEST));
                frame.texture(&textures[index]).presence() == Presence::Whole
            });
            assert_eq!(finest_texel(rig, &frame, &textures[index]), [0, index as u8 + 1, 0, 255]);
        };
        drop(rig.settle(&[]));
        assert_eq!(*asked.lock(), [3, 4, 5, 6, 7, 8, 9]);
        [0, 1, 0].into_iter().for_each(sharpen);
        assert_eq!(asked.lock().iter().filter(|&&level| level == 0).count(), 2);
    });
}

#[test]
fn an_update_of_a_streamed_texture_brings_no_blurred_frame() {
    each_rig(config(16), |rig| {
        let mesh = rig.resources.create("square", square());
        let texture = rig.resources.create("texture", numbered(1024, 1));
        let _placed = rig.resources.place_mesh(&mesh, [&texture], resident::IDENTITY);
        assert_eq!(finest_texel(rig, &rig.settle(&[facing(400.0)]), &texture), [1, 1, 0, 255]);
        rig.resources.update(&texture, numbered(1024, 2));
        drop(rig.until(&[facing(400.0)], |frame| {
            let [level, tag, ..] = finest_texel(rig, frame, &texture);
            assert_eq!(level, 1);
            tag == 2
        }));
    });
}

#[test]
fn content_that_makes_no_sense_fails_with_the_reason() {
    each_rig(config(8), |rig| {
        let textures = || {
            let produced = |produce: fn() -> Option<Vec<u8>>| {
                TextureData::produced(Rgba8Unorm, [1, 1], move |_, _| Ok(produce().ok_or("no ink")?))
            };
            [
                (
                    TextureData::new(Rgba8Unorm, [2, 2], [0; 17]),
                    "17 bytes are not whole levels of 2x2 Rgba8Unorm: the first takes 16",
                ),
                (TextureData::new(Rgba8Unorm, [0, 2], []), "it is 0x2x1, and so empty"),
                (TextureData::new(Depth32Float, [1, 1], [0; 4]), "Depth32Float is no colour format"),
                (
                    TextureData::new(
                        wgpu::TextureFormat::Astc { block: wgpu::AstcBlock::B4x4, channel: wgpu::AstcChannel::Hdr },
                        [4, 4],
                        [0; 16],
                    ),
                    "the device lacks Astc",
                ),
                (
                    TextureData::new(Bc7RgbaUnorm, [4, 4], [0; 32]).layers(TextureViewDimension::Cube, 2),
                    "cannot be a Cube",
                ),
                (numbered(4, 0).levels(4), "cannot have 4 levels"),
                (produced(|| None), "its producer failed at level 0: no ink"),
                (produced(|| Some(vec![0; 5])), "level 0 has 5 bytes, where its size needs 4"),
                (produced(|| panic!("spilt")), "panicked: spilt"),
            ]
        };
        for ((data, complaint), (again, _)) in textures().into_iter().zip(textures()) {
            for asset in [rig.resources.create("bad", data), rig.resources.create_now("bad now", again)] {
                assert!(rig.refusal(&asset).contains(complaint), "{}", rig.refusal(&asset));
                assert_eq!(rig.settle(&[]).texture(&asset).presence(), Presence::Fallback(Fallback::Failed));
            }
        }
        assert_eq!(
            rig.refusal(&rig.resources.create("bad", MeshData::new(CORNERS, [0, 1, 4]))),
            "bad: index 4 is beyond its 4 vertices"
        );
        let short = square().with(Attribute::Normal, [[0.0; 3]]);
        assert_eq!(rig.refusal(&rig.resources.create_now("bad", short)), "bad: NORMAL has 1 values for 4 vertices");
        let empty = rig.resources.create("air", MeshData::new([], []));
        assert_eq!(rig.ready(&empty).mesh(&empty).index_count(), 0);
    });
}
