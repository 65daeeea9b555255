//! The agents that `tests/real/run` leaves out unless it is given `--all`.

use crate::shell::the_log_has_a_commands_own_output_and_exit_code;
use crate::tasks::a_task_ends_with_its_reply_and_outcome;

test_with!(gemini, kimi, opencode, omp, qwen => a_task_ends_with_its_reply_and_outcome);
test_with!(omp => the_log_has_a_commands_own_output_and_exit_code);
