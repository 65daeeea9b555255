//! The build script. It links release builds on Linux at a fixed address, because relocating the binary's tables is a
//! quarter of what a command costs, and half of each keeper's memory. Libraries, heap and stack are still randomised.

fn main() {
    println!("cargo::rerun-if-changed=src/platform/build.rs");
    let is = |key, value| std::env::var(key).is_ok_and(|set| set == value);
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
