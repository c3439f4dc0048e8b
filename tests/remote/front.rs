//! An HTTP server in front of `git http-backend`, with Basic authentication. A test can take a push out of its
//! hands, to lose, delay or repeat it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::common::Sandbox;
use crate::servers::listen;
use crate::site::{NAME, Site, client};

pub const USER: &str = "alice";
pub const PASSWORD: &str = "open-sesame";
/// The two, as a client sends them.
pub const AUTHORIZATION: &str = "Basic YWxpY2U6b3Blbi1zZXNhbWU=";
/// A name that needs no password.
pub const TOKEN: &str = "t0ken";
const TOKEN_AUTHORIZATION: &str = "Basic dDBrZW46";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Serving,
    /// It takes requests and never answers, as if the network dropped every packet.
    Silent,
    /// It answers 503.
    Failing,
    /// It answers with a web page, as a proxy that wants a login does.
    Paging,
    Gone,
}

#[derive(Default)]
struct Shared {
    mood: Mood,
    trap: Option<Sender<Request>>,
    ignored: Vec<Request>,
}

pub struct Front {
    pub address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

/// A request that has been read. Dropping it closes the connection.
pub struct Request {
    stream: TcpStream,
    root: PathBuf,
    method: String,
    target: String,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

pub struct Trap(Receiver<Request>);

impl Front {
    pub fn new(site: &Site) -> Self {
        let (listener, root) = (listen(), site.host.root.clone());
        let front = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = front.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| shared.lock().unwrap().mood != Mood::Gone) {
                let (shared, root) = (shared.clone(), root.clone());
                thread::spawn(move || Request::read(stream?, root).map(|request| request.route(&shared)));
            }
        });
        front
    }

    /// With `login` before the host's name, as in `user:password@`.
    pub fn url_with(&self, login: &str) -> String {
        format!("http://{login}{}/{NAME}", self.address)
    }

    pub fn url(&self) -> String {
        self.url_with(&format!("{USER}:{PASSWORD}@"))
    }

    pub fn client(&self) -> Sandbox {
        client(&self.url())
    }

    pub fn set(&self, mood: Mood) {
        self.shared.lock().unwrap().mood = mood;
    }

    /// The next push goes to the test, and no further.
    pub fn trap(&self) -> Trap {
        let (sender, receiver) = channel();
        self.shared.lock().unwrap().trap = Some(sender);
        Trap(receiver)
    }

    /// For each request that it has kept silent on, whether the client is still there.
    pub fn ignored(&self) -> Vec<bool> {
        self.shared.lock().unwrap().ignored.iter().map(Request::is_awaited).collect()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        *self.shared.lock().unwrap() = Shared { mood: Mood::Gone, ..Shared::default() };
        let _ = TcpStream::connect(self.address);
    }
}

impl Trap {
    pub fn push(self) -> Request {
        self.0.recv_timeout(Duration::from_secs(60)).expect("a push")
    }
}

impl Request {
    fn read(stream: TcpStream, root: PathBuf) -> io::Result<Self> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|text| !text.is_empty());
        let first = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let header =
            |text: String| text.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let headers: HashMap<String, String> = head.filter_map(header).collect();
        assert!(!headers.contains_key("transfer-encoding"), "a body of over 1 MB comes in chunks");
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let words: Vec<&str> = first.split(' ').collect();
        Ok(Self { stream, root, method: words[0].into(), target: words[1].into(), headers, body })
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn route(self, shared: &Mutex<Shared>) {
        let mut shared = shared.lock().unwrap();
        let is_push = self.method == "POST" && self.target.ends_with("/git-receive-pack");
        if shared.mood == Mood::Silent {
            shared.ignored.push(self);
        } else if shared.mood == Mood::Failing {
            self.answer(b"Status: 503 Service Unavailable\r\n\r\n");
        } else if shared.mood == Mood::Paging {
            self.answer(b"Content-Type: text/html\r\n\r\n<html>Please sign in</html>");
        } else if ![AUTHORIZATION, TOKEN_AUTHORIZATION].contains(&self.header("authorization")) {
            self.answer(b"Status: 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"locks\"\r\n\r\n");
        } else if let Some(trap) = shared.trap.take_if(|_| is_push) {
            let _ = trap.send(self);
        } else {
            drop(shared);
            self.serve();
        }
    }

    fn is_awaited(&self) -> bool {
        self.stream.set_nonblocking(true).unwrap();
        self.stream.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Gives the request to git, and gives what git printed. The client hears nothing.
    pub fn deliver(&self) -> Vec<u8> {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let mut backend = Command::new("git");
        backend.arg("http-backend").env_clear().env("PATH", std::env::var("PATH").unwrap());
        backend.env("GIT_PROJECT_ROOT", &self.root).env("CONTENT_LENGTH", self.body.len().to_string()).envs(
            [
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("REMOTE_USER", USER),
                ("REQUEST_METHOD", &self.method),
                ("PATH_INFO", path),
                ("QUERY_STRING", query),
                ("CONTENT_TYPE", self.header("content-type")),
                ("HTTP_CONTENT_ENCODING", self.header("content-encoding")),
                ("GIT_PROTOCOL", self.header("git-protocol")),
            ],
        );
        let mut git =
            backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let _ = git.stdin.take().unwrap().write_all(&self.body);
        git.wait_with_output().unwrap().stdout
    }

    /// Sends what a CGI program printed.
    pub fn answer(mut self, printed: &[u8]) {
        let text = String::from_utf8_lossy(printed);
        let mut head = text.lines().take_while(|text| !text.is_empty());
        let status = head.find_map(|text| text.strip_prefix("Status: ")).unwrap_or("200 OK").as_bytes();
        let _ =
            self.stream.write_all(&[b"HTTP/1.1 ", status, b"\r\nConnection: close\r\n", printed].concat());
    }

    /// Closes the connection, and keeps the request.
    pub fn hang_up(self) -> Self {
        self.stream.shutdown(Shutdown::Both).unwrap();
        self
    }

    pub fn serve(self) {
        let printed = self.deliver();
        self.answer(&printed);
    }
}
