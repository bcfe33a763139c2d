//! A real nginx on a loopback port, with the configuration of `scripts/web`.

use std::io::{Read as _, Write as _};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct Nginx {
    pub port: u16,
    process: Child,
    folder: tempfile::TempDir,
}

pub struct Served {
    pub connection: u64,
    pub status: u64,
    pub bytes: u64,
}

impl Nginx {
    pub fn serve(root: &Path) -> Self {
        Self::serve_with(root, "", "")
    }

    /// With more words for `listen`, and more directives for the server.
    pub fn serve_with(root: &Path, listen: &str, directives: &str) -> Self {
        let program =
            ["/usr/sbin/nginx", "nginx"].map(PathBuf::from).into_iter().find(|it| it.exists() || it.is_relative());
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let folder = tempfile::tempdir().unwrap();
            let config = include_str!("../../../web/nginx.conf").replace(":PORT", &format!(":{port} {listen}"));
            let config = config.replace("root ../web;", &format!("root {root:?}; {directives}"));
            std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
            let mut command = Command::new(program.as_ref().unwrap());
            command.arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "stderr"]).stderr(Stdio::null());
            let mut nginx = Self { port, process: command.spawn().expect("scripts/test installs nginx"), folder };
            // It writes that file once it has the port.
            while nginx.process.try_wait().unwrap().is_none() {
                if nginx.folder.path().join("nginx.pid").exists() {
                    return nginx;
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        panic!("nginx does not start");
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    /// A URL through a relay that holds each request back, as a network would.
    pub fn distant_url(&self, path: &str, latency: Duration) -> String {
        let relay = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = self.port;
        let url = format!("http://{}/{path}", relay.local_addr().unwrap());
        let pump = |mut from: TcpStream, mut to: TcpStream, latency| {
            to.set_nodelay(true).unwrap();
            std::thread::spawn(move || {
                let mut bytes = vec![0; 256 << 10];
                while let Ok(len @ 1..) = from.read(&mut bytes) {
                    std::thread::sleep(latency);
                    if to.write_all(&bytes[..len]).is_err() {
                        break;
                    }
                }
                _ = to.shutdown(Shutdown::Both);
            })
        };
        std::thread::spawn(move || {
            for (near, far) in
                relay.incoming().flatten().map_while(|it| Some((it, TcpStream::connect(("127.0.0.1", port)).ok()?)))
            {
                pump(near.try_clone().unwrap(), far.try_clone().unwrap(), latency);
                pump(far, near, Duration::ZERO);
            }
        });
        url
    }

    /// What it has logged since the last call.
    pub fn take_log(&self) -> Vec<Served> {
        // It has one thread, so once it answers, it has logged what it has sent.
        let mut probe = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        probe.write_all(b"HEAD /probe HTTP/1.0\r\n\r\n").and_then(|()| probe.read_to_end(&mut Vec::new())).unwrap();
        let file = self.folder.path().join("access.log");
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, "").unwrap();
        let served = |line: &str| {
            let mut numbers = line.split(' ').map(|word| word.parse().unwrap());
            let [connection, status, bytes] = [(); 3].map(|()| numbers.next().unwrap());
            Served { connection, status, bytes }
        };
        text.lines().filter(|line| !line.ends_with("/probe")).map(served).collect()
    }

    pub fn take_bytes(&self) -> u64 {
        self.take_log().iter().map(|served| served.bytes).sum()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}
