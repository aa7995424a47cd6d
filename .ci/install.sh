#!/usr/bin/env bash
# Packages the crates as for publishing, builds the binary from those packages alone, and runs the demo away from the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$PWD/target
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cargo package --locked --workspace --exclude taskbell-loopback --no-verify --allow-dirty --target-dir "$root"
cd "$root"
for crate in package/*.crate; do
    tar -xf "$crate"
done

# The libraries are not in a registry yet.
unpublished=()
for library in core adapters commands; do
    unpublished+=(--config "patch.crates-io.taskbell-$library.path='$(realpath "taskbell-$library"-*)'")
done
# A debug build in the usual target folder, so that the dependencies are not all built once more.
cargo build --manifest-path taskbell-[0-9]*/Cargo.toml --target-dir "$target" "${unpublished[@]}"
timeout 15 "$target/debug/taskbell" demo </dev/null | tee demo.txt
grep -q 'succeeded' demo.txt
grep -q 'failed' demo.txt
