#!/usr/bin/env bash
# Checks the OpenClaw plugin, and tests its package in the real gateway, whose log is left in target/ci/openclaw.
# Needs npm, micromamba and pgrep, and what `cargo test --workspace` built.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/openclaw
mkdir -p "$dir"
[ -x "$dir/node/bin/node" ] || micromamba create --quiet --yes --prefix "$dir/node" --channel conda-forge nodejs=24.16.0
export PATH=$dir/node/bin:$PATH
npm install --prefix "$dir/host" --no-audit --no-fund --prefer-offline --silent openclaw@2026.9.6 &
installing=$!
rm -f target/dist/taskbell-openclaw-*.tgz "$dir/gateway.log"
TASKBELL_BINARY=${TASKBELL_BINARY:-target/debug/taskbell} scripts/package openclaw
wait $installing
PLUGIN_PACKAGE=$(realpath target/dist/taskbell-openclaw-*.tgz)
export PLUGIN_PACKAGE OPENCLAW=$dir/host/node_modules/.bin/openclaw GATEWAY_LOG=$dir/gateway.log

cd clients/openclaw
mkdir -p node_modules
ln -sfn "$dir/host/node_modules/openclaw" node_modules/openclaw
../typescript/node_modules/.bin/biome check --error-on-warnings
# The gateway's start leaves a core free.
../typescript/node_modules/.bin/tsc --noEmit &
typing=$!
node --test-reporter=spec test/plugin.test.js
wait $typing
