#!/usr/bin/env bash
# Installs Redis for the clients' tests of their queues, and prints the path of redis-server.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/target/ci/redis
[ -x "$prefix/bin/redis-server" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge redis-server=8.8.0 >&2
echo "$prefix/bin/redis-server"
