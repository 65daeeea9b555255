//! A repository on either forge, and what people do there. `owner`, `mate`, `ci` and lanemux's `bot` may write to it, and
//! `stranger` may not.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::gitea_server::{self, TOKENS};
use crate::stand_in::{StandIn, http};
use crate::support::*;

pub const LABEL: &str = "agent";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Gitea,
    GitHub,
}

pub struct Site {
    pub stand_in: Option<StandIn>,
    pub url: String,
    /// `owner/name`
    pub path: String,
    pub bare: PathBuf,
}

impl Site {
    /// It has [`LABEL`], and no commit.
    pub fn new(kind: Kind, world: &World) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let site = if kind == Kind::GitHub {
            world.sh("git init -qb main --bare ../shop.git");
            let bare = world.path("shop.git");
            let stand_in = StandIn::start(&bare);
            Self { url: stand_in.url.clone(), stand_in: Some(stand_in), path: "owner/shop".into(), bare }
        } else {
            let name = format!("shop{}", COUNT.fetch_add(1, Ordering::Relaxed));
            let bare = format!("{}/data/gitea-repositories/owner/{name}.git", gitea_server::FOLDER).into();
            let site = Self { stand_in: None, url: gitea_server::URL.into(), path: format!("owner/{name}"), bare };
            site.must("owner", "POST", "/user/repos", json!({ "name": name }));
            for user in ["bot", "ci", "mate"] {
                site.must("owner", "PUT", &format!("collaborators/{user}"), json!({ "permission": "write" }));
            }
            site
        };
        site.must("owner", "POST", "labels", json!({ "name": LABEL, "color": "00aabb" }));
        site
    }

    /// The first on Gitea, and the second on GitHub.
    pub fn either<T>(&self, gitea: T, github: T) -> T {
        if self.stand_in.is_none() { gitea } else { github }
    }

    pub fn token_of(&self, user: &str) -> String {
        self.stand_in.as_ref().map_or_else(|| TOKENS[user].clone(), |_| StandIn::token_of(user))
    }

    /// A path is below the repository, unless it starts with a slash.
    pub fn ask(&self, user: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let path = if path.starts_with('/') { path.into() } else { format!("/repos/{}/{path}", self.path) };
        let url = format!("{}/api/{}{}", self.url, self.either("v1", "v3"), path.trim_end_matches('/'));
        http(method, &url, &format!("token {}", self.token_of(user)), &body)
    }

    #[track_caller]
    pub fn must(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.ask(user, method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("owner", "GET", path, Value::Null)
    }

    /// `main` then needs a pass of `test`, and no standing request for changes. A merged branch is deleted.
    pub fn protect(&self) {
        if let Some(stand_in) = &self.stand_in {
            stand_in.control(json!({ "required": ["test"], "deletesBranches": true }));
            return;
        }
        let rule = json!({ "rule_name": "main", "enable_status_check": true, "status_check_contexts": ["test"],
            "block_on_rejected_reviews": true, "enable_push": true, "enable_push_whitelist": true,
            "push_whitelist_usernames": ["mate"] });
        self.must("owner", "POST", "branch_protections", rule);
        self.must("owner", "PATCH", "", json!({ "default_delete_branch_after_merge": true }));
    }

    pub fn open_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        self.must(user, "POST", "issues", json!({ "title": title, "body": body }))["number"].as_u64().unwrap()
    }

    pub fn edit(&self, user: &str, number: u64, change: Value) {
        self.must(user, "PATCH", &format!("issues/{number}"), change);
    }

    pub fn label(&self, number: u64) {
        self.must("mate", "POST", &format!("issues/{number}/labels"), json!({ "labels": [LABEL] }));
    }

    pub fn unlabel(&self, number: u64) {
        let label = self.either(self.get("labels")[0]["id"].to_string(), LABEL.into());
        self.must("mate", "DELETE", &format!("issues/{number}/labels/{label}"), Value::Null);
    }

    pub fn block(&self, number: u64, by: u64) {
        let on_gitea = json!({ "index": by, "owner": "owner", "repo": self.path.split('/').nth(1) });
        let on_github = json!({ "issue_id": self.get(&format!("issues/{by}"))["id"] });
        let (path, body) = self.either(("dependencies", on_gitea), ("dependencies/blocked_by", on_github));
        self.must("mate", "POST", &format!("issues/{number}/{path}"), body);
    }

    pub fn comment(&self, user: &str, number: u64, body: &str) {
        self.must(user, "POST", &format!("issues/{number}/comments"), json!({ "body": body }));
    }

    /// The comments that lanemux has written there.
    pub fn posts(&self, number: u64) -> Vec<String> {
        let all = self.get(&format!("issues/{number}/comments"));
        let own = all.as_array().unwrap().iter().filter(|comment| comment["user"]["login"] == "bot");
        own.map(|comment| text(&comment["body"]).into()).collect()
    }

    #[track_caller]
    pub fn await_post(&self, number: u64, part: &str) -> String {
        eventually(&format!("#{number} has {part:?}"), || {
            self.posts(number).into_iter().find(|post| post.contains(part))
        })
    }

    /// The second text is said of the first line of `file`.
    pub fn request_changes(&self, user: &str, number: u64, body: &str, (file, remark): (&str, &str)) {
        let on_line = json!({ "path": file, "body": remark, self.either("new_position", "line"): 1 });
        let review = json!({ "event": "REQUEST_CHANGES", "body": body, "comments": [on_line] });
        self.must(user, "POST", &format!("pulls/{number}/reviews"), review);
    }

    pub fn approve(&self, user: &str, number: u64) {
        let review = json!({ "event": self.either("APPROVED", "APPROVE"), "body": "Good" });
        self.must(user, "POST", &format!("pulls/{number}/reviews"), review);
    }

    pub fn pulls(&self) -> Vec<Value> {
        serde_json::from_value(self.get("pulls?state=all")).unwrap()
    }

    pub fn pull(&self, number: u64) -> Value {
        self.get(&format!("pulls/{number}"))
    }

    pub fn post_status(&self, commit: &str, name: &str, state: &str) {
        let status = json!({ "context": name, "state": state, "description": format!("{name} says {state}") });
        self.must("ci", "POST", &format!("statuses/{commit}"), status);
    }

    /// A teammate presses the button. Gitea refuses that for a moment after each push.
    pub fn squash(&self, number: u64) {
        let (method, body) =
            self.either(("POST", json!({ "Do": "squash" })), ("PUT", json!({ "merge_method": "squash" })));
        let merge = || self.ask("mate", method, &format!("pulls/{number}/merge"), body.clone());
        eventually("it is merged", || (merge().0 == 200).then_some(()));
    }
}
