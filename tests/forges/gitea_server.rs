//! One Gitea for all tests. It ends with their PID namespace.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::Command;
use std::sync::LazyLock;

use crate::stand_in::{http, installed};
use crate::support::{eventually, json, text};

pub const URL: &str = "http://127.0.0.1:3000";

/// The run script has given the tests a `/tmp` of their own.
pub const FOLDER: &str = "/tmp/gitea";

const SETTINGS: &str = "RUN_USER = user
[server]
HTTP_ADDR = 127.0.0.1
ROOT_URL = http://127.0.0.1:3000/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
; Under load, a queue of that type can lose a request for good, which then is never mergeable again. This one is the default.
[queue.pr_patch_checker]
TYPE = level
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
";

fn gitea(line: &str) -> Command {
    let log = || File::options().create(true).append(true).open(format!("{FOLDER}/log")).unwrap();
    let mut command = Command::new(installed("gitea/bin/gitea"));
    command.args(line.split(' ')).envs([("HOME", FOLDER), ("GITEA_WORK_DIR", FOLDER), ("USER", "user")]);
    command.stdout(log()).stderr(log());
    command
}

/// The token of each user. `bot` has just the scopes that the manual names, and `bot-git` is what its git pushes with.
pub static TOKENS: LazyLock<BTreeMap<&str, String>> = LazyLock::new(|| {
    fs::create_dir_all(format!("{FOLDER}/custom/conf")).unwrap();
    fs::write(format!("{FOLDER}/custom/conf/app.ini"), SETTINGS).unwrap();
    let admin = "admin user create --admin --username owner --password password123 --email owner@example.com";
    for line in ["migrate", &format!("{admin} --must-change-password=false")] {
        assert!(gitea(line).status().unwrap().success(), "{}", fs::read_to_string(format!("{FOLDER}/log")).unwrap());
    }
    let mut server = gitea("web").spawn().unwrap();
    std::thread::spawn(move || server.wait());
    let post = |user: &str, path: &str, body| {
        let login = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("{user}:password123"));
        http("POST", &format!("{URL}/api/v1/{path}"), &format!("Basic {login}"), &body)
    };
    for user in ["bot", "ci", "mate", "stranger"] {
        let email = format!("{user}@example.com");
        let new = json!({ "username": user, "email": email, "password": "password123", "must_change_password": false });
        eventually("Gitea has started", || (post("owner", "admin/users", new.clone()).0 == 201).then_some(()));
    }
    let token = |name: &'static str| {
        let scopes = match name {
            "bot" => vec!["write:repository", "write:issue", "read:user"],
            "bot-weak" => vec!["read:repository", "read:issue", "read:user"],
            _ => vec!["all"],
        };
        let user = name.split('-').next().unwrap();
        let (_, made) = post(user, &format!("users/{user}/tokens"), json!({ "name": name, "scopes": scopes }));
        (name, text(&made["sha1"]).to_owned())
    };
    ["owner", "bot", "bot-git", "bot-weak", "ci", "mate", "stranger"].map(token).into()
});
