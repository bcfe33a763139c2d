//! Compressed textures whose levels are not all whole blocks.

use resident::{Asset, Bytes, Demand, MipLevel, Role, Texture};

use super::{each_way, plain_gpu};
use crate::packs::picture;
use crate::support::encode::{BC1, BC7, Ktx2, encode};
use crate::support::{Gpu, Rig, Workshop};

/// The widths that it has as the demand goes from its coarsest level to its finest and back. All its levels are as in `whole`.
fn widths(rig: &Rig, key: &str, whole: &[Vec<u8>]) -> Vec<u32> {
    let asset: Asset<Texture> = rig.resources.stream(key);
    let mut widths = Vec::new();
    for level in (0..8).rev() {
        let demand = || rig.resources.demand(&asset, Demand::level(MipLevel::new(level)));
        demand();
        let frame = rig.until(&[], |frame| {
            demand();
            frame.is_settled() && !frame.texture(&asset).presence().is_fallback()
        });
        let texture = frame.texture(&asset);
        let top = texture.finest_level().get() as usize;
        assert_eq!(
            texture.texture().format().is_compressed(),
            texture.texture().size() == texture.texture().size().physical_size(texture.info().format)
        );
        for (level, expected) in (0..).zip(&whole[top..]).filter(|_| !texture.texture().format().is_compressed()) {
            assert!(rig.gpu.level(texture.texture(), level) == *expected, "level {level} from {top} on");
        }
        widths.push(texture.texture().width());
    }
    widths.dedup();
    widths
}

#[test]
fn blocks_stream_down_to_an_ordinary_tail() {
    let workshop = Workshop::new();
    workshop.put("bc7.ktx2", Ktx2::noise(BC7, 1000, 1000)).put("bc1.ktx2", Ktx2::noise(BC1, 1000, 1000));
    let decoding = workshop.loose(&plain_gpu());
    each_way(&workshop, &Gpu::new(), |rig| {
        // Decoded, level 2 would take as much as level 1, or more.
        for (key, expected) in [("bc7.ktx2", [62, 125, 500, 1000]), ("bc1.ktx2", [62, 125, 500, 1000])] {
            assert_eq!(widths(rig, key, &decoding.levels(key, Role::Any).1), expected, "{key}");
            drop(rig.settle(&[]));
        }
        let _tail: Asset<Texture> = rig.resources.stream("bc7.ktx2");
        drop(rig.settle(&[]));
        assert!(rig.resources.usage().domain(resident::Domain::Textures).total() < Bytes::kib(200));
    });
}

#[test]
fn a_cooked_image_of_an_odd_size_streams_through_its_levels() {
    let workshop = Workshop::new();
    workshop
        .put("a.png", encode(picture(2160, 1080, 1, |_| 255), image::ImageFormat::Bmp))
        .cook("a.pack", |cooker| cooker);
    let whole = workshop.cooked(&plain_gpu(), "a.pack").levels("a.png", Role::Any).1;
    assert_eq!(widths(&workshop.cooked(&Gpu::new(), "a.pack"), "a.png", &whole), [33, 67, 135, 270, 1080, 2160]);
}
