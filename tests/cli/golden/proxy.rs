//! Stands between clients and their hub, and records what they say.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

/// One connection: the client's only line, and the hub's lines.
#[derive(Clone)]
pub struct Exchange {
    pub envelope: String,
    pub frames: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Proxy {
    exchanges: Arc<Mutex<Vec<Exchange>>>,
}

impl Proxy {
    /// Listens at `front` for as long as the tests run.
    pub fn start(front: &Path, hub: PathBuf) -> Self {
        let listener = UnixListener::bind(front).unwrap();
        let proxy = Self::default();
        let shared = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(hub) = UnixStream::connect(&hub) {
                    let shared = shared.clone();
                    thread::spawn(move || shared.relay(client, hub));
                }
            }
        });
        proxy
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.exchanges.lock().unwrap().clone()
    }

    fn relay(&self, mut client: UnixStream, hub: UnixStream) {
        let mut from_client = BufReader::new(client.try_clone().unwrap());
        let mut to_hub = hub.try_clone().unwrap();
        let mut envelope = String::new();
        if from_client.read_line(&mut envelope).unwrap() == 0 {
            return;
        }
        let index = {
            let mut exchanges = self.exchanges.lock().unwrap();
            exchanges.push(Exchange { envelope: envelope.clone(), frames: Vec::new() });
            exchanges.len() - 1
        };
        to_hub.write_all(envelope.as_bytes()).unwrap();
        thread::spawn(move || {
            // The hub ends a request when its client hangs up.
            let _ = from_client.skip_until(b'\n');
            let _ = to_hub.shutdown(Shutdown::Write);
        });
        for frame in BufReader::new(hub).lines().map_while(Result::ok) {
            self.exchanges.lock().unwrap()[index].frames.push(frame.clone());
            let _ = writeln!(client, "{frame}");
        }
        let _ = client.shutdown(Shutdown::Both);
    }
}
