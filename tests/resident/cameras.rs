use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use glam::dcamera::{lh, rh};
use glam::{DMat4, DVec3};
use parking_lot::Mutex;
use resident::{Asset, Budget, Bytes, Domain, Frame, MipLevel, Model, Texture, TextureData, View};

use crate::streaming::Squares;
use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config, each_rig, facing};

const VIEWPORT: [u32; 2] = [1600, 900];

/// One camera as the conventions write it. `size` is the field of view, or the height of a parallel projection.
fn conventions(eye: DVec3, target: DVec3, up: DVec3, size: f64, perspective: bool) -> Vec<View> {
    let aspect = f64::from(VIEWPORT[0]) / f64::from(VIEWPORT[1]);
    let near = 0.01;
    let far = 500.0;
    let x = size * aspect / 2.0;
    let y = size / 2.0;
    macro_rules! of_hand {
        ($hand:ident) => {{
            use $hand::proj::directx as to_clip;
            let projections = if perspective {
                vec![
                    to_clip::perspective(size, aspect, near, far),
                    to_clip::perspective(size, aspect, far, near),
                    to_clip::perspective_infinite(size, aspect, near),
                    to_clip::perspective_infinite_reverse(size, aspect, near),
                ]
            } else {
                vec![to_clip::orthographic(-x, x, -y, y, 0.0, far), to_clip::orthographic(-x, x, -y, y, far, 0.0)]
            };
            projections.into_iter().map(move |projection| ($hand::view::look_at_mat4(eye, target, up), projection))
        }};
    }
    let y_down = DMat4::from_scale(DVec3::new(1.0, -1.0, 1.0));
    let matrices = of_hand!(rh).chain(of_hand!(lh)).flat_map(|(view, it)| [(view, it), (view, y_down * it)]);
    let from_parameters = if perspective { View::perspective } else { View::orthographic };
    let views = matrices
        .map(|(view, it)| View::from_matrices(view.to_cols_array_2d(), it.as_mat4().to_cols_array_2d(), VIEWPORT));
    [from_parameters(eye.to_array(), target.into(), up.into(), size as f32, VIEWPORT)]
        .into_iter()
        .chain(views)
        .collect()
}

#[test]
fn one_camera_makes_the_same_demand_in_every_convention_and_10_000_km_away() {
    compare_conventions(Bytes::mib(1), 8);
}

#[test]
fn so_it_does_from_bounds() {
    let levels_seen = compare_conventions(Bytes::ZERO, 100);
    assert!(levels_seen.len() >= 6 && levels_seen.contains(&None), "{levels_seen:?}");
}

/// Returns the levels that were demanded.
fn compare_conventions(for_proxies: Bytes, cases: u32) -> BTreeSet<Option<MipLevel>> {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut point = move |reach: f64| (DVec3::new(rng.f64(), rng.f64(), rng.f64()) - 0.5) * 2.0 * reach;
    let rig = Rig::new(&Gpu::new(), config(1).workers(0));
    rig.resources.set_budget(Budget::device(Bytes::mib(1)).with(Domain::Proxies, for_proxies)).unwrap();
    let squares: Vec<_> = (0..24).map(|index| (format!("{index}.ktx2"), point(8.0).as_vec3().to_array())).collect();
    for (name, _) in squares.iter() {
        rig.files.put(name, Ktx2::numbered(512, 0));
    }
    let model: Asset<Model> = rig.stream("squares.glb", Gltf::squares(squares));
    let textures: Vec<_> =
        rig.ready(&model).get(&model).unwrap().materials().iter().map(|it| it.base_color.texture).collect();
    let placed = rig.resources.place(&model, resident::IDENTITY);

    let mut levels_seen = BTreeSet::new();
    for case in 0..cases {
        let eye = point(25.0);
        let target = point(6.0);
        let up = point(1.0).normalize();
        let chance = point(1.0).x.abs();
        let size = if case % 3 > 0 { 0.3 + 1.5 * chance } else { 2.0 + 60.0 * chance };
        let mut expected = None;
        for origin in [DVec3::ZERO, point(1.0).normalize() * 1e7] {
            placed.set_transform(DMat4::from_translation(origin).to_cols_array_2d());
            for (convention, view) in
                conventions(eye + origin, target + origin, up, size, case % 3 > 0).iter().enumerate()
            {
                // Looking away leaves no survey that could stand for the next view.
                let away = View::perspective([1e9; 3], [2e9; 3], [0.0, 1.0, 0.0], 1.0, [1; 2]);
                drop(rig.until(&[away], Frame::is_settled));
                drop(rig.resources.begin_frame(&[view.cut(true)]));
                let bytes = rig.until(&[*view], |frame| !frame.coverage().is_provisional()).coverage().demand();
                let levels: Vec<_> = textures.iter().map(|texture| rig.resources.demanded_level(texture)).collect();
                levels_seen.extend(levels.clone());
                let demand = (bytes, levels);
                assert_eq!(
                    &demand,
                    expected.get_or_insert(demand.clone()),
                    "case {case}, convention {convention}, at {origin}"
                );
            }
        }
    }
    assert!(levels_seen.len() >= 3, "{levels_seen:?}");
    levels_seen
}

#[test]
fn a_bias_shifts_the_level_and_a_geometry_only_view_demands_none() {
    each_rig(config(16), |rig| {
        let squares = Squares::at(rig, &[[0.0; 3]]);
        let demanded = |views: &[View]| {
            drop(rig.resources.begin_frame(views));
            rig.resources.demanded_level(squares.textures[0]).map(MipLevel::get)
        };
        assert_eq!(demanded(&[facing(900.0).geometry_only()]), None);
        assert_eq!([1.0, 0.0, -1.0].map(|bias| demanded(&[facing(200.0).mip_bias(bias)])), [3, 2, 1].map(Some));
        assert_eq!(demanded(&[facing(200.0), facing(900.0).geometry_only()]), Some(2));
    });
}

#[test]
fn shifting_the_origin_is_not_velocity() {
    let now = Arc::new(Mutex::new(Duration::ZERO));
    let clock = now.clone();
    let rig = Rig::new(&Gpu::new(), config(64).workers(0).clock(move || *clock.lock()));
    let squares = Squares::at(&rig, &[[0.0; 3]]);
    // The camera stands 100 from the square. In each frame the origin moves 10 away, so its z falls by 10.
    let fly = |shifts: bool| {
        let mut z = 100.0;
        for frame in 0..8 {
            *now.lock() += Duration::from_millis(16);
            let view = View::perspective([0.0, 0.0, z], [0.0, 0.0, z - 1.0], [0.0, 1.0, 0.0], 1.0, [2048; 2]);
            drop(rig.resources.begin_frame(&[view.cut(frame == 0)]));
            if shifts {
                rig.resources.shift_origin([0.0, 0.0, 10.0]);
            }
            z -= if shifts || frame < 4 { 10.0 } else { 9.0 };
        }
        rig.resources.counters().read_bytes
    };
    let still = rig.resources.counters().read_bytes;
    assert_eq!(fly(true), still, "levels were fetched for a flight towards the square");
    assert_eq!(rig.resources.demanded_level(squares.textures[0]), Some(MipLevel::new(4)));
    rig.resources.shift_origin([0.0, 0.0, -80.0]);
    assert!(fly(false) > still + Bytes::kib(300), "a real flight fetches ahead");
}

#[test]
fn a_thousand_placements_move_in_each_frame() {
    each_rig(config(32), |rig| {
        let square = rig.resources.create_now("square", crate::generated::square());
        let texture = |index| {
            let data = TextureData::produced(wgpu::TextureFormat::R8Unorm, [512; 2], |_, it| {
                Ok(vec![0; (it.width * it.height) as usize])
            });
            rig.resources.create(format!("{index}"), data)
        };
        let textures: Vec<Asset<Texture>> = (0..1000).map(texture).collect();
        let placed: Vec<_> =
            textures.iter().map(|it| rig.resources.place_mesh(&square, [it], resident::IDENTITY)).collect();
        for in_view in [0, 999, 417] {
            for (index, placement) in placed.iter().enumerate() {
                let x = 100.0 * (index as f64 - in_view as f64);
                placement.set_transform(DMat4::from_translation(DVec3::X * x).to_cols_array_2d());
            }
            let frame = rig.settle(&[facing(400.0)]);
            let demanded: Vec<_> =
                (0..1000).filter(|&index| rig.resources.demanded_level(&textures[index]).is_some()).collect();
            assert_eq!((demanded, frame.texture(&textures[in_view]).finest_level()), (vec![in_view], MipLevel::FINEST));
        }
    });
}
