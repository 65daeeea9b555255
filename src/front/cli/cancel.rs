use super::{Invocation, candidates};
use crate::api::request;
use crate::base::error::Result;

/// End the running turn; what is queued runs next
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux cancel api")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let name = self.name;
        let cancelled = cx.client.ask(request::Cancel { name: name.clone() })?;
        let text =
            if cancelled { format!("cancelled the turn of {name}") } else { format!("{name} has no running turn") };
        cx.show(&serde_json::json!({ "session": name, "cancelled": cancelled }), |_| text)
    }
}
