//! The files that a sandbox has, as bubblewrap's arguments. It has nothing that is not named here.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::base::platform::real_or_given;
use crate::core::sandbox::paths::Access;

/// `/run` and `/var` are not among these, since a read-only mount does not keep anyone from connecting to a socket on it.
const SYSTEM: [&str; 11] = [
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/sbin",
    "/sys/devices/system/cpu",
    "/usr",
];

enum Mount {
    /// The person's own file or folder, by its real path.
    Opened(PathBuf, Access),
    /// One of lanemux's, which stands in for the person's.
    Substitute(PathBuf),
    Link(PathBuf),
    EmptyFolder,
    EmptyFile,
}

/// By the path inside. In this order a folder comes before all that is in it.
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    pub fn of_system() -> Self {
        let mut mounts = Self(BTreeMap::new());
        for folder in SYSTEM.map(Path::new) {
            match folder.read_link() {
                Ok(target) => drop(mounts.0.insert(folder.into(), Mount::Link(target))),
                Err(_) => mounts.open(folder, Access::Read),
            }
        }
        mounts.hide_privileged_files(Path::new("/etc"));
        mounts
    }

    /// Hides what this user can read and others cannot. For root, that is passwords and keys.
    fn hide_privileged_files(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Some(kind) = entry.file_type().ok().filter(|kind| !kind.is_symlink()) else { continue };
            let (path, is_public) = (entry.path(), entry.metadata().is_ok_and(|file| file.mode() & 0o004 != 0));
            if is_public && kind.is_dir() {
                self.hide_privileged_files(&path);
            } else if !is_public && access(&path, AccessFlags::R_OK).is_ok() {
                self.0.insert(path, if kind.is_dir() { Mount::EmptyFolder } else { Mount::EmptyFile });
            }
        }
    }

    /// A checkout or a home may lie among the system's files, as `/usr/src/app` does.
    pub fn hide_within_system<'a>(&mut self, private: impl Iterator<Item = &'a PathBuf>) {
        for path in private.filter(|path| is_of_system(path) && path.exists()) {
            self.0.insert(path.clone(), if path.is_dir() { Mount::EmptyFolder } else { Mount::EmptyFile });
        }
    }

    /// Opens a file or a folder at its own path, if it exists.
    pub fn open(&mut self, path: &Path, access: Access) {
        let is_open = matches!(self.0.get(path), Some(Mount::Opened(_, earlier)) if *earlier >= access);
        if !is_open && let Ok(real) = path.canonicalize() {
            self.0.insert(path.components().collect(), Mount::Opened(real, access));
        }
    }

    pub fn make_read_only<'a>(&mut self, paths: impl Iterator<Item = &'a PathBuf>) {
        for path in paths {
            if let Some(Mount::Opened(_, access)) = self.0.get_mut(path) {
                *access = Access::Read;
            }
        }
    }

    /// Puts a writable file or folder at this path, unless the person has listed their own.
    pub fn put_in_place_of(&mut self, substitute: PathBuf, path: &Path) {
        self.0.entry(path.components().collect()).or_insert(Mount::Substitute(substitute));
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        let real = real_or_given(path);
        let holds_it = |(place, mount): (&PathBuf, &Mount)| matches!(mount, Mount::Opened(own, Access::Write) if path.starts_with(place) || real.starts_with(own));
        self.0.iter().any(holds_it)
    }

    /// Whether a mount above this path gives as much. Nothing more is mounted there, since a command may have put a link
    /// in its place.
    fn is_covered(&self, path: &Path, wanted: Access) -> bool {
        let mut above = path.ancestors().skip(1).filter_map(|folder| self.0.get(folder));
        let deciding = above.find(|mount| !matches!(mount, Mount::Opened(_, access) if *access < wanted));
        matches!(deciding, Some(Mount::Opened(..) | Mount::Link(_)))
    }

    pub fn arguments(&self) -> Vec<OsString> {
        let mut words: Vec<OsString> = Vec::new();
        for (path, mount) in &self.0 {
            let (flag, source) = match mount {
                Mount::Opened(_, access) if self.is_covered(path, *access) => continue,
                Mount::Substitute(_) if self.is_covered(path, Access::Write) => continue,
                Mount::Opened(real, Access::Read) => ("--ro-bind", Some(&**real)),
                Mount::Opened(real, Access::Write) | Mount::Substitute(real) => ("--bind", Some(&**real)),
                Mount::Link(target) => ("--symlink", Some(&**target)),
                Mount::EmptyFolder => ("--tmpfs", None),
                Mount::EmptyFile => ("--ro-bind", Some(Path::new("/dev/null"))),
            };
            words.push(flag.into());
            words.extend(source.into_iter().chain([&**path]).map(OsString::from));
        }
        words
    }
}

pub fn is_of_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}
