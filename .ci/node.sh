#!/usr/bin/env bash
# Checks the TypeScript client, tests it with the real frameworks and Redis, and runs its example from the installed packages.
# Needs Node 20, npm and micromamba, and what `cargo test --workspace` built.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/node
rm -rf "$dir"
mkdir -p "$dir"
strip -o "$dir/taskbell" "${TASKBELL_BINARY:-target/debug/taskbell}"
REDIS_SERVER=$(bash .ci/redis.sh)
export REDIS_SERVER TASKBELL_BINARY=$dir/taskbell

cd clients/typescript
npm ci --no-audit --no-fund --ignore-scripts --silent
npm run --silent lint
./pack "$TASKBELL_BINARY" "$dir/dist"
npm test --silent

INSTALLED=$(mktemp -d)
trap 'rm -rf "$INSTALLED"' EXIT
read -ra frameworks < <(node --print 'const pins = require("./package.json").devDependencies;
    ["bullmq", "ioredis", "grammy", "pngjs"].map((name) => name + "@" + pins[name]).join(" ")')
npm install --prefix "$INSTALLED" --no-audit --no-fund --prefer-offline --silent \
    "$dir"/dist/taskbell-[0-9]*.tgz "$dir"/dist/taskbell-linux-*.tgz "${frameworks[@]}"
PATH='' "$INSTALLED/node_modules/.bin/taskbell" --version
INSTALLED=$INSTALLED node --test --test-reporter=spec test/installed.js
