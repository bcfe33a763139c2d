//! The samplers of a glTF file.

use resident::{Asset, Binding, Handle, IDENTITY, Model, ModelSettings, Sampler, Texture, TextureSettings};
use serde_json::{Value, json};

use super::{card, each_way, plain_gpu, unlit};
use crate::support::encode::{Ktx2, RGBA8};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, Workshop, config, facing};

pub const LINEAR: u32 = 9729;

fn with_sampler(uri: &str, sampler: Value) -> Gltf {
    let mut model = card(uri, |texture| unlit(texture, "OPAQUE"));
    model.json["textures"][0]["sampler"] = json!(model.add("samplers", sampler));
    model
}

pub fn base_colors(rig: &Rig, model: &Asset<Model>) -> Vec<Handle<Texture>> {
    rig.ready(model).get(model).unwrap().materials().iter().map(|material| material.base_color.texture).collect()
}

/// Whether a shader that asks for a coarse level, with the texture's own sampler, reads the finest resident one.
pub fn samples_only_the_finest(rig: &Rig, texture: Handle<Texture>) -> bool {
    let probe = rig.gpu.probe(
        "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;",
        "textureSampleLevel(t, s, vec2f(0.5), 3 * f32(i))",
    );
    let entries = [(0, Binding::texture(texture)), (1, Binding::sampler_of(texture))];
    let group = rig.resources.bind(&probe.get_bind_group_layout(0), entries);
    let read = rig.gpu.evaluate(&probe, rig.resources.begin_frame(&[]).bind_group(&group), 2);
    read[0] == read[1]
}

#[test]
fn one_without_mips_demands_and_samples_level_0_unless_a_setting_overrides_it() {
    let workshop = Workshop::new();
    workshop
        .put("a.ktx2", Ktx2::noise(RGBA8, 512, 512))
        .put("a.glb", with_sampler("a.ktx2", json!({"minFilter": LINEAR})));
    each_way(&workshop, &plain_gpu(), |rig| {
        let own_sampler = TextureSettings::new(resident::Role::BaseColor).sampler(Sampler::default());
        for (settings, width) in [
            (ModelSettings::default(), 512),
            (ModelSettings::default().always_use_mips(), 64),
            (ModelSettings::default().textures(own_sampler), 64),
        ] {
            let model: Asset<Model> = rig.resources.stream_with("a.glb", settings);
            let texture = base_colors(rig, &model)[0];
            assert_eq!(rig.settle(&[]).texture(texture).texture().width(), 64);
            let placement = rig.resources.place(&model, IDENTITY);
            assert_eq!(rig.settle(&[facing(20.0)]).texture(texture).texture().width(), width);
            assert_eq!(samples_only_the_finest(rig, texture), width == 512);
            drop((model, placement));
            drop(rig.settle(&[]));
        }
    });
}

#[test]
fn one_without_mips_gives_way_under_the_budget_and_coverage_says_so() {
    let rig = Rig::new(&Gpu::new(), config(4));
    rig.files.put("a.ktx2", Ktx2::numbered(1024, 1));
    let model: Asset<Model> = rig.stream("a.glb", with_sampler("a.ktx2", json!({"minFilter": LINEAR})));
    let _placement = rig.resources.place(&model, IDENTITY);
    let texture = base_colors(&rig, &model)[0];
    let frame = rig.settle(&[facing(20.0)]);
    assert_eq!(frame.texture(texture).texture().width(), 512);
    assert!(samples_only_the_finest(&rig, texture) && frame.coverage().share(resident::Shortfall::Budget) > 0.99);
}

#[test]
fn a_texture_has_the_sampler_of_its_file() {
    let rig = Rig::new(&Gpu::noop(), config(8));
    rig.files.put("a.ktx2", Ktx2::numbered(8, 1));
    let model: Asset<Model> = rig.load("a.glb", with_sampler("a.ktx2", json!({"magFilter": 9728, "wrapS": 33071})));
    let frame = rig.ready(&model);
    let used = &frame.get(&model).unwrap().materials()[0].base_color;
    let sampler = used.sampler.descriptor();
    assert_eq!(
        (sampler.mag_filter, sampler.address_mode_u),
        (wgpu::FilterMode::Nearest, wgpu::AddressMode::ClampToEdge)
    );
    assert_eq!(frame.texture(used.texture).info().sampler, used.sampler);
}
