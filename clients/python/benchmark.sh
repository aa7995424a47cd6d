#!/usr/bin/env bash
# Measures the Python client with a wheel of the binary that TASKBELL_BINARY names, or else of a release build.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT

rm -f "$root"/target/dist/*.whl
"$root/scripts/package" wheel >&2
wheel=$(echo "$root"/target/dist/*.whl)
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check "$wheel" "$(grep '^celery\[' "$root/clients/python/requirements-dev.txt")"
REDIS_SERVER=$("$root/.ci/redis.sh") "$venv/bin/python" -B "$root/clients/python/benchmark.py" "$wheel"
