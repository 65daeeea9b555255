//! The options of `lane add`. Each is declared once, in the table at the end of this file.
//!
//! The compiler then asks whether the option is a gate (`core/lane/settings.rs`), and what `lane retry` does with its flag,
//! if it takes one (`core/lane/commands.rs`).

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{AskTimeout, Cap, OnLimit, Policy};
use crate::base::time::Span;

/// Makes the types that hold a lane's options. An entry of the table has these parts, in this order:
///
/// - A doc comment. Its first line is the flag's help, and the reference of `[lane]` has all of it.
/// - `name: Type`. If a lane keeps the value as another type, `=> Kept` follows.
/// - `default`, if it has one, written as a person would type it.
/// - `sources`: how `.lanemux.toml` combines with `config.toml`, and how the flag combines with the result.
/// - `flag`, `key` and `mcp`: attributes for clap, serde and schemars. `mcp(skip)` keeps it out of the MCP tool.
/// - `retry`, if `lane retry` takes the flag too: its help there.
macro_rules! lane_options {
    (
        lane {$(
            #[doc = $help:literal] $(#[doc = $more:literal])*
            $name:ident: $given:ty $(=> $kept:ty)?, $(default($default:literal),)? sources($files:ident, $combine:ident),
            flag $flag:tt, $(key $key:tt,)? mcp $mcp:tt $(, retry($retry:literal))?;
        )*}
        worker {$($(#[$worker_attribute:meta])* $worker_key:ident: $worker_type:ty,)*}
    ) => {
        /// What the flags of `lane add`, or the arguments of its MCP tool, say.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::Args)]
        #[command(about = None, long_about = None)]
        pub struct LaneFlags {$(
            #[arg(long, help = concat!($help $(, " [default: ", $default, "]")?).trim_start())]
            #[arg $flag]
            #[schemars $mcp]
            pub $name: Option<$given>,
        )*}

        /// What the flags of `lane retry` change.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
        #[command(about = None, long_about = None)]
        pub struct RetryFlags {$($(
            #[arg(long)]
            #[arg $flag]
            #[arg(help = $retry)]
            pub $name: Option<$given>,
        )?)*}

        /// What `[lane]` in the configuration says.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[cfg_attr(test, derive(JsonSchema))]
        #[serde(default, deny_unknown_fields)]
        pub struct LaneDefaults {
            $(
                #[doc = concat!($help, "." $(, $more)* $(, " [default: `", $default, "`]")?)]
                $(#[serde $key])?
                pub $name: Option<$given>,
            )*
            $($(#[$worker_attribute])* pub $worker_key: Option<$worker_type>,)*
        }

        /// The options that a lane has. This shape is stored, and a lane that is older than an option gets its default.
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(default)]
        pub struct LaneOptions {$(
            pub $name: first_type!($($kept,)? $given),
        )*}

        impl LaneDefaults {
            /// Combines a project's `[lane]` with the user's.
            pub fn over(self, user: Self) -> Self {
                Self { $($name: $files(self.$name, user.$name),)* $($worker_key: self.$worker_key.or(user.$worker_key),)* }
            }
        }

        impl LaneOptions {
            pub fn combine(flags: LaneFlags, defaults: LaneDefaults, is_person: bool) -> Self {
                Self {$(
                    $name: $combine(Sources {
                        flag: flags.$name,
                        configured: defaults.$name$(.or(Some($default.parse().expect("a test reads each default"))))?,
                        is_person,
                    }),
                )*}
            }
        }
    };
}

macro_rules! first_type {
    ($first:ty $(, $other:ty)?) => {
        $first
    };
}

impl Default for LaneOptions {
    fn default() -> Self {
        Self::combine(LaneFlags::default(), LaneDefaults::default(), true)
    }
}

fn project_replaces<T>(project: Option<T>, user: Option<T>) -> Option<T> {
    project.or(user)
}

fn project_adds(project: Option<Vec<String>>, user: Option<Vec<String>>) -> Option<Vec<String>> {
    Some([user, project].into_iter().flatten().flatten().collect())
}

struct Sources<T> {
    flag: Option<T>,
    /// The key of `[lane]`, or else the option's default.
    configured: Option<T>,
    /// The person gave the flag, and no agent.
    is_person: bool,
}

fn flag_replaces<T, Kept: From<T> + Default>(sources: Sources<T>) -> Kept {
    sources.flag.or(sources.configured).map(Kept::from).unwrap_or_default()
}

fn flag_turns_on(sources: Sources<bool>) -> bool {
    sources.flag == Some(true) || sources.configured == Some(true)
}

fn flag_adds(sources: Sources<Vec<String>>) -> Vec<String> {
    joined(&sources.configured.unwrap_or_default(), &sources.flag.unwrap_or_default())
}

fn person_replaces_and_agent_adds(sources: Sources<Vec<String>>) -> Vec<String> {
    match sources.flag {
        Some(flag) if sources.is_person && !flag.is_empty() => flag,
        _ => flag_adds(sources),
    }
}

fn flag_is_kept_apart(sources: Sources<Vec<String>>) -> TestGlobs {
    TestGlobs { configured: sources.configured, added: sources.flag.unwrap_or_default() }
}

/// The first list, and then what it lacks of the second.
pub fn joined(first: &[String], second: &[String]) -> Vec<String> {
    first.iter().chain(second.iter().filter(|one| !first.contains(one))).cloned().collect()
}

/// Reads a key's number or text as the flag of the same name reads it.
pub fn like_a_flag<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    text.parse().map(Some).map_err(de::Error::custom)
}

/// A lane's choice of test files. This shape is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestGlobs {
    /// Those of `[lane]`, which take the place of the defaults.
    pub configured: Option<Vec<String>>,
    /// Those of `--tests`, which add to either.
    pub added: Vec<String>,
}

super::words!(#[derive(Default)] SandboxChoice { #[default] WhereItWorks = "auto", Required = "true", Off = "false" });

super::words!(#[derive(Default)] Deliver { #[default] Merge = "merge", Push = "push", PullRequest = "pr" });

/// A number of bytes, as people write it: `500kB`, `10MB`, `1GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct FileSize(pub u64);

impl FromStr for FileSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.trim().to_lowercase();
        let unit = unit.strip_suffix('b').unwrap_or(&unit);
        let (base, prefix) = unit.strip_suffix('i').map_or((1000_f64, unit), |prefix| (1024.0, prefix));
        match (number.trim().parse::<f64>(), (0..).zip(["", "k", "m", "g"]).find(|(_, known)| *known == prefix)) {
            (Ok(number), Some((power, _))) if number > 0.0 => Ok(Self((number * base.powi(power)) as u64)),
            _ => Err(format!("`{}` is no size, such as 500kB or 10MB", crate::base::text::clip(text, 40))),
        }
    }
}

impl From<FileSize> for u64 {
    fn from(size: FileSize) -> Self {
        size.0
    }
}

lane_options! {
    lane {
        /// A shell command that has to pass on the change merged with the target, in a clean checkout
        /// It has to pass [on the target too](what-lands.md#the-baseline), and runs even if a lane has a check of its own.
        check: String => Option<String>, sources(project_replaces, flag_replaces),
        flag(value_name = "CMD"),
        mcp(description = "A further shell command that must pass"),
        retry("Its new check");

        /// Kill a set-up, a hook or a check that takes longer than this
        /// It has then failed.
        check_timeout: Span => Duration, default("30m"), sources(project_replaces, flag_replaces),
        flag(value_name = "DURATION"),
        mcp(skip);

        /// How often a failed check runs again; it has passed if it then passes twice in a row
        /// See [flaky checks](what-lands.md#flaky-checks).
        check_retries: u32, default("1"), sources(project_replaces, flag_replaces),
        flag(value_name = "N"),
        mcp(skip);

        /// A list of `HARNESS` or `HARNESS:MODEL`
        /// All have to say SHIP.
        reviewers: Vec<String>, sources(project_replaces, person_replaces_and_agent_adds),
        flag(long = "reviewer", value_name = "HARNESS[:MODEL]", help = "A harness that has to say SHIP; may be repeated"),
        key(alias = "reviewer"),
        mcp(description = "Further harnesses that must say SHIP"),
        retry("Its new reviewers; may be repeated");

        /// The branch to land on, which is made if it is new [default: the one that is checked out]
        into: String => Option<String>, sources(project_replaces, flag_replaces),
        flag(value_name = "BRANCH"),
        mcp(description = "The branch to land on (default: yours)");

        /// `merge` lands on your branch, `push` on the remote's, and `pr` opens a pull request
        /// See [teams](teams.md) and [pushing](pushing.md).
        deliver: Deliver, default("merge"), sources(project_replaces, flag_replaces),
        flag(value_name = "HOW"),
        key(deserialize_with = "like_a_flag"),
        mcp(skip);

        /// Merge its pull request once the forge's rules allow that
        /// See [merging](teams.md#merging).
        auto_merge: bool, sources(project_replaces, flag_turns_on),
        flag(num_args = 0, default_missing_value = "true"),
        mcp(skip);

        /// The remote to push to, and whose forge has the issues [default: the branch's upstream, or else origin]
        remote: String => Option<String>, sources(project_replaces, flag_replaces),
        flag(value_name = "REMOTE"),
        mcp(skip);

        /// How many fixes to ask for before the lane is stuck
        rounds: u32, default("3"), sources(project_replaces, flag_replaces),
        flag(value_name = "N"),
        mcp(skip);

        /// A lane with a higher one starts first, and so do the lanes that it is after
        priority: i32, default("0"), sources(project_replaces, flag_replaces),
        flag(value_name = "N", allow_negative_numbers = true),
        mcp(description = "Higher starts first");

        /// A list of paths that a change must not touch, from the repository's top
        /// `*` matches slashes too. `config.toml`, `.lanemux.toml` and `--protect` add up.
        protect: Vec<String>, sources(project_adds, flag_adds),
        flag(value_name = "GLOB", help = "Paths that the change must not touch, besides the configured ones; may be repeated"),
        mcp(description = "Globs of paths that it must not change");

        /// Keep it ready after its review, until `lanemux land`
        hold: bool, sources(project_replaces, flag_turns_on),
        flag(num_args = 0, default_missing_value = "true"),
        mcp(description = "Keep it ready until the person lands it");

        /// Land it as one commit, with no merge commit
        squash: bool, sources(project_replaces, flag_turns_on),
        flag(num_args = 0, default_missing_value = "true"),
        mcp(skip);

        /// A shell command that prepares the worker's clone, and the checkout of each check
        setup: String => Option<String>, sources(project_replaces, flag_replaces),
        flag(value_name = "CMD"),
        mcp(skip);

        /// A shell command that runs in the worker's clone, and in the checkout of each check, before that goes
        /// See [ports and teardown](what-lands.md#ports-and-teardown).
        teardown: String => Option<String>, sources(project_replaces, flag_replaces),
        flag(value_name = "CMD"),
        mcp(skip);

        /// A list of ignored folders to [keep between checks](what-lands.md#the-cache)
        /// `--cache` adds to it.
        cache: Vec<String>, sources(project_replaces, flag_adds),
        flag(value_name = "GLOB", help = "Ignored folders to keep from one check to the next, such as target; may be repeated"),
        mcp(description = "Ignored folders to keep between checks");

        /// A list of patterns that replaces [the default test files](what-lands.md#the-guard-on-tests)
        /// `--tests` adds to either. [default: the usual names]
        tests: Vec<String> => TestGlobs, sources(project_replaces, flag_is_kept_apart),
        flag(value_name = "GLOB", help = "Paths that are tests, besides the usual or the configured ones; may be repeated"),
        mcp(description = "Globs of further test files");

        /// The check must also fail on the target with only the change's tests
        /// See [proving a fix](what-lands.md#proving-a-fix).
        prove: bool, sources(project_replaces, flag_turns_on),
        flag(num_args = 0, default_missing_value = "true"),
        mcp(description = "The check must fail on the target with only the change's tests");

        /// Start even if the target fails its set-up or its check, in order to repair that
        mend: bool, sources(project_replaces, flag_turns_on),
        flag(num_args = 0, default_missing_value = "true"),
        mcp(description = "It is to repair a failing target"),
        retry("Go on even if the target fails its set-up or its check, in order to repair that");

        /// Confine its worker, its reviewers and its checks, or refuse the lane
        /// It is `true`, `false`, or `"auto"` for [wherever that works](sandbox.md). [default: `"auto"`]
        sandbox: SandboxChoice, sources(project_replaces, flag_replaces),
        flag(num_args = 0, default_missing_value = "true"),
        key(deserialize_with = "like_a_flag"),
        mcp(skip);

        /// The largest new file that may land outside Git LFS
        /// Write it like `"500kB"` or `"1GiB"`.
        max_file_size: FileSize => u64, default("10MB"), sources(project_replaces, flag_replaces),
        flag(value_name = "SIZE"),
        key(deserialize_with = "like_a_flag"),
        mcp(description = "In bytes, for a new file (default: 10 MB)");

        /// Run [the `pre-commit` and `commit-msg` hooks](what-lands.md#hooks)
        /// `--no-hooks` turns that off.
        hooks: bool, default("true"), sources(project_replaces, flag_replaces),
        flag(long = "no-hooks", num_args = 0, default_missing_value = "false",
            help = "Do not run the repository's pre-commit and commit-msg hooks"),
        mcp(description = "False skips git's commit hooks");

        /// Sign what lands, if git is set to
        /// `--no-sign` turns that off.
        sign: bool, default("true"), sources(project_replaces, flag_replaces),
        flag(long = "no-sign", num_args = 0, default_missing_value = "false",
            help = "Do not sign what lands, even if git is set to"),
        mcp(description = "False lands it unsigned");
    }
    // Keys for the flags that `lane add` shares with `new`.
    worker {
        /// The worker's harness. [default: `default_harness`]
        harness: String,
        /// The worker's model. [default: the harness's]
        model: String,
        /// The worker's [policy](permissions.md#policies). [default: `edits`]
        policy: Policy,
        /// What the worker does at a [usage limit](limits.md). [default: `wait`]
        on_limit: OnLimit,
        /// How long the worker waits for an answer to a request. [default: `10m`]
        #[serde(deserialize_with = "like_a_flag")]
        #[cfg_attr(test, schemars(with = "String"))]
        ask_timeout: AskTimeout,
        /// The most that the worker and its reviewers may cost together.
        #[serde(deserialize_with = "like_a_flag")]
        #[cfg_attr(test, schemars(with = "String"))]
        budget: Cap<f64>,
        /// The most tokens that they may use together.
        #[serde(deserialize_with = "like_a_flag")]
        #[cfg_attr(test, schemars(with = "String"))]
        budget_tokens: Cap<u64>,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_lane_gets_the_default_of_each_option_that_it_lacks() {
        let options: LaneOptions = serde_json::from_str(r#"{"rounds": 7}"#).unwrap();
        assert_eq!((options.rounds, options.max_file_size, options.hooks), (7, 10_000_000, true));
        assert_eq!(options.check_timeout, Duration::from_secs(30 * 60));
    }
}
