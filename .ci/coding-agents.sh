#!/usr/bin/env bash
# Runs the real Claude Code and Codex, and their ACP adapters, against a loopback model and a loopback chat.
# Needs micromamba, and 2 GB under target/ci.
set -euo pipefail
cd "$(dirname "$0")/.."

node=22.22.3
packages=(
    @anthropic-ai/claude-code@2.1.358
    @openai/codex@0.177.3
    @agentclientprotocol/claude-agent-acp@0.101.0
    @agentclientprotocol/codex-acp@2.13.0
)

dir=$PWD/target/ci/coding-agents
path=$dir/npm/node_modules/.bin:$dir/node/bin:$PATH
if [ "$(cat "$dir/installed" 2>/dev/null)" != "$node ${packages[*]}" ]; then
    rm -rf "$dir"
    mkdir -p "$dir/npm"
    micromamba create --yes --quiet --prefix "$dir/node" --channel conda-forge "nodejs=$node"
    PATH=$path npm install --prefix "$dir/npm" --no-audit --no-fund --silent --save-exact "${packages[@]}"
    echo "$node ${packages[*]}" >"$dir/installed"
fi

CODING_AGENTS_PATH=$path cargo test --workspace --test e2e -- --ignored agents::real | tee "$dir/test.log"
# A filter that matches nothing also exits 0.
grep -q ' 47 passed' "$dir/test.log"
