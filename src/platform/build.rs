//! The build script. For release builds on Linux it spares each process some of the dynamic loader's work, which is
//! much of what a command costs.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/platform/build.rs");
    let is = |key, value| var(key).is_ok_and(|set| set == value);
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static
    {
        // At a fixed address there are no tables to relocate. Libraries, heap and stack are still randomised.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        if has_static_unwinder() {
            println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
        }
    }
}

/// The unwinder is all that `libgcc_s` would be loaded for. A compiler prints a path only for a file that it has.
fn has_static_unwinder() -> bool {
    let linker = var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    Command::new(linker).arg("-print-file-name=libgcc_eh.a").output().is_ok_and(|found| found.stdout.starts_with(b"/"))
}
