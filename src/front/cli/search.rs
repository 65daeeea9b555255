use super::{Invocation, candidates};
use crate::api::display;
use crate::api::wire::{Hit, Search};
use crate::base::error::Result;
use crate::base::time::{Time, brief};

/// Find words in the transcripts, the newest first
///
/// A record is found if it has all of the words, whole, in any order and any case. No character has a special meaning.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux search connection refused
  lanemux search src/orders.rs --session api --json")]
pub struct Args {
    /// The words
    #[arg(value_name = "TEXT", required = true)]
    words: Vec<String>,
    /// Only in this session
    #[arg(long = "session", value_name = "NAME", add = candidates::sessions())]
    name: Option<String>,
    /// The most records to print, up to 1000
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let search = Search { text: self.words.join(" "), session: self.name, limit: self.limit };
        let hits = cx.client.ask(search)?;
        cx.show_list(&hits, "No record has all of those words.", || {
            display::table(&Vec::from_iter(hits.iter().map(row)))
        })
    }
}

fn row(hit: &Hit) -> [String; 5] {
    let turn = hit.turn.map(|turn| format!("turn {turn}")).unwrap_or_default();
    let age = format!("{} ago", brief(Time::now().since(hit.at)));
    [hit.session.clone(), turn, age, hit.kind.clone(), hit.excerpt.clone()]
}
