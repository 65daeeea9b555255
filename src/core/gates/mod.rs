//! The rules by which a lane's change is judged. They are functions of text and paths, and touch no file or process.

pub mod by_products;
pub mod check_text;
pub mod globs;
pub mod manifests;
pub mod markers;
pub mod secrets;
pub mod sides;
pub mod test_files;

use sha2::{Digest, Sha256};

/// A short hash, which serves as a key for these bytes.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes)[..16])
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
