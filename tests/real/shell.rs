//! An agent's shell: what the transcript has of a command, and the `lanemux` command there.

use regex::Regex;
use serde_json::json;

use crate::mcp::long_mails;
use crate::support::{Agent, Exit, World, text};

const COMMAND: &str = "echo hello; exit 3";

test_with!(claude, codex => the_log_has_a_commands_own_output_and_exit_code);
pub fn the_log_has_a_commands_own_output_and_exit_code(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("api", agent, "all");

    world.send("api", "run the greeting");
    model.request_with("run the greeting").run(COMMAND);
    model.request().finish("It failed.", "greeting run");
    world.harvest("api", Exit::Success);

    let mut log = world.run(&["log", "api"]).exits(Exit::Success).json_lines();
    log.retain(|record| record["kind"] == "shell");
    let [record] = &log[..] else {
        panic!("expected one shell record: {log:#?}");
    };
    assert_eq!(record["command"], COMMAND);
    // Some agents drop the final newline, and lanemux does not invent one.
    let stdout = text(&record["stdout"]);
    assert!(matches!(stdout, "hello\n" | "hello"), "{record}");
    // Gemini reports no exit code, and lanemux invents none.
    let expected = if agent.harness == "gemini" { json!([null, "completed"]) } else { json!([3, "failed"]) };
    assert_eq!(json!([record["exitCode"], record["status"]]), expected);
}

test_with!(claude, codex, codex_tui => the_shell_finds_lanemux);
pub fn the_shell_finds_lanemux(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    // Debian's /etc/profile does this too.
    for profile in [".profile", ".zprofile"] {
        std::fs::write(world.home().join(profile), "PATH=/usr/bin:/bin\n").unwrap();
    }
    world.new_session("api", agent, "all");

    world.send("api", "who is there?");
    model.request_with("who is there?").run("lanemux ls --json");
    let request = model.request();
    assert!(request.news().contains(r#""name":"api""#), "{}", request.news());
    request.finish("Only me.", "listed");
    world.harvest("api", Exit::Success);
}

test_with!(claude, codex => the_model_gets_long_mail_whole_in_its_shell);
pub fn the_model_gets_long_mail_whole_in_its_shell(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("lead", agent, "all");
    world.send("lead", "read your mail");
    let mut request = model.request_with("read your mail");
    let mails = long_mails();
    mails.iter().for_each(|mail| world.mail("lead", mail));

    let advice = Regex::new("run `(lanemux inbox .*)`").unwrap();
    let (mut next, mut received) = (Some(String::from("lanemux inbox")), String::new());
    while let Some(command) = next {
        request.run(&command);
        request = model.request();
        let output = request.news();
        for line in output.lines() {
            received += line.strip_prefix("> ").or(line.strip_prefix("+ ")).unwrap_or_default();
        }
        next = advice.captures(&output).map(|found| found[1].into());
    }
    let words = |text: &str| text.replace([' ', '\n'], "");
    assert!(words(&received) == words(&mails.concat()), "the model got {} bytes: {}", received.len(), request.news());
    world.await_listed("lead", |lead| lead["unread"] == 0);
    request.finish("All read.", "read");
    world.harvest("lead", Exit::Success);
}
