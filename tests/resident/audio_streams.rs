//! Sounds that are decoded as they play.

use resident::{AudioClip, AudioStream, Bytes, Domain, Resources, State, Texture};

use crate::other_types::wav;
use crate::support::encode::Ktx2;
use crate::support::{Clock, Files, Gpu, PATIENCE, Rig, SlowDisk, config, each_rig};

/// Each sample says where it is.
fn counting(frames: usize) -> (Vec<u8>, Vec<f32>) {
    let samples: Vec<_> = (0..2 * frames).map(|index| (index % 30_011) as i16).collect();
    (wav(&samples), samples.iter().map(|&it| f32::from(it) / 32768.0).collect())
}

/// Up to `frames`, or to the end.
pub fn listen(rig: &Rig, stream: &mut AudioStream, frames: usize) -> Vec<f32> {
    let mut heard = Vec::new();
    let mut buffer = vec![0.0; 16384];
    let is_over = rig.resources.wait_until(PATIENCE, || {
        let Some(channels) = stream.format().map(|format| format.channels) else { return stream.is_finished() };
        let wanted = (frames.saturating_mul(channels) - heard.len()).min(buffer.len());
        let count = stream.read(&mut buffer[..wanted]);
        heard.extend(&buffer[..count * channels]);
        heard.len() / channels == frames || stream.is_finished()
    });
    assert!(is_over);
    heard
}

#[test]
fn a_stream_has_no_underrun_while_textures_saturate_a_slow_source() {
    const THROUGHPUT: f64 = 1e6;
    let files = Files::default();
    let clock = Clock::default();
    let gpu = Gpu::noop();
    let disk = SlowDisk::new(&files, &clock, THROUGHPUT);
    let resources = Resources::new(&gpu.device, &gpu.queue, disk, clock.drive(config(512))).unwrap();
    let (file, expected) = counting(48_000 * 30);
    files.put("music.wav", file);
    let mut stream = resources.stream_audio("music.wav").unwrap();
    let textures: Vec<_> = (0..8)
        .map(|index| {
            files.put(&format!("{index}"), Ktx2::numbered(1024, 0));
            resources.load::<Texture>(format!("{index}"))
        })
        .collect();
    let mut heard = Vec::<f32>::new();
    let mut buffer = [0.0; 2 * 480];
    while !stream.is_finished() {
        clock.advance(10);
        drop(resources.begin_frame(&[]));
        let frames = stream.read(&mut buffer);
        heard.extend(&buffer[..2 * frames]);
    }
    assert!(
        stream.underruns() == 0 && heard == expected && clock.now().as_secs() < 32,
        "{} {:?}",
        stream.underruns(),
        clock.now()
    );
    assert!(textures.iter().any(|texture| resources.state(texture) == State::Loading));
    let share = resources.counters().read_bytes.get() as f64 / (THROUGHPUT * clock.now().as_secs_f64());
    assert!(share > 0.8, "the source was busy for {share} of the time");
}

#[test]
fn seeking_and_looping_are_exact_and_the_memory_is_bounded() {
    each_rig(config(8), |rig| {
        let (file, all) = counting(1_000_000);
        rig.files.put("a.wav", file);
        let mut stream = rig.resources.stream_audio_with("a.wav", Bytes::kib(64)).unwrap();
        assert_eq!(listen(rig, &mut stream, 1000), all[..2000]);
        stream.seek(5);
        stream.seek(700_001);
        assert!(listen(rig, &mut stream, usize::MAX) == all[1_400_002..] && stream.position() == 1_000_000);
        stream.seek(999_990);
        stream.set_looping(true);
        assert_eq!(listen(rig, &mut stream, 30), [&all[1_999_980..], &all[..40]].concat());
        assert_eq!((stream.position(), stream.format().unwrap().frames), (20, Some(1_000_000)));
        stream.seek(u64::MAX);
        assert_eq!(listen(rig, &mut stream, 5), all[..10]);
        assert!(rig.resources.usage().domain(Domain::Encoded).peak < Bytes::kib(1300));
    });
}

#[test]
fn the_reading_side_allocates_and_frees_nothing_and_counts_its_underruns() {
    let rig = Rig::new(&Gpu::noop(), config(8));
    rig.files.put("a.wav", counting(1_000_000).0);
    let mut stream = rig.resources.stream_audio_with("a.wav", Bytes::kib(16)).unwrap();
    listen(&rig, &mut stream, 1);
    let mut buffer = [1.0; 8192];
    let before = stream.underruns();
    let seen = allocation_counter::measure(move || {
        assert!(stream.read(&mut buffer) <= 2048 && buffer[8191] == 0.0 && stream.underruns() == before + 1);
        stream.seek(9);
        stream.read(&mut buffer);
        drop(stream);
    });
    assert_eq!((seen.count_total, seen.count_current), (0, 0));
    rig.finish();
}

#[test]
fn a_stream_that_cannot_be_read_ends_with_its_cause() {
    each_rig(config(8), |rig| {
        rig.files.put("page.ogg", "<html>");
        for (key, cause) in
            [("page.ogg", "page.ogg: the file is an HTML or XML page, not audio"), ("none", "none: entity not found")]
        {
            let mut stream = rig.resources.stream_audio(key).unwrap();
            assert!(listen(rig, &mut stream, 1).is_empty());
            assert_eq!(stream.error().unwrap().to_string(), cause);
        }
    });
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn real_files_stream_as_they_load_from_any_frame() {
    let corpus = crate::corpus::corpus();
    let rig = Rig::new(&Gpu::noop(), config(8).workers(0));
    for file in walkdir::WalkDir::new(corpus.join("audio"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file())
    {
        let name = file.path().to_str().unwrap();
        let clip = rig.resources.lease(&rig.load::<AudioClip>(name, std::fs::read(name).unwrap())).unwrap();
        let mut stream = rig.resources.stream_audio(name).unwrap();
        assert!(listen(&rig, &mut stream, usize::MAX) == clip.samples, "{name}");
        for frame in [clip.frames() * 2 / 3, clip.frames() / 7] {
            stream.seek(frame as u64);
            let heard = listen(&rig, &mut stream, 3000.min(clip.frames() - frame));
            let worst = heard
                .iter()
                .zip(&clip.samples[frame * clip.channels..])
                .map(|(a, b)| (a - b).abs())
                .fold(0.0, f32::max);
            assert!(!heard.is_empty() && worst < 1e-5, "{name} from {frame}: {worst} {:?}", stream.error());
        }
    }
}
