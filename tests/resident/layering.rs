//! A layer uses only those before it.

use std::path::Path;

/// Each layer's modules, and what it must not mention.
const LAYERS: &[(&[&str], &[&str])] = &[
    (
        &["units", "identity", "error", "platform", "priority", "sabotage", "signals", "slices", "bands"],
        &["wgpu::", "std::fs", "std::thread"],
    ),
    (&["compat"], &["crate::"]),
    (&["watch"], &["wgpu", "EntryId"]),
    (&["assets", "budget", "source", "formats"], &["wgpu::Device", "wgpu::Queue", "EntryId", "std::thread"]),
    (&["disk"], &["wgpu", "EntryId", "std::thread"]),
    (&["manifest"], &["wgpu", "EntryId", "std::thread"]),
    (&["pack"], &["wgpu", "EntryId", "std::thread"]),
    (
        &["residency"],
        &[
            "wgpu",
            "std::fs",
            "std::io",
            "std::thread",
            "Instant",
            "SystemTime",
            "crate::source",
            "crate::manifest",
            "crate::pack",
        ],
    ),
    (&["gpu", "loader"], &["Residency", "Demand", "Coverage"]),
    (
        &["loaders"],
        &["crate::gpu", "crate::residency", "Environment", "Opened", "Order::", "Supply", "Needs", "Ledger"],
    ),
    (&["http"], &["wgpu", "EntryId", "crate::residency"]),
    (&["cook"], &["wgpu::Device", "crate::residency"]),
    (&["frame", "resources"], &["crate::cook"]),
    (&["inspector"], &["crate::"]),
];

#[test]
fn no_module_knows_what_its_layer_must_not() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let module = file.path().strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        let module = module.trim_end_matches(".rs");
        if module == "lib" || module == "bin" {
            continue;
        }
        let layer = LAYERS.iter().position(|(modules, _)| modules.contains(&module));
        let layer = layer.unwrap_or_else(|| panic!("{module} is in no layer"));
        let later = LAYERS[layer + 1..].iter().flat_map(|(modules, _)| *modules).map(|it| format!("crate::{it}"));
        // Grouped paths and the crate's re-exports would hide where a name comes from.
        let hidden = ('A'..='Z').chain(['{', '*']).map(|first| format!("crate::{first}"));
        let forbidden: Vec<_> = later.chain(hidden).chain(LAYERS[layer].1.iter().map(|it| it.to_string())).collect();
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(!text.contains("debug_assert"), "{} differs in a release build", file.path().display());
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let found = forbidden.iter().find(|name| line.contains(*name));
            assert!(found.is_none(), "{} mentions {found:?}: {line}", file.path().display());
        }
        checked += 1;
    }
    assert!(checked > 50);
}
