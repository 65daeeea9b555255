//! The agents that `tests/real/run` leaves out unless it is given `--all`.

use serde_json::json;

use crate::context::{
    a_message_resumes_a_stopped_session_with_its_earlier_text, the_model_sees_no_earlier_text_after_a_reset,
};
use crate::equipment::{
    a_fork_remembers_its_original_and_the_two_then_part, the_model_gets_an_image_instructions_and_a_server,
};
use crate::failures::a_model_error_fails_the_task;
use crate::interruptions::a_cancel_ends_a_blocked_turn_and_leaves_the_session_usable;
use crate::mcp::{
    the_model_gets_a_long_diff_whole, the_model_gets_long_mail_whole,
    the_signal_tool_needs_no_approval_even_when_read_only,
};
use crate::planted::nothing_that_a_change_plants_reaches_its_reviewer;
use crate::policies::{edits_lets_the_agent_write_a_file_unasked, read_only_lets_no_tool_write_a_file};
use crate::questions::{
    a_question_is_not_answered_by_the_policy_all, an_approved_plan_stays_approved_after_a_stop,
    the_model_receives_the_answer_to_its_question,
};
use crate::results::{
    a_task_that_the_users_hook_refuses_has_failed, a_turns_tokens_are_those_of_all_its_requests_or_null,
};
use crate::rules::{
    a_narrower_policy_ends_an_always, a_read_only_command_is_denied_too_or_the_session_is_refused,
    a_write_outside_the_worktree_asks_or_is_refused, an_allowed_command_runs_and_a_denied_one_is_explained,
};
use crate::shell::{
    the_log_has_a_commands_own_output_and_exit_code, the_model_gets_long_mail_whole_in_its_shell,
    the_shell_finds_lanemux,
};
use crate::support::agents::{Agent, omp, pi, qwen};
use crate::support::{Exit, World, text};
use crate::tasks::{a_command_waits_until_another_shell_allows_it, a_task_ends_with_its_reply_and_outcome};

test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_task_ends_with_its_reply_and_outcome);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_command_waits_until_another_shell_allows_it);
test_with!(gemini, kimi, opencode, omp, qwen, copilot, pi => the_log_has_a_commands_own_output_and_exit_code);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => the_signal_tool_needs_no_approval_even_when_read_only);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => the_model_gets_long_mail_whole);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => the_model_gets_a_long_diff_whole);
test_with!(opencode, omp, pi => the_model_gets_long_mail_whole_in_its_shell);
test_with!(gemini, kimi, opencode, omp, qwen, copilot, pi => the_shell_finds_lanemux);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => read_only_lets_no_tool_write_a_file);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => edits_lets_the_agent_write_a_file_unasked);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => the_model_sees_no_earlier_text_after_a_reset);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_message_resumes_a_stopped_session_with_its_earlier_text);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_model_error_fails_the_task);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_cancel_ends_a_blocked_turn_and_leaves_the_session_usable);

test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_turns_tokens_are_those_of_all_its_requests_or_null);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => an_allowed_command_runs_and_a_denied_one_is_explained);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_write_outside_the_worktree_asks_or_is_refused);
test_with!(gemini, kimi, opencode, omp, qwen, copilot => a_read_only_command_is_denied_too_or_the_session_is_refused);
test_with!(kimi, omp, qwen => the_model_receives_the_answer_to_its_question);
test_with!(kimi, qwen => a_question_is_not_answered_by_the_policy_all);
test_with!(qwen => an_approved_plan_stays_approved_after_a_stop);
test_with!(gemini => a_narrower_policy_ends_an_always);
test_with!(gemini, opencode, qwen => nothing_that_a_change_plants_reaches_its_reviewer);
test_with!(qwen => a_task_that_the_users_hook_refuses_has_failed);
test_with!(opencode, qwen => a_turn_that_a_denial_cuts_short_has_failed);
test_with!(copilot => the_model_gets_an_image_instructions_and_a_server);
test_with!(opencode => a_fork_remembers_its_original_and_the_two_then_part);
test_with!(kimi, omp => the_gate_gives_the_models_verdict);

fn a_turn_that_a_denial_cuts_short_has_failed(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("api", agent, "read-only");
    world.send("api", "make a file");
    world.model(agent).request_with("make a file").run("touch made");
    assert_eq!(world.harvest("api", Exit::Failure)["error"]["code"], "agent.denied");
}

fn the_gate_gives_the_models_verdict(agent: Agent) {
    let world = World::new(&[agent]);
    std::fs::write(world.project().join("paging.txt"), "pages = all\n").unwrap();
    world.commit_start();
    std::fs::write(world.project().join("paging.txt"), "pages = some\n").unwrap();
    let gate = world.start(&["review", "-m", agent.harness]);
    world.model(agent).request_with("+pages = some").say("VERDICT: SHIP");
    gate.wait().exits(Exit::Success);
}

#[test]
fn gemini_trusts_a_worktree_as_it_trusts_the_repository() {
    crate::rules::gemini_trusts_a_worktree_as_it_trusts_the_repository();
}

#[test]
fn pi_works_only_under_the_policy_all() {
    let world = World::new(&[pi()]);
    let model = world.model(pi());
    world.run(&["new", "api", "-m", "pi", "--policy", "read-only"]).exits(Exit::Usage);
    world.new_session("api", pi(), "all");
    world.send("api", "the code word is marmalade");
    model.request_with("marmalade").write(&world.project().join("word"), "marmalade\n");
    model.request().finish("Written.", "kept");
    assert_eq!(world.harvest("api", Exit::Success)["reply"], "Written.");
    assert!(world.project().join("word").exists());

    world.run(&["stop", "api"]).exits(Exit::Success);
    world.send("api", "what was the word?");
    model.request_with("marmalade").refuse("the scripted model declines");
    assert_eq!(world.harvest("api", Exit::Failure)["status"], "failed");
}

#[test]
fn qwens_subagent_states_nothing() {
    let world = World::new(&[qwen()]);
    let model = world.model(qwen());
    world.new_session("api", qwen(), "all");
    world.send("api", "add paging");
    let subtask = json!({ "description": "paging", "prompt": "write the pager", "run_in_background": false });
    model.request_with("add paging").call(|_| ("agent".into(), subtask));
    model.request_with("write the pager").say("DONE: the pager\nVERDICT: SHIP");
    model.request().say("What the subagent wrote does not compile.");

    let result = world.harvest("api", Exit::Unstated);
    assert_eq!(result["reply"], "What the subagent wrote does not compile.");
    let log = world.run(&["log", "api"]).exits(Exit::Success).json_lines();
    assert!(log.iter().any(|record| record["kind"] == "subagent"), "{log:#?}");
}

#[test]
fn omps_question_form_is_declined_and_logged() {
    let world = World::new(&[omp()]);
    let model = world.model(omp());
    world.new_session("api", omp(), "all");

    let send = world.start(&["send", "api", "store the orders"]);
    let options = json!([{ "label": "SQLite" }, { "label": "Postgres" }]);
    let questions = json!({ "questions": [{ "id": "db", "question": "Which database?", "options": options }] });
    model.request_with("store the orders").call(|_| ("ask".into(), questions));
    model.give_up_until_over(send);

    let log = world.run(&["log", "api"]).exits(Exit::Success).json_lines();
    let mut notes = log.iter().filter(|record| record["kind"] == "note");
    assert!(notes.any(|note| text(&note["text"]).contains("Which database?")), "{log:#?}");
}

mod terminal {
    use crate::terminal::*;

    test_with!(gemini_tui => what_the_person_types_is_a_task_and_a_message_waits_for_it);
    test_with!(gemini_tui => two_tasks_end_by_sentinel_and_by_prefix);
    test_with!(gemini_tui => a_message_sent_during_a_dialog_approves_nothing_and_runs_afterwards);
    test_with!(gemini_tui => a_context_outlives_a_stop_but_not_a_reset);
    test_with!(gemini_tui => a_review_box_is_denied_an_edit_and_gives_its_verdict);
    test_with!(gemini_tui => a_cancel_and_a_model_error_leave_the_session_usable);
}

mod confined {
    use crate::sandbox::*;

    test_with!(gemini => a_worker_runs_thirty_everyday_commands_unasked_and_is_reviewed);
    test_with!(gemini => it_survives_a_killed_hub_resumes_after_parking_and_hears_from_a_child);
}
