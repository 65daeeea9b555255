//! A model of git. A tree is a set of files, and the kinds of those decide what passes. Trees and commits are numbered.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::job::{CatchUpRequest, Pin, Rev};

pub const SETUP: &str = "setup";
pub const CONFIGURED_CHECK: &str = "configured check";
pub const OWN_CHECK: &str = "own check";

/// Any lane may edit these two paths. A conflict in the second leaves no markers, and keeps the lane's side.
const TEXT: &str = "text";
const BINARY: &str = "binary";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sound,
    /// It fails both checks.
    Broken,
    BreaksSetUp,
    /// Each passes alone, and the two fail together.
    Left,
    Right,
    /// The first fails a lane's own check, unless the second is there too.
    NeedsFeature,
    Feature,
    /// The edit also touches a path that other edits do.
    EditsText,
    EditsBinary,
    /// With the target's tests the check passes for the first, and fails for the second.
    EditsTests,
    WeakensTests,
    /// `pre-commit` rewrites it once, rewrites it each time, or rejects it.
    Unformatted,
    NeverFormatted,
    Rejected,
    /// `commit-msg` accepts only a message of the worker's own for it.
    NeedsMessage,
    /// The worker also has a stash.
    Stashed,
    Secret,
    Markers,
    Protected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File {
    version: usize,
    pub kind: Kind,
}

pub type Tree = BTreeMap<String, File>;

/// A worker's clone, with the lane's branch.
struct Folder {
    head: String,
    /// The commit of the target that it was last given.
    fork: String,
    is_merging: bool,
    files: Tree,
    /// What the person has committed on the lane's branch since the last pin.
    on_branch: Option<File>,
    /// The lane's side of each conflict that it has had.
    own_sides: Vec<(String, File)>,
}

/// What the person's checkout has in the way of a landing.
#[derive(Clone, PartialEq)]
pub enum Obstacle {
    Edit(String),
    Rebase,
}

pub struct Repository {
    trees: Vec<Tree>,
    /// The tree of each commit.
    commits: Vec<usize>,
    /// The target's first-parent line.
    line: Vec<Rev>,
    /// Every tip that the target has had, in order.
    pub tips: Vec<Rev>,
    folders: BTreeMap<String, Folder>,
    versions: usize,
    pub obstacle: Option<Obstacle>,
}

pub fn has(tree: &Tree, kind: Kind) -> bool {
    tree.values().any(|file| file.kind == kind)
}

/// Whether this set-up or check fails every time.
pub fn fails(command: &str, tree: &Tree) -> bool {
    let has = |kind| has(tree, kind);
    match command {
        SETUP => has(Kind::BreaksSetUp),
        OWN_CHECK if has(Kind::NeedsFeature) && !has(Kind::Feature) => true,
        _ => has(Kind::Broken) || (has(Kind::Left) && has(Kind::Right)),
    }
}

/// The files that `after` adds or edits.
pub fn changes(before: &Tree, after: &Tree) -> Tree {
    let changed = after.iter().filter(|(path, file)| before.get(*path) != Some(file));
    changed.map(|(path, file)| (path.clone(), *file)).collect()
}

/// Gives the merge, and the paths that conflict.
pub fn merge(base: &Tree, ours: &Tree, theirs: &Tree) -> (Tree, Vec<String>) {
    let (mut merged, mut conflicted) = (Tree::new(), Vec::new());
    for path in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
        let file = match [base, ours, theirs].map(|tree| tree.get(path).copied()) {
            [base, ours, theirs] if ours == base || ours == theirs => theirs,
            [base, ours, theirs] if theirs == base => ours,
            [_, ours, _] => {
                conflicted.push(path.clone());
                ours.map(|ours| if path == BINARY { ours } else { File { kind: Kind::Markers, ..ours } })
            }
        };
        merged.extend(file.map(|file| (path.clone(), file)));
    }
    (merged, conflicted)
}

impl Repository {
    pub fn new() -> Self {
        let root = Rev { commit: "0".into(), tree: "0".into() };
        Self {
            trees: vec![Tree::new()],
            commits: vec![0],
            line: vec![root.clone()],
            tips: vec![root],
            folders: BTreeMap::new(),
            versions: 0,
            obstacle: None,
        }
    }

    pub fn tree(&self, id: &str) -> &Tree {
        &self.trees[id.parse::<usize>().unwrap()]
    }

    pub fn rev(&self, commit: &str) -> Rev {
        Rev { commit: commit.into(), tree: self.commits[commit.parse::<usize>().unwrap()].to_string() }
    }

    pub fn files_of(&self, commit: &str) -> &Tree {
        self.tree(&self.rev(commit).tree)
    }

    pub fn new_commit(&mut self, files: Tree) -> Rev {
        let tree = self.trees.iter().position(|known| *known == files).unwrap_or_else(|| {
            self.trees.push(files);
            self.trees.len() - 1
        });
        self.commits.push(tree);
        self.rev(&(self.commits.len() - 1).to_string())
    }

    pub fn new_file(&mut self, kind: Kind) -> File {
        self.versions += 1;
        File { version: self.versions, kind }
    }

    pub fn change_of(&self, pin: &Pin) -> Tree {
        changes(self.files_of(&pin.fork), self.tree(&pin.tree))
    }

    pub fn merge_pin(&self, pin: &Pin, onto: &str) -> (Tree, Vec<String>) {
        merge(self.files_of(&pin.fork), self.tree(&pin.tree), self.files_of(onto))
    }

    pub fn tip(&self) -> Rev {
        self.line.last().unwrap().clone()
    }

    pub fn is_on_target(&self, commit: &str) -> bool {
        self.line.iter().any(|rev| rev.commit == commit)
    }

    pub fn commit_on_target(&mut self, files: Tree) -> Rev {
        let rev = self.new_commit(files);
        self.line.push(rev.clone());
        self.tips.push(rev.clone());
        rev
    }

    fn write(&mut self, files: &mut Tree, path: &str, kind: Kind) {
        files.insert(path.into(), self.new_file(kind));
        match kind {
            Kind::EditsText => self.write(files, TEXT, Kind::Sound),
            Kind::EditsBinary => self.write(files, BINARY, Kind::Sound),
            _ => {}
        }
    }

    /// The person's commit takes the place of their last, so that the target is seldom broken for long.
    pub fn push(&mut self, kind: Kind) {
        let mut files = self.tree(&self.tip().tree).clone();
        self.write(&mut files, "outside", kind);
        self.commit_on_target(files);
    }

    /// The person repairs whatever fails on the target.
    pub fn mend(&mut self) {
        let mut files = self.tree(&self.tip().tree).clone();
        if fails(SETUP, &files) || fails(OWN_CHECK, &files) {
            files.values_mut().for_each(|file| file.kind = Kind::Sound);
            self.commit_on_target(files);
        }
    }

    pub fn drop_tip(&mut self) {
        if self.line.len() > 1 {
            self.line.pop();
            self.tips.push(self.tip());
        }
    }

    /// The person copies a lane's work to the target, if nothing is wrong with it.
    pub fn cherry_pick(&mut self, lane: &str) {
        let Some(folder) = self.folders.get(lane) else { return };
        let change = changes(self.files_of(&folder.fork), &folder.files);
        if change.values().all(|file| file.kind == Kind::Sound) {
            self.commit_on_target(self.tree(&self.tip().tree).clone().into_iter().chain(change).collect());
        }
    }

    /// Gives the commit that it starts from.
    pub fn make_folder(&mut self, lane: &str, Rev { commit, tree }: Rev) -> String {
        let folder = Folder {
            head: commit.clone(),
            fork: commit.clone(),
            is_merging: false,
            files: self.tree(&tree).clone(),
            on_branch: None,
            own_sides: Vec::new(),
        };
        self.folders.insert(lane.into(), folder);
        commit
    }

    /// Rewrites all that the lane has changed, which resolves its conflicts.
    pub fn edit(&mut self, lane: &str, kind: Kind) {
        let Some(mut folder) = self.folders.remove(lane) else { return };
        for path in changes(self.files_of(&folder.fork), &folder.files).keys() {
            self.write(&mut folder.files, path, Kind::Sound);
        }
        self.write(&mut folder.files, lane, kind);
        self.folders.insert(lane.into(), folder);
    }

    pub fn commit_in_folder(&mut self, lane: &str) {
        let Some(mut folder) = self.folders.remove(lane) else { return };
        if std::mem::take(&mut folder.is_merging) || folder.files != *self.files_of(&folder.head) {
            folder.head = self.new_commit(folder.files.clone()).commit;
        }
        self.folders.insert(lane.into(), folder);
    }

    pub fn commit_on_branch(&mut self, lane: &str, kind: Kind) {
        let file = self.new_file(kind);
        if let Some(folder) = self.folders.get_mut(lane) {
            folder.on_branch = Some(file);
        }
    }

    /// Takes in the person's commit and the hook's rewrite. Gives `None` if the rewrite conflicts.
    pub fn pin(&mut self, lane: &str, rewrite: Option<&(String, String)>) -> Option<Pin> {
        let mut folder = self.folders.remove(lane).unwrap();
        folder.files.extend(folder.on_branch.take().map(|file| (format!("{lane} by the person"), file)));
        let mut conflicted = Vec::new();
        if let Some((from, to)) = rewrite {
            (folder.files, conflicted) = merge(self.files_of(from), &folder.files, self.files_of(to));
        }
        self.folders.insert(lane.into(), folder);
        self.commit_in_folder(lane);
        let Folder { head, fork, .. } = &self.folders[lane];
        conflicted.is_empty().then(|| Pin { commit: head.clone(), tree: self.rev(head).tree, fork: fork.clone() })
    }

    /// Whether nobody has made a commit since this one.
    pub fn is_current(&self, lane: &str, commit: &str) -> bool {
        self.folders[lane].head == commit && self.folders[lane].on_branch.is_none()
    }

    /// Gives the paths that conflict, or `None` if the folder has work that came after the pin.
    pub fn catch_up(&mut self, lane: &str, request: &CatchUpRequest) -> Option<Vec<String>> {
        let (CatchUpRequest { pin, tip, .. }, (base, (theirs, _))) = (request, request.their_side());
        let folder = &self.folders[lane];
        if folder.head != pin.commit || folder.is_merging || folder.files != *self.tree(&pin.tree) {
            return None;
        }
        let (files, conflicted) = merge(self.files_of(base), self.tree(&pin.tree), self.files_of(theirs));
        let folder = self.folders.get_mut(lane).unwrap();
        folder.own_sides.extend(conflicted.iter().filter_map(|path| Some((path.clone(), *folder.files.get(path)?))));
        (folder.files, folder.fork, folder.is_merging) = (files, tip.into(), true);
        Some(conflicted)
    }

    /// Whether the change has resolved a conflict by keeping its own side.
    pub fn is_one_sided(&self, lane: &str, pin: &Pin) -> bool {
        let change = self.change_of(pin);
        self.folders[lane].own_sides.iter().any(|(path, file)| change.get(path) == Some(file))
    }

    pub fn is_edit_in_the_way(&self, files: &Tree) -> bool {
        let tip = self.tree(&self.tip().tree);
        matches!(&self.obstacle, Some(Obstacle::Edit(path)) if tip.get(path) != files.get(path))
    }
}
