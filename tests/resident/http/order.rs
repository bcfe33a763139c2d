use std::task::{Context, Waker};

use futures_util::future::join_all;
use resident::{Bytes, Key, Priority, Source as _};

use super::hasty;
use crate::sources::read;
use crate::support::encode::noise;
use crate::support::server::{Fault, Server};
use crate::support::{Gpu, Rig, config};

#[test]
fn six_requests_are_under_way_and_the_near_ranges_behind_them_are_merged() {
    let file = noise(1 << 20, 1);
    let key = Key::new("a");
    let server = Server::new(&[("a", &file)]);
    let http = hasty(&server);
    read(&http, "a", 0..1).unwrap();
    server.state().is_held = true;
    let starts = (1..=6).map(|at| at * 100_000).chain((0..20).rev().map(|at| 700_000 + at * 2000)).chain([900_000]);
    let mut reads: Vec<_> = starts.clone().map(|start| Box::pin(http.read(&key, start..start + 1000))).collect();
    for (at, read) in reads.iter_mut().enumerate() {
        assert!(read.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        server.until(|state| state.requests.len() > (at + 1).min(6));
    }
    assert_eq!((server.state().requests.len(), http.counters().pending_bytes), (7, Bytes::new(27_000)));
    server.state().is_held = false;
    for (chunk, start) in pollster::block_on(join_all(reads)).into_iter().zip(starts) {
        assert_eq!(chunk.unwrap().bytes(), &file[start as usize..][..1000]);
    }
    assert_eq!((server.state().requests.len(), http.counters().received_bytes), (9, Bytes::new(1 + 7000 + 39_000)));
}

#[test]
fn the_urgent_go_first_and_what_is_cancelled_is_never_asked_for() {
    let server = Server::new(&["first", "low", "normal", "raised", "dropped"].map(|name| (name, &b"text"[..])));
    let rig = Rig::over(&Gpu::noop(), hasty(&server).connections(1), config(8).workers(0));
    server.state().is_held = true;
    let ask = |key: &str, priority| {
        let asset = rig.resources.request(resident::Request::<String>::new(key).priority(priority));
        rig.steps(5);
        asset
    };
    let first = ask("first", Priority::Normal);
    server.until(|state| state.requests.len() == 1);
    let [low, dropped, normal, raised] =
        [("low", Priority::Low), ("dropped", Priority::High), ("normal", Priority::Normal), ("raised", Priority::Low)]
            .map(|(key, it)| ask(key, it));
    let raiser = ask("raised", Priority::Urgent);
    drop(dropped);
    rig.steps(5);
    server.state().is_held = false;
    [first, low, normal, raised, raiser].iter().for_each(|asset| drop(rig.ready(asset)));
    assert!(server.state().requests.iter().map(|it| &it.path).eq(["first", "raised", "normal", "low"]));
}

#[test]
fn cancelling_a_large_read_ends_its_request() {
    let server = Server::new(&[("a", &noise(1 << 20, 1))]);
    let http = hasty(&server).connections(1).retry(resident::Retry::default().timeout(std::time::Duration::MAX));
    let key = Key::new("a");
    server.state().faults = [Fault::StallInBody].into();
    let mut stalled = Box::pin(http.read(&key, 0..1 << 20));
    assert!(stalled.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    server.until(|_| http.counters().received_bytes == Bytes::kib(512));
    assert_eq!(http.counters().pending_bytes, Bytes::kib(512));
    drop(stalled);
    server.until(|state| state.departures == 1);
    assert_eq!(read(&http, "a", 5..9).unwrap().bytes().len(), 4);
}

#[test]
fn a_level_that_is_needed_goes_before_one_that_is_fetched_ahead() {
    let file = crate::support::encode::Ktx2::numbered(256, 0).bytes();
    let names = ["first", "ahead", "needed"];
    let server = Server::new(&names.map(|name| (name, &file[..])));
    let rig = Rig::over(&Gpu::noop(), hasty(&server).connections(1), config(8).workers(0));
    let textures = names.map(|name| rig.resources.stream::<resident::Texture>(name));
    for texture in textures.iter() {
        drop(rig.ready(texture));
    }
    let step = |count: usize| {
        let demand = resident::Demand::pixels(256.0);
        for (it, demand) in textures.iter().zip([demand, demand.upcoming(), demand]).take(count) {
            rig.resources.demand(it, demand);
        }
        rig.steps(1);
    };
    server.state().requests.clear();
    server.state().is_held = true;
    for count in 1..=3 {
        for _ in 0..5 {
            step(count);
        }
        server.until(|state| state.requests.len() == 1);
    }
    server.state().is_held = false;
    server.until(|state| state.requests.len() == 3);
    assert!(server.state().requests.iter().map(|it| &it.path).eq(["first", "needed", "ahead"]));
}
