use std::collections::BTreeSet;

use serde_json::{Value, from_value, json};

use super::*;

#[test]
fn each_row_has_a_word_of_its_own() {
    let words: BTreeSet<_> = Request::TABLE.iter().map(|row| row.word).collect();
    assert_eq!(words.len(), Request::TABLE.len());
}

/// The hub takes whoever makes one of these for the person, so none may be added by accident.
#[test]
fn only_three_requests_change_anything_for_a_caller_that_is_not_looked_for() {
    let changes = Request::TABLE.iter().filter(|row| ![Effect::Look, Effect::Watch].contains(&row.effect));
    let open: Vec<_> = changes.filter(|row| row.who == Who::Anyone).map(|row| row.word).collect();
    assert_eq!(open, ["signalled", "hubRestart", "lifeline"]);
}

/// A request may be listed here only if `core/session/access/confinement.rs` vets all that it can name.
#[test]
fn a_request_is_refused_in_a_sandbox_unless_it_is_listed_here() {
    let words =
        |inside| Vec::from_iter(Request::TABLE.iter().filter(|row| row.inside == inside).map(|row| row.word)).join(" ");
    assert_eq!(words(Inside::AlsoAncestors), "send");
    assert_eq!(
        words(Inside::OwnFamily),
        "create delete stop resume reset tag list ls ls.lines show log identify harvest queue withdraw cancel cancelMessage \
         signal hostRefused inbox digest markRead pending answer choose visitedHosts"
    );
}

#[test]
fn requests_keep_the_json_of_release_0_2() {
    let filter = json!({ "all": false, "review_box": null, "states": [], "tags": [] });
    for (word, json) in [
        ("hubStop", json!("hubStop")),
        ("cancel", json!({ "cancel": { "name": "api" } })),
        ("delete", json!({ "delete": { "names": ["api"], "force": true, "isUnasked": false } })),
        ("lane.show", json!({ "lane": { "show": { "name": "api" } } })),
        ("ls", json!({ "ls": { "filter": filter, "as_lines": false } })),
        ("ls.lines", json!({ "ls": { "filter": filter, "as_lines": true } })),
    ] {
        let request: Request = from_value(json.clone()).unwrap();
        assert_eq!((request.row().word, &json!(request)), (word, &json));
        for routed in [json!({ "relayed": { "visitor": null, "request": json } }), json] {
            assert_eq!(json!(from_value::<Routed>(routed.clone()).unwrap()), routed);
        }
    }
}

#[test]
fn what_is_no_request_is_an_error() {
    let relayed = |request: Value| json!({ "relayed": { "visitor": null, "request": request } });
    let with_bad_visitor = json!({ "relayed": { "visitor": 7, "request": "identify" } });
    let twice_relayed = relayed(relayed(json!("identify")));
    for json in
        [json!(7), json!({}), json!("lane"), json!("cancel"), json!({ "ls": 7 }), with_bad_visitor, twice_relayed]
    {
        assert!(from_value::<Routed>(json.clone()).is_err(), "{json}");
    }
}
