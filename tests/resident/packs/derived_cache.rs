//! Loose images, decoded once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use resident::{
    Bytes, Demand, DerivedCache, Error, LoadContext, Loader, MipLevel, Role, Texture, TextureData, TextureSettings,
};

use super::photo;
use crate::support::encode::noise;
use crate::support::{Gpu, Rig, Workshop, config};

/// Takes files of 256x256 texels, and counts how often it decodes one.
#[derive(Clone, Default)]
struct Counting(Arc<AtomicUsize>);

impl Loader for Counting {
    type Asset = Texture;

    async fn load(&self, context: &LoadContext, _: &TextureSettings) -> Result<TextureData, Error> {
        let count = self.0.clone();
        let levels = vec![std::iter::once(0..1 << 18).collect()];
        let data = TextureData::in_file(wgpu::TextureFormat::Rgba8Unorm, [256; 2], context.file().clone(), levels);
        let decode = move |_, _, bytes: &[u8]| Ok((count.fetch_add(1, Ordering::Relaxed), bytes.to_vec()).1);
        Ok(data.decoder(Bytes::ZERO, decode).cacheable("counting 1"))
    }
}

fn kept(workshop: &Workshop) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(workshop.path("cache")).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file()).collect()
}

#[test]
fn an_image_is_decoded_once_and_then_streams_by_level_in_every_run() {
    let workshop = Workshop::new();
    let gpu = Gpu::new();
    let decodes = Counting::default();
    let run = |seed, role: Role, cache: &str| {
        let config = config(64).loader(decodes.clone()).decoded_cache(Bytes::ZERO);
        let rig = Rig::new(&gpu, config.derived_cache(DerivedCache::new(workshop.path(cache), Bytes::mib(8))));
        rig.files.put("a", noise(1 << 18, seed));
        let texture = rig.resources.stream_with::<Texture>("a", role);
        let frames = [2, 1, 0].map(MipLevel::new).map(|level| {
            rig.until(&[], |frame| {
                rig.resources.demand(&texture, Demand::level(level));
                frame.texture(&texture).texture().width() == 256 >> level.get()
            })
        });
        let levels = frames.map(|frame| gpu.level(frame.texture(&texture).texture(), 0));
        assert!(levels[2] == noise(1 << 18, seed));
        drop(texture);
        let reads = rig.files.reads_of("a").len();
        rig.finish();
        (decodes.0.swap(0, Ordering::Relaxed), reads, levels)
    };
    std::fs::write(workshop.path("a file"), "").unwrap();
    let unkept = run(1, Role::Any, "a file");
    let first = run(1, Role::Any, "cache");
    let second = run(1, Role::Any, "cache");
    assert_eq!([unkept.0, first.0, second.0, second.1], [4, 1, 0, 2]);
    assert!(first.2 == unkept.2 && second.2 == unkept.2);
    assert_eq!([run(2, Role::Any, "cache").0, run(1, Role::Normal, "cache").0], [1, 1]);
    for file in kept(&workshop) {
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[20] ^= 1;
        std::fs::write(file, bytes).unwrap();
    }
    let mended = run(1, Role::Any, "cache");
    assert!(mended.0 == 1 && mended.2 == unkept.2 && run(1, Role::Any, "cache").0 == 0);
}

#[test]
fn it_stays_within_its_size_and_gives_the_same_texels_for_a_png() {
    let workshop = Workshop::new();
    let gpu = Gpu::new();
    let cache = DerivedCache::new(workshop.path("cache"), Bytes::mib(1));
    let cached = Rig::new(&gpu, config(64).derived_cache(cache));
    let plain = Rig::new(&gpu, config(64));
    for (side, seed) in [(256, 0), (256, 1), (256, 2), (512, 3), (256, 4), (256, 4), (256, 0)] {
        let levels = [&cached, &plain]
            .map(|rig| (rig.files.put("a.png", photo(side, seed)), rig.levels("a.png", Role::Any), rig.steps(1)).1);
        assert!(levels[0] == levels[1]);
        assert!(
            (1..=1 << 20).contains(&kept(&workshop).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>())
        );
    }
    workshop.put("a.png", photo(128, 1)).run("check assets/a.png --cache other").exits(0);
    assert!(std::fs::read_dir(workshop.path("other")).unwrap().count() > 2);
}
