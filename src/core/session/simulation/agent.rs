//! A model of one agent process and its driver. It takes orders at once, but acts only when it is told to make a
//! [`Move`], and what it reports lies in its spool until the hub reads that. So any answer can be late, or never come.

use std::collections::VecDeque;

use crate::api::wire::{Action, Entry, MessageId, Question, SessionId, ToolKind};
use crate::base::error::{Code, Error};
use crate::core::reply::Nonce;
use crate::core::session::protocol::{Ask, Ending, Order, Piece, Report, Resets, SteerOutcome, Used};

/// The command that the simulation's deny rule is for.
pub const PUSH: &str = "git push";

/// How every agent of a session behaves when it is left to [`Move::Proceed`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Temper {
    #[default]
    Sound,
    /// Can be neither steered nor resumed.
    Basic,
    /// Exits before it is ready.
    Broken,
    /// Exits as soon as it is ready.
    Fleeting,
    /// Ends every turn without a word.
    Mute,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Words {
    Chat,
    Done,
    Review,
    Question,
    Ship,
    Block,
}

impl Words {
    pub fn text(self) -> &'static str {
        match self {
            Self::Chat => "looking",
            Self::Done => "DONE: all of it",
            Self::Review => "REVIEW: all of it",
            Self::Question => "QUESTION: which one?",
            Self::Ship => "VERDICT: SHIP",
            Self::Block => "VERDICT: BLOCK",
        }
    }
}

/// A move that makes no sense in the agent's state does nothing.
#[derive(Clone, Debug)]
pub enum Move {
    /// Does the next thing that it owes.
    Proceed,
    Say(Words),
    End(Ending),
    /// Says SHIP for the turn before this one, and ends that again.
    Echo,
    Replay,
    Doubt,
    /// Begins work with no prompt, and says whether it will tell when that ends.
    Wake(bool),
    EndWake,
    /// Writes a sentinel with the nonce of its last turn that had one and is over.
    SettleEarlier,
    FailToResume,
    /// Asks for an action of this kind, or to run [`PUSH`].
    Ask(&'static str),
    /// Changes its mode by itself.
    Drift,
    Dialog,
    Withdraw,
    AnswerSteer(SteerOutcome),
    /// Rejects the start, reset or settings that it owes an answer to.
    Refuse,
    /// Asks to be replaced, where it owes a start or a reset.
    Restart,
    /// Uses so many tokens.
    Spend(u64),
    /// Says that little of the plan's window is left.
    RunLow,
    StartBackgroundProcess,
    Type,
    Die,
}

#[derive(Clone)]
pub struct Agent {
    pub session: SessionId,
    pub spool: Vec<Report>,
    pub turn: Option<(u64, Option<Nonce>)>,
    pub is_dead: bool,
    pub can_resume: bool,
    pub has_background_process: bool,
    /// Its last turn that had a nonce and is over.
    pub earlier: Option<(u64, Nonce)>,
    is_awake: bool,
    latest_turn: u64,
    /// It owes a `Ready`, which says whether it resumed.
    opening: Option<bool>,
    configuring: bool,
    cancelled: bool,
    killed: bool,
    steers: VecDeque<MessageId>,
    requests: Vec<String>,
    asked: u32,
}

pub fn failure() -> Error {
    Error::new(Code::AgentExited, "it broke")
}

impl Agent {
    pub fn start(session: SessionId) -> Self {
        Self {
            session,
            spool: vec![Report::Spawned { pid: 1 }],
            turn: None,
            is_dead: false,
            can_resume: false,
            has_background_process: false,
            earlier: None,
            is_awake: false,
            latest_turn: 0,
            opening: Some(true),
            configuring: false,
            cancelled: false,
            killed: false,
            steers: VecDeque::new(),
            requests: Vec::new(),
            asked: 0,
        }
    }

    pub fn take(&mut self, order: Order) {
        match order {
            Order::Prompt { turn, nonce, .. } => {
                (self.turn, self.latest_turn, self.cancelled) = (Some((turn, nonce)), turn, false)
            }
            Order::Steer { message, .. } => self.steers.push_back(message),
            Order::Cancel => self.cancelled = true,
            Order::Answer { request, .. } | Order::Reply { request, .. } => {
                self.requests.retain(|open| *open != request)
            }
            Order::ResumeAgain => self.opening = Some(true),
            Order::Reset(_) => self.opening = Some(false),
            Order::Configure(_) => self.configuring = true,
            Order::Kill => self.killed = true,
        }
    }

    /// `waits` says that it is inside a command that waits, and so cannot end its turn by itself.
    pub fn play(&mut self, step: Move, temper: Temper, waits: bool) {
        let turn = self.turn.map(|(number, _)| number);
        match step {
            _ if self.is_dead => {}
            Move::Proceed => self.proceed(temper, waits),
            Move::Say(words) => self.say(turn, words),
            Move::End(ending) => {
                if let Some((number, Some(nonce))) = self.turn.take() {
                    self.earlier = Some((number, nonce));
                }
                self.spool.extend(turn.map(|turn| Report::Ended { turn, ending }));
            }
            Move::Echo => {
                let turn = self.latest_turn.saturating_sub(1);
                self.say(Some(turn), Words::Ship);
                self.spool.push(Report::Ended { turn, ending: Ending::Finished });
            }
            Move::Replay => self.spool.push(Report::Replaying),
            Move::Doubt => self.spool.extend(turn.map(|_| Report::Doubted)),
            Move::Wake(is_surely_busy) if turn.is_none() => {
                self.is_awake = true;
                self.spool.push(Report::Awake { is_surely_busy });
            }
            Move::EndWake => {
                self.is_awake = false;
                self.spool.push(Report::WakeEnded);
            }
            Move::SettleEarlier => {
                if let Some((_, nonce)) = self.earlier {
                    let text = format!(r#"{{"mc_signal":"done","nonce":"{nonce}"}}"#);
                    self.spool.push(Report::Record(Piece::whole(turn, Entry::Reply { text })));
                }
            }
            Move::FailToResume if self.opening == Some(true) => {
                self.opening = None;
                self.spool.push(Report::ResumeFailed);
            }
            Move::Ask(kind) => self.ask(kind, true),
            Move::Drift => self.spool.push(Report::Drifted { ended: Vec::new() }),
            Move::Spend(tokens) => self.spool.push(Report::Spent(Used::Tokens(tokens))),
            Move::RunLow => self.spool.push(Report::Window { fraction_used: 0.9, resets: Resets::Unknown }),
            Move::StartBackgroundProcess => self.has_background_process = true,
            Move::Dialog => self.ask("other", false),
            Move::Withdraw => self.spool.extend(self.requests.pop().map(|request| Report::Withdrawn { request })),
            Move::AnswerSteer(outcome) => {
                self.spool.extend(self.steers.pop_front().map(|message| Report::Steered { message, outcome }))
            }
            Move::Refuse if self.opening.take().is_some() || std::mem::take(&mut self.configuring) => {
                self.spool.push(Report::Refused(failure()))
            }
            Move::Type if turn.is_none() => self.spool.push(Report::Typed("typed in".into())),
            Move::Restart if self.opening.take().is_some() => {
                self.spool.push(Report::Restart { could_not_resume: false })
            }
            Move::Refuse | Move::Restart | Move::Type | Move::Wake(_) | Move::FailToResume => {}
            Move::Die => {
                (self.is_dead, self.turn) = (true, None);
                self.spool.push(Report::Exited(failure()));
            }
        }
    }

    fn proceed(&mut self, temper: Temper, waits: bool) {
        self.has_background_process = false;
        let moves: &[Move] = if self.killed || temper == Temper::Broken {
            &[Move::Die]
        } else if let Some(resuming) = self.opening.take() {
            let able = temper != Temper::Basic;
            self.spool.push(Report::Context("context".into()));
            if able {
                self.can_resume = true;
                self.spool.push(Report::Resumable);
            }
            self.spool.push(Report::Ready { steers: able, resumed: resuming && able });
            if temper == Temper::Fleeting { &[Move::Die] } else { &[] }
        } else if std::mem::take(&mut self.configuring) {
            return self.spool.push(Report::Configured);
        } else if !self.steers.is_empty() {
            &[Move::AnswerSteer(if self.turn.is_some() { SteerOutcome::Taken } else { SteerOutcome::Declined })]
        } else if self.turn.is_some() && self.cancelled {
            &[Move::End(Ending::Cancelled)]
        } else if !self.requests.is_empty() {
            &[Move::Withdraw]
        } else if self.is_awake {
            &[Move::EndWake]
        } else if self.turn.is_none() || waits {
            &[]
        } else if temper == Temper::Mute {
            &[Move::End(Ending::Finished)]
        } else {
            &[Move::Say(Words::Chat), Move::End(Ending::Finished)]
        };
        moves.iter().for_each(|step| self.play(step.clone(), temper, waits));
    }

    fn say(&mut self, turn: Option<u64>, words: Words) {
        self.spool.push(Report::Record(Piece::whole(turn, Entry::Reply { text: words.text().into() })));
    }

    fn ask(&mut self, kind: &str, answerable: bool) {
        self.asked += 1;
        let request = self.asked.to_string();
        self.requests.push(request.clone());
        let action = match kind {
            "edit" => Action { kind: ToolKind::Edit, paths: vec!["notes".into()], ..Action::default() },
            PUSH => {
                Action { kind: ToolKind::Execute, command: Some(PUSH.into()), title: PUSH.into(), ..Action::default() }
            }
            "question" => {
                let questions = vec![Question { options: vec!["this".into()], ..Question::default() }];
                Action { kind: ToolKind::Question, questions, ..Action::default() }
            }
            _ => Action { kind: ToolKind::from_word(kind), ..Action::default() },
        };
        self.spool.push(Report::Asked(Ask { request, action, options: Vec::new(), answerable }));
    }
}
