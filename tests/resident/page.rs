//! The pages of `fly --report` and `replay --report`, in a browser.

use serde_json::json;

use crate::support::browser::visit;
use crate::support::encode::{encode, noise};
use crate::support::gltf::Gltf;
use crate::support::{Workshop, resident};

const NAME: &str = "<script>&\"'.png";

/// Ten minutes to and from a square of noise, which no JPEG makes small.
fn workshop() -> Workshop {
    let workshop = Workshop::new();
    let picture = image::RgbaImage::from_raw(1024, 1024, noise(4 << 20, 3)).unwrap();
    workshop.put(NAME, encode(picture, image::ImageFormat::Png));
    workshop.put("scene.glb", Gltf::squares([(NAME, [0.0; 3])]).glb());
    let key = |at: u32| json!({"seconds": 3 * at, "eye": [0, 0, if at.is_multiple_of(2) { 40 } else { 1 }], "target": [0, 0, 0]});
    std::fs::write(workshop.path("path.json"), json!({"keys": (0..=200).map(key).collect::<Vec<_>>()}).to_string())
        .unwrap();
    workshop
}

fn check(file: &std::path::Path, verdict: &str, pictures: usize) {
    let visit = visit(file);
    let bytes = file.metadata().unwrap().len();
    assert!(visit.console.is_empty() && visit.requests.is_empty(), "{:?} {:?}", visit.console, visit.requests);
    assert!(bytes < 5 << 20 && !visit.document.contains("<script"), "{bytes}");
    for text in [
        verdict,
        "<td>&lt;script&gt;&amp;\"'.png</td>",
        "Timeline",
        "most wasteful",
        "Coverage against budget",
        "Terms",
    ] {
        assert!(visit.document.contains(text), "{text}");
    }
    assert_eq!(visit.document.matches("<img").count(), pictures);
}

#[test]
fn a_page_needs_nothing_else_and_has_names_as_text() {
    let workshop = workshop();
    let folder = workshop.path("");
    let scene = workshop.path("assets/scene.glb");
    let flight = format!("fly {} --path path.json --frames 20 --fps 5 --budget 1MiB --no-draw", scene.display());
    resident(&folder, &format!("{flight} --report fly.html --trace a.trace --min-coverage 0.99")).exits(1);
    check(&folder.join("fly.html"), "below 0.99, mostly because the budget is too small", 2);

    // Flying ten minutes takes ten minutes, so the recorded frames are repeated for that long.
    let text = std::fs::read_to_string(folder.join("a.trace")).unwrap();
    let mut lines: Vec<serde_json::Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_flown = |line: &serde_json::Value| {
        line["step"].is_object() && line["step"]["loading"].is_null() && line["step"]["views"].is_array()
    };
    let end = lines.iter().rposition(is_flown).unwrap();
    let flown = lines.iter().filter(|it| is_flown(it)).cloned().collect::<Vec<_>>();
    let start = lines[end]["step"]["time"].as_u64().unwrap();
    let last = lines.pop();
    lines.truncate(end + 1);
    lines.extend((1..=36_000).map(|at| {
        let mut line = flown[at / 12 % flown.len()].clone();
        line["step"]["time"] = (start + at as u64 * 16_667).into();
        line
    }));
    lines.extend(last);
    std::fs::write(folder.join("long.trace"), lines.iter().map(|line| format!("{line}\n")).collect::<String>())
        .unwrap();
    let replay = format!("replay long.trace --policy lru --report replay.html --scene {} --json", scene.display());
    assert!(resident(&folder, &replay).exits(0).json()["frames"].as_u64().unwrap() > 36_000);
    check(&folder.join("replay.html"), "mostly because the budget is too small", 8);
}

#[test]
fn the_browser_would_tell_of_an_error_and_a_request() {
    let folder = tempfile::tempdir().unwrap();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let file = folder.path().join("bad.html");
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    std::fs::write(&file, format!("<script>nonsense()</script><img src='http://{address}/a.png'>")).unwrap();
    let visit = visit(&file);
    assert!(visit.console.iter().any(|line| line.contains("nonsense")), "{:?}", visit.console);
    assert!(visit.requests.iter().any(|url| url.contains("a.png")), "{:?}", visit.requests);
}

/// The text of the page, with the rows of its table of budgets.
fn report_of(flags: &str) -> (String, Vec<(f64, f64)>) {
    let workshop = workshop();
    workshop.put("a.ktx2", crate::support::encode::Ktx2::noise(crate::support::encode::RGBA8, 1024, 1024));
    workshop.put("scene.glb", Gltf::squares([("a.ktx2", [0.0; 3])]).glb());
    let flight =
        "fly assets/scene.glb --path path.json --frames 45 --fps 10 --no-draw --no-cache --report a.html --json";
    let measured = workshop.run(&format!("{flight} {flags}")).exits(0).json();
    let page = String::from_utf8(workshop.bytes("a.html")).unwrap().replace('\u{a0}', " ");
    let table = page.split("<th>Mean coverage</th>").nth(1).unwrap().split("</table>").next().unwrap();
    let row = |row: &str| {
        let cells: Vec<_> = row.lines().filter_map(|cell| cell.strip_suffix("</td>")?.rsplit('>').next()).collect();
        Some((cells.first()?.parse::<resident::Bytes>().ok()?.get() as f64, cells[2].parse().ok()?))
    };
    let rows: Vec<(f64, f64)> = table.split("<tr>").filter_map(row).collect();
    let (_, own) = rows.iter().find(|(budget, _)| measured["budget_bytes"].as_f64() == Some(*budget)).unwrap();
    assert!((own - measured["coverage"]["mean"].as_f64().unwrap()).abs() < 1e-4, "{rows:?} {measured}");
    (page, rows)
}

#[test]
fn a_report_names_a_budget_that_does_what_it_says() {
    let (page, _) = report_of("--budget 1MiB --warm --min-coverage 0 --resolution 800x600");
    assert!(
        page.contains("800x600 at 10 frames a second")
            && page.contains("loose files on disk")
            && page.contains("without feedback")
    );
    let (page, rows) = report_of("--budget 1MiB --warm");
    let advised = page.split("the budget is too small. Raise it to ").nth(1).unwrap_or_else(|| panic!("{rows:?}"));
    let advised = advised.split(',').next().unwrap().replace(' ', "");
    assert!(report_of(&format!("--budget {advised} --warm")).0.contains("which meets 0.99"), "{advised}");
}

#[test]
fn a_report_says_when_no_budget_would_do_and_why() {
    let (page, rows) = report_of("--budget 64MiB --throughput 100KiB --no-compress");
    assert!(page.contains("mostly because levels are read too late. No budget reaches 0.99"), "{rows:?}");
    assert!(rows.iter().all(|&(_, coverage)| coverage < 0.99));
}
