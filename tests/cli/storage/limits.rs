//! Each limit, at it and past it, and text as people save it.

use std::fs;

use crate::support::*;

const MIB: usize = 1 << 20;

/// A world whose hub, keepers and agents have 2 GiB of address space each.
fn capped(config: &str) -> World {
    let world = World::configured(config);
    Running::spawn(&mut limited(&world, "ls"), b"").wait().exits(Exit::Success);
    world
}

fn limited(world: &World, command: &str) -> std::process::Command {
    let mut shell = world.program("sh");
    shell.args(["-c", &format!("ulimit -v 2097152; exec {LANEMUX} --json {command}")]);
    shell
}

#[test]
fn a_name_has_up_to_64_plain_characters() {
    let world = World::new();
    world.session(&format!("9._-{}", "x".repeat(60)));
    for name in [&"x".repeat(65), "", ".a", "_a", "a/b", "a b", "é"] {
        assert_eq!(world.error(&["new", name], Exit::Usage)["code"], "limit.exceeded", "{name}");
    }
    world.error(&["--from", "../up", "ls"], Exit::Usage);
    assert_eq!(world.json(&["ls"], Exit::Success).as_array().unwrap().len(), 1);
}

#[test]
fn a_message_holds_4_mib_however_it_must_be_escaped() {
    let world = capped("");
    world.session("api");
    let send = |text: &[u8]| Running::spawn(&mut limited(&world, "send api --raw -"), text).wait();
    let mut largest = b"@say ok\n".to_vec();
    largest.resize(4 * MIB, 1);
    send(&largest).exits(Exit::Success);
    largest.push(b'x');
    assert!(text(&send(&largest).exits(Exit::Usage).error()["message"]).contains("4 MiB"));
    assert_eq!(
        Running::spawn(&mut limited(&world, "send api -f /dev/zero"), b"").wait().exits(Exit::Usage).error()["code"],
        "limit.exceeded"
    );
    assert_eq!(world.prompts("api").iter().map(String::len).collect::<Vec<_>>(), [4 * MIB]);
}

#[test]
fn text_may_have_a_bom_crlf_or_utf16_but_not_be_invalid_or_empty() {
    let world = World::new();
    let config = world.home().join("config.toml");
    fs::write(&config, format!("\u{feff}{}", fs::read_to_string(&config).unwrap().replace('\n', "\r\n"))).unwrap();
    world.session("api");
    let send = |bytes: &[u8]| {
        fs::write(world.project().join("brief"), bytes).unwrap();
        world.run(&["--json", "send", "api", "--raw", "first", "-f", "brief"])
    };
    send(b"\xef\xbb\xbfone\r\ntwo").exits(Exit::Success);
    send(b"\xff\xfeh\0\xe9\0").exits(Exit::Success);
    assert!(text(&send(b"abc\xff").exits(Exit::Usage).error()["message"]).contains("offset 3"));
    for bad in [
        &["send", "api", " \n"][..],
        &["send", "api"],
        &["send", "api", "-f", "missing"],
        &["send", "api", "--timeout", "soon", "x"],
    ] {
        assert_eq!(world.error(bad, Exit::Usage)["code"], "usage");
    }
    assert_eq!(world.prompts("api"), ["first\n\none\r\ntwo", "first\n\nhé"]);
}

#[test]
fn a_mistake_in_the_configuration_stops_a_start_and_nothing_else() {
    let world = World::new();
    world.session("api");
    world.configure("wake_limit = 'many'");
    assert!(text(&world.error(&["new", "ui"], Exit::Usage)["message"]).contains("config.toml:3: `wake_limit`"));
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.ask("api", "still here", Exit::Success);
}

#[test]
fn a_frame_past_64_mib_fails_its_turn_and_nothing_else() {
    let world = capped("");
    world.session("api");
    let pid = world.listed("api")["pid"].take();
    // Blank space after a frame counts toward its line, and costs nothing to store.
    let padded = |bytes: usize| format!("@padded {bytes}\n@done ok");
    assert_eq!(world.ask("api", &padded(64 * MIB), Exit::Success)["reply"], "padded");
    let failed = world.ask("api", &padded(64 * MIB + 1), Exit::Failure);
    assert!(
        failed["error"]["code"] == "limit.exceeded" && text(&failed["error"]["message"]).contains("64 MiB"),
        "{failed}"
    );
    world.ask("api", "@done still here", Exit::Success);
    assert_eq!(world.listed("api")["pid"], pid);
}

#[test]
fn a_shell_stream_keeps_its_newest_256_kib() {
    let world = capped("");
    world.session("api");
    for (turn, output, kept) in
        [(1, "x".repeat(256 << 10), 256 << 10), (2, "€".repeat(100_000) + "end", (256 << 10) - 1)]
    {
        let raw = json!({ "output": output, "exitCode": 0 });
        let call = json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "kind": "execute", "rawInput": { "command": "cat" }, "status": "completed", "rawOutput": raw });
        Running::spawn(&mut limited(&world, "send api -"), format!("@update {call}").as_bytes())
            .wait()
            .exits(Exit::Success);
        let shell =
            world.log("api").into_iter().find(|record| record["kind"] == "shell" && record["turn"] == turn).unwrap();
        assert_eq!((text(&shell["stdout"]).len(), &shell["truncated"]), (kept, &json!(turn == 2)));
        assert!(output.ends_with(text(&shell["stdout"])));
    }
}

#[test]
fn a_session_holds_100_000_waiting_or_unread_messages() {
    let world = capped("");
    world.run(&["--from", "lead", "ls"]).exits(Exit::Success);
    world.run(&["--from", "api", "send", "lead", "hello"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    // Copies of that one message, since sending each would take minutes.
    let copies = "
        WITH RECURSIVE ids(id) AS (VALUES (2) UNION ALL SELECT id + 1 FROM ids WHERE id < 99999)
        INSERT INTO messages SELECT ids.id, session, place, lane, from_peer, about, carrier, key,
            json_set(body, '$.id', 'm' || ids.id) FROM ids, messages WHERE messages.id = 1;
        INSERT INTO texts SELECT id, 'hello' FROM messages WHERE id > 1;
        UPDATE counters SET value = 99999 WHERE name = 'message';
        UPDATE sessions SET body = json_set(body, '$.mail.counts.unread', 99999, '$.mail.counts.waking', 99999) WHERE id = 1;";
    rusqlite::Connection::open(world.home().join("state/lanemux.db")).unwrap().execute_batch(copies).unwrap();

    let send = || Running::spawn(&mut limited(&world, "--from api send lead last"), b"").wait();
    send().exits(Exit::Success);
    assert!(text(&send().exits(Exit::Usage).error()["message"]).contains("100000"));
    assert_eq!(world.listed("lead")["unread"], 100_000);
    let digest = world.json(&["inbox", "lead", "--digest"], Exit::Success);
    assert!(text(&digest["text"]).contains("×99999") && text(&digest["text"]).contains("> last"));
}
