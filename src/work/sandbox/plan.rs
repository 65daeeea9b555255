//! What one sandbox will have: its files, its variables, its hosts and its ports.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::installations;
use super::mounts::Mounts;
use crate::api::wire::Env;
use crate::base::error::{Code, Error, Result};
use crate::base::home::{Home, SANDBOX_ROOT};
use crate::base::platform::real_or_given;
use crate::config::{Config, Project, SandboxSettings};
use crate::core::gates::digest;
use crate::core::job::{Checkout, Confinement};
use crate::core::sandbox::paths::{Access, PrivatePaths};
use crate::core::sandbox::variables;

/// Where package managers keep what they download, below the home folder. A name without a slash at its end is a lock.
const PACKAGE_CACHES: [&str; 7] = [
    ".cache/",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/git/",
    ".cargo/registry/",
    ".npm/",
    "go/pkg/mod/",
];

/// What is fixed about the sandboxes of one folder. This shape is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub home: Home,
    /// The person's checkout, which the folder is a clone of.
    pub source: Checkout,
    pub confinement: Confinement,
    /// What git needs in the folder: the person's objects, the keys of filters, and the lists of ignored files.
    pub for_git: Vec<PathBuf>,
}

/// A sandbox that has yet to be started.
pub struct Sandbox {
    pub(super) mounts: Mounts,
    private: PrivatePaths,
    /// The home folder, as `HOME` has it.
    pub(super) user_home: PathBuf,
    pub(super) settings: SandboxSettings,
    /// The names of more variables to pass in.
    pub(super) passed: Vec<String>,
    package_caches: PathBuf,
    /// A file with a line for each host that the repository's own commands have reached.
    pub(super) remembered_hosts: PathBuf,
    /// The commands are the target's own, so they may reach any public host.
    pub is_of_target: bool,
}

impl Sandbox {
    /// Reads `[sandbox]` as it is now, and fails if that opens what it must not. It makes nothing.
    pub fn plan(Terms { home, source, confinement, for_git }: &Terms) -> Result<Self> {
        let top = source.top();
        let user_home = std::env::home_dir().filter(|folder| folder.is_absolute() && folder.parent().is_some());
        let user_home = user_home.unwrap_or_else(|| "/home/lanemux".into());
        let private = PrivatePaths {
            home: real_or_given(&user_home),
            programs: std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .filter(|folder| folder.is_absolute())
                .map(|folder| real_or_given(&folder))
                .collect(),
            checkout: vec![real_or_given(&top), real_or_given(&source.repository)],
            lanemux: [&home.state, &home.workshop(), &home.config].map(|path| real_or_given(path)).into(),
        };
        let mut mounts = Mounts::of_system();
        mounts.hide_within_system(private.checkout.iter().chain(&private.lanemux));
        let name = &digest(source.repository.as_os_str().as_encoded_bytes())[..12];
        let mut sandbox = Self {
            mounts,
            private,
            user_home,
            settings: SandboxSettings::default(),
            passed: confinement.variables.clone(),
            package_caches: home.caches().join(format!("{name}-packages")),
            remembered_hosts: home.remembered_hosts().join(name),
            is_of_target: false,
        };
        sandbox.add_settings(Config::for_project(home, Project::around(&top).as_ref())?.sandbox)?;
        sandbox.add_directories(&confinement.writable)?;
        for_git.iter().for_each(|path| sandbox.mounts.open(path, Access::Read));
        Ok(sandbox)
    }

    pub(super) fn add_settings(&mut self, settings: SandboxSettings) -> Result<()> {
        for (paths, access) in [(&settings.read, Access::Read), (&settings.write, Access::Write)] {
            for path in paths {
                let refused = |why| Error::new(Code::ConfigInvalid, why).hint("name another path under [sandbox]");
                self.open_listed(&path.expand(&self.user_home), access).map_err(refused)?;
            }
        }
        self.settings.add(settings);
        Ok(())
    }

    /// Opens the folders of `--add-dir`.
    pub(super) fn add_directories(&mut self, folders: &[PathBuf]) -> Result<()> {
        let refused = |why| Error::new(Code::SandboxUnavailable, why).hint("give --add-dir a narrower path");
        folders.iter().try_for_each(|folder| self.open_listed(folder, Access::Write).map_err(refused))
    }

    fn open_listed(&mut self, path: &Path, access: Access) -> Result<(), String> {
        if let Some(what) = self.private.objection(&real_or_given(path), access) {
            return Err(format!("the sandbox cannot have {}, since that would open {what}", path.display()));
        }
        if access == Access::Write && !path.exists() {
            return Err(format!("the sandbox cannot write {}, which does not exist", path.display()));
        }
        self.mounts.open(path, access);
        Ok(())
    }

    /// Lets the commands read a file or a folder of the person's, unless that holds the checkout or a home.
    pub fn let_read(&mut self, path: &Path) {
        if path.canonicalize().is_ok_and(|real| self.private.may_open_unlisted(&real)) {
            self.mounts.open(path, Access::Read);
        }
    }

    /// Opens the tools on `PATH`, and these programs, with their installations. Call it once all that is writable is open.
    pub(super) fn add_tools(&mut self, programs: &[PathBuf]) {
        for tool in installations::find(&self.user_home, programs, |folder| self.mounts.is_writable(folder)) {
            self.let_read(&tool);
        }
    }

    /// Gives the sandbox its home, its `/tmp` and its caches. Mounts lie within the first two, and a command could put a
    /// link in the place of one. So they are new for each sandbox, in the empty folder `scratch`.
    pub(super) fn add_private_folders(&mut self, scratch: &Path) -> io::Result<()> {
        for (name, place) in [("home", &*self.user_home), ("tmp", Path::new("/tmp")), ("outbox", &outbox())] {
            fs::create_dir_all(scratch.join(name))?;
            self.mounts.put_in_place_of(scratch.join(name), place);
        }
        for cache in PACKAGE_CACHES {
            let own = self.package_caches.join(cache);
            if cache.ends_with('/') {
                fs::create_dir_all(&own)?;
            } else if !own.exists() {
                fs::create_dir_all(own.with_file_name(""))?;
                File::create(&own)?;
            }
            self.mounts.put_in_place_of(own, &self.user_home.join(cache));
        }
        // A cache that nothing has used for a while is deleted.
        File::open(&self.package_caches)?.set_modified(SystemTime::now())
    }

    pub(super) fn variables(&self) -> Vec<(OsString, OsString)> {
        let is_listed = |name: &str| {
            self.settings.env.iter().any(|own| own.covers(name)) || self.passed.iter().any(|own| own == name)
        };
        let is_passed = |name: &str, value: &str| {
            variables::is_always_passed(name) || variables::is_switch(name, value) || is_listed(name)
        };
        let own = std::env::vars_os().filter(|(name, _)| !Env::is_withheld(name));
        let mut all =
            Vec::from_iter(own.filter(|(name, value)| is_passed(&name.to_string_lossy(), &value.to_string_lossy())));
        all.extend(variables::set_inside().into_iter().map(|(name, value)| (name.into(), value.into())));
        all.push(("HOME".into(), self.user_home.clone().into()));
        all
    }
}

/// The folder through which an errand hands out what is too large for its answer, as it is seen inside.
pub(super) fn outbox() -> PathBuf {
    Path::new(SANDBOX_ROOT).join("outbox")
}
