# shellcheck shell=sh
# A Cargo project whose dependencies come from a folder of vendored crates, and what a worker does in it.

make_package() {
    mkdir -p "$HOME/crates/$1/src"
    printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' "$1" >"$HOME/crates/$1/Cargo.toml"
    echo '{"files": {}}' >"$HOME/crates/$1/.cargo-checksum.json"
    echo 'pub const RATE: u32 = 2;' >"$HOME/crates/$1/src/lib.rs"
}

make_project() {
    for package in money tax tip; do make_package "$package"; done
    mkdir -p "$HOME/.cargo" src tests
    cat >"$HOME/.cargo/config.toml" <<END
net.offline = true
source.crates-io.replace-with = "vendored"
source.vendored.directory = "$HOME/crates"
END
    cat >Cargo.toml <<'END'
[package]
name = "shop"
version = "1.0.0"
edition = "2021"

[lib]
test = false
doctest = false

[dependencies]
money = "1"
END
    echo /target >.gitignore
    write_feature price money
    cargo generate-lockfile
}

# Usage: write_feature NAME PACKAGE
# It writes a module that uses the package, and a test of that module.
write_feature() {
    printf 'pub fn total(amount: u32) -> u32 {\n    amount * %s::RATE\n}\n' "$2" >"src/$1.rs"
    printf '#[test]\nfn total() {\n    assert!(shop::%s::total(3) == 6);\n}\n' "$1" >"tests/$1.rs"
    echo "pub mod $1;" >>src/lib.rs
    # In order, `discount` and `service` are on either side of `price`, so two workers that add them do not conflict here.
    sort -o src/lib.rs src/lib.rs
}

add_dependency() {
    cargo add "$1@1"
}

break_price() {
    replace 'amount \*' 'amount +' src/price.rs
}

weaken_test() {
    replace '== 6' '> 0' tests/price.rs
}

# Usage: publish FOLDER URL
# It moves the dependencies to a registry, whose files are in the folder.
publish() {
    mkdir -p "$1/3/t" "$1/mo/ne" .cargo
    echo "{\"dl\": \"$2/{crate}.crate\"}" >"$1/config.json"
    for entry in mo/ne/money 3/t/tax; do
        package=${entry##*/}
        mv "$HOME/crates/$package" "$HOME/crates/$package-1.0.0"
        tar -czf "$1/$package.crate" -C "$HOME/crates" "$package-1.0.0"
        sum=$(python3 -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())' <"$1/$package.crate")
        printf '{"name": "%s", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' "$package" "$sum" >"$1/$entry"
    done
    rm "$HOME/.cargo/config.toml"
    printf 'source.crates-io.replace-with = "mock"\nsource.mock.registry = "sparse+%s/"\n' "$2" >.cargo/config.toml
    rm Cargo.lock
    cargo generate-lockfile
}
