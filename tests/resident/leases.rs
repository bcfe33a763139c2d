//! Holds on one revision, and what outlives the manager.

use resident::{Bytes, Domain, Keeper, Presence, Texture, TextureData};

use crate::support::encode::Ktx2;
use crate::support::{Gpu, PATIENCE, Rig, Script, config, each_rig};

#[test]
fn a_lease_keeps_its_revision_and_what_that_was_built_on() {
    each_rig(config(8), |rig| {
        rig.files.put("a.ktx2", Ktx2::numbered(4, 7));
        rig.files.put("child", "keep 1MiB");
        let asset = rig.load::<Script>("level", "texture a.ktx2\nrequire child");
        let lease = rig.resources.lease(&asset).unwrap();
        let before = rig.resources.begin_frame(&[]);
        let texture = lease.textures[0];
        let child = lease.others[0];
        let old = rig.gpu.first_texels(before.texture(texture).view());
        rig.resources.update(texture, TextureData::new(wgpu::TextureFormat::Rgba8Unorm, [1, 1], [9; 4]));
        rig.resources.update(&asset, Script::default());
        let after = rig.ready(&asset);
        assert!(after.get(&asset).unwrap().others.is_empty() && lease.get(child).is_some());
        assert_eq!(after.get(&lease).unwrap().others, [child]);
        assert_eq!(rig.gpu.first_texels(after.texture(texture).view()), [[9; 4]]);
        assert!(
            [&before, &after]
                .iter()
                .all(|frame| rig.gpu.first_texels(frame.texture(lease.handle_of(texture)).view()) == old)
        );

        drop((asset, before, after));
        assert_eq!(rig.gpu.first_texels(rig.settle(&[]).texture(lease.handle_of(texture)).view()), old);
        assert_eq!(rig.resources.usage().domain(Domain::Decoded).total(), Bytes::mib(1));
    });
}

#[test]
fn the_thread_that_drops_the_last_lease_frees_nothing() {
    each_rig(config(8), |rig| {
        let lease = rig.resources.lease(&rig.load::<Vec<u8>>("sound", vec![1; 100_000])).unwrap();
        drop(rig.settle(&[]));
        let audio_thread = std::thread::spawn(move || {
            allocation_counter::measure(move || {
                assert_eq!(lease.clone().iter().map(|&it| u32::from(it)).sum::<u32>(), 100_000)
            })
        });
        let seen = audio_thread.join().unwrap();
        assert_eq!((seen.count_total, seen.count_current), (0, 0));
        let charged = || rig.resources.usage().domain(Domain::Decoded).total();
        assert!(charged() == Bytes::new(100_000) && rig.resources.wait_until(PATIENCE, || charged() == Bytes::ZERO));
    });
}

#[test]
fn shutdown_cancels_lists_what_is_held_and_leaves_it_safe() {
    let rig = Rig::new(&Gpu::new(), config(8).cache(resident::Cache::default()));
    drop(rig.load::<String>("cached", "text"));
    let lease = rig.resources.lease(&rig.load::<String>("leased", "text")).unwrap();
    let texture = rig.load::<Texture>("texture", Ktx2::numbered(4, 7));
    rig.files.hold();
    let scope = rig.resources.scope("level");
    let never = scope.add::<Texture>("never");
    let frame = rig.resources.begin_frame(&[]);
    let Rig { resources, gpu, .. } = rig;

    let leftovers = resources.shutdown(PATIENCE);
    let held: Vec<_> = leftovers.held.iter().map(|it| (it.key.as_ref().unwrap().as_str(), &it.keepers[0])).collect();
    assert_eq!(
        held,
        [("leased", &Keeper::Leases(1)), ("never", &Keeper::Scope("level".into())), ("texture", &Keeper::Callers(1))]
    );
    assert_eq!(leftovers.usage.domain(Domain::Encoded).total(), Bytes::ZERO);
    assert!(*lease == "text" && scope.wait(PATIENCE).is_err() && scope.add::<String>("late").is_null());
    assert!(matches!(frame.texture(never).presence(), Presence::Fallback(_)));
    assert_eq!(gpu.first_texels(frame.texture(&texture).view())[0][1], 7);
}
