//! `--attach`: reading files that go with a message.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use infer::MatcherType;

use super::output;
use crate::api::wire::{Attached, Attachment, Base64, MAX_ATTACHED_BYTES, attachments_too_large, check_attachments};
use crate::base::error::{Error, Result};
use crate::base::text;

/// The kinds of image that every model provider takes.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(clap::Args)]
pub struct Attachments {
    /// An image or another file to send along, up to 20 MiB in all; may be repeated
    #[arg(long = "attach", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Attachments {
    pub fn read(&self) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for path in &self.files {
            attachments.push(read(path)?);
            check_attachments(&attachments)?;
        }
        Ok(attachments)
    }
}

fn read(path: &Path) -> Result<Attachment> {
    let refusal = |why: &dyn Display| Error::usage(format!("cannot attach {}: {why}", path.display()));
    let unreadable = |error: io::Error| refusal(&error);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_ATTACHED_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() > MAX_ATTACHED_BYTES {
        return Err(attachments_too_large());
    }
    let whole_path = std::path::absolute(path).map_err(unreadable)?;
    let content = classify(bytes).map_err(|error| refusal(&error))?;
    if let Attached::Binary { media_type: None, .. } = content {
        output::note(&format!(
            "{} has NUL bytes, so it goes as a binary file; if it is text, save it as UTF-8",
            path.display()
        ));
    }
    Ok(Attachment { uri: format!("file://{}", whole_path.display()), content })
}

/// Decides a file's kind by its bytes, since its name may mislead. Text that cannot be decoded is refused.
fn classify(bytes: Vec<u8>) -> Result<Attached> {
    let kind = infer::get(&bytes).filter(|kind| kind.matcher_type() != MatcherType::Text);
    Ok(match (kind.map(|kind| kind.mime_type()), text::decode(&bytes)) {
        (Some(image), _) if IMAGE_TYPES.contains(&image) => {
            Attached::Image { media_type: image.into(), bytes: Base64(bytes) }
        }
        (_, Ok(text)) => Attached::Text(Base64(text.into())),
        (None, Err(error)) if !bytes.contains(&0) => return Err(error),
        (media_type, Err(_)) => Attached::Binary { media_type: media_type.map(String::from), bytes: Base64(bytes) },
    })
}
