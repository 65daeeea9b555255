# shellcheck shell=bash
# Installing npm packages for the tests' own use, and running them isolated.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
install=$here/.install
node_major=24

fail() {
    echo "$0: $*" >&2
    exit 1
}

is_recent_node() {
    local version
    version=$("$1" --version 2>/dev/null) || return 1
    version=${version#v}
    ((${version%%.*} >= node_major))
}

# Node is linked into a folder of its own, because its real one may also hold
# the user's globally installed agents.
provide_node() {
    if ! is_recent_node node; then
        if ! is_recent_node "$install/node/bin/node"; then
            command -v micromamba >/dev/null ||
                fail "put Node $node_major or later on PATH, or micromamba to install it with"
            rm -rf "$install/node"
            micromamba create --yes --quiet --prefix "$install/node" \
                --override-channels --channel conda-forge "nodejs=$node_major"
        fi
        PATH=$install/node/bin:$PATH
    fi
    mkdir -p "$install/bin"
    ln -sfn "$(node --print process.execPath)" "$install/bin/node"
}

# Usage: provide_packages SET PACKAGE...
# Only the named packages run their install scripts, which they need to put a
# native binary in place. Others would download or compile parts no test uses.
provide_packages() {
    local source=$here/packages/$1 target=$install/$1 stamp
    shift
    stamp=$(cat "$source"/package{,-lock}.json <(echo "$@") | sha256sum)
    if [[ -f $target/stamp && $(<"$target/stamp") == "$stamp" ]]; then
        return
    fi
    echo "Installing packages into $target" >&2
    rm -rf "$target"
    mkdir -p "$target"
    cp "$source"/package{,-lock}.json "$target"
    (cd "$target" && npm ci --ignore-scripts --no-audit --no-fund && { (($# == 0)) || npm rebuild "$@"; })
    echo "$stamp" >"$target/stamp"
}

# Usage: provide_program PACKAGE PROGRAM [ARGUMENT...]
# Installs a package of conda-forge in a folder of its name. The arguments go to micromamba.
provide_program() {
    [[ -x $install/$1/bin/$2 ]] && return
    command -v micromamba >/dev/null || fail "micromamba is needed, to install $1 with"
    rm -rf "${install:?}/$1"
    micromamba create --yes --quiet --prefix "$install/$1" --override-channels --channel conda-forge "$1" "${@:3}"
}

# Usage: executable NAME CARGO_ARGUMENT...
# Builds with cargo, and prints the path of the target of that name.
executable() {
    (cd "$here/../.." && cargo "${@:2}" --locked --message-format json-render-diagnostics) |
        node --print '
            fs.readFileSync(0, "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line))
                .find((built) => built.target?.name === process.argv[1] && built.executable)?.executable ?? ""' "$1"
}

# The PID namespace ends every agent with the run, however that ends.
isolated() {
    local flags=(--net --pid --fork --kill-child --mount-proc)
    ((EUID == 0)) || flags+=(--map-root-user)
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin RUST_TEST_THREADS=1 LANEMUX_REAL_INSTALL="$install" \
        "$(command -v unshare)" "${flags[@]}" "$BASH" "$here/isolate" "$@"
}

require_isolation() {
    command -v unshare >/dev/null || fail "unshare, from util-linux, is needed to isolate the agents"
    isolated true ||
        fail "cannot isolate the agents; that takes root or user namespaces, mount, and ip or perl"
}
