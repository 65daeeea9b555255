//! The words that ask an agent to state its outcome. Every example in them sits inside a sentence, in quotes or with
//! a placeholder, so that an echo of the footer parses as nothing, wherever a terminal wraps it.

use super::Nonce;

/// Starts every footer.
pub const MARK: &str = "[lanemux]";

pub fn for_task(nonce: Nonce) -> String {
    format!(
        "{MARK} When you finish, state the outcome for turn nonce {nonce} (STATUS is done, review, question or \
         failed). Call the `signal` tool of the lanemux MCP server, or put this on a line of its own, outside any \
         code fence: {{\"mc_signal\":\"STATUS\",\"nonce\":\"{nonce}\",\"summary\":\"one line\"}}. Failing both, \
         start your last line with \"DONE:\", \"REVIEW:\" or \"QUESTION:\". If you are still waiting for other \
         agents, state nothing yet."
    )
}

const ASK_VERDICT: &str = "End with your verdict on a line of its own, outside any code fence: either \
                           \"VERDICT: SHIP\" or \"VERDICT: BLOCK\", without the quotes.";

pub fn for_review(nonce: Nonce) -> String {
    format!(
        "{MARK} This is a review, turn nonce {nonce}. Give your findings first. {ASK_VERDICT} The `signal` tool of \
         the lanemux MCP server also takes the verdict, with status done and that nonce."
    )
}

pub fn reminder(nonce: Option<Nonce>) -> String {
    let turn = nonce.map(|nonce| format!(" (turn nonce {nonce})")).unwrap_or_default();
    format!(
        "{MARK} Your review{turn} has no verdict yet. Decide on what you have read, using no more tools. {ASK_VERDICT}"
    )
}
