//! Prints the medians of a workload, and its ratios, as Markdown.

use crate::trial::{Contender, Outcome};

type Figure = fn(&Outcome) -> f64;

const COLUMNS: [(&str, Figure); 6] = [
    ("Drawable", |it| it.drawable),
    ("Worst frame", |it| it.worst_frame),
    ("Requests", |it| it.asking),
    ("Unloading", |it| it.worst_unloading_frame),
    ("Textures, MiB", |it| it.textures),
    ("Overhead, MiB", |it| it.overhead),
];
const PEERS: [Contender; 4] = [Contender::Bevy, Contender::BevyCapped, Contender::AssetsManager, Contender::PlainLoop];

fn sorted(outcomes: &[Outcome], figure: Figure) -> Vec<f64> {
    let mut values: Vec<_> = outcomes.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    values
}

fn number(value: f64) -> String {
    format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 0 })
}

pub fn print(title: &str, all: &[(Contender, Vec<Outcome>)]) {
    println!("\n## {title}\n\n| Program, in ms | Whole | Its range | {} |", COLUMNS.map(|(name, _)| name).join(" | "));
    println!("{}|", "|---".repeat(COLUMNS.len() + 3));
    let median = |contender: Contender, figure: Figure| {
        let (_, outcomes) = all.iter().find(|(it, _)| *it == contender)?;
        Some(sorted(outcomes, figure)[outcomes.len() / 2])
    };
    for (contender, outcomes) in all {
        let whole = sorted(outcomes, |it| it.whole);
        let [least, middle, most] = [0, whole.len() / 2, whole.len() - 1].map(|at| number(whole[at]));
        let rest: Vec<_> = COLUMNS.iter().filter_map(|&(_, figure)| median(*contender, figure)).map(number).collect();
        println!("| {contender:?} | {middle} | {least} to {most} | {} |", rest.join(" | "));
    }

    let whole: Figure = |it| it.whole;
    let worst: Figure = |it| it.worst_frame;
    let drawable: Figure = |it| it.drawable;
    let with_requests: Figure = |it| it.worst_frame.max(it.asking);
    let peers = PEERS.iter().filter_map(|&peer| Some((peer, median(peer, whole)?)));
    let fastest = peers.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Contender::Bevy, |(peer, _)| peer);
    let ratios = [
        ("Whole", whole, Contender::Resident, fastest),
        ("Whole", whole, Contender::Cooked, fastest),
        ("Whole", whole, Contender::Resident, Contender::Floor),
        ("Worst frame", worst, Contender::Resident, Contender::Bevy),
        ("Worst frame", worst, Contender::Resident, Contender::BevyCapped),
        ("The same, with all requests as one frame", with_requests, Contender::Resident, Contender::Bevy),
        ("Drawable", drawable, Contender::Streamed, Contender::Bevy),
    ];
    println!();
    for (name, figure, ours, other) in ratios {
        if let Some(ratio) = median(ours, figure).zip(median(other, figure)).map(|(ours, other)| ours / other) {
            let ratio = if ratio < 0.25 { format!("1/{:.0}", 1.0 / ratio) } else { format!("{ratio:.2}") };
            println!("- {name}: {ours:?} is {ratio} of {other:?}");
        }
    }
}
