//! Another world as a host, with a shell script for a transport.

use std::fs;

use super::{Exit, LANEMUX, World};

/// It runs its arguments in the other world, unless the file `down` is there. Each link that it carries is noted, and can
/// be cut as a whole, since lanemux gives a transport a process group of its own.
///
/// If `CUT` names a folder that it can make, it cuts the link after `CUT_IN` bytes to the host or `CUT_OUT` from there.
const TRANSPORT: &str = r#"
here=$(dirname "$0")
test -e "$here/down" && { echo "connect to host: Connection refused" >&2; exit 255; }
echo $$ >>"$here/links"
printf 'Welcome!\nlast login: yesterday'
there() { env -i PATH="$PATH" HOME="$here/user" LANEMUX_HOME="$here/home" TEST_AGENT_DIR="$here/agent" WHERE=there "$@"; }
cut() { dd bs=1 count="$1" 2>/dev/null; kill -KILL -$$; }
if test -z "$CUT" || ! mkdir "$CUT" 2>/dev/null; then
    there "$@"
elif test -n "$CUT_IN"; then
    cut "$CUT_IN" | there "$@"
else
    there "$@" | cut "$CUT_OUT"
fi
"#;

impl World {
    /// Makes `other` a host of this world. Commands there work in its project.
    #[track_caller]
    pub fn add_host(&self, name: &str, other: &Self) {
        let (transport, project) = (other.path("transport"), other.project());
        fs::write(&transport, TRANSPORT).unwrap();
        let flags = ["--binary", LANEMUX, "--cwd", project.to_str().unwrap(), "--", "sh", transport.to_str().unwrap()];
        self.run(&[&["host", "add", name], &flags[..]].concat()).exits(Exit::Success);
    }

    /// Adds a host whose command is this script, without trying it.
    #[track_caller]
    pub fn add_scripted_host(&self, name: &str, script: &str) {
        self.run(&["host", "add", name, "--no-check", "--", "sh", "-c", script, "sh"]).exits(Exit::Success);
    }

    /// How many links have been opened to this world.
    pub fn link_count(&self) -> usize {
        fs::read_to_string(self.path("links")).unwrap_or_default().lines().count()
    }

    /// Cuts every link to this world, and refuses new ones.
    pub fn go_down(&self) {
        fs::write(self.path("down"), "").unwrap();
        for relay in self.processes_named("lanemux") {
            let group = nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(relay as i32)));
            let links = fs::read_to_string(self.path("links")).unwrap_or_default();
            if let Ok(group) = group
                && links.lines().any(|link| link == group.to_string())
            {
                super::kill(-i64::from(group.as_raw()), "KILL");
            }
        }
    }

    pub fn come_up(&self) {
        fs::remove_file(self.path("down")).unwrap();
    }
}
