//! The tools that are installed outside the system's folders: the entries of `PATH`, and what their programs need.
//!
//! A folder such as `~/.cargo` also holds credentials, and one such as `~/go` holds private code. So of the folder around a
//! `bin`, only the parts that an installation is known to have are opened.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::mounts::is_of_system;
use crate::core::sandbox::variables::CERTIFICATES;
use crate::work::without_dots;

const PROGRAM_FOLDERS: [&str; 3] = ["bin", "sbin", "shims"];
const PARTS: &str = "bin conda-meta include installs lib lib64 libexec plugins pyenv.d rbenv.d sbin share shims ssl \
    version versions Cellar opt x86_64-conda-linux-gnu aarch64-conda-linux-gnu";
/// A folder with one of these files is all one installation: of Go, of a JDK, or a virtual environment.
const MARKS_OF_A_WHOLE: [&str; 3] = ["go.env", "lib/modules", "pyvenv.cfg"];
/// These are large, and their links stay within the system.
const NOT_SEARCHED: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// The paths to open for reading, for the tools on `PATH` and for `programs`. A folder that `is_writable` inside is passed over, since a command could put a link
/// there to any program of the person's.
pub fn find(home: &Path, programs: &[PathBuf], is_writable: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let rustup = variable("RUSTUP_HOME").unwrap_or(home.join(".rustup"));
    let mut found = BTreeSet::from(["toolchains", "settings.toml"].map(|part| rustup.join(part)));
    found.extend(CERTIFICATES.into_iter().filter_map(variable));

    let mut unvisited = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    unvisited
        .extend(["GOROOT", "JAVA_HOME", "PYENV_ROOT"].into_iter().filter_map(|name| Some(variable(name)?.join("bin"))));
    let real_programs =
        programs.iter().filter(|program| !is_writable(program)).filter_map(|program| program.canonicalize().ok());
    for program in programs.iter().cloned().chain(real_programs) {
        unvisited.extend(program.parent().filter(|folder| is_program_folder(folder)).map(PathBuf::from));
        found.insert(program);
    }
    let mut visited = BTreeSet::from(NOT_SEARCHED.map(PathBuf::from));
    while let Some(folder) = unvisited.pop().map(|folder| without_dots(&folder)) {
        if !folder.is_absolute() || is_writable(&folder) || !visited.insert(folder.clone()) {
            continue;
        }
        unvisited.extend(folder.canonicalize());
        found.extend(parts_around(&folder, home));
        for program in linked_programs(&folder) {
            match program.parent().filter(|folder| is_program_folder(folder)) {
                Some(folder) => unvisited.push(folder.into()),
                None => drop(found.insert(program)),
            }
        }
    }
    // A program of npm's needs the packages beside its own.
    let packages =
        found.iter().filter_map(|path| path.ancestors().filter(|above| above.ends_with("node_modules")).last());
    found.extend(Vec::from_iter(packages.map(PathBuf::from)));
    found.retain(|path| !is_of_system(path) && !is_writable(path));
    found
}

fn is_program_folder(folder: &Path) -> bool {
    PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name))
}

/// The folder of programs, with the other parts of its installation.
fn parts_around(folder: &Path, home: &Path) -> Vec<PathBuf> {
    match folder.parent().filter(|root| is_program_folder(folder) && *root != home) {
        None => vec![folder.into()],
        // Its `share` has keyrings and browsers' data.
        Some(root) if root.ends_with(".local") => vec![folder.into(), root.join("lib")],
        Some(root) if MARKS_OF_A_WHOLE.iter().any(|mark| root.join(mark).is_file()) => vec![root.into()],
        Some(root) => PARTS.split(' ').map(|part| root.join(part)).collect(),
    }
}

/// Where each link to a program in this folder leads next, and where it ends.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path());
    let programs = links.filter(|link| link.is_file() && access(link, AccessFlags::X_OK).is_ok());
    let steps = |link: PathBuf| [link.read_link().map(|next| without_dots(&folder.join(next))), link.canonicalize()];
    programs.flat_map(steps).flatten().collect()
}
