#!/usr/bin/env bash
# Runs `taskbell acp` against an agent that we did not write: the example of the protocol's SDK. Needs Node and npm.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=target/ci/acp-agent
mkdir -p "$dir"
# Pinned, because later versions ship no examples.
npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --silent @agentclientprotocol/sdk@1.0.0

ACP_EXAMPLE_AGENT="$PWD/$dir/node_modules/@agentclientprotocol/sdk/dist/examples/agent.js" \
    cargo test --workspace --test e2e -- --ignored running::acp_sdk | tee "$dir/test.log"
# A filter that matches nothing also exits 0.
grep -q ' 2 passed' "$dir/test.log"
