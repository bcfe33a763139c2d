//! A host's own pass that counts: one square over the whole viewport, with any coordinates.

use resident::{
    Asset, Binding, Budget, Bytes, Config, Domain, ErrorKind, Feedback, FeedbackSlot, Frame, Handover, MipLevel,
    Texture, View,
};

use crate::streaming::Squares;
use crate::support::encode::Ktx2;
use crate::support::{Gpu, Rig, config, facing};

const SIDE: u32 = 64;

/// What one draw counts: its index, the UV units in one pixel across and down, its anisotropy, and the share of it that shows.
#[derive(Clone, Copy)]
struct Sheet(u32, [f32; 2], f32, f32);

impl Sheet {
    /// It needs `level` of a texture that is 1024 wide.
    fn at(slot: &FeedbackSlot, level: f32) -> Self {
        Self(slot.index(), [(level + 0.7).exp2() / 1024.0; 2], 1.0, 1.0)
    }
}

fn record(
    rig: &Rig,
    feedback: &Feedback,
    frame: &Frame,
    texture: resident::Handle<Texture>,
    sheets: &[Sheet],
) -> wgpu::CommandEncoder {
    let calls = sheets.iter().map(|Sheet(index, [across, down], anisotropy, shown)| {
        format!(
            "resident_count({index}u, textureDimensions(map), at.xy * vec2f({across:?}, {down:?}), {anisotropy:?},
                resident_pixels(at, at.x < {shown:?} * {SIDE}.0));"
        )
    });
    let source = format!(
        "{}
        @group(0) @binding(0) var<storage, read_write> resident_counts: array<atomic<u32>>;
        @group(0) @binding(1) var map: texture_2d<f32>;
        @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
            return vec4f(f32(i / 2) * 4 - 1, f32(i % 2) * 4 - 1, 0, 1);
        }}
        @fragment fn count(@builtin(position) at: vec4f) -> @location(0) vec4f {{
            {}
            _ = &resident_counts;
            return textureLoad(map, vec2u(0), 0);
        }}",
        Feedback::WGSL,
        calls.collect::<String>()
    );
    let device = &rig.gpu.device;
    let source = wgpu::ShaderSource::Wgsl(source.into());
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let entry_point = None;
    let targets = &[Some(wgpu::TextureFormat::Rgba8Unorm.into())];
    let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point, compilation_options: Default::default(), buffers: &[] },
        fragment: Some(wgpu::FragmentState { module, entry_point, compilation_options: Default::default(), targets }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let group = rig
        .resources
        .bind(&pipeline.get_bind_group_layout(0), [(0, Binding::feedback(feedback)), (1, Binding::texture(texture))]);
    let view = &rig.gpu.texture(SIDE, wgpu::TextureUsages::RENDER_ATTACHMENT).create_view(&Default::default());
    let color_attachments = &[Some(wgpu::RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: Default::default(),
    })];
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, frame.bind_group(&group), &[]);
    pass.draw(0..3, 0..1);
    drop(pass);
    feedback.resolve(frame, &mut encoder);
    encoder
}

fn submit(rig: &Rig, encoder: wgpu::CommandEncoder) {
    rig.gpu.queue.submit([encoder.finish()]);
    rig.gpu.wait();
}

fn settle(
    rig: &Rig,
    feedback: &Feedback,
    views: &[View],
    texture: resident::Handle<Texture>,
    sheets: &[Sheet],
) -> Frame {
    rig.until(views, |frame| {
        submit(rig, record(rig, feedback, frame, texture, sheets));
        frame.is_settled()
    })
}

fn rig() -> Rig {
    Rig::new(&Gpu::new(), config(32).workers(0).lead(false))
}

#[test]
fn the_level_follows_anisotropy_and_the_textures_shape_whatever_is_resident() {
    let rig = rig();
    let feedback = rig.resources.feedback(1).unwrap();
    for (size, [across, down], anisotropy, level) in [
        ([1024, 1024], [3.0, 3.0], 1.0, 1),
        ([1024, 1024], [1.5, 12.0], 1.0, 3),
        ([1024, 1024], [1.5, 12.0], 4.0, 1),
        ([1024, 1024], [1.5, 12.0], 16.0, 0),
        ([1024, 128], [1.5, 5.0], 1.0, 2),
        ([2048, 4], [5.0, 0.5], 1.0, 2),
        ([1000, 600], [2.1, 1.0], 1.0, 1),
    ] {
        let texture: Asset<Texture> = rig.stream(
            &format!("{size:?} {down} {anisotropy}.ktx2"),
            Ktx2::noise(crate::support::encode::RGBA8, size[0], size[1]),
        );
        drop(rig.ready(&texture));
        let slot = feedback.insert([&texture]).unwrap();
        let sheet = Sheet(slot.index(), [across / size[0] as f32, down / size[1] as f32], anisotropy, 1.0);
        let frame = settle(&rig, &feedback, &[facing(1.0).feedback(&feedback)], texture.handle(), &[sheet]);
        let found = (rig.resources.demanded_level(&texture), frame.texture(&texture).finest_level());
        assert_eq!(found, (Some(MipLevel::new(level)), MipLevel::new(level)), "{size:?} {across} {down} {anisotropy}");
    }
    drop(feedback);
    rig.finish();
}

#[test]
fn what_is_hidden_keeps_a_cheap_level_and_what_has_no_slot_keeps_its_estimate() {
    let rig = rig();
    let squares = Squares::at(&rig, &[[0.0; 3]; 3]);
    let feedback = rig.resources.feedback(2).unwrap();
    let slots = [0, 1].map(|at| feedback.insert([squares.textures[at]]).unwrap());
    assert!(feedback.insert([squares.textures[2]]).unwrap_err().to_string().contains("full"));
    let sheets = [Sheet::at(&slots[0], 1.0), Sheet(slots[1].index(), [1e-4; 2], 1.0, 0.0)];
    // From afar, so that no estimate asks for more before the first counts are back.
    drop(settle(&rig, &feedback, &[facing(20.0).feedback(&feedback)], squares.textures[0], &sheets));
    let frame = settle(&rig, &feedback, &[facing(900.0).feedback(&feedback)], squares.textures[0], &sheets);
    assert_eq!((squares.levels(&frame), frame.coverage().ratio()), (vec![1, 2, 0], 1.0));
    assert_eq!(rig.resources.demanded_level(squares.textures[1]), None);

    // A second view that does not count sees it.
    let frame =
        settle(&rig, &feedback, &[facing(900.0).feedback(&feedback), facing(400.0)], squares.textures[0], &sheets);
    assert_eq!(squares.levels(&frame), [1, 1, 0]);
}

#[test]
fn coverage_is_counted_in_pixels_and_a_surface_needs_all_its_textures() {
    let rig = Rig::new(&Gpu::new(), Config::new(Budget::device(Bytes::kib(300))).workers(0));
    let squares = Squares::at(&rig, &[[0.0; 3]; 3]);
    let feedback = rig.resources.feedback(8).unwrap();
    let pair = feedback.insert(&squares.textures[..2]).unwrap();
    let single = feedback.insert([squares.textures[2]]).unwrap();
    let quarter = |index, level| Sheet(index, Sheet::at(&pair, level).1, 1.0, 0.25);
    let sheets = [quarter(pair.index(), 5.0), quarter(pair.index() + 1, 0.0), Sheet::at(&single, 4.0)];
    let frame = settle(&rig, &feedback, &[facing(900.0).feedback(&feedback)], squares.textures[0], &sheets);
    assert_eq!([frame.coverage(), rig.resources.coverage(&squares.model)].map(|it| it.ratio()), [0.8; 2]);
}

#[test]
fn the_estimate_stands_in_for_counts_that_are_lost_old_or_from_before_a_cut() {
    let rig = rig();
    let squares = Squares::at(&rig, &[[0.0; 3]]);
    let feedback = rig.resources.feedback(1).unwrap();
    let texture = squares.textures[0];
    let view = |pixels| facing(pixels).feedback(&feedback);
    let slot = feedback.insert([texture]).unwrap();
    let level = || rig.resources.demanded_level(texture).map(MipLevel::get);
    let sheets = [Sheet::at(&slot, 3.0)];
    drop(settle(&rig, &feedback, &[view(900.0)], texture, &sheets));
    assert_eq!(level(), Some(3));
    drop(rig.resources.begin_frame(&[view(901.0).cut(true)]));
    assert_eq!(level(), Some(0));

    drop(settle(&rig, &feedback, &[view(900.0)], texture, &sheets));
    let lose = |step: u8| {
        drop(record(&rig, &feedback, &rig.resources.begin_frame(&[view(800.0 + f32::from(step))]), texture, &sheets));
        level().unwrap()
    };
    let levels: Vec<_> = (0..12).map(lose).collect();
    assert!(levels[..6] == [3; 6] && levels[9..] == [0; 3], "{levels:?}");
    drop(rig.until(&[view(800.0)], Frame::is_settled));

    // Those of an earlier frame that arrive after a later one's change nothing.
    let [early, late] = [1.0, 2.0].map(|it| {
        record(&rig, &feedback, &rig.resources.begin_frame(&[view(800.0)]), texture, &[Sheet::at(&slot, it)])
    });
    [late, early].into_iter().for_each(|encoder| submit(&rig, encoder));
    drop(rig.resources.begin_frame(&[view(800.0)]));
    assert_eq!(level(), Some(2));
}

#[test]
fn counts_for_an_index_do_not_reach_the_next_texture_that_gets_it() {
    let rig = rig();
    let squares = Squares::at(&rig, &[[0.0, 0.0, 9e3]; 2]);
    let feedback = rig.resources.feedback(1).unwrap();
    let old = feedback.insert([squares.textures[0]]).unwrap();
    let views = [facing(900.0).feedback(&feedback)];
    let on_its_way =
        record(&rig, &feedback, &rig.resources.begin_frame(&views), squares.textures[0], &[Sheet::at(&old, 0.0)]);
    let index = old.index();
    drop(old);
    let new = feedback.insert([squares.textures[1]]).unwrap();
    submit(&rig, on_its_way);
    assert_eq!((new.index(), squares.levels(&rig.settle(&views))), (index, vec![4, 4]));
}

#[test]
fn it_is_charged_as_readback_and_goes_on_with_a_new_device() {
    let mut rig = rig();
    let squares = Squares::at(&rig, &[[0.0; 3]]);
    let feedback = rig.resources.feedback(1000).unwrap();
    let charged = rig.resources.usage().domain(Domain::Readback).total().get();
    // The allocator adds to each of the four buffers the gap in front of it.
    assert!(charged == 512_000 && rig.gpu.allocated(|name| name == "resident feedback").abs_diff(charged) < 4 * 4096);
    assert_eq!(rig.resources.feedback(1 << 20).unwrap_err().kind(), ErrorKind::OverBudget);
    let slot = feedback.insert([squares.textures[0]]).unwrap();
    let views = [facing(20.0).feedback(&feedback)];
    let unsubmitted = record(&rig, &feedback, &rig.resources.begin_frame(&views), squares.textures[0], &[]);
    rig.gpu = Gpu::new();
    rig.resources.set_device(Handover::new(&rig.gpu.device, &rig.gpu.queue)).unwrap();
    drop(unsubmitted);
    assert_eq!(squares.levels(&settle(&rig, &feedback, &views, squares.textures[0], &[Sheet::at(&slot, 1.0)])), [1]);
    drop((squares, slot, feedback));
    rig.finish();
}

#[test]
fn a_device_without_fragment_storage_says_so() {
    let gpu = Gpu::open(wgpu::Backends::GL, wgpu::Features::empty(), |_| wgpu::Limits::downlevel_webgl2_defaults());
    let rig = Rig::new(&gpu, config(8));
    assert_eq!(rig.resources.feedback(1).unwrap_err().kind(), ErrorKind::Unsupported);
    rig.finish();
}
