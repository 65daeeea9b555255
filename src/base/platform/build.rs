//! The build script. For release builds on Linux it spares each process some of the dynamic loader's work, which is
//! much of what a command costs. The binary stays position-independent, so that its address is randomised: it parses
//! whatever an agent prints.

use std::env::{var, var_os};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Stores the addresses that the loader must adjust as a bitmap, in place of 24 bytes for each.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

fn main() {
    println!("cargo::rerun-if-changed=src/base/platform/build.rs");
    let is = |key, value| var(key).is_ok_and(|set| set == value);
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // A binary for another machine cannot be tried here.
        let is_native = var("HOST") == var("TARGET");
        if is_native && runs_when_linked_with(PACK_RELOCATIONS).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={PACK_RELOCATIONS}");
        }
        if !is_static && has_static_unwinder() {
            println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
        }
    }
}

/// Builds an empty program as Cargo will build lanemux, and runs it. Linking alone proves too little: a new linker
/// packs relocations even for a glibc older than 2.36, which then cannot load the program.
fn runs_when_linked_with(argument: &str) -> Option<bool> {
    let program = PathBuf::from(var_os("OUT_DIR")?).join("probe");
    let source = program.with_extension("rs");
    fs::write(&source, "fn main() {}\n").ok()?;

    let mut rustc = Command::new(var_os("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={argument}"));
    if let Ok(linker) = var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    rustc.args(flags.split_terminator('\x1f'));

    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    Some(succeeds(&mut rustc) && succeeds(&mut Command::new(program)))
}

/// The unwinder is all that `libgcc_s` would be loaded for. A compiler prints a path only for a file that it has.
fn has_static_unwinder() -> bool {
    let linker = var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    Command::new(linker).arg("-print-file-name=libgcc_eh.a").output().is_ok_and(|found| found.stdout.starts_with(b"/"))
}
