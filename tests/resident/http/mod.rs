//! The HTTP source, against nginx and against a server that misbehaves.

mod faults;
#[cfg(unix)]
mod nginx;
mod order;
#[cfg(unix)]
mod outages;
mod reach;
mod specification;

use std::time::Duration;

use resident::{Http, Retry};

use crate::support::server::Server;

fn hasty(server: &Server) -> Http {
    Http::new(&server.url).unwrap().retry(Retry::default().delay(Duration::from_millis(2)))
}
