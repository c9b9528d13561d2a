#!/bin/sh
# Run the tests with each dependency at its lower bound, on a Python that micromamba fetches from conda-forge.
#   PYTHON_VERSION=3.11 scripts/test-bounds.sh [pytest arguments]      The default is the newest.
set -eu
cd "$(dirname "$0")/.."

prefix="$PWD/.venv/bounds-${PYTHON_VERSION:-newest}"
if [ ! -x "$prefix/venv/bin/python" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "test-bounds: micromamba is needed to fetch Python. Install it, and run this again." >&2
        exit 1
    fi
    micromamba create -qy -p "$prefix" --override-channels -c conda-forge "python=${PYTHON_VERSION:-3}"
    "$prefix/bin/python" -m venv "$prefix/venv"
fi

python="$prefix/venv/bin/python"
"$python" - >"$prefix/bounds.txt" <<'PYTHON'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["mcp"], *extras["notify"]):
    print("{}=={}".format(*re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()))
PYTHON
"$python" -m pip install --quiet --constraint "$prefix/bounds.txt" --editable '.[dev]'
"$python" --version
cat "$prefix/bounds.txt"
exec "$python" -m pytest "$@"
