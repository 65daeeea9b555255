use std::time::Duration;

use super::arguments::key_value;
use super::{Invocation, candidates};
use crate::api::request;
use crate::api::wire::SessionView;
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::base::time::parse_duration;

/// Set, remove or show a session's tags
///
/// A tag that starts with `review.` makes the session a review box for as long as it lasts.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux tag api ticket=4711
  lanemux tag api review.pr=88 --ttl 30m
  lanemux tag api --rm ticket")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// The tags to set
    #[arg(value_name = "K=V", value_parser = key_value)]
    tags: Vec<(String, String)>,
    /// Have them expire after this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "tags")]
    ttl: Option<Duration>,
    /// Remove this tag; may be repeated
    #[arg(long = "rm", value_name = "K")]
    remove: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let Self { name, tags, ttl, remove } = self;
        let session: SessionView = if tags.is_empty() && remove.is_empty() {
            cx.client.ask(request::Show { name })?.session
        } else {
            cx.client.ask(request::Tag { name, set: tags.into_iter().collect(), remove, ttl })?
        };
        let line = |(key, value): (&String, &String)| one_line(&format!("{key}={value}")) + "\n";
        cx.show(&session, |session| session.tags.iter().map(line).collect())
    }
}
