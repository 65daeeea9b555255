# shellcheck shell=bash
# How the packaged binary is built. Pass `flags` to cargo or maturin.

host=$(rustc --print host-tuple)
# shellcheck disable=SC2034
flags=(--profile dist --target "$host")

if [[ $host == *-linux-* ]]; then
    # A static binary runs on any Linux, whatever C library that has, and starts without the dynamic loader. It cannot look
    # for the `getrandom` function as it runs, and would open /dev/urandom instead.
    export RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static --cfg getrandom_backend=\"linux_getrandom\""

    command -v valgrind >/dev/null || { echo "valgrind is needed, to find the functions that a command runs" >&2 && exit 1; }
    flags+=(--config "target.$host.linker='''$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/link-in-order'''")
fi
