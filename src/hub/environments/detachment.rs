//! Taking out of a lane's environment what leads back to the person's checkout. With it, a check would test the person's
//! files in place of the lane's, and a set-up would write into the person's own tools.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::api::wire::Env;
use crate::base::platform::real_or_given;

/// Variables that name the active Python environment, and those that only make sense with one.
const ENVIRONMENT_VARIABLES: [&str; 3] = ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"];
const COMPANIONS: [&str; 3] = ["VIRTUAL_ENV_PROMPT", "_OLD_VIRTUAL_PATH", "CONDA_DEFAULT_ENV"];

/// Variables that only say where a shell has been, and are dropped without a word.
const HISTORY: [&str; 4] = ["PWD", "OLDPWD", "_", "INIT_CWD"];

/// A larger file in `site-packages` is no link to a folder.
const LINK_BYTES: u64 = 1 << 20;

pub struct Detachment<'a> {
    /// The top of the person's checkout.
    pub checkout: &'a Path,
    /// lanemux's own folder, which may lie inside that.
    pub state: &'a Path,
    /// The variables that `--env` has given, which stay as they are.
    pub given: &'a [String],
    /// The lane's set-up would point the active Python environment at the lane.
    pub installs_as_editable: bool,
}

impl Detachment<'_> {
    /// Gives the lane's environment, and warnings that say what was left out.
    pub fn apply(&self, env: &Env) -> (Env, Vec<String>) {
        // A repository of dotfiles holds all of a person's tools.
        if env.get("HOME").is_some_and(|home| real_or_given(Path::new(home)).starts_with(self.checkout)) {
            return (env.clone(), Vec::new());
        }
        let (virtual_ones, others): (Vec<_>, Vec<_>) =
            python_prefixes(env).into_iter().partition(|prefix| is_virtual(prefix));
        let must_go = |prefix: &PathBuf| {
            self.installs_as_editable || self.is_inside(prefix) || !self.imported_by(prefix).is_empty()
        };
        let dropped: Vec<_> = virtual_ones.into_iter().filter(must_go).collect();
        let leads_back = |entry: &PathBuf| {
            entry.is_absolute()
                && (self.is_inside(entry) || dropped.iter().any(|prefix| real_or_given(entry).starts_with(prefix)))
        };

        let mut detached = env.without(&HISTORY);
        let mut changed = Vec::new();
        for (name, value) in env.iter().filter_map(|(name, value)| Some((name.to_str()?, value))) {
            let is_fixed =
                name.starts_with("LANEMUX_") || HISTORY.contains(&name) || self.given.iter().any(|given| given == name);
            if is_fixed {
                continue;
            }
            let mut entries: Vec<_> = std::env::split_paths(value).collect();
            // A URL or a line of options that names the checkout goes whole.
            let text = value.to_string_lossy();
            let is_list =
                !text.contains("://") && (name.contains("PATH") || entries.iter().all(|entry| entry.is_absolute()));
            if !is_list && self.is_named_in(&text) {
                entries.clear();
            } else if !is_list || entries.extract_if(.., |entry| leads_back(entry)).count() == 0 {
                continue;
            }
            changed.push(name);
            match std::env::join_paths(entries) {
                Ok(rest) if !rest.is_empty() => detached.set(name, rest),
                _ => detached = detached.without(&[name]),
            }
        }

        let mut warnings = Vec::new();
        if !changed.is_empty() {
            let names = changed.join(", ");
            warnings.push(format!(
                "warning: the lane goes without what leads to your checkout or its Python environment in {names}"
            ));
        }
        if !dropped.is_empty() && !changed.is_empty() {
            detached = detached.without(&COMPANIONS);
            // Otherwise pip would install into whichever Python comes next on PATH.
            detached.set("PIP_REQUIRE_VIRTUALENV", "true");
            warnings.push(format!(
                "warning: the lane does not use the Python environment {}; let --setup make one, as with `python3 -m venv .venv`",
                dropped[0].display()
            ));
        }
        // An installation that is not virtual cannot be left out, so the lane's own files are put before the checkout's.
        let mut roots: Vec<_> = others.iter().flat_map(|prefix| self.imported_by(prefix)).collect();
        let earlier: Vec<_> = detached.get("PYTHONPATH").into_iter().flat_map(std::env::split_paths).collect();
        roots.retain(|root| !earlier.contains(root));
        if !roots.is_empty()
            && let Ok(path) = std::env::join_paths(roots.iter().chain(&earlier))
        {
            detached.set("PYTHONPATH", path);
            warnings.push(
                "warning: your Python has the checkout installed as editable, so PYTHONPATH puts the lane's files first; \
                 a virtual environment that --setup makes is safer"
                    .into(),
            );
        }
        (detached, warnings)
    }

    fn is_named_in(&self, text: &str) -> bool {
        let words = text.split([' ', '=', ':', ',', ';', '"', '\'', '?']);
        words
            .filter_map(|word| word.find('/').filter(|at| *at == 0 || word.starts_with('-')).map(|at| &word[at..]))
            .any(|path| self.is_inside(Path::new(path)))
    }

    fn is_inside(&self, path: &Path) -> bool {
        let path = real_or_given(path);
        path.starts_with(self.checkout) && !path.starts_with(real_or_given(self.state))
    }

    /// The folders of the checkout that this Python imports from, as paths from its top.
    fn imported_by(&self, prefix: &Path) -> Vec<PathBuf> {
        let roots_in = |file: PathBuf| {
            let is_small = file.metadata().is_ok_and(|file| file.is_file() && file.len() <= LINK_BYTES);
            let text = if is_small { fs::read_to_string(&file).unwrap_or_default() } else { String::new() };
            // A list of paths names the folders that hold packages, and a program names the packages themselves.
            let depth = usize::from(file.extension().is_some_and(|extension| extension == "py"));
            let paths = text.split(['\'', '"', '\r', '\n']).map(Path::new).filter(|path| path.is_absolute());
            let root_of = |path: &Path| {
                let inner = real_or_given(path).strip_prefix(self.checkout).ok()?.to_owned();
                Some(Path::new(".").join(inner.ancestors().nth(depth).unwrap_or(&inner)))
            };
            paths.filter_map(root_of).collect::<Vec<_>>()
        };
        let is_link = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".pth")
                || name.ends_with(".egg-link")
                || (name.contains("editable") && name.ends_with(".py"))
        };
        let pythons = entries_of(&prefix.join("lib")).filter(|folder| folder.file_name().is_some_and(starts_with_py));
        pythons
            .flat_map(|python| entries_of(&python.join("site-packages")))
            .filter(is_link)
            .flat_map(roots_in)
            .collect()
    }
}

fn starts_with_py(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"py")
}

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_virtual(prefix: &Path) -> bool {
    let is_named_conda_environment = prefix.join("conda-meta").is_dir() && !prefix.join("condabin").exists();
    // Conda installs other programs in the same way.
    prefix.join("pyvenv.cfg").is_file() || (is_named_conda_environment && prefix.join("bin/python").exists())
}

/// The installations whose Python, or whose Python programs, a command might run.
fn python_prefixes(env: &Env) -> Vec<PathBuf> {
    let named = ENVIRONMENT_VARIABLES.iter().filter_map(|name| env.get(name)).map(PathBuf::from);
    let on_path = std::env::split_paths(env.get("PATH").unwrap_or_default())
        .filter_map(|folder| Some(folder.parent()?.to_owned()));
    let of_user = env.get("HOME").map(|home| Path::new(home).join(".local"));
    let direct = named.chain(on_path).chain(of_user).filter(|prefix| prefix.is_absolute());
    // pyenv's programs lead on to one of its versions.
    let all = direct.flat_map(|prefix| entries_of(&prefix.join("versions")).chain([prefix]));
    BTreeSet::from_iter(all.map(|prefix| real_or_given(&prefix))).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_environment_of_conda_counts_only_if_it_has_python() {
        let prefix = tempfile::tempdir().unwrap();
        ["conda-meta", "bin"].iter().for_each(|folder| fs::create_dir(prefix.path().join(folder)).unwrap());
        assert!(!is_virtual(prefix.path()));
        fs::write(prefix.path().join("bin/python"), "").unwrap();
        assert!(is_virtual(prefix.path()));
    }
}
