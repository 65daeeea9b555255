//! Refs, by their full names. A name means exactly one ref here, also on a disk that ignores case.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Directories;
use super::objects::is_id;
use crate::base::error::Result;
use crate::work::git::git;

/// Git follows as many symbolic refs in a row.
const MAX_LINKS: usize = 5;

/// The id of each ref's object, by the ref's full name.
pub type Refs = BTreeMap<PathBuf, String>;

pub fn is_valid(full_name: impl AsRef<OsStr>) -> bool {
    gix_validate::reference::name(full_name.as_ref().as_bytes().into()).is_ok()
}

/// The ref of this name, or those in the folder of this name.
pub fn list(directory: &Path, name: &str) -> Result<Refs> {
    if let Some(refs) = Files::of(directory, name).and_then(|files| files.list(Path::new(name)).ok()) {
        return Ok(refs);
    }
    let listing = git(directory, &["for-each-ref", "--format=%(objectname)%09%(refname)%00", "--", name]).rows()?;
    let refs = listing.into_iter().map(|([id], name)| (name, id.trim_start().into()));
    Ok(refs.filter(|(own, _)| own.starts_with(name)).collect())
}

/// The id of this ref's object.
pub fn find(directory: &Path, full_name: &str) -> Result<Option<String>> {
    Ok(list(directory, full_name)?.remove(Path::new(full_name)).filter(|_| is_valid(full_name)))
}

/// The id of HEAD's object, unless its branch has no commit yet.
pub fn head(directory: &Path) -> Result<Option<String>> {
    match Files::of(directory, "HEAD").and_then(|files| files.follow(Path::new("HEAD")).ok()) {
        Some((_, id)) => Ok(id),
        None => git(directory, &["rev-parse", "--quiet", "--verify", "HEAD"]).answer(),
    }
}

/// The name that this one leads to, if it is a symbolic ref's.
pub fn link_of(directory: &Path, name: &str) -> Result<Option<String>> {
    match Files::of(directory, name).and_then(|files| files.follow(Path::new(name)).ok()) {
        Some((last, _)) => Ok(Some(last.to_string_lossy().into()).filter(|last| last != name)),
        None => git(directory, &["symbolic-ref", "--quiet", "--", name]).answer(),
    }
}

/// Refs that are kept as files. Any error in reading them leaves the question to git.
struct Files(Directories);

impl Files {
    fn of(directory: &Path, name: &str) -> Option<Self> {
        // Where refs are kept in another way, this is a file. Some disks store a name that is not ASCII in another form.
        Directories::of(directory).filter(|found| found.common.join("refs/heads").is_dir() && name.is_ascii()).map(Self)
    }

    fn list(&self, name: &Path) -> io::Result<Refs> {
        let mut refs = Refs::new();
        for (name, text) in self.texts(name)? {
            let id = if is_id(&text) { Some(text) } else { self.follow(&name)?.1 };
            refs.extend(id.map(|id| (name, id)));
        }
        Ok(refs)
    }

    /// The last name in a row of symbolic refs, and the id that it has.
    fn follow(&self, name: &Path) -> io::Result<(PathBuf, Option<String>)> {
        let mut name = name.to_owned();
        for _ in 0..=MAX_LINKS {
            let text = match name == Path::new("HEAD") {
                true => Some(text_of(&self.0.own.join(&name))?),
                false => self.texts(&name)?.remove(&name),
            };
            match text.as_deref().and_then(|text| text.strip_prefix("ref: ")) {
                Some(next) if next.is_ascii() && next.starts_with("refs/") => name = next.into(),
                _ if text.as_deref().is_none_or(is_id) => return Ok((name, text)),
                _ => break,
            }
        }
        Err(ErrorKind::InvalidData.into())
    }

    /// What is stored for the refs that [`list`] is about. Git packs a ref before it deletes its file, so files are read first.
    fn texts(&self, name: &Path) -> io::Result<Refs> {
        let mut texts = Refs::new();
        self.read_folder(Path::new("refs"), name, &mut texts)?;
        if texts.contains_key(name) {
            return Ok(texts);
        }
        let packed = unless_gone(fs::read(self.0.common.join("packed-refs")))?.unwrap_or_default();
        for space in memchr::memmem::find_iter(&packed, &[b" ", name.as_os_str().as_bytes()].concat()) {
            let start = memchr::memrchr(b'\n', &packed[..space]).map_or(0, |end| end + 1);
            let own = packed[space + 1..].split(|byte| *byte == b'\n').next().unwrap_or_default();
            let (own, id) = (Path::new(OsStr::from_bytes(own)), String::from_utf8_lossy(&packed[start..space]));
            if own.starts_with(name) && is_id(&id) {
                texts.entry(own.into()).or_insert(id.into());
            }
        }
        Ok(texts)
    }

    fn read_folder(&self, folder: &Path, wanted: &Path, texts: &mut Refs) -> io::Result<()> {
        for entry in unless_gone(fs::read_dir(self.0.common.join(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let name = folder.join(entry.file_name());
            if !name.starts_with(wanted) && !wanted.starts_with(&name) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                self.read_folder(&name, wanted, texts)?;
            } else if is_valid(&name) {
                let text = unless_gone(text_of(&entry.path()))?;
                texts.extend(text.filter(|_| name.starts_with(wanted)).map(|text| (name, text)));
            }
        }
        Ok(())
    }
}

/// A symbolic link may stand for a symbolic ref, or lead to another repository's folder, so it is not read.
fn text_of(file: &Path) -> io::Result<String> {
    if !file.symlink_metadata()?.is_file() {
        return Err(ErrorKind::InvalidData.into());
    }
    Ok(fs::read_to_string(file)?.trim_end().into())
}

fn unless_gone<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
