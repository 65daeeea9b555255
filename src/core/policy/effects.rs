//! What a denied command would do. An agent that runs some commands unasked may still ask about all that do such a thing.

use crate::api::wire::{Effect, Rule};

const NETWORK: &str = "\
    git push, git pull, git fetch, git clone, git ls-remote, git send-email, gh, glab, tea, curl, wget, ssh, scp, \
    sftp, ftp, nc, telnet, npm publish, npm unpublish, pnpm publish, yarn publish, cargo publish, cargo yank, \
    uv publish, poetry publish, twine, gem push, docker push, docker pull, docker login, kubectl apply, \
    kubectl create, kubectl delete, helm install, helm upgrade, helm uninstall, aws, gcloud, az, flyctl, vercel";

const WRITING: &str = "\
    rm, rmdir, unlink, shred, truncate, mv, cp, ln, mkdir, touch, chmod, chown, sudo, git add, git rm, git mv, \
    git commit, git merge, git rebase, git reset, git restore, git checkout, git switch, git clean, git revert, \
    git cherry-pick, git filter-branch, git stash drop, git stash clear, git branch -d, git branch -D, \
    git update-ref, npm install, pnpm install, yarn add, pip install, uv add, cargo add, cargo install, \
    terraform apply, terraform destroy";

/// What every command that the rule matches needs to do its work. It is `None` if that is not known.
pub fn effect_of(rule: &Rule) -> Option<Effect> {
    let Rule::Command(words) = rule else { return None };
    let is_it = |command: &str| {
        let mut words = words.iter();
        command.split(' ').all(|known| words.next().is_some_and(|word| word == known))
    };
    if NETWORK.split(", ").any(is_it) {
        return Some(Effect::Network);
    }
    WRITING.split(", ").any(is_it).then_some(Effect::Writing)
}
