//! Server processes on loopback.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::common::wait_until;
use crate::site::{NAME, Site};

/// Listens on a loopback address that no other test has, so that its port stays ours while nothing listens.
pub fn listen() -> TcpListener {
    static NEXT: AtomicU8 = AtomicU8::new(2);
    let [.., high, low] = std::process::id().to_be_bytes();
    TcpListener::bind((Ipv4Addr::new(127, high, low, NEXT.fetch_add(1, Ordering::Relaxed)), 0)).unwrap()
}

pub fn free_address() -> SocketAddr {
    listen().local_addr().unwrap()
}

/// A server that can be killed and started again.
pub struct Server {
    pub url: String,
    address: SocketAddr,
    command: Command,
    process: Option<Child>,
}

impl Server {
    pub fn new(mut command: Command, address: SocketAddr, url: String) -> Self {
        command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Self { url, address, command, process: None };
        server.start();
        server
    }

    pub fn daemon(site: &Site) -> Self {
        let (address, mut daemon) =
            (free_address(), site.host.command(format!("{}/git-daemon", site.git("--exec-path"))));
        daemon.args(["--export-all", "--enable=receive-pack", "--reuseaddr", "--max-connections=0"]);
        daemon.args([format!("--listen={}", address.ip()), format!("--port={}", address.port())]);
        daemon.arg(format!("--base-path={}", site.host.root.display()));
        Self::new(daemon, address, format!("git://{address}/{NAME}"))
    }

    pub fn start(&mut self) {
        let Self { command, process, address, .. } = self;
        let process = process.insert(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")));
        wait_until("the server listens", || {
            assert!(process.try_wait().unwrap().is_none(), "it has ended: {command:?}");
            TcpStream::connect(*address).is_ok()
        });
    }

    /// Its workers get TERM, and so remove their lock files.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill_process_group(Pid::from_child(&process), Signal::TERM);
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
