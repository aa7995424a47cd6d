#!/usr/bin/env bash
# Checks MCP, webhooks and OpenAPI against libraries that we did not write, and runs the Python examples.
# Needs Python 3.10 or later.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/agents
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet --disable-pip-version-check \
    mcp==2.4.1 standardwebhooks==1.4.2 openapi-spec-validator==0.9.0 ruff==0.17.8 mypy==2.5.0

scripts=(examples/{parent_agent,polling_bot}.py tests/counterparts/mcp_client.py tests/counterparts/verify_wake.py)
"$dir/bin/ruff" check --no-cache --line-length 120 examples tests
"$dir/bin/ruff" format --no-cache --line-length 120 --check examples tests
"$dir/bin/mypy" --strict --cache-dir "$dir/mypy-cache" "${scripts[@]}"

AGENTS_PYTHON=$dir/bin/python cargo test --workspace --test e2e -- --ignored agents::counterparts | tee "$dir/test.log"
# A filter that matches nothing also exits 0.
grep -q ' 5 passed' "$dir/test.log"
