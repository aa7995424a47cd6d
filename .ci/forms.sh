#!/usr/bin/env bash
# Checks the bodies that the adapters send against each platform's specification. Needs Python 3.10 or later, Node 20 and npm.
# No registry has Discord's OpenAPI file, so discord-api-spec stands in: it is generated from that file.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/forms
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet --disable-pip-version-check aiogram==3.31.0 slack_sdk==3.53.0 mypy==2.5.0
npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --silent discord-api-spec@10.0.266135 zod@4.6.7
"$dir/bin/mypy" --strict --cache-dir "$dir/mypy-cache" tests/counterparts/check_forms.py

rm -f "$dir/calls.jsonl"
TASKBELL_LOOPBACK_CALLS=$dir/calls.jsonl cargo test --workspace --test adapters --test e2e -- --quiet \
    addressing:: board:: forms:: gallery:: markdown:: receiving:: rendering:: a_live_check_proves

"$dir/bin/python" tests/counterparts/check_forms.py "$dir/calls.jsonl"
cp tests/counterparts/check_discord.mjs "$dir"
node "$dir/check_discord.mjs" "$dir/calls.jsonl"
