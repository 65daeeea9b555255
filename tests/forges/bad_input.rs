//! What is refused when the command is given.

use crate::site::Kind;
use crate::support::*;
use crate::team::Team;

on_both_forges!(each_mistake_is_refused_with_its_cure, doctor_checks_the_remote_and_the_token);

fn each_mistake_is_refused_with_its_cure(kind: Kind) {
    let team = Team::new(kind);
    let site = &team.site;
    site.edit("mate", site.open_issue("mate", "Closed", ""), json!({ "state": "closed" }));
    let is_refused = |token: &str, line: &str, parts: [&str; 2]| {
        let ran = team.run_with(&[(team.token_variable(), token)], &Vec::from_iter(line.split(' ')));
        assert!(ran.code != Some(0) && parts.iter().all(|part| ran.stderr.contains(part)), "{ran:?}");
        assert!(token.is_empty() || !ran.stderr.contains(token), "{ran:?}");
    };
    let (add, good) = ("lane add a Ticket", site.token_of("bot"));
    is_refused("", add, ["there is no token", team.token_variable()]);
    is_refused("wrong-one", add, ["does not accept the token", "use the token of a user who may push"]);
    is_refused(&site.token_of("bot-weak"), add, ["too weak", site.either("write:repository", "the scope `repo`")]);
    is_refused(&site.token_of("stranger"), add, ["stranger may not push", "use the token"]);
    is_refused(&good, "lane watch --no-sandbox --label agnet", ["did you mean `agent`?", "/labels"]);
    is_refused(&good, "lane add --issue 7", ["has no issue #7", "check the number"]);
    is_refused(&good, "lane add --issue 1", ["is closed", "reopen it"]);
    is_refused(&good, "lane add a Ticket --deliver push --auto-merge", ["--auto-merge is for", "--deliver pr"]);
    team.sh("git clone -q --bare . ../plain.git; git remote add plain ../plain.git");
    is_refused(&good, "lane add a Ticket --remote plain", ["on no forge that lanemux knows", "[forge.NAME]"]);
    assert_eq!((team.json(&["lane", "ls"], Exit::Success), site.pulls().len()), (json!([]), 0));
}

fn doctor_checks_the_remote_and_the_token(kind: Kind) {
    let team = Team::new(kind);
    let said = team.run(&["doctor"]).stdout;
    assert!(
        said.contains("git can fetch origin/main, and push") && said.contains("bot may open pull requests"),
        "{said}"
    );
    team.configure_more(&format!("token_command = 'echo {}; echo a note'", team.site.token_of("bot-weak")));
    assert!(team.run(&["doctor"]).exits(Exit::Failure).stdout.contains("the token is too weak"));
}
