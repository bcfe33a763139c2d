//! Real sounds, as people join and tag them.

use resident::AudioClip;

use super::corpus;
use crate::support::{Gpu, Rig, config};

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn joined_and_tagged_files_lose_nothing() {
    let corpus = corpus();
    let rig = Rig::new(&Gpu::new(), config(8));
    let frames = |parts: &[&[u8]]| {
        let clip = rig.load::<AudioClip>(&fastrand::u64(..).to_string(), parts.concat());
        rig.ready(&clip).get(&clip).unwrap().frames()
    };
    let [flac, ogg, mp3] = ["rodio/audacity24bit_level8.flac", "rodio/RL.ogg", "rodio/RL.mp3"]
        .map(|name| std::fs::read(corpus.join("audio").join(name)).unwrap());
    assert_eq!(frames(&[&flac, b"TAG", &[b' '; 125]]), frames(&[&flac]));
    for file in [ogg, mp3] {
        assert!(frames(&[&file, &file]).abs_diff(2 * frames(&[&file])) < 5000);
    }
}
