//! Starting and reaching keepers, whether they hold an agent or a job.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::agent::keeper::protocol::{Launch, ToKeeper};
use crate::api::wire::RunId;
use crate::base::error::{Context, Result};
use crate::base::platform;
use crate::hub::{Hub, RETRY_PAUSE};

pub struct Socket {
    pub frames: Lines<BufReader<OwnedReadHalf>>,
    writer: OwnedWriteHalf,
}

impl Socket {
    /// A keeper that has gone is noticed by reading, after whatever it said last.
    pub async fn send(&mut self, frame: String) {
        let _ = self.writer.write_all((frame + "\n").as_bytes()).await;
    }

    pub async fn tell(&mut self, frame: &ToKeeper) {
        self.send(serde_json::json!(frame).to_string()).await
    }

    /// Tells the keeper to exit, and returns when it has.
    pub async fn release(mut self) {
        self.tell(&ToKeeper::Release).await;
        while let Ok(Some(_)) = self.frames.next_line().await {}
    }
}

/// A connection to a keeper, and as much of the hub's first words as is still to be written to it.
pub struct Handshake {
    stream: std::os::unix::net::UnixStream,
    unsent: Vec<u8>,
}

impl Handshake {
    /// Writes what the socket takes at once, which is all but the very largest environments.
    fn new(mut stream: std::os::unix::net::UnixStream, launch: Option<Launch>) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let mut unsent = serde_json::to_vec(&ToKeeper::Adopt(launch.map(Box::new)))?;
        unsent.push(b'\n');
        let written = stream.write(&unsent).unwrap_or(0);
        unsent.drain(..written);
        Ok(Self { stream, unsent })
    }

    pub async fn complete(self) -> Result<Socket> {
        let (reader, mut writer) = UnixStream::from_std(self.stream).context("reach the keeper")?.into_split();
        let _ = writer.write_all(&self.unsent).await;
        Ok(Socket { frames: BufReader::with_capacity(512, reader).lines(), writer })
    }
}

impl Hub {
    pub fn spawn_keeper(&self, run: RunId, launch: Launch) -> Result<Handshake> {
        let spawn = || {
            File::create(self.home.spool(run))?;
            let listener = platform::listen(&self.home.keeper_socket(run))?;
            let handshake = Handshake::new(platform::connect(&self.home.keeper_socket(run))?, Some(launch))?;
            let mut keeper = Command::new(platform::own_executable());
            keeper.arg0(platform::KEEPER_NAME).arg("keeper-process").args(self.home.arguments()).arg(run.to_string());
            platform::own_session(keeper.stdin(OwnedFd::from(listener)).stdout(Stdio::null())).spawn()?;
            io::Result::Ok(handshake)
        };
        spawn().context("start a keeper")
    }

    /// Reaches a keeper that an earlier hub started. Only a socket that is missing or refuses shows it to be dead. Any
    /// other failure is this hub's own, and is waited out.
    pub async fn adopt_keeper(&self, run: RunId) -> Result<Option<Handshake>> {
        loop {
            match platform::connect(&self.home.keeper_socket(run)) {
                Ok(stream) => return Ok(Some(Handshake::new(stream, None).context("reach the keeper")?)),
                Err(error) if platform::nobody_listens(&error) => return Ok(None),
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }

    pub fn remove_keeper_files(&self, run: RunId) {
        let _ = fs::remove_file(self.home.keeper_socket(run));
        let _ = fs::remove_file(self.home.spool(run));
        let _ = fs::remove_file(self.home.deny_file(run));
        let _ = fs::remove_file(self.home.servers_file(run));
    }

    /// Ends the keepers, and removes the files, of runs that ended just as an earlier hub did.
    pub fn release_strays(&self) {
        let Ok(entries) = fs::read_dir(self.home.runs()) else { return };
        for file in entries.flatten().map(|entry| entry.path()) {
            let Some(run) = file.file_stem().and_then(|stem| stem.to_str()?.parse().ok()) else { continue };
            if self.agents.links.borrow().contains_key(&run) || self.caller_of_job(run).is_some() {
                continue;
            }
            if let Ok(mut keeper) = platform::connect(&file) {
                let _ = writeln!(keeper, "{}", serde_json::json!(ToKeeper::Release));
            }
            let _ = fs::remove_file(file);
        }
    }
}
