//! Finding the program that a harness runs, or a way to run it through `npx`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Profile;
use crate::api::wire::Env;
use crate::base::error::{Code, Error, Result};
use crate::base::text;

impl Profile {
    /// Puts the home folder in place of a leading `~` in `argv` and `env`, as a shell would. In a variable such as
    /// `PATH`, each of the folders may have one.
    pub fn expand_home(&mut self, env: &Env) {
        let expand = |word: &str| with_home(word, env);
        for argument in &mut self.argv {
            *argument = expand(argument);
        }
        for value in self.env.values_mut() {
            *value = value.split(':').map(expand).collect::<Vec<_>>().join(":");
        }
    }

    /// The command line to run, and a note for the person if that is not the one they would expect.
    /// With `npx_prefix`, `npx` takes that folder for the project, and so runs nothing from `cwd`.
    pub fn command(&self, env: &Env, cwd: &Path, npx_prefix: Option<&Path>) -> Result<(Vec<String>, Option<String>)> {
        let program = self.argv.first().map_or("", String::as_str);
        if locate(program, env, cwd).is_some() {
            return Ok((self.argv.clone(), None));
        }
        if let Some(package) = &self.npx
            && locate("npx", env, cwd).is_some()
        {
            let mut argv = vec!["npx".to_owned(), "--yes".to_owned()];
            if let Some(prefix) = npx_prefix {
                argv.push(format!("--prefix={}", prefix.display()));
            }
            argv.push(package.clone());
            argv.extend_from_slice(&self.argv[1..]);
            let note = format!("{program} is not installed, so it runs through `npx --yes {package}`");
            return Ok((argv, Some(note)));
        }
        let why = if program.contains('/') { "is not an executable file" } else { "was not found on PATH" };
        let message = format!("cannot run `{}`: {program} {why}", text::command_line(&self.argv));
        Err(Error { hint: self.install.clone(), ..Error::new(Code::AgentNotFound, message) })
    }
}

/// Where a program is, for a process with this environment and directory.
pub fn locate(program: &str, env: &Env, cwd: &Path) -> Option<PathBuf> {
    if program.contains('/') {
        let path = cwd.join(with_home(program, env));
        return if is_executable(&path) { Some(path) } else { None };
    }
    let folders = std::env::split_paths(env.get("PATH")?);
    let folders = folders.map(|folder| folder.to_str().map_or(folder.clone(), |text| with_home(text, env).into()));
    folders.map(|folder| cwd.join(folder).join(program)).find(|path| is_executable(path))
}

pub(super) fn with_home(word: &str, env: &Env) -> String {
    match (word.strip_prefix('~'), env.get("HOME").and_then(|home| home.to_str())) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}"),
        _ => word.to_owned(),
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
