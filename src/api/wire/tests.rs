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
