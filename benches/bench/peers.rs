//! Processes that run beside a measurement: servers on loopback, and waiters.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::Duration;

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    /// Starts a server, and returns once `probe` succeeds against it.
    pub fn serve(server: &mut Command, probe: &mut Command) -> Self {
        let running = Self::start(server);
        let answered = (0..300).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            probe.status().is_ok_and(|status| status.success())
        });
        assert!(answered, "{server:?} did not start");
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .and_then(|listener| listener.local_addr())
        .expect("a port on loopback")
        .port()
}
