#!/usr/bin/env bash
# Drives the page in Chromium, checks its script, and has promtool check the metrics and the alert rules. Needs Node 20 and npm.
# It gets Chromium and promtool from Debian, which takes root.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/page
mkdir -p "$dir/screenshots"
if ! command -v chromium >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
# Unpacked, since installing the package would start a server.
if [ ! -x "$dir/prometheus/usr/bin/promtool" ]; then
    apt-get update -qq
    (cd "$dir" && apt-get download -qq prometheus && dpkg --extract prometheus_*.deb prometheus)
fi
cp tests/browser/* "$dir"
npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --silent

assets=src/api/http/page/assets
"$dir/node_modules/.bin/biome" lint --error-on-warnings --skip=style/noDescendingSpecificity $assets/*.js $assets/page.css tests/browser tests/counterparts/*.mjs
"$dir/node_modules/.bin/biome" format --indent-style=space --line-width=120 $assets/*.js tests/browser tests/counterparts/*.mjs
"$dir/node_modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --target esnext --module esnext --moduleDetection force $assets/*.js

PATH=$dir/prometheus/usr/bin:$PATH cargo test --workspace --test e2e -- --ignored api::metrics | tee "$dir/test.log"
# A filter that matches nothing also exits 0.
grep -q ' 1 passed' "$dir/test.log"

TASKBELL=$PWD/target/debug/taskbell SCREENSHOTS=$dir/screenshots node --test --test-reporter spec "$dir"/*.test.js
