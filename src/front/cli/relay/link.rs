//! Writing to the link, which is the relay's stdout.

use std::io::{self, Write};

use serde::Serialize;

use crate::api::wire::Frame;
use crate::base::error::{Context, Result};

pub fn reply(data: impl Serialize) -> Result<()> {
    write_frame(&Frame::Data(data))
}

pub fn write_frame(frame: &Frame<impl Serialize>) -> Result<()> {
    let mut line = serde_json::to_vec(frame).context("write the answer")?;
    line.push(b'\n');
    write_line(&line)
}

/// Each line is written under the lock, so that no heartbeat falls inside one.
pub fn write_line(line: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(line).and_then(|()| stdout.flush()).context("write to the link")
}
