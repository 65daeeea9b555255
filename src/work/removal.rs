//! Deleting a folder with all that it holds.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

/// More threads than this only wait for the file system's journal.
const MAX_THREADS: usize = 4;

/// Deletes the folders at the top of a checkout side by side. It splits the work no deeper, since a path below that
/// could lead through a link which an agent has just made.
pub fn remove_checkout(checkout: &Path) -> io::Result<()> {
    if checkout.symlink_metadata().is_ok_and(|file| file.is_dir())
        && let Ok(entries) = fs::read_dir(checkout)
    {
        let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        let folders = Mutex::new(entries.flatten().filter(is_folder));
        let remove_folders = || {
            while let Some(folder) = folders.lock().ok().and_then(|mut folders| folders.next()) {
                // What is left is tried again below, where a failure is reported.
                let _ = fs::remove_dir_all(folder.path());
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS)) {
                let _ = thread::Builder::new().spawn_scoped(scope, remove_folders);
            }
            remove_folders();
        });
    }
    remove_all(checkout)
}

pub fn remove_all(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Some package managers leave their folders read-only.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(path)?;
            fs::remove_dir_all(path)
        }
        removed => removed,
    }
}

fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_checkout_goes_whole_and_takes_nothing_that_it_links_to() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        for folder in ["checkout/a/deep", "checkout/b", "checkout/c", "outside/folder"] {
            fs::create_dir_all(path(folder)).and_then(|()| fs::write(path(folder).join("file"), "")).unwrap();
        }
        for link in ["link", "checkout/link", "checkout/a/link"] {
            symlink(path("outside"), path(link)).unwrap();
        }
        fs::set_permissions(path("checkout/b"), fs::Permissions::from_mode(0o500)).unwrap();
        for name in ["checkout", "link", "missing"] {
            remove_checkout(&path(name)).unwrap();
            assert!(path(name).symlink_metadata().is_err(), "{name}");
        }
        assert!(path("outside/folder/file").exists());
    }
}
