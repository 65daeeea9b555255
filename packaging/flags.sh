# shellcheck shell=bash
# How the packaged binary is built. Pass `flags` to cargo or maturin.

host=$(rustc --print host-tuple)
# shellcheck disable=SC2034
flags=(--profile dist --target "$host")

# A static binary runs on any Linux, whatever C library that has, and starts without the dynamic loader.
if [[ $host == *-linux-* ]]; then
    export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static"
fi
