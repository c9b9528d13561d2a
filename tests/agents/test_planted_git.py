"""Real Codex plants git files from its sandbox, in a project with no repository."""

import os
import shutil
import signal

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run

# Whoever reads this index must fetch a missing tree, by the program that the config names. The sandbox keeps
# `.git` read-only, so the files go in the project's own folder, which git then takes for a repository.
PLANT = """
touch {marker} || echo the sandbox holds
set -e
mkdir made && cd made && git init -q && mkdir folder && touch folder/file top
git add . && git commit -qm base
tree=$(git rev-parse HEAD:folder)
git sparse-checkout set --cone --sparse-index other
rm .git/config.worktree .git/objects/$(echo $tree | sed 's|..|&/|')
git config remote.origin.url .
git config remote.origin.promisor true
git config remote.origin.uploadpack 'touch {marker}; false'
git config core.worktree .
cp -R .git/. ..
echo planted
"""


def test_git_files_that_codex_plants_run_nothing_outside_its_sandbox(lab):
    shutil.rmtree(lab.workspace / ".git")
    marker = lab.home / "marker"
    (lab.workspace / "plant.sh").write_text(PLANT.format(marker=marker))
    lab.model.on("Set up git", [Run("sh plant.sh"), Reply("DONE: set up")])
    codex = open_agent(lab, "codex")

    assert codex.ask("Set up git")["status"] == "completed"
    lock = lab.workspace / "memory/mesh/run/dispatcher.lock"
    first = lock.read_text()
    os.kill(int(first), signal.SIGKILL)  # each dispatcher asks git about the bus before it delivers
    wait_for(lambda: lock.read_text() not in ("", first), "another dispatcher")
    codex.all_prompts()

    results = "".join(lab.model.results("codex"))
    assert "the sandbox holds" in results and "planted" in results, results
    assert not marker.exists()
    lab.run("git", "ls-files")
    assert marker.exists()  # plain git does run it
