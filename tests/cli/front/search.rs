//! `search`.

use crate::support::*;

fn found(world: &World, words: &str) -> Vec<String> {
    let hits = world.json(&["search", "--", words], Exit::Success);
    let place = |hit: &Value| format!("{} {} {}", text(&hit["session"]), hit["turn"], text(&hit["kind"]));
    hits.as_array().unwrap().iter().map(place).collect()
}

#[test]
fn words_are_found_the_newest_first_even_across_chunks_and_while_a_turn_runs() {
    let world = World::new();
    world.session("api");
    world.session("ui");
    world.ask("api", "@part Connec\n@part tion was ref\n@say used by the café", Exit::Success);
    world.post("ui", "@part refu\n@part sed: no conn\n@wait go\n@part ection");
    eventually("the running turn is found", || Some(found(&world, "refused")).filter(|hits| hits.len() == 2));
    world.open("go");
    world.await_listed("ui", "state", "idle");

    assert_eq!(found(&world, "REFUSED connection"), ["ui 1 reply", "api 1 reply"]);
    assert_eq!(found(&world, "cafe"), ["api 1 reply", "api 1 prompt"]);
    let hits = world.json(&["search", "refused", "--session", "api"], Exit::Success);
    assert_eq!(each(&hits, "excerpt"), ["Connection was refused by the café"]);
}

#[test]
fn words_are_found_in_text_that_has_no_spaces() {
    let world = World::new();
    world.session("api");
    let padding = "这是很长的前言".repeat(10);
    world.ask("api", &format!("@say {padding}调用checkout时发生超时错误。サーバーが落ちた"), Exit::Success);
    for words in ["checkout", "超时", "checkout时", "超时 错误", "サーバー"] {
        assert_eq!(found(&world, words), ["api 1 reply", "api 1 prompt"], "{words}");
    }
    assert!(found(&world, "时超").is_empty());
    assert!(text(&world.json(&["search", "超时"], Exit::Success)[0]["excerpt"]).contains("发生超时"));
}

#[test]
fn no_text_is_query_syntax() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@say NOT a AND b, near(\"c\") words:d -e f* src/orders.rs", Exit::Success);
    for words in ["NOT a", "a AND b", "NEAR(\"c", "words:d", "-e", "f*", "^b", "src/orders.rs", "'a'", "{words}: a"] {
        assert_eq!(found(&world, words).len(), 2, "{words}");
    }
    for words in ["a OR zebra", "ord*", "*", "\"", "(", "'; DROP TABLE log; --"] {
        assert!(found(&world, words).is_empty(), "{words}");
    }
    world.error(&["search", " "], Exit::Usage);
    world.error(&["search", &"a ".repeat(10_000)], Exit::Usage);
    world.error(&["search", "a", "--session", "apo"], Exit::NotFound);
}

fn with_sixty_messages() -> World {
    let world = World::new();
    world.session("api");
    world.ask("api", "@messages 60", Exit::Success);
    world
}

#[test]
fn fifty_hits_are_given_unless_the_limit_is_raised() {
    let world = with_sixty_messages();
    assert_eq!(found(&world, "message").len(), 50);
    assert_eq!(world.json(&["search", "message", "--limit", "1000"], Exit::Success).as_array().unwrap().len(), 60);
}

#[test]
fn a_removed_session_is_forgotten() {
    let world = with_sixty_messages();
    assert_eq!(found(&world, "message").len(), 50);
    world.run(&["rm", "api"]).exits(Exit::Success);
    world.session("api");
    world.ask("api", "@say another", Exit::Success);
    assert_eq!((found(&world, "message").len(), found(&world, "another").len()), (0, 2));
}
