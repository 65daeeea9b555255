mod reference;

use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::api::wire::Policy;
use crate::base::error::Result;

fn parse(source: &str) -> Result<Config> {
    Config::parse(source, Path::new("config.toml"))
}

#[test]
fn every_built_in_resolves_and_has_a_read_only_review_box() {
    let config = Config::default();
    assert_eq!(config.names().next(), Some("claude"));
    for name in config.names() {
        assert_eq!(config.resolve(name).unwrap().policy, None);
        assert_eq!(config.resolve(&format!("{name}-review-box")).unwrap().policy, Some(Policy::ReadOnly));
    }
}

#[test]
fn a_built_ins_name_changes_only_the_keys_given() {
    let config = parse("[harness.codex]\npolicy = 'all'\nstall_timeout = 90\nmodes.ask = 'mine'").unwrap();
    let codex = config.resolve("codex").unwrap();
    assert_eq!(codex.argv, ["codex-acp"]);
    assert_eq!(codex.stall_timeout.0, Duration::from_secs(90));
    assert_eq!((&*codex.modes[&Policy::Ask], &*codex.modes[&Policy::Edits]), ("mine", "workspace-write"));

    let reviewer = config.resolve("codex-review-box").unwrap();
    assert_eq!((reviewer.policy, reviewer.stall_timeout), (Some(Policy::ReadOnly), codex.stall_timeout));
}

#[test]
fn another_program_is_never_swapped_for_the_built_ins_package() {
    assert_eq!(parse("[harness.codex]\nargv = ['my-fork']").unwrap().resolve("codex").unwrap().npx, None);
}

#[test]
fn a_mistake_names_the_file_line_and_key() {
    for (source, expected) in [
        ("\nwake_dealy = '2s'", "config.toml:2: `wake_dealy`: unknown field"),
        ("wake_delay = 'soon'", "config.toml:1: `wake_delay`: `soon` is not a duration"),
        ("[harness.a]\nargv = [\n  3,\n]", "config.toml:3: `argv`: invalid type"),
        ("[harness.a]\nargv = ['a']\nready = '('", "config.toml:3: `ready`: not a regular expression"),
        ("[harness.a]\nargv = ['a']\ntransport = 'external'", "config.toml:3: `transport`: `external` is not one of"),
        ("\n[harness.a]\nfooter = false", "config.toml:2: `harness.a`: the harness `a` needs `argv`"),
        ("default_harness = 'codx'", "config.toml:1: `default_harness`: there is no harness `codx`; did you mean"),
    ] {
        let error = parse(source).unwrap_err();
        assert!(error.message.starts_with(expected), "{error}");
        assert_eq!(error.exit_code(), 2);
    }
}

proptest! {
    #[test]
    fn any_text_is_a_configuration_or_an_error(source in "(\\[harness\\.a\\]|argv|wake_delay|[=\\[\\]'\n# é1]|\\PC)*") {
        prop_assert!(parse(&source).err().is_none_or(|error| error.message.starts_with("config.toml:")));
    }
}

#[test]
fn omps_model_errors_are_told_from_replies_that_start_with_a_number() {
    let error = Config::default().resolve("omp").unwrap().error.unwrap().0;
    assert!(error.is_match("Looking.\n401 bad key\nbad key (type=invalid_request_error)"));
    assert!(error.is_match(r#"529 {"type":"error"}"#));
    assert!(!error.is_match("400 tests pass.\nDONE: all green"));
}
