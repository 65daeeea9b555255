mod reference;

use serde_json::{from_value, json};

use super::*;
use crate::base::error::Error;

#[test]
fn a_newer_hubs_words_are_tolerated_and_are_no_success() {
    let mut result = json!(TurnResult::new("api", None, Status::Done));
    result["status"] = json!("parked");
    result["verdict"] = json!("MAYBE");
    result["channel"] = json!("telepathy");
    result["error"] = json!({ "code": "moon.full", "message": "too dear" });
    let result: TurnResult = from_value(result).unwrap();
    assert_eq!((result.status, result.verdict, result.exit_code()), (Status::Unknown, None, 1));
    let error: Error = result.error.unwrap();
    assert_eq!((json!(error)["code"].as_str(), error.exit_code()), (Some("moon.full"), 1));

    let record = json!({ "seq": 1, "turn": null, "at": "2026-01-01T00:00:00Z", "kind": "song", "notes": [1] });
    assert_eq!(from_value::<Record>(record).unwrap().entry, Entry::Unknown);
    assert!(matches!(from_value(json!({ "paused": { "until": 3 } })).unwrap(), Progress::Unknown(_)));
}

#[test]
fn a_person_cannot_type_the_fallback() {
    assert!("unknown".parse::<Status>().is_err() && "unknown".parse::<Class>().is_err());
}

#[test]
fn only_commands_are_pointed_at_the_host() {
    let mut text = "lanemux has kept it; see `lanemux log api`, then: lanemux rm api".to_owned();
    from_host::mark_commands(&mut text, "big");
    assert_eq!(text, "lanemux has kept it; see `lanemux --host big log api`, then: lanemux --host big rm api");
}

#[test]
fn names_and_hints_are_restated_at_any_depth_and_only_in_what_a_host_has_sent() {
    let error = Some(Error::usage("it failed").hint("lanemux log api"));
    let result = TurnResult { error, ..TurnResult::new("api", None, Status::Failed) };
    let mail = |thread: &str| {
        json!({ "id": "m1", "from": "api", "class": "result", "thread": thread, "text": "api", "result": result,
                "at": "2026-01-01T00:00:00Z", "read": false, "held": false })
    };
    let line = json!([mail("api"), mail("plan")]).to_string();

    let theirs = json!(from_host::read::<Vec<MessageView>>("big", line.as_bytes()).unwrap());
    assert_eq!([&theirs[0]["from"], &theirs[0]["thread"], &theirs[0]["result"]["session"]], ["big/api"; 3]);
    assert_eq!(theirs[0]["result"]["error"]["hint"], "lanemux --host big log api");
    assert_eq!([&theirs[0]["text"], &theirs[1]["thread"]], ["api", "plan"]);

    let ours: Vec<MessageView> = serde_json::from_str(&line).unwrap();
    assert_eq!((ours[0].from.as_deref(), ours[0].result.as_ref()), (Some("api"), Some(&result)));
}
