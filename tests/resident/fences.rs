//! The GPU is really held back here: a submission waits for a Vulkan semaphore that only the test signals.

use ash::vk;
use resident::{Budget, Bytes, Config, Domain, Model, State, Texture};
use wgpu::hal::api::Vulkan;

use crate::support::encode::Ktx2;
use crate::support::gltf::Gltf;
use crate::support::{Gpu, PATIENCE, Rig, config, each_rig};

/// The next submission does not start until this is dropped.
pub struct Gate {
    _open: std::sync::mpsc::Sender<()>,
}

impl Gate {
    pub fn before_next_submission(gpu: &Gpu) -> Self {
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the semaphore is this device's, and the keeper destroys it once no submission can wait for it.
        let (raw, semaphore) = unsafe {
            let queue = gpu.queue.as_hal::<Vulkan>().unwrap();
            let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
            let semaphore = queue.raw_device().create_semaphore(&info, None).unwrap();
            queue.add_wait_semaphore(semaphore, Some(1), vk::PipelineStageFlags::ALL_COMMANDS);
            (queue.raw_device().clone(), semaphore)
        };
        let (open, opened) = std::sync::mpsc::channel();
        let gpu = gpu.clone();
        // On a thread, since lavapipe blocks a second submission behind this one: a fault must fail, and not hang.
        std::thread::spawn(move || {
            let _ = opened.recv_timeout(PATIENCE);
            // SAFETY: `gpu` keeps the device alive, and the wait ends the only submission that uses the semaphore.
            unsafe {
                raw.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(1)).unwrap();
                gpu.wait();
                raw.destroy_semaphore(semaphore, None);
            }
        });
        Self { _open: open }
    }
}

/// Without workers, every step that could be taken is taken within a few frames.
fn vulkan_rig(config: Config) -> Rig {
    Rig::new(&Gpu::open(wgpu::Backends::VULKAN, wgpu::Features::empty(), |limits| limits), config.workers(0))
}

fn run_frames(rig: &Rig) {
    for _ in 0..200 {
        drop(rig.resources.begin_frame(&[]));
    }
}

#[test]
fn a_texture_is_neither_destroyed_nor_funds_another_until_its_submission_completes() {
    let rig = vulkan_rig(config(2));
    let old = rig.load::<Texture>("old.ktx2", Ktx2::numbered(512, 1));
    let frame = rig.settle(&[]);
    let texture = frame.texture(&old).texture().clone();
    let gate = Gate::before_next_submission(&rig.gpu);
    let texel = rig.gpu.start_read(4, |encoder, buffer| {
        let into = wgpu::TexelCopyBufferInfo { buffer, layout: Default::default() };
        encoder.copy_texture_to_buffer(texture.as_image_copy(), into, Default::default());
    });
    drop((frame, old));

    rig.files.put("new.ktx2", Ktx2::numbered(512, 2));
    let new = rig.resources.load::<Texture>("new.ktx2");
    run_frames(&rig);
    assert!(!rig.gpu.is_destroyed(&texture));
    assert!(rig.resources.usage().device().retiring > Bytes::mib(1));
    assert_eq!(rig.resources.state(&new), State::Loading);

    drop(gate);
    rig.resources.wait(&new, PATIENCE).unwrap();
    assert!(rig.gpu.is_destroyed(&texture));
    assert_eq!(texel(), [0, 1, 0, 255]);
    drop(new);
    rig.finish();
}

#[test]
fn an_arena_range_is_not_reused_until_its_submission_completes() {
    let cloud = |gltf: &mut Gltf, value: f32| {
        let positions = gltf.floats(&[[value; 3]; 3000]);
        gltf.show(serde_json::json!({"attributes": {"POSITION": positions}, "mode": 0}), [0.0; 3]);
    };
    let [old, neighbour, new] = [1.0, 2.0, 3.0].map(|value| {
        let mut gltf = Gltf::new();
        cloud(&mut gltf, value);
        gltf
    });
    let rig = vulkan_rig(Config::new(Budget::device(Bytes::mib(1)).with(Domain::Geometry, Bytes::kib(260))));
    let old = rig.stream::<Model>("old.glb", old);
    let neighbour = rig.stream::<Model>("neighbour.glb", neighbour);
    let place = |frame: &resident::Frame, model: &resident::Asset<Model>| {
        let vertices = frame.mesh(frame.get(model).unwrap().instances()[0].mesh).vertices(0);
        (vertices.buffer().clone(), vertices.offset())
    };
    let frame = rig.settle(&[]);
    let (buffer, offset) = place(&frame, &old);
    assert_eq!(place(&frame, &neighbour).0, buffer);
    let gate = Gate::before_next_submission(&rig.gpu);
    let first_x = rig.gpu.start_read(4, |encoder, into| encoder.copy_buffer_to_buffer(&buffer, offset, into, 0, 4));
    drop((frame, old));

    let new = rig.stream::<Model>("new.glb", new);
    run_frames(&rig);
    assert_eq!(rig.resources.state(&new), State::Loading);

    drop(gate);
    assert_eq!(place(&rig.settle(&[]), &new), (buffer, offset));
    assert_eq!(first_x(), 1f32.to_le_bytes());
    drop((new, neighbour));
    rig.finish();
}

#[test]
fn a_belt_chunk_is_not_written_again_until_its_submission_completes() {
    let rig = vulkan_rig(Config::new(Budget::device(Bytes::mib(8)).with(Domain::Staging, Bytes::kib(256))));
    drop(rig.settle(&[]));
    rig.gpu.queue.submit([]);
    let file = Ktx2::noise(crate::support::encode::RGBA8, 512, 512);
    rig.files.put("a.ktx2", file.bytes());
    let gate = Gate::before_next_submission(&rig.gpu);
    let before = rig.resources.counters().uploaded_bytes;
    let asset = rig.resources.load::<Texture>("a.ktx2");
    run_frames(&rig);
    assert_eq!(rig.resources.usage().domain(Domain::Staging).retiring, Bytes::kib(256));
    assert_eq!(rig.resources.counters().uploaded_bytes - before, Bytes::kib(256));

    drop(gate);
    assert!(rig.gpu.level(rig.settle(&[]).texture(&asset).texture(), 0) == file.levels[0]);
    drop(asset);
    rig.finish();
}

#[test]
fn a_frame_that_is_kept_keeps_what_it_sees() {
    each_rig(config(2), |rig| {
        let asset = rig.load::<Texture>("a.ktx2", Ktx2::numbered(64, 5));
        let kept = rig.resources.begin_frame(&[]);
        let handle = asset.handle();
        drop(asset);
        run_frames(rig);
        rig.gpu.wait();
        let texture = kept.texture(handle).texture().clone();
        assert_eq!(rig.gpu.level(&texture, 6), [6, 5, 0, 255]);
        drop(kept);
        drop(rig.settle(&[]));
        assert!(rig.gpu.is_destroyed(&texture));
    });
}
