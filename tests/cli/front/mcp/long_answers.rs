//! Answers that are longer than an agent passes on to its model. [`Outside::call`] checks the size of each.

use std::fs;

use regex::Regex;

use super::{ANSWER_BYTES, Outside, size_of_answer};
use crate::support::*;

/// Text that is longer in JSON and in bytes than it is in characters. Each line is different.
fn awkward_text(name: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("{name} {line}: \"超时\" C:\\é\t🙂")).collect::<Vec<_>>().join("\n")
}

fn numbers_in(advice: &Value, pattern: &str) -> Option<Vec<u64>> {
    let found = Regex::new(pattern).unwrap().captures(advice.as_str()?)?;
    Some(found.iter().skip(1).map(|number| number.unwrap().as_str().parse().unwrap()).collect())
}

impl Outside {
    fn as_lead(world: &World) -> Self {
        let mut lead = Self::connect(world, &["--from", "lead"]);
        lead.call("list", json!({}));
        lead
    }

    /// Follows the advice from an answer's first part to its last. It gives the whole, and the last part's advice.
    fn read_on(&mut self, (mut whole, mut advice): (Value, Value)) -> (Value, Value) {
        while let Some(next) = numbers_in(&advice, r"call `more` with answer (\d+) and part (\d+)") {
            let mut part;
            (part, advice) = self.call("more", json!({ "answer": next[0], "part": next[1] }));
            match (whole.pointer_mut(text(&part["continues"])).unwrap(), part["with"].take()) {
                (Value::String(start), Value::String(rest)) => *start += &rest,
                (Value::Array(start), Value::Array(rest)) => start.extend(rest),
                other => panic!("{other:?} cannot be joined"),
            }
        }
        (whole, advice)
    }

    fn call_whole(&mut self, tool: &str, arguments: Value) -> (Value, Value) {
        let first = self.call(tool, arguments);
        self.read_on(first)
    }

    /// Follows the offsets of `diff` or `log`, from this one on.
    fn read_from(&mut self, tool: &str, offset: u64) -> String {
        let (mut whole, mut next) = (String::new(), Some(vec![offset]));
        while let Some(offset) = next {
            let (page, advice) = self.call(tool, json!({ "session": "api", "offset": offset[0] }));
            whole += text(&page[tool]);
            next = numbers_in(&advice, r"call again with the offset (\d+)");
        }
        whole
    }

    /// The server answers this only once it has marked the mail of its last answer.
    fn unread(&mut self, world: &World) -> Value {
        self.call("cancel", json!({ "session": "nobody" }));
        world.listed("lead")["unread"].take()
    }
}

fn mail_lead(world: &World, text: &str) {
    Running::spawn(&mut world.command(&["--from", "peer", "send", "lead", "-"]), text.as_bytes())
        .wait()
        .exits(Exit::Success);
}

#[test]
fn a_long_inbox_comes_a_page_at_a_time_and_the_rest_stays_unread() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    let sent: Vec<_> = (0..20).map(|mail| awkward_text(&format!("mail {mail}"), 10 + 8 * mail)).collect();
    sent.iter().for_each(|text| mail_lead(&world, text));

    let (mut received, mut after) = (Vec::new(), None);
    loop {
        let (page, advice) = lead.call("inbox", json!({ "after": after }));
        received.extend(each(&page, "text").into_iter().cloned());
        assert_eq!(lead.unread(&world), sent.len() - received.len());
        if advice.is_null() {
            break;
        }
        after = numbers_in(&advice, r#"More is unread.* after "m(\d+)""#).map(|id| format!("m{}", id[0]));
        assert!(after.is_some(), "{advice}");
    }
    assert_eq!(received, sent);
}

#[test]
fn a_mail_that_is_longer_than_an_answer_is_read_only_with_its_last_part() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    let sent = [awkward_text("lines", 3000), "超".repeat(40_000), "\u{1}".repeat(5000)];
    sent.iter().for_each(|text| mail_lead(&world, text));

    for (done, mail) in sent.iter().enumerate() {
        let first = lead.call("inbox", json!({}));
        assert_eq!(lead.unread(&world), sent.len() - done);
        let (whole, advice) = lead.read_on(first);
        assert_eq!(each(&whole, "text"), [mail]);
        assert_eq!(advice.is_null(), done == 2, "{advice}");
    }
    assert_eq!(lead.unread(&world), 0);
    assert_eq!(lead.call_whole("inbox", json!({ "message": "m2" })).0[0]["text"], sent[1]);

    for (answer, part) in [(1, 0), (1, 1000), (99, 2)] {
        assert_eq!(lead.call("more", json!({ "answer": answer, "part": part })).0["error"]["code"], "usage");
    }
}

#[test]
fn a_mail_stays_unread_while_a_part_has_been_skipped() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    mail_lead(&world, &"x".repeat(2 * ANSWER_BYTES));
    assert!(text(&lead.call("inbox", json!({})).1).contains("part 1 of 3"));
    for (part, unread) in [(3, 1), (2, 0)] {
        lead.call("more", json!({ "answer": 1, "part": part }));
        assert_eq!(lead.unread(&world), unread);
    }
}

#[test]
fn a_wait_for_mail_after_a_message_still_waits() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    let (_, advice) = lead.call("inbox", json!({ "after": "m1", "wait": true, "timeout": 0.05 }));
    assert!(text(&advice).contains("No message has come yet"), "{advice}");
}

#[test]
fn a_long_mail_can_be_passed_over() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    mail_lead(&world, &awkward_text("too long to bother", 3000));
    mail_lead(&world, "short");
    assert!(text(&lead.call("inbox", json!({})).1).contains(r#"with after "m1""#));
    assert_eq!(each(&lead.call("inbox", json!({ "after": "m1" })).0, "text"), ["short"]);
    assert_eq!(lead.unread(&world), 1);
}

#[test]
fn a_digest_is_read_only_with_its_last_part() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    (0..6).for_each(|mail| mail_lead(&world, &awkward_text(&format!("mail {mail}"), 150)));
    let expected = world.json(&["inbox", "lead", "--digest", "--dry-run"], Exit::Success);
    let first = lead.call("inbox", json!({ "digest": true }));
    assert_eq!(lead.unread(&world), 6);
    assert_eq!(lead.read_on(first).0, expected);
    assert_eq!(lead.unread(&world), 0);
}

#[test]
fn long_replies_come_whole_and_a_result_that_was_not_read_is_still_reported() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    fs::write(world.project().join("report"), awkward_text("report", 1200)).unwrap();
    for name in ["api", "ui"] {
        lead.call("new", json!({ "name": name, "text": "@wait go\n@sh cat report\n@done written" }));
    }
    world.open("go");
    let first = lead.call("harvest", json!({ "wait": true }));
    assert_eq!((&first.0[0]["status"], &first.0[0]["summary"]), (&json!("done"), &json!("written")));
    world.await_listed("lead", "unread", 2);
    assert_eq!(lead.read_on(first).0, world.json(&["harvest", "api", "ui"], Exit::Success));
    assert_eq!(lead.unread(&world), 0);

    let (sent, _) = lead.call_whole("send", json!({ "session": "api", "text": "@sh cat report\n@done again" }));
    assert_eq!(sent["result"]["reply"], world.harvest("api", Exit::Success)["reply"]);
    assert!(text(&sent["result"]["reply"]).len() > 3 * ANSWER_BYTES);
}

#[test]
fn a_long_list_comes_in_parts() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    (0..40).for_each(|number| drop(world.run(&["--from", &format!("peer{number}"), "inbox"]).exits(Exit::Success)));
    let first = lead.call("list", json!({}));
    assert!(first.0.as_array().unwrap().len() < 41);
    assert_eq!(lead.read_on(first).0.as_array().unwrap().len(), 41);
}

#[test]
fn an_error_about_a_long_argument_fits_one_answer() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    let long = "超".repeat(20_000);
    for arguments in
        [json!({ "session": "api", "text": "hi", "class": long }), json!({ "wait": long }), json!({ &long: 1 })]
    {
        let result = lead.request("tools/call", json!({ "name": "send", "arguments": arguments }));
        assert!(result["isError"] == true && size_of_answer(&result) <= ANSWER_BYTES);
    }
}

#[test]
fn a_long_error_comes_in_parts() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    let long = "超".repeat(20_000);
    world.configure(&format!("[harness.loud]\nargv = ['{long}']"));
    let first = lead.call("new", json!({ "name": "api", "harness": "loud" }));
    assert!(first.0["error"]["code"].is_string() && text(&first.1).contains("`more`"));
    assert_eq!(lead.read_on(first).0["error"], world.run(&["new", "api", "-m", "loud", "--json"]).error());
}

#[test]
fn a_diff_is_made_once_for_all_its_pages() {
    let world = World::for_lanes("", "");
    let mut lead = Outside::as_lead(&world);
    let (api, _) = lead.call("new", json!({ "name": "api", "worktree": true }));
    let folder = std::path::PathBuf::from(text(&api["cwd"]));
    fs::write(folder.join("lines"), awkward_text("line", 3000)).unwrap();
    fs::write(folder.join("one-line"), "\"超\"".repeat(9000)).unwrap();
    let diff = || world.run(&["diff", "api"]).exits(Exit::Success).stdout;
    let before = diff();

    let first = lead.call("diff", json!({ "session": "api" })).0["diff"].take();
    // A page that was cut from a new diff would now start somewhere else.
    fs::write(folder.join("earlier"), "a file that comes first\n").unwrap();
    assert_eq!(text(&first).to_owned() + &lead.read_from("diff", text(&first).len() as u64), before);
    assert_eq!(lead.read_from("diff", 0), diff());

    let (_, advice) = Outside::as_lead(&world).call("diff", json!({ "session": "api", "offset": 5 }));
    assert!(text(&advice).contains("read afresh"), "{advice}");
    assert_eq!(lead.call("diff", json!({ "session": "api", "offset": u64::MAX })).0["diff"], "");
}

#[test]
fn a_log_gives_its_end_and_then_all_of_it() {
    let world = World::new();
    let mut lead = Outside::as_lead(&world);
    world.session("api");
    world.ask("api", "@flood 9000\n@done flooded", Exit::Success);
    let (end, advice) = lead.call("log", json!({ "session": "api" }));
    assert!(text(&end["log"]).contains("done: flooded") && text(&advice).contains("the offset 0"), "{advice}");
    let whole = lead.read_from("log", 0);
    assert!(whole.ends_with(text(&end["log"])));
    assert_eq!(whole.matches("chunk ").count(), 9000);
}
