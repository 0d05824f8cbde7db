#!/usr/bin/env bash
# Runs simt from this checkout, first installing it in .venv if need be.
#   ./simt.sh ARGS...         the simt command
#   ./simt.sh test [ARGS...]  the tests
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

find_python() {
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "error: simt needs Python 3.11 or later; install one, or name it in PYTHON" >&2
    return 2
}

# The stamp is written last, so an install that was cut short is done again.
wanted=$(echo "$root"; cat "$root/pyproject.toml")
if [[ ! -x $venv/bin/python || $(cat "$venv/installed" 2>/dev/null) != "$wanted" ]]; then
    python=$(find_python)
    echo "Installing simt and its compiler in $venv (once)" >&2
    "$python" -m venv "$venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "${root}[test]" >&2
    echo "$wanted" >"$venv/installed"
fi

if [[ ${1:-} == test ]]; then
    shift
    cd "$root"
    exec "$venv/bin/python" -m pytest -n 2 --dist worksteal "$@"
fi
exec "$venv/bin/simt" "$@"
