#!/usr/bin/env bash
# Runs taskbell against a real Synapse on loopback, with matrix-nio as the people. Needs Python 3.10 or later.
# Any arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/matrix
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet --disable-pip-version-check matrix-synapse==1.163.2 matrix-nio==0.26.0 pytest==9.0.2

# As the tests build it, so that nothing is compiled twice.
cargo test --workspace --test e2e --no-run
TASKBELL=$PWD/target/debug/taskbell "$dir/bin/python" -B -m pytest -p no:cacheprovider -rP tests/counterparts/synapse "$@"
