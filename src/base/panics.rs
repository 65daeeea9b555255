//! A panic ends the whole process: every process can recover from being killed, but not from a change left half done.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

#[cfg(panic = "abort")]
compile_error!("lanemux needs unwinding, to keep an agent alive when its output makes the terminal emulator panic");

thread_local! {
    static IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Without this, a panic would end only its own task or thread.
pub fn make_fatal() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_EXPECTED.get() {
            report(panic);
            std::process::abort();
        }
    }));
}

/// Runs a library that panics on some input and can still be used afterwards. Gives `None` if it panicked.
pub fn survive<T>(work: impl FnOnce() -> T) -> Option<T> {
    let was_expected = IS_EXPECTED.replace(true);
    let done = panic::catch_unwind(AssertUnwindSafe(work));
    IS_EXPECTED.set(was_expected);
    done.ok()
}
