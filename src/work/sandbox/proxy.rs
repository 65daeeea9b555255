//! A sandbox's only way to the network: an HTTP proxy, and the ports that are passed in.
//!
//! The proxy serves `CONNECT` and plain HTTP, and opens no TLS. Each connection has a thread, so one that stalls holds up
//! no other.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::upstream::Upstream;
use crate::base::platform;
use crate::base::threads::lock;
use crate::core::sandbox::hosts::{Admission, Destination, Reach, is_public_host};

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// With the usual 8 KiB, a download spends most of its time in system calls.
const DOWNLOAD_BUFFER_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 128;
/// How long a client may take over the head of its request, and a server over taking a connection.
const PATIENCE: Duration = Duration::from_secs(30);
/// One sandbox notes at most this many refused hosts.
const MAX_REFUSED: usize = 20;
const MAX_REMEMBERED_BYTES: usize = 64 << 10;
/// The proxy writes its own version of these headers, or none.
const REPLACED_HEADERS: [&str; 5] = ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

/// It is told of each host that is refused, once.
pub type RefusalListener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Proxy {
    reach: Reach,
    /// A file with a line for each host that the repository's own commands have reached. Other sandboxes add to it.
    remembered: PathBuf,
    upstream: Upstream,
    on_refusal: RefusalListener,
    connections: AtomicUsize,
    refused: Mutex<BTreeSet<String>>,
    listeners: Mutex<Vec<TcpListener>>,
}

struct Request {
    destination: Destination,
    /// It is `None` for `CONNECT`.
    plain: Option<PlainRequest>,
}

struct PlainRequest {
    method: String,
    authority: String,
    path: String,
    /// The header lines to pass on.
    headers: Vec<u8>,
    body_bytes: u64,
}

/// The status line of the proxy's own answer, and its text.
struct Refusal(&'static str, String);

impl Proxy {
    pub fn new(reach: Reach, remembered: PathBuf, upstream: Upstream, on_refusal: RefusalListener) -> Self {
        let (connections, refused, listeners) = Default::default();
        Self { reach, remembered, upstream, on_refusal, connections, refused, listeners }
    }

    pub fn refused(&self) -> Vec<String> {
        lock(&self.refused).iter().cloned().collect()
    }

    /// Ends the threads that take connections.
    pub fn close(&self) {
        lock(&self.listeners).drain(..).for_each(|listener| platform::stop_listening(&listener));
    }

    /// Serves a listener in the background: as a proxy, or else by passing each connection to this port of the machine.
    pub fn serve(self: &Arc<Self>, listener: TcpListener, passed_port: Option<u16>) -> io::Result<()> {
        let proxy = self.clone();
        lock(&self.listeners).push(listener.try_clone()?);
        let accept_all = move || {
            for client in listener.incoming() {
                match client {
                    Ok(client) => proxy.take(client, passed_port),
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                    // Most likely this process has run out of files, for the moment.
                    Err(_) => thread::sleep(Duration::from_millis(50)),
                }
            }
        };
        thread::Builder::new().spawn(accept_all).map(drop)
    }

    fn take(self: &Arc<Self>, client: TcpStream, passed_port: Option<u16>) {
        let place = Place(self.clone());
        if self.connections.fetch_add(1, Ordering::Relaxed) >= MAX_CONNECTIONS {
            let crowded =
                Refusal("503 Service Unavailable", format!("a sandbox has at most {MAX_CONNECTIONS} connections"));
            let _ = passed_port.is_none().then(|| crowded.send_to(&client));
            return;
        }
        let _ = thread::Builder::new().spawn(move || {
            let Place(proxy) = &place;
            match passed_port {
                Some(port) => pass_to_port(&client, port),
                None => proxy.answer(&client),
            }
        });
    }

    fn answer(&self, client: &TcpStream) -> io::Result<()> {
        let mut from_client = BufReader::new(client);
        let opened = read_head(&mut from_client).map_err(|error| bad_request(&error.to_string())).and_then(|head| {
            let request = Request::parse(&head)?;
            self.open(&request).map(|server| (server, request.plain))
        });
        match opened {
            Err(refusal) => refusal.send_to(client),
            Ok((server, None)) => {
                (&*client).write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
                relay(from_client, u64::MAX, server)
            }
            // Only this request's body follows it, so that no second request reaches the person's proxy unjudged.
            Ok((server, Some(plain))) => relay(from_client, plain.body_bytes, server),
        }
    }

    /// Connects to where the request leads, if that is allowed, and sends the head of a plain request there.
    fn open(&self, request: &Request) -> Result<BufReader<TcpStream>, Refusal> {
        let host = &request.destination.host;
        let remembered = fs::read_to_string(&self.remembered).unwrap_or_default();
        let is_remembered = remembered.lines().any(|line| line == host);
        let admission = self.reach.admission(host, is_remembered);
        if admission == Admission::Never {
            return Err(self.refuse(host));
        }
        // The name is resolved once, so the addresses that are judged are those that are used.
        let addresses = resolve(&request.destination);
        let ips = Vec::from_iter(addresses.iter().map(SocketAddr::ip));
        let is_this_machine = || ips.iter().any(|ip| UdpSocket::bind((*ip, 0)).is_ok());
        if admission == Admission::IfPublic && (!is_public_host(host, &ips) || is_this_machine()) {
            return Err(self.refuse(host));
        }
        let unreachable = |error| Refusal("502 Bad Gateway", format!("cannot reach {}: {error}", request.destination));
        let server = self.connect(request, &addresses).map_err(unreachable)?;
        if admission == Admission::IfPublic && !is_remembered && remembered.len() < MAX_REMEMBERED_BYTES {
            // If this fails, a later check is refused the host, and says so.
            let _ = self.remember(host);
        }
        Ok(server)
    }

    /// One write adds the whole line, so sandboxes do not mix theirs.
    fn remember(&self, host: &str) -> io::Result<()> {
        fs::create_dir_all(self.remembered.with_file_name(""))?;
        File::options().create(true).append(true).open(&self.remembered)?.write_all(format!("{host}\n").as_bytes())
    }

    fn refuse(&self, host: &str) -> Refusal {
        let mut refused = lock(&self.refused);
        let is_new = refused.len() < MAX_REFUSED && refused.insert(host.into());
        drop(refused);
        if is_new {
            (self.on_refusal)(host);
        }
        Refusal("403 Forbidden", format!("the sandbox does not allow {host}"))
    }

    fn connect(
        &self,
        Request { destination, plain }: &Request,
        addresses: &[SocketAddr],
    ) -> io::Result<BufReader<TcpStream>> {
        let hop = self.upstream.hop_to(&destination.host, plain.is_none());
        let mut server = BufReader::with_capacity(
            DOWNLOAD_BUFFER_BYTES,
            match hop {
                Some(hop) => connect_to_any(&resolve(&hop.destination))?,
                None => connect_to_any(addresses)?,
            },
        );
        let login = hop.map_or("", |hop| &hop.authorization);
        if let Some(PlainRequest { method, authority, path, headers, .. }) = plain {
            let origin = if hop.is_some() { format!("http://{destination}") } else { String::new() };
            let start =
                format!("{method} {origin}{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n{login}");
            server.get_ref().write_all(&[start.as_bytes(), headers, b"\r\n"].concat())?;
        } else if hop.is_some() {
            let head = format!("CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{login}\r\n");
            server.get_ref().write_all(head.as_bytes())?;
            let answer = read_head(&mut server)?;
            if !answer.split(|byte| *byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"2")) {
                return Err(io::Error::other("your own proxy refuses it"));
            }
        }
        Ok(server)
    }
}

/// One of the [`MAX_CONNECTIONS`], which is free again when this is dropped.
struct Place(Arc<Proxy>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Request {
    fn parse(head: &[u8]) -> Result<Self, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).map_err(|error| bad_request(&error.to_string()))?;
        let (method, target) = parsed.method.zip(parsed.path).ok_or_else(|| bad_request("it has no first line"))?;
        let destination =
            |authority, port| Destination::parse(authority, port).ok_or_else(|| bad_request("its host is malformed"));
        if method == "CONNECT" {
            return Ok(Self { destination: destination(target, None)?, plain: None });
        }
        let rest = target
            .strip_prefix("http://")
            .ok_or_else(|| bad_request("it needs CONNECT, or a whole http:// address"))?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let mut lengths = Vec::new();
        let mut headers = Vec::new();
        for header in parsed.headers {
            match &*header.name.to_ascii_lowercase() {
                "transfer-encoding" => {
                    return Err(Refusal("411 Length Required", "a body needs a Content-Length".into()));
                }
                "content-length" => {
                    lengths.push(str::from_utf8(header.value).ok().and_then(|text| text.parse::<u64>().ok()))
                }
                name if REPLACED_HEADERS.contains(&name) => {}
                _ => headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat()),
            }
        }
        let body_bytes = match lengths[..] {
            [] => 0,
            [Some(length)] => {
                headers.extend(format!("Content-Length: {length}\r\n").bytes());
                length
            }
            _ => return Err(bad_request("its Content-Length is malformed")),
        };
        let path = if path.starts_with('/') { path.into() } else { format!("/{path}") };
        let plain = PlainRequest { method: method.into(), authority: authority.into(), path, headers, body_bytes };
        Ok(Self { destination: destination(authority, Some(80))?, plain: Some(plain) })
    }
}

fn bad_request(why: &str) -> Refusal {
    Refusal("400 Bad Request", format!("the sandbox's proxy cannot use this request: {why}"))
}

impl Refusal {
    fn send_to(self, mut client: &TcpStream) -> io::Result<()> {
        let (status, text) = (self.0, format!("lanemux: {}\n", self.1));
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", text.len());
        client.write_all((head + &text).as_bytes())
    }
}

/// Reads up to the empty line that ends a head.
fn read_head(reader: &mut BufReader<impl Read + std::borrow::Borrow<TcpStream>>) -> io::Result<Vec<u8>> {
    let deadline = Instant::now() + PATIENCE;
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        let time_left = deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        reader.get_ref().borrow().set_read_timeout(Some(time_left))?;
        let arrived = reader.fill_buf()?;
        let length = memchr::memchr(b'\n', arrived).map_or(arrived.len(), |at| at + 1);
        if length == 0 || head.len() + length > MAX_HEAD_BYTES {
            return Err(io::Error::other("its head is cut short, or too long"));
        }
        head.extend(&arrived[..length]);
        reader.consume(length);
    }
    reader.get_ref().borrow().set_read_timeout(None)?;
    Ok(head)
}

fn resolve(Destination { host, port }: &Destination) -> Vec<SocketAddr> {
    (&**host, *port).to_socket_addrs().into_iter().flatten().collect()
}

fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("its name does not resolve");
    for address in addresses {
        match TcpStream::connect_timeout(address, PATIENCE) {
            Ok(server) => return Ok(server),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn pass_to_port(client: &TcpStream, port: u16) -> io::Result<()> {
    let server = connect_to_any(&[(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()])?;
    relay(BufReader::new(client), u64::MAX, BufReader::with_capacity(DOWNLOAD_BUFFER_BYTES, server))
}

/// Copies both ways, until the server has finished. At most `most_bytes` of the client's are passed on.
fn relay(from_client: BufReader<&TcpStream>, most_bytes: u64, mut from_server: BufReader<TcpStream>) -> io::Result<()> {
    let (mut client, server) = (*from_client.get_ref(), from_server.get_ref().try_clone()?);
    client.set_nodelay(true).and_then(|()| server.set_nodelay(true))?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            match io::copy(&mut from_client.take(most_bytes), &mut &server) {
                // Some servers drop a request whose client has closed its half.
                Ok(length) if length == most_bytes => Ok(()),
                Ok(_) => server.shutdown(Shutdown::Write),
                Err(_) => server.shutdown(Shutdown::Both),
            }
        })?;
        let copied = io::copy(&mut from_server, &mut client);
        client.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both })
    })
}
