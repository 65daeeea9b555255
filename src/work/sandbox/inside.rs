//! The first process in a sandbox, which is this binary. Its standard input is a socket to the process outside.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::{UnixListener, UnixStream};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform;

/// The first line from outside. Each later one is an errand's name with its arguments, and is answered with a line.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    /// The ports to listen on. Each listener is passed out.
    pub ports: Vec<u16>,
    /// A listener for lanemux's own commands is passed out too, and the agent's three streams are then passed in.
    pub is_for_agent: bool,
}

/// A function that can be run inside. Both sides are one binary, so its type's name is the same on both.
pub struct Errand {
    name: &'static str,
    run: Box<dyn Fn(Value) -> Result<Value>>,
}

impl Errand {
    pub fn new<A: DeserializeOwned, R: Serialize>(errand: impl Fn(A) -> Result<R> + 'static) -> Self {
        let name = std::any::type_name_of_val(&errand);
        let run = move |arguments| {
            let answer = errand(serde_json::from_value(arguments).context("understand the errand")?)?;
            serde_json::to_value(answer).context("write the answer")
        };
        Self { name, run: Box::new(run) }
    }
}

pub fn serve(errands: &[Errand]) -> Result<()> {
    let socket = UnixStream::from(platform::take_inheritance().context("take over the sandbox's socket")?.0);
    platform::name_process("lanemux-sandbox");
    platform::restrict_this_process().context("restrict system calls")?;
    let mut lines = BufReader::new(&socket).lines().map_while(io::Result::ok);
    let opening = serde_json::from_str(&lines.next().unwrap_or_default()).context("understand the opening")?;
    open(&socket, opening).context("open the sandbox's sockets")?;
    for line in lines {
        let (name, arguments): (String, Value) = serde_json::from_str(&line).context("understand the errand")?;
        let answer = match errands.iter().find(|errand| errand.name == name) {
            Some(errand) => (errand.run)(arguments),
            None => Err(Error::new(Code::Io, format!("{name} is not among the sandbox's errands"))),
        };
        (&socket).write_all(format!("{}\n", serde_json::json!(answer)).as_bytes()).context("write the answer")?;
    }
    Ok(())
}

fn open(socket: &UnixStream, Opening { ports, is_for_agent }: Opening) -> io::Result<()> {
    for port in ports {
        platform::send_file(socket, TcpListener::bind((Ipv4Addr::LOCALHOST, port))?)?;
    }
    if is_for_agent {
        let home = Home::in_sandbox();
        fs::create_dir_all(&home.state)?;
        platform::send_file(socket, UnixListener::bind(home.socket())?)?;
        let receive = || platform::receive_file(socket)?.ok_or(io::Error::from(io::ErrorKind::InvalidData));
        nix::unistd::dup2_stdin(receive()?)?;
        nix::unistd::dup2_stdout(receive()?)?;
        nix::unistd::dup2_stderr(receive()?)?;
    }
    Ok(())
}
