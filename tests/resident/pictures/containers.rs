//! `.basis` and KTX 1.
//!
//! The samples are from `basisu -mipmap` 1.16. Two are of four quarters: red, green, blue, and white with an alpha of 64. That in UASTC
//! is stored bottom up (`-y_flip`). The faces of the cubes are flat, and `-unpack` has made the one in KTX 1.

use resident::{Role, Texture};

use super::{assert_near, each_way, plain_gpu};
use crate::support::{Gpu, Rig, Workshop, config};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_files_of_the_basis_encoder_give_its_input() {
    let workshop = Workshop::new();
    for name in ["etc1s.basis", "uastc.basis", "cube.basis", "cube.ktx"] {
        workshop.put(name, sample(name));
    }
    each_way(&workshop, &plain_gpu(), |rig| {
        for (name, level) in [("etc1s.basis", 0), ("uastc.basis", 0), ("uastc.basis", 1)] {
            let image = rig.image(name, Role::Any, level);
            let quarters = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [255, 255, 255, 64]];
            for ([x, y], expected) in [[6, 4], [34, 4], [6, 20], [34, 20]].into_iter().zip(quarters) {
                assert_near(image.get_pixel(x >> level, y >> level), &expected, 40);
            }
        }
        for name in ["cube.basis", "cube.ktx"] {
            let faces = rig.image(name, Role::Cube, 1);
            for face in 0..6 {
                assert_near(faces.get_pixel(1, 4 * face + 1), &[40 * face as u8, 0, 0], 10);
            }
        }
    });
}

/// RGB, three texels wide and two high, so that its rows are padded. The texels are numbered from 1 on.
fn ktx1(order: fn(u32) -> [u8; 4], orientation: &[u8; 8]) -> Vec<u8> {
    let header = [0x0403_0201, 0x1401, 1, 0x1907, 0x8C41, 0x1907, 3, 2, 0, 0, 1, 2, 28];
    let mut file = [b"\xABKTX 11\xBB\r\n\x1A\n", header.map(order).as_flattened()].concat();
    file.extend([&order(23)[..], b"KTXorientation\0", orientation, &[0], &order(24)].concat());
    file.extend([[1, 2, 3, 0], [4, 5, 6, 0]].as_flattened().iter().flat_map(|&texel| [texel; 3]));
    file.extend([order(4), [9, 9, 9, 0]].concat());
    file
}

#[test]
fn ktx_1_may_have_padded_rows_either_byte_order_and_an_orientation() {
    let workshop = Workshop::new();
    workshop.put("down.ktx", ktx1(u32::to_le_bytes, b"S=r,T=d\0")).put("up.ktx", ktx1(u32::to_be_bytes, b"S=r,T=u\0"));
    each_way(&workshop, &plain_gpu(), |rig| {
        let greens = |name, level| Vec::from_iter(rig.image(name, Role::Any, level).pixels().map(|texel| texel[1]));
        assert_eq!([greens("down.ktx", 0), greens("up.ktx", 0)], [[1, 2, 3, 4, 5, 6], [4, 5, 6, 1, 2, 3]]);
        assert_eq!(greens("up.ktx", 1), [9]);
    });
}

#[test]
fn a_damaged_file_gives_an_error_or_a_texture() {
    let rig = Rig::new(&Gpu::noop(), config(64).workers(0));
    let mut rng = fastrand::Rng::with_seed(1);
    let samples = ["etc1s.basis", "uastc.basis", "cube.basis", "cube.ktx"].map(sample);
    for file in samples.into_iter().chain([ktx1(u32::to_be_bytes, b"S=r,T=u\0")]) {
        for round in 0..400 {
            let mut changed = file.clone();
            changed[rng.usize(..file.len().min(240))] = [0, 1, 255, rng.u8(..)][round % 4];
            if let Err(error) = rig.try_load::<Texture>("changed", changed) {
                assert!(!error.reason().contains("panicked"), "{error}");
            }
            let error = rig.try_load::<Texture>("short", &file[..rng.usize(20..file.len())]).unwrap_err();
            assert!(error.reason().contains("cut short"), "{error}");
            rig.steps(1);
        }
    }
    rig.finish();
}
