//! Neovim with CodeCompanion 19. These are the frames that it sends, and the keys with which it answers.

use super::REPLY;
use crate::support::*;

const HARNESS: &str = "[harness.able]\nargv = ['{agent}', '--resume', '--options', '--commands']";
const ACCEPT: &str = "allow_once";
const REJECT: &str = "reject_once";

fn neovim(world: &World) -> Editor {
    let introduction = json!({
        "protocolVersion": 1,
        "clientCapabilities": { "fs": { "readTextFile": true, "writeTextFile": true } },
        "clientInfo": { "name": "CodeCompanion.nvim", "version": "1.0.0" },
    });
    Editor::start_with(world, &["-m", "able"], introduction)
}

/// Answers a dialog with the key for this kind of option, and gives the dialog's title, which is all that is shown.
#[track_caller]
fn press(editor: &mut Editor, dialog: u64, kind: &str) -> String {
    let dialog = editor.await_dialog(dialog);
    let options =
        Vec::from_iter(dialog["params"]["options"].as_array().unwrap().iter().filter(|it| it["kind"] == kind));
    let [option] = options[..] else { panic!("the key has not one meaning: {dialog}") };
    editor.choose(&dialog, text(&option["optionId"]));
    text(&dialog["params"]["toolCall"]["title"]).into()
}

#[test]
fn a_turn_a_request_and_a_question_go_through() {
    let world = World::configured(HARNESS);
    let mut editor = neovim(&world);
    let made = editor.call("session/new", json!({ "cwd": world.project(), "mcpServers": [] }));
    let name = text(&made["sessionId"]);
    assert_eq!(made["configOptions"][2]["id"], "policy");
    assert_eq!(made["configOptions"][2].get("category"), None);
    assert_eq!(editor.prompt(name, "@say hello")["stopReason"], "end_turn");

    let prompt = editor.begin_prompt(name, "@ask execute make\n@choose Which colour? | red | green | blue");
    assert_eq!(press(&mut editor, 1, ACCEPT), "make");
    let offer = press(&mut editor, 2, REJECT);
    assert!(offer.contains("1. red\n  2. green\n  3. blue") && offer.contains("Accept to answer \"red\""), "{offer}");
    assert!(press(&mut editor, 3, ACCEPT).contains("Accept to answer \"green\""));
    assert_eq!(editor.response(prompt)["stopReason"], "end_turn");
    assert_eq!(Vec::from_iter(editor.words(REPLY).split_whitespace()).join(" "), "hello answer: yes answer: green");
}

#[test]
fn rejecting_every_choice_declines_the_question() {
    let world = World::configured(HARNESS);
    let mut editor = neovim(&world);
    let name = editor.new_session();
    let prompt = editor.begin_prompt(&name, "@choose Which? | red | green");
    press(&mut editor, 1, REJECT);
    assert!(press(&mut editor, 2, REJECT).ends_with("or reject to decline the question."));
    editor.response(prompt);
    assert_eq!(editor.words(REPLY).trim(), "answer: Skip");
}

#[test]
fn a_requests_title_has_all_that_it_would_act_on() {
    let world = World::configured(HARNESS);
    let mut editor = neovim(&world);
    let name = editor.new_session();
    let call =
        json!({ "toolCallId": "c", "kind": "delete", "title": "Tidy up", "locations": [{ "path": "/shop/src" }] });
    editor.begin_prompt(&name, &format!("@request {call}"));
    assert_eq!(press(&mut editor, 1, REJECT), "Tidy up\nfile: /shop/src");
}

#[test]
fn a_request_that_waited_at_the_load_is_asked_again_with_the_next_prompt() {
    let world = World::configured(HARNESS);
    world.session("api");
    world.post("api", "@ask execute deploy\n@done ok");
    world.await_listed("api", "state", "blocked");
    let mut editor = neovim(&world);
    editor.new_session();
    editor.load("api");
    // Without words of the agent's after it, the task would be left in the chat as a draft.
    assert!(editor.words(REPLY).contains("still running"));
    let dropped = editor.await_dialog(1);

    let prompt = editor.begin_prompt("api", "@say went on");
    assert_eq!(press(&mut editor, 2, ACCEPT), "deploy");
    assert_eq!(editor.response(prompt)["stopReason"], "end_turn");
    assert!(editor.words(REPLY).contains("answer: yes") && editor.words(REPLY).ends_with("went on\n"));
    editor.await_frame(|frame| frame["method"] == "$/cancel_request" && frame["params"]["requestId"] == dropped["id"]);
}

#[test]
fn a_command_is_one_although_the_projects_rules_come_before_it() {
    let world = World::configured(HARNESS);
    let mut editor = neovim(&world);
    let name = editor.new_session();
    editor.await_update("available_commands_update");
    for typed in ["/init briefly", "/etc is full"] {
        let blocks = json!([{ "type": "text", "text": "Use tabs." }, { "type": "text", "text": typed }]);
        editor.call("session/prompt", json!({ "sessionId": name, "prompt": blocks }));
    }
    assert_eq!(world.prompts(&name), ["/init briefly\nUse tabs.", "Use tabs.\n/etc is full"]);
}
