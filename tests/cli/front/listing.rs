//! `ls`, on a terminal and in a pipe.

use crate::support::*;

fn on_terminal(world: &World, columns: u16, no_color: &str) -> Outer {
    let mut outer = Outer::run(world.command(&["ls"]).env("NO_COLOR", no_color), 24, columns);
    outer.exits(Exit::Success);
    outer
}

fn with_wide_words() -> World {
    let world = World::new();
    for (name, summary) in [("api", "日本語のページング".repeat(20)), ("a-rather-long-name", "short\tone".into())]
    {
        world.session(name);
        world.ask(name, &format!("@done {summary}"), Exit::Success);
    }
    world
}

#[test]
fn the_table_takes_one_row_for_each_session_at_any_width() {
    let world = with_wide_words();
    for columns in [30, 45, 61, 80, 200] {
        let text = on_terminal(&world, columns, "").text();
        let rows: Vec<_> = text.lines().filter(|row| !row.is_empty()).collect();
        assert_eq!(rows.len(), 3, "{text}");
        assert!(
            rows[1..].iter().all(|row| row.find("idle").map(|at| row[..at].chars().count()) == rows[0].find("STATE")),
            "{text}"
        );
        assert_eq!(rows[1].contains("日本語") && rows[1].trim_end().ends_with('…'), columns > 45, "{text}");
    }
}

#[test]
fn colour_is_for_a_terminal_without_no_color() {
    let world = with_wide_words();
    assert!(on_terminal(&world, 80, "").received.contains("38;5;"));
    assert!(!on_terminal(&world, 80, "1").received.contains('\x1b'));
}

#[test]
fn a_pipe_gets_one_whole_plain_line_for_each_session() {
    let expected = format!(
        "api\ttest\tidle\tdone\t-\t-\t-\t{}\na-rather-long-name\ttest\tidle\tdone\t-\t-\t-\tshort one\n",
        "日本語のページング".repeat(20)
    );
    assert_eq!(with_wide_words().run(&["ls"]).exits(Exit::Success).stdout, expected);
}

#[test]
fn an_empty_list_says_what_to_type() {
    let ran = World::new().run(&["ls"]).exits(Exit::Success);
    assert!(ran.stdout.is_empty() && ran.stderr.contains("lanemux new"));
}

#[test]
fn a_silent_turn_shows_for_how_long() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "never", "");
    eventually("the silence shows", || world.run(&["ls"]).stdout.contains("silent for ").then_some(()));
}
