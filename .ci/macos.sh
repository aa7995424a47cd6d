#!/usr/bin/env bash
# Checks that the four crates compile for macOS. Nothing is linked or run. Needs micromamba and Python 3.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/macos
version=1.96.0
rust=$dir/rust-$version
target=aarch64-apple-darwin

if [ ! -d "$rust/lib/rustlib/$target" ]; then
    micromamba create --yes --quiet --prefix "$rust" --channel conda-forge "rust=$version" "rust-std-$target=$version"
fi

# ring and SQLite are C, and zig brings the headers of macOS.
python3 -m venv "$dir/zig"
"$dir/zig/bin/pip" install --quiet --no-compile ziglang==0.17.1
cat >"$dir/cc" <<EOF
#!/bin/sh
exec "$dir/zig/bin/python" -m ziglang cc -target aarch64-macos -fno-sanitize=undefined "\$@"
EOF
chmod +x "$dir/cc"

PATH=$rust/bin:$PATH CARGO_INCREMENTAL=0 ZIG_GLOBAL_CACHE_DIR=$dir/zig-cache CRATE_CC_NO_DEFAULTS=1 \
    CC_aarch64_apple_darwin=$dir/cc AR_aarch64_apple_darwin="$dir/zig/bin/python -m ziglang ar" \
    cargo clippy --locked --workspace --exclude taskbell-loopback --target "$target" --target-dir "$dir/target" \
    -- -D warnings
