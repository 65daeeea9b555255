//! The agents that `tests/real/run` leaves out unless it is given `--all`.

use crate::mcp::the_signal_tool_needs_no_approval_even_when_read_only;
use crate::policies::{edits_lets_the_agent_write_a_file_unasked, read_only_lets_no_tool_write_a_file};
use crate::shell::the_log_has_a_commands_own_output_and_exit_code;
use crate::tasks::{a_command_waits_until_another_shell_allows_it, a_task_ends_with_its_reply_and_outcome};

test_with!(gemini, kimi, opencode, omp, qwen => a_task_ends_with_its_reply_and_outcome);
test_with!(gemini, kimi, opencode, omp, qwen => a_command_waits_until_another_shell_allows_it);
test_with!(gemini, kimi, opencode, omp, qwen => the_log_has_a_commands_own_output_and_exit_code);
test_with!(gemini, kimi, opencode, omp, qwen => the_signal_tool_needs_no_approval_even_when_read_only);
test_with!(gemini, kimi, opencode, omp, qwen => read_only_lets_no_tool_write_a_file);
test_with!(gemini, kimi, opencode, omp, qwen => edits_lets_the_agent_write_a_file_unasked);

mod terminal {
    use crate::terminal::*;

    test_with!(gemini_tui => two_tasks_end_by_sentinel_and_by_prefix);
    test_with!(gemini_tui => a_message_sent_during_a_dialog_approves_nothing_and_runs_afterwards);
    test_with!(gemini_tui => a_context_outlives_a_stop_but_not_a_reset);
    test_with!(gemini_tui => a_review_box_is_denied_an_edit_and_gives_its_verdict);
    test_with!(gemini_tui => a_cancel_and_a_model_error_leave_the_session_usable);
}
