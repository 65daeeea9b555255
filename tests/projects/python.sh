# shellcheck shell=sh
# A Python project that uv installs as editable, and what a worker does in it.

# A wheel is a zip file with a module and three files that describe it.
make_package() {
    mkdir -p "$HOME/sources/$1/$1-1.0.dist-info"
    wheel=$PWD/wheels/$1-1.0-py3-none-any.whl
    (
        cd "$HOME/sources/$1" || exit
        echo 'RATE = 2' >"$1.py"
        printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1.0\n' "$1" >"$1-1.0.dist-info/METADATA"
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$1-1.0.dist-info/WHEEL"
        printf '%s,,\n' "$1.py" "$1-1.0.dist-info/METADATA" "$1-1.0.dist-info/WHEEL" "$1-1.0.dist-info/RECORD" \
            >"$1-1.0.dist-info/RECORD"
        python3 -m zipfile -c "$wheel" ./*
    )
}

make_project() {
    mkdir -p src/shop tests
    cp -R "$PROJECT_TOOLS/wheels" wheels
    for package in money tax tip; do make_package "$package"; done
    cat >pyproject.toml <<END
[project]
name = "shop"
version = "1.0"
requires-python = "==$(python3 -c 'import sys; print("%d.%d.*" % sys.version_info[:2])')"
dependencies = [
    "money",
]

[dependency-groups]
dev = ["pytest"]

[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[tool.uv]
offline = true
no-index = true
find-links = ["wheels"]
# The wheels at hand are those for this system.
environments = ["sys_platform == '$(python3 -c 'import sys; print(sys.platform)')'"]
END
    printf '%s\n' .venv/ __pycache__/ '*.egg-info/' >.gitignore
    touch src/shop/__init__.py
    write_feature price money
    uv lock
}

# Usage: write_feature NAME PACKAGE
# It writes a module that uses the package, and a test of that module.
write_feature() {
    printf 'import %s\n\n\ndef total(amount):\n    return amount * %s.RATE\n' "$2" "$2" >"src/shop/$1.py"
    printf 'from shop.%s import total\n\n\ndef test_total():\n    assert total(3) == 6\n' "$1" >"tests/test_$1.py"
}

add_dependency() {
    uv add "$1"
}

break_price() {
    replace 'amount \*' 'amount +' src/shop/price.py
}

weaken_test() {
    replace '== 6' '> 0' tests/test_price.py
}

# Usage: publish FOLDER URL
# It moves the dependencies to a registry, whose files are in the folder.
publish() {
    mv wheels/* "$1"
    replace 'offline = true' 'offline = false' pyproject.toml
    replace '"wheels"' "\"$(echo "$2" | sed 's|/|\\/|g')\"" pyproject.toml
    uv lock
}
