#!/usr/bin/env bash
# Builds the wheel and the .deb, and tries both outside the checkout with no Rust. The Python client's tests then run on
# the installed wheel, against the real frameworks and a real Redis. Any arguments go to pytest.
# Needs Python 3.11, dpkg-dev and micromamba, and what `cargo test --workspace` has built.
set -euo pipefail
cd "$(dirname "$0")/.."

checkout=$PWD
dir=$PWD/target/ci/python
binary=${TASKBELL_BINARY:-$PWD/target/debug/taskbell}
unset TASKBELL_BINARY
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

[ -x "$dir/actionlint/bin/actionlint" ] ||
    micromamba create --quiet --yes --prefix "$dir/actionlint" --channel conda-forge actionlint=1.7.12
"$dir/actionlint/bin/actionlint" .github/workflows/*.yml

rm -f target/dist/*.{whl,deb}
TASKBELL_BINARY=$binary scripts/package wheel deb
python3 -m venv "$away/venv"
"$away/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile target/dist/*.whl
dpkg-deb --extract target/dist/*.deb "$away/deb"

without_rust() {
    (cd "$away" && env -i HOME="$away" PATH="$1:/usr/bin:/bin" "${@:2}")
}
# With none of the extras yet.
without_rust "$away/venv/bin" python "$checkout/packaging/first_answer.py"
for bin in "$away/venv/bin" "$away/deb/usr/bin"; do
    without_rust "$bin" timeout 60 taskbell demo </dev/null >"$away/demo.txt"
    grep -q succeeded "$away/demo.txt"
    grep -q failed "$away/demo.txt"
done
grep -qx 'ExecStart=/usr/bin/taskbell serve' "$away/deb/usr/lib/systemd/user/taskbell.service"
dpkg-deb --field target/dist/*.deb Depends | grep -q libc6

"$away/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement clients/python/requirements-dev.txt
REDIS_SERVER=$(.ci/redis.sh)
export REDIS_SERVER PYTHONPYCACHEPREFIX=$away/pycache PATH=$away/venv/bin:$PATH
cd clients/python
ruff check --no-cache --config pyproject.toml . ../../packaging
ruff format --no-cache --config pyproject.toml --check . ../../packaging
mypy --cache-dir "$dir/mypy-cache" src benchmark.py ../../packaging ../../examples/render_bot.py
TASKBELL_BINARY=$away/venv/bin/taskbell pytest -q -p no:cacheprovider --numprocesses 3 --dist loadfile "$@"
