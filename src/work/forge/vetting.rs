//! Finding out, when a command is given, whether its forge will do what a lane needs.

use http::Method;
use serde_json::json;

use super::client::Client;
use super::http::escaped;
use super::token;
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::text::{clip, near};
use crate::config::{Config, ForgeKind};
use crate::core::forge::answers::Label;
use crate::core::forge::refusals::{has_status, is_final};
use crate::core::forge::{Repository, is_same_label};
use crate::core::job::{ForgeRequest, FoundForge};
use crate::work::git::lane::remote;

/// The repository that a remote is. It asks no forge.
pub fn locate(config: &Config, request: &ForgeRequest) -> Result<Repository> {
    let (remote, addresses) = remote::addresses(&request.source, &request.branch, request.remote.as_deref())?;
    Repository::of_remote(&remote, &addresses, &config.forges())
}

pub fn vet(home: &Home, request: &ForgeRequest) -> Result<FoundForge> {
    let config = Config::load(&home.config)?;
    let repository = locate(&config, request)?;
    let forge = config.forge_at(&repository.forge)?;
    let token = token::find(&repository, &forge)?;
    let mut token_variables = token::variables_with(&token);
    if let Some(name) = request.given.iter().find(|name| token_variables.contains(name)) {
        return Err(Error::usage(format!("--env {name} would give the forge's token to the worker and the check"))
            .hint("give them a token of their own, with fewer rights"));
    }
    token_variables.extend(token::usual_variables().filter(|name| !request.given.contains(name)));

    let weak = |error: Error| explain(&repository, error);
    let mut client = Client::open(&repository, &forge, token).map_err(weak)?;
    client.require_rights(request).map_err(weak)?;
    let label = request.label.as_ref().map(|label| client.label_named(label)).transpose()?;
    let issue = request.issue.map(|number| client.named_issue(number)).transpose()?;
    let doubt = client.dialect.doubt_about_writers(&mut client.http)?;
    let warnings = Vec::from_iter(doubt.map(|doubt| format!("warning: {doubt}")));
    Ok(FoundForge { repository: client.http.repository, login: client.login, token_variables, label, issue, warnings })
}

/// Adds the cure to a refusal.
fn explain(repository: &Repository, error: Error) -> Error {
    let rights = match repository.kind {
        ForgeKind::GitHub => "the scope `repo`, as that of `gh auth login` has",
        ForgeKind::Gitea | ForgeKind::Forgejo => "the scopes write:repository, write:issue and read:user",
    };
    let message = match error.code {
        Code::ForgeNotFound => {
            format!("{} has no repository {} that the token can see", repository.host(), repository.path)
        }
        Code::ForgeRefused => format!("the token is too weak for {}: {}", repository.path, error.message),
        Code::ForgeDenied => error.message,
        _ => return error,
    };
    Error::new(Code::ForgeDenied, message).hint(format!("use the token of a user who may push, with {rights}"))
}

impl Client {
    /// A token's own rights cannot be read. So it tries changes that cannot succeed, and sees how they are refused.
    fn require_rights(&mut self, request: &ForgeRequest) -> Result<()> {
        let refused = |why: String| Err(Error::new(Code::ForgeRefused, why));
        match &self.login {
            _ if self.settings.archived => {
                return Err(Error::usage(format!("{} is archived", self.settings.full_name)));
            }
            Some(login) if !self.settings.permissions.push => return refused(format!("{login} may not push to it")),
            _ => {}
        }
        let branch = &request.branch;
        let mut trials = vec![(Method::PATCH, "issues/comments/0", json!({ "body": "A trial of the token" }))];
        if request.proposes {
            trials.push((
                Method::POST,
                "pulls",
                json!({ "head": branch, "base": branch, "title": "A trial of the token" }),
            ));
        }
        for (method, path, body) in trials {
            match self.http.send(method, path, &body) {
                Err(error) if !is_final(&error) || has_status(&error, 403) => return Err(error),
                _ => {}
            }
        }
        match request.proposes.then(|| self.dialect.runs(&mut self.http, &escaped(branch))) {
            Some(Err(error)) if error.code != Code::ForgeNotFound && !has_status(&error, 422) => Err(error),
            _ => Ok(()),
        }
    }

    /// The label as the forge writes it.
    fn label_named(&mut self, wanted: &str) -> Result<String> {
        if wanted.contains(',') {
            return Err(
                Error::usage("an order has one label, with no comma in it").hint("give one `lane watch` for each")
            );
        }
        let mut labels: Vec<Label> = self.http.list("labels", None)?;
        if self.http.repository.kind != ForgeKind::GitHub {
            // An organisation's labels hold in all of its repositories.
            let of_owner = format!("/orgs/{}/labels", self.http.repository.owner_and_name().0);
            labels.extend(self.http.list(&of_owner, None).unwrap_or_default());
        }
        if let Some(label) = labels.iter().find(|label| is_same_label(&label.name, wanted)) {
            return Ok(label.name.clone());
        }
        let guess = near(wanted, labels.iter().map(|label| &*label.name))
            .first()
            .map(|near| format!("; did you mean `{near}`?"));
        let Repository { forge, path, .. } = &self.http.repository;
        Err(Error::new(
            Code::ForgeNotFound,
            format!("{path} has no label `{}`{}", clip(wanted, 100), guess.unwrap_or_default()),
        )
        .hint(format!("make it at {forge}/{path}/labels")))
    }
}
