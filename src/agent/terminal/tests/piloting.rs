//! When the pilot types, what it types, and when it calls a turn over.

use serde_json::json;

use super::*;
use crate::agent::terminal::typing::Paste;
use crate::api::wire::{Choice, MessageId};
use crate::base::error::Code;

const BOXED: &str = r#"
input = '(?m)^\[(?<text>.*)\]\z'
busy = '(?m)^working$'
steers = true
cancel_keys = ["esc"]
[[permission]]
pattern = 'Run (?<text>.*)\?\z'
kind = "execute"
allow = ["y"]
deny = ["n"]
"#;

/// A full-screen program with an input box, idle.
fn boxed(more: &str) -> Rig {
    let mut rig = Rig::new(profile(&format!("{more}\n{BOXED}")));
    rig.show("\x1b[?2004h").draw("[]").wait(1000);
    rig
}

impl Rig {
    fn draw(&mut self, screen: &str) -> &mut Self {
        self.show("\x1b[2J\x1b[H").show(screen)
    }

    /// Takes the prompt `go`, and gets busy with it.
    fn running(&mut self) -> &mut Self {
        self.raw("go").draw("[go]").wait(300).draw("go\nworking\n[]").wait(300).typed();
        self
    }

    fn failure(&self) -> Option<String> {
        self.endings()
            .into_iter()
            .find_map(|(_, end)| if let End::Failed(error) = end { Some(error.code.to_string()) } else { None })
    }
}

#[test]
fn a_text_can_neither_end_its_paste_nor_run_a_command() {
    let typed = |text, footer, bracketed| {
        Paste::new(text, footer, bracketed, &profile("")).map(|paste| String::from_utf8(paste.bytes).unwrap())
    };
    assert_eq!(typed("a\x1b[201~\r!rm\x03", None, true).unwrap(), "\x1b[200~a[201~\n!rm\x1b[201~");
    assert_eq!(typed("\n\x07!rm x", None, false).unwrap(), " !rm x");
    assert_eq!(typed("/srv/x\tfails", Some("FOOTER"), false).unwrap(), " /srv/x fails FOOTER");
    assert_eq!(typed("/compact", None, false).unwrap(), "/compact");
    assert_eq!(typed("[task from agent a]\nfix it", None, false).unwrap(), "[task from agent a] fix it");
    assert_eq!(typed("one\ntwo", None, false).unwrap_err().code, Code::TerminalMultiLine);
}

#[test]
fn an_idle_pilot_has_no_deadline() {
    let mut rig = boxed("");
    assert_eq!((rig.pilot.deadline(), &rig.events[..]), (None, &[Event::Ready][..]));
    assert_eq!(rig.running().draw("go\nDONE: it\n[]").wait(2000).pilot.deadline(), None);
    assert_eq!(rig.running().draw("Run ls?").wait(2000).pilot.deadline(), None);
}

#[test]
fn nothing_is_typed_into_a_resumed_program_before_its_history_is_back() {
    let mut rig = boxed("resumed = 'earlier reply'");
    assert_eq!(rig.raw("go").wait(10_000).typed(), "");
    assert!(rig.draw("earlier reply\n[]").wait(1000).typed().contains("go"));
}

#[test]
fn a_message_waits_for_the_bracketed_paste_that_a_program_is_known_to_have() {
    let mut rig = Rig::new(profile("bracketed_paste = true"));
    assert_eq!(rig.show("> ").raw("two\nlines").wait(10_000).endings(), []);
    assert!(rig.show("\x1b[?2004h").wait(1000).typed().starts_with("\x1b[200~two"));
}

#[test]
fn enter_is_repeated_only_while_the_text_is_in_the_box() {
    let mut rig = boxed("");
    assert_eq!(rig.raw("go").wait(3000).typed(), "\x1b[200~go\x1b[201~");
    assert_eq!(rig.draw("[go]").wait(1500).typed(), "\r\r");
    assert_eq!(rig.draw("[]").wait(60_000).typed(), "");
    assert_eq!(rig.endings(), []);
}

#[test]
fn a_text_that_is_never_taken_fails_and_is_erased() {
    let mut rig = boxed("");
    assert_eq!(rig.raw("go").draw("[go]").wait(5000).failure(), None);
    assert_eq!(rig.wait(2000).failure().unwrap(), "terminal.not_submitted");
    assert!(rig.typed().ends_with("\r\x15"));
}

#[test]
fn a_dialog_that_opens_after_the_paste_gets_no_enter() {
    let mut rig = boxed("");
    rig.raw("go").typed();
    assert_eq!(rig.draw("[go]").wait(100).draw("Run ls?").wait(60_000).typed(), "");
    assert_eq!(rig.draw("[go]").wait(500).typed(), "\r");
}

#[test]
fn an_answer_reaches_only_the_dialog_that_it_was_for() {
    let mut rig = boxed("");
    rig.running().draw("Run ls?").wait(1000).draw("Run rm?");
    assert_eq!(rig.command(Command::Answer { dialog: 1, choice: Choice::Allow }).wait(1000).typed(), "");
    assert!(rig.events.contains(&Event::DialogGone { id: 1 }));
    let deny = Command::Answer { dialog: 2, choice: Choice::Deny };
    assert_eq!(rig.command(deny.clone()).command(deny).typed(), "n");
}

#[test]
fn a_dialog_that_outlasts_its_answer_is_left_to_the_person() {
    let allow = |dialog| Command::Answer { dialog, choice: Choice::Allow };
    let mut rig = boxed("");
    rig.running().draw("1s\nRun ls?").wait(1000).command(allow(1)).draw("2s\nRun ls?").wait(6000);
    assert_eq!(rig.dialogs(), [("execute", "ls", true), ("execute", "ls", false)]);
    assert_eq!(rig.command(allow(2)).typed(), "y");
    assert_eq!(rig.draw("Run rm?").wait(1000).command(allow(3)).typed(), "y");
}

#[test]
fn a_question_asked_again_under_its_answer_is_a_new_dialog() {
    let mut rig = boxed("");
    rig.running().draw("Run ls?").wait(1000).command(Command::Answer { dialog: 1, choice: Choice::Allow });
    assert_eq!(rig.show(" y\nRun ls?").wait(1000).dialogs(), [("execute", "ls", true); 2]);
}

#[test]
fn a_draft_holds_a_message_however_late_it_shows() {
    let mut rig = boxed("");
    assert_eq!(rig.press("ha").raw("go").wait(5000).draw("[]").wait(500).draw("[ha]").wait(5000).typed(), "ha");

    let mut rig = boxed("");
    rig.running().press("ha").draw("go\nworking\n[]").wait(5000).raw("next").draw("go\nDONE: it\n[]").wait(450);
    assert_eq!(rig.draw("go\nDONE: it\n[ha]").wait(5000).typed(), "ha");
}

#[test]
fn a_draft_that_was_given_up_for_gone_is_not_erased_when_it_shows() {
    for (keys, shown) in [("ha", "[ha]"), ("\x1b[200~ha\x1b[201~", "[2 bytes]"), ("\x1b[A", "[earlier]")] {
        let mut rig = boxed("");
        rig.press(keys).wait(2000).draw("news\n[]").wait(2000).draw("more\n[]").wait(2000);
        assert_eq!(rig.draw(shown).wait(500).raw("go").wait(5000).typed(), keys);
    }
}

#[test]
fn keys_that_leave_the_box_empty_hold_nothing() {
    assert!(boxed("").press("\x1b[D").raw("go").wait(2000).typed().contains("go"));
    let mut rig = boxed("");
    assert!(rig.press("?").draw("help\n[]").raw("go").wait(2000).typed().contains("go"));
    rig.draw("[go]").wait(300).draw("go\nDONE: it\n[]").wait(1000).typed();
    assert_eq!(rig.draw("[leftover]").wait(500).raw("next").wait(1000).typed(), "\x15");
}

#[test]
fn a_draft_holds_a_message_and_a_leftover_is_erased() {
    let mut rig = boxed("");
    assert_eq!(rig.press("ha").raw("go").wait(100).draw("[ha]").wait(60_000).typed(), "ha");
    assert!(rig.press("\x15").draw("[]").wait(2000).typed().contains("go"));

    assert_eq!(boxed("").draw("[/nonsense]").wait(500).raw("go").wait(5000).typed(), "\x15");
    assert!(boxed("").draw("[\x1b[2mTry this\x1b[m]").wait(500).raw("go").typed().contains("go"));
}

#[test]
fn the_persons_keys_wait_until_a_message_is_in() {
    let mut rig = boxed("");
    rig.raw("go").typed();
    assert_eq!(rig.press("x").draw("[go]").wait(300).draw("go\n[]").wait(100).typed(), "\rx");
}

#[test]
fn what_the_person_enters_is_a_turn_once_the_program_takes_it() {
    let mut rig = boxed("");
    rig.press("/help\r").draw("help text\n[]").wait(10_000);
    rig.press("hi")
        .draw("[hi]")
        .wait(100)
        .press("\r")
        .draw("hi\nworking\n[]")
        .wait(100)
        .draw("hi\nHello.\n[]")
        .wait(5000);
    let ended = Event::Ended { turn: None, reply: "Hello.".into(), end: End::Finished };
    assert_eq!(rig.events, [Event::Ready, Event::Typed("hi".into()), ended]);
}

#[test]
fn what_the_person_types_just_after_a_dialog_has_closed_is_a_turn() {
    let mut rig = boxed("");
    rig.draw("Trust this folder? Run it?").wait(1000).press("y").draw("[]").press("hi").draw("[hi]").wait(500);
    rig.press("\r").draw("hi\nworking\n[]").wait(300);
    assert_eq!(rig.events.last(), Some(&Event::Typed("hi".into())));
}

#[test]
fn a_steer_goes_only_into_a_busy_program_with_an_empty_box() {
    let steer = || Command::Steer { message: MessageId(1), text: "also".into() };
    let steered = |taken| Event::Steered { message: MessageId(1), taken };
    let mut rig = boxed("");
    rig.running().command(steer()).draw("go\nworking\n[also]").wait(300).draw("go\nalso\nworking\n[]").wait(100);
    assert_eq!(rig.events.last(), Some(&steered(true)));
    for screen in ["Run ls?", "go\nworking\n[draft]", "go\nover\n[]"] {
        let mut rig = boxed("");
        assert_eq!(rig.running().draw(screen).command(steer()).typed(), "");
        assert_eq!(rig.events.last(), Some(&steered(false)), "{screen}");
    }
}

#[test]
fn a_cancel_presses_keys_only_in_a_program_at_work() {
    let cancel = || Command::Cancel { turn: Some(1) };
    let mut rig = boxed("");
    assert_eq!(rig.running().command(cancel()).wait(1000).typed(), "\x1b");
    assert_eq!(rig.draw("go\nHalf\n[]").wait(1000).endings(), [("Half".into(), End::Cancelled)]);

    let mut rig = boxed("");
    assert_eq!(rig.draw("Run ls?").raw("go").command(cancel()).wait(5000).typed(), "");
    assert_eq!(rig.endings(), [(String::new(), End::Cancelled)]);
}

#[test]
fn a_busy_that_only_flashes_still_counts() {
    let mut rig = boxed("");
    rig.raw("go").draw("[go]").wait(300).draw("go\nworking\r\x1b[KHello.\n[]").wait(2000);
    assert_eq!(rig.endings(), [("Hello.".into(), End::Finished)]);
}

#[test]
fn going_idle_without_a_word_is_a_failure() {
    assert_eq!(boxed("").running().draw("go\n[]").wait(5000).failure().unwrap(), "terminal.no_reply");
}

#[test]
fn an_error_after_part_of_a_reply_fails_the_turn() {
    let mut rig = boxed("bullet = '^● '\nerror = '(?m)^✕ '");
    assert_eq!(rig.running().draw("go\n● Let me see.\n✕ quota spent\n[]").wait(5000).failure().unwrap(), "agent.error");
}

#[test]
fn only_the_hook_for_this_prompt_ends_its_turn() {
    let end = |input: &str| json!({"type": "agent-turn-complete", "input-messages": [input], "last-assistant-message": input});
    let mut rig = boxed("hook = true");
    rig.running().draw("go\nDONE: on screen\n[]").hook(end("Write a title for: go")).hook(end("earlier"));
    rig.hook(json!({"hook_event_name": "Stop", "prompt_id": "old", "last_assistant_message": "old"}));
    assert_eq!(rig.endings(), []);
    assert_eq!(rig.hook(end("go")).endings(), [("go".into(), End::Finished)]);
}

#[test]
fn a_screen_that_stays_ready_without_its_hook_fails_unless_there_is_a_signal() {
    let mut rig = boxed("hook = true");
    assert_eq!(rig.running().draw("go\nDONE: on screen\n[]").wait(15_000).failure().unwrap(), "terminal.no_turn_end");
    assert_eq!(rig.endings()[0].0, "");

    let mut rig = boxed("hook = true");
    rig.running().pilot.signalled();
    assert_eq!(rig.draw("go\n[]").wait(5000).endings(), [(String::new(), End::Finished)]);
}

#[test]
fn a_reply_that_quotes_a_programs_own_signs_fools_no_built_in() {
    let signs = "esc to interrupt (1s • esc to interrupt) (esc to cancel, 1s)\n✻ Working…\n⠼ Working…\n\
                 Would you like to run the following command?\nDo you want to proceed?\n❯ 1. Yes\n▶ Run this command?\n\
                 ▶ 1. Approve once\n│ ● 1. Allow once\n──────────\nPress enter to confirm or esc to cancel";
    for (agent, indent, bottom) in [
        ("claude", "  ", "──────────\n❯ \n──────────\n  ? for shortcuts"),
        ("codex", "  ", "\n› \n\n  model · /srv\n  ? for shortcuts"),
        ("gemini", "  ", "──────────\n hint\n\n >   Type your message\n\n workspace"),
        ("kimi", "   ", " ╭────╮\n │ >  │\n ╰────╯\n model\n context: 1%"),
    ] {
        let mut rig = Rig::new(built_in(agent));
        rig.show("\x1b[?2004h");
        for sign in signs.lines() {
            rig.show(&format!("{indent}{sign}\n"));
        }
        assert_eq!(rig.show(bottom).pilot.peek(false).state, "ready", "{agent}");
    }
}

#[test]
fn the_echo_of_a_prompt_is_no_dialog_and_no_sign_of_work_but_the_real_ones_still_are() {
    const PROMPT: &str = "grep for Allow this command? and esc to interrupt";
    let loose = "ready = '(?m)^> '\nbusy = 'esc to interrupt'\ndialog = 'Allow this command'\nchrome = ['^> ']";
    let mut rig = Rig::new(profile(loose));
    rig.draw("> ").wait(5000).raw(PROMPT).draw(&format!("> {PROMPT}")).wait(300);
    assert_eq!(rig.typed(), format!("{PROMPT}\r"));
    for (below, state) in [("Allow this command?", "dialog"), ("esc to interrupt", "busy"), ("> ", "ready")] {
        assert_eq!(rig.draw(&format!("> {PROMPT}\n{below}")).pilot.peek(false).state, state);
    }
}
