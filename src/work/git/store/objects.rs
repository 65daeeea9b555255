//! Blobs, trees and commits, by their ids.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix_hash::{Kind as Hash, ObjectId};
use gix_object::tree::EntryKind;
use gix_object::{CommitRefIter, Find, FindHeader, Kind, TagRefIter, TreeRefIter};

use super::Directories;
use crate::base::error::{Code, Error, Result};
use crate::core::job::Rev;
use crate::work::git::git;

/// [`Objects::is_straight_line`] looks at this many commits.
const LONGEST_LINE: usize = 20;

/// A file, a symbolic link or a submodule.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Entry {
    pub mode: String,
    pub object: String,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    /// A file's content, or a link's target.
    pub fn read(&self, checkout: &Path) -> Result<Vec<u8>> {
        Objects::of(checkout).content(&self.object)
    }
}

pub struct Objects<'a> {
    directory: &'a Path,
    on_disk: Option<(gix_odb::Handle, Hash)>,
}

struct Object {
    id: ObjectId,
    kind: Kind,
    size: usize,
    /// It is empty if only the size was asked for.
    data: Vec<u8>,
}

impl<'a> Objects<'a> {
    pub fn of(directory: &'a Path) -> Self {
        let open = |Directories { common, .. }| {
            let config = fs::read(common.join("config")).ok()?;
            let is_sha256 = memchr::memmem::find(&config, b"objectformat = sha256").is_some();
            let hash = if is_sha256 { Hash::Sha256 } else { Hash::Sha1 };
            Some((gix_odb::at(common.join("objects"), hash).ok()?, hash))
        };
        Self { directory, on_disk: Directories::of(directory).and_then(open) }
    }

    fn read_from_disk(&self, id: &str, with_data: bool) -> Option<Object> {
        let (store, hash) = self.on_disk.as_ref()?;
        let id = ObjectId::from_hex(id.as_bytes()).ok().filter(|id| id.kind() == *hash)?;
        if !with_data {
            let header = store.try_header(&id).ok()??;
            return Some(Object { id, kind: header.kind, size: header.size.try_into().ok()?, data: Vec::new() });
        }
        let mut buffer = Vec::new();
        let found = store.try_find(&id, &mut buffer).ok()??;
        Some(Object { id, kind: found.kind, size: found.data.len(), data: found.data.into() })
    }

    /// Leaves out the objects that do not exist.
    fn read_all<'b>(&self, ids: impl IntoIterator<Item = &'b str>, with_data: bool) -> Result<Vec<(&'b str, Object)>> {
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        for id in ids {
            match self.read_from_disk(id, with_data) {
                Some(object) => found.push((id, object)),
                None => lacking.push(id),
            }
        }
        if lacking.is_empty() {
            return Ok(found);
        }
        let ask = git(self.directory, &["cat-file", if with_data { "--batch" } else { "--batch-check" }]);
        let listing = ask.feed((lacking.join("\n") + "\n").as_bytes()).bytes()?;
        let mut rest = &listing[..];
        found.extend(lacking.into_iter().filter_map(|id| Some((id, take_answer(&mut rest, with_data)?))));
        Ok(found)
    }

    fn read(&self, id: &str) -> Result<Option<Object>> {
        Ok(self.read_all([id], true)?.pop().map(|(_, object)| object))
    }

    fn read_each<'b, T>(
        &self,
        ids: impl IntoIterator<Item = &'b str>,
        with_data: bool,
        part: fn(Object) -> T,
    ) -> Result<BTreeMap<String, T>> {
        let ids = std::collections::BTreeSet::from_iter(ids);
        let found = self.read_all(ids.iter().copied(), with_data)?;
        let found = BTreeMap::from_iter(found.into_iter().map(|(id, object)| (id.to_owned(), part(object))));
        ids.iter().find(|id| !found.contains_key(**id)).map_or(Ok(found), |id| Err(unreadable(id)))
    }

    pub fn sizes<'b>(&self, ids: impl IntoIterator<Item = &'b str>) -> Result<BTreeMap<String, usize>> {
        self.read_each(ids, false, |object| object.size)
    }

    pub fn contents<'b>(&self, ids: impl IntoIterator<Item = &'b str>) -> Result<BTreeMap<String, Vec<u8>>> {
        self.read_each(ids, true, |object| object.data)
    }

    pub fn content(&self, id: &str) -> Result<Vec<u8>> {
        self.read(id)?.map(|object| object.data).ok_or_else(|| unreadable(id))
    }

    /// The commit that this is, or that this tag leads to.
    pub fn commit(&self, id: &str) -> Result<Option<Rev>> {
        let mut id = id.to_owned();
        while let Some(Object { id: own, kind, data, .. }) = self.read(&id)? {
            match kind {
                Kind::Tag => {
                    id = TagRefIter::from_bytes(&data, own.kind()).target_id().map_err(|_| unreadable(&id))?.to_string()
                }
                Kind::Commit => {
                    let tree = CommitRefIter::from_bytes(&data, own.kind()).tree_id().map_err(|_| unreadable(&id))?;
                    return Ok(Some(Rev { commit: own.to_string(), tree: tree.to_string() }));
                }
                Kind::Tree | Kind::Blob => break,
            }
        }
        Ok(None)
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.commit(commit)?.map(|rev| rev.tree).ok_or_else(|| unreadable(commit))
    }

    /// Whether `head` is `start`, or a few commits after it with no merge among them. That is the usual shape of a change,
    /// and it settles most questions about history.
    pub fn is_straight_line(&self, start: &str, head: &str) -> bool {
        let start = start.parse().ok();
        let commit = |id: &str| self.read_from_disk(id, true).filter(|object| object.kind == Kind::Commit);
        let parent =
            |child: &Object| match Vec::from_iter(CommitRefIter::from_bytes(&child.data, child.id.kind()).parent_ids())
                [..]
            {
                [only] => commit(&only.to_string()),
                _ => None,
            };
        std::iter::successors(commit(head), parent).take(LONGEST_LINE).any(|one| Some(one.id) == start)
    }

    /// The entries at the top of a tree, or of a commit's tree. A folder's name ends in a slash, which gives git's order.
    pub fn entries(&self, id: &str) -> Result<BTreeMap<OsString, Entry>> {
        let mut tree = self.read(id)?;
        if tree.as_ref().is_some_and(|object| object.kind != Kind::Tree) {
            tree = self.read(&self.tree_of(id)?)?;
        }
        let tree = tree.filter(|object| object.kind == Kind::Tree).ok_or_else(|| unreadable(id))?;
        let mut entries = BTreeMap::new();
        for entry in TreeRefIter::from_bytes(&tree.data, tree.id.kind()) {
            let entry = entry.map_err(|_| unreadable(id))?;
            let (kind, mut name) = (entry.mode.kind(), OsStr::from_bytes(entry.filename).to_owned());
            name.push(if kind == EntryKind::Tree { "/" } else { "" });
            entries.insert(name, Entry { mode: kind.as_octal_str().to_string(), object: entry.oid.to_string() });
        }
        Ok(entries)
    }
}

pub fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The id of the tree with no entries, in the repository that this id is from.
pub fn empty_tree_beside(id: &str) -> String {
    ObjectId::empty_tree(Hash::from_hex_len(id.len()).unwrap_or(Hash::Sha1)).to_string()
}

/// Takes one answer of `git cat-file` from the start of its output. It begins with a line `ID TYPE SIZE`, if there is an object.
fn take_answer(output: &mut &[u8], with_data: bool) -> Option<Object> {
    let line = output.split_off(..=memchr::memchr(b'\n', output)?)?;
    let [id, kind, size] = Vec::from_iter(str::from_utf8(line).ok()?.split_whitespace())[..] else { return None };
    let size = size.parse().ok()?;
    let data = if with_data { output.split_off(..=size)?[..size].into() } else { Vec::new() };
    Some(Object { id: id.parse().ok()?, kind: Kind::from_bytes(kind.as_bytes()).ok()?, size, data })
}

fn unreadable(id: &str) -> Error {
    Error::new(Code::GitFailed, format!("git's object {id} is missing or damaged"))
}
