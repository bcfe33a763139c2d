//! The loading bar.

use resident::{Event, Model, Progress, Request, View};

use crate::packs::photo;
use crate::support::encode::{BC7, Ktx2};
use crate::support::gltf::Gltf;
use crate::support::{Gpu, Rig, config, facing};

/// Loads a level behind a loading screen, and checks what a bar would have shown, and the first frame. Returns its readings.
pub fn load_level(rig: &Rig, key: &str, view: View) -> Vec<Progress> {
    let level = rig.resources.scope("level");
    let model = level.add::<Model>(Request::new(key).streamed());
    let _placed = rig.resources.place(model, resident::IDENTITY);
    level.include_view(view);
    let mut readings = Vec::new();
    while !level.take_events().contains(&Event::Finished) {
        drop(rig.resources.begin_frame(&[]));
        readings.push(level.progress());
        std::thread::sleep(std::time::Duration::from_millis(4));
    }
    let read = rig.resources.counters().read_bytes.get() as f64;
    let coverage = rig.resources.begin_frame(&[view]).coverage();
    let last = *readings.last().unwrap();
    let steps = [Progress::by_count, Progress::by_bytes].map(|share| {
        let mut shares: Vec<_> = readings.iter().map(share).collect();
        assert!(shares.is_sorted() && shares[0] < 0.1 && share(&last) == 1.0, "{shares:?}");
        shares.dedup();
        let longest = shares.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f32::max);
        assert!(shares.len() >= 20 && longest < 0.35, "{shares:?}");
        (shares.len(), longest)
    });
    let of_read = last.total_bytes.get() as f64 / read;
    println!(
        "{key}: steps and the longest of them {steps:?}; {last}, which is {of_read:.3} of what was read; {coverage}"
    );
    assert!(readings.iter().filter(|it| it.is_finished()).count() == 1 && last.done_parts == last.parts);
    assert!((0.9..=1.1).contains(&of_read) && last.done_bytes == last.total_bytes);
    assert!(coverage.ratio() >= 0.95 && level.failures().is_empty());
    readings
}

#[test]
fn it_rises_steadily_through_one_model_and_ends_when_the_first_view_can_be_shown() {
    let config = config(64).workers(0).concurrent_loads(2).upload_allowance(resident::Bytes::kib(256));
    let rig = Rig::new(&Gpu::new(), config);
    let names: Vec<_> = (0..36).map(|number| format!("{number}.image")).collect();
    for (number, name) in names.iter().enumerate() {
        rig.files
            .put(name, if number % 3 == 0 { photo(256, number as u64) } else { Ktx2::noise(BC7, 1024, 1024).bytes() });
    }
    let place = |number: usize| [number % 6, number / 6, 0].map(|it| 2.0 * it as f32 - 5.0);
    rig.files.put("a.glb", Gltf::squares(names.iter().enumerate().map(|(number, name)| (name, place(number)))));
    let readings = load_level(&rig, "a.glb", facing(400.0));
    assert_eq!(readings.last().map(|it| [it.total, it.parts]), Some([1, 73]));
}
