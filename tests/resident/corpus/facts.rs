//! `resident check` against the facts that the corpus lists.

use std::collections::HashMap;
use std::path::Path;

use super::corpus;
use crate::support::{Run, resident, resident_on_swiftshader};

pub type Row = HashMap<String, String>;

/// Without the empty cells.
pub fn rows(corpus: &Path) -> Vec<Row> {
    let table = std::fs::read_to_string(corpus.join("expected.tsv")).unwrap();
    let names: Vec<_> = table.lines().next().unwrap().split('\t').collect();
    let row = |line: &str| {
        names
            .iter()
            .zip(line.split('\t'))
            .filter(|(_, cell)| !cell.is_empty())
            .map(|(&name, cell)| (name.into(), cell.into()))
            .collect()
    };
    table.lines().skip(1).map(row).collect()
}

fn agrees(run: fn(&Path, &str) -> Run, options: &str) {
    let corpus = corpus();
    let rows = rows(&corpus);
    let paths: String = rows.iter().map(|row| format!("\n{}", row["path"])).collect();
    let run = run(&corpus, &format!("check\n--json\n{options}{paths}"));
    let findings = run.lines();
    assert!(findings.len() == rows.len() && rows.len() > 200, "{}", run.stderr);
    let mut faults = Vec::new();
    for (row, finding) in rows.iter().zip(findings) {
        faults.extend((finding["ok"] != true).then(|| finding.to_string()));
        for (name, expected) in row.iter().filter(|_| finding["ok"] == true) {
            let found = match name.as_str() {
                "format" | "supercompression" | "extensions_required" => continue,
                "mips" => &finding["stored_mips"],
                name => &finding[name],
            };
            let found = found.as_str().map_or_else(|| found.to_string(), str::to_owned);
            faults.extend((found != *expected).then(|| format!("{}: {name} is {found}, not {expected}", row["path"])));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    run.exits(0);
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn every_file_has_its_facts() {
    agrees(resident, "");
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn every_file_has_its_facts_without_bc() {
    agrees(resident, "--without=bc");
}

#[test]
#[ignore = "it needs RESIDENT_CORPUS"]
fn every_file_has_its_facts_on_swiftshader() {
    agrees(resident_on_swiftshader, "");
}
