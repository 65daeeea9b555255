//! Tests that need more than Rust and git.

use std::io::Write;

/// Says that the running test, or a part of it, is left out for lack of `what`. With `LANEMUX_TEST_NO_SKIPS` set, as
/// `.ci/run` does, the test fails instead.
#[track_caller]
pub fn skip_for_lack_of(what: &str) {
    assert!(std::env::var_os("LANEMUX_TEST_NO_SKIPS").is_none(), "this test needs {what}, and may not be skipped");
    // Unlike `eprintln!`, this is shown for a test that passes.
    let notice = format!("{} is skipped: it needs {what}\n", test_name());
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// The running test's name, with its modules.
pub fn test_name() -> String {
    std::thread::current().name().expect("a test's thread has the test's name").into()
}
