//! An operation that is under way, as the hub holds it in memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tokio::sync::watch;

use crate::api::wire::{Env, JobOutput};
use crate::core::operation::Operation;

pub struct Running {
    /// The key of the request that began it.
    pub key: String,
    /// As it was last stored.
    pub operation: RefCell<Operation>,
    /// That of the command that began it, unless a reboot has lost it.
    pub env: Option<Rc<Env>>,
    /// What its jobs have printed.
    pub output: RefCell<Vec<JobOutput>>,
    /// Fires for each line of output, and when the operation has ended.
    pub news: watch::Sender<()>,
    /// How many connections wait for it. `requests::operations` counts each one in and out. There can be two, because a
    /// command whose link broke may be back before its old connection has closed.
    pub commands: Cell<usize>,
    /// It is set when the operation is abandoned. The next move clears it, so the job that cleans up is not stopped too.
    pub must_give_up: watch::Sender<bool>,
}

impl Running {
    pub fn new(key: &str, operation: Operation, env: Option<Rc<Env>>) -> Rc<Self> {
        Rc::new(Self {
            key: key.into(),
            operation: RefCell::new(operation),
            env,
            output: RefCell::default(),
            news: watch::Sender::default(),
            commands: Cell::new(0),
            must_give_up: watch::Sender::default(),
        })
    }

    pub fn print(&self, line: JobOutput) {
        self.output.borrow_mut().push(line);
        self.news.send_replace(());
    }

    /// Does nothing to an operation that has to run to its end.
    pub fn abandon(&self) {
        if self.operation.borrow().can_be_abandoned() {
            self.must_give_up.send_replace(true);
        }
    }

    pub fn is_abandoned(&self) -> bool {
        *self.must_give_up.borrow()
    }

    pub async fn until_abandoned(&self) {
        let _ = self.must_give_up.subscribe().wait_for(|must| *must).await;
    }
}
