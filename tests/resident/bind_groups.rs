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
        let probe = finest_texel(&rig.gpu);
        let asset = rig.stream::<Texture>("a.ktx2", Ktx2::numbered(512, 7));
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
        let probe = finest_texel(&rig.gpu);
        let asset = rig.load::<Texture>("a.ktx2", Ktx2::numbered(4, 7));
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
        let probe = finest_texel(&rig.gpu);
        let asset = rig.load::<Texture>("cube.ktx2", cube);
        let entries = [(0, Binding::texture(&asset)), (1, Binding::sampler(Sampler::default()))];
        let group = rig.resources.bind(&probe.get_bind_group_layout(0), entries);
        assert_eq!(rig.gpu.evaluate(&probe, rig.settle(&[]).bind_group(&group), 1)[0][1], 0.0);
    });
}

#[test]
fn a_group_takes_the_hosts_buffers_samplers_and_views() {
    each_rig(config(8), |rig| {
        let gpu = &rig.gpu;
        let asset = rig.load::<Texture>("a.ktx2", Ktx2::numbered(4, 7));
        let probe = gpu.probe(
            "@group(0) @binding(0) var ours: texture_2d<f32>; @group(0) @binding(1) var theirs: texture_2d<f32>;
             @group(0) @binding(2) var s: sampler; @group(0) @binding(3) var<uniform> number: f32;",
            "round(255 * textureSampleLevel(ours, s, vec2f(0.5), 0).g), f32(textureDimensions(theirs).x), number, 0",
        );
        let buffer = gpu.buffer(512, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST);
        gpu.queue.write_buffer(&buffer, 256, &2.5f32.to_le_bytes());
        let entries = [
            Binding::texture(&asset),
            Binding::view(&gpu.texture(12, wgpu::TextureUsages::TEXTURE_BINDING).create_view(&Default::default())),
            Binding::own_sampler(&gpu.device.create_sampler(&Default::default())),
            Binding::buffer(wgpu::BufferBinding { buffer: &buffer, offset: 256, size: None }),
        ];
        let group = rig.resources.bind(&probe.get_bind_group_layout(0), (0..).zip(entries));
        assert_eq!(gpu.evaluate(&probe, rig.settle(&[]).bind_group(&group), 1), [[7.0, 12.0, 2.5, 0.0]]);
    });
}

#[test]
fn a_cache_that_compares_versions_and_misses_frames_never_binds_a_destroyed_texture() {
    each_rig(config(2), |rig| {
        let assets = [1, 2].map(|tag| rig.stream::<Texture>(&format!("{tag}.ktx2"), Ktx2::numbered(512, tag)));
        let mut views = std::collections::HashMap::new();
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..8 {
            drop(rig.until(&[], |frame| {
                rig.resources.demand(&assets[round % 2], Demand::level(MipLevel::FINEST));
                for texture in assets.iter().map(|asset| frame.texture(asset)).filter(|_| rng.bool()) {
                    let cached = views.entry(texture.version()).or_insert_with(|| texture.view().clone());
                    assert!(cached == texture.view() && !rig.gpu.is_destroyed(cached.texture()));
                }
                frame.texture(&assets[round % 2]).presence() == resident::Presence::Whole && frame.is_settled()
            }));
        }
        assert!(views.values().any(|view| rig.gpu.is_destroyed(view.texture())), "nothing was ever replaced");
    });
}
