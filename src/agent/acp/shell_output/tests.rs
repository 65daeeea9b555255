use proptest::prelude::*;
use serde_json::{Value, json};

use super::STREAM_BYTES;
use crate::agent::acp::call::ToolCall;
use crate::api::wire::CallStatus::{self, Cancelled, Completed, Failed, Running};
use crate::api::wire::{Entry, Shell};

/// Plays updates after the one that announces `command`, storing the call between them as the hub does.
fn run(command: &str, updates: impl IntoIterator<Item = Value>) -> Shell {
    let mut call = ToolCall::default();
    call.update(&json!({"sessionUpdate": "tool_call", "kind": "execute", "rawInput": {"command": command}}));
    for mut update in updates {
        update["sessionUpdate"] = "tool_call_update".into();
        call.update(&update);
        call = serde_json::from_value(json!(call)).unwrap();
    }
    shell(&call)
}

fn shell(call: &ToolCall) -> Shell {
    match call.entry("call") {
        Entry::Shell(shell) => shell,
        other => panic!("not a shell call: {other:?}"),
    }
}

fn delta(data: &str) -> Value {
    json!({"_meta": {"terminal_output_delta": {"data": data}}})
}

fn content(blocks: &[&str]) -> Value {
    let blocks = blocks.iter().map(|text| json!({"type": "content", "content": {"type": "text", "text": text}}));
    json!({"content": blocks.collect::<Value>()})
}

fn result(raw: Value) -> Value {
    json!({"status": "completed", "rawOutput": raw})
}

fn done() -> Value {
    json!({"status": "completed"})
}

/// The shell calls of a recorded session, with those that it left open cancelled.
fn recorded(name: &str) -> Vec<Shell> {
    let path = format!("{}/tests/recordings/acp/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let mut calls: Vec<(Value, ToolCall)> = Vec::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let update: Value = serde_json::from_str(line).unwrap();
        if calls.last().is_none_or(|(id, _)| *id != update["toolCallId"]) {
            calls.push((update["toolCallId"].clone(), ToolCall::default()));
        }
        calls.last_mut().unwrap().1.update(&update);
    }
    for (_, call) in &mut calls {
        call.cancel();
    }
    calls.iter().map(|(_, call)| shell(call)).collect()
}

#[track_caller]
fn assert_recorded(name: &str, expected: &[(&str, &str, Option<i64>, CallStatus)]) {
    let calls = recorded(name);
    let found: Vec<_> = calls.iter().map(|call| (&*call.command, &*call.stdout, call.exit_code, call.status)).collect();
    assert_eq!(found, expected, "{name}");
    assert!(calls.iter().all(|call| call.stderr.is_empty() && !call.truncated), "{name}");
}

const FAILING: &str = "echo hello; exit 3";
const SLOW: &str = "echo one; sleep 1; echo two; sleep 1; echo err >&2; echo three";
const SILENT: &str = "env | grep ^LAB_ | sort > envout.txt";

#[test]
fn every_agents_recording_gives_the_commands_own_output_and_exit_code() {
    let agents = [
        ("claude", "hello", Some(3), "one\ntwo\nerr\nthree", None),
        ("codex", "hello\n", Some(3), "one\ntwo\nthree\nerr\n", Some(0)),
        ("gemini", "hello", None, "one\ntwo\nerr\nthree", None),
        ("kimi", "hello\n", Some(3), "one\ntwo\nerr\nthree\n", None),
        ("omp", "hello\n", Some(3), "one\ntwo\nerr\nthree\n", None),
        ("opencode", "hello\n", Some(3), "one\ntwo\nerr\nthree\n", Some(0)),
        ("qwen", "hello", Some(3), "one\ntwo\nerr\nthree", Some(0)),
    ];
    for (agent, hello, failure, lines, success) in agents {
        let status = if failure.is_some() { Failed } else { Completed };
        let calls =
            [(FAILING, hello, failure, status), (SLOW, lines, success, Completed), (SILENT, "", success, Completed)];
        assert_recorded(&format!("{agent}-basic"), &calls);
    }
    let calls = [(FAILING, "hello", Some(3), Failed), (SLOW, "one\ntwo\nerr\nthree", Some(0), Completed)];
    assert_recorded("claude-termout", &calls);
}

#[test]
fn recordings_of_interrupted_commands_invent_no_exit_code() {
    let (long, slept) = ("touch started; sleep 25", "sleep 4; echo slept");
    assert_recorded("codex-cancel", &[(long, "", None, Cancelled)]);
    assert_recorded("omp-cancel", &[(long, "", None, Cancelled)]);
    assert_recorded("kimi-cancel", &[(long, "Interrupted by user", None, Failed)]);
    assert_recorded("codex-steer", &[(slept, "slept\n", Some(0), Completed)]);
    let moved = "Command was moved to the background (ID: bokl1a450) so that …";
    assert_recorded("claude-steer", &[(slept, moved, None, Completed)]);
    let refused: Vec<_> =
        recorded("claude-perm").into_iter().map(|call| (call.command, call.exit_code, call.status)).collect();
    assert_eq!(refused, vec![("touch a.txt".to_owned(), None, Failed); 2]);
}

#[test]
fn a_final_result_replaces_the_live_text() {
    assert_eq!(run("x", [delta("a\n"), result(json!({"formatted_output": "a\nb\n"}))]).stdout, "a\nb\n");
    assert_eq!(run("x", [content(&["a\n"]), result(json!("a\nb\n"))]).stdout, "a\nb\n");
    let repeated = json!({"status": "completed", "_meta": {"terminal_output": {"data": "a\nb\n"}}});
    assert_eq!(run("x", [delta("a\n"), repeated]).stdout, "a\nb\n");
}

#[test]
fn a_result_that_omits_a_stream_keeps_what_was_collected() {
    let call = run("x", [delta("out\n"), result(json!({"stderr": "err\n"})), result(json!({"exit_code": 0}))]);
    assert_eq!((&*call.stdout, &*call.stderr), ("out\n", "err\n"));
    let mut only_the_echo = content(&["$ x"]);
    only_the_echo["status"] = "completed".into();
    assert_eq!(run("x", [delta("out\n"), only_the_echo]).stdout, "out\n");
}

#[test]
fn the_echo_is_removed_in_every_form() {
    for (command, text) in [
        ("echo hi", "$ echo hi\nhi\n"),
        ("echo hi", "$ echo hihi\n"),
        ("echo hi", "$ echo hi\r\nhi\n"),
        ("cat <<E\nhi\nE\n", "$ cat <<E\nhi\nE\nhi\n"),
        ("cat <<E\nhi\nE", "$ cat <<E\r\nhi\r\nE\r\nhi\n"),
        ("cat a.txt", "$ cat /srv/my shop/a.txt\nhi\n"),
        ("cat a.txt", "$ cat /a.txthi\n"),
        ("./say --to='../b c' .", "$ /srv/shop/say --to='/srv/b c' /srv/shop\nhi\n"),
        ("ls src", "$ ls /usr/src/app/src\nhi\n"),
        ("ls src", "$ ls /usr/src/app/srchi\n"),
    ] {
        for update in [delta(text), content(&[text]), result(json!(text))] {
            assert_eq!(run(command, [update.clone(), done()]).stdout, "hi\n", "{update}");
        }
    }
}

#[test]
fn output_that_only_resembles_the_command_is_kept() {
    for text in ["ls src\n", "$ ls\n", "$ ls src -l\n", "$ ls /srv/mysrc\n", "$ ls lib/src\n", "\n$ ls src\n", "$ l"] {
        assert_eq!(run("ls src", [delta(text), done()]).stdout, text);
    }
}

#[test]
fn a_second_echo_is_output() {
    let twice = "$ cat log\n$ cat log\nx\n";
    assert_eq!(run("cat log", [delta(twice), result(json!(twice)), result(json!(twice))]).stdout, "$ cat log\nx\n");

    let mut last = content(&["$ cat log", "$ cat log\nx\n"]);
    assert_eq!(run("cat log", [last.clone(), done()]).stdout, "$ cat log\nx\n");
    last["rawOutput"] = json!({"content": [{"type": "text", "text": "$ cat log\nx\n"}]});
    assert_eq!(run("cat log", [last.clone(), last, done()]).stdout, "$ cat log\nx\n");
}

#[test]
fn an_echo_in_its_own_block_takes_nothing_of_the_output_with_it() {
    for text in [" M a.rs\n", "\nblank first\n"] {
        assert_eq!(run("git status -s", [content(&["$ git status -s", text, text.trim()])]).stdout, text);
    }
    assert_eq!(run("x", [content(&["$ x", "a", "b"])]).stdout, "ab");
}

#[test]
fn half_an_echo_is_not_shown_while_the_command_runs() {
    assert_eq!(run("echo hi", [delta("$ ech")]).stdout, "");
}

#[test]
fn a_result_without_stdout_still_loses_the_echo_and_gives_its_exit_code() {
    let call = run("make", [content(&["$ makeno rule\n"]), result(json!({"metadata": {"exit": 2}}))]);
    assert_eq!((&*call.stdout, call.exit_code, call.status), ("no rule\n", Some(2), Failed));
}

#[test]
fn the_terminals_exit_code_outranks_a_field_and_a_field_outranks_words() {
    let words = "x\nCommand failed with exit code: 3.";
    let field = result(json!({"output": words, "exitCode": 2}));
    let terminal = json!({"_meta": {"terminal_exit": {"exit_code": 1}}});
    assert_eq!(run("x", [terminal, field.clone()]).exit_code, Some(1));
    let call = run("x", [field]);
    assert_eq!((&*call.stdout, call.exit_code), (words, Some(2)));
    assert_eq!(run("x", [result(json!(words))]).exit_code, Some(3));
    assert_eq!(run("x", [result(json!({"output": "x", "exitCode": null}))]).exit_code, None);
}

#[test]
fn a_command_may_print_what_an_agent_would_add() {
    for text in ["Exit code 3\nx", "x\n\nWall time: 1.5 seconds\n", "(no output)\n", "```\nx\n```\n", "x   \ny"] {
        let call = run("cat log", [content(&[text]), done()]);
        assert_eq!((&*call.stdout, call.exit_code, call.status), (text, None, Completed));
    }
    assert_eq!(run("cat a.md", [result(json!("```\nx\n```"))]).stdout, "```\nx\n```");
}

#[test]
fn a_fence_around_the_content_is_not_output() {
    assert_eq!(run("x", [content(&["````console\n```\nx\n```\n````"])]).stdout, "```\nx\n```");
}

#[test]
fn tags_give_both_streams_and_the_exit_code() {
    let tagged =
        "Results:\n<return-code>\n1\n</return-code>\n<output>\n<stderr>a</stderr>\n\n</output>\n<stderr>b</stderr>";
    let call = run("x", [result(json!({"output": tagged}))]);
    assert_eq!((&*call.stdout, &*call.stderr), ("<stderr>a</stderr>\n", "b"));
    assert_eq!((call.exit_code, call.status), (Some(1), Failed));
    assert_eq!(run("cat", [result(json!({"output": tagged, "exitCode": 0}))]).stdout, tagged);
}

#[test]
fn only_the_newest_output_is_kept_and_whole_characters_of_it() {
    let flood = "€".repeat(STREAM_BYTES / 4);
    let call = run("yes", [delta("$ yes\n"), delta(&flood), delta(&flood), delta("end")]);
    assert!(call.truncated && call.stdout.starts_with('€') && call.stdout.ends_with("€end"));
    assert!((STREAM_BYTES - 2..=STREAM_BYTES).contains(&call.stdout.len()));

    let exact = "y".repeat(STREAM_BYTES);
    let command = "c".repeat(5000);
    let call = run(&command, [result(json!(format!("$ {command}\n{exact}\n\nWall time: 1 seconds")))]);
    assert!(!call.truncated && call.stdout == exact);
}

#[test]
fn a_late_update_corrects_a_cancelled_call_but_does_not_reopen_it() {
    let mut call = ToolCall::default();
    call.update(&json!({"kind": "execute", "title": "sleep 9", "status": "in_progress"}));
    assert_eq!(shell(&call).status, Running);
    call.cancel();
    call.update(&json!({"status": "in_progress"}));
    assert_eq!((call.is_open(), shell(&call).status), (false, Cancelled));
    call.update(&result(json!({"output": "up\n", "exitCode": 0})));
    call.cancel();
    assert_eq!((&*shell(&call).stdout, shell(&call).status), ("up\n", Completed));
}

/// Where each piece of `text` ends.
fn ends(text: &str, cuts: &[prop::sample::Index]) -> Vec<usize> {
    let mut ends: Vec<_> = cuts.iter().map(|cut| text.floor_char_boundary(cut.index(text.len() + 1))).collect();
    ends.push(text.len());
    ends.sort_unstable();
    ends
}

fn deltas(text: &str, ends: &[usize]) -> Vec<Value> {
    [0].iter().chain(ends).zip(ends).map(|(&from, &to)| delta(&text[from..to])).chain([done()]).collect()
}

proptest! {
    #[test]
    fn how_output_is_split_into_updates_changes_nothing(
        command in "[a-c]{1,3}( [a-cé./]{1,4}|\n[a-c]){0,2}",
        separator in "(\r?\n)",
        output in "([a-cé$ /]|\r?\n){0,20}",
        echoes in 1..3usize,
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..6),
    ) {
        let echo = format!("$ {command}{separator}");
        let text = echo.repeat(echoes) + &output;
        let expected = run(&command, [delta(&text), done()]);
        prop_assert_eq!(&expected.stdout, &text[echo.len()..]);

        let ends = ends(&text, &cuts);
        let snapshots = |shape: fn(&str) -> Value| ends.iter().map(|&end| shape(&text[..end])).chain([done()]).collect();
        let live_then_final = deltas(&text, &ends).into_iter().chain([result(json!(text))]).collect();
        let raw = snapshots(|text| json!({"rawOutput": {"output": text}}));
        for updates in [deltas(&text, &ends), snapshots(|text| content(&[text])), raw, live_then_final] {
            prop_assert_eq!(&run(&command, updates), &expected);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]

    #[test]
    fn how_a_flood_is_split_changes_nothing_either(
        size in STREAM_BYTES - 2000..STREAM_BYTES + 4000,
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 1..4),
    ) {
        let text = format!("$ yes\n{}", "é$ yes\n".repeat(size / 8));
        prop_assert!(run("yes", deltas(&text, &ends(&text, &cuts))) == run("yes", [delta(&text), done()]));
    }
}
