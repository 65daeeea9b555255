//! What a tool answers, and the rule that every answer fits what an agent passes on to its model.
//!
//! A longer answer is divided into parts. The tool gives the first, and the tool `more` gives the others. The mail in an
//! answer is marked read once every part has been given.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parts;
use super::shelf::Shelf;
use crate::api::display::tool_output::{BYTES, PAGE_BYTES};
use crate::base::error::{Context, Error, Result};
use crate::base::text;
use crate::base::threads::lock;
use crate::client::{Call, Client};

/// Advice is cut to this length. Nothing is lost, since it only restates what follows from the data.
const ADVICE_BYTES: usize = 2048;

/// The type holds a tool's arguments. Models read its doc comments as the descriptions of the tool and of each argument.
pub trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    fn call(self, client: &Client) -> Result<Answered>;
}

pub struct Answered {
    pub data: Value,
    /// What to do next.
    pub advice: Option<String>,
    pub to_confirm: Option<Call>,
}

impl Answered {
    pub fn new(data: impl Serialize) -> Result<Self> {
        Ok(Self { data: serde_json::to_value(data).context("write JSON")?, advice: None, to_confirm: None })
    }
}

/// Get a further part of a long answer.
#[derive(Deserialize, JsonSchema)]
pub struct More {
    answer: u64,
    part: usize,
}

/// The latest answers that were too long, by their numbers.
static LONG_ANSWERS: Shelf<u64, LongAnswer> = Shelf::new();
static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);

struct LongAnswer {
    number: u64,
    parts: Vec<Value>,
    advice: Option<String>,
    /// The numbers of the parts that have been given.
    given: Mutex<BTreeSet<usize>>,
    to_confirm: Mutex<Option<Call>>,
}

impl Answered {
    /// Gives the answer if it fits, and otherwise its first part.
    pub fn fit(self) -> Self {
        let Answered { data, advice, mut to_confirm } = self;
        let advice = advice.map(|advice| text::clip(&advice, ADVICE_BYTES).into_owned());
        let advice_bytes = advice.as_ref().map_or(0, String::len);
        if parts::size(&data, BYTES) + advice_bytes <= BYTES {
            return Answered { data, advice, to_confirm };
        }
        // The agent may never ask for the rest, and the hub holds its mail back for as long as a call is open.
        to_confirm.iter_mut().for_each(Call::hang_up);
        let long = Arc::new(LongAnswer {
            number: LAST_NUMBER.fetch_add(1, Ordering::Relaxed) + 1,
            parts: parts::divide(data, PAGE_BYTES - advice_bytes),
            advice,
            given: Mutex::default(),
            to_confirm: Mutex::new(to_confirm),
        });
        LONG_ANSWERS.put(long.number, long.clone());
        long.part(1)
    }
}

impl Tool for More {
    fn call(self, _: &Client) -> Result<Answered> {
        let Self { answer, part } = self;
        let Some(long) = LONG_ANSWERS.get(&answer) else {
            return Err(Error::usage(format!("answer {answer} is not kept"))
                .hint("its mail is still unread: call `inbox`, or `harvest` for a task's result"));
        };
        if !(1..=long.parts.len()).contains(&part) {
            return Err(Error::usage(format!("answer {answer} has the parts 1 to {}", long.parts.len())));
        }
        Ok(long.part(part))
    }
}

impl LongAnswer {
    /// Parts are numbered from 1.
    fn part(&self, part: usize) -> Answered {
        let (answer, count) = (self.number, self.parts.len());
        let data = self.parts[part - 1].clone();
        let mut given = lock(&self.given);
        given.insert(part);
        let to_confirm = lock(&self.to_confirm).take_if(|_| given.len() == count);
        if part == count {
            return Answered { data, advice: self.advice.clone(), to_confirm };
        }
        let mut advice = format!(
            "This is part {part} of {count}, so texts and lists in it may be cut short. For the rest, call `more` with \
             answer {answer} and part {}.",
            part + 1
        );
        if let Some(own) = self.advice.as_ref().filter(|_| part == 1) {
            advice += &format!(" After the last part: {own}");
        }
        Answered { data, advice: Some(advice), to_confirm }
    }
}
