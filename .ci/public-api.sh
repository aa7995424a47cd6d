#!/usr/bin/env bash
# Checks that a program written against the released crates still compiles. Needs Python 3 and the git history.
set -euo pipefail
cd "$(dirname "$0")/.."

released=${1:-cf9bbd3}
target=$PWD/target
dir=$target/ci/public-api
mkdir -p "$dir"

# rustdoc's JSON is unstable. Only rustdoc may see the variable that unlocks it, or every dependency would be rebuilt.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$dir/rustdoc"
chmod +x "$dir/rustdoc"

# Describes the workspace in $1 as JSON files in $2. Naming an example gives the dependencies the features that they
# have under clippy, whose build is then reused.
describe() {
    rm -rf "$target"/doc/taskbell* "$2" "$2.part"
    RUSTDOC=$dir/rustdoc RUSTDOCFLAGS="-Zunstable-options --output-format=json --document-hidden-items --cap-lints=allow" \
        cargo doc --manifest-path "$1/Cargo.toml" --target-dir "$target" --workspace --lib --example teloxide_bot --no-deps
    mkdir "$2.part"
    mv "$target"/doc/taskbell{,_core,_adapters,_commands}.json "$2.part"
    mv "$2.part" "$2"
}

baseline=$dir/$released-$(rustc --version | cut -d' ' -f2)
if [ ! -d "$baseline" ]; then
    source=$(mktemp -d)
    trap 'rm -rf "$source"' EXIT
    git archive "$released" | tar -x -C "$source"
    # With the same version, cargo would take one tree's build for the other's.
    sed -i 's/^version = "0.1.0"$/version = "0.1.0+released"/' "$source/Cargo.toml"
    describe "$source" "$baseline"
fi
describe . "$dir/current"
python3 tests/public_api.py "$baseline" "$dir/current"
