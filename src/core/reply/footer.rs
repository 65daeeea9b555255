//! The words that ask an agent to state its outcome. Every example in them sits inside a sentence, in quotes or with
//! a placeholder, so that an echo of the footer states nothing, wherever a terminal wraps it.

use super::Nonce;

/// Starts every footer.
pub const MARK: &str = "[lanemux]";

pub fn for_task(nonce: Nonce) -> String {
    format!(
        "{MARK} When you finish, state the outcome for turn nonce {nonce} (STATUS is done, review, question or \
         failed; done means all of it). Call the `signal` tool of the lanemux MCP server, or put this on a line of \
         its own, outside any code fence: {{\"mc_signal\":\"STATUS\",\"nonce\":\"{nonce}\",\"summary\":\"one line\"}}. \
         Failing both, start your last line with \"DONE:\", \"REVIEW:\", \"QUESTION:\" or \"FAILED:\". If you \
         are still waiting for other agents or a background command, state nothing yet."
    )
}

pub fn for_review(nonce: Nonce) -> String {
    format!(
        "{MARK} This is a review, turn nonce {nonce}. If anything must be done before the change merges, or you could \
         not read a part that you needed, you block it. Give your findings first. Then call the `signal` tool of the \
         lanemux MCP server with status done, that nonce, and your verdict. Failing that, end with a line of its own, \
         outside any code fence: either \"VERDICT: SHIP\", or \"VERDICT: BLOCK\", without the quotes."
    )
}

const QUESTION: &str = "Must anything be done before this change merges, or was there a part that you needed and could \
                        not read? If so, answer \"VERDICT: BLOCK\", and give the reason. If not, answer only \
                        \"VERDICT: SHIP\", without the quotes, with no other word and no tool call.";

/// Asks a reviewer to confirm a SHIP that came with other words, or to give the verdict that it left out.
pub fn question() -> String {
    format!("{MARK} One question on your review. {QUESTION}")
}

/// Asks again, after an answer whose SHIP did not count. With the nonce, an agent can answer even if its plain words
/// might be another turn's.
pub fn repeated_question(nonce: Option<Nonce>) -> String {
    let by_sentinel = nonce.map(|nonce| {
        format!(
            "\n\nInstead of either, you may answer with only {{\"mc_signal\":\"STATUS\",\"nonce\":\"{nonce}\",\"verdict\":\
             \"WORD\"}} for turn nonce {nonce}, where STATUS is done and WORD is your verdict."
        )
    });
    format!(
        "{MARK} Your answer is unclear, since it has other words beside its SHIP. If any of them is a yes, a condition or a \
         doubt, you block the change. {QUESTION}{}",
        by_sentinel.unwrap_or_default()
    )
}

pub fn is_question(prompt: &str) -> bool {
    prompt.starts_with(MARK) && prompt.contains(QUESTION)
}
