//! lanemux against real coding agents, with the test playing the model.
//!
//! Start these with `tests/real/run`, which installs and isolates the agents.

/// Declares one test per agent for a function that takes the agent.
macro_rules! test_with {
    ($($agent:ident),+ => $test:ident) => {
        mod $test {
            $(#[test]
            fn $agent() {
                super::$test(crate::support::agents::$agent());
            })+
        }
    };
}

mod context;
mod editors;
mod equipment;
mod extra;
mod failures;
mod gate;
mod interruptions;
mod lanes;
mod limits;
mod mcp;
mod planted;
mod policies;
mod questions;
mod results;
mod reviews;
mod rules;
mod sandbox;
mod shell;
mod steering;
mod support;
mod tasks;
mod terminal;
mod terminal_rules;
