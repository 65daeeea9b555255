//! The words that ask an agent to state its outcome. Every example in them sits inside a sentence, in quotes or with
//! a placeholder, so that an echo of the footer states nothing, wherever a terminal wraps it.

use super::Nonce;

/// Starts every footer.
pub const MARK: &str = "[lanemux]";

pub fn for_task(nonce: Nonce) -> String {
    format!(
        "{MARK} When you finish, state the outcome for turn nonce {nonce} (STATUS is done, review, question or \
         failed). Call the `signal` tool of the lanemux MCP server, or put this on a line of its own, outside any \
         code fence: {{\"mc_signal\":\"STATUS\",\"nonce\":\"{nonce}\",\"summary\":\"one line\"}}. Failing both, \
         start your last line with \"DONE:\", \"REVIEW:\", \"QUESTION:\" or \"FAILED:\". If you are still waiting for \
         other agents or a background command, state nothing yet."
    )
}

const CALL_SIGNAL: &str = "the `signal` tool of the lanemux MCP server with status done, that nonce, and your verdict";

const WRITE_VERDICT: &str = "end with a line of its own, outside any code fence: either \"VERDICT: SHIP\", or \
                             \"VERDICT: BLOCK\", without the quotes and with nothing after it.";

pub fn for_review(nonce: Nonce) -> String {
    format!(
        "{MARK} This is a review, turn nonce {nonce}. Give your findings first. Then call {CALL_SIGNAL}. Failing that, \
         {WRITE_VERDICT}"
    )
}

pub fn is_reminder(text: &str) -> bool {
    text.starts_with(MARK) && text.ends_with(WRITE_VERDICT)
}

pub fn reminder(nonce: Option<Nonce>) -> String {
    let decide = "has no verdict yet that is clear and unconditional. Decide on what you have read, and do not repeat \
                  your findings.";
    match nonce {
        Some(nonce) => {
            format!("{MARK} Your review (turn nonce {nonce}) {decide} Call {CALL_SIGNAL}, or {WRITE_VERDICT}")
        }
        None => format!("{MARK} Your review {decide} Then {WRITE_VERDICT}"),
    }
}
