//! Headless Chromium, which reaches nothing but what it is given.

use std::io::BufRead as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine as _;

pub fn chromium(profile: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    command.args(["--headless", "--disable-quic", "--no-first-run", "--disable-background-networking"]);
    command.args(["--disable-component-update", "--disable-sync", "--no-proxy-server", "--enable-logging=stderr"]);
    command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    command.arg(format!("--user-data-dir={}", profile.display())).env_remove("VK_ADD_DRIVER_FILES");
    // It refuses to start as root otherwise.
    #[cfg(unix)]
    command.args((std::os::unix::fs::MetadataExt::uid(&profile.metadata().unwrap()) == 0).then_some("--no-sandbox"));
    command
}

pub struct Visit {
    /// As the browser understood it.
    pub document: String,
    pub console: Vec<String>,
    /// The URLs that the page asked the network for.
    pub requests: Vec<String>,
}

pub fn visit(file: &Path) -> Visit {
    let profile = tempfile::tempdir().unwrap();
    let log = profile.path().join("net.json");
    let mut command = chromium(profile.path());
    command.args(["--disable-gpu", "--dump-dom"]).arg(format!("--log-net-log={}", log.display()));
    let output = command.arg(file).output().expect("scripts/test installs Chromium");
    let [document, printed] = [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(output.status.success(), "{printed}");
    let log = std::fs::read_to_string(log).unwrap();
    let events =
        log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line.trim_end_matches(',')).ok());
    // The browser's own have no origin.
    let own = events.filter(|it| it["params"]["initiator"].as_str().is_some_and(|origin| origin != "not an origin"));
    let requests = own.map(|it| it["params"]["url"].to_string()).collect();
    Visit {
        document,
        console: printed.lines().filter(|it| it.contains(":CONSOLE")).map(Into::into).collect(),
        requests,
    }
}

/// What `scripts/web --build` has made, as directives for nginx that serve it under `/viewer/`.
pub fn viewer_location() -> String {
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/web/");
    assert!(built.join("viewer_bg.wasm").exists(), "the viewer is not built: run `scripts/web --build` first");
    format!("location /viewer/ {{ alias {built:?}; }}")
}

/// Opens the viewer on a measured flight. Returns its report, its last picture, and whatever else was logged.
pub fn fly(url: &str) -> (serde_json::Value, image::RgbaImage, Vec<String>) {
    let (mut report, console) = run_until_report(url, |line| line.contains("\"error: "));
    let png = base64::engine::general_purpose::STANDARD
        .decode(report["picture"].take().as_str().unwrap().split_once(',').unwrap().1);
    (report, image::load_from_memory(&png.unwrap()).unwrap().into_rgba8(), console)
}

/// Opens a page that logs `report` and some JSON in the end. Returns that, and the lines before it.
pub fn run_until_report(url: &str, is_fatal: impl Fn(&str) -> bool) -> (serde_json::Value, Vec<String>) {
    let profile = tempfile::tempdir().unwrap();
    let mut command = chromium(profile.path());
    command.args([
        "--enable-unsafe-webgpu",
        "--use-webgpu-adapter=swiftshader",
        "--enable-features=Vulkan",
        "--use-vulkan=swiftshader",
    ]);
    command.args([
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--disable-gpu-watchdog",
        "--remote-debugging-port=0",
        url,
    ]);
    let mut browser =
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("scripts/test installs Chromium");
    let (sender, lines) = std::sync::mpsc::channel();
    let printed = std::io::BufReader::new(browser.stderr.take().unwrap());
    std::thread::spawn(move || {
        printed.lines().map_while(Result::ok).filter(|it| it.contains(":CONSOLE")).try_for_each(|it| sender.send(it))
    });
    let mut console = Vec::new();
    let report = loop {
        let Ok(line) = lines.recv_timeout(Duration::from_secs(120)) else { break None };
        if let Some((_, json)) = line.split_once("\"report ") {
            break serde_json::Deserializer::from_str(json).into_iter::<serde_json::Value>().next();
        }
        console.push(line);
        if is_fatal(&console[console.len() - 1]) {
            break None;
        }
    };
    _ = (browser.kill(), browser.wait());
    (report.unwrap_or_else(|| panic!("{console:#?}")).unwrap(), console)
}
