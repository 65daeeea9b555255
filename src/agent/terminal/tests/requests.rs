//! Matching the requests that hooks announce to the dialogs on the screen.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::api::wire::{Action, Choice, McpTool};

const RULE: &str = "────────────────";
const DASHES: &str = "╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌";
const MENU: &str = " ❯ 1. Yes\n   2. No\n\n esc to cancel";

impl Rig {
    fn request(&mut self, tool: &str, input: Value) -> &mut Self {
        let payload = json!({ "hook_event_name": "PermissionRequest", "cwd": "/project", "tool_name": tool, "tool_input": input });
        self.pilot.hook(&payload.to_string(), self.now);
        self
    }

    fn request_command(&mut self, command: &str) -> &mut Self {
        self.request("Bash", json!({ "command": command }))
    }

    fn replace_screen(&mut self, text: &str) -> &mut Self {
        self.show(&format!("\x1b[2J\x1b[H{text}"))
    }

    fn command_dialog(&mut self, description: &str, rows: &str) -> &mut Self {
        let top = format!("{RULE}\n Bash command\n {description}\n\n{DASHES}\n{rows}\n{DASHES}");
        self.replace_screen(&format!("{top}\n\n Do you want to proceed?\n{MENU}"))
    }

    fn edit_dialog(&mut self, path: &str, line: &str) -> &mut Self {
        let top = format!("{RULE}\n Create file\n {path}\n\n{DASHES}\n  1 {line}\n{DASHES}");
        self.replace_screen(&format!("{top}\n\n Do you want to create a.rs?\n{MENU}"))
    }

    /// The kind and input of the last dialog.
    fn asked(&self) -> (&str, Option<&Action>) {
        let dialog = self.events.iter().rev().find_map(|event| match event {
            Event::Dialog { kind, input, .. } => Some((kind.as_str(), input.as_deref())),
            _ => None,
        });
        dialog.expect("no dialog was announced")
    }

    fn asked_command(&self) -> Option<&str> {
        self.asked().1?.command.as_deref()
    }

    fn allow(&mut self) -> &mut Self {
        self.command(Command::Answer { dialog: self.dialogs().len() as u64, choice: Choice::Allow })
    }
}

fn claude() -> Rig {
    Rig::new(built_in("claude"))
}

#[test]
fn waiting_requests_go_to_the_dialogs_that_show_them_in_any_order() {
    let mut rig = claude();
    rig.request_command("ls").request_command("git push; ls");
    rig.command_dialog("ls", " git push; ls").wait(600);
    assert_eq!(rig.asked_command(), Some("git push; ls"));
    assert_eq!(rig.asked().1.unwrap().directory, Some(PathBuf::from("/project")));
    rig.allow().command_dialog("List", " ls").wait(600);
    assert_eq!(rig.asked_command(), Some("ls"));
}

#[test]
fn a_request_is_not_taken_for_a_dialog_that_only_quotes_it() {
    for (description, rows) in [("ls -l", " git push"), ("List", " git push; ls -l"), ("List", " │ git push\n │ ls -l")]
    {
        let mut rig = claude();
        rig.request_command("ls -l").command_dialog(description, rows).wait(3000);
        assert_eq!(rig.asked(), ("execute", None), "{rows}");
    }
}

#[test]
fn a_request_serves_one_answer() {
    let mut rig = claude();
    rig.request_command("ls").command_dialog("List", " ls").wait(600).allow();
    rig.command_dialog("List again", " ls").wait(3000);
    assert_eq!((rig.dialogs().len(), rig.asked_command()), (2, None));
}

#[test]
fn two_requests_that_look_alike_on_the_screen_give_no_input() {
    let mut rig = claude();
    rig.request_command("echo a git push").command_dialog("Print", " │ echo a\n │ git push").wait(1000);
    rig.request_command("echo a\ngit push").wait(3000);
    assert_eq!((rig.dialogs().len(), rig.asked()), (1, ("execute", None)));
}

#[test]
fn a_late_hook_has_its_dialog_announced_again() {
    let mut rig = claude();
    rig.command_dialog("List", " ls").wait(3000);
    assert_eq!(rig.asked_command(), None);
    rig.request_command("ls").wait(1000);
    assert!(rig.events.contains(&Event::DialogGone { id: 1 }));
    assert_eq!(rig.asked_command(), Some("ls"));
}

#[test]
fn a_dialog_that_is_wrapped_anew_keeps_its_request() {
    let mut rig = claude();
    rig.request_command("ls first second").command_dialog("List", " ls first second").wait(60_000);
    rig.command_dialog("List", " │ ls first sec\n │ ond").wait(3000);
    assert_eq!((rig.dialogs().len(), rig.asked_command()), (2, Some("ls first second")));
}

#[test]
fn a_dialog_without_its_top_counts_as_a_command_with_or_without_a_request() {
    let screen = format!(" │ ls\n │ ls\n │\n{DASHES}\n\n Do you want to proceed?\n{MENU}");
    let mut rig = claude();
    rig.replace_screen(&screen).wait(3000);
    assert_eq!(rig.asked(), ("execute", None));
    rig.request_command("git push\nls\nls\n").wait(3000);
    assert_eq!((rig.asked().0, rig.asked_command()), ("execute", Some("git push\nls\nls\n")));
}

#[test]
fn two_edits_with_one_title_are_two_dialogs_with_their_own_paths() {
    let mut rig = claude();
    rig.request("Write", json!({ "file_path": "/project/src/a.rs", "content": "in" }));
    rig.request("Write", json!({ "file_path": "/other/src/a.rs", "content": "out" }));
    for (shown, line, path) in
        [("../other/src/a.rs", "out", "/other/src/a.rs"), ("src/a.rs", "in", "/project/src/a.rs")]
    {
        rig.edit_dialog(shown, line).wait(600);
        let ("edit", Some(action)) = rig.asked() else { panic!("{:?}", rig.asked()) };
        assert_eq!((&action.paths, &action.text), (&vec![path.into()], &Some(format!("+{line}"))));
        assert_eq!(rig.allow().typed(), "1");
    }
}

#[test]
fn waiting_edits_of_one_file_give_its_path_but_neither_text() {
    let mut rig = claude();
    for content in ["first", "second"] {
        rig.request("Write", json!({ "file_path": "a.rs", "content": content }));
    }
    for line in ["first", "second"] {
        let action = rig.edit_dialog("a.rs", line).wait(600).asked().1.unwrap();
        assert_eq!((&action.paths, &action.text), (&vec!["/project/a.rs".into()], &None));
        rig.allow();
    }
}

#[test]
fn an_mcp_tools_arguments_are_not_taken_for_a_command() {
    let mut rig = claude();
    rig.request("mcp__db__read_rows", json!({})).request("mcp__db__drop_table", json!({ "command": "ls" }));
    let top = format!("{RULE}\n Tool use\n db — Drop Table Tool: (MCP)\n\n{DASHES}\n ls\n{DASHES}");
    rig.replace_screen(&format!("{top}\n\n Do you want to proceed?\n{MENU}")).wait(600);
    let ("other", Some(action)) = rig.asked() else { panic!("{:?}", rig.asked()) };
    assert_eq!(action.mcp, Some(McpTool::Named { server: "db".into(), tool: "drop_table".into() }));
    assert_eq!((&action.command, action.text.as_deref()), (&None, Some(r#"{"command":"ls"}"#)));
}

#[test]
fn a_command_past_the_limit_is_marked_as_cut() {
    let mut rig = claude();
    rig.request_command(&"ls;\n".repeat(100_000));
    rig.replace_screen(&format!(" │ ls;\n │ ls;\n{DASHES}\n\n Do you want to proceed?\n{MENU}")).wait(3000);
    assert!(rig.asked().1.unwrap().truncated);
}

#[test]
fn without_a_hook_only_a_path_that_shows_whole_is_given() {
    let menu = "   ▶ 1. Approve once\n     2. Approve for this session\n     3. Reject\n";
    for (rows, paths) in [("/project/a.rs", Some(vec!["/project/a.rs".into()])), ("/project/\n   .git/config", None)] {
        let mut rig = Rig::new(built_in("kimi"));
        rig.show(&format!(" {RULE}\n   ▶ Write this file?\n\n   {rows}\n      1  text\n\n{menu}\n {RULE}")).wait(600);
        assert_eq!((rig.asked().0, rig.asked().1.map(|action| action.paths.clone())), ("edit", paths));
    }
}

#[test]
fn an_older_keepers_dialog_is_still_read() {
    let line = r#"{"dialog":{"id":1,"kind":"execute","title":"ls","answerable":true}}"#;
    assert!(matches!(serde_json::from_str(line), Ok(Event::Dialog { input: None, .. })));
}
