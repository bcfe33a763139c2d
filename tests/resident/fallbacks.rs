use resident::{Asset, Fallback, Handle, Mesh, MeshData, Presence, Role, Texture};
use wgpu::TextureViewDimension::{Cube, D2, D2Array, D3};

use crate::support::{Gpu, config, each_rig, each_rig_on};

#[test]
fn an_absent_texture_leaves_its_factor_as_it_is() {
    each_rig(config(1), |rig| {
        let frame = rig.resources.begin_frame(&[]);
        for role in [Role::BaseColor, Role::Normal, Role::MetallicRoughness, Role::Occlusion, Role::Emissive] {
            let texture = frame.texture(Handle::null().with_role(role));
            assert_eq!(texture.presence(), Presence::Fallback(Fallback::Absent));
            let neutral = if role == Role::Normal { [128, 128, 255, 255] } else { [255; 4] };
            assert_eq!(rig.gpu.first_texels(texture.view()), [neutral], "{role:?}");
        }
    });
}

#[test]
fn loading_and_failed_look_different_and_have_the_shape_of_their_role() {
    each_rig(config(1), |rig| {
        let flat = [Role::Any, Role::BaseColor, Role::Normal, Role::MetallicRoughness, Role::Occlusion, Role::Emissive];
        let others = [(Role::Cube, Cube), (Role::Array, D2Array), (Role::Volume, D3)];
        for (role, dimension) in flat.map(|role| (role, D2)).into_iter().chain(others) {
            rig.files.hold();
            let asset: Asset<Texture> = rig.resources.load_with(format!("{role:?}.png"), role);
            let before = rig.resources.begin_frame(&[]);
            rig.files.release();
            let after = rig.settle(&[]);
            let [loading, failed] = [&before, &after].map(|frame| frame.texture(&asset));
            assert_eq!(loading.presence(), Presence::Fallback(Fallback::Loading));
            assert_eq!(failed.presence(), Presence::Fallback(Fallback::Failed));
            assert_eq!([loading, failed].map(|texture| texture.info().dimension), [dimension; 2]);
            let listed = rig.resources.summaries(&[asset.handle()])[0].texture.unwrap();
            assert_eq!(after.texture(listed).info().dimension, dimension);
            assert_ne!(rig.gpu.level(loading.texture(), 0), rig.gpu.level(failed.texture(), 0), "{role:?}");
        }
    });
}

#[test]
fn the_host_can_supply_its_own() {
    let gpu = Gpu::new();
    let own = gpu.texture(2, wgpu::TextureUsages::TEXTURE_BINDING).create_view(&Default::default());
    let triangle = MeshData::new([[0.0; 3], [7.0, 0.0, 0.0], [0.0, 7.0, 0.0]], [0, 1, 2]);
    let config =
        config(1).fallback_texture(Role::Normal, Fallback::Failed, &own).fallback_mesh(Fallback::Failed, triangle);
    each_rig_on(&gpu, config, |rig| {
        let [normal, colour] =
            [Role::Normal, Role::BaseColor].map(|it| rig.resources.load_with::<Texture>("no.png", it));
        let mesh: Asset<Mesh> = rig.resources.load("no.glb#mesh/0/0");
        let frame = rig.settle(&[]);
        assert_eq!(frame.texture(&normal).view(), &own);
        assert_ne!(frame.texture(&colour).view(), &own);
        assert_eq!(gpu.read::<[f32; 8]>(frame.mesh(&mesh).vertices(0))[1], [7.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    });
}
