#!/bin/sh
# Run the tests on other versions of tmux, which micromamba fetches from conda-forge.
#   TMUX_VERSIONS="3.2a 3.6a" scripts/test-tmux.sh [pytest arguments]
set -eu
cd "$(dirname "$0")/.."

status=0
for version in ${TMUX_VERSIONS:-3.2a 3.6a}; do
    prefix="$PWD/.venv/tmux-$version"
    if [ ! -x "$prefix/bin/tmux" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "test-tmux: micromamba is needed to fetch tmux $version. Install it, and run this again." >&2
            exit 1
        fi
        # conda-forge spells some lettered versions with a trailing underscore.
        micromamba create -qy -p "$prefix" --override-channels -c conda-forge "tmux ==$version|==${version}_"
    fi
    "$prefix/bin/tmux" -V
    MESH_TEST_TMUX="$prefix/bin/tmux" .venv/bin/python -m pytest "$@" || status=1
done
exit $status
