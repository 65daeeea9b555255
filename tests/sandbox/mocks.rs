//! A server on the tests' loopback, which can stand for a registry or for the person's own proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Mock {
    pub port: u16,
    heard: Arc<Mutex<String>>,
}

impl Mock {
    /// It accepts any `CONNECT`, and answers any other request with `served`.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), heard: Arc::default() };
        let heard = mock.heard.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(answer(&client, &heard))));
        mock
    }

    /// Every byte that it has been sent.
    pub fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }
}

fn answer(mut client: &TcpStream, heard: &Mutex<String>) -> std::io::Result<()> {
    let mut reader = BufReader::new(client);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
        *heard.lock().unwrap() += &head;
        if !head.starts_with("CONNECT") {
            break;
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved")?;
    client.shutdown(std::net::Shutdown::Write)?;
    let mut rest = String::new();
    reader.read_to_string(&mut rest)?;
    *heard.lock().unwrap() += &rest;
    Ok(())
}
