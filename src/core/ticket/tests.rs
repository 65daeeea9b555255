use proptest::prelude::*;

use super::*;

#[test]
fn a_ticket_is_named_by_its_first_line_of_words() {
    for ticket in [
        "Add paging\nmore",
        "\n\n# Add paging\r\nmore",
        "---\nid: 7\n---\n## Add paging\n\nmore\n",
        "Add   paging\r====\rmore",
        "<!-- Say what\nyou want -->\n\n# Add paging\nmore",
    ] {
        assert_eq!(split_ticket(ticket), ("Add paging".into(), "more".into()), "{ticket:?}");
    }
    assert_eq!(split_ticket("Add a flag\n--verbose logs").1, "--verbose logs");
    assert_eq!(split_ticket("#12 is broken").0, "#12 is broken");
    assert_eq!(split_ticket("---\nid: 7\n---").0, "id: 7");
}

#[test]
fn front_matter_may_name_the_title() {
    for matter in [
        "---\ntitle: It's: paging\n---",
        "---\nTitle: 'It''s: paging'\n---",
        "---\ntitle: >-\n  It's:\n  paging\nid: 7\n---",
        "+++\ntitle = \"It's: paging\"\n+++",
    ] {
        assert_eq!(
            split_ticket(&format!("{matter}\n## Description\nmore")),
            ("It's: paging".into(), "## Description\nmore".into())
        );
    }
    assert_eq!(split_ticket("---\ntitle: 2024\n---").0, "2024");
}

fn read(file: &str, text: &str) -> Tickets {
    let mut read = Tickets::default();
    read.read(file, text);
    read
}

#[test]
fn after_is_read_in_each_way_that_people_write_it() {
    let lists = [
        "a, 12",
        "[a, 12]",
        "['a', \"12\"]",
        "a, #12",
        "\n  - a\n  - 12",
        "\n- a # first\n\n- #12",
        "\n\t- a\n\t- 12",
        "[a,\n  12,\n]",
    ];
    for list in lists {
        for text in [
            format!("---\nowner: @ann\nafter: {list}\nnote: a: b\n---\nDo"),
            format!("\u{feff}\r\n--- \r\nAfter:{list}\r\n---\r\nDo"),
        ] {
            let Tickets { tickets, faults } = read("t.md", &text);
            assert_eq!((&tickets[0].after[..], faults), (&["a".to_owned(), "12".into()][..], vec![]), "{text:?}");
        }
    }
    assert_eq!(read("t.md", "+++\nafter = ['a', 12]\n+++\nDo").tickets[0].after, ["a", "12"]);
}

#[test]
fn a_key_within_another_is_not_the_tickets() {
    let Tickets { tickets, .. } = read("t.md", "---\nowner:\n  name: Ann\npriority: high\nhold: Yes\n---\nDo");
    assert_eq!((&*tickets[0].name, tickets[0].priority, tickets[0].hold), ("t", Some(1), true));
}

#[test]
fn a_name_is_made_from_the_files() {
    for (file, name) in [
        ("a/TASK-1.2.md", "TASK-1.2"),
        ("task-7 - Café menu (v2).md", "task-7-cafe-menu-v2"),
        ("Cafe\u{301} l'été.md", "cafe-lete"),
        ("wait....md", "wait"),
    ] {
        assert_eq!(read(file, "Do").tickets[0].name, name);
    }
}

#[test]
fn each_fault_has_its_line() {
    let lines = |file, text| Vec::from_iter(read(file, text).faults.iter().map(|fault| fault.origin.line));
    assert_eq!(lines("t.md", "---\npriority: soon\nid: 1\nhold: maybe\nafter: [a\nhold: no\n---\nDo"), [2, 4, 5, 6]);
    assert_eq!(lines("t.md", "\n---\nafter: a\nDo"), [2]);
    assert_eq!(lines("t.md", "+++\nid = 1\nafter = a\n+++"), [3]);
    assert_eq!(lines("t.json", "[\n{\"title\": \"a\"},\n7,\n{\"body\": 1}\n]\n{"), [3, 4, 4, 6]);
    assert_eq!(lines("t.jsonl", "{\n\n{\"title\": \"a\"}\nno"), [1, 4]);
}

#[test]
fn an_issue_is_named_by_its_number() {
    let Tickets { tickets, .. } =
        read("-", r#"[{"number": 7, "title": "--- Add", "body": "a\r\nb", "labels": [{"name": "x"}]}]"#);
    let text = tickets[0].text.as_deref().unwrap();
    assert_eq!((&*tickets[0].name, split_ticket(text)), ("issue-7", ("--- Add".into(), "a\nb".into())));
}

#[test]
fn an_export_may_write_numbers_in_its_own_way_and_may_not_be_empty() {
    for number in ["12", "12.0", "\"12\""] {
        let Tickets { tickets, faults } =
            read("a.json", &format!(r#"{{"number": {number}, "title": "A", "priority": {number}}}"#));
        assert_eq!((&*tickets[0].name, tickets[0].priority, faults.len()), ("issue-12", Some(12), 0));
    }
    assert_eq!(["a.json", "a.jsonl", "-"].map(|file| read(file, "\n").faults.len()), [1; 3]);
}

proptest! {
    #[test]
    fn no_text_makes_a_reader_panic(text in "(---\n|\\+\\+\\+\n|after:|title: |name = |[\\[\\]{}\"'#&*|>:, \n\t-]|é|1|a)*") {
        ["t.md", "t.json", "t.jsonl"].into_iter().for_each(|file| drop(read(file, &text)));
        split_ticket(&text);
    }
}
