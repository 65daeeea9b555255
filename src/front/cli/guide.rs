use super::Invocation;
use crate::base::error::Result;

/// Print instructions for a coordinator agent, usable as a skill file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mkdir -p .claude/skills/lanemux && lanemux guide > .claude/skills/lanemux/SKILL.md")]
pub struct Args {}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let text = include_str!("guide.md");
        cx.show(&serde_json::json!({ "text": text }), |_| text.into())
    }
}
