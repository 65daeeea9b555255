use serde_json::json;

use super::{Invocation, candidates};
use crate::api::request;
use crate::api::wire::{MessageId, MessageView};
use crate::base::error::Result;
use crate::base::text::{clip, one_line};

/// List a session's waiting messages, send one now, or withdraw one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux queue api
  lanemux queue api now m12
  lanemux queue api rm m12")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// `now` puts a message into the running turn, or first in line; `rm` withdraws it
    #[arg(value_parser = ["now", "rm"], requires = "id")]
    action: Option<String>,
    /// The message
    id: Option<MessageId>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let name = self.name;
        match (self.action.as_deref(), self.id) {
            (Some("now"), Some(message)) => {
                let delivery = cx.client.ask(request::SendNow { name, message })?;
                let data = json!({ "message": message, "delivery": delivery, "result": null });
                cx.show(&data, |_| format!("{message} {delivery}"))
            }
            (Some(_), Some(message)) => {
                cx.client.ask(request::Withdraw { name, message })?;
                cx.show(&json!({ "message": message, "status": "cancelled" }), |_| format!("{message} withdrawn"))
            }
            _ => list(cx, name),
        }
    }
}

fn list(cx: &Invocation, name: String) -> Result<()> {
    let mut call = cx.client.open(request::Queue { name })?;
    let mut queue: Vec<MessageView> = Vec::new();
    loop {
        match call.next_unless_lost()? {
            Some(page) if page.is_empty() => break,
            Some(page) => queue.extend(page),
            // The hub was lost, and the next one sends the queue from its start.
            None => queue.clear(),
        }
    }
    let line = |message: &MessageView| {
        let from = message.from.as_deref().unwrap_or("person");
        let place = if message.held { "held" } else { "queued" };
        format!("{}\t{place}\t{from}\t{}\n", message.id, one_line(&clip(&message.text, 200)))
    };
    cx.show_list(&queue, "Nothing is waiting.", || queue.iter().map(line).collect())
}
