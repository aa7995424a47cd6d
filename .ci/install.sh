#!/usr/bin/env bash
# Installs the committed code as a user would, and runs the demo away from the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
# A debug build in the usual target folder, so that the dependencies are not all built once more.
cargo install --locked --debug --git "file://$PWD" --root "$root" --target-dir "$PWD/target" taskbell
cd "$root"
timeout 15 bin/taskbell demo </dev/null | tee demo.txt
grep -q 'succeeded' demo.txt
grep -q 'failed' demo.txt
