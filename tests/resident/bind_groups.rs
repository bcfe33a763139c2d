use resident::{Binding, Demand, MipLevel, Sampler, Texture};

use crate::support::encode::{Ktx2, RGBA8, noise};
use crate::support::{Gpu, config, each_rig};

fn finest_texel(gpu: &Gpu) -> wgpu::ComputePipeline {
    let declarations = "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;";
    gpu.probe(declarations, "round(255 * textureSampleLevel(t, s, vec2f(0.5), 0))")
}

#[test]
fn a_described_group_follows_its_texture_and_each_change_is_listed() {
    each_rig(config(8), |rig| {
        let (probe, asset) = (finest_texel(&rig.gpu), rig.stream::<Texture>("a.ktx2", Ktx2::numbered(512, 7)));
        let entries = [(0, Binding::texture(&asset)), (1, Binding::sampler(Sampler::default()))];
        let group = rig.resources.bind(&probe.get_bind_group_layout(0), entries);
        let mut last_view = rig.resources.begin_frame(&[]).texture(&asset).view().clone();
        for level in [3, 2, 0] {
            drop(rig.until(&[], |frame| {
                rig.resources.demand(&asset, Demand::level(MipLevel::new(level)));
                let texture = frame.texture(&asset);
                let changed = std::mem::replace(&mut last_view, texture.view().clone()) != last_view;
                assert_eq!(frame.replaced_textures().contains(&asset.handle()), changed);
                let [seen, tag, ..] = rig.gpu.evaluate(&probe, frame.bind_group(&group), 1)[0];
                assert!(texture.presence().is_fallback() || [seen, tag] == [texture.finest_level().get() as f32, 7.0]);
                !texture.presence().is_fallback() && texture.finest_level().get() == level
            }));
        }
        drop(asset);
        let magenta_and_black = rig.gpu.evaluate(&probe, rig.settle(&[]).bind_group(&group), 1)[0];
        assert!(magenta_and_black[0] > 0.0 && magenta_and_black[1] == 0.0);
    });
}

#[test]
fn a_group_that_is_described_during_a_frame_can_be_drawn_in_it() {
    each_rig(config(8), |rig| {
        let (probe, asset) = (finest_texel(&rig.gpu), rig.load::<Texture>("a.ktx2", Ktx2::numbered(4, 7)));
        let frame = rig.resources.begin_frame(&[]);
        for _ in 0..40 {
            let entries = [(0, Binding::texture(&asset)), (1, Binding::sampler(Sampler::default()))];
            let group = rig.resources.bind(&probe.get_bind_group_layout(0), entries);
            assert_eq!(rig.gpu.evaluate(&probe, frame.bind_group(&group), 1), [[0.0, 7.0, 0.0, 255.0]]);
        }
    });
}

#[test]
fn a_file_of_the_wrong_shape_is_bound_as_a_fallback() {
    each_rig(config(8), |rig| {
        let cube = Ktx2 { format: RGBA8, size: [1, 1, 0], cube: true, levels: vec![noise(24, 1)], ..Ktx2::default() };
        let (probe, asset) = (finest_texel(&rig.gpu), rig.load::<Texture>("cube.ktx2", cube));
        let entries = [(0, Binding::texture(&asset)), (1, Binding::sampler(Sampler::default()))];
        let group = rig.resources.bind(&probe.get_bind_group_layout(0), entries);
        assert_eq!(rig.gpu.evaluate(&probe, rig.settle(&[]).bind_group(&group), 1)[0][1], 0.0);
    });
}
