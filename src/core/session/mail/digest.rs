//! A digest: all unread mail as one text of bounded size.

use std::collections::BTreeMap;

use super::wording::{self, WHOSE_WORDS};
use super::{Kind, Message, Place, queue};
use crate::api::wire::{Class, Delivery, Digest, MessageId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{self, count};
use crate::core::session::access::Standing;
use crate::core::session::process::Agent;
use crate::core::session::turns::steering;
use crate::core::session::{Caller, Ledger, Step};

const DIGEST_BYTES: usize = 64 << 10;

/// Kept free for the opening and closing lines.
const FRAME_BYTES: usize = 768;

/// No part is cut shorter than this. Parts that then find no room stay unread, for the next digest.
const LEAST_BYTES: usize = 48;

const FYI_BYTES: usize = 200;

/// A block or a question gets this many times the room of a result.
const URGENT_SHARE: usize = 4;

/// One text from one sender, however often it was sent.
struct Part {
    messages: Vec<Message>,
    heading: String,
    body: String,
    /// `body` is already less than the whole text.
    cut: bool,
}

impl Part {
    fn load(ledger: &dyn Ledger, messages: Vec<Message>, bytes: usize) -> Result<Self> {
        let first = &messages[0];
        let times = if messages.len() > 1 { format!(" ×{}", messages.len()) } else { String::new() };
        let bytes = if first.class == Class::Fyi { FYI_BYTES } else { bytes };
        let whole = ledger.text(first.id)?;
        let start = text::head(&whole, bytes);
        let body = match first.class {
            Class::Fyi => format!(" > {}", text::one_line(start)),
            _ => format!("\n{}", wording::quote(start)),
        };
        Ok(Self {
            heading: format!("{}{times}:", wording::heading(first)),
            body,
            cut: first.bytes > start.len(),
            messages,
        })
    }

    fn render(&self, share: usize) -> String {
        let first = &self.messages[0];
        let body = text::head(&self.body, if first.class < Class::Result { share * URGENT_SHARE } else { share });
        let cut = self.cut || body.len() < self.body.len();
        let rest = if cut { format!("… [cut: --message {}]", first.id) } else { String::new() };
        format!("{}{body}{rest}\n", self.heading)
    }
}

/// The text, and the messages that it covers.
fn write(ledger: &dyn Ledger, name: &str, unread: Vec<Message>) -> Result<(String, Vec<Message>)> {
    let total = unread.len();
    let mut folded: BTreeMap<_, Vec<Message>> = BTreeMap::new();
    for message in unread {
        let sender = message.sender_name().map(String::from);
        folded.entry((message.class, sender, message.fingerprint)).or_default().push(message);
    }
    let mut groups: Vec<_> = folded.into_values().collect();
    groups.sort_by_cached_key(|group| {
        let first = &group[0];
        let by_sender = if first.class == Class::Result { first.sender_name().map(String::from) } else { None };
        (first.class, by_sender, first.id)
    });

    let room = DIGEST_BYTES - FRAME_BYTES;
    let all_fit = groups.iter().map(|group| group[0].bytes).sum::<usize>() <= room;
    let max_part_bytes = if all_fit { room } else { (URGENT_SHARE * room / groups.len()).clamp(1024, room) };
    let mut parts = Vec::new();
    let mut least_size = 0;
    for group in groups {
        let part = Part::load(ledger, group, max_part_bytes)?;
        least_size += part.render(LEAST_BYTES).len();
        if least_size > room {
            break;
        }
        parts.push(part);
    }
    // Find the largest equal share with which everything fits.
    let render = |share| parts.iter().map(|part| part.render(share)).collect::<String>();
    let shares: Vec<_> = (LEAST_BYTES..=room).step_by(8).collect();
    let fitting_shares = shares.partition_point(|share| render(*share).len() <= room);
    let body = render(shares[fitting_shares.saturating_sub(1)]);

    let covered: Vec<_> = parts.into_iter().flat_map(|part| part.messages).collect();
    let mut text = format!("[inbox] A digest of {}. {WHOSE_WORDS}\n\n{body}", count(covered.len(), "message"));
    if body.contains("… [cut: ") {
        text +=
            &format!("\nRead a message that was cut with `lanemux inbox {name} --message ID`, or the `inbox` tool.\n");
    }
    if covered.len() < total {
        text += &format!("\n{} more did not fit and are still unread.\n", total - covered.len());
    }
    Ok((text, covered))
}

/// Gives the digest, and the message that carries it to the agent unless it is only to be printed.
pub fn digest(
    step: &mut Step,
    caller: Caller,
    id: SessionId,
    thread: Option<&str>,
    dry_run: bool,
) -> Result<(Digest, Option<MessageId>)> {
    let session = step.core.session(id)?;
    let name = session.name();
    if step.is_review_box(id) {
        return Err(Error::new(Code::InboxDigestReviewBox, format!("`{name}` is a review box, which takes no digest"))
            .hint(format!("lanemux inbox {name} --peek"))
            .for_review_box());
    }
    let mut unread = step.ledger.messages_in(id, Place::Fresh)?;
    unread.extend(step.ledger.messages_in(id, Place::Announced)?);
    unread.retain(|message| thread.is_none_or(|thread| message.thread == thread));
    unread.sort_by_key(|message| message.id);
    let (text, mut covered) = if unread.is_empty() { Default::default() } else { write(step.ledger, name, unread)? };
    let mut messages: Vec<_> = covered.iter().map(|message| message.id).collect();
    messages.sort();
    let digest = Digest { text, messages, delivery: Delivery::Printed };

    let delivers = step.core.standing(caller, id) != Standing::Peer && session.process.agent != Agent::External;
    if dry_run || !delivers || covered.is_empty() {
        return Ok((digest, None));
    }
    let steers = steering::can_steer_notice(step, id);
    let mut carrier =
        queue::accept(step, queue::compose(step, id, Kind::Digest, None, &digest.text)?, &digest.text, None)?;
    for message in &mut covered {
        message.carrier = Some(carrier.id);
        queue::place(step, message, Place::Read)?;
    }
    if steers {
        queue::place(step, &mut carrier, Place::Steering)?;
        steering::steer(step, &carrier, Place::Queued)?;
    }
    Ok((digest, Some(carrier.id)))
}
