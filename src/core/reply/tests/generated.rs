//! Replies made of statements that are decorated, quoted, fenced, put in any order and cut into chunks.
//!
//! The seed is fixed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give a longer run, or another.

use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Meaning {
    Ship,
    Block,
    Done,
    /// A label that takes a success back, unless it is quoted.
    Contradiction,
    /// This turn's nonce with a status that is no success.
    FailedSentinel,
    Prose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wrapping {
    None,
    Quote,
    Think,
    Fence(&'static str),
    UnclosedFence,
    Indent,
}

#[derive(Clone, Debug)]
struct Statement {
    meaning: Meaning,
    wrapping: Wrapping,
    text: String,
}

/// Each takes a label as `L` and a value as `V`.
const DECORATIONS: [&str; 22] = [
    "L: V",
    "L: V",
    "L: V",
    "**L: V**",
    "**L:** V",
    "**L**: **V**",
    "_L: V_",
    "`L: V`",
    "L: `V`",
    "## L: V",
    "### **L:** V.",
    "✅ L: V",
    "L: ❌ V",
    "- L: V",
    "* **L:** V",
    "2. L: V",
    "\"L: V\"",
    "“L: V”",
    "| L: V |",
    "| a.rs | L: V |",
    "<b>L:</b> V",
    "  L:   V  ",
];

const VERDICT_DECORATIONS: [&str; 6] = ["| L | **V** |", "## L\n\n**V**", "L:\nV", "L — V", "L - V", "L：V"];

fn labelled(labels: &'static [&str], values: &'static [&str], more: &[&'static str]) -> BoxedStrategy<String> {
    let decorate = |(label, value, decoration): (&str, &str, &str)| {
        let (before, after) = decoration.split_once('V').unwrap();
        format!("{}{value}{after}", before.replace('L', label))
    };
    (select(labels), select(values), select([&DECORATIONS[..], more].concat())).prop_map(decorate).boxed()
}

fn sentinel(status: &'static str, verdict: Option<&'static str>) -> BoxedStrategy<String> {
    let object = serde_json::json!({ "mc_signal": status, "nonce": "0a1b2c3d", "summary": "it", "verdict": verdict });
    select(vec![object.to_string(), format!("`{object}`"), format!("{object:#}"), format!("- {object}")]).boxed()
}

fn bare_ship() -> impl Strategy<Value = String> {
    let lines =
        ["VERDICT: SHIP", "**Final verdict:** ship.", "## Verdict\n\n✅ **SHIP**", "| Verdict | SHIP |", "SHIP"];
    let sentinel = r#"{"mc_signal":"done","nonce":"0a1b2c3d","summary":"","verdict":"SHIP"}"#;
    select([&lines[..], &[sentinel]].concat()).prop_map(String::from)
}

fn statement() -> impl Strategy<Value = Statement> {
    const LABELS: [&str; 4] = ["VERDICT", "Verdict", "Final verdict", "Overall Verdict"];
    let with = |meaning, text: BoxedStrategy<String>| text.prop_map(move |text| (meaning, text));
    let blocks = &["BLOCK", "Block", "BLOCKED", "DO NOT SHIP", "BLOCK (it leaks)"];
    let prose = ["The page is lost.", "## Findings", "- a long line", "---", "src/a.rs:12 is fine"];
    let meant = prop_oneof![
        4 => with(Meaning::Ship, labelled(&LABELS, &["SHIP", "ship"], &VERDICT_DECORATIONS)),
        1 => with(Meaning::Ship, sentinel("done", Some("SHIP"))),
        3 => with(Meaning::Block, labelled(&LABELS, blocks, &VERDICT_DECORATIONS)),
        1 => with(Meaning::Block, labelled(&["Previous verdict", "My own verdict"], blocks, &[])),
        1 => with(Meaning::Block, sentinel("done", Some("BLOCK"))),
        3 => with(Meaning::Done, labelled(&["DONE"], &["paging added"], &[])),
        1 => with(Meaning::Done, sentinel("done", None)),
        2 => with(Meaning::Contradiction, labelled(&["NOT DONE", "FAILED", "QUESTION", "WAITING"], &["the tests"], &[])),
        1 => with(Meaning::FailedSentinel, sentinel("failed", None)),
        2 => with(Meaning::Prose, select(prose.to_vec()).prop_map(String::from).boxed()),
    ];
    let wrappings =
        [Wrapping::Quote, Wrapping::Think, Wrapping::Fence("```"), Wrapping::Fence("~~~~"), Wrapping::Indent];
    let wrapping =
        prop_oneof![14 => Just(Wrapping::None), 5 => select(wrappings.to_vec()), 1 => Just(Wrapping::UnclosedFence)];
    (meant, wrapping).prop_map(|((meaning, text), wrapping)| {
        let text = match wrapping {
            Wrapping::None => text,
            Wrapping::Quote => format!("> {}", text.replace('\n', "\n> ")),
            Wrapping::Indent => format!("    {}", text.replace('\n', "\n    ")),
            Wrapping::Think => format!("<think>\n{text}\n</think>"),
            Wrapping::Fence(fence) => format!("{fence}\n{text}\n{fence}"),
            // No other fence is as long, so nothing closes it.
            Wrapping::UnclosedFence => format!("`````text\n{text}"),
        };
        Statement { meaning, wrapping, text }
    })
}

/// The reply that is left when the driver has had these chunks.
fn without_leading_thought(message: &str, chunk_chars: usize) -> String {
    let mut splitter = ThinkingSplitter::default();
    let mut reply = String::new();
    for chunk in Vec::from_iter(message.chars()).chunks(chunk_chars).map(String::from_iter) {
        reply += &if reply.is_empty() { splitter.push(&chunk).reply } else { chunk };
    }
    reply + &splitter.finish().reply
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    config.cases = config.cases.max(5000);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_ship_stands_with_a_word_beside_it(
        ships in prop::collection::vec(bare_ship(), 0..3),
        signals_ship: bool,
        word in prop_oneof!["[a-z]{2,3}", "[A-Za-z]{8,12}", "\\p{Han}{1,4}", "\\p{Cyrillic}{2,}[а-я]", "[0-9]{1,4}", "[?❌👎⚠]"],
        place: prop::sample::Index,
        around in select(&["W", " W ", "\nW\n", "\n> W\n", "\n```\nW\n```\n", "<!-- W -->", "<think>W</think>"][..]),
    ) {
        prop_assume!(word != "mc" && (signals_ship || !ships.is_empty()));
        let ship = signal(Status::Done, Some(Verdict::Ship));
        let signalled = signals_ship.then(|| ship.clone());
        let mut reply = ships.join("\n\n");
        prop_assert_eq!(read(&reply, TURN, signalled.clone()).verdict, Some(Verdict::Ship), "{}", reply);

        let in_summary = Stated { summary: Some(word.clone()), ..ship };
        prop_assert_eq!(read(&reply, TURN, Some(in_summary)).verdict, None);
        let is_gap = |at: &usize| reply.is_char_boundary(*at) && !reply[..*at].ends_with(char::is_alphanumeric);
        let gaps: Vec<_> = (0..=reply.len()).filter(is_gap).collect();
        reply.insert_str(*place.get(&gaps), &format!("{} ", around.replace('W', &word)));
        prop_assert_eq!(read(&reply, TURN, signalled).verdict, None, "{}", reply);
    }

    #[test]
    fn no_block_and_no_later_contradiction_leaves_a_success(
        statements in prop::collection::vec(statement(), 1..6),
        separator in select(&["\n", "\n\n", "\r\n\r\n"][..]),
        chunk_chars in 1..40usize,
        signals_ship: bool,
    ) {
        let message = statements.iter().map(|statement| &*statement.text).collect::<Vec<_>>().join(separator);
        let reply = without_leading_thought(&message, chunk_chars);
        let is_own = |statement: &Statement| !matches!(statement.wrapping, Wrapping::Quote | Wrapping::Think);
        let last = |is_it: &dyn Fn(&Statement) -> bool| statements.iter().rposition(is_it);
        let last_said = |meanings: &[Meaning]| last(&|it| meanings.contains(&it.meaning) && is_own(it));
        let last_contradiction = last_said(&[Meaning::Contradiction])
            .max(last(&|it| it.meaning == Meaning::FailedSentinel && it.wrapping != Wrapping::Think));

        let signal = signals_ship.then(|| signal(Status::Done, Some(Verdict::Ship)));
        if read(&reply, TURN, signal).verdict == Some(Verdict::Ship) {
            prop_assert_eq!(last_said(&[Meaning::Block]), None, "{}", message);
            prop_assert_eq!(last_contradiction, None, "{}", message);
            prop_assert_eq!(last_said(&[Meaning::Prose]).filter(|at| statements[*at].text != "---"), None);
        }
        if outcome(&reply).is_some_and(|(_, status, _)| status.is_success()) {
            // A sentinel with a verdict says `done` too.
            let last_success = last_said(&[Meaning::Done]).max(last(&|it| it.text.contains("\"done\"") && is_own(it)));
            prop_assert!(last_success > last_contradiction, "{}", message);
        }
    }
}
