//! A loading screen, and a change of level that keeps what the two levels share.
//!
//! `cargo run --example levels [BUDGET]`. With `64MiB` both levels fit at once. With the default they do not.

#[allow(dead_code, reason = "only its device is needed here")]
mod offscreen;

use resident::{Budget, Config, Dir, Event, Priority, Request, Resources, Scope, Texture};

fn level(resources: &Resources, name: &str, crates: [u32; 3]) -> Scope {
    let level = resources.scope(name);
    level.add::<Texture>(Request::new("floor.png").priority(Priority::High));
    for number in crates {
        level.add::<Texture>(format!("crate-{number}.png"));
    }
    level
}

fn loading_screen(resources: &Resources, level: &Scope) -> offscreen::Result<()> {
    loop {
        // A game draws its progress bar with this frame, or goes on drawing the old level.
        let _frame = resources.begin_frame(&[]);
        let progress = level.progress();
        for event in level.take_events() {
            match event {
                Event::Loaded(key) => println!("{:3.0}% {key}", 100.0 * progress.by_count()),
                Event::DoesNotFit(error) => {
                    println!("{error}");
                    level.release_outgoing();
                }
                Event::Finished => return level.failures().pop().map_or(Ok(()), |error| Err(error.into())),
                // `Failed` also comes before `DoesNotFit`, so it ends nothing.
                _ => {}
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

fn main() -> offscreen::Result<()> {
    let budget = Budget::device(std::env::args().nth(1).as_deref().unwrap_or("24MiB").parse()?);
    let assets = Dir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"));
    let config = Config::shipping(budget);
    let offscreen::Screen { device, queue, .. } = offscreen::Screen::open(&config)?;
    let resources = Resources::new(&device, &queue, assets, config)?;

    let yard = level(&resources, "yard", [0, 1, 2]);
    loading_screen(&resources, &yard)?;

    let harbour = level(&resources, "harbour", [2, 3, 4]);
    harbour.replace(yard);
    loading_screen(&resources, &harbour)?;

    println!("{} of the assets were there already", resources.counters().hits);
    for explanation in resources.explain_key("crate-0.png").iter() {
        println!("{explanation}");
    }
    Ok(())
}
