//! Which mode an agent is put in, and what happens when it leaves it.

use super::*;

/// An agent that opens in the first of these modes, and has confirmed the one for `ask`.
fn offering(modes: &[&str]) -> Bench {
    let available: Vec<_> = modes.iter().map(|id| json!({ "id": id })).collect();
    let modes = json!({ "currentModeId": modes[0], "availableModes": available });
    let mut bench = Bench::opened(json!({ "sessionId": "s", "modes": modes }));
    bench.respond(json!({}));
    bench
}

fn change_mode(bench: &mut Bench, mode: &str) {
    bench.update(json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode }));
}

fn drifted(ended: &[&str]) -> Report {
    Report::Drifted { ended: ended.iter().map(|&key| key.into()).collect() }
}

#[test]
fn deny_rules_keep_an_agent_out_of_the_modes_that_do_not_ask() {
    let claude = ["auto", "default", "acceptEdits", "plan"];
    let codex = ["agent", "read-only", "workspace-write", "agent-full-access"];
    let gemini = ["default", "autoEdit", "yolo", "plan"];
    for (modes, policy, picked, expected) in [
        (claude, Policy::All, None, "default"),
        (claude, Policy::Ask, Some("auto"), "default"),
        (claude, Policy::Ask, Some("plan"), "plan"),
        (codex, Policy::All, None, "workspace-write"),
        (codex, Policy::Ask, Some("agent-full-access"), "read-only"),
        (gemini, Policy::All, Some("yolo"), "default"),
    ] {
        let mut bench = offering(&modes);
        bench.configure(policy, picked.map(|mode| ("mode", mode)).as_slice(), true);
        assert_eq!(bench.sent()["params"]["modeId"], expected, "{policy} {picked:?}");
    }
}

#[test]
fn deny_rules_refuse_an_agent_with_no_mode_that_is_known_to_ask() {
    let mut bench = offering(&["reckless", "yolo"]);
    bench.configure(Policy::Ask, &[], true);
    let Some(Report::Refused(error)) = bench.out.reports.last() else { panic!("it was not refused") };
    assert!(error.message.contains("reckless, yolo") && error.hint.is_some(), "{error}");

    let mut without_modes = Bench::ready();
    without_modes.configure(Policy::All, &[], true);
    assert_eq!(without_modes.out.reports.last(), Some(&Report::Configured));
}

#[test]
fn a_change_of_mode_is_a_drift_unless_it_is_to_plan_mode() {
    let mut bench = offering(&["auto", "default", "plan", "yolo"]);
    change_mode(&mut bench, "plan");
    change_mode(&mut bench, "default");
    assert_eq!(bench.count(&drifted(&[])), 0);
    change_mode(&mut bench, "auto");
    bench.chunk("agent_message_chunk", "[MODE_UPDATE] yolo");
    assert_eq!(bench.count(&drifted(&[])), 2);
    for _ in 0..100 {
        change_mode(&mut bench, "auto");
    }
    assert_eq!(bench.count(&drifted(&[])), 8);
}

#[test]
fn plan_mode_ends_only_with_an_approval_even_if_the_agent_does_not_say_so() {
    for says_so in [true, false] {
        let mut bench = offering(&["auto", "default", "plan"]);
        bench.configure(Policy::Ask, &[("mode", "plan")], false);
        bench.respond(json!({}));
        change_mode(&mut bench, "default");
        assert_eq!(bench.out.reports.last(), Some(&drifted(&[])));

        let call = json!({ "toolCallId": "t", "kind": "switch_mode", "rawInput": { "plan": "1. Page" } });
        let ask = bench.ask_permission(call, &[("allow_once", "restore_previous"), ("allow_once", "proceed_once")]);
        assert_eq!(ask.action.text.as_deref(), Some("1. Page"));
        assert_eq!(bench.answer(Some(Choice::Allow))["outcome"]["optionId"], "proceed_once");
        if says_so {
            change_mode(&mut bench, "default");
        }
        bench.update(json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed" }));
        assert_eq!(bench.count(&drifted(&["mode"])), 1);
    }
}
