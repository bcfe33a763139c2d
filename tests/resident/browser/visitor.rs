//! The demo as a visitor meets it, with the mistakes that they make and the trouble that they have.

use serde_json::json;

use crate::support::Workshop;
use crate::support::browser::{run_until_report, viewer_location};
use crate::support::encode::encode;
use crate::support::gltf::Gltf;
use crate::support::nginx::Nginx;

/// What a visitor can do and see. `look` gives the colours of the next picture, 16 by 16.
const HANDS_AND_EYES: &str = r#"
const $ = id => document.getElementById(id);
const frame = () => new Promise(requestAnimationFrame);
const pause = time => new Promise(wake => setTimeout(wake, time));
const check = (what, isSo) => { if (!isSo) throw `${what}: ${$("status").textContent} | ${$("trouble").textContent}`; };
const until = async (what, isSo) => {
    for (const start = Date.now(); !await isSo(); await frame()) check(what, Date.now() - start < 60000);
};
const says = (id, text) => until(text, () => $(id).textContent.includes(text));
const type = (text, events) => { $("budget").value = text; for (const name of events) $("budget").dispatchEvent(new Event(name)); };
const point = async (name, x, y, more) => {
    $("stage").dispatchEvent(new PointerEvent(name, { clientX: x, clientY: y, isPrimary: true, pointerId: 1, pointerType: "mouse", ...more }));
    await frame(); await frame();
};
const look = async () => {
    const copy = new OffscreenCanvas(16, 16).getContext("2d", { willReadFrequently: true });
    await until("a picture", async () => {
        // The canvas can be read only after the demo has drawn in the same frame.
        await pause(0);
        await frame();
        copy.drawImage($("picture"), 0, 0, 16, 16);
        return copy.getImageData(8, 8, 1, 1).data.slice(0, 3).some(value => value > 0);
    });
    return copy.getImageData(0, 0, 16, 16).data.join();
};
const changes = async (what, act) => {
    await says("status", "100.0% covered");
    await pause(700);
    const before = await look();
    await act();
    await until(what, async () => await look() != before);
};
"#;

/// Keeps the devices that the page opens, so that a test can take one away.
const SPY: &str = "
window.devices = [];
const request = GPUAdapter.prototype.requestDevice;
GPUAdapter.prototype.requestDevice = async function (...all) {
    devices.push(await request.apply(this, all));
    return devices.at(-1);
};";

/// Runs `before` ahead of the demo's page, and `steps` on it, with WebGPU and with WebGL2.
fn visit(query: &str, before: &str, steps: &str) {
    let workshop = Workshop::new();
    workshop.put("a.png", encode(crate::tiles::waves([1024; 2]), image::ImageFormat::Png));
    workshop.put("a.glb", Gltf::squares([("a.png", [0.0; 3])]));
    let mut large = Gltf::squares([("a.png", [0.0; 3])]);
    let points: Vec<_> = (0..30_000).map(|at| [at as f32 * 1e-5, 1.0, 0.0]).collect();
    let attributes = json!({"POSITION": large.floats(&points)});
    large.show(json!({"attributes": attributes, "mode": 0}), [0.0; 3]);
    workshop.put("large.glb", large);
    workshop.put("bare.gltf", Gltf::squares([("a.png", [0.0; 3])]).text("bare.bin"));
    workshop.put("path.json", json!({"keys": [{"seconds": 0, "eye": [0, 0, 2], "target": [0, 0, 0]}]}).to_string());
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/web/index.html")).unwrap();
    let ahead = format!("<base href='/viewer/'><script>{SPY}{before}</script><style>");
    let steps = format!(
        "try {{ {steps}; console.log('report true') }} catch (error) {{ console.log(`report ${{JSON.stringify(`${{error}}`)}}`) }}"
    );
    workshop.put(
        "visit.html",
        page.replacen("<style>", &ahead, 1) + &format!("<script type=module>{HANDS_AND_EYES}{steps}</script>"),
    );
    let nginx = Nginx::serve_with(
        &workshop.path(""),
        "",
        &format!("{} location ~ html$ {{ default_type text/html; }}", viewer_location()),
    );
    for backend in ["webgpu", "webgl"] {
        let address = nginx.url(&format!("assets/visit.html?{query}&backend={backend}"));
        let (report, console) = run_until_report(&address, |line| line.contains("panicked"));
        assert!(
            report == true && !console.iter().any(|line| line.contains("wgpu error")),
            "{backend}: {report} {:#?}",
            &console[..console.len().min(5)]
        );
    }
}

const SQUARE: &str = "scene=/assets/a.glb&path=/assets/path.json";

#[test]
fn the_mouse_fingers_and_keys_move_the_camera_and_the_inspector_opens() {
    let steps = r#"
        const drag = async more => {
            // A finger that rests for long is no drag, and frames may be slow here.
            point("pointerdown", 200, 150, more);
            for (const [name, x] of [["pointermove", 230], ["pointermove", 260], ["pointerup", 260]]) await point(name, x, 150, more);
            await point("pointerleave", 260, 150, more);
        };
        await changes("a drag", () => drag({}));
        check("the tour has ended", !$("tour").checked);
        await changes("the wheel", async () => $("stage").dispatchEvent(new WheelEvent("wheel", { deltaY: 200, clientX: 200, clientY: 150 })));
        await changes("a finger", () => drag({ pointerType: "touch" }));
        await changes("a pinch", async () => {
            const [first, second] = [{ pointerType: "touch" }, { pointerType: "touch", pointerId: 2, isPrimary: false }];
            await point("pointerdown", 200, 150, first);
            for (const [name, x] of [["pointerdown", 240], ["pointermove", 260], ["pointermove", 290], ["pointerup", 290]]) await point(name, x, 150, second);
            await point("pointerup", 200, 150, first);
        });
        await changes("a key", async () => $("stage").dispatchEvent(new KeyboardEvent("keydown", { key: "s" })));
        $("stage").dispatchEvent(new KeyboardEvent("keyup", { key: "s" }));
        await changes("the inspector", async () => $("inspect").click());
    "#;
    visit(SQUARE, "", steps);
}

#[test]
fn a_budget_that_cannot_be_had_is_explained_and_a_half_typed_one_does_nothing() {
    let steps = r#"
        await says("trouble", "not “lots”: that is no size");
        await says("status", "100.0% covered");
        type("1KiB", ["input", "change"]);
        await says("trouble", "The budget stays 64.0 MiB, and not “1KiB”");
        type("300K", ["input"]);
        await pause(1000);
        check("nothing has changed", /^100.0% covered.* of 64.0 MiB/.test($("status").textContent) && $("budget").value == "300K");
        type("32 mb", ["input", "change"]);
        await says("status", "of 32.0 MiB");
        check("all is well", $("trouble").textContent == "");
    "#;
    visit(&format!("{SQUARE}&budget=lots"), "", steps);
}

#[test]
fn a_scene_that_does_not_fit_appears_when_the_budget_is_raised() {
    let steps = r#"
        await until("advice", () => /raise the budget/i.test($("trouble").textContent));
        check("no coverage", !$("status").textContent.includes("covered"));
        type("64MiB", ["change"]);
        await says("status", "100.0% covered");
    "#;
    visit("scene=/assets/large.glb&path=/assets/path.json&budget=300KiB", "", steps);
}

#[test]
fn a_model_without_its_buffer_is_not_called_covered() {
    let steps =
        r#"await says("trouble", "bare.bin"); check("no coverage", /^Incomplete[^%]*$/.test($("status").textContent))"#;
    visit("scene=/assets/bare.gltf", "", steps);
}

#[test]
fn a_lost_context_is_named_and_the_picture_comes_back() {
    let steps = r#"
        await says("status", "100.0% covered");
        await pause(1000);
        const before = await look();
        if (devices.length) devices.at(-1).destroy();
        else $("picture").getContext("webgl2").getExtension("WEBGL_lose_context").loseContext();
        await says("trouble", "has taken the GPU away");
        check("no coverage", !$("status").textContent.includes("covered"));
        await says("status", "100.0% covered");
        await until("the same picture", async () => await look() == before);
    "#;
    visit(SQUARE, "", steps);
}

#[test]
fn a_download_that_fails_is_named() {
    let before = "window.fetch = async () => { throw new TypeError('Failed to fetch') }";
    visit(SQUARE, before, r#"await says("trouble", "could not be loaded: Failed to fetch Try again")"#);
    visit(
        "scene=/assets/none.pack:a.glb",
        "",
        r#"await says("trouble", "none.pack"); check("not loading", $("status").textContent == "")"#,
    );
}

#[test]
fn a_browser_without_a_gpu_gets_a_sentence() {
    let before = "delete Navigator.prototype.gpu; HTMLCanvasElement.prototype.getContext = () => null";
    visit(
        SQUARE,
        before,
        r#"await says("trouble", "neither WebGPU nor WebGL2"); check("no dump", !/[{(]/.test($("trouble").textContent))"#,
    );
}

#[test]
fn the_map_needs_no_file_and_can_be_dragged() {
    let steps = r#"
        $("tour").click();
        await changes("a drag", async () => {
            for (const [name, x] of [["pointerdown", 200], ["pointermove", 300], ["pointerup", 300]]) await point(name, x, 150);
        });
    "#;
    visit("scene=map&allowance=10", "", steps);
}
