//! The paths of a home: the folder with lanemux's state, and the configuration file.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::base::error::{Code, Context, Error, Result};
use crate::base::ids::RunId;

/// Both are below the user's home folder.
const MACOS_STATE: &str = "Library/Application Support/lanemux";
const MACOS_WORKSHOP: &str = ".local/state/lanemux";

/// The link in a confined folder's record that leads to the top of the person's checkout.
pub const LINK_TO_CHECKOUT: &str = "checkout";

/// The `LANEMUX_HOME` of every sandbox. It has only a socket, which leads to the hub by way of a gate.
pub const SANDBOX_ROOT: &str = "/run/lanemux";

#[derive(Clone, Debug, clap::Args, serde::Serialize, serde::Deserialize)]
pub struct Home {
    /// This folder has mode 0700, which alone keeps other users out of it.
    #[arg(long)]
    pub state: PathBuf,
    #[arg(long)]
    pub config: PathBuf,
}

impl Home {
    pub fn find() -> Result<Self> {
        if let Some(root) = std::env::var_os("LANEMUX_HOME").filter(|root| !root.is_empty()) {
            let root = fs::canonicalize(&root).or_else(|_| std::path::absolute(&root));
            let root = root.context("find LANEMUX_HOME")?;
            require_utf8("LANEMUX_HOME", &root)?;
            return Ok(Self::at(&root));
        }
        let folders = directories::ProjectDirs::from("", "", "lanemux")
            .ok_or_else(|| Error::new(Code::ConfigNoHome, "there is no home directory").hint("set LANEMUX_HOME"))?;
        let state = folders.state_dir().unwrap_or(folders.data_local_dir());
        require_utf8("the state folder", state)?;
        require_utf8("the configuration folder", folders.config_dir())?;
        Ok(Self { state: state.into(), config: folders.config_dir().join("config.toml") })
    }

    /// State gets a folder of its own, so that a directory that the person already has keeps its mode.
    pub fn at(root: &Path) -> Self {
        Self { state: root.join("state"), config: root.join("config.toml") }
    }

    pub fn in_sandbox() -> Self {
        Self::at(Path::new(SANDBOX_ROOT))
    }

    pub fn is_in_sandbox(&self) -> bool {
        self.root() == Some(Path::new(SANDBOX_ROOT))
    }

    /// The `LANEMUX_HOME` that gives this home, unless it is the platform's.
    pub fn root(&self) -> Option<&Path> {
        self.config.parent().filter(|root| self.state == root.join("state"))
    }

    /// How one lanemux process hands the home to another.
    pub fn arguments(&self) -> [OsString; 4] {
        ["--state".into(), self.state.clone().into(), "--config".into(), self.config.clone().into()]
    }

    /// Whether this is its state directory, by whatever path.
    pub fn is_at(&self, state: &Path) -> bool {
        self.state == state
            || fs::canonicalize(state).is_ok_and(|real| fs::canonicalize(&self.state).is_ok_and(|own| own == real))
    }

    pub fn create(&self) -> Result<()> {
        require_utf8("the state folder", &self.state)?;
        let doing = || format!("create {}", self.state.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&self.state).context(doing())?;
        if self.state.metadata().context(doing())?.uid() != nix::unistd::geteuid().as_raw() {
            return Err(Error::not_permitted(format!("{} belongs to another user", self.state.display())));
        }
        // A home may lie inside a checkout, where it must be neither committed nor reviewed.
        if let Ok(mut file) = File::create_new(self.state.join(".gitignore")) {
            let _ = file.write_all(b"*\n");
        }
        DirBuilder::new().recursive(true).mode(0o700).create(self.workshop()).context(doing())?;
        fs::set_permissions(&self.state, fs::Permissions::from_mode(0o700)).context(doing())
    }

    pub fn socket(&self) -> PathBuf {
        self.state.join("hub.sock")
    }

    pub fn lock(&self) -> PathBuf {
        self.state.join("hub.lock")
    }

    /// Where the process that holds environments listens.
    pub fn env_socket(&self) -> PathBuf {
        self.state.join("env.sock")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("hub.log")
    }

    pub fn database(&self) -> PathBuf {
        self.state.join("lanemux.db")
    }

    /// The sessions' names, one a line.
    pub fn names(&self) -> PathBuf {
        self.state.join("names")
    }

    /// The lanes' names, one a line.
    pub fn lane_names(&self) -> PathBuf {
        self.state.join("lane-names")
    }

    pub fn signals(&self) -> PathBuf {
        self.state.join("signals")
    }

    /// This folder comes first on every agent's PATH. It holds only [`Self::binary`].
    pub fn bin(&self) -> PathBuf {
        self.state.join("bin")
    }

    /// A link to the binary of the latest hub.
    pub fn binary(&self) -> PathBuf {
        self.bin().join("lanemux")
    }

    /// Where the folders go in which projects are built. A space in their path breaks some builds, as of native npm
    /// packages, so on macOS they are not with the rest of the state.
    pub fn workshop(&self) -> PathBuf {
        above(&self.state, MACOS_STATE).map_or_else(|| self.state.clone(), |user| user.join(MACOS_WORKSHOP))
    }

    pub fn worktrees(&self) -> PathBuf {
        self.workshop().join("worktrees")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.state.join("snapshots")
    }

    /// The checkouts of the checks that are running.
    pub fn checks(&self) -> PathBuf {
        self.workshop().join("checks")
    }

    /// What `--cache` keeps between checks.
    pub fn caches(&self) -> PathBuf {
        self.workshop().join("caches")
    }

    /// A file for each repository, which names the hosts that its sandboxes may reach.
    pub fn remembered_hosts(&self) -> PathBuf {
        self.state.join("sandbox-hosts")
    }

    /// The folder with the login that `lanemux login` has made for the sandboxes of this account.
    pub fn login(&self, account: &str) -> PathBuf {
        self.state.join("logins").join(account.replace(['/', '.'], "+"))
    }

    /// Where it is recorded that this worktree or snapshot is confined. It is `None` for a path that can be neither.
    pub fn enclosure_of(folder: &Path) -> Option<PathBuf> {
        let around = folder.parent()?;
        let kind = around.file_name().filter(|kind| *kind == "worktrees" || *kind == "snapshots")?;
        Some(around.with_file_name("sandboxes").join(kind).join(folder.file_name()?))
    }

    /// The confined folder that has this path in it, and its record. The outermost counts, since an agent could imitate a
    /// home within its folder.
    pub fn enclosure_around(path: &Path) -> Option<(&Path, PathBuf)> {
        let with_record = |folder| Some((folder, Self::enclosure_of(folder)?));
        path.ancestors().filter_map(with_record).filter(|(_, record)| record.exists()).last()
    }

    /// Keeps the files that a lane's worker made and that were not part of the commit that landed.
    pub fn left_out(&self) -> PathBuf {
        self.state.join("left-out")
    }

    /// A file for each lane whose commit is being landed.
    pub fn moves(&self) -> PathBuf {
        self.state.join("moves")
    }

    /// The lock of each repository's clerk.
    pub fn clerks(&self) -> PathBuf {
        self.state.join("clerks")
    }

    /// Whether this is the top of a worktree or a snapshot, of this home or of another.
    pub fn is_worktree_of_any(path: &Path) -> bool {
        let Some((folder, state)) = path.parent().and_then(|folder| Some((folder, folder.parent()?))) else {
            return false;
        };
        let state = above(state, MACOS_WORKSHOP)
            .map(|user| user.join(MACOS_STATE))
            .filter(|state| state.exists())
            .unwrap_or(state.into());
        let home = Self { state, config: PathBuf::new() };
        (folder.ends_with("worktrees") || folder == home.snapshots()) && home.database().exists()
    }

    /// Copies of the `.lanemux.toml` files that the person has trusted.
    pub fn trusted(&self) -> PathBuf {
        self.state.join("trusted")
    }

    /// A folder that stays empty, for an agent that must be given a project with no settings.
    pub fn empty_folder(&self) -> PathBuf {
        self.state.join("empty")
    }

    /// Only a private home has this file. Its command holds a lock on it for as long as it lives.
    pub fn owner(&self) -> PathBuf {
        self.state.join("owner.lock")
    }

    pub fn runs(&self) -> PathBuf {
        self.state.join("runs")
    }

    pub fn keeper_socket(&self, run: RunId) -> PathBuf {
        self.runs().join(format!("{run}.sock"))
    }

    pub fn spool(&self, run: RunId) -> PathBuf {
        self.runs().join(format!("{run}.spool"))
    }

    /// The session's deny rules, in its agent's own format.
    pub fn deny_file(&self, run: RunId) -> PathBuf {
        self.runs().join(format!("{run}.toml"))
    }

    /// The MCP servers of a run whose agent takes them only from a file.
    pub fn servers_file(&self, run: RunId) -> PathBuf {
        self.runs().join(format!("{run}.json"))
    }

    /// The value of `LANEMUX_RUN`, which marks every process of a run as this home's.
    pub fn run_marker(&self, run: RunId) -> OsString {
        let mut marker = OsString::from(format!("{run}:"));
        marker.push(&self.state);
        marker
    }

    /// The socket of the keeper whose run has this marker.
    pub fn keeper_of(marker: &OsStr) -> Option<PathBuf> {
        let mut parts = marker.as_bytes().splitn(2, |byte| *byte == b':');
        let run = str::from_utf8(parts.next()?).ok()?;
        let state = OsStr::from_bytes(parts.next()?);
        let home = Self { state: state.into(), config: PathBuf::new() };
        Some(home.keeper_socket(run.parse().ok()?))
    }
}

/// The folder below which `path` is `rest`.
fn above<'a>(path: &'a Path, rest: &str) -> Option<&'a Path> {
    if path.ends_with(rest) { path.ancestors().nth(Path::new(rest).iter().count()) } else { None }
}

/// A home's paths go to agents and keepers as JSON, which holds only Unicode.
fn require_utf8(what: &str, path: &Path) -> Result<()> {
    if path.to_str().is_some() {
        return Ok(());
    }
    Err(Error::new(Code::ConfigNoHome, format!("the path of {what} is not UTF-8: {path:?}"))
        .hint("rename the folder, or set LANEMUX_HOME to one whose whole path is UTF-8"))
}
