//! The contract of `Ledger`. The simulation tests the core against a ledger in memory, which proves something only if
//! that ledger answers as the store does.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Store;
use crate::api::wire::{Entry, Event, EventKind, MessageId, RunId, SessionId, State, Status, TurnResult, Verdict};
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::reply::{Nonce, Stated};
use crate::core::session::protocol::Piece;
use crate::core::session::simulation::ledger::Memory;
use crate::core::session::simulation::world::World;
use crate::core::session::{About, Counter, Ledger, Message, Place, Priority, Sender, Session};
use crate::work::signals::Signals;

const NAME: &str = "api";
const SESSIONS: [SessionId; 2] = [SessionId(1), SessionId(2)];
const KEYS: [&str; 2] = ["first", "second"];
const TURNS: [Option<u64>; 3] = [None, Some(1), Some(2)];
const PLACES: [Place; 5] = [Place::Queued, Place::Held, Place::Fresh, Place::Withheld, Place::Ended];
const PRIORITIES: [Priority; 4] = [Priority::Interrupt, Priority::Person, Priority::Digest, Priority::Agents];

/// The last one is never opened.
const NONCES: [Nonce; 3] = [Nonce(1), Nonce(2), Nonce(3)];

/// No history has more calls than this, so no id or position is greater.
const MAX_CALLS: u64 = 60;

/// One write, made the way the core makes it.
#[derive(Clone, Debug)]
enum Call {
    NextId(Counter),
    SaveSession {
        id: SessionId,
        turns: u64,
    },
    RemoveSession(SessionId),
    AddMessage {
        session: SessionId,
        place: Place,
        priority: Priority,
        ancestor: Option<bool>,
        about: Option<MessageId>,
        key: Option<&'static str>,
    },
    MoveMessage {
        id: MessageId,
        place: Place,
        priority: Priority,
        carrier: Option<MessageId>,
    },
    AddEvent {
        session: SessionId,
        has_result: bool,
    },
    AddRecord(SessionId, Box<Piece>),
    /// The agent signals. This and `DiscardSignal` are not calls of the trait, but they decide what its calls answer.
    Signal(Nonce, Option<Verdict>),
    ClaimSignal(Nonce),
    DiscardSignal {
        nonce: Nonce,
        reopen: bool,
    },
}

fn piece() -> impl Strategy<Value = Piece> {
    let texts = select(&["", "word", "line\n", "two\nlines"][..]);
    (0..5, select(&TURNS[..]), any::<bool>(), texts).prop_map(|(kind, turn, continues, text)| match kind {
        0 => Piece::whole(turn, Entry::Note { text: text.into() }),
        1 => Piece { turn, strand: Some(1), continues, entry: Entry::Thought { text: text.into() } },
        _ => Piece { turn, strand: Some(2), continues, entry: Entry::Reply { text: text.into() } },
    })
}

fn call() -> impl Strategy<Value = Call> {
    use prop::option::of;
    let session = || select(&SESSIONS[..]);
    let message = || (1..6u64).prop_map(MessageId);
    let place = || select(&PLACES[..]);
    let priority = || select(&PRIORITIES[..]);
    let nonce = || select(&NONCES[..]);
    prop_oneof![
        1 => select(&[Counter::Session, Counter::Permission, Counter::Run][..]).prop_map(Call::NextId),
        1 => (session(), 0..9u64).prop_map(|(id, turns)| Call::SaveSession { id, turns }),
        1 => session().prop_map(Call::RemoveSession),
        6 => (session(), place(), priority(), of(any::<bool>()), of(message()), of(select(&KEYS[..]))).prop_map(
            |(session, place, priority, ancestor, about, key)| {
                Call::AddMessage { session, place, priority, ancestor, about, key }
            }
        ),
        4 => (message(), place(), priority(), of(message()))
            .prop_map(|(id, place, priority, carrier)| Call::MoveMessage { id, place, priority, carrier }),
        2 => (session(), any::<bool>()).prop_map(|(session, has_result)| Call::AddEvent { session, has_result }),
        8 => (session(), piece()).prop_map(|(session, piece)| Call::AddRecord(session, Box::new(piece))),
        3 => (nonce(), of(select(&[Verdict::Ship, Verdict::Block][..])))
            .prop_map(|(nonce, verdict)| Call::Signal(nonce, verdict)),
        1 => nonce().prop_map(Call::ClaimSignal),
        1 => (nonce(), any::<bool>()).prop_map(|(nonce, reopen)| Call::DiscardSignal { nonce, reopen }),
    ]
}

/// A ledger, with what the agent and the hub do to it outside the trait.
trait Subject: Ledger {
    fn write_signal(&self, nonce: Nonce, stated: Stated) -> bool;
    fn discard(&self, nonce: Nonce, reopen: bool);
    fn stored_sessions(&self) -> Value;
}

impl Subject for Memory {
    fn write_signal(&self, nonce: Nonce, stated: Stated) -> bool {
        self.signal(nonce, stated)
    }

    fn discard(&self, nonce: Nonce, reopen: bool) {
        self.discard_signal(nonce, reopen);
    }

    fn stored_sessions(&self) -> Value {
        self.tables.borrow().sessions.values().map(|session| json!(**session)).collect()
    }
}

impl Subject for Store {
    fn write_signal(&self, nonce: Nonce, stated: Stated) -> bool {
        self.signals.write(NAME, nonce, &stated).is_ok()
    }

    fn discard(&self, nonce: Nonce, reopen: bool) {
        self.signals.discard(NAME, nonce);
        if reopen {
            self.signals.open(NAME, nonce).unwrap();
        }
    }

    fn stored_sessions(&self) -> Value {
        self.sessions().unwrap().iter().map(|session| json!(**session)).collect()
    }
}

fn blank_message(id: MessageId, session: SessionId) -> Message {
    Message { id, session, thread: "person".into(), at: Time(1), fingerprint: u64::MAX, ..Message::default() }
}

/// Makes the call, and gives the ledger's answer.
fn perform(ledger: &impl Subject, call: Call, template: &Session) -> Result<Value> {
    Ok(match call {
        Call::NextId(counter) => json!(ledger.next_id(counter)?),
        Call::SaveSession { id, turns } => {
            let mut session = Session { id, ..template.clone() };
            session.turns.count = turns;
            json!(ledger.save_session(&session)?)
        }
        Call::RemoveSession(id) => json!(ledger.remove_session(id)?),
        Call::AddMessage { session, place, priority, ancestor, about, key } => {
            if let Some(key) = key
                && let Some(first) = ledger.message_with_key(session, key)?
            {
                return Ok(json!(first));
            }
            let id = MessageId(ledger.next_id(Counter::Message)?);
            let from = ancestor.map(|ancestor| Sender { id: SessionId(3), name: "lead".into(), ancestor });
            let about = about.map(|message| About { message, result: 1, ended: true });
            let message = Message { place, priority, from, about, ..blank_message(id, session) };
            ledger.add_message(&message, &format!("the text of {id}"), key)?;
            json!(id)
        }
        Call::MoveMessage { id, place, priority, carrier } => {
            json!(ledger.save_message(&Message { place, priority, carrier, ..ledger.message(id)? })?)
        }
        Call::AddEvent { session, has_result } => {
            let event = Event {
                seq: 0,
                at: Time(1),
                session: NAME.into(),
                event: EventKind::Result,
                state: State::Idle,
                message: None,
                result: has_result.then(|| TurnResult::new(NAME, None, Status::Done)),
                limited_until: None,
                lane: None,
            };
            json!(ledger.add_event(session, event)?)
        }
        Call::AddRecord(session, piece) => {
            json!(ledger.add_record(session, Some(RunId(session.0)), Time(1), &piece)?)
        }
        Call::Signal(nonce, verdict) => {
            json!(ledger.write_signal(nonce, Stated { status: Status::Done, summary: None, verdict }))
        }
        Call::ClaimSignal(nonce) => json!([ledger.has_signal(NAME, nonce), ledger.claim_signal(NAME, nonce)]),
        Call::DiscardSignal { nonce, reopen } => {
            let claimed = ledger.claim_signal(NAME, nonce);
            ledger.discard(nonce, reopen);
            json!(claimed)
        }
    })
}

/// Two errors count as the same answer if they have the same code.
fn answer(result: Result<impl serde::Serialize>) -> Value {
    match result {
        Ok(value) => json!(value),
        Err(error) => json!({ "error": error.code }),
    }
}

/// Every question that can be put to a ledger, also about what it does not hold, each with its answer.
fn read_all(ledger: &impl Subject) -> Vec<(String, Value)> {
    let mut answers = vec![("sessions".to_owned(), ledger.stored_sessions())];
    for number in 0..=MAX_CALLS {
        let id = MessageId(number);
        answers.push((format!("find_message({id})"), answer(ledger.find_message(id))));
        answers.push((format!("text({id})"), answer(ledger.text(id))));
        answers.push((format!("reports_about({id})"), answer(ledger.reports_about(id))));
        answers.push((format!("carried_by({id})"), answer(ledger.carried_by(id))));
        answers.push((format!("result({number})"), answer(ledger.result(number))));
    }
    for session in SESSIONS {
        for key in KEYS {
            answers
                .push((format!("message_with_key({session}, {key})"), answer(ledger.message_with_key(session, key))));
        }
        for place in PLACES {
            answers.push((format!("messages_in({session}, {place})"), answer(ledger.messages_in(session, place))));
        }
        for skip_peers in [false, true] {
            let first = ledger.first_queued(session, skip_peers);
            answers.push((format!("first_queued({session}, {skip_peers})"), answer(first)));
        }
        answers.push((format!("last_ended_task({session})"), answer(ledger.last_ended_task(session))));
        for number in [0, 1, 5, MAX_CALLS] {
            answers.push((format!("next_record({session}, {number})"), answer(ledger.next_record(session, number))));
            let before = ledger.before_last_records(session, number as usize);
            answers.push((format!("before_last_records({session}, {number})"), answer(before)));
        }
        for turn in TURNS {
            for after in [0, 1, 5, MAX_CALLS] {
                let reply = ledger.reply(session, turn, after);
                answers.push((format!("reply({session}, {turn:?}, {after})"), answer(reply)));
            }
        }
    }
    for nonce in NONCES {
        answers.push((format!("has_signal({nonce})"), json!(ledger.has_signal(NAME, nonce))));
        answers.push((format!("claim_signal({nonce})"), json!(ledger.claim_signal(NAME, nonce))));
    }
    answers
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_ledger_in_memory_answers_as_the_store_does(calls in prop::collection::vec(call(), 0..MAX_CALLS as usize)) {
        let signals = tempfile::tempdir().unwrap();
        let store = Store::open(Path::new(":memory:"), Signals(signals.path().into())).unwrap();
        let memory = Memory::default();
        let template = World::populated().session(SESSIONS[0]).clone();
        for nonce in &NONCES[..2] {
            store.open_signal(NAME, *nonce).unwrap();
            memory.open_signal(NAME, *nonce).unwrap();
        }

        for call in calls {
            store.begin().unwrap();
            let from_store = answer(perform(&store, call.clone(), &template));
            store.commit().unwrap();
            let from_memory = answer(perform(&memory, call.clone(), &template));
            prop_assert_eq!(from_memory, from_store, "{:?}", call);
        }
        for (from_memory, from_store) in read_all(&memory).into_iter().zip(read_all(&store)) {
            prop_assert_eq!(from_memory, from_store);
        }
    }
}
