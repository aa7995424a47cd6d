#!/usr/bin/env bash
# Checks Slack posting, threading and editing against an emulator that we did not write. Needs Node 20 and npm.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=target/ci/slack-emulator
mkdir -p "$dir"
# Pinned, because later versions under this name are an unrelated package.
npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --silent emulate@0.12.2

# Its command line needs a newer Node than its library does. Port 0 takes any free one.
coproc emulator {
    cd "$dir"
    exec node --input-type=module --eval '
        import { createEmulator } from "emulate";
        const { url } = await createEmulator({ service: "slack", port: 0, hostname: "127.0.0.1" });
        console.log(new URL(url).port);
    '
}
pid=$!
trap 'kill "$pid"' EXIT
read -r -t 60 port <&"${emulator[0]}"

SLACK_EMULATOR_URL="http://127.0.0.1:$port" SLACK_EMULATOR_TOKEN=test_token_admin \
    cargo test --workspace --test adapters -- --ignored --exact slack::an_independent_emulator_takes_posts_threads_and_edits |
    tee "$dir/test.log"
# A filter that matches nothing also exits 0.
grep -q ' 1 passed' "$dir/test.log"
