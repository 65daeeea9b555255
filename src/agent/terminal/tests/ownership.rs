//! A turn gets its own result, and never that of the prompt before or after it.

use serde_json::{Value, json};

use super::*;

const SENTINEL: &str = r#"{"mc_signal":"done","nonce":"ab12cd34","summary":"it"}"#;

/// A line-oriented program, idle.
fn lined(more: &str) -> Rig {
    let mut rig = Rig::new(profile(&format!("ready = '(?m)^> \\z'\nbusy = '(?m)^working'\n{more}")));
    rig.show("> ").wait(1000);
    rig
}

impl Rig {
    /// Takes a task, and gets busy with it.
    fn works_on(&mut self, text: &str) -> &mut Self {
        self.events.clear();
        self.typed();
        let echo = self.task(text).typed();
        self.show(&echo).wait(300).show("\nworking").wait(300)
    }

    fn answers(&mut self, text: &str) -> &mut Self {
        self.show(&format!("\r\x1b[K{text}\n> "))
    }
}

fn said(text: &str) -> Value {
    json!({"last_assistant_message": text})
}

fn finished(reply: &str) -> [(String, End); 1] {
    [(reply.into(), End::Finished)]
}

#[test]
fn a_reply_ends_where_the_program_takes_up_the_persons_next_line() {
    for reply in ["QUESTION: which?", "Still looking."] {
        let mut rig = lined("error = 'broke'");
        rig.works_on("go").press("side job\r").answers(reply).show("side job\nworking").wait(2000);
        assert_eq!(rig.answers("It broke.\nDONE: aside").wait(5000).endings(), finished(reply));
    }
}

#[test]
fn the_wrapped_echo_of_the_persons_next_line_states_nothing() {
    let mut rig = lined("");
    rig.works_on("go").press("say DONE: aside please\r").answers("Looked.").show("say\nDONE: aside\nplease\n");
    assert_eq!(rig.answers("No.").wait(5000).endings(), finished("Looked."));
}

#[test]
fn a_line_that_comes_too_late_to_steer_is_another_prompt() {
    let mut rig = lined("steers = true");
    rig.works_on("go").answers("Looked.").wait(200).press("side job\r").show("side job\nworking").wait(2000);
    assert_eq!(rig.answers("DONE: aside").wait(5000).endings(), finished("Looked."));
}

#[test]
fn only_the_nonce_tells_whose_reply_follows_a_line_without_an_echo() {
    let reply = |shown| lined("").works_on("go").press("side job\r").answers(shown).wait(5000).endings().remove(0).0;
    assert_eq!(reply("DONE: one or the other"), "");
    assert_eq!(reply(SENTINEL), SENTINEL);
}

#[test]
fn a_steer_or_an_answer_by_the_person_is_part_of_the_turn() {
    let mut rig = lined("steers = true");
    rig.works_on("go").press("also\r").answers("also\nDONE: both").wait(5000);
    assert_eq!(rig.endings(), finished("also\nDONE: both"));

    let mut rig = lined("hook = true\nsteers = true");
    rig.works_on("go").answers("Streaming").wait(200).press("also\r").show("also\nworking").wait(500);
    assert_eq!(rig.answers("DONE: both").hook(said("DONE: both")).endings(), finished("DONE: both"));

    let mut rig = lined("");
    rig.works_on("go").show("\r\x1b[KName? ").wait(500).press("bob").show("bob").press("\r").show("\n");
    assert_eq!(rig.answers("DONE: named").wait(5000).endings(), finished("Name? bob\nDONE: named"));
}

#[test]
fn the_hook_for_the_persons_next_line_is_no_part_of_the_turn() {
    for keys in ["hook = true", "hook = true\nsteers = true"] {
        let mut rig = lined(keys);
        rig.works_on("go").press("side job\r").answers("QUESTION: which?").show("side job\nworking");
        rig.hook(said("QUESTION: which?")).answers("DONE: aside").hook(said("DONE: aside"));
        assert_eq!(rig.endings(), finished("QUESTION: which?"), "{keys}");
    }

    let mut rig = lined("hook = true\nsteers = true");
    rig.works_on("go").answers("Oops.").wait(2000).press("side job\r").show("side job\nworking").wait(500);
    assert_eq!(rig.answers("DONE: aside").hook(said("DONE: aside")).wait(15_000).endings()[0].0, "");
}

/// The first task has ended without its hook, and the second is running.
fn owing_a_hook() -> Rig {
    let mut rig = lined("hook = true");
    assert_eq!(rig.works_on("one").answers("DONE: first").wait(11_000).endings().len(), 1);
    rig.works_on("two");
    rig
}

#[test]
fn a_late_hook_does_not_finish_the_next_task() {
    let mut rig = owing_a_hook();
    rig.hook(said("DONE: first")).hook(said("QUESTION: **second**"));
    assert_eq!(rig.answers("QUESTION: second").wait(1000).endings(), finished("QUESTION: **second**"));

    let mut rig = owing_a_hook();
    rig.hook(said(SENTINEL)).hook(said("DONE: first"));
    assert_eq!(rig.answers("Hidden.").wait(1000).endings(), finished(SENTINEL));
}

#[test]
fn hooks_that_cannot_be_told_apart_state_nothing_and_later_ones_count_again() {
    let mut rig = owing_a_hook();
    rig.hook(said("QUESTION: second")).hook(said("DONE: first")).answers("Hidden.").wait(11_000);
    assert!(matches!(&rig.endings()[..], [(reply, End::Failed(_))] if reply.is_empty()), "{:?}", rig.endings());
    assert_eq!(rig.works_on("three").answers("Hidden.").hook(said("DONE: third")).endings(), finished("DONE: third"));
}

#[test]
fn a_late_hook_between_turns_leaves_no_doubt() {
    let mut rig = lined("hook = true");
    rig.works_on("one").answers("Hidden.").wait(11_000).hook(said("DONE: first"));
    assert_eq!(rig.works_on("two").answers("Hidden.").hook(said("DONE: second")).endings(), finished("DONE: second"));
}
