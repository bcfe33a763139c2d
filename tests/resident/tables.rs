use resident::{
    Asset, BindGroup, Binding, Demand, Frame, Handle, MipLevel, Presence, Role, Texture, TextureData, TextureTable,
};
use wgpu::Features;

use crate::generated::{flat, numbered};
use crate::support::{Gpu, Rig, config, each_rig, each_rig_on, resident_on_swiftshader};

const LOADING: [u8; 2] = [90, 90];
const FAILED: [u8; 2] = [255, 0];

fn gpu() -> Gpu {
    Gpu::with(Features::TEXTURE_BINDING_ARRAY | Features::SAMPLED_TEXTURE_AND_STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING)
}

/// A table of four, and a shader that reads it.
struct Bindless {
    table: TextureTable,
    group: BindGroup,
    probe: wgpu::ComputePipeline,
}

impl Bindless {
    fn new(rig: &Rig) -> Self {
        let table = rig.resources.table(4, Role::BaseColor).unwrap();
        let declarations =
            "enable wgpu_binding_array; @group(0) @binding(0) var all: binding_array<texture_2d<f32>, 4>;";
        let layout = rig.gpu.layout(table.layout_entry(0, wgpu::ShaderStages::COMPUTE));
        let probe = rig.gpu.probe_with(Some(&layout), declarations, "round(255 * textureLoad(all[i], vec2u(0), 0))");
        Self { group: rig.resources.bind(&layout, [(0, Binding::table(&table))]), table, probe }
    }

    /// The red and green of the finest level at each index.
    fn read(&self, rig: &Rig, frame: &Frame) -> Vec<[u8; 2]> {
        rig.gpu
            .evaluate(&self.probe, frame.bind_group(&self.group), 4)
            .iter()
            .map(|it| [it[0] as u8, it[1] as u8])
            .collect()
    }
}

#[test]
fn an_index_stays_with_its_texture_while_it_streams_and_the_array_is_rebuilt_only_then() {
    each_rig_on(&gpu(), config(8), |rig| {
        let bindless = Bindless::new(rig);
        let textures = [1, 2].map(|tag| rig.resources.create(format!("{tag}"), numbered(512, tag)));
        let slots = [&textures[0], &textures[1], &textures[0]].map(|texture| bindless.table.insert(texture).unwrap());
        assert_eq!(slots.each_ref().map(|slot| slot.index()), [0, 1, 0]);
        let _outside = rig.resources.create("outside", flat(4, 3));
        let mut last = rig.resources.begin_frame(&[]).bind_group(&bindless.group).clone();
        let frame = rig.until(&[], |frame| {
            for texture in textures.iter() {
                rig.resources.demand(texture, Demand::level(MipLevel::FINEST));
            }
            let rebuilt = std::mem::replace(&mut last, frame.bind_group(&bindless.group).clone()) != last;
            assert_eq!(rebuilt, textures.iter().any(|it| frame.replaced_textures().contains(&it.handle())));
            for ((tag, texture), seen) in
                (1..).zip(textures.iter().map(|it| frame.texture(it))).zip(bindless.read(rig, frame))
            {
                assert_eq!(
                    seen,
                    if texture.presence().is_fallback() { LOADING } else { [texture.finest_level().get() as u8, tag] }
                );
            }
            textures.iter().all(|texture| frame.texture(texture).presence() == Presence::Whole)
        });
        assert_eq!(bindless.read(rig, &frame), [[0, 1], [0, 2], LOADING, LOADING]);
    });
}

#[test]
fn an_index_is_not_given_again_while_a_frame_has_its_last_texture() {
    each_rig_on(&gpu(), config(8), |rig| {
        let bindless = Bindless::new(rig);
        let textures: Vec<Asset<Texture>> =
            (0..5).map(|tag| rig.resources.create_now(format!("{tag}"), flat(4, tag))).collect();
        let mut slots: Vec<_> = textures[..4].iter().map(|texture| bindless.table.insert(texture).unwrap()).collect();
        let old = rig.settle(&[]);
        drop(slots.remove(1));
        assert_eq!(bindless.read(rig, &rig.settle(&[])), [[0, 0], LOADING, [0, 2], [0, 3]]);
        assert_eq!(bindless.table.insert(&textures[4]).unwrap_err().to_string(), "the table is full: it has 4 slots");
        drop(old);
        drop(rig.settle(&[]));
        let slot = bindless.table.insert(&textures[4]).unwrap();
        assert_eq!((slot.index(), bindless.read(rig, &rig.settle(&[]))[1]), (1, [0, 4]));
    });
}

#[test]
fn what_is_gone_or_of_another_type_is_a_fallback() {
    each_rig_on(&gpu(), config(8), |rig| {
        let bindless = Bindless::new(rig);
        let integers = rig.resources.create_now("integers", TextureData::new(wgpu::TextureFormat::R8Uint, [1, 1], [7]));
        let gone = rig.resources.create_now("gone", flat(4, 1));
        let handles = [integers.handle(), gone.handle(), Handle::null(), Handle::null().with_role(Role::Normal)];
        let _slots = handles.map(|handle| bindless.table.insert(handle).unwrap());
        drop((rig.settle(&[]), gone));
        assert_eq!(bindless.read(rig, &rig.settle(&[])), [FAILED, FAILED, [255, 255], [128, 128]]);
    });
}

#[test]
fn swaps_are_batched_and_what_is_shown_meanwhile_stays_alive() {
    each_rig_on(&gpu(), config(8).swap_interval(5), |rig| {
        let bindless = Bindless::new(rig);
        let texture = rig.resources.create_now("video", flat(4, 0));
        let _slot = bindless.table.insert(&texture).unwrap();
        let mut swaps = Vec::new();
        let mut last = None;
        for tag in 0..60 {
            rig.resources.update(&texture, flat(4, tag));
            let frame = rig.resources.begin_frame(&[]);
            let group = frame.bind_group(&bindless.group).clone();
            let seen = bindless.read(rig, &frame)[0];
            assert_eq!(seen[1], rig.gpu.first_texels(frame.texture(&texture).view())[0][1]);
            swaps.extend((last.replace(group) != last).then_some(tag));
        }
        assert!(swaps.len() > 3 && swaps.windows(2).all(|pair| pair[1] - pair[0] >= 5), "{swaps:?}");
        assert_eq!(bindless.read(rig, &rig.settle(&[]))[0], [0, 59]);
    });
}

#[test]
fn a_table_that_the_device_cannot_have_is_refused() {
    each_rig(config(8), |rig| {
        assert!(rig.resources.table(4, Role::Any).unwrap_err().to_string().contains("TEXTURE_BINDING_ARRAY"))
    });
    each_rig_on(&gpu(), config(8), |rig| {
        for capacity in [0, u32::MAX] {
            assert!(rig.resources.table(capacity, Role::Any).unwrap_err().to_string().contains("is not within 1 to"));
        }
    });
}

#[test]
fn the_benchmark_gives_a_figure_beside_its_baseline() {
    let row = resident_on_swiftshader(tempfile::tempdir().unwrap().path(), "bench table_cost --json").exits(0).json();
    assert!(row["value"].as_f64().unwrap() > 0.0 && row["baseline_value"].as_f64().unwrap() > 0.0);
    assert_eq!([&row["name"], &row["baseline"]], ["table_cost", "rebuild_for_every_swap"]);
}

#[test]
fn a_new_slot_wakes_a_resting_host() {
    let (wake, woken) = std::sync::mpsc::channel();
    let rig = Rig::new(&gpu(), config(8).wake(move || wake.send(()).unwrap_or_default()));
    let bindless = Bindless::new(&rig);
    drop(rig.settle(&[]));
    woken.try_iter().count();
    let _slot = bindless.table.insert(Handle::null()).unwrap();
    assert!(woken.try_recv().is_ok());
}
