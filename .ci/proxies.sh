#!/usr/bin/env bash
# Sends and receives on every platform through an HTTP and a SOCKS proxy that we did not write. Needs Python 3.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/target/ci/proxies
python3 -m venv "$dir"
"$dir/bin/pip" install --quiet pproxy==2.7.9

# The test starts and stops the proxy itself.
PPROXY=$dir/bin/pproxy \
    cargo test --workspace --test e2e -- --ignored --exact network::everything_goes_through_an_independent_proxy |
    tee "$dir/test.log"
# A filter that matches nothing also exits 0.
grep -q ' 1 passed' "$dir/test.log"
