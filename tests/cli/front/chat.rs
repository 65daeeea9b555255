//! `attach` on an ACP session.

use crate::support::*;

fn chat(world: &World, flags: &[&str]) -> Outer {
    let mut outer = Outer::run(&mut world.command(&[&["attach", "api"], flags].concat()), 24, 80);
    outer.shows("━━ api");
    outer
}

fn started() -> World {
    let world = World::new();
    world.session("api");
    world
}

#[test]
fn a_chat_has_the_history_and_streams_the_reply_to_several_lines() {
    let world = started();
    world.ask("api", "@done earlier work", Exit::Success);
    let mut outer = chat(&world, &[]);
    outer.shows("= done: earlier work");
    outer.types("@part half\n@wait rest\x1b\r@say -and-half\n@done both\r").shows("\nhalf").shows("running");
    world.open("rest");
    outer.shows("half-and-half").shows("= done: both").types("\x1d").exits(Exit::Success);
    assert_eq!(world.prompts("api").len(), 2);
    assert_eq!(world.listed("api")["state"], "idle");
}

#[test]
fn a_paste_is_one_message_and_what_is_sent_just_before_detaching_arrives() {
    let world = started();
    let (pasted, typed) = ("a pasted line\r".repeat(500), "x".repeat(3000));
    chat(&world, &[]).types(&format!("\x1b[200~{pasted}\x1b[201~{typed}\r\x04")).exits(Exit::Success);
    assert!(world.await_prompt("api", "pasted").starts_with(&(pasted.replace('\r', "\n") + &typed)));
}

#[test]
fn a_request_is_answered_in_place_and_never_by_words_typed_before_it() {
    let world = started();
    world.occupy("api", "go", "@ask execute cargo test\n@ask edit src/main.rs\n@done asked");
    let mut outer = chat(&world, &[]);
    outer.types("y").shows("› y");
    world.open("go");
    outer.shows("│ cargo test").types("\r").shows("queued m2: y");
    assert_eq!(world.json(&["pending"], Exit::Success)[0]["title"], "cargo test");

    outer.types("y\r").shows("│ src/main.rs").types("no\r").shows("= done: asked");
    outer.shows("allowed by person: cargo test").shows("denied by person: src/main.rs");
}

#[test]
fn keys_steer_send_now_and_cancel() {
    let world = started();
    let task = world.occupy("api", "never", "");
    let mut outer = chat(&world, &[]);
    outer.types("second thoughts\x03turn left\x13").shows("m2 was steered");
    outer.types("later on\r").shows("queued m3").types("\x13").shows("m3 was steered");
    assert_eq!(world.steers("api"), ["turn left", "later on"]);
    outer.types("\x18").shows("= cancelled");
    assert_eq!(world.result_of(&task, Exit::Failure)["status"], "cancelled");
}

#[test]
fn a_resize_wraps_the_text_anew_and_keeps_the_draft() {
    let world = started();
    let words = "one two three four five six seven eight nine ten";
    world.ask("api", &format!("@say {words}"), Exit::Success);
    let mut outer = chat(&world, &[]);
    outer.types("a draft").shows(&format!("\n{words}"));
    let has_row = |outer: &Outer, wanted: &str| outer.text().lines().any(|row| row.trim_end() == wanted);
    outer
        .resize(16, 30)
        .until("it is wrapped", |outer| has_row(outer, "seven eight nine ten") && has_row(outer, "› a draft"));
}

#[test]
fn a_view_that_is_scrolled_back_stays_put_while_more_arrives() {
    let world = started();
    world.post("api", "@sh seq -f 'row %g.' 100\n@wait more\n@sh seq -f 'new %g.' 100\n@done counted");
    let mut outer = chat(&world, &[]);
    outer.shows("row 100.").types("\x1b[5~").shows("row 70.").shows("↓ 18 more");
    world.open("more");
    world.harvest("api", Exit::Success);
    outer.lacks("↓ 18 more").shows("row 70.").types("\x1b[F").shows("= done: counted");
}

#[test]
fn a_read_only_chat_sends_nothing() {
    let world = started();
    let mut outer = chat(&world, &["--read-only"]);
    outer.types("hello\rq").exits(Exit::Success);
    assert!(world.log("api").is_empty());
}

#[test]
fn a_chat_ends_when_its_session_is_removed() {
    let world = started();
    let mut outer = chat(&world, &[]);
    world.run(&["rm", "api"]).exits(Exit::Success);
    outer.exits(Exit::NotFound).shows("`api` has been removed");
}

#[test]
fn the_dashboard_opens_the_chat_and_comes_back_from_it() {
    let world = started();
    let mut outer = Outer::run(&mut world.command(&["top"]), 24, 80);
    outer.shows("━━ api").types("\r").lacks("NAME").types("@done chatted\r").shows("= done: chatted");
    outer.types("\x1d").shows("NAME").types("q").exits(Exit::Success);
    assert_eq!(world.error(&["attach", "api"], Exit::Usage)["hint"], "lanemux log api --follow");
}

#[test]
fn the_arrows_bring_back_earlier_messages_when_nothing_is_typed() {
    let world = started();
    world.ask("api", "first\nof two lines", Exit::Success);
    let mut outer = chat(&world, &[]);
    outer.types("second\r").shows("re: second").types("a draft\x1b[A!").shows("› a draft!");
    outer.types("\x03\x1b[A").shows("› second");
    outer.types("\x1b[A").shows("› first").types("\x1b[B").shows("› second").types("\x1b[B").lacks("› second");
    outer.types("\x1b[A again\r").shows("re: second again");
}

#[test]
fn a_reply_is_markdown_a_call_shows_its_arguments_and_no_footer_shows() {
    let world = World::new();
    world.run(&["new", "api", "--review"]).exits(Exit::Success);
    let call = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c", "kind": "other", "title": "mcp__db__query",
        "status": "completed", "rawInput": { "sql": "SELECT 1" },
    });
    std::fs::write(world.path("reply"), "## Found\n- **two** [bugs](http://b) &#27;]0;owned\n").unwrap();
    world.ask("api", &format!("@update {call}\n@recite {}", world.path("reply").display()), Exit::Failure);
    let mut outer = chat(&world, &[]);
    outer.resize(40, 80).shows("\nFound").shows("• two bugs (http://b) ]0;owned").shows("  sql: SELECT 1");
    outer.shows("lanemux has asked whether anything must be done first").lacks("nonce");
    assert!(!outer.received.contains("\x1b]"));
}

#[test]
fn long_output_is_folded_and_a_search_finds_what_is_in_it() {
    let world = started();
    let output: String = (1..=300).map(|number| format!("unit {number} built\n")).collect();
    let call = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "status": "completed",
        "rawInput": { "command": "make" }, "rawOutput": { "output": output, "exitCode": 0 },
    });
    world.ask("api", &format!("@later @update {call};;@done built\n@say noted"), Exit::Success);
    world.ask("api", "build it", Exit::Success);
    let mut outer = chat(&world, &[]);
    outer.shows("$ make").shows("293 lines folded").shows("unit 300").types("\x0f").shows("unit 290").lacks("folded");
    outer.types("\x0f").shows("lines folded").types("a draft\x06");
    outer.types("  UNIT 15").shows("line 11 of 11").shows("unit 159 built").types("\r\r").shows("line 9 of 11");
    outer.types("\x1b[B").shows("line 10 of 11").types("x").shows("not found").types("\x03").shows("› a draft");
}

#[test]
fn a_draft_for_a_session_that_is_removed_goes_to_no_other() {
    let world = started();
    world.session("web");
    let mut outer = crate::front::dashboard::top(&world);
    outer.types("/api\r").shows("━━ api").types("\rfor api alone").shows("› for api alone");
    world.run(&["rm", "api"]).exits(Exit::Success);
    outer.shows("`api` has been removed").types("/\x03").shows("━━ web").types("mhello\r").shows("re: hello");
    assert!(!world.prompts("web")[0].contains("for api alone"));
}
