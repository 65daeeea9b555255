//! `--attach`: reading files that go with a message.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::text;
use crate::wire::{Attached, Attachment, Base64, MAX_ATTACHED_BYTES, attachments_too_large, check_attachments};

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
    let unreadable = |error| Error::usage(format!("cannot attach {}: {error}", path.display()));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_ATTACHED_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() > MAX_ATTACHED_BYTES {
        return Err(attachments_too_large());
    }
    let whole_path = std::path::absolute(path).map_err(unreadable)?;
    Ok(Attachment { uri: format!("file://{}", whole_path.display()), content: classify(bytes) })
}

/// A file's name may be wrong about it, so only its bytes count.
fn classify(bytes: Vec<u8>) -> Attached {
    let media_type = infer::get(&bytes).map(|kind| kind.mime_type());
    match (media_type, text::decode(&bytes)) {
        (Some(image), _) if IMAGE_TYPES.contains(&image) => {
            Attached::Image { media_type: image.into(), bytes: Base64(bytes) }
        }
        (_, Ok(text)) if !text.contains('\0') => Attached::Text(Base64(text.into())),
        _ => Attached::Binary { media_type: media_type.map(String::from), bytes: Base64(bytes) },
    }
}
