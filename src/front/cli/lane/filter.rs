//! Choosing lanes by their tags, their stages and their reasons.

use crate::api::request;
use crate::api::wire::{LaneStage, LaneView, TagFilter};
use crate::base::error::{Code, Result};
use crate::base::text;
use crate::front::cli::Invocation;
use crate::front::cli::arguments::tag_filter;

/// The flags, for an argument that is required unless one of them is given.
pub const FLAGS: [&str; 3] = ["tags", "stages", "reasons"];

#[derive(clap::Args)]
pub struct Filter {
    /// Only lanes with this tag; may be repeated
    #[arg(long = "tag", value_name = "K[=V]", value_parser = tag_filter)]
    tags: Vec<TagFilter>,
    /// Only lanes in one of these stages
    #[arg(long = "stage", value_name = "STAGE[,STAGE]", value_delimiter = ',')]
    stages: Vec<LaneStage>,
    /// Only lanes with one of these reasons, such as env.lost, or worker for all that start so
    #[arg(long = "reason", value_name = "CODE[,CODE]", value_delimiter = ',', value_parser = known_reason)]
    reasons: Vec<String>,
}

fn covers(reason: &str, code: &str) -> bool {
    code.strip_prefix(reason).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A misspelt code would match no lane, which would look like good news.
fn known_reason(typed: &str) -> Result<String, String> {
    let reason = typed.trim().trim_end_matches(['.', '*']);
    if Code::WORDS.iter().any(|code| covers(reason, code)) {
        return Ok(reason.into());
    }
    let near = text::near(reason, Code::WORDS.iter().copied());
    Err(format!(
        "there is no such code{}",
        near.first().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
    ))
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.tags.is_empty() && self.stages.is_empty() && self.reasons.is_empty()
    }

    pub fn names_a_stage(&self) -> bool {
        !self.stages.is_empty()
    }

    pub fn matches(&self, lane: &LaneView) -> bool {
        let has_reason = |reason: &String| lane.reason.as_ref().is_some_and(|own| covers(reason, own.code.word()));
        self.tags.iter().all(|tag| tag.matches(&lane.tags))
            && (self.stages.is_empty() || self.stages.contains(&lane.stage))
            && (self.reasons.is_empty() || self.reasons.iter().any(has_reason))
    }

    /// The names of the lanes that match and that `fits`, among those named, or else among all. With no filter, it is `names`.
    pub fn select(&self, cx: &Invocation, names: Vec<String>, fits: impl Fn(&LaneView) -> bool) -> Result<Vec<String>> {
        if self.is_empty() {
            return Ok(names);
        }
        let named = names.into_iter().map(|name| Ok(cx.client.ask(request::LaneShow { name })?.lane));
        let mut lanes = named.collect::<Result<Vec<_>>>()?;
        if lanes.is_empty() {
            lanes = cx.client.ask(request::LaneList { watch: false })?;
        }
        Ok(lanes.into_iter().filter(|lane| self.matches(lane) && fits(lane)).map(|lane| lane.name).collect())
    }
}

/// For a command whose filter has chosen nothing.
pub fn say_that_none_matches(cx: &Invocation) -> Result<()> {
    cx.show_list::<LaneView>(&[], "No lane matches.", String::new)
}
