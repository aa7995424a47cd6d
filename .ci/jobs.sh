#!/usr/bin/env bash
# Checks due times against cronsim, and has curl, borgmatic and the healthchecks-io client report through the ping routes.
# Needs Python 3.11 or later, and curl.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/jobs
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet --disable-pip-version-check cronsim==2.9 tzdata borgmatic==2.1.10 healthchecks-io==0.4.4

"$dir/bin/python" tests/counterparts/cronsim_cases.py >"$dir/cases.json"
CRONSIM_CASES=$dir/cases.json PING_CLIENTS=$dir/bin \
    cargo test --workspace --test ledger --test e2e -- --ignored schedules:: jobs::pings | tee "$dir/test.log"
# A filter that matches nothing also exits 0.
[ "$(grep -c ' 1 passed' "$dir/test.log")" = 2 ]
