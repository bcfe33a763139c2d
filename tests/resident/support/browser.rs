//! Headless Chromium, which reaches nothing but what it is given.

use std::path::Path;
use std::process::Command;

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
    let (log, mut command) = (profile.path().join("net.json"), chromium(profile.path()));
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
