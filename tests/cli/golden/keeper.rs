//! Plays the release's hub to a `keeper-process`, and notes what the keeper says and spools.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Stdio;

use super::files;
use super::shape::{distinct, line_shape};
use crate::support::*;

pub fn observe(binary: &Path) -> Value {
    json!({ "acp": play(binary, "keeper-acp.txt"), "terminal": play(binary, "keeper-terminal.txt") })
}

fn play(binary: &Path, script: &str) -> Value {
    let world = World::for_build(binary);
    let state = world.home().join("state");
    let socket = state.join("runs/r1.sock");
    let spool = state.join("runs/r1.spool");
    fs::create_dir_all(state.join("runs")).unwrap();
    fs::write(&spool, "").unwrap();

    // A keeper gets its listening socket as stdin, with the hub's connection already waiting on it.
    let listener = UnixListener::bind(&socket).unwrap();
    let mut hub = connect(&socket);
    let mut command = world.command(&["keeper-process"]);
    command.arg("--state").arg(&state).arg("--config").arg(world.home().join("config.toml")).arg("r1");
    let mut keeper = command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).spawn().unwrap();

    let mut spooled = Vec::new();
    let mut visits = Vec::new();
    for step in world.fill_in_paths(&files::read_text(script)).lines() {
        match step.split_once(' ') {
            Some(("hub", line)) => writeln!(hub, "{line}").unwrap(),
            Some(("visit", line)) => visits.push(line_shape(&visit(&socket, line))),
            Some(("await", part)) => eventually(&format!("the keeper spools {part}"), || {
                // What has been acknowledged may become a hole, so the records are read once.
                spooled.extend(read_spool(&spool, end_of(&spooled)));
                spooled.iter().any(|record| record.payload.contains(part)).then_some(())
            }),
            Some(("screen", part)) => eventually(&format!("the screen shows {part}"), || {
                visit(&socket, r#"{"visit":{"peek":{"history":false}}}"#).contains(part).then_some(())
            }),
            _ => assert!(step.is_empty() || step.starts_with('#'), "unknown step: {step}"),
        }
    }
    let said = distinct(BufReader::new(hub).lines().map(|line| line_shape(&line.unwrap())));
    assert!(keeper.wait().unwrap().success());
    json!({ "says": said, "answers visits": visits, "marks": shapes(&spooled, b'M'), "lines": shapes(&spooled, b'L') })
}

fn connect(socket: &Path) -> UnixStream {
    let stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn visit(socket: &Path, line: &str) -> String {
    let mut stream = connect(socket);
    writeln!(stream, "{line}").unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

/// In the file, a record is its tag, the payload's length as a little-endian `u32`, and the payload.
struct Record {
    tag: u8,
    payload: String,
    /// The offset of the next record.
    end: usize,
}

fn end_of(records: &[Record]) -> usize {
    records.last().map_or(0, |record| record.end)
}

fn read_spool(spool: &Path, mut offset: usize) -> Vec<Record> {
    let bytes = fs::read(spool).unwrap();
    let mut records = Vec::new();
    while let Some(header) = bytes.get(offset..offset + 5) {
        let start = offset + header.len();
        let end = start + u32::from_le_bytes(header[1..].try_into().unwrap()) as usize;
        let Some(payload) = bytes.get(start..end) else { break };
        assert!(b"LM".contains(&header[0]), "the release's hub would stop at the tag {}", header[0]);
        records.push(Record { tag: header[0], payload: String::from_utf8_lossy(payload).into(), end });
        offset = end;
    }
    records
}

fn shapes(records: &[Record], tag: u8) -> Value {
    let lines = records.iter().filter(|record| record.tag == tag).flat_map(|record| record.payload.lines());
    // Whether and when a terminal shows itself active, or a prompt has to wait, depends on timing.
    distinct(lines.map(line_shape).filter(|line| line != "active" && line.get("note").is_none()))
}
